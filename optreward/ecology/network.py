"""Creatures' linear networks, in float32, for a group at a time: a lane for each member.

A creature's *mind* is a run of rows of `width` numbers, padded with zeros:

    the evaluation; four rows of action weights; the inputs a step ago; notes on that step's choice

A newborn's last two rows are zeros, so it learns nothing on its first turn.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.ecology.layout import Percepts
from optreward.ecology.records import Group
from optreward.numerics import portable32
from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real
from optreward.numerics.vectors import (
    QUAD,
    WIDTH,
    Vector,
    gather,
    gather_rows,
    load,
    magnitude,
    scatter,
    scatter_rows,
    store,
    totals,
    where,
)

# The rows of a mind.
EVALUATION = 0
ACTIONS = 1
BEFORE = 5
NOTES = 6

NOTES_LENGTH = 2 * WIDTH  # It makes a mind of whole cache lines.
MOST_CONSTANT_BLOCKS = 2

# Which inputs a row of weights is multiplied by.
_NOW, _THEN, _CHANGE = range(3)

ZERO = np.float32(0)
ONE = np.float32(1)
LEAST_EXPONENT = np.float32(-40)  # Smaller powers would make later products denormal, and so slow.


class GroupMinds(NamedTuple):
    """The minds of one group's members."""

    numbers: NDArray[np.float32]  # of the whole species
    blocks: tuple[int, ...]  # see `blocks_for`
    group: Group
    percepts: Percepts


def blocks_for(numbers: int) -> tuple[int, ...]:
    """A tuple with an item for each vector in a row of so many numbers: a constant of the kernel.

    Each length is compiled anew. So all wider rows, which gain little by it, share the empty one.
    """
    vectors = numbers // WIDTH
    return (0,) * vectors if vectors <= MOST_CONSTANT_BLOCKS else ()


@inlined
def row_width(blocks: tuple[int, ...], percepts: Percepts) -> int:
    if len(blocks):
        return WIDTH * len(blocks)
    return len(percepts.inputs) // WIDTH


@inlined
def width(minds: GroupMinds) -> int:
    return int(row_width(minds.blocks, minds.percepts))


@inlined
def mind_size(numbers_a_row: int) -> int:
    return NOTES * numbers_a_row + NOTES_LENGTH


@inlined
def _row_start(minds: GroupMinds, member: int, row: int) -> np.int64:
    start: np.int64 = minds.group.starts[member] + row * width(minds)
    return start


@inlined
def _inputs(minds: GroupMinds, member: int, at: int, which: int) -> Vector:
    """`WIDTH` of a member's inputs: as they are now, as they were a step ago, or their change."""
    now = load(minds.percepts.inputs, member * width(minds) + at)
    then = load(minds.numbers, _row_start(minds, member, BEFORE) + at)
    if which == _NOW:
        return now
    if which == _THEN:
        return then
    return now - then


@inlined
def _product(
    minds: GroupMinds, member: int, at: int, row: int, by_action: bool, which: int
) -> Vector:
    """`WIDTH` of a member's weights, times its inputs. `by_action` moves on by its last action."""
    if by_action:
        row += minds.group.actions[member]
    weights = load(minds.numbers, _row_start(minds, member, row) + at)
    return weights * _inputs(minds, member, at, which)


@inlined
def _dot(minds: GroupMinds, row: int, by_action: bool, which: int) -> Vector:
    """A row of each member's weights times its inputs. `a` to `h` are their partial sums."""
    a = _product(minds, 0, 0, row, by_action, which)
    b = _product(minds, 1, 0, row, by_action, which)
    c = _product(minds, 2, 0, row, by_action, which)
    d = _product(minds, 3, 0, row, by_action, which)
    e = _product(minds, 4, 0, row, by_action, which)
    f = _product(minds, 5, 0, row, by_action, which)
    g = _product(minds, 6, 0, row, by_action, which)
    h = _product(minds, 7, 0, row, by_action, which)
    for at in range(WIDTH, width(minds), WIDTH):
        a += _product(minds, 0, at, row, by_action, which)
        b += _product(minds, 1, at, row, by_action, which)
        c += _product(minds, 2, at, row, by_action, which)
        d += _product(minds, 3, at, row, by_action, which)
        e += _product(minds, 4, at, row, by_action, which)
        f += _product(minds, 5, at, row, by_action, which)
        g += _product(minds, 6, at, row, by_action, which)
        h += _product(minds, 7, at, row, by_action, which)
    return totals((a, b, c, d, e, f, g, h))


