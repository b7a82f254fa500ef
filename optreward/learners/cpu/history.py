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
from optreward.core.kernels import inlined
from optreward.learners.backend import STEP, Payment
from optreward.learners.cpu import formulas, lanes
from optreward.learners.cpu.formulas import Formula
from optreward.learners.cpu.lanes import LANES, Life
from optreward.learners.cpu.packing import EDGE
from optreward.rewards.settings import FEATURES

RECENCY, ACTION_RECENCY, NOVELTY, ACTION_NOVELTY, SURPRISE = range(5)
"""In the order of `FEATURES`."""

CURRENT = np.dtype([("state", "i8"), ("held", "f4")], align=True)


class History(NamedTuple):
    weights: NDArray[np.float32]  # [candidate, feature]; no columns if none is paid
    paid: NDArray[np.bool_]  # [feature] whether it is a term
    delayed: bool
    site: Integers  # [observation of any environment]
    formula: Formula
    by_lane: bool  # whether anything but the formula is asked for
    # What a continuation carries:
    current: NDArray[np.void]  # [lane]
    rewards: NDArray[np.float32]  # [lane]
    # [lane, site, action], with one more action for any. Empty if no feature is read.
    last: NDArray[np.int32]  # one more than the step
    times: NDArray[np.int32]
    steps: NDArray[np.void]  # [job, tick], as many as are wanted

    @property
    def state(self) -> tuple[Any, ...]:
        own = self.current, self.rewards, self.last, self.times, self.steps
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
    last, times = np.zeros((2, min(LANES, shape[0]), sites, actions + 1), np.int32)
    own = np.zeros(LANES, CURRENT), np.zeros(LANES, np.float32), last, times, steps
    by_lane = bool(paid.any() or delayed or shape[1])
    return History(weights, paid, delayed, site, formula, by_lane, *own)


@inlined
def note_start(pack: Any, lane: int, life: Life, history: History | None) -> None:
    """After `lanes.attend`, which may have started a life or an episode."""
    if history is not None and history.formula.given:
        formulas.attend(pack, lane, life, history.formula)
    if history is not None and pack.alive[lane]:
        history.current[lane].state = pack.state[lane]
        if pack.tick == 0:
            history.current[lane].held = 0
            for site in range(history.last.shape[1]):
                for action in range(history.last.shape[2]):
                    history.last[lane, site, action] = history.times[lane, site, action] = 0


@inlined
def site_of(history: History, first_observation: int, row: int) -> Any:
    """For the number of a row, where 0 is the end of an episode."""
    return history.site[np.uint64(first_observation + row - 1)] if row else 0


@inlined
def _recency(gap: int) -> Any:
    return 1 - 1 / max(1, gap)


@inlined
def _novelty(times: int) -> Any:
    return 1 / np.sqrt(1.0 + times)


@inlined
def _recall(history: History, lane: int, site: int, action: int, now: int) -> tuple[Any, Any]:
    """How often the action has been taken there, and how many steps ago it last was."""
    at = np.uint32(lane), np.uint32(site), np.uint32(action)
    return np.int64(history.times[at]), now + 1 - history.last[at]


@inlined
def recency(history: History, lane: int, site: int, action: int, now: int) -> Any:
    return _recency(_recall(history, lane, site, action, now)[1])


@inlined
def novelty(history: History, lane: int, site: int, action: int) -> Any:
    return _novelty(history.times[lane, site, action])


@inlined
def remember(history: History, lane: int, site: int, action: int, now: int) -> None:
    at = np.uint32(lane), np.uint32(site), np.uint32(action)
    history.last[at] = now + 1
    history.times[at] += 1


