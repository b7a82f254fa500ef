"""Every candidate of a grid, on the same lifetimes."""

import copy
import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.guesses import Guess
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Results, fitness_of
from optreward.estimation.samples import Samples
from optreward.estimation.standings import Key, Standings
from optreward.problems.digests import Averaged, Digest
from optreward.problems.interface import Problem
from optreward.searches.interface import Arrived, Method, Outline, Proposal, Scores, Search, batches
from optreward.searches.ragged import ragged_scores

AVERAGE_FROM = 1 << 22  # lifetimes in a survey, from which only their averages are stored


class Survey:
    """Scores a fixed list of candidates in one round, keeping the lifetimes of the best `keep`."""

    def __init__(self, candidates: Floats, lifetimes: int, deal: Deal, keep: int = 0) -> None:
        self.candidates = candidates
        self.lifetimes = lifetimes
        self.deal = deal
        self.keep = keep
        self.planned = len(candidates) * lifetimes
        self._rows: list[Floats] = []
        self.told: list[Standings] = []
        self.samples: list[Samples] = []
        self.seen = 0
        self.leaders: list[tuple[Key, int, Results]] = []
        """The key to its standing, the number, and the results; the best first."""

    @property
    def outline(self) -> Outline:
        is_digested = self._averaged() is not None and self.planned >= AVERAGE_FROM
        return Outline(Guess.exactly(self.planned), self.planned, len(self.candidates), is_digested)

    def ask(self) -> Iterator[Proposal]:
        if self.samples:
            return
        lifetimes = range(self.lifetimes)
        averaged = self._averaged()
        # An average that is not stored with its lifetimes takes the room of one.
        room = lifetimes if averaged is None or self.planned < AVERAGE_FROM else range(1)
        for batch in batches(self.candidates, room):
            yield Proposal(batch.candidates, lifetimes, averaged)

    def _averaged(self) -> Callable[[Problem], Digest] | None:
        """A worker then gets whole candidates, so those must be many."""
        if len(self.candidates) < self.lifetimes or self.keep or not self.deal.averages:
            return None
        keeps = self.planned < AVERAGE_FROM
        return partial(
            Averaged, dealt=self.deal, lifetimes=range(self.lifetimes), keeps_lifetimes=keeps
        )

    def tell(self, batch: Proposal, results: Results) -> None:
        self._rows.append(batch.candidates)
        fitness = fitness_of(results)
        is_averaged = fitness.ndim == 3
        samples = Samples(*fitness[:, 0].T) if is_averaged else self.deal.samples(fitness)
        self.samples.append(samples)
        if not self.deal.averages or self.keep:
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
        standings = Standings(deal.bounded(samples))
        if self.told:
            standings = replace(Standings.join(self.told), fitness=standings.fitness)
        record = np.fmax.accumulate(np.where(standings.breach() > 0, np.nan, standings.merit.mean))
        shown = np.unique(np.linspace(0, len(record) - 1, 200).astype(int)).tolist()
        progress = [((row + 1) * self.lifetimes, record[row]) for row in shown]
        skipped = len(self.candidates) - self.seen
        candidates = np.vstack(self._rows) if skipped else self.candidates
        return Scores(candidates, standings, standings.order(), progress, skipped=skipped)

    def so_far(self, arrived: Sequence[Arrived]) -> Scores | None:
        """Of those that have lived all their lifetimes, unless most have lived only some."""
        whole = [each for each in arrived if len(each.batch.lifetimes) == self.lifetimes]
        ended = self.seen + sum(len(each.results) for each in whole)
        if not self.seen and 2 * ended <= sum(len(each.results) for each in arrived):
            found = ragged_scores(arrived, self.deal)
            return found and found._replace(skipped=len(self.candidates) - len(found.candidates))
        twin = copy.copy(self)
        twin._rows = list(self._rows)
        twin.told = list(self.told)
        twin.samples = list(self.samples)
        for batch, results in whole:
            twin.tell(batch, results)
        return twin.scores()


class Exhaustive(Method):
    frugal = False

    method: str = "exhaustive"

    def among(self, candidates: Floats, deal: Deal, allowance: int | None) -> Search:
        return Survey(candidates, self.lifetimes, deal)
