"""What a sample of lifetimes says about the mean, and when it cannot carry an interval.

With the weight w of each stratum, and n lifetimes of mean m and variance v in it, the estimate is
sum(w m). Once every environment has two lifetimes, each is a stratum and the variance is
sum(w^2 v / n). Until then the interval is a t interval that takes no credit for strata.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optreward.core.strata import strata_of

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

LEVEL = 0.95

WARNINGS = {
    "": "",
    "few lifetimes": "too few lifetimes carry the estimate",
    "skewed": "a few extreme lifetimes make up most of the spread",
    "rare events": "an event too rare to have been met could move the mean out of it",
    "unmet environments": "environments that were not met could move the mean out of it",
}
"""Why an interval may be too narrow. An estimate holds the place of its warning."""

FEWEST = 20  # lifetimes of equal weight, or their equivalent
FEWEST_FREEDOM = 10  # degrees of freedom behind the variance
MOST_SKEW = 0.3  # of the estimate: that of a count of 11 rare events
BLOCK = 1 << 17  # numbers at a time, so that each pass over them finds them in a cache
UNSEEN = 3  # an event that is expected so often in a sample is missed once in 20 samples


class Stakes(NamedTuple):
    """What fitness can be, by environment."""

    low: Floats
    high: Floats
    step: Floats
    """The most by which the outcome of one step can change it."""

    def of(self, environment: int) -> Self:
        return type(self)(*(column[[environment]] for column in self))

    def of_differences(self) -> Self:
        return type(self)(self.low - self.high, self.high - self.low, self.step)


class Estimates(NamedTuple):
    """A mean for each candidate, the sd of one lifetime, and a 95% interval. NaN is unknown."""

    mean: Floats
    sd: Floats
    n: Integers
    low: Floats
    high: Floats
    warning: NDArray[np.int8]

    @classmethod
    def unknown(cls, count: int) -> Self:
        mean, sd, low, high = np.full((4, count), np.nan)
        return cls(mean, sd, np.zeros(count, np.int64), low, high, np.zeros(count, np.int8))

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

    def within(self, least: float = -np.inf, most: float = np.inf) -> Self:
        """With intervals cut to the range of their quantity. Rounding may put a mean past it."""
        low = np.maximum(self.low, np.minimum(least, self.mean))
        return self._replace(low=low, high=np.minimum(self.high, np.maximum(most, self.mean)))

    def columns(self) -> dict[str, NDArray[Any]]:
        """As a table holds them."""
        warnings = np.array(list(WARNINGS), object)[self.warning]
        return dict(zip(COLUMNS, self._replace(warning=warnings), strict=True))

    def rows(self) -> list[dict[str, Any]]:
        """Each candidate's estimate as JSON holds it, with a `warning` only if there is one."""
        columns = ([None if x != x else x for x in own.tolist()] for own in self.columns().values())
        return [
            {key: value for key, value in zip(self._fields, row, strict=True) if value != ""}
            for row in zip(*columns, strict=True)
        ]


COLUMNS = ("mean", "sd", "n", "low", "high", "interval_warning")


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
        columns: list[Any] = [*self.fitness, *self.merit]
        for own, values in zip(columns, (*new.fitness, *new.merit), strict=True):
            own[rows] = values

    def order(self) -> Integers:
        """By merit, and then by mean fitness, without the diverged."""
        order = descending(self.fitness.mean)
        return order[descending(self.other.mean[order])] if self.other else order

    def keys(self) -> list[tuple[float, float]]:
        """What sorts as `order` does, the best last. DEAP would rank a NaN anywhere."""
        both = np.nan_to_num([self.merit.mean, self.fitness.mean], nan=-np.inf)
        return list(zip(*both.tolist(), strict=True))


def shares(environments: Integers, weights: Floats) -> Floats:
    """What each lifetime weighs in the mean, given their environments."""
    stratum, masses = _strata(len(environments), weights)
    dealt = stratum[environments]
    found = masses[dealt] / np.bincount(dealt)[dealt]
    return np.asarray(found / found.sum())


def _strata(lifetimes: int, weights: Floats) -> tuple[Integers, Floats]:
    """Each environment's stratum, and each stratum's weight."""
    strata = strata_of(weights)
    if not strata or lifetimes >= strata.round:
        return np.arange(len(weights)), weights
    stratum = strata.after(lifetimes)
    return stratum, np.asarray(np.bincount(stratum, weights), float)


