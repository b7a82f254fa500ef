"""What only some experiments can do. Workflows ask with `isinstance`, and never for a kind."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import pandas as pd

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.core.sketches import Sketch
from optreward.ecology.replicates import Replicates
from optreward.kinds.interface import Experiment
from optreward.machines.machine import Machine
from optreward.planning.ceiling import Ceiling
from optreward.problems.interface import Problem
from optreward.rewards.space import Evidence


@runtime_checkable
class HasCeiling(Protocol):
    def ceiling(self) -> Ceiling: ...


@runtime_checkable
class CountsEvents(Protocol):
    """Its problem's detailed units give `counts[..., time bin, event]`."""

    def events(self) -> Sequence[str]: ...

    def curves(self, counts: Integers) -> tuple[Integers, Floats]:
        """The steps taken by the end of each time bin, and the fitness gained in each."""


class Earnings(NamedTuple):
    by_term: Mapping[str, Floats | None]
    """What each term paid a candidate in each of its lifetimes, if that is known."""
    across: Floats | None
    """What its reward would have paid in all, in each [candidate, lifetime]."""


@runtime_checkable
class Diagnosed(Protocol):
    """Its detailed units give, over the steps that fitness counts, each event's count as
    `scored[..., event]`, and each term's sum followed by the number of steps as `amounts`."""

    def judge(
        self, candidates: Floats, detail: Arrays, means: Floats, trailed: Sequence[int | None]
    ) -> list[dict[str, Any]]:
        """For each, any `optimal_fitness`, `cause` and `temptation`, or why it is `unsolved`.

        `trailed` has the place of the fittest candidate that each is shown to trail, if any.
        """

    def earnings(self, candidate: Floats, row: int, detail: Arrays) -> Earnings:
        """Of the candidate in this row of the results."""


@runtime_checkable
class HasPolicies(Protocol):
    def incentives(self, candidate: Floats) -> dict[str, Any] | None:
        """How the policy that a candidate makes optimal compares with the baseline's."""

    def policies(
        self, names: Sequence[Any], candidates: Floats, purpose: str, detail: Arrays
    ) -> list[dict[str, Any]]:
        """Drawings of what the finalists' agents learned."""


@runtime_checkable
class HasOtherEnvironments(Protocol):
    def elsewhere(self) -> Experiment | None:
        """The same in the environments that the spec leaves out, if it does."""


@runtime_checkable
class AddsConstants(Protocol):
    def with_shift(self) -> Experiment:
        """The same, in which a candidate has a `reward_shift` to add to every step's reward."""


@runtime_checkable
class HasMachines(Protocol):
    def machines(self, candidates: Mapping[Any, Floats]) -> dict[Any, Sequence[Machine]]:
        """The `tasks`, the machines `given` to the agent, and those of each named candidate."""


@runtime_checkable
class Enumerated(Protocol):
    def solve(self) -> pd.DataFrame: ...


@runtime_checkable
class TrainsPolicies(Protocol):
    def training(self) -> Problem:
        """Its problem, whose units of one candidate also give what the agents have learned."""

    def trained(self, candidate: Floats, results: Arrays) -> Arrays:
        """The arrays of a `Policy`, from the results of one such lifetime."""


class Film(Protocol):
    """One lifetime, to be watched."""

    steps: pd.DataFrame
    """Its history."""

    def pictures(self, shown: pd.DataFrame) -> Iterator[Sketch]:
        """Of the state that each of some of its steps reached."""


@runtime_checkable
class Retold(Protocol):
    """A lifetime can be lived again step by step, by our learner or by a user's."""

    def history(self, candidate: Floats, purpose: str, lifetime: int) -> pd.DataFrame: ...

    def happenings(self) -> Sequence[str]:
        """The domain's events."""

    def history_bytes(self) -> int:
        """About how much memory a history takes."""

    def film(self, candidate: Floats, purpose: str, lifetime: int) -> Film: ...

    def as_gymnasium(self, candidate: Floats, environment: int, render_mode: str | None) -> Any:
        """`environment` is a place in the experiment's `environments`."""


@runtime_checkable
class TakesEvidence(Protocol):
    def take_evidence(self, evidence: Evidence, digest: str) -> None:
        """Its search is to learn from these, and its own lifetimes must have other luck."""


@runtime_checkable
class TrainedByHand(Protocol):
    def hand_out(self, most: int | None) -> None:
        """Have its run raise `Waiting` with so many trainings, where it needs their results."""


@runtime_checkable
class Evolves(Protocol):
    def worlds(self, **changes: Any) -> Replicates:
        """What `evolve` runs, with any changes to what `[evolution]` records."""

    def check_worlds(self, paid: bool = True) -> None:
        """Agents are `paid` by the spec's own rewards, unless they are contenders."""
