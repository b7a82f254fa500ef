"""Means with their 95% intervals."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optreward.core.arrays import Floats, Integers
from optreward.estimation import intervals
from optreward.estimation.intervals import NOTHING_MET, SURROUNDING, FitnessBounds, Met
from optreward.estimation.samples import Samples, summarised

LEVEL = intervals.LEVEL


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
    def between(cls, mean: ArrayLike, low: ArrayLike, high: ArrayLike) -> Self:
        """Estimates whose intervals were found in some other way."""
        means, lows, highs = (np.atleast_1d(np.asarray(each, float)) for each in (mean, low, high))
        return cls.unknown(len(means))._replace(mean=means, low=lows, high=highs)

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self))

    def within(self, least: ArrayLike = -np.inf, most: ArrayLike = np.inf) -> Self:
        """With intervals cut to the range of their quantity. Rounding may put a mean past it."""
        low = np.maximum(self.low, np.minimum(least, self.mean))
        return self._replace(low=low, high=np.minimum(self.high, np.maximum(most, self.mean)))

    def exactly_zero(self, where: NDArray[np.bool_]) -> Self:
        """Differences of a candidate from itself, which hold whatever the sample has not met."""
        ends = np.where(where & ~np.isnan(self.mean), 0.0, [self.low, self.high])
        return self._replace(low=ends[0], high=ends[1])

    def columns(self) -> dict[str, NDArray[Any]]:
        """The estimates as a table holds them."""
        return self._asdict()

    def rows(self) -> list[dict[str, Any]]:
        """Each candidate's estimate as JSON holds it."""
        columns = ([None if x != x else x for x in column.tolist()] for column in self)
        return [dict(zip(self._fields, row, strict=True)) for row in zip(*columns, strict=True)]


COLUMNS = Estimates._fields


def estimate(
    fitness: Floats,
    environments: Integers,
    weights: Floats,
    level: float = LEVEL,
    fitness_bounds: FitnessBounds | None = None,
    met: Met = NOTHING_MET,
) -> Estimates:
    """Estimates from `fitness[candidate, lifetime]` and each lifetime's environment.

    Where the `fitness_bounds` leave an end of the range unknown, it is the farthest that was `met`,
    by other lifetimes or by the candidate's own.
    """
    return bounded(
        summarised(fitness, environments, weights, level, fitness_bounds),
        weights,
        fitness_bounds,
        met,
    )


def bounded(
    samples: Samples, weights: Floats, fitness_bounds: FitnessBounds | None, met: Met
) -> Estimates:
    """The samples' intervals. One that is all alike has none, unless the range is known."""
    least = np.minimum(samples.least, met.least)
    most = np.maximum(samples.most, met.most)
    below = samples.unmet_below
    above = samples.unmet_above
    below = np.where(np.isnan(below), samples.unmet_share * (samples.highest - least), below)
    above = np.where(np.isnan(above), samples.unmet_share * (most - samples.lowest), above)
    low = samples.mean - intervals.side(samples.noise_below, below)
    high = samples.mean + intervals.side(samples.noise_above, above)
    if not (fitness_bounds and fitness_bounds.are_known):
        blind = high - low <= 1e-12 * abs(samples.mean)  # Rounding is no spread.
        low[blind] = np.nan
        high[blind] = np.nan

    floor: Floats | float = -np.inf
    top: Floats | float = np.inf
    if fitness_bounds:
        floor, top = np.average(fitness_bounds, axis=1, weights=weights)
    surrounds = samples.n >= SURROUNDING
    if not np.isfinite(floor):
        floor = np.where(surrounds, least, -np.inf)
    if not np.isfinite(top):
        top = np.where(surrounds, most, np.inf)
    found = Estimates(samples.mean, samples.sd.copy(), samples.n.astype(np.int64), low, high)
    return found.within(floor, top)


def descending(means: Floats) -> Integers:
    """Places from the highest mean down, the earlier of equals first, without the diverged."""
    return np.argsort(-means, kind="stable")[: np.count_nonzero(~np.isnan(means))]
