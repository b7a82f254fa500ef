"""A dry run: a command checks all its input as usual, and gives its cost in place of starting."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

from optreward.core.devices import CPU, CUDA
from optreward.core.guesses import NOTHING, Guess

PATIENCE = 3.0  # seconds that the timings of one plan may take

REPORT = Guess.within(3, 300_000)
"""The bytes of a report, and of a run's other small files."""


@dataclass(frozen=True)
class Cost:
    lifetimes: Guess
    steps: Guess
    core_seconds: Guess | None
    """None where only a training could tell, or a card that is not at hand."""
    disk_bytes: Guess
    most_cores: int
    notes: tuple[str, ...] = ()
    """Sentences on what is a guess."""
    device: str = CPU
    """That whose seconds `core_seconds` are."""

    @staticmethod
    def of_all(costs: Iterable["Cost"]) -> "Cost":
        """Of runs that follow one another."""
        costs = list(costs)
        timed = [cost.core_seconds for cost in costs if cost.core_seconds]
        return Cost(
            lifetimes=sum((cost.lifetimes for cost in costs), NOTHING),
            steps=sum((cost.steps for cost in costs), NOTHING),
            core_seconds=sum(timed, NOTHING) if len(timed) == len(costs) else None,
            disk_bytes=sum((cost.disk_bytes for cost in costs), NOTHING),
            most_cores=max((cost.most_cores for cost in costs), default=1),
            notes=tuple(dict.fromkeys(note for cost in costs for note in cost.notes)),
            device=CUDA if any(cost.device == CUDA for cost in costs) else CPU,
        )

    def widened(self, times: float) -> "Cost":
        """Of a run with so many times the worlds."""
        return replace(
            self,
            lifetimes=self.lifetimes * times,
            steps=self.steps * times,
            core_seconds=self.core_seconds and self.core_seconds * times,
            disk_bytes=self.disk_bytes * times,
            most_cores=round(self.most_cores * times),
        )

    def noting(self, *notes: str) -> "Cost":
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class DryRun:
    seconds: float
    """That its timing may take."""
    resumed: Path | None
    """The folder, if it holds this run already."""


Costing = Callable[[DryRun], Cost]


class _Costed(BaseException):
    def __init__(self, cost: Cost) -> None:
        self.cost = cost


_seconds: ContextVar[float | None] = ContextVar("seconds for a dry run's timing", default=None)


def cost_of(command: Callable[[], object], seconds: float = PATIENCE) -> Cost:
    token = _seconds.set(seconds)
    try:
        command()
    except _Costed as costed:
        return costed.cost
    finally:
        _seconds.reset(token)
    raise AssertionError("Every command that makes a run calls stop_if_dry first.")


def is_dry() -> bool:
    return _seconds.get() is not None


def stop_if_dry(costing: Costing, resumed: Path | None) -> None:
    """A command calls this once its input is checked, and before it writes anything."""
    seconds = _seconds.get()
    if seconds is None:
        return
    _seconds.set(None)  # Working out a cost may take small runs of its own.
    cost = costing(DryRun(seconds, resumed))
    if resumed:
        cost = cost.noting("This is the whole cost, with what --out has done already.")
    raise _Costed(cost)
