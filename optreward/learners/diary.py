"""What an agent's past adds to its reward, and the record of its steps.

A kernel gets None for a diary unless one of these is asked for, and is then compiled without it.

Features count learning steps, and *sites*: the observations, or what the domain groups them by.
Site 0 is any end of an episode. What never happened counts from step -1.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.estimates import Floats, Integers
from optreward.core.kernels import inlined
from optreward.learners import lanes
from optreward.learners.lanes import LANES, Life
from optreward.learners.world import EDGE
from optreward.rewards.settings import FEATURES, RewardSettings

RECENCY, ACTION_RECENCY, NOVELTY, ACTION_NOVELTY, SURPRISE = range(5)
"""In the order of `FEATURES`."""

PAGE = np.dtype([("state", "i8"), ("held", "f4")], align=True)

STEP = np.dtype(
    [
        *((name, "i4") for name in ("state", "action", "kind", "next_state")),
        *((name, "f4") for name in ("reward", "value", "td_error", "advantage")),
        *((name, "?") for name in ("testing", "last")),
    ],
    align=True,
)
"""`next_state` is below 0 where it is terminal. An episode ends with its `last` step."""


class Diary(NamedTuple):
    weights: NDArray[np.float32]  # [candidate, feature]; no columns if none is paid
    paid: NDArray[np.bool_]  # [feature] whether it is a term
    delayed: bool
    site: Integers  # [observation of any environment]
    # What a continuation carries:
    pages: NDArray[np.void]  # [lane]
    felt: NDArray[np.float32]  # [lane]
    # [lane, site, action], with one more action for any. Empty if no feature is paid.
    last: NDArray[np.int32]  # one more than the step
    times: NDArray[np.int32]
    steps: NDArray[np.void]  # [job, tick], as many as are wanted

    @property
    def state(self) -> tuple[Any, ...]:
        return self[4:]


def blank(
    reward: RewardSettings, weights: Floats, site: Integers, actions: int, shape: tuple[int, int]
) -> Diary:
    """For the `weights[candidate, reward.features]`, and to record so many [jobs, steps]."""
    paid, every = np.isin(FEATURES, reward.features), np.zeros((len(weights), len(FEATURES)), "f4")
    every[:, list(map(FEATURES.index, reward.features))] = weights
    counts = min(LANES, shape[0]), (site.max() + 1) * paid.any(), actions + 1
    steps = np.zeros(shape, STEP)
    steps["advantage"] = np.nan
    last, times = np.zeros((2, *counts), np.int32)
    own = np.zeros(LANES, PAGE), np.zeros(LANES, np.float32), last, times, steps
    return Diary(every[:, : len(FEATURES) * paid.any()].copy(), paid, reward.delayed, site, *own)


@inlined
def turn_page(pack: Any, lane: int, diary: Diary | None) -> None:
    """After `lanes.attend`, which may have started a life or an episode."""
    if diary is not None and pack.alive[lane]:
        diary.pages[lane].state = pack.state[lane]
        if pack.tick == 0:
            diary.pages[lane].held = 0
            for site in range(diary.last.shape[1]):
                for action in range(diary.last.shape[2]):
                    diary.last[lane, site, action] = diary.times[lane, site, action] = 0


@inlined
def site_of(diary: Diary, first_observation: int, row: int) -> Any:
    """For the number of a row, where 0 is the end of an episode."""
    return diary.site[first_observation + row - 1] if row else 0


@inlined
def recency(diary: Diary, lane: int, site: int, action: int, now: int) -> Any:
    return 1 - 1 / max(1, now + 1 - diary.last[lane, site, action])


@inlined
def novelty(diary: Diary, lane: int, site: int, action: int) -> Any:
    return 1 / np.sqrt(1.0 + diary.times[lane, site, action])


@inlined
def remember(diary: Diary, lane: int, site: int, action: int, now: int) -> None:
    diary.last[lane, site, action] = now + 1
    diary.times[lane, site, action] += 1


@inlined
def _curiosity(pack: Any, lane: int, tick: int, life: Life, diary: Diary, weights: Any) -> Any:
    world, learning = life.world, not pack.testing[lane]
    first = world.first_observation[life.jobs.environment[pack.first_job + lane]]
    left, action = divmod(pack.entry[lane] - pack.row_0[lane], world.row_size)
    site, anything = site_of(diary, first, left), world.actions
    reached = site_of(diary, first, (pack.row[lane] - pack.row_0[lane]) // world.row_size)
    now = lanes.learned_by(pack, lane, tick)
    bonus = weights[ACTION_RECENCY] * recency(diary, lane, site, action, now)
    bonus += weights[ACTION_NOVELTY] * novelty(diary, lane, site, action)
    if learning:
        remember(diary, lane, site, action, now)
        remember(diary, lane, site, anything, now)
    bonus += weights[RECENCY] * recency(diary, lane, reached, anything, now + 1)
    return np.float32(bonus + weights[NOVELTY] * novelty(diary, lane, reached, anything))


@inlined
def feel(
    pack: Any, lane: int, tick: int, life: Life, diary: Diary, reward: Any, value: Any, later: Any
) -> Any:
    """The reward of the move just made. Its TD error is that plus `later`, less `value`."""
    weights, page = diary.weights[life.jobs.candidate[pack.first_job + lane]], diary.pages[lane]
    if len(weights):
        reward += _curiosity(pack, lane, tick, life, diary, weights)
        reward += weights[SURPRISE] * abs(reward + later - value)
    if diary.delayed:
        page.held += reward
        reward = np.float32(0)
        if lanes.return_ends(pack, lane, tick, life.schedule):
            reward, page.held = page.held, reward
    return reward


@inlined
def record(
    pack: Any, lane: int, tick: int, life: Life, diary: Diary, reward: Any, value: Any, error: Any
) -> None:
    """The move just made, from a state worth `value`."""
    if tick < diary.steps.shape[1]:
        step, size = diary.steps[pack.first_job + lane, tick], life.world.actions * EDGE
        step.state, step.next_state = diary.pages[lane].state // size, pack.state[lane] // size
        step.action = pack.entry[lane] % life.world.row_size
        step.kind, step.testing = pack.kind[lane] - pack.kind_0[lane], pack.testing[lane]
        step.last = pack.state[lane] < 0 or lanes.times_out(pack, lane, tick, life.schedule)
        step.reward, step.value, step.td_error = reward, value, error
        diary.pages[lane].state = pack.state[lane]


@inlined
def appraise(pack: Any, lane: int, tick: int, diary: Diary, advantage: Any) -> None:
    if tick < diary.steps.shape[1]:
        diary.steps[pack.first_job + lane, tick].advantage = advantage


@inlined
def value_action(
    pack: Any, lane: int, tick: int, life: Life, diary: Diary, paid: Any, values: Any, later: Any
) -> Any:
    """`feel` and `record`, for a learner with `values`: that of the action, and the highest."""
    own, best = values
    reward = feel(pack, lane, tick, life, diary, paid, own, later)
    record(pack, lane, tick, life, diary, reward, best, reward + later - own)
    appraise(pack, lane, tick, diary, own - best)
    return reward
