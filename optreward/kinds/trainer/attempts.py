"""The trainings that a lifetime may take: its first, and any retries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.problems.interface import Unit
from optreward.rewards.space import Space
from optreward.runs.trainings import Record, key_of

CHECK = "check"
"""The purpose of trainings that only show whether a candidate fails."""

MOST_REPEATS = 3  # of one seed, where no other may take its place


class Training(NamedTuple):
    """One call of the trainer."""

    row: Floats
    candidate: dict[str, Any]
    purpose: str
    lifetime: int
    seed: int
    retry: int = 0
    """How many trainings of this lifetime came before it."""
    repeat: int = 0
    """How many of those had its seed."""
    spare: int = 0
    """Which of the lifetime's spare seeds it has, or 0 for the lifetime's own."""

    @property
    def key(self) -> str:
        purpose = f"{self.purpose}/{self.spare}/{self.repeat}" if self.retry else self.purpose
        return key_of(purpose, self.lifetime, self.candidate)

    def on_the_same_seed(self) -> "Training":
        return self._replace(retry=self.retry + 1, repeat=self.repeat + 1)

    def on_a_spare_seed(self, run_seed: int) -> "Training":
        """All candidates have the same spare seeds."""
        spare = self.spare + 1
        deal = Deal(run_seed, f"{self.purpose}/spare {spare}", np.ones(1))
        (seed,) = seeds_of(deal, range(self.lifetime, self.lifetime + 1))
        return self._replace(seed=seed, retry=self.retry + 1, repeat=0, spare=spare)


@dataclass(frozen=True)
class TrainerProblem:
    """All that searches and workflows need to know of a trainer's lifetimes."""

    seed: int
    steps: int

    lanes = cost = 1

    def deal(self, purpose: str) -> Deal:
        return Deal(self.seed, purpose, np.ones(1))

    def first_trainings(self, space: Space, unit: Unit) -> list[Training]:
        """One for each lifetime of each candidate, candidate by candidate."""
        seeds = seeds_of(self.deal(unit.purpose), unit.lifetimes)
        described = space.describe(unit.candidates)
        return [
            Training(row, candidate, unit.purpose, lifetime, seed)
            for row, candidate in zip(unit.candidates, described, strict=True)
            for lifetime, seed in zip(unit.lifetimes, seeds, strict=True)
        ]


def seeds_of(deal: Deal, lifetimes: range) -> list[int]:
    """Every release must give the same, or stored trainings would not be paired with new ones."""
    return list((deal.keys(lifetimes) >> np.uint64(33)).tolist())


class Mended(NamedTuple):
    """How many lifetimes succeeded on a retry, by what that took."""

    same_seed: int
    spare_seed: int

    @classmethod
    def of(cls, trainings: Iterable[Training], records: Sequence[Record]) -> "Mended":
        spares = [
            training.spare
            for training, record in zip(trainings, records, strict=True)
            if training.retry and not record["failure"]
        ]
        return cls(spares.count(0), len(spares) - spares.count(0))


def retry_of(failed: Training, mended: Mended, spares: bool, run_seed: int) -> Training | None:
    """The same seed keeps candidates paired, so it comes first unless it has proved of no use.

    Without `spares`, a failure that comes back with its seed is the lifetime's result.
    """
    if not spares:
        most = MOST_REPEATS if mended.same_seed else 1
        return failed.on_the_same_seed() if failed.repeat < most else None
    seeds_decide = mended.spare_seed >= 2 + 2 * mended.same_seed
    if failed.retry or seeds_decide:
        return failed.on_a_spare_seed(run_seed)
    return failed.on_the_same_seed()
