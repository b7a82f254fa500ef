"""Every candidate of a grid, on the same lifetimes."""

from collections.abc import Iterator

import numpy as np

from optreward.core.estimates import Deal, Estimates, Floats
from optreward.searches.interface import (
    Batch,
    Method,
    Scores,
    Search,
    batches,
)

AVERAGE_FROM = 1 << 22  # lifetimes in a sweep, from which the workers average them


class Sweep:
    """Scores a fixed list of candidates in one round, keeping the lifetimes of the best `keep`."""

    def __init__(self, candidates: Floats, lifetimes: int, deal: Deal, keep: int = 0) -> None:
        self.candidates, self.lifetimes, self.deal, self.keep = candidates, lifetimes, deal, keep
        self.planned = len(candidates) * lifetimes
        self.told: list[Estimates] = []
        self.means: list[Estimates] = []
        """Where some are kept, and the deal ranks by something else."""
        self.seen = 0
        self.leaders: list[tuple[float, int, Floats]] = []
        """Minus the mean, the number, and the fitness in each lifetime; the best first."""

    def ask(self) -> Iterator[Batch]:
        lifetimes = range(self.lifetimes)
        averaged = (
            not self.keep
            and self.deal.averages
            and self.planned >= AVERAGE_FROM
            and len(self.candidates) >= self.lifetimes
        )
        for batch in (
            () if self.told else batches(self.candidates, range(1) if averaged else lifetimes)
        ):
            yield Batch(batch.candidates, lifetimes, averaged)

    def tell(self, batch: Batch, fitness: Floats) -> None:
        told = Estimates(*fitness[:, 0].T) if batch.averaged else self.deal.estimate(fitness)
        self.told.append(told._replace(n=told.n.astype(np.int64)))
        if self.keep and not self.deal.averages:
            self.means.append(Deal.estimate(self.deal, fitness))
        if self.keep:
            deficits = np.nan_to_num(-told.mean, nan=np.inf)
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
            self.deal.order(estimates),
            [((row + 1) * self.lifetimes, record[row]) for row in shown],
        )


class Exhaustive(Method):
    method: str = "exhaustive"

    def among(self, candidates: Floats, deal: Deal, allowance: int | None) -> Search:
        return Sweep(candidates, self.lifetimes, deal)
