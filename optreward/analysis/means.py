"""Means, differences and ratios of any sample, with the intervals of `estimation/intervals.py`.

Those allow for what a sample has not met, so a sample carries the range of its quantity.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from optreward.core.arrays import Floats, Integers
from optreward.estimation.estimates import LEVEL, Estimates, estimate
from optreward.estimation.intervals import NOTHING_MET, FitnessBounds, Met

LEAST_P = 1e-12  # A level any nearer to 1 is lost in rounding.
FARTHEST = 40.0  # A ratio whose logarithm is beyond this is 0, or has no bound.


@dataclass(frozen=True)
class Sample:
    """One number from each lifetime or world."""

    values: Floats
    fitness_bounds: FitnessBounds
    met: Met
    """The range of these values and others like them. It stands in for an end that is not known."""
    environments: Integers
    weights: Floats

    @classmethod
    def of(
        cls, values: ArrayLike, low: float = -np.inf, high: float = np.inf, others: ArrayLike = ()
    ) -> Self:
        """Independent values, of a quantity from `low` to `high` that the `others` also have."""
        values = np.asarray(values, float)
        met = NOTHING_MET.including(values).including(np.asarray(others, float))
        return cls(
            values, FitnessBounds.between(low, high), met, np.zeros(len(values), int), np.ones(1)
        )

    def mean(self, level: float = LEVEL) -> Estimates:
        if not len(self.values):
            return Estimates.unknown(1)
        design = self.environments, self.weights
        return estimate(self.values[None], *design, level, self.fitness_bounds, self.ends)

    @property
    def ends(self) -> Met:
        """The ends of the range, each as it is known or else as it was met."""
        known = np.array([self.fitness_bounds.low.min(), self.fitness_bounds.high.max()])
        return self.met.including(known[np.isfinite(known)])

    def minus(self, other: Self, times: float = 1) -> Self:
        """This sample less so many `times` the other, which is of the same lifetimes or worlds."""
        first, second = self.ends, other.ends
        return replace(
            self,
            values=self.values - times * other.values,
            fitness_bounds=FitnessBounds(
                self.fitness_bounds.low - times * other.fitness_bounds.high,
                self.fitness_bounds.high - times * other.fitness_bounds.low,
            ),
            met=Met(first.least - times * second.most, first.most - times * second.least),
        )

    def over(self, other: Self) -> Estimates:
        """The ratio of two means that are not negative, from the same lifetimes or worlds."""
        top, bottom = self.mean().mean[0], other.mean().mean[0]
        return ratio(top, bottom, lambda times: self.minus(other, times))


def ratio(top: float, bottom: float, excess: Callable[[float], Sample]) -> Estimates:
    """Fieller's interval: every r for which the mean of top - r * bottom, its `excess`, may be 0.

    So it starts at 0 or above, and has no upper end if the bottom may be 0.
    """
    from scipy.optimize import brentq

    if not top + bottom > 0:
        return Estimates.unknown(1)
    mean = top / bottom if bottom else np.inf
    middle = float(np.log(np.clip(mean, np.exp(-FARTHEST), np.exp(FARTHEST))))
    at_mean = excess(mean if top and bottom else np.exp(middle)).mean()

    def end(side: str, farthest: float, unbounded: float) -> float:
        def edge(log: float) -> float:
            return float(getattr(excess(np.exp(log)).mean(), side)[0])

        if not edge(middle) * edge(farthest) < 0:
            return unbounded
        return float(np.exp(brentq(edge, middle, farthest, xtol=1e-9)))

    found = Estimates.between(mean, np.nan, np.nan)._replace(n=at_mean.n)
    if top and bottom:
        found = found._replace(sd=at_mean.sd / bottom)
    if np.isnan(at_mean.low[0]):
        return found
    low, high = end("low", -FARTHEST, 0), end("high", FARTHEST, np.inf)
    return found._replace(low=np.array([low]), high=np.array([high]))


def means_of(
    values: Floats, low: float = -np.inf, high: float = np.inf, others: ArrayLike = ()
) -> Estimates:
    """The mean of each row of `values[row, sample]`. The `others` share the range of every row."""
    design = np.zeros(values.shape[1], int), np.ones(1)
    met = NOTHING_MET.including(np.asarray(others, float))
    return estimate(values, *design, LEVEL, FitnessBounds.between(low, high), met)


def p_value(rejects: Callable[[float], float]) -> float:
    """One less the highest level at which an interval leaves out the null value.

    `rejects` takes a level, and gives how far the null value lies outside, or a negative number.
    """
    from scipy.optimize import brentq

    def beyond(log_p: float) -> float:
        return rejects(-np.expm1(log_p))

    least, most = np.log(LEAST_P), -1e-9
    if not beyond(most) > 0:
        return 1.0
    if beyond(least) > 0:
        return LEAST_P
    return float(np.exp(brentq(beyond, least, most, xtol=1e-6)))


def outside(found: Estimates, null: float) -> float:
    """How far a value lies outside one interval. Within it, that is negative."""
    return float(max(found.low[0] - null, null - found.high[0]))


def interval(mean: ArrayLike, low: ArrayLike, high: ArrayLike, size: ArrayLike) -> Estimates:
    """Estimates whose intervals were found in some other way, from a sample of this size."""
    found = Estimates.between(mean, low, high)
    return found._replace(n=np.full(len(found.mean), size, np.int64))


def share_of(successes: int, trials: int) -> dict[str, float]:
    """A share with Clopper and Pearson's exact interval."""
    from scipy.special import betaincinv

    failures = trials - successes
    tail = (1 - LEVEL) / 2
    low = betaincinv(successes, failures + 1, tail) if successes else 0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1
    return {"mean": successes / trials, "low": float(low), "high": float(high)}


def percent_of(happened: ArrayLike) -> Estimates:
    """How often something happened, in independent trials."""
    outcomes = np.asarray(happened, bool)
    if not len(outcomes):
        return Estimates.unknown(1)
    share = share_of(int(outcomes.sum()), len(outcomes))
    return interval(100 * share["mean"], 100 * share["low"], 100 * share["high"], len(outcomes))


def difference(first: Estimates, second: Estimates) -> Estimates:
    """Of two independent estimates, with the sides of their intervals combined (Newcombe)."""
    gap = first.mean - second.mean
    below = np.hypot(first.mean - first.low, second.high - second.mean)
    above = np.hypot(first.high - first.mean, second.mean - second.low)
    return interval(gap, gap - below, gap + above, np.minimum(first.n, second.n))
