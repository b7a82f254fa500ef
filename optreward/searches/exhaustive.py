"""Every candidate of a grid, on the same lifetimes."""

from collections.abc import Iterator

import numpy as np

from optreward.core.estimates import Deal, Estimates, Floats
from optreward.rewards.space import Space
from optreward.searches.interface import Batch, Method, Scores, Search, by_mean

BATCH_LIFETIMES = 1 << 18  # bounds the memory of a batch, whatever the size of the grid


def batches(candidates: Floats, lifetimes: range) -> Iterator[Batch]:
    """Split `candidates` into batches of a power of two, which fill the lanes."""
    size = 1 << (max(1, BATCH_LIFETIMES // len(lifetimes)).bit_length() - 1)
    for first in range(0, len(candidates), size):
        yield Batch(candidates[first : first + size], lifetimes)


class Sweep:
    """Scores a fixed list of candidates in one round."""

    def __init__(self, candidates: Floats, lifetimes: int, deal: Deal) -> None:
        self.candidates, self.lifetimes, self.deal = candidates, lifetimes, deal
        self.planned = len(candidates) * lifetimes
        self.told: list[Estimates] = []

    def ask(self) -> Iterator[Batch]:
        return iter(()) if self.told else batches(self.candidates, range(self.lifetimes))

    def tell(self, batch: Batch, fitness: Floats) -> None:
        self.told.append(self.deal.estimate(fitness))

    def scores(self) -> Scores:
        estimates = Estimates(*map(np.concatenate, zip(*self.told, strict=True)))
        return Scores(self.candidates, estimates, by_mean(estimates))


class Exhaustive(Method):
    method: str = "exhaustive"

    def start(self, space: Space, deal: Deal) -> Search:
        return Sweep(space.grid, self.lifetimes, deal)
