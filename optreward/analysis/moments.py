"""Means and co-moments that merge (Chan, Golub and LeVeque), so that rows need not be kept.

A mean is held as a value of the data plus an offset. So a large mean costs a tiny spread no
digits, and a constant has a spread of exactly 0.
"""

from typing import NamedTuple, Self

import numpy as np

from optreward.core.estimates import Floats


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
        origin, sizes = values[:, 0].copy(), np.abs(values).sum(axis=1)
        values -= origin[:, None]
        offset = values.mean(axis=1)
        # Centring one side is enough, and BLAS is twice as fast on two arrays as on one twice.
        return cls(values.shape[1], origin, offset, (values - offset[:, None]) @ values.T, sizes)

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
