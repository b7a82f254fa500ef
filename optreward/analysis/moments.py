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
def _take(values: Any, first: int, tile: Floats, sizes: Floats) -> None:
    """Copy a tile's worth, less the very first value, and add up their sizes."""
    count, origin, sums = min(TILE, len(values) - first), np.float64(values[0]), load(sizes, 0)
    for at in range(count):
        tile[at] = values[np.uint64(first + at)]
    for at in range(count, TILE):
        tile[at] = 0
    for at in range(0, TILE, WIDTH):
        some = load(tile, at)
        sums = sums + where(some < 0, some * -1, some)
    store(sizes, 0, sums)
    for at in range(count):
        tile[at] -= origin


def _add_up(genes: Any, others: Floats, tile: Floats, sizes: Floats, sums: Floats) -> None:
    """`sums[variable, variable, lane]` of products, where the tile's last row is all ones.

    BLAS is slow on so few variables, and its sums would vary by machine.
    """
    for first in range(0, genes.shape[1], TILE):
        for one in range(len(genes)):
            _take(genes[one], first, tile[one], sizes[one])
        for one in range(len(genes), len(sizes)):
            _take(others[one - len(genes)], first, tile[one], sizes[one])
        for one in range(len(sizes)):
            for other in range(one, len(tile)):
                even = odd = splat(0.0)
                for at in range(0, TILE, 2 * WIDTH):
                    even = even + load(tile[one], at) * load(tile[other], at)
                    odd = odd + load(tile[one], at + WIDTH) * load(tile[other], at + WIDTH)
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
        count, n = len(genes) + len(others), genes.shape[1]
        tile = aligned_zeros((count + 1) * TILE, float).reshape(-1, TILE)
        tile[-1] = 1
        sizes, sums = np.zeros((count, WIDTH)), np.zeros((count, count + 1, WIDTH))
        _compiled(genes.dtype)(genes, np.ascontiguousarray(others, float), tile, sizes, sums)
        upper, offset = sums[:, :-1].sum(axis=2), sums[:, -1].sum(axis=1) / n
        products = upper + np.triu(upper, 1).T - n * np.outer(offset, offset)
        return cls(n, np.append(genes[:, 0], others[:, 0]), offset, products, sizes.sum(axis=1))

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def sd(self) -> Floats:
        """The population's."""
        return np.asarray(np.sqrt(self.products.diagonal() / self.n))

    def minus(self, other: "Moments") -> Floats:
        """The difference of the means."""
        return (self.origin - other.origin) + (self.offset - other.offset)


def within(strata: Iterable[Moments]) -> Moments | None:
    """Of all the rows, with each one's deviations taken from the means of its own stratum."""
    parts = list(strata)
    whole = merged(*parts)
    return whole and whole._replace(products=np.sum([part.products for part in parts], axis=0))


def merged(*parts: Moments | None) -> Moments | None:
    """None stands for no rows."""
    present = [part for part in parts if part is not None]
    if not present:
        return None
    whole = present[0]
    for part in present[1:]:
        n, gap = whole.n + part.n, part.minus(whole)
        whole = Moments(
            n,
            whole.origin,
            whole.offset + gap * (part.n / n),
            whole.products + part.products + np.outer(gap, gap) * (whole.n * part.n / n),
            whole.sizes + part.sizes,
        )
    return whole
