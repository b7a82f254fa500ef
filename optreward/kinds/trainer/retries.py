"""The trainings that follow failures: retries of lifetimes, and checks of candidates.

A lifetime that fails is tried again until it succeeds or its candidate is blamed. Retries go out in
waves, each of which depends only on the results of those before it, and so never on timing.
"""

from collections import Counter
from collections.abc import Sequence

from optreward.core.arrays import Floats
from optreward.kinds.interface import CHOOSE, PLAY_OFF
from optreward.kinds.trainer.attempts import CHECK, Mended, TrainerProblem, Training, retry_of
from optreward.kinds.trainer.failures import Verdicts
from optreward.kinds.trainer.history import TrainingHistory
from optreward.kinds.trainer.settings import Trainer
from optreward.problems.interface import Unit
from optreward.rewards.space import Space

FIRST_RETRIES = 2  # for a candidate that seems sure to fail, however many of its lifetimes did
CHECKS_AT_ONCE = 4


class Retries:
    """Plans those trainings, and runs none."""

    def __init__(
        self, history: TrainingHistory, trainer: Trainer, problem: TrainerProblem, space: Space
    ) -> None:
        self.history = history
        self.trainer = trainer
        self.problem = problem
        self.space = space

    def next_wave(self, lifetimes: Sequence[str]) -> list[Training]:
        """What these lifetimes still need. Each retry is noted as its lifetime's latest."""
        verdicts = self.history.verdicts
        if verdicts is None:
            return []
        retries = self._retries(lifetimes, verdicts)
        if retries:
            return retries
        return self._checks_of_the_doubtful(lifetimes, verdicts)

    def checks_of_the_safest(self) -> list[Training]:
        verdicts = self.history.verdicts
        if verdicts is None or not self.trainer.retries:
            return []
        return [check for row in verdicts.safest() for check in self._next_checks(row, verdicts)]

    def checks_of_a_leader(self, row: Floats) -> list[Training]:
        verdicts = self.history.verdicts
        if verdicts is None or not self.trainer.retries:
            return []
        if not verdicts.places(row[None]):  # It is a model's suggestion, or comes from evidence.
            if not (verdicts.blamed | verdicts.suspect).any():
                return []
            unit = Unit(row[None], CHECK, range(CHECKS_AT_ONCE))
            return self.problem.first_trainings(self.space, unit)
        is_needed = (verdicts.doubtful | verdicts.unproven())[verdicts.place(row)]
        return self._next_checks(row, verdicts) if is_needed else []

    def _retries(self, lifetimes: Sequence[str], verdicts: Verdicts) -> list[Training]:
        """The next training of each of these lifetimes that has failed, perhaps by chance."""
        history = self.history
        mended = Mended.of(history.asked.values(), history.records())
        has_spares = self.trainer.failed_fitness is None
        retries = []
        given = Counter[int]()
        for first in lifetimes:
            last = history.asked[history.latest[first]]
            if not history.has_failed(history.latest[first]) or last.retry >= self.trainer.retries:
                continue
            place = verdicts.place(last.row)
            seems_hopeless = verdicts.sure[place] and not verdicts.again.tried[place]
            if verdicts.blamed[place] or (seems_hopeless and given[place] == FIRST_RETRIES):
                continue
            if retry := retry_of(last, mended, has_spares, self.problem.seed):
                retries.append(retry)
                given[place] += 1
                history.latest[first] = retry.key
        return retries

    def _checks_of_the_doubtful(
        self, lifetimes: Sequence[str], verdicts: Verdicts
    ) -> list[Training]:
        """Where a reported fitness would rest on a retry, or a lucky survivor could still win."""
        by_place: dict[int, list[Training]] = {}
        for key in lifetimes:
            first = self.history.asked[key]
            place = verdicts.place(first.row)
            if first.purpose == CHOOSE or place in by_place:
                continue
            if first.purpose == PLAY_OFF:
                by_place[place] = self.checks_of_a_leader(first.row)
            elif verdicts.doubtful[place] and self._is_mended(key):
                by_place[place] = self._next_checks(first.row, verdicts)
        return [check for checks in by_place.values() for check in checks]

    def _is_mended(self, first: str) -> bool:
        history = self.history
        return history.has_failed(first) and not history.has_failed(history.latest[first])

    def _next_checks(self, row: Floats, verdicts: Verdicts) -> list[Training]:
        done = int(verdicts.checks[verdicts.place(row)])
        unit = Unit(row[None], CHECK, range(done, done + CHECKS_AT_ONCE))
        return self.problem.first_trainings(self.space, unit)
