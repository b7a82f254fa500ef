"""What the searches share that fit a model to few and noisy lifetimes.

A *trial* is one candidate on one block of lifetimes, which up to four share. Trials are proposed a
batch at a time. With a *lag*, a batch is proposed before the latest few have been told, so workers
need not wait for the slowest, and yet nothing depends on which ends first.

No choice depends on how many trials are left, so a search that is given more goes the same way.
"""

import copy
import itertools
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from optreward.core.arrays import Flags, Floats
from optreward.core.guesses import Guess
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import descending
from optreward.estimation.goals import Results
from optreward.numerics import streams
from optreward.rewards.box import Box
from optreward.searches.bounded import Bounded, as_sources
from optreward.searches.interface import MAX_LIFETIMES, Arrived, Lived, Outline, Proposal, Scores
from optreward.searches.ragged import ragged_scores
from optreward.searches.rounds import UNLIMITED, Play, Rounds, round_size
from optreward.searches.trial_log import TrialLog

MAX_TRIALS = 10_000
MAX_BATCH = 256
SHARING = 4  # candidates in one block of lifetimes
FEWEST = 16  # trials, for which a small allowance is divided
GROWTH = 50  # a batch has at least this part of the trials so far
FEWEST_FOR_A_QUANTILE = 5

_MODELLING = threading.Lock()


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 - its BLAS must be loaded to be limited
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Small matrices are far slower on several threads, while workers keep the cores busy."""
    with _MODELLING, _thread_pools().limit(limits=1, user_api="blas"):
        yield


class TrialMethod(Bounded):
    batch: int = Field(
        4,
        ge=1,
        le=MAX_BATCH,
        description="How many candidates are proposed at once. Raise it to keep more workers busy.",
    )
    lag: int = Field(
        0,
        ge=0,
        le=64,
        description="How many later batches are proposed before a batch's results are used.",
    )
    trials: int = Field(
        200, ge=1, le=MAX_TRIALS, description="The most tries of a candidate, repeats included."
    )
    trial_lifetimes: int | None = Field(
        None,
        ge=1,
        le=MAX_LIFETIMES,
        description="The lifetimes of one try. If unset, 12 to 24, or what the budget pays for.",
        examples=[12],
    )
    evidence: Annotated[list[str] | None, BeforeValidator(as_sources)] = Field(
        None,
        description="A trainer's earlier trainings: runs' folders, or CSV files with a column for "
        "each term and for fitness.",
        examples=[["earlier.csv"]],
    )


class Appraisal(NamedTuple):
    """What a model makes of all the results."""

    candidates: Floats
    """Those of the log in its order, and then any untried ones that the model suggests."""
    ranking: Sequence[int]
    front: Floats | None
    importance: dict[str, float] | None
    importance_for: dict[str, dict[str, float]]


class TrialSearch(Rounds):
    """A subclass writes `choose` and `appraise`."""

    def __init__(self, method: TrialMethod, box: Box, deal: Deal, allowance: int | None) -> None:
        super().__init__(deal, allowance)
        self.method = method
        self.box = box
        self.each = self._lifetimes_of_a_trial()
        self.limit = min(method.trials, self.allowance // self.each)
        self.log = TrialLog(box, deal)
        self.pending: list[Proposal] = []
        self.proposed = 0
        """The number of its own trials, told or not."""
        self._next_block = 0
        self._given: list[Proposal] = []

    def choose(self, size: int) -> list[Floats]:
        """So many candidates to try next, given the `log` and those that are `pending`."""
        raise NotImplementedError

    def appraise(self) -> Appraisal:
        raise NotImplementedError

    def _lifetimes_of_a_trial(self) -> int:
        method = self.method
        paid = 0 if self.allowance == UNLIMITED else self.allowance // method.trials
        usual = min(
            max(round_size(self.deal), paid), method.lifetimes // 3, self.allowance // FEWEST
        )
        each = method.trial_lifetimes or max(usual, 1)
        if not self.deal.merit_is_mean:
            each = max(each, self.deal.round, FEWEST_FOR_A_QUANTILE)
        return min(each, method.lifetimes, self.allowance)

    @property
    def planned(self) -> int:
        return self.limit * self.each

    @property
    def outline(self) -> Outline:
        widest = min(self.method.batch * (1 + self.method.lag), self.limit) * self.each
        return Outline(Guess(self.planned, self.planned / 2, self.planned), widest, self.limit)

    def ask_first_for(self, lived: Sequence[Lived]) -> None:
        """Lifetimes of candidates that it did not propose, but for any outside its space.

        They count towards its allowance. If they are more than that, `planned` grows.
        """
        is_inside = self.box.holds(np.array([each.candidate for each in lived]))
        stride = self.deal.next_start(self.each)
        trials = {
            (lifetime - lifetime % stride, candidate.tobytes()): candidate
            for candidate, lifetime in itertools.compress(lived, is_inside)
        }
        for start, names in itertools.groupby(sorted(trials), key=lambda name: name[0]):
            rows = np.array([trials[name] for name in names])
            self._given.append(Proposal(rows, range(start, start + self.each)))
        self._await(self._given)
        self.limit = max(self.limit, self.proposed)

    def go_on_from(self, proposals: Sequence[Proposal], results: Sequence[Results | None]) -> None:
        """Take up what another process proposed, of which those without results are pending."""
        self._await(proposals)
        for proposal, told in zip(proposals, results, strict=True):
            if told is not None:
                self.spent += told.size
                self._take(proposal, told)
        (key,) = streams.keys(self.deal.seed, f"{self.stream} going on", [self.proposed])
        self.rng.bit_generator.state = np.random.default_rng(key).bit_generator.state

    def propose(self, size: int) -> list[Proposal]:
        """Up to so many more trials, which are then pending."""
        room = self.limit - self.proposed
        if room <= 0:
            return []
        with _one_thread():
            distinct = {row.tobytes(): row for row in self.choose(size)}
        rows = np.array(list(distinct.values()))
        rows = rows[self.may_live(rows)][:room]
        stride = self.deal.next_start(self.each)
        proposals = []
        for block, first in enumerate(range(0, len(rows), SHARING)):
            start = self._next_block + block * stride
            proposals.append(
                Proposal(rows[first : first + SHARING], range(start, start + self.each))
            )
        self._await(proposals)
        return proposals

    def batch_size(self) -> int:
        return max(self.method.batch, self.proposed // GROWTH)

    def play(self) -> Play[None]:
        if self._given:
            yield from self._try(self._given)
        batches: deque[list[Proposal]] = deque()
        while True:
            while len(batches) <= self.method.lag and (batch := self.propose(self.batch_size())):
                batches.append(batch)
            if not batches:
                break
            yield from self._try(batches.popleft())
        self.limit = self.proposed

    def _await(self, proposals: Sequence[Proposal]) -> None:
        self.pending += proposals
        for proposal in proposals:
            self.proposed += len(proposal.candidates)
            after = proposal.lifetimes.start + self.deal.next_start(self.each)
            self._next_block = max(self._next_block, after)

    def _try(self, proposals: list[Proposal]) -> Play[None]:
        results = yield from self.score_together([proposal[:2] for proposal in proposals])
        for proposal, told in zip(proposals, results, strict=True):
            self._take(proposal, told)

    def _take(self, proposal: Proposal, results: Results) -> None:
        self.pending = [other for other in self.pending if other is not proposal]
        self.log.add(proposal, results)

    def pending_candidates(self) -> Floats:
        nothing = np.zeros((0, len(self.box.space.columns)))
        return np.vstack([nothing, *(proposal.candidates for proposal in self.pending)])

    def is_new(self, candidates: Sequence[Floats]) -> list[bool]:
        pending = {row.tobytes() for row in self.pending_candidates()}
        return [not (row.tobytes() in pending or self.log.has(row)) for row in candidates]

    def may_live(self, candidates: Floats) -> Flags:
        """Which have lifetimes left, have never diverged, and are not among the evidence."""
        pending = Counter(row.tobytes() for row in self.pending_candidates())
        most = self.method.lifetimes // self.each
        return np.array(
            [
                self.log.trials_of(row) + pending[row.tobytes()] < most
                and not self.log.is_closed(row)
                for row in candidates
            ],
            bool,
        )

    def so_far(self, arrived: Sequence[Arrived]) -> Scores | None:
        """Appraising draws from the generator and moves the models, so a twin does it."""
        arrived = [*self.told, *arrived]
        trials = [each for each in arrived if len(each.batch.lifetimes) == self.each]
        if not (trials or len(self.log.candidates)):
            return ragged_scores(arrived, self.deal)
        twin = copy.copy(self)
        shared = self._play, self.box, self.box.space, self.deal, self.method
        memo = {id(self): twin} | {id(each): each for each in shared}
        vars(twin).update(copy.deepcopy(vars(self), memo))
        for trial in trials:
            twin.log.add(*trial)
        return twin.scores()

    def scores(self) -> Scores:
        with _one_thread():
            found = self.appraise()
        standings = self.log.standings(untried=len(found.candidates) - len(self.log.candidates))
        has_diverged = np.isnan(standings.fitness.mean) & (standings.fitness.n > 0)
        ranking = np.array([row for row in found.ranking if not has_diverged[row]], np.int64)
        best = descending(standings.merit.mean)[:1]
        last = [(self.spent, float(standings.merit.mean[row])) for row in best]
        return Scores(
            found.candidates,
            standings,
            ranking,
            self.progress or last,
            importance=found.importance,
            importance_for=found.importance_for,
            front=found.front,
            evidence=self.log.evidence,
        )
