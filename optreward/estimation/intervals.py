"""How far a 95% interval reaches from a mean, allowing for what its sample has not met.

Each side of an interval has two parts.

- *Noise* is what the sample shows: the standard error times Student's quantile. The side of the
  longer tail also gets Cornish and Fisher's term for skew, and the other side is never shortened.
- The *unmet* is what it cannot show. A kind of lifetime whose chance is p is missing from n
  lifetimes with the chance (1 - p)^n. The largest p that is missed once in 40 samples, times the
  distance from the mean to that end of the range, is how far such lifetimes could move the mean.

The side is the fourth root of the sum of their fourth powers. Where one part is far larger, that is
the t interval or Clopper and Pearson's. Otherwise it is a little more than the larger, because both
seldom err at once. `benchmarks/coverage.py` measures how often it holds.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from optreward.core.arrays import Floats

LEVEL = 0.95
SURROUNDING = 6  # lifetimes, from which their own range seldom fails to hold their mean


class Met(NamedTuple):
    """The least and the most that some lifetimes have scored. At first nothing was met."""

    least: float = np.inf
    most: float = -np.inf

    def including(self, values: ArrayLike) -> Self:
        """NaN is no score."""
        values = np.asarray(values, float)
        least = np.fmin.reduce(values, axis=None, initial=self.least)
        most = np.fmax.reduce(values, axis=None, initial=self.most)
        return type(self)(float(least), float(most))

    def of_differences(self) -> Self:
        return type(self)(self.least - self.most, self.most - self.least)


NOTHING_MET = Met()


class FitnessBounds(NamedTuple):
    """The range of fitness in each environment. An end that is not known is infinite."""

    low: Floats
    high: Floats

    @classmethod
    def between(cls, low: float, high: float, environments: int = 1) -> Self:
        """The same range in every environment."""
        return cls(np.full(environments, float(low)), np.full(environments, float(high)))

    @property
    def are_known(self) -> bool:
        return bool(np.isfinite(self).all())

    def of(self, environment: int) -> Self:
        return type(self)(self.low[[environment]], self.high[[environment]])

    def of_differences(self) -> Self:
        return type(self)(self.low - self.high, self.high - self.low)

    def within(self, low: float, high: float) -> Self:
        return type(self)(self.low.clip(low, high), self.high.clip(low, high))


def noise(
    error: Floats, skew: Floats, freedom: Floats | float, level: float
) -> tuple[Floats, Floats]:
    """The noise below and above an estimate, from its standard error, skewness and freedom."""
    from scipy.special import ndtri, stdtrit

    quantile = stdtrit(freedom, (1 + level) / 2)
    lean = skew * (2 * ndtri((1 + level) / 2) ** 2 + 1) / 6
    return error * (quantile + np.maximum(-lean, 0)), error * (quantile + np.maximum(lean, 0))


def unmet_lifetimes(lifetimes: int, level: float) -> float:
    """How many of some kind a sample of so many lifetimes may expect, and still meet none."""
    return float(-lifetimes * np.expm1(np.log((1 - level) / 2) / lifetimes))


def side(noise: Floats, unmet: Floats) -> Floats:
    larger = np.maximum(noise, unmet)
    ratio = np.minimum(noise, unmet) / np.where(larger > 0, larger, 1)
    return np.asarray(larger * np.sqrt(np.sqrt(1 + np.square(np.square(ratio)))))


def at_level(level: float, comparisons: int) -> float:
    """The level at which so many intervals hold as often as one does at `level` (Bonferroni)."""
    return 1 - (1 - level) / max(1, comparisons)


POWER = 1.43  # of a difference over a side, at which four samples in five show it


def lifetimes_to_show(difference: float, reach: float, sd: float, lifetimes: int) -> int:
    """About how many lifetimes would show a difference, if so many gave a side of this `reach`.

    Noise shrinks with the root of the lifetimes, and the unmet with their number.
    """
    from_noise = min(reach, 1.96 * sd / np.sqrt(lifetimes))
    from_unmet = reach * (1 - (from_noise / reach) ** 4) ** 0.25
    times = 2.0 ** np.arange(0.25, 64, 0.25)
    sides = side(POWER * from_noise / np.sqrt(times), 1.2 * from_unmet / times)
    enough = times[min(int((sides >= abs(difference)).sum()), len(times) - 1)]
    return max(lifetimes + 1, int(float(f"{lifetimes * enough:.2g}")))