@inlined
def _visit(pack: Any, lane: int, tick: int, life: Life, history: History) -> Any:
    """Count the move just made. Gives what the registers from `ACTION_VISITS` on hold."""
    tables, learning = life.tables, not pack.testing[lane]
    first = tables.first_observation[life.jobs.environment[pack.first_job + lane]]
    size, anything = np.uint32(tables.row_size), tables.actions
    entry = np.uint32(pack.entry[lane] - pack.row_0[lane])
    site, action = site_of(history, first, np.int64(entry // size)), np.int64(entry % size)
    row = np.uint32(pack.row[lane] - pack.row_0[lane])
    reached, now = (
        site_of(history, first, np.int64(row // size)),
        lanes.learned_by(pack, lane, tick),
    )
    taken = _recall(history, lane, site, action, now)
    if learning:
        remember(history, lane, site, action, now)
        remember(history, lane, site, anything, now)
    return (*taken, *_recall(history, lane, reached, anything, now + 1))


@inlined
def _curiosity(pack: Any, lane: int, tick: int, life: Life, history: History, weights: Any) -> Any:
    action_visits, action_gap, visits, gap = _visit(pack, lane, tick, life, history)
    bonus = weights[ACTION_RECENCY] * _recency(action_gap)
    bonus += weights[ACTION_NOVELTY] * _novelty(action_visits)
    bonus += weights[RECENCY] * _recency(gap)
    return np.float32(bonus + weights[NOVELTY] * _novelty(visits))


@inlined
def work_out_formula(pack: Any, tick: int, life: Life, history: History) -> None:
    """For the move that every lane has just made, once the learner's inputs are in place."""
    for lane in range(pack.used if history.formula.reads_visits else 0):
        if pack.alive[lane]:
            own, at = history.formula.registers, np.uint32(lane)
            recalled = _visit(pack, lane, tick, life, history)
            own[registers.ACTION_VISITS, at], own[registers.ACTION_GAP, at] = recalled[:2]
            own[registers.VISITS, at], own[registers.GAP, at] = recalled[2:]
    formulas.work_out(pack, life, history.formula)


@inlined
def paid_to(pack: Any, lane: int, life: Life, history: History | None) -> Any:
    """What the table of pay, and any formula, give for the move just made."""
    paid = life.memory.reward[np.uint32(pack.kind[lane])]
    if history is not None and history.formula.given:
        paid += np.float32(history.formula.registers[registers.REWARD, lane])
    return paid


@inlined
def reward_of(
    pack: Any,
    lane: int,
    tick: int,
    life: Life,
    history: History,
    reward: Any,
    value: Any,
    later: Any,
) -> Any:
    """The reward of the move just made. Its TD error is that plus `later`, less `value`."""
    weights, current = (
        history.weights[life.jobs.candidate[pack.first_job + lane]],
        history.current[lane],
    )
    if len(weights):
        reward += _curiosity(pack, lane, tick, life, history, weights)
        reward += weights[SURPRISE] * abs(reward + later - value)
    if history.delayed:
        current.held += reward
        reward = np.float32(0)
        if lanes.return_ends(pack, lane, tick, life.schedule):
            reward, current.held = current.held, reward
    return reward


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
    if tick < history.steps.shape[1]:
        step, size = history.steps[pack.first_job + lane, tick], life.tables.actions * EDGE
        step.state, step.next_state = history.current[lane].state // size, pack.state[lane] // size
        step.action = pack.entry[lane] % life.tables.row_size
        step.kind, step.testing = pack.kind[lane] - pack.kind_0[lane], pack.testing[lane]
        step.last = pack.state[lane] < 0 or lanes.times_out(pack, lane, tick, life.schedule)
        step.reward, step.value, step.td_error = reward, value, error
        history.current[lane].state = pack.state[lane]


@inlined
def record_advantage(pack: Any, lane: int, tick: int, history: History, advantage: Any) -> None:
    if tick < history.steps.shape[1]:
        history.steps[pack.first_job + lane, tick].advantage = advantage


@inlined
def value_action(
    pack: Any,
    lane: int,
    tick: int,
    life: Life,
    history: History,
    paid: Any,
    values: Any,
    later: Any,
) -> Any:
    """`reward_of` and `record`, given the `values` of the action taken and of the best one."""
    own, best = values
    reward = reward_of(pack, lane, tick, life, history, paid, own, later)
    record(pack, lane, tick, life, history, reward, best, reward + later - own)
    record_advantage(pack, lane, tick, history, own - best)
    return reward
