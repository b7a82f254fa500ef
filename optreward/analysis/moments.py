"""Means and co-moments that merge (Chan, Golub and LeVeque), so that rows need not be kept.

A mean is held as a value of the data plus an offset. So a large mean costs a tiny spread no
digits, and a constant has a spread of exactly 0.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.numerics.kernels import Kernel, aligned_zeros, inlined
from optreward.numerics.vectors import WIDTH, load, splat, store, where

TILE = 256  # rows at a time, which stay in the nearest cache


@inlined
def _copy_tile(values: NDArray[np.floating[Any]], first: int, tile: Floats, sizes: Floats) -> None:
    """Copy a tile's worth of values, less the very first one, and add up their sizes by lane."""
    count = min(TILE, len(values) - first)
    for row in range(count):
        tile[row] = values[np.uint64(first + row)]
    for row in range(count, TILE):
        tile[row] = 0
    sums = load(sizes, 0)
    for row in range(0, TILE, WIDTH):
        vector = load(tile, row)
        sums = sums + where(vector < 0, vector * -1, vector)
    store(sizes, 0, sums)
    origin = np.float64(values[0])
    for row in range(count):
        tile[row] -= origin


def _add_up(
    genes: NDArray[np.floating[Any]], others: Floats, tile: Floats, sizes: Floats, sums: Floats
) -> None:
    """Add products to `sums[variable, variable, lane]`, where the tile's last row is all ones.

    BLAS is slow on so few variables, and its sums would vary by machine.
    """
    for first in range(0, genes.shape[1], TILE):
        for one in range(len(genes)):
            _copy_tile(genes[one], first, tile[one], sizes[one])
        for one in range(len(genes), len(sizes)):
            _copy_tile(others[one - len(genes)], first, tile[one], sizes[one])
        for one in range(len(sizes)):
            for other in range(one, len(tile)):
                even = odd = splat(0.0)
                for row in range(0, TILE, 2 * WIDTH):
                    even = even + load(tile[one], row) * load(tile[other], row)
                    odd = odd + load(tile[one], row + WIDTH) * load(tile[other], row + WIDTH)
                store(sums[one, other], 0, load(sums[one, other], 0) + even + odd)


@functools.cache
def _compiled(genes: np.dtype[Any]) -> Callable[..., None]:
    like = np.zeros((2, 2))
    return Kernel(_add_up).typed_for(like.astype(genes), like, like, like, np.zeros((2, 2, 2)))


class Moments(NamedTuple):
    n: int
    origin: Floats
    offset: Floats
    products: Floats
    """[variable, variable]: the sums of products of deviations from the mean."""
    sizes: Floats
    """The sums of absolute values."""

    @classmethod
    def of(cls, genes: NDArray[Any], others: Floats) -> Self:
        """From two arrays [variable, row], with at least one row."""
        genes = np.ascontiguousarray(genes, np.result_type(genes, np.float32))
        count = len(genes) + len(others)
        n = genes.shape[1]
        tile = aligned_zeros((count + 1) * TILE, float).reshape(-1, TILE)
        tile[-1] = 1
        sizes = np.zeros((count, WIDTH))
        sums = np.zeros((count, count + 1, WIDTH))
        _compiled(genes.dtype)(genes, np.ascontiguousarray(others, float), tile, sizes, sums)
        upper = sums[:, :-1].sum(axis=2)
        offset = sums[:, -1].sum(axis=1) / n
        products = upper + np.triu(upper, 1).T - n * np.outer(offset, offset)
        return cls(n, np.append(genes[:, 0], others[:, 0]), offset, products, sizes.sum(axis=1))

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def sd(self) -> Floats:
        """The population's standard deviation."""
        return np.asarray(np.sqrt(self.products.diagonal() / self.n))

    def minus(self, other: "Moments") -> Floats:
        """The difference of the means."""
        return (self.origin - other.origin) + (self.offset - other.offset)


def within(strata: Iterable[Moments]) -> Moments | None:
    """The moments of all the rows, with deviations taken from the means of each one's stratum."""
    parts = list(strata)
    whole = merged(*parts)
    if whole is None:
        return None
    return whole._replace(products=np.sum([part.products for part in parts], axis=0))


def merged(*parts: Moments | None) -> Moments | None:
    """The moments of all the parts' rows together. None stands for no rows."""
    present = [part for part in parts if part is not None]
    if not present:
        return None
    whole = present[0]
    for part in present[1:]:
        n = whole.n + part.n
        gap = part.minus(whole)
        whole = Moments(
            n,
            whole.origin,
            whole.offset + gap * (part.n / n),
            whole.products + part.products + np.outer(gap, gap) * (whole.n * part.n / n),
            whole.sizes + part.sizes,
        )
    return whole
