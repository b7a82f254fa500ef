"""Telling candidates that fail for their reward from those that failed by chance.

A candidate's *odds* are a Bayes factor: how much likelier its failures and successes are if it has
a high rate of failure of its own, than if it shares the rate of the run's other candidates. That
may be looked at after every training, since by Ville's inequality chance takes it to k at most once
in k times. The odds start higher for a *suspect*, which lies where others fail beyond chance.

A lost node ends many trainings at once, whatever the odds say. So a candidate is *blamed* only if
it fails when tried again too, or if it has never succeeded where suspects were seen to do that.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from optreward.analysis import failures
from optreward.core.arrays import Flags, Floats, Integers
from optreward.kinds.interface import CHOOSE
from optreward.kinds.trainer.attempts import CHECK, Training
from optreward.runs.trainings import Record

# The rates of failure that are expected before any training, as Beta distributions.
BY_CHANCE = (1, 9)
FOR_THE_REWARD = (2, 1)

SURE = 50  # odds that blame a candidate
LIKELY = 3  # odds that do so once it has had all its checks
SUSPICION = 20  # the factor by which a suspect's odds are raised
BORNE_OUT = 10  # the odds that suspects fail on fresh seeds, from which that is done
FEW = 5  # candidates; among more, those that are only being chosen from need higher odds
NEVER = 6  # seeds, after failing on all of which a candidate is given up
MOST_CHECKS = 20  # of one candidate
ENOUGH = 8  # trainings that show a candidate to be safe, if they succeed
MOST_FALLEN = 4  # leaders, after which no more suspects are checked
COMMON = 0.2  # a share of the trainings
FEWEST_FOR_A_RATE = 20  # trainings
SAFEST = 4  # candidates
NEAR = 4  # candidates


class FailureCounts(NamedTuple):
    """Counts of trainings, by candidate."""

    failed: Integers
    tried: Integers

    @classmethod
    def of(cls, candidates: Integers, failed: Flags, counted: Flags) -> Self:
        size = candidates.max() + 1
        return cls(
            np.bincount(candidates[counted & failed], minlength=size),
            np.bincount(candidates[counted], minlength=size),
        )

    def total(self, among: Flags) -> "FailureCounts":
        return FailureCounts(self.failed[among].sum(), self.tried[among].sum())

    def of_others(self, among: Flags) -> "FailureCounts":
        total = self.total(among)
        return FailureCounts(total.failed - among * self.failed, total.tried - among * self.tried)

    def odds(self, others: "FailureCounts") -> Floats:
        """Each candidate's odds, which are 0 if it fails no more often than the others."""
        from scipy.special import betaln

        def log_likelihood(alpha: Integers | int, beta: Integers | int) -> Floats:
            return np.asarray(
                betaln(alpha + self.failed, beta + self.tried - self.failed) - betaln(alpha, beta)
            )

        alpha = BY_CHANCE[0] + others.failed
        beta = BY_CHANCE[1] + others.tried - others.failed
        log_odds = log_likelihood(*FOR_THE_REWARD) - log_likelihood(alpha, beta)
        more_often = self.failed * (alpha + beta) > self.tried * alpha
        return np.where(more_often, np.exp(np.minimum(log_odds, 100)), 0.0)


