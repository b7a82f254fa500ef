"""What a kernel keeps of an agent's past, and the counting of its visits.

`paying.py` turns that into reward, and `records.py` notes each step. A kernel gets a `History` only
if one of these is asked for, and is otherwise compiled without it.

Features count learning steps, and *sites*: the observations, or what the domain groups them by.
Site 0 is any end of an episode. What never happened counts from step -1.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.tables import formula_lanes, lanes
from optreward.engine.cpu.tables.formula_lanes import Formula
from optreward.engine.cpu.tables.lanes import LANES, Life
from optreward.engine.interface import STEP, Payment
from optreward.engine.packed_tables import row_size_for
from optreward.formulas import registers
from optreward.numerics.kernels import aligned_zeros, inlined
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    gather,
    increment,
    load,
    narrow,
    scatter,
    store,
    where,
)
from optreward.rewards.settings import FEATURES

RECENCY, ACTION_RECENCY, NOVELTY, ACTION_NOVELTY, SURPRISE = range(5)
"""In the order of `FEATURES`."""

ACTION_VISITS, ACTION_GAP, VISITS, GAP = range(4)
"""The rows of `History.visits`, in the order of a formula's registers."""

CURRENT = np.dtype([("state", "i8"), ("held", "f4")], align=True)
COUNTING = np.dtype(
    [
        ("now", "i4", LANES),  # the learning steps so far
        ("learns", "i4", LANES),
        ("first", "i4", LANES),  # the environment's first observation
        # Places in `last` and `times`: the lane's first site and its present one. Then, of the move
        # just made: its action, and any action at the sites that it left and reached. While
        # `visit` works that out, `reached` holds an observation.
        *((name, "i4", LANES) for name in ("site_0", "site", "taken", "left", "reached")),
    ],
    align=True,
)


class History(NamedTuple):
    weights: NDArray[np.float32]  # [candidate, feature]; no columns if none is paid
    paid: NDArray[np.bool_]  # [feature] whether it is a term
    delayed: bool
    site: Integers  # [observation of any environment]
    formula: Formula
    counts_actions: bool
    counts_sites: bool
    visits: NDArray[np.int32]  # [count or gap, lane] of the move just made
    # What a continuation carries:
    current: NDArray[np.void]  # [lane]
    counting: NDArray[np.void]  # one COUNTING
    lane_weights: NDArray[np.float32]  # [feature, lane]
    # [lane, site, action], with one more action for any. Empty if no feature is read.
    last: NDArray[np.int32]  # one more than the step
    times: NDArray[np.int32]
    steps: NDArray[np.void]  # [job, tick], as many as are wanted

    @property
    def state(self) -> tuple[Any, ...]:
        own = self.current, self.counting, self.lane_weights, self.last, self.times, self.steps
        return (*own, self.formula.registers, self.formula.earned) if self.formula.given else own


def blank(
    payment: Payment,
    delayed: bool,
    site: Integers,
    actions: int,
    inputs: Floats,
    shape: tuple[int, int],
) -> History:
    """To record so many [jobs, steps]."""
    paid = np.isin(FEATURES, list(payment.features))
    weights = np.zeros((len(payment.paid), len(FEATURES) * paid.any()), np.float32)
    for name, weight in payment.features.items():
        weights[:, FEATURES.index(name)] = weight
    formula = formula_lanes.blank(payment.formula, inputs, shape[0])
    sites = site.max() + 1 if paid.any() or formula.reads_visits else 0
    steps = np.zeros(shape, STEP)
    steps["advantage"] = np.nan
    last, times = np.zeros((2, lanes.held.py_func(shape[0]), sites, actions + 1), np.int32)
    visits = aligned_zeros((GAP + 1) * LANES, np.int32).reshape(-1, LANES)
    lane_weights = aligned_zeros(len(FEATURES) * LANES, np.float32).reshape(-1, LANES)
    own = np.zeros(LANES, CURRENT), aligned_zeros(1, COUNTING), lane_weights, last, times, steps
    reads = formula.code.reads
    of_actions = paid[[ACTION_RECENCY, ACTION_NOVELTY]].any()
    of_actions |= reads[registers.ACTION_VISITS : registers.VISITS].any()
    of_sites = paid[[RECENCY, NOVELTY]].any() or reads[registers.VISITS :].any()
    return History(
        weights, paid, delayed, site, formula, bool(of_actions), bool(of_sites), visits, *own
    )


