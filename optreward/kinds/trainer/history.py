"""The trainings that a run has asked for so far, and what they say of each candidate."""

from collections.abc import Iterable, Mapping

import numpy as np

from optreward.core.arrays import Floats
from optreward.kinds.trainer.attempts import Training
from optreward.kinds.trainer.failures import Verdicts
from optreward.rewards.space import Space
from optreward.runs.trainings import Record, Trainings


class TrainingHistory:
    """Nothing in it depends on timing. A lifetime goes by the key of its first training."""

    def __init__(self, store: Trainings, space: Space) -> None:
        self._store = store
        self._word_columns = [space.columns.index(name) for name in space.words]
        self.asked: dict[str, Training] = {}
        """By key, the trainings behind all results so far."""
        self.latest: dict[str, str] = {}
        """For each lifetime, the key of its last training."""
        self.counted: dict[str, str] = {}
        """For each lifetime, the key of the training that counts as its result."""
        self.verdicts: Verdicts | None = None
        """None until a training has failed."""

    def add(self, trainings: Iterable[Training]) -> dict[str, Training]:
        """Gives the new ones, in the order of their hashes: the first few are a fair sample."""
        by_key = {training.key: training for training in trainings}
        new = {key: by_key[key] for key in sorted(by_key) if key not in self.asked}
        self.asked |= new
        return new

    def withdraw(self, keys: Iterable[str]) -> None:
        """These were added, and will not all end."""
        for key in keys:
            del self.asked[key]

    def judge(self, ended: Mapping[str, Training]) -> None:
        """Judge all candidates anew, now that these trainings have ended."""
        if ended and (self.verdicts or any(map(self.has_failed, ended))):
            self.verdicts = Verdicts(list(self.asked.values()), self.records(), self._word_columns)

    def count(self, lifetimes: Iterable[str]) -> None:
        """For a candidate that is blamed, a retry's success would hide the failure."""
        for first in lifetimes:
            if self.is_blamed(self.asked[first].row):
                self.counted[first] = first
            else:
                self.counted[first] = self.latest[first]

    def records(self) -> list[Record]:
        return [self._store.by_key[key] for key in self.asked]

    def has_failed(self, key: str) -> bool:
        return bool(self._store.by_key[key]["failure"])

    def fitness(self, key: str) -> float:
        """NaN if the training failed."""
        return np.nan if self.has_failed(key) else self._store.by_key[key]["fitness"]

    def is_blamed(self, row: Floats) -> bool:
        return bool(self.verdicts and self.verdicts.blamed[self.verdicts.place(row)])
