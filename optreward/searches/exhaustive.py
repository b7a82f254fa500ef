"""Every candidate of a grid, on the same lifetimes."""

from collections.abc import Iterator

import numpy as np

from optreward.core.estimates import Deal, Estimates, Floats
from optreward.searches.interface import (
    MAX_LEADERS,
    Batch,
    Method,
    Scores,
    Search,
    batches,
    descending,
)


class Sweep:
    """Scores a fixed list of candidates in one round, keeping the lifetimes of the best few."""

    def __init__(
        self, candidates: Floats, lifetimes: int, deal: Deal, keep: int = MAX_LEADERS
    ) -> None:
        self.candidates, self.lifetimes, self.deal, self.keep = candidates, lifetimes, deal, keep
        self.planned = len(candidates) * lifetimes
        self.told: list[Estimates] = []
        self.seen = 0
        self.leaders: list[tuple[float, int, Floats]] = []

    def ask(self) -> Iterator[Batch]:
        return iter(()) if self.told else batches(self.candidates, range(self.lifetimes))

    def tell(self, batch: Batch, fitness: Floats) -> None:
        self.told.append(self.deal.estimate(fitness))
        deficits = np.nan_to_num(-self.told[-1].mean, nan=np.inf)
        if len(self.leaders) < self.keep or deficits.min() < self.leaders[-1][0]:
            best = np.argsort(deficits, kind="stable")[: self.keep].tolist()
            self.leaders += [(deficits[row], self.seen + row, fitness[row].copy()) for row in best]
            self.leaders = sorted(self.leaders)[: self.keep]
        self.seen += len(fitness)

    def scores(self) -> Scores:
        estimates = Estimates.join(self.told)
        record = np.fmax.accumulate(estimates.mean)
        shown = np.unique(np.linspace(0, len(record) - 1, 200).astype(int)).tolist()
        return Scores(
            self.candidates,
            estimates,
            descending(estimates.mean),
            {number: fitness for _, number, fitness in self.leaders},
            [((row + 1) * self.lifetimes, record[row]) for row in shown],
        )


class Exhaustive(Method):
    method: str = "exhaustive"

    def among(self, candidates: Floats, deal: Deal, allowance: int | None) -> Search:
        return Sweep(candidates, self.lifetimes, deal)
