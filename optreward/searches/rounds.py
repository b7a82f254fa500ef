"""Ask and tell for a search that is written as one loop."""

import math
from collections.abc import Generator, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Results
from optreward.numerics import streams
from optreward.searches.interface import Arrived, Proposal, Scores, batches
from optreward.searches.ragged import ragged_scores

T = TypeVar("T")
Play = Generator[list[Proposal], list[Results], T]
"""Yields each round's batches, and is sent their results."""

UNLIMITED = 1 << 62
MAX_HELD = 1 << 22  # candidates x lifetimes in a round, which bounds memory where all tie


class Rounds:
    """A subclass writes `play`, and gets results by `yield from self.score(...)`."""

    stream: ClassVar[str]
    """The purpose that seeds its generator. Another word would change every result."""

    def __init__(self, deal: Deal, allowance: int | None) -> None:
        self.deal = deal
        self.allowance = UNLIMITED if allowance is None else max(allowance, 1)
        self.result_type = deal.goal.record if deal.goal else np.dtype(float)
        self.spent = 0
        self.progress: list[tuple[int, float]] = []
        self.rng = np.random.default_rng(streams.keys(deal.seed, self.stream, [0]))
        self._play = self.play()
        self.told: list[Arrived] = []
        """Of the round that is going on."""

    def play(self) -> Play[None]:
        raise NotImplementedError

    @property
    def left(self) -> int:
        return self.allowance - self.spent

    def note_progress(self, merits: Floats) -> None:
        """`merits` are in order, the leader's first. There are none if all have diverged."""
        if len(merits):
            self.progress.append((self.spent, merits[0]))

    def score(self, candidates: Floats, lifetimes: Sequence[int]) -> Play[Results]:
        """For lifetime numbers in rising order."""
        if not len(candidates) * len(lifetimes):
            return np.zeros((len(candidates), len(lifetimes)), self.result_type)
        (results,) = yield from self.score_together([(candidates, lifetimes)])
        return results

    def score_together(self, blocks: Sequence[tuple[Floats, Any]]) -> Play[list[Results]]:
        """`score` for several pairs of candidates and lifetimes, none empty, in one round."""
        asked = [
            [list(batches(candidates, stretch)) for stretch in stretches(lifetimes)]
            for candidates, lifetimes in blocks
        ]
        wanted = [batch for block in asked for stretch in block for batch in stretch]
        answers: list[Results] = []
        if wanted:
            answers = yield wanted
        told = iter(answers)
        self.spent += sum(len(candidates) * len(lifetimes) for candidates, lifetimes in blocks)
        return [
            np.hstack([np.vstack([next(told) for _ in stretch]) for stretch in block])
            for block in asked
        ]

    def ask(self) -> list[Proposal]:
        told = [each.results for each in self.told]
        self.told = []
        try:
            return self._play.send(told) if told else next(self._play)
        except StopIteration:
            return []

    def tell(self, batch: Proposal, results: Results) -> None:
        self.told.append(Arrived(batch, results))

    def scores(self) -> Scores:
        """They must be right between any two rounds."""
        raise NotImplementedError

    def so_far(self, arrived: Sequence[Arrived]) -> Scores | None:
        """An unfinished round counts only if it is the first."""
        return self.scores() if self.spent else ragged_scores([*self.told, *arrived], self.deal)


def stretches(lifetimes: Sequence[int] | Integers) -> list[range]:
    """The runs of consecutive numbers."""
    runs = np.split(np.asarray(lifetimes), np.flatnonzero(np.diff(lifetimes) != 1) + 1)
    return [range(int(each[0]), int(each[-1]) + 1) for each in runs]


def round_size(deal: Deal) -> int:
    """The fewest lifetimes that rank candidates: 12 to 24, in whole rounds where that can be."""
    return min(math.ceil(12 / deal.round) * deal.round, 24)


def noise(fitness: Floats) -> float:
    """The sd of `fitness[candidate, lifetime]` that neither candidate nor lifetime explains."""
    freedom = (fitness.shape[0] - 1) * (fitness.shape[1] - 1)
    if freedom < 1:
        return np.inf
    residuals = fitness - fitness.mean(axis=0)
    residuals -= residuals.mean(axis=1, keepdims=True)
    return float(np.sqrt((residuals**2).sum() / freedom))
