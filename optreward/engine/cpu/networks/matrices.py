"""Small products of float32 matrices, the same on any processor.

Each element of a product is one chain of fused multiply-adds, in order of depth. So its bits do not
depend on how many elements are worked on at once, which is chosen to suit the registers.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optreward.numerics.kernels import called, inlined
from optreward.numerics.vectors import (
    SQUARE,
    Vector,
    element,
    filled,
    fma,
    has_wide_registers,
    load_like,
    store,
    transpose,
    zeros,
)

LANES = SQUARE
WIDE_REGISTERS = has_wide_registers()

Numbers = NDArray[np.float32]
Index: TypeAlias = Any
"""An int64. Numba would compile a function anew for each constant, unless that is np.int64(n)."""


class Matrix(NamedTuple):
    """A view whose element [r, c] is `numbers[start + r * by_row + c * by_column]`."""

    numbers: Numbers
    start: Index
    by_row: Index
    by_column: Index


def padded(count: int) -> int:
    """Rounded up to whole vectors."""
    return (count + LANES - 1) // LANES * LANES


@inlined
def vector(numbers: Numbers, at: int) -> Vector:
    return load_like(zeros(numbers, LANES), numbers, at)


@inlined
def _load(like: Vector, matrix: Matrix, row: int, column: int) -> Vector:
    """Some of a row. If the matrix has one number for each row, that fills the vector."""
    if matrix.by_column:
        return load_like(like, matrix.numbers, matrix.start + row * matrix.by_row + column)
    return filled(like, element(matrix.numbers, matrix.start + row * matrix.by_row))


@inlined
def _strip(
    like: Vector,
    out: Matrix,
    addend: Matrix,
    left: Matrix,
    right: Matrix,
    rows: int,
    depth: int,
    column: int,
) -> None:
    """The columns of a product that one vector holds, four rows at a time."""
    for row in range(0, rows - 3, 4):
        first = _load(like, addend, row, column)
        second = _load(like, addend, row + 1, column)
        third = _load(like, addend, row + 2, column)
        fourth = _load(like, addend, row + 3, column)
        for k in range(depth):
            shared = load_like(like, right.numbers, right.start + k * right.by_row + column)
            at = left.start + row * left.by_row + k * left.by_column
            first = fma(shared, element(left.numbers, at), first)
            second = fma(shared, element(left.numbers, at + left.by_row), second)
            third = fma(shared, element(left.numbers, at + 2 * left.by_row), third)
            fourth = fma(shared, element(left.numbers, at + 3 * left.by_row), fourth)
        to = out.start + row * out.by_row + column
        store(out.numbers, to, first)
        store(out.numbers, to + out.by_row, second)
        store(out.numbers, to + 2 * out.by_row, third)
        store(out.numbers, to + 3 * out.by_row, fourth)
    for row in range(rows - rows % 4, rows):
        summed = _load(like, addend, row, column)
        for k in range(depth):
            shared = load_like(like, right.numbers, right.start + k * right.by_row + column)
            at = left.start + row * left.by_row + k * left.by_column
            summed = fma(shared, element(left.numbers, at), summed)
        store(out.numbers, out.start + row * out.by_row + column, summed)


@called
def multiply(
    out: Matrix, addend: Matrix, left: Matrix, right: Matrix, rows: int, depth: int, columns: int
) -> None:
    """out = addend + left @ right. Columns go by whole vectors.

    Only `left` may have its columns apart. `addend` may have one number for each row.
    """
    column = np.int64(0)
    while column < columns:
        if WIDE_REGISTERS and columns - column > 48:
            _strip(zeros(out.numbers, 64), out, addend, left, right, rows, depth, column)
            column += 64
        elif WIDE_REGISTERS and columns - column > 16:
            _strip(zeros(out.numbers, 32), out, addend, left, right, rows, depth, column)
            column += 32
        else:
            _strip(zeros(out.numbers, 16), out, addend, left, right, rows, depth, column)
            column += 16


@called
def transpose_matrix(source: Matrix, target: Matrix, rows: int, columns: int) -> None:
    """Copy a matrix turned over, by whole squares."""
    for row in range(0, rows, SQUARE):
        for column in range(0, columns, SQUARE):
            at = source.start + row * source.by_row + column
            to = target.start + column * target.by_row + row
            transpose(source.numbers, at, source.by_row, target.numbers, to, target.by_row)
