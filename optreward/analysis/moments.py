"""Means and co-moments that merge (Chan, Golub and LeVeque), so that rows need not be kept.

A mean is held as a value of the data plus an offset. So a large mean costs a tiny spread no
digits, and a constant has a spread of exactly 0.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from optreward.core.estimates import Floats
from optreward.core.kernels import Kernel, inlined
from optreward.core.vectors import WIDTH, lane, load, splat, where

TILE = 256  # rows at a time, which stay in the nearest cache


@inlined
def _total(sums: Any) -> Any:
    total = 0.0
    for at in range(WIDTH):
        total += lane(sums, at)
    return total


@inlined
def _dot(left: Floats, right: Floats, first: int, last: int) -> Any:
    sums, whole = splat(0.0), last - last % WIDTH
    for at in range(first, whole, WIDTH):
        sums = sums + load(left, at) * load(right, at)
    total = _total(sums)
    for at in range(whole, last):
        total += left[at] * right[at]
    return total


@inlined
def _centre(values: Floats) -> tuple[Any, Any]:
    """Subtract the mean. Returns its offset from the first value, and the sum of sizes."""
    origin, whole = values[0], len(values) - len(values) % WIDTH
    offsets = sizes = splat(0.0)
    for at in range(0, whole, WIDTH):
        some = load(values, at)
        offsets, sizes = offsets + (some - origin), sizes + where(some < 0, some * -1, some)
    offset, size = _total(offsets), _total(sizes)
    for at in range(whole, len(values)):
        offset, size = offset + (values[at] - origin), size + abs(values[at])
    offset /= len(values)
    for at in range(len(values)):
        values[at] = values[at] - origin - offset
    return offset, size


def _measure(values: Floats, offset: Floats, products: Floats, sizes: Floats) -> None:
    """BLAS is slow on so few variables, and its sums would vary by machine."""
    for one in range(len(values)):
        offset[one], sizes[one] = _centre(values[one])
    for first in range(0, values.shape[1], TILE):
        last = min(first + TILE, values.shape[1])
        for one in range(len(values)):
            for other in range(one + 1):
                products[one, other] += _dot(values[one], values[other], first, last)
                products[other, one] = products[one, other]


@functools.cache
def _compiled() -> Callable[..., None]:
    """Typed once, since that takes half as long as a call."""
    return Kernel(_measure).typed_for(*(np.zeros((2,) * axes) for axes in (2, 1, 2, 1)))


class Moments(NamedTuple):
    n: int
    origin: Floats
    offset: Floats
    products: Floats
    """[variable, variable]: the sums of products of deviations from the mean."""
    sizes: Floats
    """The sums of absolute values."""

    @classmethod
    def of(cls, values: Floats) -> Self:
        """From `values[variable, row]`, with at least one row. It overwrites them."""
        count, origin = len(values), values[:, 0].copy()
        found = np.empty(count), np.zeros((count, count)), np.empty(count)
        _compiled()(np.ascontiguousarray(values, float), *found)
        return cls(values.shape[1], origin, *found)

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
