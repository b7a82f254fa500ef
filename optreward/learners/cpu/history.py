"""What an agent's past adds to its reward, and the record of its steps.

A kernel gets a `History` only if one of these is asked for, and is otherwise compiled without it.

Features count learning steps, and *sites*: the observations, or what the domain groups them by.
Site 0 is any end of an episode. What never happened counts from step -1.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core import registers
from optreward.core.estimates import Floats, Integers
from optreward.core.kernels import aligned_zeros, inlined
from optreward.core.vectors import (
    QUAD,
    WIDTH,
    Vector,
    cast,
    gather,
    increment,
    load,
    members,
    narrow,
    scatter,
    splat,
    store,
    where,
)
from optreward.core.vectors import lane as lane_of
from optreward.core.wide import converted, magnitude, root
from optreward.learners.backend import STEP, Payment
from optreward.learners.cpu import formulas, lanes, rows
from optreward.learners.cpu.formulas import Formula
from optreward.learners.cpu.lanes import LANES, Life
from optreward.learners.cpu.packing import EDGE
from optreward.learners.cpu.rows import Table
from optreward.rewards.settings import FEATURES

RECENCY, ACTION_RECENCY, NOVELTY, ACTION_NOVELTY, SURPRISE = range(5)
"""In the order of `FEATURES`."""

_RECALLED = _ACTION_VISITS, _ACTION_GAP, _VISITS, _GAP = range(4)
"""In the order of a formula's registers."""

