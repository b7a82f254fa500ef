"""Merits other than mean fitness."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from optreward.core.dealing import Deal
from optreward.core.estimates import LEVEL, Estimates, Floats, Standings


class Merit(Deal):
    """A deal that ranks by something else."""

    averages = False

    def bounded(self, fitness: Floats, lifetimes: range, level: float) -> tuple[Floats, ...]:
        """Each candidate's merit, and the two ends of its interval."""
        raise NotImplementedError

    def rank(self, fitness: Floats, first: int = 0, level: float = LEVEL) -> Standings:
        plain = self.estimate(fitness, first, level)
        found = self.bounded(fitness, range(first, first + fitness.shape[1]), level)
        merit, low, high = np.where(np.isnan(plain.mean), np.nan, found)
        return Standings(plain, plain._replace(mean=merit, low=low, high=high))


@dataclass(frozen=True)
class Quantile(Merit):
    """The least fitness that this share of lifetimes do not exceed, with Woodruff's interval."""

    share: float

    def bounded(self, fitness: Floats, lifetimes: range, level: float) -> tuple[Floats, ...]:
        weights = self.shares(lifetimes)
        variance = self.share * (1 - self.share) * (weights**2).sum()
        reach = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(variance)
        shares = self.share + np.array([0, -reach, reach])
        order, rows = np.argsort(fitness, axis=1, kind="stable"), np.arange(len(fitness))
        below = weights[order].cumsum(axis=1)[:, :-1]
        merit, *ends = (
            fitness[rows, order[rows, (below < at - 1e-12).sum(axis=1)]] for at in shares
        )
        enough = shares[1] > 0 and shares[2] < 1
        return merit, *(end if enough else end * np.nan for end in ends)


class Worst(Merit):
    """The lowest of the environments' means. The interval's top is corrected for their number."""

    def bounded(self, fitness: Floats, lifetimes: range, level: float) -> tuple[Floats, ...]:
        dealt = self.environments(lifetimes)
        own = {each: fitness[:, dealt == each] for each in np.unique(dealt).tolist()}
        plain, wide = (
            Estimates(*np.min([self.alone(at).estimate(own[at], level=each) for at in own], 0))
            for each in (level, 1 - (1 - level) / len(own))
        )
        known = 1 if len(own) == len(self.weights) else np.nan
        return plain.mean, plain.low * known, wide.high * known
