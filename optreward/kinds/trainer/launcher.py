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
from optreward.problems.interface import LOG, Job, Reply
from optreward.processes.outputs import tail
from optreward.runs import upgrades
from optreward.runs.trainings import Trainings
from optreward.trainers.life import Life, TrainingOutcome
from optreward.trainers.program import TrainerProgram

FIRST_FEW = 6  # failures that are announced, and that stop a run in which nothing has succeeded
MOST_INTERRUPTIONS = 3  # of one training, after which the run stops


class Launcher:
    def __init__(
        self,
        executor: Executor,
        meter: Meter,
        store: Trainings,
        trainer: Trainer,
        program: TrainerProgram,
        steps: int,
    ) -> None:
        self.executor = executor
        self.meter = meter
        self.store = store
        self.trainer = trainer
        self.program = program
        self.steps = steps
        self.has_succeeded = any(not record["failure"] for record in store.by_key.values())
        self.patience = FIRST_FEW + len(store.by_key)
        """So many first trainings may all fail. A run that was stopped for it looks further."""
        if trainer.retry_failed or not self.has_succeeded:
            store.forget_failures()
        # A training gets its folder as it is submitted, so none waits in a queue.
        self._dispatcher = Dispatcher(executor, after_waiting=meter.advance, queues=False)
        self._asked: list[str] = []
        self._failures = 0

    def train(self, trainings: Mapping[str, Training], stopping: Stopping) -> None:
        """Return once the store has each of these, by its key. Those that it had are not run."""
        self._asked += trainings
        missing = [training for key, training in trainings.items() if key not in self.store.by_key]
        self.meter.expect(len(trainings) * self.steps)
        self.meter.advance(skipped=(len(trainings) - len(missing)) * self.steps)
        self._dispatcher.run(self._job(training, stopping) for training in missing)

    def _job(self, training: Training, stopping: Stopping, interruptions: int = 0) -> Work:
        folder = self.store.new_folder(training.purpose, training.lifetime, training.key)
        life = Life.planned(training.candidate, training.seed, self.steps)
        life.bar = stopping.bar
        on_reply = functools.partial(self._on_reply, training, stopping, folder, interruptions)
        return Work(self.program, Job(life, folder), steps=0, on_reply=on_reply)

    def _on_reply(
        self, training: Training, stopping: Stopping, folder: Path, interruptions: int, reply: Reply
    ) -> Work | None:
        if reply.interrupted:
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
        if outcome.failure:
            self._on_failure(outcome, folder)
        else:
            self.has_succeeded = True
        self.meter.advance(self.steps)
        return None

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
        if not self.has_succeeded:
            if outcome.misused:
                raise InputError(f"{outcome.failure} Its output is in {folder}.")
            first = self._asked[: self.patience]
            if len(first) == self.patience and all(key in self.store.by_key for key in first):
                self.stop(f"The first {self.patience} trainings all failed.")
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

    def stop(self, reason: str) -> NoReturn:
        """End the run with an error that shows the last failure."""
        ended = [self.store.by_key[key] for key in self._asked if key in self.store.by_key]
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