@inlined
def note_start(pack: Any, lane: int, life: Life, history: History | None) -> None:
    """After `lanes.attend`, which may have started a life or an episode."""
    if history is not None and history.formula.given:
        formula_lanes.attend(pack, lane, life, history.formula)
    if history is not None:
        own, tables = history.counting[0], life.tables
        own.now[lane], own.learns[lane] = pack.learned[lane], lanes.learns(pack, lane)
        first = tables.first_observation[life.jobs.environment[lanes.job_of(pack, life.jobs, lane)]]
        site = site_of(history, first, (pack.row[lane] - pack.row_0[lane]) // tables.row_size)
        _, sites, width = history.last.shape
        own.first[lane], own.site_0[lane] = first, lane * sites * width
        own.site[lane] = own.site_0[lane] + site * width
    if history is not None and pack.alive[lane]:
        history.current[lane].state = pack.state[lane]
        if pack.tick == 0:
            history.current[lane].held = 0
            candidate = life.jobs.candidate[pack.first_job + lane]
            for feature in range(history.weights.shape[1]):
                history.lane_weights[feature, lane] = history.weights[candidate, feature]
            for site in range(history.last.shape[1]):
                for action in range(history.last.shape[2]):
                    history.last[lane, site, action] = history.times[lane, site, action] = 0


@inlined
def site_of(history: History, first_observation: int, row: int) -> Any:
    """For the number of a row, where 0 is the end of an episode."""
    return history.site[np.uint64(first_observation + row - 1)] if row else 0


@inlined
def recency(history: History, lane: int, site: int, action: int, now: int) -> Any:
    last = history.last[np.uint32(lane), np.uint32(site), np.uint32(action)]
    return 1 - 1 / max(1, now + 1 - last)


@inlined
def novelty(history: History, lane: int, site: int, action: int) -> Any:
    return 1 / np.sqrt(1.0 + history.times[lane, site, action])


@inlined
def remember(history: History, lane: int, site: int, action: int, now: int) -> None:
    at = np.uint32(lane), np.uint32(site), np.uint32(action)
    history.last[at] = now + 1
    history.times[at] += 1


@inlined
def _count(group: int, places: Any, history: History) -> None:
    """Count the present step at these places, which become no place where it is a test."""
    own = history.counting[0]
    learns, nowhere = load(own.learns, group) > 0, load(own.site_0, group)
    store(places, group, where(learns, load(places, group), nowhere))
    scatter(history.last, places, group, load(own.now, group) + 1)
    increment(history.times, places, group)


@inlined
def _look_up(group: int, places: Any, now: Vector, visits: int, history: History) -> None:
    """Fill the row `visits` of `history.visits`, and that of the gap after it."""
    store(history.visits, visits * LANES + group, gather(history.times, places, group))
    store(
        history.visits, (visits + 1) * LANES + group, now + 1 - gather(history.last, places, group)
    )


@inlined
def visit(pack: Any, history: History, actions: int) -> None:
    """Count the moves just made, and note what they find in `history.visits`."""
    own, row_size = history.counting[0], row_size_for(actions)
    for group in range(0, pack.used, WIDTH):
        row_0, left = load(pack.row_0, group), load(own.site, group)
        store(own.taken, group, left + (load(pack.entry, group) - row_0) % row_size)
        store(own.left, group, left + actions)
        row = (load(pack.row, group) - row_0) // row_size
        store(own.reached, group, where(row > 0, load(own.first, group) + row - 1, row))
    for group in range(0, pack.used, WIDTH):
        site = narrow(gather(history.site, own.reached, group)) * (actions + 1)
        site_0 = load(own.site_0, group)
        site = where(load(pack.row, group) == load(pack.row_0, group), site_0, site_0 + site)
        store(own.site, group, site)
        store(own.reached, group, site + actions)
    for group in range(0, pack.used if history.counts_actions else 0, WIDTH):
        _look_up(group, own.taken, load(own.now, group), ACTION_VISITS, history)
        _count(group, own.taken, history)
    for group in range(0, pack.used if history.counts_sites else 0, WIDTH):
        _count(group, own.left, history)
    for group in range(0, pack.used, WIDTH):
        if history.counts_sites:
            _look_up(group, own.reached, load(own.now, group) + 1, VISITS, history)
        store(own.now, group, load(own.now, group) + load(own.learns, group))
