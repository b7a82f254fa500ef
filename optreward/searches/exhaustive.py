"""Every candidate of a grid, on the same lifetimes."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Results, fitness_of
from optreward.estimation.samples import Samples
from optreward.estimation.standings import Key, Standings
from optreward.searches.interface import Method, Proposal, Scores, Search, batches

AVERAGE_FROM = 1 << 22  # lifetimes in a survey, from which the workers average them


class Survey:
    """Scores a fixed list of candidates in one round, keeping the lifetimes of the best `keep`."""

    def __init__(self, candidates: Floats, lifetimes: int, deal: Deal, keep: int = 0) -> None:
        self.candidates = candidates
        self.lifetimes = lifetimes
        self.deal = deal
        self.keep = keep
        self.planned = len(candidates) * lifetimes
        self.told: list[Standings] = []
        self.samples: list[Samples] = []
        self.seen = 0
        self.leaders: list[tuple[Key, int, Results]] = []
        """The key to its standing, the number, and the results; the best first."""

    def ask(self) -> Iterator[Proposal]:
        if self.told:
            return
        lifetimes = range(self.lifetimes)
        if not self._workers_average():
            yield from batches(self.candidates, lifetimes)
            return
        for batch in batches(self.candidates, range(1)):  # An average takes one lifetime's room.
            yield Proposal(batch.candidates, lifetimes, averaged=self.deal)

    def _workers_average(self) -> bool:
        is_large = self.planned >= AVERAGE_FROM and len(self.candidates) >= self.lifetimes
        return is_large and self.deal.averages and not self.keep

    def tell(self, batch: Proposal, results: Results) -> None:
        fitness = fitness_of(results)
        samples = Samples(*fitness[:, 0].T) if batch.averaged else self.deal.samples(fitness)
        self.samples.append(samples)
        if self.deal.averages:
            standings = Standings(self.deal.bounded(samples))
        else:
            standings = self.deal.rank(results)
        self.told.append(standings)
        if self.keep:
            new = zip(standings.keys(), itertools.count(self.seen), results)
            best = heapq.nlargest(self.keep, [*self.leaders, *new], key=lambda each: each[0])
            self.leaders = [(key, number, lived.copy()) for key, number, lived in best]
        self.seen += len(fitness)

    def scores(self) -> Scores:
        samples = Samples.join(self.samples)
        deal = self.deal.having_met(samples.ends)
        standings = replace(Standings.join(self.told), fitness=deal.bounded(samples))
        record = np.fmax.accumulate(np.where(standings.breach() > 0, np.nan, standings.merit.mean))
        shown = np.unique(np.linspace(0, len(record) - 1, 200).astype(int)).tolist()
        progress = [((row + 1) * self.lifetimes, record[row]) for row in shown]
        return Scores(self.candidates, standings, standings.order(), progress)


class Exhaustive(Method):
    frugal = False

    method: str = "exhaustive"

    def among(self, candidates: Floats, deal: Deal, allowance: int | None) -> Search:
        return Survey(candidates, self.lifetimes, deal)
