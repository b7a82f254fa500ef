"""The eligibility traces of a pack. Each lane keeps its few living ones in a list of slots."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.engine.cpu.tables.lanes import Pack
from optreward.engine.cpu.tables.layouts import Float32Lanes, Int32Lanes, Table, new_record
from optreward.learners.sarsa import rule
from optreward.numerics.denormals import TINY, flushed
from optreward.numerics.kernels import aligned_zeros, inlined
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    gather,
    load,
    members,
    scatter,
    splat,
    store,
    where,
)


class TraceLanes:
    """The record of each lane's list."""

    gamma_lambda: Float32Lanes
    accumulates: Float32Lanes
    learns: Int32Lanes
    used_slots: Int32Lanes  # up to its last trace
    new_place: Int32Lanes  # of its next trace


class Traces(NamedTuple):
    lanes: TraceLanes
    # [group, slot, lane of the group]. An empty slot has no strength.
    entries: NDArray[np.int32]  # places in Q
    strengths: NDArray[np.float32]


def new_traces(lane_count: int, slots: int) -> Traces:
    return Traces(
        lanes=new_record(TraceLanes),
        entries=aligned_zeros(lane_count * slots, np.int32).reshape(-1, slots, WIDTH),
        strengths=aligned_zeros(lane_count * slots, np.float32).reshape(-1, slots, WIDTH),
    )


@inlined
def reset(pack: Pack, traces: Traces, lane: int) -> None:
    """Empty all slots for a new agent, and point them into its table."""
    traces.lanes.used_slots[lane] = 0
    for slot in range(traces.entries.shape[1]):
        traces.entries[lane // WIDTH, slot, lane % WIDTH] = pack.row_0[lane]
        traces.strengths[lane // WIDTH, slot, lane % WIDTH] = 0


@inlined
def drop(traces: Traces, lane: int) -> None:
    for slot in range(traces.lanes.used_slots[lane]):
        traces.strengths[lane // WIDTH, slot, lane % WIDTH] = 0
    traces.lanes.used_slots[lane] = 0


@inlined
def learn_along(
    pack: Pack, traces: Traces, q: Table, group: int, value: Vector, step: Vector
) -> None:
    """Move Q along a group's traces, and fade them. The actions just taken had this `value`.

    The trace of such an action leaves its slot, and is renewed in the lane's first empty one.
    """
    lists = traces.lanes
    entry = load(pack.entry, group)
    gamma_lambda = load(lists.gamma_lambda, group)
    first_place = group * traces.entries.shape[1]
    slots = 0
    for lane in range(group, group + WIDTH):
        slots = max(slots, lists.used_slots[lane])

    taken_trace = splat(np.float32(0))
    first_empty = splat(np.int32(slots))
    used_slots = splat(np.int32(0))
    for slot in range(slots):
        place = first_place + slot * WIDTH
        trace = load(traces.strengths, place)
        scatter(
            q, traces.entries, place, rule.updated(gather(q, traces.entries, place), step, trace)
        )
        is_taken = load(traces.entries, place) == entry
        taken_trace = taken_trace + where(is_taken, trace, 0)
        trace = where(is_taken, 0, rule.faded(trace, gamma_lambda))
        store(traces.strengths, place, trace)
        is_empty = trace == 0
        first_empty = where(is_empty & (first_empty > slot), slot, first_empty)
        used_slots = where(is_empty, used_slots, slot + 1)

    learns = load(lists.learns, group) > 0
    trace = rule.renewed(taken_trace, load(lists.accumulates, group))
    new_value = flushed(rule.updated(value, step, trace), TINY)
    scatter(q, pack.entry, group, where(learns, new_value, value))
    trace = where(learns, rule.faded(trace, gamma_lambda), 0)
    store(lists.new_place, group, first_place + first_empty * WIDTH + members())
    scatter(traces.entries, lists.new_place, group, entry)
    scatter(traces.strengths, lists.new_place, group, trace)
    lengthens = (trace > 0) & (used_slots <= first_empty)
    store(lists.used_slots, group, where(lengthens, first_empty + 1, used_slots))
