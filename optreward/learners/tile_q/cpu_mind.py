"""The arrays of a tile-coding agent on the CPU, and the steps that read and change its table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.learners.tile_q import rule
from optreward.numerics.kernels import called, inlined
from optreward.numerics.streams import below, mix
from optreward.numerics.vectors import (
    WIDTH,
    element,
    floor,
    lane,
    load,
    load_like,
    splat,
    store,
    where,
    zeros,
)
from optreward.simulators.tiling import Tiling

GROUP = 4  # actions, whose weights and then traces fill a cache line
LOW, SCALE, STRIDE = range(3)


class TileMind(NamedTuple):
    settings: NDArray[np.void]  # one rule.SETTINGS
    traces: NDArray[np.void]  # one rule.TRACES
    actions: int
    row_size: int  # the numbers of one tile in the table
    # The tiling, whose arrays by tiling are padded to whole vectors:
    tiles: int
    hashed_onto: int  # the rows that tiles share, or 0 if each has its own
    axes: Floats  # [number, LOW or SCALE or STRIDE]
    offsets: Floats  # [number x tiling]
    firsts: Floats  # [tiling]
    table: Floats  # [tile x group of actions x weight or trace x action]
    traced: NDArray[np.int32]  # where the weights lie whose traces are not 0
    # Of the observation last looked at:
    tile_numbers: Floats  # [tiling]
    active: Integers  # [tiling] where its tiles' rows start
    sums: Floats  # the sum of those rows
    members: Floats  # 0, 1, 2, ...: each action's place in its group


def new_mind(
    allocator: Allocator, settings: Mapping[str, Any], tiling: Tiling, actions: int
) -> TileMind:
    tilings = len(tiling.firsts)
    padding = -tilings % WIDTH
    row_size = 2 * (actions + -actions % GROUP)
    numbers = {
        **settings,
        "tilings": tilings,
        "random_ties": settings["ties"] == "random",
        "trace_kept": settings["traces"] == "accumulating",
    }
    return TileMind(
        settings=allocator.record(rule.SETTINGS, numbers),
        traces=allocator.record(rule.TRACES, {"fade": 1}),
        actions=actions,
        row_size=row_size,
        tiles=tiling.tiles,
        hashed_onto=tiling.size if tiling.hashed else 0,
        axes=np.column_stack([tiling.lows, tiling.scales, tiling.strides]),
        offsets=np.pad(tiling.offsets, [(0, 0), (0, padding)]).ravel(),
        firsts=np.pad(tiling.firsts, (0, padding)),
        table=allocator.zeros(tiling.size * row_size, np.float64),
        traced=allocator.zeros(tiling.size * actions + 1, np.int32),
        tile_numbers=allocator.zeros(tilings + padding, np.float64),
        active=allocator.zeros(tilings, np.int64),
        sums=allocator.zeros(row_size, np.float64),
        members=np.arange(float(GROUP)),
    )


def settled_weights(mind: TileMind) -> Floats:
    """[tile, action], once the traces are settled, as they are at birth and at the end of life."""
    tiles = len(mind.table) // mind.row_size
    groups = mind.table.reshape(tiles, -1, 2, GROUP)
    return groups[:, :, 0].reshape(tiles, -1)[:, : mind.actions].copy()


@inlined
def place_of(action: int) -> int:
    """Where in a row an action's weight lies. Its trace is a `GROUP` further on."""
    return action + (action & -GROUP)


@inlined
def look(mind: TileMind, observations: NDArray[np.float32], copy: int) -> None:
    """Find the tiles of a copy's observation, and sum their rows."""
    axes = mind.axes
    table = mind.table
    active = mind.active
    for first in range(0, len(active), WIDTH):
        tile_numbers = load(mind.firsts, first)
        for number in range(len(axes)):
            scaled = (observations[copy, number] - axes[number, LOW]) * axes[number, SCALE]
            clipped = splat(min(scaled, mind.tiles) if scaled > 0 else 0.0)
            offsets = load(mind.offsets, number * len(mind.firsts) + first)
            tile_numbers = tile_numbers + floor(clipped + offsets) * axes[number, STRIDE]
        store(mind.tile_numbers, first, tile_numbers)
    for first in range(0, mind.row_size, 2 * GROUP):
        weights = traces = zeros(table, GROUP)
        for tiling in range(len(active)):
            tile = np.int64(mind.tile_numbers[tiling])
            if mind.hashed_onto:
                tile = below(mix(np.uint64(tile)), mind.hashed_onto)
            row = tile * mind.row_size
            active[tiling] = row
            weights = weights + load_like(weights, table, row + first)
            traces = traces + load_like(traces, table, row + first + GROUP)
        store(mind.sums, first, weights)
        store(mind.sums, first + GROUP, traces)


@inlined
def q_value(mind: TileMind, action: int) -> float:
    """In the observation last looked at, as in the next two."""
    weights = element(mind.sums, place_of(action))
    traces = element(mind.sums, place_of(action) + GROUP)
    return float(rule.true_weight(weights, traces, mind.traces[0].credit))


@inlined
def best(mind: TileMind) -> tuple[int, float]:
    """The first of the best actions, and its value."""
    chosen = 0
    highest = q_value(mind, np.int64(0))
    for action in range(1, mind.actions):
        value = q_value(mind, action)
        chosen = action if value > highest else chosen
        highest = max(highest, value)
    return chosen, highest


@inlined
def raise_traces(mind: TileMind, action: int) -> None:
    """The true weights stay as they are, so the stored ones make up for it."""
    table = mind.table
    traced = mind.traced
    traces = mind.traces[0]
    count = traces.count
    fade = traces.fade
    credit = traces.credit
    trace_kept = mind.settings[0].trace_kept
    member = action % GROUP
    like = zeros(table, GROUP)
    is_taken = load_like(like, mind.members, 0) == member
    for row in mind.active:
        group = row + place_of(action - member)
        before = load_like(like, table, group + GROUP)
        traced[np.uint32(count)] = group + member  # It is kept only if the trace was 0.
        count += int(lane(before, member) == 0)
        after = where(is_taken, rule.raised_trace(before, trace_kept, fade), before)
        store(table, group, load_like(like, table, group) - (after - before) * credit)
        store(table, group + GROUP, after)
    traces.count = count


@called
def settle(traces: rule.Traces, table: Floats, traced: NDArray[np.int32]) -> None:
    """Work the credit into the weights, and the fade into the traces."""
    credit = traces.credit
    fade = traces.fade
    kept = 0
    for place in traced[: traces.count]:
        weight_at = np.uint32(place)
        trace_at = np.uint32(place + GROUP)
        table[weight_at] = rule.true_weight(table[weight_at], table[trace_at], credit)
        trace = rule.settled_trace(table[trace_at], fade)
        table[trace_at] = trace
        traced[np.uint32(kept)] = place
        kept += int(trace > 0)
    traces.count = kept
    traces.credit = 0.0
    traces.fade = 1.0
