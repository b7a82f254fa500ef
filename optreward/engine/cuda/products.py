"""Products of small matrices in a block's shared memory, divided among its threads.

As on the CPU, each element is one chain of fused multiply-adds in order of depth. The caller gives
two steps, `start(given, row, column)` for what an element's sum begins as, and
`finish(given, row, column, sum)` for what becomes of it.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from optreward.card.fours import Four, load_four
from optreward.card.threads import each_thread, thread_count
from optreward.engine.cpu.networks.matrices import Index, Numbers
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import fma

TILE_ROWS = 8
TILE_COLUMNS = 4
"""A thread keeps a *tile* of the product in its registers: 12 loads for 128 multiplications."""

Square: TypeAlias = Any
"""Four rows, each a `Four`."""


class Factor(NamedTuple):
    """Its element for a row or column n of the product is at start + n * across + depth * deep."""

    start: int
    across: int
    deep: int


class Product(NamedTuple):
    left: Factor
    right: Factor
    rows: int
    columns: int
    depth: int


@inlined
def fits_tiles(product: Product) -> bool:
    whole = product.rows % TILE_ROWS == 0 and product.columns % TILE_COLUMNS == 0
    return bool(whole and product.depth % 4 == 0)


@inlined
def _divided(number: int, by: int) -> tuple[Index, Index]:
    """A card divides numbers of 32 bits far sooner."""
    quotient = np.int64(np.uint32(number) // np.uint32(by))
    return quotient, number - quotient * by


@inlined
def by_elements(start: Any, finish: Any, given: Any, numbers: Numbers, product: Product) -> None:
    """For any sizes and strides."""
    left = product.left
    right = product.right
    for thread in each_thread():
        element = thread
        while element < product.rows * product.columns:
            row, column = _divided(element, product.columns)
            left_at = np.uint32(left.start + row * left.across)
            right_at = np.uint32(right.start + column * right.across)
            total = start(given, row, column)
            for _ in range(np.int32(product.depth)):
                total = fma(numbers[left_at], numbers[right_at], total)
                left_at = np.uint32(left_at + left.deep)
                right_at = np.uint32(right_at + right.deep)
            finish(given, row, column, total)
            element += thread_count()


@inlined
def _turned(square: Square) -> Square:
    a, b, c, d = square
    return (
        (a[0], b[0], c[0], d[0]),
        (a[1], b[1], c[1], d[1]),
        (a[2], b[2], c[2], d[2]),
        (a[3], b[3], c[3], d[3]),
    )


@inlined
def _square(numbers: Numbers, at: int, apart: int) -> Square:
    return (
        load_four(numbers, np.uint32(at)),
        load_four(numbers, np.uint32(at + apart)),
        load_four(numbers, np.uint32(at + 2 * apart)),
        load_four(numbers, np.uint32(at + 3 * apart)),
    )


@inlined
def along_rows(numbers: Numbers, factor: Factor, at: int, spacing: int) -> Square:
    """[depth][n], of a factor whose neighbours lie across."""
    return _square(numbers, at, factor.deep)


@inlined
def along_depth(numbers: Numbers, factor: Factor, at: int, spacing: int) -> Square:
    """The same of one whose neighbours lie in depth. Its four n are `spacing` apart."""
    return _turned(_square(numbers, at, spacing * factor.across))


@inlined
def _plus(row: Four, times: np.float32, other: Four) -> Four:
    return (
        fma(times, other[0], row[0]),
        fma(times, other[1], row[1]),
        fma(times, other[2], row[2]),
        fma(times, other[3], row[3]),
    )


@inlined
def _plus_outer(sums: Square, left: Four, right: Four) -> Square:
    return (
        _plus(sums[0], left[0], right),
        _plus(sums[1], left[1], right),
        _plus(sums[2], left[2], right),
        _plus(sums[3], left[3], right),
    )


@inlined
def _plus_product(sums: Square, left: Square, right: Square) -> Square:
    sums = _plus_outer(sums, left[0], right[0])
    sums = _plus_outer(sums, left[1], right[1])
    sums = _plus_outer(sums, left[2], right[2])
    return _plus_outer(sums, left[3], right[3])


@inlined
def _started_row(start: Any, given: Any, row: int, column: int, spacing: int) -> Four:
    return (
        start(given, row, column),
        start(given, row, column + spacing),
        start(given, row, column + 2 * spacing),
        start(given, row, column + 3 * spacing),
    )


@inlined
def _started(start: Any, given: Any, row: int, column: int, spacing: int) -> Square:
    return (
        _started_row(start, given, row, column, spacing),
        _started_row(start, given, row + 1, column, spacing),
        _started_row(start, given, row + 2, column, spacing),
        _started_row(start, given, row + 3, column, spacing),
    )


@inlined
def _finish_row(finish: Any, given: Any, row: int, column: int, spacing: int, sums: Four) -> None:
    finish(given, row, column, sums[0])
    finish(given, row, column + spacing, sums[1])
    finish(given, row, column + 2 * spacing, sums[2])
    finish(given, row, column + 3 * spacing, sums[3])


@inlined
def _finish(finish: Any, given: Any, row: int, column: int, spacing: int, sums: Square) -> None:
    _finish_row(finish, given, row, column, spacing, sums[0])
    _finish_row(finish, given, row + 1, column, spacing, sums[1])
    _finish_row(finish, given, row + 2, column, spacing, sums[2])
    _finish_row(finish, given, row + 3, column, spacing, sums[3])


@inlined
def by_tiles(
    read_left: Any,
    read_right: Any,
    start: Any,
    finish: Any,
    given: Any,
    numbers: Numbers,
    product: Product,
) -> None:
    """For one that `fits_tiles`. Each factor is read `along_rows` or `along_depth`.

    Where the right one lies in depth, a tile's columns are spread evenly, so that neighbouring
    threads read neighbouring rows, which lie in different banks.
    """
    left = product.left
    right = product.right
    tiles_across = product.columns // TILE_COLUMNS
    spacing = 1 if right.across == 1 else tiles_across
    for thread in each_thread():
        tile = thread
        while tile < product.rows // TILE_ROWS * tiles_across:
            down, across = _divided(tile, tiles_across)
            row = down * TILE_ROWS
            column = across * TILE_COLUMNS if right.across == 1 else across
            top = _started(start, given, row, column, spacing)
            bottom = _started(start, given, row + 4, column, spacing)
            left_at = np.int32(left.start + row * left.across)
            right_at = np.int32(right.start + column * right.across)
            for _ in range(np.int32(product.depth // 4)):
                columns = read_right(numbers, right, right_at, spacing)
                top = _plus_product(top, read_left(numbers, left, left_at, 1), columns)
                lower = read_left(numbers, left, left_at + 4 * left.across, 1)
                bottom = _plus_product(bottom, lower, columns)
                left_at = np.int32(left_at + 4 * left.deep)
                right_at = np.int32(right_at + 4 * right.deep)
            _finish(finish, given, row, column, spacing, top)
            _finish(finish, given, row + 4, column, spacing, bottom)
            tile += thread_count()
