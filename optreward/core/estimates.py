"""Which environment each lifetime gets, and what a sample of lifetimes says about the mean.

With environment weights w (rescaled over those dealt), and n lifetimes of mean m and variance v
in each, the estimate is sum(w m) and its variance sum(w^2 v / n). Until every environment
has two lifetimes, the interval is the plain t interval around that estimate.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from optreward.core import streams

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

LEVEL = 0.95


class Estimates(NamedTuple):
    """A mean for each candidate, the sd of one lifetime, and a 95% interval. NaN is unknown."""

    mean: Floats
    sd: Floats
    n: Integers
    low: Floats
    high: Floats

    @classmethod
    def unknown(cls, count: int) -> Self:
        mean, sd, low, high = np.full((4, count), np.nan)
        return cls(mean, sd, np.zeros(count, np.int64), low, high)

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self))

    def rows(self) -> list[dict[str, Any]]:
        """Each candidate's estimate, as JSON holds it."""
        columns = ([None if x != x else x for x in column.tolist()] for column in self)
        return [dict(zip(self._fields, row, strict=True)) for row in zip(*columns, strict=True)]


@dataclass(frozen=True)
class Standings:
    """Candidates' fitness, and the *merit* that ranks them."""

    fitness: Estimates
    other: Estimates | None = None
    """The merit, where that is not mean fitness."""

    @property
    def merit(self) -> Estimates:
        return self.other or self.fitness

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        others = [part.other for part in parts if part.other]
        fitness = Estimates.join(part.fitness for part in parts)
        return cls(fitness, Estimates.join(others) if others else None)

    def take(self, rows: Any) -> Self:
        return type(self)(self.fitness.take(rows), self.other and self.other.take(rows))

    def put(self, rows: Integers, new: Self) -> None:
        for own, values in zip(
            (*self.fitness, *self.merit), (*new.fitness, *new.merit), strict=True
        ):
            own[rows] = values

    def order(self) -> Integers:
        """By merit, and then by mean fitness, without the diverged."""
        order = descending(self.fitness.mean)
        return order[descending(self.other.mean[order])] if self.other else order

    def keys(self) -> list[tuple[float, float]]:
        """What sorts as `order` does, the best last. DEAP would rank a NaN anywhere."""
        both = np.nan_to_num([self.merit.mean, self.fitness.mean], nan=-np.inf)
        return list(zip(*both.tolist(), strict=True))


@dataclass(frozen=True)
class Deal:
    """The lifetimes of one purpose. Environments are dealt in rounds, each a seeded shuffle."""

    seed: int
    purpose: str
    weights: Floats

    averages: ClassVar[bool] = True
    """Whether candidates are ranked by their mean."""

    def environments(self, lifetimes: range) -> Integers:
        size = len(self.weights)
        first = lifetimes.start - lifetimes.start % size
        places = np.arange(first, -(-lifetimes.stop // size) * size).reshape(-1, size)
        shuffled = streams.keys(self.seed, f"{self.purpose}/deal", places).argsort(kind="stable")
        return shuffled.ravel()[lifetimes.start - first : lifetimes.stop - first]

    def shares(self, lifetimes: range) -> Floats:
        """What each of these lifetimes weighs in a mean over them."""
        dealt = self.environments(lifetimes)
        shares = self.weights[dealt] / np.bincount(dealt)[dealt]
        return np.asarray(shares / shares.sum())

    def rank(self, fitness: Floats, first: int = 0, level: float = LEVEL) -> Standings:
        return Standings(self.estimate(fitness, first, level))

    def estimate(self, fitness: Floats, first: int = 0, level: float = LEVEL) -> Estimates:
        """Estimates from `fitness[candidate, lifetime]`, whose lifetimes count from `first`."""
        dealt = self.environments(range(first, first + fitness.shape[1]))
        return estimate(fitness, dealt, self.weights, level)


def estimate(
    fitness: Floats, environments: Integers, weights: Floats, level: float = LEVEL
) -> Estimates:
    """Estimates from `fitness[candidate, lifetime]` and each lifetime's environment."""
    from scipy.special import stdtrit

    order = np.argsort(environments, kind="stable")
    dealt, starts, sizes = np.unique(environments[order], return_index=True, return_counts=True)
    share = weights[dealt] / weights[dealt].sum()
    total = len(order)

    def by_environment(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, axis=1) / sizes

    ordered = np.ascontiguousarray(fitness[:, order], np.float64)
    means = by_environment(ordered)
    # Centred, so that lifetimes that are all alike give exactly their value.
    mean = means[:, 0] + (share * (means - means[:, :1])).sum(axis=1)
    n = np.full(len(mean), total)
    if total == 1:
        unknown = np.full(len(mean), np.nan)
        return Estimates(mean, unknown, n, unknown, unknown)
    residuals = ordered - np.repeat(means, sizes, axis=1)
    squares = by_environment(residuals * residuals)
    spread = (share * (squares + (means - mean[:, None]) ** 2)).sum(axis=1)
    sd = np.sqrt(spread * total / (total - 1))
    if len(dealt) < len(weights) or sizes.min() < 2:
        reach = stdtrit(total - 1, (1 + level) / 2) * sd / np.sqrt(total)
        return Estimates(mean, sd, n, mean - reach, mean + reach)

    parts = share**2 * squares / (sizes - 1)
    variance = parts.sum(axis=1)
    scale = np.where(variance > 0, variance, 1.0)
    welch = ((parts / scale[:, None]) ** 2 / (sizes - 1)).sum(axis=1)
    quantile = stdtrit(1 / np.where(welch > 0, welch, 1.0), (1 + level) / 2)
    cubes = by_environment(residuals * residuals * residuals)
    skew = (share**3 * cubes / sizes**2).sum(axis=1) / scale**1.5
    error = np.sqrt(variance)
    low, high = (mean - error * _unskew(end, skew) for end in (quantile, -quantile))
    return Estimates(mean, sd, n, low, high)


def descending(means: Floats) -> Integers:
    """Places from the highest mean down, the earlier of equals first, without the diverged."""
    return np.argsort(-means, kind="stable")[: np.count_nonzero(~np.isnan(means))]


def _unskew(quantile: Floats, skew: Floats) -> Floats:
    """Invert Hall's (1992) cubic, which removes the skew of a studentised mean."""
    shifted = quantile - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return np.asarray(3 * shifted / (root * root + root + 1))
