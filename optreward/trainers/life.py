"""One lifetime: what its trainer is given, and what comes of it."""

import bisect
import math
import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from optreward.core.errors import InputError, quote
from optreward.estimation.samples import MAX_AMOUNT
from optreward.interop.given_reward import FormulaReward, text_of_reward, unpacked
from optreward.interop.ledger import StepLedger

MAX_POINTS = 1000  # kept of a curve
MAX_NUMBERS = 100  # kept of a result


class Bar(NamedTuple):
    """From each of these steps on, a lifetime is hopeless if its best so far is below its level."""

    steps: Sequence[float] = ()
    levels: Sequence[float] = ()

    def at(self, step: float) -> float:
        place = bisect.bisect_right(self.steps, step)
        return self.levels[place - 1] if place else -math.inf


class Hopeless(BaseException):
    """Ends a lifetime early. It is no `Exception`, so that trainers let it pass."""


@dataclass
class Life:
    """What a trainer is given for one lifetime. Making one seeds the global generators."""

    reward: dict[str, float]
    """The value of each term, or of each constant of a formula. `Rewarded` pays either. When you
    make a `Life`, this may also be a formula's text, a run or one of its candidates."""
    learner: dict[str, Any] = field(default_factory=dict)
    """The value of each key under [learner]."""
    seed: int = 0
    """It is below 2^31, and the same for every candidate in a lifetime."""
    steps: int = 100_000
    """The spec's `lifetime.steps`."""
    folder: Path = Path()
    """A folder for this lifetime's own files, which is kept with the run."""

    def __post_init__(self) -> None:
        self.reward = unpacked(self.reward)
        if isinstance(self.reward, FormulaReward):
            self.reward = self.reward.copy()
            self.reward.steps = self.steps
            self.reward.ledger = self.reward.ledger or StepLedger()
        self._begin_curve()
        seed_generators(self.seed)

    @property
    def formula(self) -> str:
        """The reward as a formula with its numbers, for a trainer that pays it by other means."""
        if isinstance(self.reward, FormulaReward) and self.reward.ledger:
            self.reward.ledger.note_use()
        return text_of_reward(self.reward)

    @classmethod
    def planned(cls, candidate: Mapping[str, Any], seed: int, steps: int) -> Self:
        """One that another process will live, so the generators of this one are left alone."""
        life = object.__new__(cls)
        life.reward = candidate["reward"]
        if "formula" in candidate:
            life.reward = FormulaReward(candidate["reward"], candidate["formula"], steps=steps)
        life.learner = candidate["learner"]
        life.seed = seed
        life.steps = steps
        life._begin_curve()
        return life

    def _begin_curve(self) -> None:
        self.curve: list[tuple[float, float]] = []
        self.bar = Bar()
        self._best = -math.inf

    def report(self, step: Any, fitness: Any) -> None:
        """Add a point to the learning curve. With `trainer.stop_early`, this may end the life."""
        x = number(step)
        y = number(fitness)
        if x is None or y is None:
            raise InputError(
                f"The trainer reported the step {quote(step)} and the fitness {quote(fitness)}. "
                "Both should be numbers."
            )
        if math.isfinite(x) and math.isfinite(y):
            self.curve.append((x, y))
            self._best = max(self._best, y)
            if self._best < self.bar.at(x):
                raise Hopeless

    def thinned_curve(self) -> list[tuple[float, float]]:
        """In order of steps, and with its last point."""
        curve = sorted(dict(self.curve).items())
        stride = max(1, math.ceil(len(curve) / MAX_POINTS))
        first = (len(curve) - 1) % stride
        return curve[first::stride]


def seed_generators(seed: int) -> None:
    """Python's, NumPy's and, if it has been imported, PyTorch's."""
    seed = int(seed) % 2**32
    random.seed(seed)
    np.random.seed(seed)
    if manual_seed := getattr(sys.modules.get("torch"), "manual_seed", None):
        manual_seed(seed)


@dataclass
class TrainingOutcome:
    """It has a fitness, or says why not."""

    fitness: float | None = None
    numbers: dict[str, float] = field(default_factory=dict)
    curve: list[tuple[float, float]] = field(default_factory=list)
    stopped: bool = False
    failure: str = ""
    """The cause, in one line."""
    traceback: str = ""
    misused: bool = False
    """Whether the failure shows that the trainer does not fit the spec."""
    seconds: float = 0.0


def number(value: Any) -> float | None:
    """Also of an array or a tensor with one element."""
    try:
        value = value.item() if hasattr(value, "item") else value
        return None if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None


def outcome_of(result: Any) -> TrainingOutcome:
    """From a trainer's result: the fitness, or a mapping with "fitness" and other numbers."""
    others = dict(result) if isinstance(result, Mapping) else {"fitness": result}
    fitness = number(others.pop("fitness", None))
    if fitness is None:
        raise InputError(
            f"The trainer's result is {quote(result)}, which is not a number. It should be the "
            'fitness, or a mapping with the key "fitness".'
        )
    if not abs(fitness) < MAX_AMOUNT:
        return TrainingOutcome(failure=f"its fitness was {fitness}")
    numbers = {str(key): number(value) for key, value in others.items()}
    largest = sys.float_info.max  # It stands for infinity, which must still break a limit.
    kept = [
        (key, min(max(x, -largest), largest))
        for key, x in numbers.items()
        if x is not None and not math.isnan(x)
    ]
    return TrainingOutcome(fitness, dict(kept[:MAX_NUMBERS]))
