"""A spec made ready for `search` and `evaluate`: its problem, and what is known of its domain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from optreward.api.driver import Driver
from optreward.api.running import Options, finish, running
from optreward.api.spec import Spec
from optreward.core.dealing import Deal
from optreward.core.errors import InputError, refuse_past
from optreward.core.estimates import Floats
from optreward.core.problem import Arrays, Counting
from optreward.core.user_code import Function
from optreward.domains.ceiling import Ceiling
from optreward.rewards.space import Space
from optreward.runs import Run
from optreward.runs.folder import Folder
from optreward.runs.parts import Parts

MAX_STEPS = 10**16  # a year on 1,000 cores


class Study(ABC):
    parts = Path("parts")
    """Where in the run's folder the results of lifetimes are kept."""

    def __init__(self, spec: Spec, problem: Counting, environments: Mapping[int, str]) -> None:
        self.spec, self.problem, self.environments = spec, problem, environments
        self.allowance = spec.search.budget and spec.search.budget // problem.steps
        """The lifetimes that the budget pays for."""

    @property
    def events(self) -> Sequence[str]:
        return self.spec.domain.events

    @property
    def fitness_based(self) -> Floats:
        return self.spec.fitness_based

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What must be the same for stored results to apply."""

    @property
    def user_function(self) -> Function | None:
        """Any code of the user's that is called while lifetimes are scored."""
        return None

    @abstractmethod
    def check(self) -> None:
        """Refuse what cannot be run, and warn of what has no effect."""

    @abstractmethod
    def ceiling(self) -> Ceiling: ...

    def deal(self, purpose: str) -> Deal:
        """The problem's, ranking candidates as the spec says."""
        return self.spec.search.ranking(self.problem.deal(purpose))

    def baselines(self, space: Space) -> dict[str, Floats]:
        """The candidates among which each is chosen. `baseline` is the last."""
        return {"baseline": space.with_settings(self.fitness_based[None])}

    def with_controls(self) -> "Study":
        """The study in which a search can express all its `baselines`."""
        return self

    def as_baseline(self, candidate: Floats) -> Floats:
        """The fitness-based reward, with a candidate's learner."""
        return np.append(self.fitness_based, candidate[len(self.fitness_based) :])

    def settled(self, winner: Floats) -> tuple["Study", Callable[[Floats], Floats]]:
        """The study in which a winner is confirmed, and how candidates carry over to it."""
        return self, lambda candidate: candidate

    def keep(self, folder: Folder, names: Sequence[Any], candidates: Floats) -> None:
        """Write whatever else belongs to the finalists."""
        return

    def elsewhere(self) -> "Study | None":
        """The study of the domain's other environments, if it has any."""
        return None

    def incentives(self, candidate: Floats) -> dict[str, Any] | None:
        """How the policy that a candidate makes optimal compares with the fitness-based one's."""
        return None

    def policies(
        self, names: Sequence[Any], candidates: Floats, purpose: str, detail: Arrays
    ) -> list[dict[str, Any]]:
        """Drawings of what the finalists' agents learned."""
        return []

    def affords(self, driver: Driver, lifetimes: int) -> bool:
        return self.allowance is None or driver.lifetimes + lifetimes <= self.allowance

    @contextmanager
    def running(
        self, command: str, lifetimes: int, options: Options, identity: Mapping[str, str] = {}
    ) -> Iterator[tuple[Folder, Driver]]:
        """Claim the folder and start the workers, for a run of about so many lifetimes."""
        budget, steps = self.spec.search.budget, lifetimes * self.problem.steps
        mend = "Score fewer candidates, or fewer or shorter lifetimes"
        refuse_past(MAX_STEPS, steps, "The steps of this run", f"{mend}.")
        self.check()
        search = self.spec.search
        fewest = min(search.lifetimes, search.confirm if command == "search" else search.lifetimes)
        if search.rank_by == "worst-environment" and fewest < (needed := self.deal(command).round):
            raise InputError(
                f"{fewest:,} lifetimes cannot find the worst of {len(self.environments):,} "
                f"environments: it takes {needed:,} to meet them all. Raise search.lifetimes and "
                "search.confirm to several times that."
            )
        if budget is not None:
            refuse_past(budget, steps, "The steps of this run", f"{mend}, or raise search.budget.")
        weights = self.problem.deal(command).weights.tolist()
        function = self.user_function
        facts = {
            "files": function.files() if function else {},
            "identity": {**self.identity(), **identity},
            "terms": self.spec.space.terms,
            "environments": [
                {"number": number, "name": name, "weight": weight}
                for (number, name), weight in zip(self.environments.items(), weights, strict=True)
            ],
        }
        with running(command, self.spec, facts, steps, options) as (folder, executor, meter):
            parts = Parts(folder.path / self.parts)
            try:
                trusts = function.name if function else ""
                yield folder, Driver(self.problem, executor, parts, meter, trusts)
            finally:
                parts.flush()

    def finish(self, folder: Folder, driver: Driver, summary: Mapping[str, Any]) -> Run:
        top = self.ceiling()
        driver.parts.flush()
        ending = {"ceiling": top.value, "ceiling_reason": top.reason, "steps": driver.steps}
        return finish(folder, {**summary, **ending})
