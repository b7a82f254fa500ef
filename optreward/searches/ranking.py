"""Merits other than mean fitness. Each is a `Deal` whose estimates hold it in place of the mean."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from optreward.core.estimates import LEVEL, Deal, Estimates, Floats, estimate


@dataclass(frozen=True)
class Quantile(Deal):
    """The least fitness that this share of lifetimes do not exceed, with Woodruff's interval."""

    share: float

    averages = False

    def estimate(self, fitness: Floats, first: int = 0, level: float = LEVEL) -> Estimates:
        weights = self.shares(range(first, first + fitness.shape[1]))
        variance = self.share * (1 - self.share) * (weights**2).sum()
        reach = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(variance)
        shares = self.share + np.array([0, -reach, reach])
        order, rows = np.argsort(fitness, axis=1, kind="stable"), np.arange(len(fitness))
        below = weights[order].cumsum(axis=1)[:, :-1]
        ends = [fitness[rows, order[rows, (below < at - 1e-12).sum(axis=1)]] for at in shares]
        merit, low, high = np.where(np.isnan(fitness).any(axis=1), np.nan, ends)
        if shares[1] <= 0 or shares[2] >= 1:  # Too few lifetimes to bound it.
            low = high = merit * np.nan
        return Estimates(merit, merit * np.nan, np.full(len(merit), len(weights)), low, high)


@dataclass(frozen=True)
class Worst(Deal):
    """The lowest of the environments' means. The interval's top is corrected for their number."""

    averages = False

    def estimate(self, fitness: Floats, first: int = 0, level: float = LEVEL) -> Estimates:
        dealt = self.environments(range(first, first + fitness.shape[1]))
        own, alone = [dealt == each for each in np.unique(dealt)], np.ones(1)
        plain, wide = (
            np.min([estimate(fitness[:, at], 0 * dealt[at], alone, each) for at in own], axis=0)
            for each in (level, 1 - (1 - level) / len(own))
        )
        low, high = np.array([plain[3], wide[4]]) * (1 if len(own) == len(self.weights) else np.nan)
        return Estimates(plain[0], low * np.nan, np.full(len(low), len(dealt)), low, high)
