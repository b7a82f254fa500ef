"""One agent's plan, and the gradient of its choice. `rule.py` has the mathematics.

The gradient is carried backwards, from Q_depth[o] to R, which costs less than the plan however
many weights there are. Places are unsigned where that spares a test in an inner loop.
"""

from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.engine.cpu.tables import lanes
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.learners.pgrd import rule
from optreward.learners.pgrd.agents import Planners, TransitionModel
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import WIDTH, gather, load, splat, store, where


class Planner(NamedTuple):
    """Which agent is planning, and the sizes of its plan."""

    lane: int
    rows: int  # of its environment, with row 0
    span: int
    actions: int
    choice_0: int  # the choice in the outlook that its row 0 would begin with
    depth: int
    gamma: float


@inlined
def planner_in(lives: Lifetimes, agents: Planners, lane: int) -> Planner:
    first_observation = lives.tables.first_observation
    first_of_phase = lives.pack.phase[lane] * first_observation[-1]
    first = first_of_phase + first_observation[lanes.environment_of(lives, lane)]
    given = lanes.settings_of(lives, lane)
    return Planner(
        lane=lane,
        rows=lanes.observations_of(lives, lane) + 1,
        span=agents.plan.best.shape[1],
        actions=lives.tables.actions,
        choice_0=(first - 1) * lives.tables.actions,
        depth=int(given.depth),
        gamma=given.gamma,
    )


@inlined
def count_transition(model: TransitionModel, lane: int, entry: int, row: int) -> None:
    times = model.times[lane]
    successor = 0
    while times[successor, entry] and model.row[lane, successor, entry] != row:
        successor += 1
    model.row[lane, successor, entry] = row
    times[successor, entry] += 1
    total = 0
    for successor in range(len(times)):
        total += times[successor, entry]
    for successor in range(len(times)):
        model.chance[lane, successor, entry] = times[successor, entry] / total


@inlined
def _find_best(planner: Planner, q: Floats, best: Floats) -> None:
    for row in range(0, planner.span, WIDTH):
        highest = load(q, row)
        for action in range(1, planner.actions):
            value = load(q, action * planner.span + row)
            highest = where(value > highest, value, highest)
        store(best, row, highest)
    total = 0.0
    for row in range(1, planner.rows):
        total += best[row]
    best[0] = 0
    best[planner.span - 1] = total / (planner.rows - 1)


@inlined
def look_ahead(planner: Planner, agents: Planners) -> None:
    """Fill the plan's `q` and `best`, from the unclipped R in Q_0."""
    plan = agents.plan
    reward = plan.q[0]
    entries = len(reward)
    rows = agents.model.row[planner.lane]
    chances = agents.model.chance[planner.lane]
    for entry in range(0, entries, WIDTH):
        store(reward, entry, rule.clipped(load(reward, entry)))
    _find_best(planner, reward, plan.best[0])
    for level in range(1, planner.depth + 1):
        q = plan.q[level]
        best_below = plan.best[level - 1]
        for entry in range(0, entries, WIDTH):
            next_value = splat(0.0)
            for place in range(entry, chances.size, entries):
                next_value = next_value + load(chances, place) * gather(best_below, rows, place)
            store(q, entry, rule.backed_up(load(reward, entry), planner.gamma, next_value))
        _find_best(planner, q, plan.best[level])


@inlined
def _carry_back(agents: Planners, lane: int, entry: int, by_q: float, by_best: Floats) -> None:
    """Hand the derivative by one entry's Q on to its R, and to the best values that follow it."""
    rows = agents.model.row[np.uint64(lane)]
    chances = agents.model.chance[np.uint64(lane)]
    agents.plan.by_reward[entry] += by_q
    for successor in range(len(chances)):
        by_best[np.uint32(rows[successor, entry])] += by_q * chances[successor, entry]


@inlined
def _cleared(by_best: Floats) -> Floats:
    for row in range(len(by_best)):
        by_best[row] = 0
    return by_best


@inlined
def look_back(
    planner: Planner, agents: Planners, row_now: int, taken: int, greed: float, total: float
) -> None:
    """Fill the plan's `by_reward`, for the action taken. `total` is that of `softmax_weights`."""
    plan = agents.plan
    span = planner.span
    by_best = _cleared(plan.by_best[0])
    by_best_below = plan.by_best[1]
    for action in range(planner.actions):
        by_q = rule.score(action == taken, plan.softmax_weights[action] / total, greed)
        _carry_back(agents, planner.lane, np.uint64(action * span + row_now), by_q, by_best)

    for level in range(planner.depth - 1, -1, -1):
        q = plan.q[level]
        _cleared(by_best_below)
        through_untried = by_best[span - 1] / (planner.rows - 1)
        for row in range(1, planner.rows):
            if by_best[row] == 0 and through_untried == 0:
                continue
            least_tied = plan.best[level, row] - rule.TIED
            ties = 0
            for action in range(planner.actions):
                ties += q[np.uint64(action * span + row)] > least_tied
            by_q = planner.gamma * (by_best[row] + through_untried) / ties
            for action in range(planner.actions):
                entry = np.uint64(action * span + row)
                if q[entry] > least_tied:
                    _carry_back(agents, planner.lane, entry, by_q, by_best_below)
        by_best, by_best_below = by_best_below, by_best
