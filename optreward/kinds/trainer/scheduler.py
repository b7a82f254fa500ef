"""Getting a trainer's lifetimes: each is a job of its own, and is trained at most once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from optreward.core.dealing import Deal
from optreward.core.errors import InputError, RunError, refuse_past
from optreward.core.estimates import Floats
from optreward.core.outputs import tail
from optreward.core.problem import LOG, Arrays, Job, Problem, Reply, Unit
from optreward.core.projects import changed_during_run
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.execution.scheduler import Scheduling
from optreward.kinds.trainer.failures import ranked_last
from optreward.kinds.trainer.settings import Trainer
from optreward.kinds.trainer.space import TrainerSpace
from optreward.kinds.trainer.stopping import NO_BAR, Stopping, bar_of
from optreward.runs.folder import Folder
from optreward.runs.trainings import Record, Trainings, key_of
from optreward.searches.interface import Scores
from optreward.trainers.life import Bar, Life, Outcome
from optreward.trainers.program import Program

FIRST_FEW = 6
MAX_TRAININGS = 1_000_000


@dataclass(frozen=True)
class TrainerProblem:
    seed: int
    steps: int

    lanes = cost = 1

    def deal(self, purpose: str) -> Deal:
        return Deal(self.seed, purpose, np.ones(1))


class _Wanted(NamedTuple):
    """One lifetime of one candidate."""

    row: Floats
    candidate: dict[str, Any]
    purpose: str
    lifetime: int
    seed: int


class TrainerScheduler(Scheduling):
    def __init__(
        self,
        executor: Executor,
        meter: Meter,
        store: Trainings,
        trainer: Trainer,
        space: TrainerSpace,
        program: Program,
        files: Mapping[str, str],
    ) -> None:
        super().__init__(executor, meter)
        self.store, self.trainer, self.space, self.program = store, trainer, space, program
        self.asked: dict[str, _Wanted] = {}
        """The lifetimes behind all results so far, in an order that does not depend on timing."""
        self._succeeded = any(not own["failure"] for own in store.by_key.values())
        if trainer.retry_failed or not self._succeeded:
            store.forget_failures()
        self.read = dict(files)
        """The hash that each file must have, if a lifetime reads it."""
        self._failures = 0

    def records(self) -> list[Record]:
        return [self.store.by_key[key] for key in self.asked]

    def failed_fitness(self) -> float:
        if self.trainer.failed_fitness is not None:
            return self.trainer.failed_fitness
        return min((own["fitness"] for own in self.records() if not own["failure"]), default=np.nan)

    def to_tell(self, problem: Any, units: Sequence[Unit], each: int) -> Iterator[Floats]:
        """A failure may hide any fitness, however low, unless the user has said what it is."""
        bar = bar_of(self.records()) if self.trainer.stop_early else NO_BAR
        for arrays in self.score(problem, units, each, bar):
            unknown = arrays["failed"] & (self.trainer.failed_fitness is None)
            yield np.where(unknown, np.nan, arrays["fitness"])

    def score(
        self, problem: Any, units: Sequence[Unit], each: int = 1, bar: Stopping = NO_BAR
    ) -> Iterator[Arrays]:
        count = sum(len(unit.candidates) * len(unit.lifetimes) for unit in units)
        refuse_past(MAX_TRAININGS, count * each, "The lifetimes to train", "Ask for fewer.")
        tables = [self._wanted(problem, unit) for unit in units]
        new = {key: own for table in tables for key, own in table if key not in self.asked}
        # In the order of their hashes, so that the first few are a fair sample.
        self.asked |= sorted(new.items(), key=lambda item: item[0])
        missing = sorted(new.keys() - self.store.by_key.keys())
        self.meter.expect((len(new) - count) * problem.steps)
        self.meter.advance(skipped=(len(new) - len(missing)) * problem.steps)
        self._train(missing, problem, *bar)
        self.lifetimes, self.steps = len(self.asked), len(self.asked) * problem.steps

        lowest, places = self.failed_fitness(), {key: at for at, key in enumerate(self.asked)}
        for unit, table in zip(units, tables, strict=True):
            shape = len(unit.candidates), len(unit.lifetimes)
            found = [self.store.by_key[key]["fitness"] for key, _ in table]
            failed = np.isnan(fitness := np.array(found, float).reshape(shape))
            fitness[failed] = lowest
            if self.trainer.failed_fitness is None:
                fitness[failed.all(axis=1)] = np.nan
            rows = np.reshape([places[key] for key, _ in table], shape)
            yield {"fitness": fitness, "failed": failed, "training": rows}

    def _wanted(self, problem: TrainerProblem, unit: Unit) -> list[tuple[str, _Wanted]]:
        deal, purpose = problem.deal(unit.purpose), unit.purpose
        seeds = (deal.keys(unit.lifetimes) >> np.uint64(33)).tolist()
        return [
            (key_of(purpose, life[0], own), _Wanted(row, own, purpose, *life))
            for row, own in zip(unit.candidates, self.space.describe(unit.candidates), strict=True)
            for life in zip(unit.lifetimes, seeds, strict=True)
        ]

    def _train(self, keys: list[str], problem: Problem, bar: Bar, if_stopped: float) -> None:
        waiting, in_flight = keys[::-1], 0
        while waiting or in_flight:
            while waiting and in_flight < max(1, self.executor.workers):
                own = self.asked[key := waiting.pop()]
                folder = self.store.new_folder(own.purpose, own.lifetime, key)
                life = Life(**own.candidate, seed=own.seed, steps=problem.steps)
                life.bar = bar
                self.executor.submit(self.program, Job(life, folder), 0, (key, folder))
                in_flight += 1
            replies = self.executor.collect(timeout=0.25)
            for (key, folder), reply in replies:
                in_flight -= 1
                self._keep(key, folder, reply, if_stopped)
            self.meter.advance(len(replies) * problem.steps)

    def _keep(self, key: str, folder: Path, reply: Reply, if_stopped: float) -> None:
        own, outcome = self.asked[key], reply.result
        if reply.lost:
            with (folder / LOG).open("a+b") as log:
                outcome = Outcome(failure=reply.lost, traceback=tail(log))
        for name, found in outcome.read.items():
            if self.read.setdefault(name, found) != found:
                raise changed_during_run(name)
        if outcome.stopped:
            outcome.fitness = if_stopped
        facts = {"key": key, "purpose": own.purpose, "lifetime": own.lifetime, "seed": own.seed}
        self.store.add({**facts, **own.candidate, **asdict(outcome), "log": f"logs/{folder.name}"})
        if not outcome.failure:
            self._succeeded = True
            return
        if outcome.misused and not self._succeeded:
            raise InputError(f"{outcome.failure} Its output is in {folder}.")
        first = [self.store.by_key.get(key) for key in list(self.asked)[:FIRST_FEW]]
        if not self._succeeded and len(first) == FIRST_FEW and all(first):
            self._stop(f"The first {FIRST_FEW} lifetimes all failed.")
        self._failures += 1
        if self._failures <= FIRST_FEW:
            last = " The report will list any more." if self._failures == FIRST_FEW else ""
            self.meter.say(f"A lifetime failed: {outcome.failure}. See {folder}.{last}")

    def _stop(self, reason: str) -> NoReturn:
        known = filter(None, map(self.store.by_key.get, self.asked))
        last = [own for own in known if own["failure"]][-1]
        raise RunError(
            f"{reason} In one of them {last['failure'].rstrip('.')}.\n{last['traceback']}\n"
            f"Its output is in {self.store.run / last['log']}. Once the trainer is mended, resume"
            + (" with --set trainer.retry_failed=true." if self._succeeded else "."),
            resumes=True,
        )

    def review(self, found: Scores, deal: Deal) -> tuple[Scores, dict[str, Any]]:
        by_candidate = defaultdict(list)
        for wanted, record in zip(self.asked.values(), self.records(), strict=True):
            if wanted.purpose == deal.purpose:
                by_candidate[wanted.row.tobytes()].append(record["fitness"])
        lived = [np.array(by_candidate[row.tobytes()], float) for row in found.candidates]
        if self.trainer.failed_fitness is None:
            found = ranked_last(found, lived, self.failed_fitness(), deal)
        return found, {"failed": [np.isnan(own).sum() for own in lived]}

    def blame_failures(self) -> None:
        if self._succeeded:
            self._stop("The winner failed in all of its fresh lifetimes.")
        self._stop("Every lifetime failed.")

    def finish(self, folder: Folder) -> dict[str, Any]:
        """Writes the tables trainings and curves."""
        records = self.records()
        if not self._succeeded:
            self.blame_failures()
        own = ("purpose", "lifetime", "seed", "fitness", "failure", "traceback", "stopped")
        table: dict[str, Any] = {
            name: [record[name] for record in records] for name in (*own, "seconds", "log")
        }
        rows = np.array([wanted.row for wanted in self.asked.values()])
        table |= self.space.decode(rows)
        numbers = pd.DataFrame([record["numbers"] for record in records])
        taken, others = {*table, *numbers}, {}
        for name, values in numbers.items():
            column = str(name)
            while name in table and column in taken:
                column = f"own_{column}"
            others[column] = values
        folder.write_table("trainings", table | others)
        folder.note(numbers=list(others))
        curves = [np.reshape(record["curve"], (-1, 2)) for record in records]
        steps, fitness = np.vstack(curves).T
        training = pa.array(np.repeat(np.arange(len(curves)), list(map(len, curves))))
        folder.write_table("curves", {"training": training, "step": steps, "fitness": fitness})
        failed = sum(bool(record["failure"]) for record in records)
        return {
            **super().finish(folder),
            "lifetimes": len(records),
            "failed": failed,
            "failed_fitness": self.failed_fitness() if failed else None,
            "stopped": sum(record["stopped"] for record in records),
        }
