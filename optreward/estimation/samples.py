"""What a sample of lifetimes says about the mean over a domain's environments.

With the weight w of each stratum, and n lifetimes of mean m and variance v in it, the estimate is
sum(w m). Once every environment has two lifetimes, each is a stratum and the variance is
sum(w^2 v / n). Until then the variance takes no credit for strata. `intervals.py` has the rest.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.estimation import intervals
from optreward.estimation.intervals import FitnessBounds
from optreward.estimation.strata import strata_of

MAX_AMOUNT = 1e90  # of fitness or a measure, so that sums of cubes are finite
BLOCK = 1 << 17  # numbers at a time, so that each pass over them finds them in a cache


class Samples(NamedTuple):
    """For each candidate, all that its interval needs but for the range that the run has met."""

    mean: Floats
    sd: Floats
    n: Floats
    error: Floats  # the standard error of the mean
    noise_below: Floats
    noise_above: Floats
    unmet_below: Floats  # NaN where that end of the range is not known
    unmet_above: Floats
    unmet_share: Floats  # of the mean, that lifetimes of an unmet kind may have
    least: Floats  # of its lifetimes
    most: Floats
    lowest: Floats  # of its strata's means
    highest: Floats

    @property
    def ends(self) -> Floats:
        return np.append(self.least, self.most)

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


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


def summarised(
    fitness: Floats,
    environments: Integers,
    weights: Floats,
    level: float,
    fitness_bounds: FitnessBounds | None,
) -> Samples:
    """Samples from `fitness[candidate, lifetime]` and each lifetime's environment."""
    design = _Design(environments, weights)
    rows = max(BLOCK // max(1, len(environments)), 64)
    if len(fitness) <= rows:
        return design.summarised(fitness, level, fitness_bounds)
    blocks = (fitness[first : first + rows] for first in range(0, len(fitness), rows))
    return Samples.join(design.summarised(block, level, fitness_bounds) for block in blocks)


class _Design:
    """How some lifetimes fall into strata."""

    def __init__(self, environments: Integers, weights: Floats) -> None:
        self.weights = weights
        self.total = len(environments)
        self.stratum, masses = _strata(self.total, weights)
        strata = self.stratum[environments]
        self.order = np.argsort(strata, kind="stable")
        self.dealt, self.starts, self.sizes = np.unique(
            strata[self.order], return_index=True, return_counts=True
        )
        self.share = masses[self.dealt] / masses[self.dealt].sum()
        self.has_every_stratum = len(self.dealt) == len(masses)

    def _means(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=1) / self.sizes

    def summarised(
        self, fitness: Floats, level: float, fitness_bounds: FitnessBounds | None
    ) -> Samples:
        ordered = np.ascontiguousarray(fitness.take(self.order, axis=1), np.float64)
        means = self._means(ordered)
        # Centred, so that lifetimes that are all alike give exactly their value.
        mean = means[:, 0] + (self.share * (means - means[:, :1])).sum(axis=1)
        n = np.full(len(mean), float(self.total))
        unknown = np.full(len(mean), np.nan)
        if self.total == 1:
            blank = Samples(*[unknown] * len(Samples._fields))
            return blank._replace(mean=mean, n=n, least=mean, most=mean, lowest=mean, highest=mean)

        residuals = ordered - np.repeat(means, self.sizes, axis=1)
        squares = self._means(residuals * residuals)
        spread = (self.share * (squares + (means - mean[:, None]) ** 2)).sum(axis=1)
        sd = np.sqrt(spread * self.total / (self.total - 1))
        if len(self.dealt) < len(self.weights) or self.sizes.min() < 2:
            error, skew, freedom = self._pooled(ordered - mean[:, None])
        else:
            error, skew, freedom = self._stratified(residuals, squares)
        noise_below, noise_above = intervals.noise(error, skew, freedom, level)

        unmet = intervals.unmet_lifetimes(self.total, level)
        below = unknown
        above = unknown
        if fitness_bounds:
            spans = fitness_bounds.high - fitness_bounds.low
            below = self._unmet(-means, -fitness_bounds.low, spans, unmet)
            above = self._unmet(means, fitness_bounds.high, spans, unmet)
        share = np.full(len(mean), min(1.0, unmet * (self.share / self.sizes).max()))
        if not self.has_every_stratum:  # Then they are one stratum, of which these are a sample.
            means = mean[:, None]
        return Samples(
            mean=mean,
            sd=sd,
            n=n,
            error=error,
            noise_below=noise_below,
            noise_above=noise_above,
            unmet_below=below,
            unmet_above=above,
            unmet_share=share,
            least=ordered.min(axis=1),
            most=ordered.max(axis=1),
            lowest=means.min(axis=1),
            highest=means.max(axis=1),
        )

    def _pooled(self, deviations: Floats) -> tuple[Floats, Floats, Floats]:
        """The standard error, its skewness and its degrees of freedom, as if without strata."""
        weights = np.repeat(self.share / self.sizes, self.sizes)
        effective = 1 / (weights**2).sum()  # Kish's number of lifetimes
        pulls = weights * deviations
        powers = pulls * pulls
        scale = np.where(powers.any(axis=1), powers.sum(axis=1), 1.0)
        skew = (powers * pulls).sum(axis=1) / scale / np.sqrt(scale)
        # A lifetime draws the mean towards itself, which shrinks its residual by this much.
        kept = np.maximum(1 - 2 * weights + 1 / effective, 1e-9)
        return np.sqrt((powers / kept).sum(axis=1)), skew, np.full(1, max(effective - 1, 1))

    def _stratified(self, residuals: Floats, squares: Floats) -> tuple[Floats, Floats, Floats]:
        """The same with every environment as a stratum, and Welch's degrees of freedom."""
        parts = self.share**2 * squares / (self.sizes - 1)
        variance = parts.sum(axis=1)
        scale = np.where(variance > 0, variance, 1.0)
        welch = ((parts / scale[:, None]) ** 2 / (self.sizes - 1)).sum(axis=1)
        cubes = self._means(residuals * residuals * residuals)
        skew = (self.share**3 * cubes / self.sizes**2).sum(axis=1) / scale / np.sqrt(scale)
        return np.sqrt(variance), skew, 1 / np.where(welch > 0, welch, 1 / self.total)

    def _unmet(self, means: Floats, tops: Floats, spans: Floats, lifetimes: float) -> Floats:
        """How far so many lifetimes at their environments' `tops` could raise each mean."""
        if not np.isfinite(tops).all():
            return np.full(len(means), np.nan)
        per_lifetime = self.share / self.sizes
        if not self.has_every_stratum:
            mean = (self.share * means).sum(axis=1)
            return np.asarray(lifetimes * per_lifetime.max() * np.maximum(tops.max() - mean, 0))
        top = np.full(len(self.dealt), -np.inf)
        np.maximum.at(top, self.stratum, tops)
        rise = lifetimes * (per_lifetime * np.maximum(top - means, 0)).max(axis=1)
        if not np.isfinite(spans).all():
            return np.asarray(rise)
        # An environment adds no more than its weight allows, however much is at stake in it.
        worth = per_lifetime[self.stratum] * spans
        order = np.argsort(-worth, kind="stable")
        room = (self.weights / self.weights.sum() / per_lifetime[self.stratum])[order]
        taken = np.diff(np.minimum(room.cumsum(), lifetimes), prepend=0)
        return np.asarray(np.minimum(rise, (taken * worth[order]).sum()))
