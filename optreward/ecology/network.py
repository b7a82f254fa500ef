"""Creatures' linear networks, in float32, for a group at a time: a lane for each member.

A creature's *mind* is a run of rows of `width` numbers, padded with zeros:

    the evaluation; four rows of action weights; the inputs a step ago; notes on that step's choice

A newborn's last two rows are zeros, so it learns nothing on its first turn.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import (
    QUAD,
    WIDTH,
    Vector,
    gather,
    gather_rows,
    load,
    scatter,
    scatter_rows,
    shifted_bits,
    splat,
    store,
    totals,
    where,
)

EVALUATION, ACTIONS, BEFORE, NOTES = 0, 1, 5, 6  # rows

MEMBERS = tuple(np.arange(WIDTH, dtype=np.int32))
ZERO, ONE = np.float32(0), np.float32(1)
LOG2_E = np.float32(1.4426950408889634)
LEAST_POWER = np.float32(-60)  # of two: smaller results would slow later products down
ROUNDER = np.float32(1.5 * 2**23 + 127)  # Adding it leaves a biased exponent in the low bits.
SERIES = tuple(np.float32(np.log(2) ** n / np.prod(np.arange(1, n + 1))) for n in range(6))


GROUP = np.dtype(
    [
        ("starts", "i8", WIDTH),  # of their minds
        ("keys", "u8", WIDTH),
        *((name, "u4", WIDTH) for name in ("slots", "cells", "columns")),  # a cell, transposed
        ("actions", "i4", WIDTH),  # their last, and then their next
        ("in_tree", "f4", WIDTH),
        ("energy", "f4", WIDTH),  # as a share of the most
        ("amounts", "f4", QUAD * WIDTH),  # [output, member] the sizes of their updates
        *((name, "i4", WIDTH) for name in ("met", "outcomes")),  # a cell's flags; a food or less
    ]
)
"""Arrays by member. Lanes past the group's size stand for a spare creature."""


class Percepts(NamedTuple):
    """Those of one group, in flat arrays."""

    inputs: NDArray[np.float32]  # [member, input]
    channels: NDArray[np.float32]  # [input, member]
    signals: NDArray[np.float32]  # [direction, member], as are the next two
    things: NDArray[np.int32]  # the flags of what is seen
    looks: NDArray[np.int32]  # its look, if it is a food


class Minds(NamedTuple):
    numbers: NDArray[np.float32]  # of the whole species
    blocks: tuple[int, ...]  # as long as a row has vectors, which makes that a constant
    group: Any
    percepts: Percepts


@inlined
def width(minds: Minds) -> int:
    return WIDTH * len(minds.blocks)


@inlined
def mind_size(row: int) -> int:
    return NOTES * row + 2 * WIDTH  # whole cache lines


@inlined
def has_diverged(mind: NDArray[np.float32]) -> Any:
    """Whether the outputs that it last noted had overflowed."""
    return np.logical_not(np.isfinite(mind[-2 * WIDTH]))


@inlined
def _row(minds: Minds, member: int, row: int) -> Any:
    return minds.group.starts[member] + row * width(minds)


@inlined
def _factors(minds: Minds, member: int, at: int, now: bool, before: bool) -> Vector:
    """Some of the inputs now, or a step ago, or with both their difference."""
    new = load(minds.percepts.inputs, member * width(minds) + at)
    old = load(minds.numbers, _row(minds, member, BEFORE) + at)
    return new - old if now and before else new if now else old


@inlined
def _products(minds: Minds, member: int, row: int, taken: bool, now: bool, before: bool) -> Vector:
    weights = _row(minds, member, row + minds.group.actions[member] * taken)
    sums = load(minds.numbers, weights) * _factors(minds, member, 0, now, before)
    for at in range(WIDTH, width(minds), WIDTH):
        sums = sums + load(minds.numbers, weights + at) * _factors(minds, member, at, now, before)
    return sums


