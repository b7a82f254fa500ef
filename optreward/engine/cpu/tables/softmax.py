"""Moving rows of logits, and finding their chances again, a vector of rows at a time."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.engine.cpu.tables.rows import Table
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import (
    QUAD,
    WIDTH,
    Vector,
    converted,
    fma,
    gather_rows,
    load,
    scatter_rows,
    shifted_bits,
    splat,
    store,
    where,
)

LEAST_LOGIT = np.float32(-30)  # below the highest: products of chances must not be denormal

_LOG_2 = 0.6931471805599453, 2.3190468138462996e-17  # the nearest float, and the rest
_ROUNDING = 1.5 * 2**52 + 1023  # Adding it leaves a whole number, as an exponent, in the low bits.
_TERMS = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_A_QUAD = (0,) * QUAD


@inlined
def exp(exponent: Vector) -> Vector:
    """For float32 from `LEAST_LOGIT` to 0. It rounds as the exact value would."""
    x = converted(exponent)
    rounded = fma(x, 1 / _LOG_2[0], _ROUNDING)
    doublings = rounded - _ROUNDING
    rest = fma(doublings, -_LOG_2[1], fma(doublings, -_LOG_2[0], x))
    series = splat(_TERMS[0])
    for at in range(1, len(_TERMS)):
        series = fma(series, rest, _TERMS[at])
    return converted(series * shifted_bits(rounded, 52))


@inlined
def move_rows(
    rows: NDArray[np.int32],
    at: int,
    pull: Vector,
    actions: int,
    logits: Table,
    chances: Table,
    scratch: Table,
) -> None:
    """Lower the logits of `rows[at : at + WIDTH]` by `pull` times their chances.

    `scratch` is [action, row], padded with zeros as the tables are.
    """
    for first in range(0, actions, QUAD):
        a, b, c, d = gather_rows(logits[first:], rows, at, _A_QUAD)
        p = gather_rows(chances[first:], rows, at, _A_QUAD)
        moved = a - pull * p[0], b - pull * p[1], c - pull * p[2], d - pull * p[3]
        scatter_rows(logits[first:], rows, at, moved)
        for action in range(min(QUAD, actions - first)):
            store(scratch, (first + action) * WIDTH, moved[action])
    best, total = load(scratch, 0), splat(np.float32(0))
    for action in range(1, actions):
        logit = load(scratch, action * WIDTH)
        best = where(logit > best, logit, best)
    for action in range(actions):
        behind = load(scratch, action * WIDTH) - best
        weight = exp(where(behind < LEAST_LOGIT, LEAST_LOGIT, behind))
        store(scratch, action * WIDTH, weight)
        total = total + weight
    for action in range(actions):
        store(scratch, action * WIDTH, load(scratch, action * WIDTH) / total)
    for first in range(0, actions, QUAD):
        scatter_rows(chances[first:], rows, at, _quad(scratch, first * WIDTH))


@inlined
def _quad(vectors: Table, at: int) -> Any:
    return (
        load(vectors, at),
        load(vectors, at + WIDTH),
        load(vectors, at + 2 * WIDTH),
        load(vectors, at + 3 * WIDTH),
    )


@inlined
def sample(chances: Any, luck: Vector) -> Vector:
    """The action at which the running sum of a row of chances passes `luck`, in float64."""
    chosen, until = splat(np.int32(0)), splat(0.0)
    for action in range(len(chances) - 1):
        until = until + converted(chances[action])
        chosen = where(until <= luck, chosen + 1, chosen)
    return chosen
