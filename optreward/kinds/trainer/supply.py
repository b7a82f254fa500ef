"""Where a run gets its trainings: from the store, and otherwise from whoever trains."""

from collections.abc import Mapping
from typing import NamedTuple, NoReturn

from optreward.execution.ending import Ending
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.kinds.trainer.attempts import Training
from optreward.kinds.trainer.early_stop import Stopping
from optreward.kinds.trainer.settings import Trainer
from optreward.runs.trainings import Trainings


class Wanted(NamedTuple):
    training: Training
    stopping: Stopping


class Supply:
    """Trainings start in the order: those that are needed now, the foreseen, and the spare."""

    def __init__(
        self, executor: Executor, meter: Meter, store: Trainings, trainer: Trainer
    ) -> None:
        self.executor = executor
        self.meter = meter
        self.store = store
        self.trainer = trainer
        self.has_succeeded = any(not record["failure"] for record in store.by_key.values())
        self.ending = Ending()
        self.foreseen: dict[str, Wanted] = {}
        self.spare: dict[str, Wanted] = {}
        """By key, those that have not started."""

    def foresee(self, trainings: Mapping[str, Training], stopping: Stopping, spare: bool) -> None:
        """A training keeps the bar that it was first given, whenever it starts."""
        queue = self.spare if spare else self.foreseen
        for key, training in trainings.items():
            if not self.has_started(key):
                queue.setdefault(key, Wanted(training, stopping))

    def has_started(self, key: str) -> bool:
        raise NotImplementedError

    def has_result(self, key: str) -> bool:
        """Whether it counts in a round that has not ended."""
        return key in self.store.by_key

    def drop_pending(self) -> None:
        """Give up the trainings that have not ended, and any that were foreseen."""
        self.foreseen.clear()

    def train(self, trainings: Mapping[str, Training], stopping: Stopping) -> None:
        """Return once the store has each of these, by its key. Those that it had are not run."""
        raise NotImplementedError

    def stop(self, reason: str) -> NoReturn:
        """End the run with an error, since trainings fail."""
        raise NotImplementedError