class Verdicts:
    """What all the trainings so far say of each candidate. Its arrays are by `place`."""

    def __init__(
        self, trainings: Sequence[Training], records: Sequence[Record], words: Sequence[int]
    ) -> None:
        """`words` are the columns of a candidate whose values have no order."""
        rows, candidates = np.unique([each.row for each in trainings], axis=0, return_inverse=True)
        self._rows = rows
        self._places = {tuple(row): place for place, row in enumerate(rows.tolist())}
        self._values = pd.DataFrame(rows).astype(dict.fromkeys(words, str)).rename(columns=str)
        self._neighbours = failures.nearest(rows)

        failed = np.array([bool(record["failure"]) for record in records])
        whole = np.array([not record["stopped"] for record in records])
        check = np.array([each.purpose == CHECK for each in trainings])
        choosing = np.array([each.purpose == CHOOSE for each in trainings])
        first = np.array([not each.retry for each in trainings])
        new_seed = np.array([not each.repeat for each in trainings])
        seeds = np.array([each.seed for each in trainings])

        def tally(counted: Flags) -> FailureCounts:
            """A training that was stopped early had less time in which to fail."""
            return FailureCounts.of(candidates, failed, counted & whole)

        self.succeeded = FailureCounts.of(candidates, failed, ~failed).tried > 0
        paired = first & ~choosing & ~check & self.succeeded[candidates]
        excused = np.zeros(len(trainings), bool)
        excused[paired] = failures.failed_for_all(seeds[paired], failed[paired])
        self.seeds = tally(new_seed & ~excused)
        """One training for each seed, but for seeds that failed for all who were compared."""
        self.again = tally(check | ~first)
        self.checks = FailureCounts.of(candidates, failed, check).tried
        self._afresh = tally(check | (new_seed & ~first))
        self._firsts = tally(first)

        tested = first & whole
        tested[tested] = failures.independent(seeds[tested], failed[tested])
        self._tested = self._values.iloc[candidates[tested]], failed[tested]
        sharing = failures.meets(self._values, failures.shared_values(*self._tested))
        unexplained = tally(tested & ~sharing[candidates])
        self.suspect = sharing | failures.among_failures(self._neighbours, *unexplained)

        singled_out = self.suspect | (tally(~choosing).tried > 0)
        self._needed = np.where(singled_out, SURE, SURE * max(1, len(rows) / FEW))
        self.blamed = np.zeros(len(rows), bool)
        while self._blame_more():
            pass

    def _blame_more(self) -> bool:
        """Gives whether more were blamed. The blamed no longer count towards the rate of chance.

        It also finds the candidates whose odds are `sure`, and the `doubtful`, which need checks.
        """
        usual = ~(self.suspect | self.blamed)
        others = self._firsts.of_others(usual)
        plain = self.seeds.odds(others)
        # Whatever made them suspects may have been luck, so they must fail on fresh seeds too.
        borne_out = self._afresh.total(self.suspect).odds(self._firsts.total(usual)) >= BORNE_OUT
        risky = self.suspect & borne_out
        odds = plain * np.where(risky, SUSPICION, 1)
        odds_again = self.again.odds(others)
        self.sure = (odds >= self._needed) & (risky | (self.seeds.failed > 1))

        expected = risky & ~self.succeeded
        given_up = ~self.succeeded & (self.seeds.failed >= NEVER) & (self.again.tried > 0)
        checked = self.checks >= MOST_CHECKS
        blamed = (
            (self.sure & (expected | (odds_again >= LIKELY)))
            | (checked & (plain >= LIKELY) & (odds_again > 1))
            | given_up
        )
        more = bool((blamed & ~self.blamed).any())
        self.blamed |= blamed
        passed = (self.again.tried >= ENOUGH) & (odds_again < 1 / LIKELY)
        self.doubtful = (odds > 1) & ~(self.blamed | checked | passed)
        return more

    def place(self, row: Floats) -> int:
        return self._places[tuple(row.tolist())]

    def places(self, candidates: Floats) -> dict[int, int]:
        """By row, for those of the candidates that were ever trained."""
        rows = enumerate(map(tuple, candidates.tolist()))
        return {row: self._places[values] for row, values in rows if values in self._places}

    def safest(self) -> Floats:
        """Where failures are common and unexplained: the candidates that seem least prone to them.

        A search that has settled among risky rewards would take their rate for that of chance.
        """
        total = self._firsts.total(~(self.blamed | self.suspect))
        if total.tried < FEWEST_FOR_A_RATE or total.failed < COMMON * total.tried:
            return self._rows[:0]
        hint, _ = failures.strongest(*self._tested)
        conditions = [hint] if hint else []
        outside = ~failures.meets(self._values, conditions)
        (places,) = np.nonzero(outside & (self.seeds.failed == 0))
        near = self._neighbours[places, :NEAR]
        failed, tried = (counts[near].sum(axis=1) for counts in self._firsts)
        order = np.argsort(failed / np.maximum(tried, 1), kind="stable")
        return self._rows[places[order[:SAFEST]]]

    def unproven(self) -> Flags:
        """The candidates that could be lucky survivors.

        There are two signs of that, each of which asks for more trainings: a failure of its own,
        and a run in which some rewards make trainings fail.
        """
        signs = (self.seeds.failed > 0).astype(int) + (self.blamed | self.suspect).any()
        return np.asarray(~self.blamed & (self.seeds.tried < ENOUGH * signs))

    def passed_over(self, fallen: int) -> Flags:
        """The suspects that are not worth checking, once so many leaders have been blamed.

        At first they are those with hardly any trainings and many blamed neighbours.
        """
        if not fallen:
            return np.zeros_like(self.suspect)
        if fallen >= MOST_FALLEN:
            return self.suspect & self.unproven()
        blamed_near = self.blamed[self._neighbours[:, :NEAR]].sum(axis=1)
        surrounded = (2 * blamed_near >= NEAR) & (self.seeds.tried < NEAR)
        return np.asarray(self.suspect & surrounded)
