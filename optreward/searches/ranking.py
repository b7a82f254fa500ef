"""Merits other than mean fitness."""

from dataclasses import dataclass

import numpy as np

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import Estimates
from optreward.estimation.intervals import at_level
from optreward.estimation.standings import Standings


class Merit(Deal):
    """A deal that ranks by something else."""

    merit_is_mean = False

    def merits(self, fitness: Floats, lifetimes: range, level: float) -> tuple[Floats, ...]:
        """Each candidate's merit, and the two ends of its interval."""
        raise NotImplementedError

    def by_merit(self, fitness: Floats, first: int, level: float) -> Standings:
        plain = self.estimate(fitness, first, level)
        found = self.merits(fitness, range(first, first + fitness.shape[1]), level)
        merit, low, high = np.where(np.isnan(plain.mean), np.nan, found)
        return Standings(plain, plain._replace(mean=merit, low=low, high=high))


@dataclass(frozen=True)
class Quantile(Merit):
    """The least fitness that this share of lifetimes do not exceed.

    Its interval lies between two of the lifetimes, whose places follow from the binomial
    distribution. If they are too few, it reaches to the end of the range where that is known.
    """

    share: float

    def merits(self, fitness: Floats, lifetimes: range, level: float) -> tuple[Floats, ...]:
        from scipy.special import bdtr

        weights = self.shares(lifetimes)
        effective = int(1 / (weights**2).sum() + 1e-6)
        chances = bdtr(np.arange(effective + 1), effective, self.share)
        places = chances.searchsorted([(1 - level) / 2, (1 + level) / 2]) + np.array([0, 1])
        order = np.argsort(fitness, axis=1, kind="stable")
        rows = np.arange(len(fitness))
        below = weights[order].cumsum(axis=1)[:, :-1]
        merit, low, high = (
            fitness[rows, order[rows, (below < at - 1e-12).sum(axis=1)]]
            for at in (self.share, *places / effective)
        )
        if places[0] < 1:
            low[:] = self.fitness_bounds.low.min() if self.fitness_bounds else np.nan
        if places[1] > effective:
            high[:] = self.fitness_bounds.high.max() if self.fitness_bounds else np.nan
        known = np.isfinite(low) & np.isfinite(high)
        return merit, np.where(known, low, np.nan), np.where(known, high, np.nan)


class Worst(Merit):
    """The lowest of the environments' means. The interval's top is corrected for their number."""

    def merits(self, fitness: Floats, lifetimes: range, level: float) -> tuple[Floats, ...]:
        dealt = self.environments(lifetimes)
        by_environment = {each: fitness[:, dealt == each] for each in np.unique(dealt).tolist()}

        def lowest(level: float) -> Estimates:
            estimates = [
                self.alone(environment).estimate(lived, level=level)
                for environment, lived in by_environment.items()
            ]
            return Estimates(*np.min(estimates, axis=0))

        plain = lowest(level)
        if len(by_environment) < len(self.weights):  # The worst may be one that was not met.
            unknown = np.full(len(fitness), np.nan)
            return plain.mean, unknown, unknown
        return plain.mean, plain.low, lowest(at_level(level, len(by_environment))).high
