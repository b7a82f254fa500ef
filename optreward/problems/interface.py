"""The one operation that everything else is built on: candidates x lifetimes -> fitness."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Integers
from optreward.core.devices import CardWork, Width
from optreward.problems.pieces import Progress

if TYPE_CHECKING:  # It would bring Numba into every worker process.
    from optreward.estimation.deals import Deal
    from optreward.usercode.journal import Usage

TIME_BINS = 100
CALL_STEPS = 200_000_000  # of a tabular learner: under a second


@dataclass(frozen=True)
class Unit:
    """Every one of `candidates` (rows of numbers) in every one of `lifetimes`."""

    candidates: NDArray[np.float64]
    purpose: str
    lifetimes: range
    detailed: bool = False
    state: Any = None
    """Where an earlier call left off."""
    variant: str = ""
    """Keeps its stored results apart from those of another problem with the same purpose."""
    measured: bool = False
    """Whether it must give `scored[..., measure]`, as a detailed unit does anyway."""

    @property
    def label(self) -> str:
        """What its results are stored under."""
        if self.measured and not self.detailed:
            return f"{self.purpose}{self.variant} with measures"
        return self.purpose + self.variant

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
    result: Any = None
    """What a `Job` gave."""
    lost: str = ""
    """Why a `Job` gave nothing by its own fault: it ran out of time or memory."""
    interrupted: str = ""
    """Why it gave nothing by no fault of its own, and may be run again: a worker was lost."""
    part: bytes | None = None
    """The same results as the file that stores them, where the worker has made that."""
    to_store: tuple[Unit, Arrays] | None = None
    """Other results that are to be stored in their place. The worker makes that file."""
    usage: "Usage | None" = None
    """What the work did with files, if it ran in a process of its own."""
    card_work: CardWork = field(default_factory=CardWork)


def reply_to(unit: Unit, progress: Progress) -> Reply:
    if progress.arrays is None:
        return Reply(progress.steps, continuation=replace(unit, state=progress.state))
    return Reply(progress.steps, progress.arrays)


LOG = "output.log"


@dataclass(frozen=True)
class Job:
    """A unit that runs a user's program, which may print, write files, crash or hang."""

    work: Any
    folder: Path
    """An empty one on the driver's disk, for its `LOG` and its files."""


class Needs(NamedTuple):
    """What each unit needs, where units must run in processes of their own."""

    cores: int = 1
    gpus: float | None = None
    """With 0 a unit sees none of the machine's. With None it sees them all, and has no claim."""
    timeout: float | None = None
    is_job: bool = False
    """Whether units are `Job`s. Those are long, so none waits in line for a worker that is busy."""
    slurm: Mapping[str, Any] | None = None
    """If each is to be a SLURM job, sbatch's options by their long names."""


class Runner(Protocol):
    """What executors need: it runs units, and it pickles as plain data.

    In a process of its own, its `prepare(scratch)` is called first if it has one, with a folder
    that lasts as long as that process. If its units are `Job`s, its `make_ready()` is called before
    each. No time limit applies to those calls.
    """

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

    def deal(self, purpose: str) -> "Deal":
        """Which environment each lifetime gets."""

    def blank(self, unit: Unit) -> Arrays:
        """Zeroed arrays of the shapes that `unit` gives."""


def width_of(problem: Problem) -> Width | None:
    """The `width` of a problem whose lifetimes a card lives."""
    return getattr(problem, "width", None)


def wants_wide_rounds(problem: Problem) -> bool:
    """Whether a round of a few lifetimes takes as long as one of hundreds."""
    return getattr(problem, "wants_wide_rounds", False)


def run_whole(runner: Runner, unit: Unit) -> Arrays:
    """A unit's results, worked out in this thread, in calls that are short enough for Ctrl-C."""
    reply = runner.run(unit, CALL_STEPS)
    while reply.arrays is None:
        reply = runner.run(reply.continuation, CALL_STEPS)
    return reply.arrays


def bin_ends(steps: int, detailed: bool, bins: int = TIME_BINS) -> Integers:
    bins = min(bins, steps) if detailed else 1
    return np.arange(1, bins + 1) * steps // bins


def gaps(known: NDArray[np.bool_]) -> Iterator[tuple[Integers, range]]:
    """Blocks of candidates x lifetimes that cover exactly the cells not known."""
    changes = np.flatnonzero((known[:, 1:] != known[:, :-1]).any(axis=0)) + 1
    for left, right in itertools.pairwise([0, *changes.tolist(), known.shape[1]]):
        if left < right and len(rows := np.flatnonzero(~known[:, left])):
            yield rows, range(left, right)
