"""Running trainings, each as a job of its own and at most once, and storing how they end."""

import functools
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

from optreward.core.errors import InputError, RunError
from optreward.execution.dispatcher import Dispatcher, Work
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.kinds.trainer.attempts import Training
from optreward.kinds.trainer.early_stop import Stopping
from optreward.kinds.trainer.settings import Trainer
from optreward.kinds.trainer.supply import Supply, Wanted
from optreward.problems.interface import LOG, Job, Reply
from optreward.processes.outputs import tail
from optreward.runs import jobs, upgrades
from optreward.runs.trainings import Trainings, stem_of
from optreward.trainers.life import Life, TrainingOutcome
from optreward.trainers.program import TrainerProgram

FIRST_FEW = 6  # failures that are announced, and that stop a run in which nothing has succeeded
MOST_INTERRUPTIONS = 3  # of one training, after which the run stops


class Launcher(Supply):
    def __init__(
        self,
        executor: Executor,
        meter: Meter,
        store: Trainings,
        trainer: Trainer,
        program: TrainerProgram,
        steps: int,
    ) -> None:
        super().__init__(executor, meter, store, trainer)
        self.program = program
        self.steps = steps
        self.patience = FIRST_FEW + len(store.by_key)
        """So many first trainings may all fail. A run that was stopped for it looks further."""
        if trainer.retry_failed or not self.has_succeeded:
            store.forget_failures()
        self._dispatcher = Dispatcher(executor, after_waiting=meter.advance)
        self._jobs = jobs.outstanding(store.run) if trainer.slurm is not None else []
        """The folders of those that an earlier attempt sent, and that this one has not taken up."""
        self._needed: dict[str, Wanted] = {}
        self._awaited: set[str] = set()
        self._started: set[str] = set()
        self._asked: dict[str, Training] = {}
        self._announced: dict[str, Training] = {}
        """All that were foreseen."""
        self._failures = 0

    def foresee(self, trainings: Mapping[str, Training], stopping: Stopping, spare: bool) -> None:
        super().foresee(trainings, stopping, spare)
        if not spare:
            self._announced |= trainings

    def has_started(self, key: str) -> bool:
        return key in self._started or key in self.store.by_key

    def train(self, trainings: Mapping[str, Training], stopping: Stopping) -> None:
        self._asked |= trainings
        recalled = 0
        for key, training in trainings.items():
            if not self.has_started(key):
                self.spare.pop(key, None)
                self._needed[key] = self.foreseen.pop(key, Wanted(training, stopping))
            elif key not in self._started:
                recalled += 1
        self.meter.expect(len(trainings) * self.steps)
        self.meter.advance(skipped=recalled * self.steps)
        self._awaited = trainings.keys() - self.store.by_key.keys()
        self._take_ended_jobs()
        self._dispatcher.wait_until(self._keep_busy)
        if not self.has_succeeded:  # A broken trainer is not worth any retries.
            self._awaited = set(self._first_few()) - self.store.by_key.keys()
            self._dispatcher.wait_until(self._keep_busy)
        self._stop_if_all_fail()

    def _take_ended_jobs(self) -> None:
        """They count even if the round is about to be given up."""
        for queue in (self._needed, self.foreseen) if self._jobs else ():
            for key, wanted in list(queue.items()):
                if (folder := self._job_of(wanted.training)) and jobs.has_ended(folder):
                    self._start(key, queue)
                    self._dispatcher.wait_until(functools.partial(self._has_come_back, folder))

    def _has_come_back(self, job: Path) -> bool:
        return not jobs.is_ours(job)

    def _job_of(self, training: Training) -> Path | None:
        stem = stem_of(training.purpose, training.lifetime, training.key)
        return next((folder for folder in self._jobs if folder.name.startswith(stem)), None)

    def _keep_busy(self) -> bool:
        """Start all that there is room for. Gives whether the awaited ones have all ended."""
        if self._awaited:
            self.ending.check()
        has_room = self._dispatcher.has_room
        while self._needed and has_room():
            self._start(next(iter(self._needed)), self._needed)
        if self._awaited or self._started:  # A resume that only recalls may need no more.
            while self.foreseen and has_room() and not self.ending.is_asked:
                self._start(next(iter(self.foreseen)), self.foreseen)
            while self.spare and self._dispatcher.has_a_free_worker():
                self._start(next(iter(self.spare)), self.spare)
        return not self._awaited

    def _start(self, key: str, queue: dict[str, Wanted]) -> None:
        self._started.add(key)
        self._dispatcher.submit(self._job(*queue.pop(key)))

    def drop_pending(self) -> None:
        super().drop_pending()
        self._dispatcher.drop_pending()
        self._needed.clear()
        self._awaited.clear()
        self._started &= self.store.by_key.keys()
        if self._jobs:
            from optreward.execution.slurm_jobs import cancel

            cancel(self._jobs)
            self._jobs = []

    def _job(self, training: Training, stopping: Stopping, interruptions: int = 0) -> Work:
        if sent := self._job_of(training):
            self._jobs.remove(sent)
            folder = (self.store.run / "logs" / sent.name).absolute()
        else:
            folder = self.store.new_folder(training.purpose, training.lifetime, training.key)
        life = Life.planned(training.candidate, training.seed, self.steps)
        life.bar = stopping.bar
        on_reply = functools.partial(self._on_reply, training, stopping, folder, interruptions)
        return Work(self.program, Job(life, folder), steps=0, on_reply=on_reply)

    def _on_reply(
        self, training: Training, stopping: Stopping, folder: Path, interruptions: int, reply: Reply
    ) -> Work | None:
        if reply.interrupted:
            self._forget_the_job(folder)
            if interruptions + 1 == MOST_INTERRUPTIONS:
                raise RunError(
                    f"The worker of one training was lost {MOST_INTERRUPTIONS} times. The last "
                    f"time, {reply.interrupted}. The training's output is in {folder}.",
                    resumes=True,
                )
            return self._job(training, stopping, interruptions + 1)
        outcome = _outcome_of(reply, folder)
        if outcome.stopped:
            outcome.fitness = stopping.forecast(outcome.curve)
        self._store(training, outcome, folder)
        self._forget_the_job(folder)
        self._awaited.discard(training.key)
        if outcome.failure:
            self._on_failure(outcome, folder)
        else:
            self.has_succeeded = True
        self.meter.advance(self.steps)
        return None

    def _forget_the_job(self, logs: Path) -> None:
        if self.trainer.slurm is not None:
            jobs.remove(jobs.folder_of(logs))

    def _store(self, training: Training, outcome: TrainingOutcome, folder: Path) -> None:
        self.store.add(
            {
                "key": training.key,
                "purpose": training.purpose,
                "lifetime": training.lifetime,
                "seed": training.seed,
                **training.candidate,
                **asdict(outcome),
                "log": f"logs/{folder.name}",
                upgrades.KEY: upgrades.RESULTS,
            }
        )

    def _on_failure(self, outcome: TrainingOutcome, folder: Path) -> None:
        if outcome.misused and not self.has_succeeded:
            self.drop_pending()
            raise InputError(f"{outcome.failure} Its output is in {folder}.")
        self._stop_if_all_fail()
        self._failures += 1
        news = f"A training failed: {outcome.failure}. See {folder}."
        if self._failures < FIRST_FEW:
            self.meter.say(news)
        elif self._failures == FIRST_FEW:
            self.meter.say(f"{news} The report will list any more.")
        if self._failures == 1 and self.trainer.retries:
            self.meter.say(
                "What may have failed by chance is tried again, on top of the run's lifetimes. "
                "trainer.retries = 0 turns that off."
            )

    def _first_few(self) -> list[str]:
        """In the order in which they start."""
        return list(self._asked | self._announced)[: self.patience]

    def _stop_if_all_fail(self) -> None:
        if self.has_succeeded:
            return
        first = self._first_few()
        if len(first) == self.patience and all(key in self.store.by_key for key in first):
            self.stop(f"The first {self.patience} trainings all failed.")

    def stop(self, reason: str) -> NoReturn:
        """End the run with an error that shows the last failure."""
        self.drop_pending()
        asked = self._asked | self._announced
        ended = [self.store.by_key[key] for key in asked if key in self.store.by_key]
        last = [record for record in ended if record["failure"]][-1]
        if self.has_succeeded:
            advice = "resume with --set trainer.retry_failed=true."
        else:
            advice = "resume. If only some rewards fail, resume as it is, and more will be tried."
        raise RunError(
            f"{reason} In one of them {last['failure'].rstrip('.')}.\n{last['traceback']}\n"
            f"Its output is in {self.store.run / last['log']}. Once the trainer is mended, "
            f"{advice}",
            resumes=True,
        )


def _outcome_of(reply: Reply, folder: Path) -> TrainingOutcome:
    if not reply.lost:
        outcome: TrainingOutcome = reply.result
        return outcome
    folder.mkdir(parents=True, exist_ok=True)  # The trainer may have removed it.
    with (folder / LOG).open("a+b") as log:
        return TrainingOutcome(failure=reply.lost, traceback=tail(log))
