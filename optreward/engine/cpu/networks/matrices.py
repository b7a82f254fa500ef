"""Small products of float32 matrices, and functions of their vectors, the same on any processor.

Each element of a product is one chain of fused multiply-adds, in order of depth. So its bits do not
depend on how many elements are worked on at once, which is chosen to suit the registers.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.numerics.kernels import called, compact
from optreward.numerics.vectors import (
    SQUARE,
    Vector,
    cast,
    element,
    filled,
    fma,
    has_wide_registers,
    load_like,
    recast,
    shifted_bits,
    store,
    transpose,
    where,
    zeros,
)

LANES = SQUARE
WIDE_REGISTERS = has_wide_registers()

Numbers = NDArray[np.float32]
Index = Any
"""An int64. Numba would compile a function anew for each constant, unless that is np.int64(n)."""

_TANH_END = 7.0  # Up to here the ratio below is a minimax fit, within 1.1e-6.
_TANH_ABOVE = 0.123217059, 0.00229267544, 3.99374471e-06
_TANH_BELOW = 0.456543681, 0.0211498827, 0.000143936772
_LOG_2 = 355 / 512, math.log(2) - 355 / 512  # Whole multiples of the first are exact.
_ROUNDER = 1.5 * 2**23 + 127  # Adding it leaves a rounded number's biased exponent in the low bits.
_ROOT_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))


class Matrix(NamedTuple):
    """Its element [r, c] is `numbers[at + r * row + c * column]`."""

    numbers: Numbers
    at: Index
    row: Index
    column: Index


def padded(count: int) -> int:
    """Rounded up to whole vectors."""
    return -(-count // LANES) * LANES


@compact
def vector(numbers: Numbers, at: int) -> Any:
    return load_like(zeros(numbers, LANES), numbers, at)


@compact
def _start(like: Vector, start: Matrix, row: int, column: int) -> Any:
    if start.column:
        return load_like(like, start.numbers, start.at + row * start.row + column)
    return filled(like, element(start.numbers, start.at + row * start.row))


@compact
def _strip(like: Vector, matrices: tuple[Matrix, ...], rows: int, depth: int, column: int) -> None:
    """The columns of a product that one vector holds, four rows at a time."""
    out, start, left, right = matrices
    for row in range(0, rows - 3, 4):
        a, b = _start(like, start, row, column), _start(like, start, row + 1, column)
        c, d = _start(like, start, row + 2, column), _start(like, start, row + 3, column)
        for k in range(depth):
            shared = load_like(like, right.numbers, right.at + k * right.row + column)
            at = left.at + row * left.row + k * left.column
            a = fma(shared, element(left.numbers, at), a)
            b = fma(shared, element(left.numbers, at + left.row), b)
            c = fma(shared, element(left.numbers, at + 2 * left.row), c)
            d = fma(shared, element(left.numbers, at + 3 * left.row), d)
        to = out.at + row * out.row + column
        store(out.numbers, to, a)
        store(out.numbers, to + out.row, b)
        store(out.numbers, to + 2 * out.row, c)
        store(out.numbers, to + 3 * out.row, d)
    for row in range(rows - rows % 4, rows):
        a = _start(like, start, row, column)
        for k in range(depth):
            shared = load_like(like, right.numbers, right.at + k * right.row + column)
            a = fma(shared, element(left.numbers, left.at + row * left.row + k * left.column), a)
        store(out.numbers, out.at + row * out.row + column, a)


@called
def multiply(matrices: tuple[Matrix, ...], rows: int, depth: int, columns: int) -> None:
    """out = start + left @ right, for `matrices` in that order. Columns go by whole vectors.

    Only `left` may have its columns apart. `start` may have one number for each row.
    """
    numbers, column = matrices[0].numbers, np.int64(0)
    while column < columns:
        if WIDE_REGISTERS and columns - column > 48:
            _strip(zeros(numbers, 64), matrices, rows, depth, column)
            column += 64
        elif WIDE_REGISTERS and columns - column > 16:
            _strip(zeros(numbers, 32), matrices, rows, depth, column)
            column += 32
        else:
            _strip(zeros(numbers, 16), matrices, rows, depth, column)
            column += 16


@called
def turn_over(source: Matrix, target: Matrix, rows: int, columns: int) -> None:
    """Transpose, by whole squares."""
    for row in range(0, rows, SQUARE):
        for column in range(0, columns, SQUARE):
            at, to = source.at + row * source.row + column, target.at + column * target.row + row
            transpose(source.numbers, at, source.row, target.numbers, to, target.row)


@compact
def clip(x: Vector, low: float, high: float) -> Any:
    """NaN stays NaN."""
    x = where(x < low, low, x)
    return where(x > high, high, x)


@compact
def tanh(x: Vector) -> Any:
    x = clip(x, -_TANH_END, _TANH_END)
    square, (a, b, c), (d, e, f) = x * x, _TANH_ABOVE, _TANH_BELOW
    above = fma(fma(fma(square, c, b), square, a), square, 1)
    return x * above / fma(fma(fma(square, f, e), square, d), square, 1)


@compact
def exp(x: Vector) -> Any:
    """From e^-80 to e^80, beyond which it is constant."""
    x = clip(x, -80, 80)
    rounded = fma(x, 1 / (_LOG_2[0] + _LOG_2[1]), _ROUNDER)
    doublings = rounded - _ROUNDER
    rest = fma(doublings, -_LOG_2[1], fma(doublings, -_LOG_2[0], x))
    series = fma(fma(fma(fma(rest, 1 / 720, 1 / 120), rest, 1 / 24), rest, 1 / 6), rest, 1 / 2)
    return fma(fma(series, rest, 1), rest, 1) * shifted_bits(rounded, 23)


@compact
def log(x: Vector) -> Any:
    """Of numbers from 1 up."""
    doublings = (recast(x) - _ROOT_HALF) >> 23
    mantissa = recast(recast(x) - doublings * (1 << 23))
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = fma(fma(fma(fma(square, 2 / 9, 2 / 7), square, 2 / 5), square, 2 / 3), square, 2)
    return fma(cast(doublings, np.float32), _LOG_2[0] + _LOG_2[1], series * ratio)
