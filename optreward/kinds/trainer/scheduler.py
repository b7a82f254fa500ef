"""Scoring candidates by a trainer's lifetimes, some of which may fail.

The `Supply` gets trainings done, the `TrainingHistory` holds those that were asked for, and
`Retries` says which more a failure calls for.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.core.errors import refuse_past
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Goal, Results, fitness_of
from optreward.execution.ending import CutShort
from optreward.execution.scheduling import Scheduling
from optreward.kinds.interface import CHOOSE, CONFIRM, PLAY_OFF
from optreward.kinds.trainer import ranking
from optreward.kinds.trainer.attempts import Training
from optreward.kinds.trainer.early_stop import NO_BAR, Stopping, stopping_of
from optreward.kinds.trainer.history import TrainingHistory
from optreward.kinds.trainer.inherited import Inheritance, is_inherited
from optreward.kinds.trainer.retries import Retries
from optreward.kinds.trainer.roster import ProblemOfSpace, Roster
from optreward.kinds.trainer.supply import Supply
from optreward.kinds.trainer.tables import write_tables
from optreward.problems.interface import Problem, Unit
from optreward.rewards.space import Space
from optreward.runs.folder import Folder
from optreward.runs.status import failures_among
from optreward.searches.interface import Arrived, Proposal, Scores, Search
from optreward.searches.rounds import stretches
from optreward.searches.trials import TrialSearch

MAX_TRAININGS = 1_000_000
MOST_LEADERS = 16  # that are checked, each after the one before was blamed


class TrainerScheduler(Scheduling):
    def __init__(
        self,
        supply: Supply,
        problem: ProblemOfSpace,
        space: Space,
        inheritance: Inheritance,
    ) -> None:
        """It keeps all candidates as rows of `space`, which for formulas is a `Roster`."""
        super().__init__(supply.executor, supply.meter)
        self.supply = supply
        self.ending = supply.ending
        self.trainer = supply.trainer
        self.problem = problem
        self.space = space
        self.inheritance = inheritance
        self.history = TrainingHistory(supply.store, space)
        self.retries = Retries(self.history, self.trainer, problem, space)
        self._has_checked_the_safest = False
        self._gave_results = 0
        self._uncounted = 0
        """Inherited lifetimes past a search's allowance, which must not use up what follows it."""
        self._last_searched: Problem | ProblemOfSpace = problem
        self._round: list[tuple[Problem, Unit]] = []
        self._foreseen: list[tuple[Problem, Unit]] = []
        """The units that are being scored, and those of the search's later rounds."""

    def _as_kept(self, problem: Problem | ProblemOfSpace, candidates: Floats) -> Floats:
        if isinstance(self.space, Roster):
            assert isinstance(problem, ProblemOfSpace)
            return self.space.rows_of(problem.space, candidates)
        return candidates

    def drive(
        self,
        problem: Problem,
        search: Search,
        purpose: str,
        watch: Callable[[], None] | None = None,
    ) -> Scores:
        refuse_past(MAX_TRAININGS, search.planned, "The lifetimes to train", "Ask for fewer.")
        self._last_searched = problem
        self._foreseen = []
        inherited = self.inheritance.choosing
        if not (inherited and purpose == CHOOSE and isinstance(search, TrialSearch)):
            return super().drive(problem, search, purpose, watch)
        allowed = search.planned
        search.ask_first_for(inherited)
        self._uncounted += search.planned - allowed
        self.meter.expect((search.planned - allowed) * self.problem.steps)
        asked_before = len(self.history.asked)
        found = super().drive(problem, search, purpose, watch)
        if all(map(is_inherited, self.history.records()[asked_before:])):
            return self.inheritance.with_its_pick_first(found)
        return found

    def first_trainings(self, problem: Problem, units: Sequence[Unit]) -> dict[str, Training]:
        """By key, the first training of each of their lifetimes."""
        kept = [replace(unit, candidates=self._as_kept(problem, unit.candidates)) for unit in units]
        firsts = (
            first for unit in kept for first in self.problem.first_trainings(self.space, unit)
        )
        return {first.key: first for first in firsts}

    def foresee(self, problem: Problem, units: Sequence[Unit], spare: bool = False) -> None:
        self.supply.foresee(self.first_trainings(problem, units), self._stopping(units), spare)
        if not spare:
            self._foreseen = [(problem, unit) for unit in units]

    def _ended(self) -> Iterator[tuple[Proposal, list[Training]]]:
        """Each candidate's runs of lifetimes that have ended, in the units that are unanswered."""
        seen: set[str] = set()
        for problem, unit in [*self._round, *self._foreseen]:
            kept = replace(unit, candidates=self._as_kept(problem, unit.candidates))
            firsts = self.problem.first_trainings(self.space, kept)
            for at, candidate in enumerate(unit.candidates):
                lived = firsts[at * len(unit.lifetimes) : (at + 1) * len(unit.lifetimes)]
                keys = {first.key: first for first in lived}
                ended = {
                    first.lifetime: first
                    for key, first in keys.items()
                    if key not in seen and self.supply.has_result(key)
                }
                seen.update(keys)
                for stretch in stretches(list(ended)) if ended else ():
                    yield Proposal(candidate[None], stretch), [ended[each] for each in stretch]

    def first_results(self, firsts: Sequence[Training], goal: Goal | None) -> Results:
        """Those of one candidate as a search sees them, before any failure is tried again."""
        told = [self.supply.store.by_key[first.key] for first in firsts]
        failed = np.nan if self.trainer.failed_fitness is None else self.trainer.failed_fitness
        fitness = np.array([[failed if each["failure"] else each["fitness"] for each in told]])
        if goal is None:
            return fitness
        measures = {
            name: np.array([[each["numbers"].get(name, np.nan) for each in told]])
            for name in goal.measures
        }
        return goal.results(fitness, measures)

    def arrived(self, goal: Goal | None) -> list[Arrived]:
        return [Arrived(part, self.first_results(firsts, goal)) for part, firsts in self._ended()]

    def give_up_the_round(self, goal: Goal | None) -> list[Arrived]:
        self.supply.drop_pending()
        arrived = self.arrived(goal)
        firsts = [first for _, ended in self._ended() for first in ended]
        self._train(firsts)
        for first in firsts:
            self.history.latest.setdefault(first.key, first.key)
        self.history.count(first.key for first in firsts)
        for each in arrived:
            self.meet(fitness_of(each.results))
        self._count_lifetimes()
        self._round = []
        self._foreseen = []
        return arrived

    def failures(self) -> dict[str, Any]:
        records = self.supply.store.by_key.values()
        return failures_among(records) | {"ranked": len(records)}

    def _stopping(self, units: Sequence[Unit]) -> Stopping:
        """Only trainings that kept the limits set the bar, since no others can be the winner's."""
        if not (self.trainer.stop_early and all(unit.purpose == CHOOSE for unit in units)):
            return NO_BAR
        records = self.history.records()
        for limit in (self.stated.goal or Goal()).limits:
            amounts = [record["numbers"].get(limit.measure, np.nan) for record in records]
            records = list(itertools.compress(records, limit.excess(np.array(amounts)) <= 0))
        return stopping_of(records)._replace(lowest=self.stated.ends[0])

    def to_tell(self, problem: Problem, units: Sequence[Unit]) -> Iterator[Arrays]:
        """A failure that counts may hide any fitness, unless the user has said what it is."""
        for arrays in self.score(problem, units, self._stopping(units)):
            if self.trainer.failed_fitness is None:
                arrays["fitness"][arrays["failed"]] = np.nan
            yield arrays

    def measures_of(self, arrays: Arrays) -> dict[str, Floats]:
        records = self.history.records()
        numbers = [records[number]["numbers"] for number in arrays["training"].flat]
        return {
            name: np.reshape([each.get(name, np.nan) for each in numbers], arrays["training"].shape)
            for name in dict.fromkeys(name for each in numbers for name in each)
        }

    def _check_measures(self, fewest: int) -> None:
        """Once so many trainings have ended well. One alone may have had NaN for a measure."""
        if self._gave_results >= fewest:
            self.stated.refuse_unknown_measures(self.met_measures, "the trainer gives")

    def score(
        self, problem: Problem, units: Sequence[Unit], stopping: Stopping = NO_BAR
    ) -> Iterator[Arrays]:
        count = sum(len(unit.candidates) * len(unit.lifetimes) for unit in units)
        refuse_past(MAX_TRAININGS, count, "The lifetimes to train", "Ask for fewer.")
        self.meter.expect(-count * self.problem.steps)  # The supply adds those that are new.
        self._round = [(problem, unit) for unit in units]
        units = [
            replace(unit, candidates=self._as_kept(problem, unit.candidates)) for unit in units
        ]
        by_unit = [self.problem.first_trainings(self.space, unit) for unit in units]
        self._live([first for firsts in by_unit for first in firsts], stopping)
        self._round = []
        self._count_lifetimes()

        numbers = {key: number for number, key in enumerate(self.history.asked)}
        for unit, firsts in zip(units, by_unit, strict=True):
            shape = len(unit.candidates), len(unit.lifetimes)
            keys = [self.history.counted[first.key] for first in firsts]
            fitness = np.array([self.history.fitness(key) for key in keys], float).reshape(shape)
            yield {
                "fitness": self._with_failures_valued(unit, fitness),
                "failed": np.isnan(fitness),
                "training": np.reshape([numbers[key] for key in keys], shape),
            }

    def _count_lifetimes(self) -> None:
        self.lifetimes = len(self.history.latest) - self._uncounted
        self.steps = len(self.history.latest) * self.problem.steps

    def _live(self, firsts: Sequence[Training], stopping: Stopping) -> None:
        """Get the lifetimes that begin with these trainings, with all their retries and checks."""
        lifetimes = list(dict.fromkeys(first.key for first in firsts))
        self._train(firsts, stopping)
        for key in lifetimes:
            self.history.latest.setdefault(key, key)
        with self.ending.cuttable(lambda: False):
            self._try_again(lifetimes, stopping, any(first.purpose == CHOOSE for first in firsts))
        self.history.count(lifetimes)

    def _try_again(self, lifetimes: Sequence[str], stopping: Stopping, is_choosing: bool) -> None:
        is_choosing = is_choosing and not self.ending.is_asked
        if is_choosing and not self._has_checked_the_safest:  # A search can still gain by it.
            checks = self.retries.checks_of_the_safest()
            self._train(checks)
            self._has_checked_the_safest = bool(checks)
        while wave := self.retries.next_wave(lifetimes):
            self._train(wave, stopping)

    def _train(self, trainings: Iterable[Training], stopping: Stopping = NO_BAR) -> None:
        new = self.history.add(trainings)
        try:
            self.supply.train(new, stopping)
        except CutShort:
            self.history.withdraw(new)
            raise
        self.history.judge(new)
        for key in new:
            record = self.supply.store.by_key[key]
            self.meet_measures(record["numbers"])
            self._gave_results += not (record["failure"] or record["stopped"])
        self._check_measures(fewest=3)

    def _with_failures_valued(self, unit: Unit, fitness: Floats) -> Floats:
        """`fitness` is NaN where a lifetime failed. It stays so where nothing gives it a value."""
        failed = np.isnan(fitness)
        valued = fitness.copy()
        if failed.any():
            valued[failed] = self._failed_fitness(searched=unit.purpose in (CHOOSE, CONFIRM))
        if self.trainer.failed_fitness is None:
            valued[failed.all(axis=1)] = np.nan
            if unit.purpose == PLAY_OFF:  # It must not win by the luck of a few seeds.
                valued[[self.history.is_blamed(row) for row in unit.candidates]] = np.nan
        return valued

    def _failed_fitness(self, searched: bool) -> float:
        """NaN if nothing says what a failure is worth. Only a search sees how low fitness goes."""
        if self.trainer.failed_fitness is not None:
            return self.trainer.failed_fitness
        if np.isfinite(self.stated.ends[0]):
            return self.stated.ends[0]
        if not searched:
            return np.nan
        whole = [
            each for each in self.history.records() if not (each["failure"] or each["stopped"])
        ]
        return min((record["fitness"] for record in whole), default=np.nan)

    def review(self, found: Scores, deal: Deal) -> tuple[Scores, dict[str, Any]]:
        """The leader is checked, since a search favours the lucky survivors of risky rewards."""
        may_check = not self.ending.has_cut  # Confirmation will show what it risks.
        if may_check:
            self._train(self.retries.checks_of_the_safest())
        candidates = found.candidates
        found = found._replace(candidates=self._as_kept(self._last_searched, candidates))
        checked: list[int] = []
        while True:
            reviewed, failures = ranking.with_failures(
                found,
                self.history,
                deal,
                checked,
                failed_fitness=self._failed_fitness(searched=True),
                is_stated=self.trainer.failed_fitness is not None,
            )
            if not (may_check and len(reviewed.ranking)):
                break
            leader = int(reviewed.ranking[0])
            checks = self.retries.checks_of_a_leader(found.candidates[leader])
            if not checks or (leader not in checked and len(checked) == MOST_LEADERS):
                break
            self._train(checks)
            if leader not in checked:
                checked.append(leader)
        return reviewed._replace(candidates=candidates), {"failed": failures}

    def blame_failures(self) -> None:
        if self.supply.has_succeeded:
            self.supply.stop("The winner failed in all of its fresh lifetimes.")
        self.supply.stop("Every lifetime failed.")

    def finish(self, folder: Folder) -> dict[str, Any]:
        if not self.supply.has_succeeded:
            self.blame_failures()
        self.supply.drop_pending()
        self._check_measures(fewest=1)
        records = self.history.records()
        counted = set(self.history.counted.values())
        write_tables(folder, self.space, list(self.history.asked.values()), records, counted)
        folder.note(unused_trainings=len(self.supply.store.by_key) - len(records))
        failed = sum(map(self.history.has_failed, counted))
        searched = any(record["purpose"] == CHOOSE for record in records)
        failed_fitness = self._failed_fitness(searched)
        return {
            **super().finish(folder),
            "lifetimes": len(self.history.latest),
            "retries": len(records) - len(self.history.latest),
            "failed": failed,
            "failed_fitness": failed_fitness if failed and not np.isnan(failed_fitness) else None,
            "stopped": sum(record["stopped"] for record in records),
        }