CURRENT = np.dtype([("state", "i8"), ("held", "f4")], align=True)
COUNTING = np.dtype(
    [
        ("now", "i4", LANES),  # the learning steps so far
        ("learns", "i4", LANES),
        ("first", "i4", LANES),  # the environment's first observation
        # Places in `last` and `times`: the lane's first site and its present one. Then, of the move
        # just made: its action, and any action at the sites that it left and reached.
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
    visits: NDArray[np.int32]  # [register from ACTION_VISITS on, lane] of the move just made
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
    formula = formulas.blank(payment.formula, inputs, shape[0])
    sites = site.max() + 1 if paid.any() or formula.reads_visits else 0
    steps = np.zeros(shape, STEP)
    steps["advantage"] = np.nan
    last, times = np.zeros(
        (2, min(LANES, lanes.padded.py_func(shape[0])), sites, actions + 1), np.int32
    )
    visits = aligned_zeros(len(_RECALLED) * LANES, np.int32).reshape(-1, LANES)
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
        formulas.attend(pack, lane, life, history.formula)
    if history is not None:
        own, tables = history.counting[0], life.tables
        own.now[lane], own.learns[lane] = (
            pack.learned[lane],
            pack.alive[lane] and not pack.testing[lane],
        )
        first = tables.first_observation[life.jobs.environment[lanes.job_of(pack, life.jobs, lane)]]
        site = site_of(history, first, (pack.row[lane] - pack.row_0[lane]) // tables.row_size)
        own.first[lane], own.site_0[lane] = (
            first,
            lane * history.last.shape[1] * history.last.shape[2],
        )
        own.site[lane] = own.site_0[lane] + site * history.last.shape[2]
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
def _visit(pack: Any, history: History, actions: int) -> None:
    """Count the moves just made, and note what they find in `history.visits`."""
    own, row_size = history.counting[0], -(-actions // QUAD) * QUAD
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
        _look_up(group, own.taken, load(own.now, group), _ACTION_VISITS, history)
        _count(group, own.taken, history)
    for group in range(0, pack.used if history.counts_sites else 0, WIDTH):
        _count(group, own.left, history)
    for group in range(0, pack.used, WIDTH):
        if history.counts_sites:
            _look_up(group, own.reached, load(own.now, group) + 1, _VISITS, history)
        store(own.now, group, load(own.now, group) + load(own.learns, group))


@inlined
def _recalled(history: History, what: int, group: int) -> Vector:
    return cast(load(history.visits, what * LANES + group), np.float64)


@inlined
def after_move(pack: Any, life: Life, history: History, actions: int) -> None:
    """For the move that every lane has just made, once a formula has the learner's inputs."""
    formula = history.formula
    if history.counts_actions or history.counts_sites:
        _visit(pack, history, actions)
    for group in range(0, pack.used if formula.reads_visits else 0, WIDTH):
        for what in range(_GAP + 1):
            place = (registers.ACTION_VISITS + what) * LANES + group
            store(formula.registers, place, _recalled(history, what, group))
    if formula.given:
        formulas.work_out(pack, life, formula)


@inlined
def paid_to(pack: Any, group: int, life: Life, history: History | None) -> Vector:
    """What the table of pay, and any formula, give for the move just made."""
    paid = gather(life.memory.reward, pack.kind, group)
    if history is not None and history.formula.given:
        paid = paid + converted(load(history.formula.registers, registers.REWARD * LANES + group))
    return paid


@inlined
def _curiosity(history: History, group: int) -> Vector:
    """`recency` and `novelty` at their weights, summed in float64."""
    bonus, one = splat(0.0), splat(1.0)
    for feature, what in (
        (ACTION_RECENCY, _ACTION_GAP),
        (ACTION_NOVELTY, _ACTION_VISITS),
        (RECENCY, _GAP),
        (NOVELTY, _VISITS),
    ):
        if history.paid[feature]:
            count = _recalled(history, what, group)
            if what in (_ACTION_GAP, _GAP):
                amount = one - one / where(count > 1, count, one)
            else:
                amount = one / root(count + 1)
            bonus = bonus + converted(load(history.lane_weights, feature * LANES + group)) * amount
    return converted(bonus)


@inlined
def _delayed(pack: Any, group: int, tick: int, life: Life, history: History, own: Vector) -> Vector:
    """Hold rewards back until their returns end."""
    reward = splat(np.float32(0))
    for lane in range(group, group + WIDTH):
        current = history.current[lane]
        current.held += lane_of(own, lane - group)
        if lanes.return_ends(pack, lane, tick, life.schedule):
            reward = where(members() == lane - group, current.held, reward)
            current.held = 0
    return reward


@inlined
def felt(
    pack: Any,
    group: int,
    tick: int,
    life: Life,
    history: History,
    reward: Vector,
    value: Vector,
    later: Vector,
) -> Vector:
    """The reward of the move just made, from what it paid. Its TD error adds `later` - `value`."""
    if history.weights.shape[1]:
        reward = reward + _curiosity(history, group)
        surprise = magnitude(reward + later - value)
        reward = reward + load(history.lane_weights, SURPRISE * LANES + group) * surprise
    return _delayed(pack, group, tick, life, history, reward) if history.delayed else reward


@inlined
def is_recorded(history: History, tick: int) -> Any:
    return tick < history.steps.shape[1]


@inlined
def record(
    pack: Any,
    lane: int,
    tick: int,
    life: Life,
    history: History,
    reward: Any,
    value: Any,
    error: Any,
) -> None:
    """The move just made, from a state worth `value`."""
    if is_recorded(history, tick):
        step, size = history.steps[pack.first_job + lane, tick], life.tables.actions * EDGE
        step.state, step.next_state = history.current[lane].state // size, pack.state[lane] // size
        step.action = pack.entry[lane] % life.tables.row_size
        step.kind, step.testing = pack.kind[lane] - pack.kind_0[lane], pack.testing[lane]
        step.last = pack.state[lane] < 0 or lanes.times_out(pack, lane, tick, life.schedule)
        step.reward, step.value, step.td_error = reward, value, error
        history.current[lane].state = pack.state[lane]


@inlined
def record_advantage(pack: Any, lane: int, tick: int, history: History, advantage: Any) -> None:
    if is_recorded(history, tick):
        history.steps[pack.first_job + lane, tick].advantage = advantage


@inlined
def record_action(
    pack: Any,
    lane: int,
    tick: int,
    life: Life,
    history: History,
    reward: Any,
    values: Any,
    later: Any,
) -> None:
    """`record` and `record_advantage`, given the `values` of the action taken and of the best."""
    own, best = values
    record(pack, lane, tick, life, history, reward, best, reward + later - own)
    record_advantage(pack, lane, tick, history, own - best)


@inlined
def record_values(
    pack: Any,
    group: int,
    tick: int,
    life: Life,
    history: History,
    q: Table,
    reward: Vector,
    later: Vector,
) -> None:
    """`record_action` for a group, from a table [lane, row, action] that has yet to learn."""
    for lane in range(group, group + WIDTH if is_recorded(history, tick) else 0):
        if pack.alive[lane]:
            entry, tables, member = pack.entry[lane], life.tables, lane - group
            values = q[entry], rows.most(q, entry - entry % tables.row_size, 1, tables.actions)
            own = lane_of(reward, member), values, lane_of(later, member)
            record_action(pack, lane, tick, life, history, *own)
