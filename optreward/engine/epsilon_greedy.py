"""Greedy and epsilon-greedy choice, as arithmetic that any device can compile.

A *row* has a value for each action. It is an array or a tuple of one agent's numbers, or a tuple
of vectors with those of several agents.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from optreward.engine.draws import Whole, pick
from optreward.engine.packed_tables import CERTAIN
from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real
from optreward.numerics.vectors import cast, filled, rint, where

Row: TypeAlias = Sequence[Real]


@inlined
def _zero_for(row: Row) -> Whole:
    """An int32 for each agent."""
    return cast(filled(row[0], 0), np.int32)


@inlined
def highest(row: Row) -> Real:
    best = row[0]
    for action in range(1, len(row)):
        best = where(row[action] > best, row[action], best)
    return best


@inlined
def first_best(row: Row) -> Whole:
    """The first of the actions with the highest value."""
    best = row[0]
    greedy = _zero_for(row)
    for action in range(1, len(row)):
        is_better = row[action] > best
        greedy = where(is_better, action, greedy)
        best = where(is_better, row[action], best)
    return greedy


@inlined
def any_best(row: Row, tie_draw: Whole) -> Whole:
    """The one of those actions that a draw of `PICK_BITS` bits picks. 0 picks the first."""
    best = highest(row)
    ties = _zero_for(row)
    for action in range(len(row)):
        ties = where(row[action] == best, ties + 1, ties)
    to_skip = pick(tie_draw, ties)
    greedy = _zero_for(row)
    for action in range(len(row)):
        is_tied = row[action] == best
        greedy = where(is_tied & (to_skip == 0), action, greedy)
        to_skip = where(is_tied, to_skip - 1, to_skip)
    return greedy


@inlined
def threshold_of(epsilon: Real) -> Whole:
    """The `explore_draw` below which an agent explores."""
    return cast(rint(epsilon * CERTAIN), np.int32)


@inlined
def or_explore(greedy: Whole, random_action: Whole, explore_draw: Whole, threshold: Whole) -> Whole:
    return where(explore_draw < threshold, random_action, greedy)
