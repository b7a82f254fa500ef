"""Epsilon-greedy choice, for a group of lanes at once.

A *row* here is a tuple with a vector of values for each action.
"""

from typing import Any

import numpy as np

from optreward.engine.cpu.tables import lanes
from optreward.engine.cpu.tables.lanes import LANES, PICK_BITS, Life
from optreward.engine.cpu.tables.moves import Dice
from optreward.engine.packed_tables import CERTAIN
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw
from optreward.numerics.vectors import Vector, load, narrow, splat, where

AGENTS = np.dtype(
    [
        ("alpha", "f4", LANES),  # 0 while frozen
        ("gamma", "f4", LANES),
        ("explore_below", "i4", LANES),
        ("tie_bits", "i4", LANES),  # a mask on the draw that breaks ties; 0 takes the first
        ("random_ties", "?"),
    ],
    align=True,
)


@inlined
def take_settings(pack: Any, lane: int, life: Life, agents: Any) -> None:
    settings = lanes.settings_of(pack, life.jobs, lane)
    agents.gamma[lane] = settings.gamma
    agents.explore_below[lane] = np.rint(settings.epsilon * CERTAIN)
    agents.tie_bits[lane] = (1 << PICK_BITS) - 1 if settings.ties else 0
    agents.random_ties = (lane > 0 and agents.random_ties) or settings.ties > 0


@inlined
def highest(row: Any) -> Vector:
    best = row[0]
    for action in range(1, len(row)):
        best = where(row[action] > best, row[action], best)
    return best


@inlined
def first_best(row: Any, changed: Vector, value: Vector) -> tuple[Vector, Vector]:
    """The first of the best actions, and its worth, if the action `changed` is worth `value`."""
    best, greedy = where(changed == 0, value, row[0]), splat(np.int32(0))
    for action in range(1, len(row)):
        worth = where(changed == action, value, row[action])
        greedy = where(worth > best, action, greedy)
        best = where(worth > best, worth, best)
    return greedy, best


@inlined
def any_best(
    pack: Any, agents: Any, group: int, tick: int, row: Any, changed: Vector, value: Vector
) -> Vector:
    """The same action, unless an agent breaks ties at random."""
    greedy, best = first_best(row, changed, value)
    if agents.random_ties:
        ties = splat(np.int32(0))
        for action in range(len(row)):
            ties = where(where(changed == action, value, row[action]) == best, ties + 1, ties)
        bits = narrow(draw(load(pack.key, group), tick, lanes.TIES)) & load(agents.tie_bits, group)
        skip = (bits * ties) >> PICK_BITS
        for action in range(len(row)):
            tied = where(changed == action, value, row[action]) == best
            greedy = where(tied & (skip == 0), action, greedy)
            skip = where(tied, skip - 1, skip)
    return greedy


@inlined
def or_explore(agents: Any, group: int, greedy: Vector, dice: Dice) -> Vector:
    urge, random_action, _, _ = dice
    return where(urge < load(agents.explore_below, group), random_action, greedy)


@inlined
def choose(pack: Any, agents: Any, group: int, tick: int, row: Any, dice: Dice) -> Vector:
    """The action at `tick`, whose `dice` these are."""
    greedy = any_best(pack, agents, group, tick, row, splat(np.int32(-1)), row[0])
    return or_explore(agents, group, greedy, dice)