@inlined
def _dot(minds: Minds, *how: Any) -> Vector:
    a, b, c = _products(minds, 0, *how), _products(minds, 1, *how), _products(minds, 2, *how)
    d, e, f = _products(minds, 3, *how), _products(minds, 4, *how), _products(minds, 5, *how)
    g, h = _products(minds, 6, *how), _products(minds, 7, *how)
    return totals((a, b, c, d, e, f, g, h))


@inlined
def output(minds: Minds, number: int) -> Vector:
    """One of the action network's outputs, for the inputs now."""
    return _dot(minds, ACTIONS + number, False, True, False)


@inlined
def output_taken(minds: Minds) -> Vector:
    """The output for each member's last action."""
    return _dot(minds, ACTIONS, True, True, False)


@inlined
def output_before(minds: Minds, number: int) -> Vector:
    """An output for the inputs a step ago."""
    return _dot(minds, ACTIONS + number, False, False, True)


@inlined
def improvement(minds: Minds) -> Vector:
    """E(now) - E(a step ago), as E(now - a step ago), in which the bias cancels exactly."""
    return _dot(minds, EVALUATION, False, True, True)


@inlined
def nudge(minds: Minds, member: int, number: int, amount: Any) -> None:
    """Add `amount` times the inputs of a step ago to one output's weights."""
    for at in range(0, width(minds), WIDTH):
        weights = _row(minds, member, ACTIONS + number) + at
        change = _factors(minds, member, at, False, True) * amount
        store(minds.numbers, weights, load(minds.numbers, weights) + change)


@inlined
def nudge_all(minds: Minds, member: int) -> None:
    """The same for all four outputs, each by its own of the group's `amounts`."""
    first = _row(minds, member, ACTIONS)
    for at in range(0, width(minds), WIDTH):
        before = _factors(minds, member, at, False, True)
        for number in range(QUAD):
            weights = first + number * width(minds) + at
            change = before * minds.group.amounts[number * WIDTH + member]
            store(minds.numbers, weights, load(minds.numbers, weights) + change)


@inlined
def remember_inputs(minds: Minds) -> None:
    for member in range(WIDTH):
        for at in range(0, width(minds), WIDTH):
            inputs = _factors(minds, member, at, True, False)
            store(minds.numbers, _row(minds, member, BEFORE) + at, inputs)


@inlined
def note(minds: Minds, number: int, values: Vector) -> None:
    scatter(minds.numbers[NOTES * width(minds) + number :], minds.group.starts, 0, values)


@inlined
def notes(minds: Minds, number: int) -> Vector:
    return gather(minds.numbers[NOTES * width(minds) + number :], minds.group.starts, 0)


@inlined
def note_four(minds: Minds, values: Any) -> None:
    scatter_rows(minds.numbers[NOTES * width(minds) :], minds.group.starts, 0, values)


@inlined
def four_notes(minds: Minds) -> Any:
    return gather_rows(minds.numbers[NOTES * width(minds) :], minds.group.starts, 0, (0, 0, 0, 0))


@inlined
def larger(a: Vector, b: Vector) -> Vector:
    return where(a > b, a, b)


@inlined
def exp(x: Vector) -> Vector:
    """e^x for x <= 0, to a few millionths, and to the same bits on every machine."""
    power = larger(splat(LEAST_POWER), x * LOG2_E)
    rounded = power + ROUNDER
    rest = power - (rounded - ROUNDER)
    series = (rest * SERIES[5] + SERIES[4]) * rest + SERIES[3]
    series = ((series * rest + SERIES[2]) * rest + SERIES[1]) * rest + SERIES[0]
    return series * shifted_bits(rounded, 23)


@inlined
def sigmoid(x: Vector) -> Vector:
    small = exp(where(x > ZERO, splat(ZERO) - x, x))
    return where(x > ZERO, ONE, small) / (small + ONE)
