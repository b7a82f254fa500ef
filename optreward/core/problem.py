"""The one operation that everything else is built on: candidates x lifetimes -> fitness."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from optreward.core.dealing import Deal
from optreward.core.estimates import Floats, Integers

TIME_BINS = 100

Arrays = dict[str, NDArray[Any]]
"""Results by name, each indexed [candidate, lifetime, ...]. `fitness` is NaN where the learner
diverged, and `steps` counts the steps simulated. A detailed unit has more."""


@dataclass(frozen=True)
class Unit:
    """Every one of `candidates` (rows of numbers) in every one of `lifetimes`."""

    candidates: NDArray[np.float64]
    purpose: str
    lifetimes: range
    detailed: bool = False
    state: Any = None
    """Where an earlier call left off."""

    def part(self, candidates: NDArray[np.int64], columns: range) -> Self:
        """The unit of some of these candidates, in the lifetimes at these positions."""
        lifetimes = self.lifetimes[columns.start : columns.stop]
        return replace(self, candidates=self.candidates[candidates], lifetimes=lifetimes)


@dataclass(frozen=True)
class Reply:
    """What one call did: results, a unit that continues the work, or both."""

    steps: int
    arrays: Arrays | None = None
    continuation: Any = None


class Runner(Protocol):
    """What executors need: it runs units, and it pickles as plain arrays."""

    def run(self, unit: Any, steps: int) -> Reply:
        """Work for about as long as `steps` steps of a tabular learner take.

        Pure: the same unit always gives the same results.
        """


class Problem(Runner, Protocol):
    """Environments, a learner, a space of rewards and a fitness. Its units are `Unit`s."""

    @property
    def lanes(self) -> int:
        """Units run fastest with a multiple of this many candidates."""

    @property
    def steps(self) -> int:
        """The steps of one lifetime."""

    @property
    def cost(self) -> int:
        """The time that one lifetime takes, in tabular steps, set-up included."""

    def deal(self, purpose: str) -> Deal:
        """Which environment each lifetime gets."""

    def blank(self, unit: Unit) -> Arrays:
        """Zeroed arrays of the shapes that `unit` gives."""


class Counting(Problem, Protocol):
    """A problem whose detailed units give `counts[..., time bin, event]`."""

    def bin_ends(self) -> Integers:
        """The steps taken by the end of each time bin."""

    def fitness(self, counts: Integers) -> Floats:
        """Reduce counts to fitness."""


def bin_ends(steps: int, detailed: bool, bins: int = TIME_BINS) -> Integers:
    bins = min(bins, steps) if detailed else 1
    return np.arange(1, bins + 1) * steps // bins