@inlined
def output(minds: GroupMinds, number: int) -> Vector:
    """One of the action network's outputs, for the inputs now."""
    return _dot(minds, ACTIONS + number, False, _NOW)


@inlined
def output_taken(minds: GroupMinds) -> Vector:
    """The output for each member's last action, for the inputs now."""
    return _dot(minds, ACTIONS, True, _NOW)


@inlined
def output_before(minds: GroupMinds, number: int) -> Vector:
    """An output for the inputs a step ago."""
    return _dot(minds, ACTIONS + number, False, _THEN)


@inlined
def improvement(minds: GroupMinds) -> Vector:
    """E(now) - E(a step ago), as E(now - a step ago), in which the bias cancels exactly."""
    return _dot(minds, EVALUATION, False, _CHANGE)


@inlined
def nudge(minds: GroupMinds, member: int, number: int, amount: np.float32) -> None:
    """Add `amount` times the inputs of a step ago to one output's weights."""
    for at in range(0, width(minds), WIDTH):
        weights = _row_start(minds, member, ACTIONS + number) + at
        change = _inputs(minds, member, at, _THEN) * amount
        store(minds.numbers, weights, load(minds.numbers, weights) + change)


@inlined
def nudge_all(minds: GroupMinds, member: int) -> None:
    """The same for all four outputs, by the group's `amounts`."""
    first = _row_start(minds, member, ACTIONS)
    for at in range(0, width(minds), WIDTH):
        before = _inputs(minds, member, at, _THEN)
        for number in range(QUAD):
            weights = first + number * width(minds) + at
            change = before * minds.group.amounts[number * WIDTH + member]
            store(minds.numbers, weights, load(minds.numbers, weights) + change)


@inlined
def remember_inputs(minds: GroupMinds) -> None:
    for at in range(0, width(minds), WIDTH):
        for member in range(WIDTH):
            inputs = _inputs(minds, member, at, _NOW)
            store(minds.numbers, _row_start(minds, member, BEFORE) + at, inputs)


@inlined
def write_note(minds: GroupMinds, number: int, values: Vector) -> None:
    scatter(minds.numbers[NOTES * width(minds) + number :], minds.group.starts, 0, values)


@inlined
def read_note(minds: GroupMinds, number: int) -> Vector:
    return gather(minds.numbers[NOTES * width(minds) + number :], minds.group.starts, 0)


@inlined
def write_four_notes(minds: GroupMinds, values: tuple[Vector, ...]) -> None:
    scatter_rows(minds.numbers[NOTES * width(minds) :], minds.group.starts, 0, values)


@inlined
def read_four_notes(minds: GroupMinds) -> tuple[Vector, ...]:
    notes = minds.numbers[NOTES * width(minds) :]
    four: tuple[Vector, ...] = gather_rows(notes, minds.group.starts, 0, (0, 0, 0, 0))
    return four


@inlined
def larger(a: Real, b: Real) -> Real:
    return where(a > b, a, b)


@inlined
def floored_exp(x: Real) -> Real:
    """e^x for x <= 0, and at least e^-40. NaN stays NaN."""
    return portable32.exp(larger(LEAST_EXPONENT, x))


@inlined
def sigmoid(x: Real) -> Real:
    small = floored_exp(ZERO - magnitude(x))
    return where(x > ZERO, ONE, small) / (small + ONE)
