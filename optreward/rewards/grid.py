"""A grid of candidates that is never held whole. Each has a number, from which it is made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optreward.core.arrays import Flags, Floats, Integers
from optreward.rewards.order import OrderCondition


@dataclass(frozen=True)
class Grid:
    """The last group of terms varies faster than the others, and the settings fastest."""

    groups: Sequence[Sequence[int]]
    values: Sequence[Sequence[float]]
    """For each group of tied terms."""
    settings: Floats
    """A candidate for each combination of the learner's settings, with any values for its terms."""
    order: Sequence[OrderCondition] = ()

    @property
    def size(self) -> int:
        """With those that `order` rules out."""
        return math.prod(map(len, self.values)) * len(self.settings)

    def candidates(self, numbers: Integers) -> Floats:
        numbers, combinations = np.divmod(numbers, len(self.settings))
        candidates = self.settings[combinations]
        for group, values in zip(reversed(self.groups), reversed(self.values), strict=True):
            numbers, places = np.divmod(numbers, len(values))
            candidates[:, group] = np.take(values, places)[:, None]
        return candidates

    def allows(self, candidates: Floats) -> Flags:
        return meet(self.order, candidates)


def meet(order: Sequence[OrderCondition], rewards: Floats) -> Flags:
    """Which rewards meet every condition."""
    allowed = np.ones(len(rewards), np.bool_)
    for condition in order:
        allowed &= condition.holds(rewards)
    return allowed


@dataclass(frozen=True)
class Shuffled:
    """A grid in an order of which any stretch is spread over all of it.

    The candidate at a *place* has the number `start + place * stride`, modulo the size.
    """

    grid: Grid
    start: int
    stride: int

    @classmethod
    def of(cls, grid: Grid, rng: np.random.Generator) -> "Shuffled":
        """Steps of the golden ratio leave the most even gaps."""
        stride = int(grid.size * (math.sqrt(5) - 1) / 2)
        while math.gcd(stride, grid.size) != 1:
            stride += 1
        return cls(grid, int(rng.integers(grid.size)), stride)

    def candidates(self, places: Integers) -> Floats:
        return self.grid.candidates((self.start + places * self.stride) % self.grid.size)

    def allowed(self, places: Integers) -> Integers:
        """Those of these places that exist, and whose candidates meet the grid's order."""
        places = places[places < self.grid.size]
        return places[self.grid.allows(self.candidates(places))] if self.grid.order else places