def estimate(
    fitness: Floats,
    environments: Integers,
    weights: Floats,
    level: float = LEVEL,
    stakes: Stakes | None = None,
) -> Estimates:
    """Estimates from `fitness[candidate, lifetime]` and each lifetime's environment."""
    from scipy.special import stdtrit

    total = len(environments)
    if len(fitness) > (rows := max(BLOCK // max(1, total), 64)):
        blocks = (fitness[first : first + rows] for first in range(0, len(fitness), rows))
        return Estimates.join(estimate(own, environments, weights, level, stakes) for own in blocks)
    stratum, masses = _strata(total, weights)
    order = np.argsort(strata := stratum[environments], kind="stable")
    dealt, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    share = masses[dealt] / masses[dealt].sum()

    def by_stratum(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, axis=1) / sizes

    ordered = np.ascontiguousarray(fitness.take(order, axis=1), np.float64)
    means = by_stratum(ordered)
    # Centred, so that lifetimes that are all alike give exactly their value.
    mean = means[:, 0] + (share * (means - means[:, :1])).sum(axis=1)
    found = Estimates.unknown(len(mean))._replace(mean=mean, n=np.full(len(mean), total))
    if total == 1:
        return found
    residuals = ordered - np.repeat(means, sizes, axis=1)
    squares = by_stratum(residuals * residuals)
    spread = (share * (squares + (means - mean[:, None]) ** 2)).sum(axis=1)
    sd = np.sqrt(spread * total / (total - 1))
    effective = 1 / (share**2 / sizes).sum()  # Kish's

    if len(dealt) < len(weights) or sizes.min() < 2:
        each = np.repeat(share / sizes, sizes)
        pulls = each * (ordered - mean[:, None])
        powers = pulls * pulls
        scale = np.where(powers.any(axis=1), powers.sum(axis=1), 1.0)
        skew = (powers * pulls).sum(axis=1) / scale / np.sqrt(scale)
        if strata_of(weights):
            # A lifetime draws the mean towards itself, which shrinks its residual by this much.
            kept = np.maximum(1 - 2 * each + 1 / effective, 1e-9)
            freedom = np.full(len(mean), max(effective - 1, 1))
            reach = stdtrit(freedom, (1 + level) / 2) * np.sqrt((powers / kept).sum(axis=1))
        else:
            freedom = np.full(len(mean), total - 1)
            reach = stdtrit(total - 1, (1 + level) / 2) * sd / np.sqrt(total)
        low, high = mean - reach, mean + reach
    else:
        parts = share**2 * squares / (sizes - 1)
        variance = parts.sum(axis=1)
        scale = np.where(variance > 0, variance, 1.0)
        welch = ((parts / scale[:, None]) ** 2 / (sizes - 1)).sum(axis=1)
        freedom = 1 / np.where(welch > 0, welch, 1 / total)
        quantile = stdtrit(freedom, (1 + level) / 2)
        cubes = by_stratum(residuals * residuals * residuals)
        skew = (share**3 * cubes / sizes**2).sum(axis=1) / scale**1.5
        error = np.sqrt(variance)
        low, high = (mean - error * _unskew(end, skew) for end in (quantile, -quantile))

    event, unmet = _unseen(environments, weights, stakes) if stakes else (0.0, 0.0)
    if not stakes and len(np.unique(environments)) < len(weights):
        unmet = np.inf  # Nothing is known of what they may hold.
    reach = (high - low) / 2
    doubts = [
        (effective < FEWEST - 1e-9) | (freedom < FEWEST_FREEDOM),
        abs(skew) > MOST_SKEW,
        reach < event if stakes else reach == 0,
        reach < unmet,
    ]
    warning = np.select(doubts, range(1, len(WARNINGS))) * ~np.isnan(mean)
    found = found._replace(sd=sd, low=low, high=high, warning=warning.astype(np.int8))
    return found.within(stakes.low.min(), stakes.high.max()) if stakes else found


def _unseen(environments: Integers, weights: Floats, stakes: Stakes) -> tuple[float, float]:
    """How far an event, and an environment, that the sample missed could well move the mean."""
    each = shares(environments, weights)
    event = UNSEEN * (each * stakes.step[environments]).max()
    unmet = np.bincount(environments, minlength=len(weights)) == 0
    if not unmet.any():
        return event, 0.0
    stratum, masses = _strata(len(environments), weights)
    missed = masses[stratum] / masses.sum() if strata_of(weights) else each[0]
    # A stratum's lifetime may miss a part of it that is unlike the rest.
    swing = np.maximum(stakes.high - stakes.low[environments].max(), 0)
    swing = np.maximum(swing, stakes.high[environments].min() - stakes.low)
    return event, (missed * swing)[unmet].max()


def descending(means: Floats) -> Integers:
    """Places from the highest mean down, the earlier of equals first, without the diverged."""
    return np.argsort(-means, kind="stable")[: np.count_nonzero(~np.isnan(means))]


def _unskew(quantile: Floats, skew: Floats) -> Floats:
    """Invert Hall's (1992) cubic, which removes the skew of a studentised mean."""
    shifted = quantile - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return np.asarray(3 * shifted / (root * root + root + 1))
