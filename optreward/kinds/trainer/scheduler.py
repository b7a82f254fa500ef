"""Getting a trainer's lifetimes: each training is a job of its own, and is run at most once.

A lifetime that fails is tried again until it succeeds or its candidate is blamed. Retries go out in
waves, each of which depends only on the results of those before it, and so never on timing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.core.errors import InputError, RunError, refuse_past
from optreward.estimation.deals import Deal
from optreward.execution.gpus import usable_gpus
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.execution.scheduler import Scheduling
from optreward.kinds.interface import CHOOSE, CONFIRM, PLAY_OFF
from optreward.kinds.trainer.attempts import CHECK, Mended, Training, retry_of, seeds_of
from optreward.kinds.trainer.early_stop import NO_BAR, Stopping, stopping_of
from optreward.kinds.trainer.failures import Verdicts
from optreward.kinds.trainer.ranking import ranked_anew, ranked_last
from optreward.kinds.trainer.settings import Trainer
from optreward.kinds.trainer.space import TrainerSpace
from optreward.kinds.trainer.tables import write_tables
from optreward.problems.interface import LOG, Job, Reply, Unit
from optreward.processes.outputs import tail
from optreward.runs.folder import Folder
from optreward.runs.trainings import Record, Trainings
from optreward.searches.interface import Scores
from optreward.trainers.life import Life, Outcome
from optreward.trainers.program import Program

FIRST_FEW = 6
MAX_TRAININGS = 1_000_000
FIRST_RETRIES = 2  # for a candidate that seems sure to fail, however many of its lifetimes did
CHECKS_AT_ONCE = 4
MOST_LEADERS = 16  # that are checked, each after the one before was blamed
MOST_INTERRUPTIONS = 3  # of one training, after which the run stops


@dataclass(frozen=True)
class TrainerProblem:
    seed: int
    steps: int

    lanes = cost = 1

    def deal(self, purpose: str) -> Deal:
        return Deal(self.seed, purpose, np.ones(1))


class TrainerScheduler(Scheduling):
    def __init__(
        self,
        executor: Executor,
        meter: Meter,
        store: Trainings,
        trainer: Trainer,
        space: TrainerSpace,
        program: Program,
    ) -> None:
        super().__init__(executor, meter)
        self.store, self.trainer, self.space, self.program = store, trainer, space, program
        self.asked: dict[str, Training] = {}
        """The trainings behind all results so far, in an order that does not depend on timing."""
        self.latest: dict[str, str] = {}
        """For each lifetime, by the key of its first training: the key of its last."""
        self.counted: dict[str, str] = {}
        """The same for the training that counts as its result."""
        self._verdicts: Verdicts | None = None
        """They are made once a training has failed."""
        self._surveyed = False
        """Whether the safest candidates were checked while a search could still gain by it."""
        self._succeeded = any(not record["failure"] for record in store.by_key.values())
        # A run that was stopped for its first failures looks further each time that it resumes.
        self._patience = FIRST_FEW + len(store.by_key)
        if trainer.retry_failed or not self._succeeded:
            store.forget_failures()
        self._failures = 0
        if not trainer.gpus and usable_gpus():
            meter.say("The trainer sees no GPU, since trainer.gpus is 0. Set that to give it one.")

    def records(self) -> list[Record]:
        return [self.store.by_key[key] for key in self.asked]

    def failed_fitness(self, searched: bool = True) -> float:
        """NaN if nothing says what a failure is worth. Only a search sees how low fitness goes."""
        if self.trainer.failed_fitness is not None:
            return self.trainer.failed_fitness
        if np.isfinite(self.stated.ends[0]):
            return self.stated.ends[0]
        ended = (each for each in self.records() if not (each["failure"] or each["stopped"]))
        return min((record["fitness"] for record in ended if searched), default=np.nan)

    def to_tell(self, problem: Any, units: Sequence[Unit], each: int) -> Iterator[Floats]:
        """A failure that counts may hide any fitness, unless the user has said what it is."""
        may_stop = self.trainer.stop_early and all(unit.purpose == CHOOSE for unit in units)
        stopping = stopping_of(self.records()) if may_stop else NO_BAR
        for arrays in self.score(problem, units, each, stopping):
            unknown = arrays["failed"] & (self.trainer.failed_fitness is None)
            yield np.where(unknown, np.nan, arrays["fitness"])

    def score(
        self, problem: Any, units: Sequence[Unit], each: int = 1, stopping: Stopping = NO_BAR
    ) -> Iterator[Arrays]:
        count = sum(len(unit.candidates) * len(unit.lifetimes) for unit in units)
        refuse_past(MAX_TRAININGS, count * each, "The lifetimes to train", "Ask for fewer.")
        self._problem: TrainerProblem = problem
        tables = [[(first.key, first) for first in self._wanted(unit)] for unit in units]
        wanted = {key: first for table in tables for key, first in table}
        self.meter.expect(-count * problem.steps)
        self._get(wanted, stopping)
        self.latest |= {key: key for key in wanted if key not in self.latest}
        if not self._surveyed and any(unit.purpose == CHOOSE for unit in units):
            self._surveyed = self._check_the_safest()
        while more := self._retries(list(wanted)) or self._checks_of_the_doubtful(wanted):
            self._get({training.key: training for training in more}, stopping)
        self._count(list(wanted))
        self.lifetimes = len(self.latest)
        self.steps = self.lifetimes * problem.steps

        places = {key: at for at, key in enumerate(self.asked)}
        for unit, table in zip(units, tables, strict=True):
            shape = len(unit.candidates), len(unit.lifetimes)
            keys = [self.counted[key] for key, _ in table]
            fitness = np.array([self.store.by_key[key]["fitness"] for key in keys], float)
            failed = np.isnan(fitness := fitness.reshape(shape))
            if failed.any():
                fitness[failed] = self.failed_fitness(searched=unit.purpose in (CHOOSE, CONFIRM))
            if self.trainer.failed_fitness is None:
                fitness[failed.all(axis=1)] = np.nan
                if unit.purpose == PLAY_OFF:  # It must not win by the luck of a few seeds.
                    fitness[[self._blamed(row) for row in unit.candidates]] = np.nan
            rows = np.reshape([places[key] for key in keys], shape)
            yield {"fitness": fitness, "failed": failed, "training": rows}

    def _wanted(self, unit: Unit) -> list[Training]:
        seeds = seeds_of(self._problem.deal(unit.purpose), unit.lifetimes)
        described = self.space.describe(unit.candidates)
        return [
            Training(row, candidate, unit.purpose, lifetime, seed)
            for row, candidate in zip(unit.candidates, described, strict=True)
            for lifetime, seed in zip(unit.lifetimes, seeds, strict=True)
        ]

    def _get(self, trainings: Mapping[str, Training], stopping: Stopping = NO_BAR) -> None:
        """Recall or train each of these, and judge all candidates anew."""
        # In the order of their hashes, so that the first few are a fair sample.
        new = sorted(key for key in trainings if key not in self.asked)
        self.asked |= {key: trainings[key] for key in new}
        missing = [key for key in new if key not in self.store.by_key]
        self.meter.expect(len(new) * self._problem.steps)
        self.meter.advance(skipped=(len(new) - len(missing)) * self._problem.steps)
        self._train(missing, stopping)
        if new and (self._verdicts or any(map(self._failed, new))):
            words = [self.space.columns.index(name) for name in self.space.words]
            self._verdicts = Verdicts(list(self.asked.values()), self.records(), words)

    def _failed(self, key: str) -> bool:
        return bool(self.store.by_key[key]["failure"])

    def _blamed(self, row: Floats) -> bool:
        return bool(self._verdicts and self._verdicts.blamed[self._verdicts.place(row)])

    def _count(self, lifetimes: Sequence[str]) -> None:
        """For a candidate that is blamed, a retry's success would hide the failure."""
        for first in lifetimes:
            self.counted[first] = (
                first if self._blamed(self.asked[first].row) else self.latest[first]
            )

    def _retries(self, lifetimes: Sequence[str]) -> list[Training]:
        """The next training of each of these lifetimes that has failed, perhaps by chance."""
        if not (verdicts := self._verdicts):
            return []
        mended = Mended.of(self.asked.values(), self.records())
        spares = self.trainer.failed_fitness is None
        retries, given = [], Counter[int]()
        for first in lifetimes:
            last = self.asked[self.latest[first]]
            if not self._failed(self.latest[first]) or last.retry >= self.trainer.retries:
                continue
            place = verdicts.place(last.row)
            wary = verdicts.sure[place] and not verdicts.again.tried[place]
            if verdicts.blamed[place] or (wary and given[place] == FIRST_RETRIES):
                continue
            if retry := retry_of(last, mended, spares, self._problem.seed):
                retries.append(retry)
                given[place] += 1
                self.latest[first] = retry.key
        return retries

    def _checks_of_the_doubtful(self, wanted: Mapping[str, Training]) -> list[Training]:
        """Where a reported fitness would rest on a retry, or a lucky survivor could still win."""
        if not (verdicts := self._verdicts):
            return []
        checks: dict[int, list[Training]] = {}
        for key, first in wanted.items():
            if first.purpose == CHOOSE or (place := verdicts.place(first.row)) in checks:
                continue
            if first.purpose == PLAY_OFF:
                checks[place] = self._checks_of_a_leader(first.row)
            elif verdicts.doubtful[place] and self._is_mended(key):
                checks[place] = self._next_checks(first.row, verdicts)
        return [check for each in checks.values() for check in each]

    def _is_mended(self, first: str) -> bool:
        return self._failed(first) and not self._failed(self.latest[first])

    def _next_checks(self, row: Floats, verdicts: Verdicts) -> list[Training]:
        done = int(verdicts.checks[verdicts.place(row)])
        return self._wanted(Unit(row[None], CHECK, range(done, done + CHECKS_AT_ONCE)))

    def _train(self, keys: list[str], stopping: Stopping) -> None:
        waiting, in_flight = keys[::-1], 0
        interruptions = Counter[str]()
        while waiting or in_flight:
            while waiting and in_flight < max(1, self.executor.workers):
                training = self.asked[key := waiting.pop()]
                folder = self.store.new_folder(training.purpose, training.lifetime, key)
                life = Life.planned(training.candidate, training.seed, self._problem.steps)
                life.bar = stopping.bar
                self.executor.submit(self.program, Job(life, folder), 0, (key, folder))
                in_flight += 1
            finished = 0
            for (key, folder), reply in self.executor.collect(timeout=0.25):
                in_flight -= 1
                if not reply.interrupted:
                    self._keep(key, folder, reply, stopping)
                    finished += 1
                    continue
                interruptions[key] += 1
                if interruptions[key] == MOST_INTERRUPTIONS:
                    raise RunError(
                        f"The worker of one training was lost {MOST_INTERRUPTIONS} times. The last "
                        f"time, {reply.interrupted}. The training's output is in {folder}.",
                        resumes=True,
                    )
                waiting.append(key)
            self.meter.advance(finished * self._problem.steps)

    def _keep(self, key: str, folder: Path, reply: Reply, stopping: Stopping) -> None:
        training, outcome = self.asked[key], reply.result
        if reply.lost:
            folder.mkdir(parents=True, exist_ok=True)  # The trainer may have removed it.
            with (folder / LOG).open("a+b") as log:
                outcome = Outcome(failure=reply.lost, traceback=tail(log))
        if outcome.stopped:
            outcome.fitness = max(stopping.forecast(outcome.curve), self.stated.ends[0])
        facts = {name: getattr(training, name) for name in ("key", "purpose", "lifetime", "seed")}
        log_folder = f"logs/{folder.name}"
        self.store.add({**facts, **training.candidate, **asdict(outcome), "log": log_folder})
        if not outcome.failure:
            self._succeeded = True
            return
        if outcome.misused and not self._succeeded:
            raise InputError(f"{outcome.failure} Its output is in {folder}.")
        if not self._succeeded:
            first = [self.store.by_key.get(key) for key in list(self.asked)[: self._patience]]
            if len(first) == self._patience and all(first):
                self._stop(f"The first {self._patience} trainings all failed.")
        self._failures += 1
        if self._failures <= FIRST_FEW:
            last = " The report will list any more." if self._failures == FIRST_FEW else ""
            self.meter.say(f"A training failed: {outcome.failure}. See {folder}.{last}")
        if self._failures == 1 and self.trainer.retries:
            self.meter.say(
                "What may have failed by chance is tried again, on top of the run's lifetimes. "
                "trainer.retries = 0 turns that off."
            )

    def _stop(self, reason: str) -> NoReturn:
        known = filter(None, map(self.store.by_key.get, self.asked))
        last = [record for record in known if record["failure"]][-1]
        how = ". If only some rewards fail, resume as it is, and more will be tried."
        if self._succeeded:
            how = " with --set trainer.retry_failed=true."
        raise RunError(
            f"{reason} In one of them {last['failure'].rstrip('.')}.\n{last['traceback']}\n"
            f"Its output is in {self.store.run / last['log']}. Once the trainer is mended, "
            f"resume{how}",
            resumes=True,
        )

    def review(self, found: Scores, deal: Deal) -> tuple[Scores, dict[str, Any]]:
        """The leader is checked, since a search favours the lucky survivors of risky rewards."""
        self._check_the_safest()
        checked: list[int] = []
        while True:
            reviewed, failed = self._ranked(found, deal, checked)
            if not len(reviewed.ranking):
                return reviewed, {"failed": failed}
            leader = int(reviewed.ranking[0])
            checks = self._checks_of_a_leader(found.candidates[leader])
            if not checks or (leader not in checked and len(checked) == MOST_LEADERS):
                return reviewed, {"failed": failed}
            self._get({check.key: check for check in checks})
            if leader not in checked:
                checked.append(leader)

    def _check_the_safest(self) -> bool:
        """Whether there was cause to."""
        if not (self.trainer.retries and (verdicts := self._verdicts)):
            return False
        checks = [check for row in verdicts.safest() for check in self._next_checks(row, verdicts)]
        self._get({check.key: check for check in checks})
        return bool(checks)

    def _checks_of_a_leader(self, row: Floats) -> list[Training]:
        if not (self.trainer.retries and (verdicts := self._verdicts)):
            return []
        needed = (verdicts.doubtful | verdicts.unproven())[verdicts.place(row)]
        return self._next_checks(row, verdicts) if needed else []

    def _ranked(self, found: Scores, deal: Deal, checked: list[int]) -> tuple[Scores, list[int]]:
        """And the number of each candidate's lifetimes that count as failed."""
        if not (verdicts := self._verdicts):
            return found, [0] * len(found.candidates)
        lifetimes = [key for key in self.latest if self.asked[key].purpose == deal.purpose]
        self._count(lifetimes)
        checks = [key for key, training in self.asked.items() if training.purpose == CHECK]
        lived = self._by_candidate([self.counted[key] for key in lifetimes], verdicts)
        more = self._by_candidate(checks, verdicts)
        places = verdicts.places(found.candidates)
        failed = {row: int(np.isnan(lived[place]).sum()) for row, place in places.items()}
        blamed = {row for row, place in places.items() if verdicts.blamed[place]}

        passed_over = verdicts.passed_over(len(blamed.intersection(checked)))
        behind = [row for row, place in places.items() if passed_over[place] and row not in checked]
        order = np.argsort(np.isin(found.ranking, behind), kind="stable")
        found = found._replace(ranking=found.ranking[order])
        failing = {
            row: np.array(lived[place] + more[place])
            for row, place in places.items()
            if failed[row] or row in blamed
        }
        counts = [failed.get(row, 0) for row in range(len(found.candidates))]
        if self.trainer.failed_fitness is None:
            return ranked_last(found, failing, self.failed_fitness(), deal), counts
        # The search was told of the others' failures, and has ranked them by those.
        failing = {row: fitness for row, fitness in failing.items() if row in blamed}
        return ranked_anew(found, failing, self.trainer.failed_fitness, deal), counts

    def _by_candidate(self, keys: Sequence[str], verdicts: Verdicts) -> dict[int, list[float]]:
        """The fitness in these trainings, NaN where they failed."""
        found = defaultdict(list)
        for key in keys:
            fitness = np.nan if self._failed(key) else self.store.by_key[key]["fitness"]
            found[verdicts.place(self.asked[key].row)].append(fitness)
        return found

    def blame_failures(self) -> None:
        if self._succeeded:
            self._stop("The winner failed in all of its fresh lifetimes.")
        self._stop("Every lifetime failed.")

    def finish(self, folder: Folder) -> dict[str, Any]:
        records = self.records()
        if not self._succeeded:
            self.blame_failures()
        counted = set(self.counted.values())
        write_tables(folder, self.space, list(self.asked.values()), records, counted)
        failed = sum(map(self._failed, counted))
        worth = self.failed_fitness(searched=any(each["purpose"] == CHOOSE for each in records))
        return {
            **super().finish(folder),
            "lifetimes": self.lifetimes,
            "retries": len(records) - self.lifetimes,
            "failed": failed,
            "failed_fitness": worth if failed and not np.isnan(worth) else None,
            "stopped": sum(record["stopped"] for record in records),
        }
