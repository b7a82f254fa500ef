"""What every kind of problem provides. `capabilities.py` has what only some do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from optreward.core.dealing import Deal
from optreward.core.estimates import Floats
from optreward.core.intervals import Stakes
from optreward.core.problem import Needs, Problem
from optreward.core.ranges import Ranged
from optreward.core.settings import Settings
from optreward.core.user_functions import Function
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.execution.scheduler import Scheduler, Scheduling
from optreward.rewards.space import Space
from optreward.runs.folder import Folder
from optreward.runs.parts import Parts
from optreward.searches.interface import Method, Search, methods
from optreward.spec.drafts import Draft
from optreward.spec.reading import Presets
from optreward.spec.spec import Spec

DEFAULT_METHOD = "exhaustive"


class Contest(NamedTuple):
    """How a control is chosen."""

    problem: Problem
    begin: Callable[[int | None], Search] | None
    """It takes an allowance of lifetimes."""
    only: Floats | None = None
    """The one candidate, if there is no choice to make."""
    shares: int = 1
    """Its twelfths of a budget."""


class Experiment:
    """A checked spec with its space of candidates and its problem, which may be made on demand."""

    problem: Problem
    baseline: Floats
    """The terms' values in the reward that a winner has to beat, or all 0 if there is none."""
    has_baseline = True
    needs: Needs | None = None
    """What a lifetime needs, if it must run in a process of its own."""
    may_fail = False
    """If lifetimes may fail, results say which `failed`, and give each one's `training` number."""
    rivals = 32
    """The most runners-up that an explanation scores again."""
    environments: Mapping[int, str] = {0: ""}
    """Their names by number, in the order of the weights of the problem's deal."""
    parts = Path("parts")
    """Where in a run's folder the results of lifetimes are kept."""

    def __init__(self, spec: Spec, space: Space) -> None:
        self.spec, self.space = spec, space
        self.search: Method = spec.sections["search"]
        self.stated: Ranged = spec.sections.get("fitness") or Ranged()

    def identity(self) -> dict[str, Any]:
        """What must be the same for stored results to apply."""
        return self.spec.identity()

    def about(self) -> dict[str, Any]:
        """For reports: sentences on the `domain` and on `fitness`, and any `unit` of fitness."""
        return {}

    def check(self) -> None:
        """Refuse what cannot be run, and warn of what has no effect."""

    def user_function(self) -> Function | None:
        """What is called while lifetimes are scored, so that stored results depend on it."""
        return None

    def code(self, run: Path | None) -> dict[str, Any]:
        """What run.json keeps of a user's code. It may refuse a `run` that other code began."""
        function = self.user_function()
        return {"files": function.files() if function else {}}

    def meter(self, steps: int, shown: bool) -> Meter:
        return Meter(self.spec.title, steps, shown)

    def scheduler(self, executor: Executor, folder: Folder, meter: Meter) -> Scheduling:
        function = self.user_function()
        parts = Parts(folder.path / self.parts)
        return Scheduler(executor, parts, meter, function.name if function else "")

    def for_search(self) -> "Experiment":
        """The same, with a space that holds all that its search and its controls may try."""
        return self

    def controls(self, space: Space) -> dict[str, Floats]:
        """For each control, the candidates among which it is chosen. `baseline` comes last."""
        return {"baseline": space.with_settings(self.baseline[None])}

    def contests(self, purpose: str) -> dict[str, Contest]:
        """One for each control."""
        method, deal = self.search, self.deal(purpose)
        lists = self.controls(self.space.listing(method.choices(self.space)))
        return {
            name: Contest(self.problem, partial(method.among, own, deal))
            if len(own) > 1
            else Contest(self.problem, None, own[0])
            for name, own in lists.items()
        }

    def beside(self, winner: Floats, controls: Floats) -> Floats:
        """The chosen controls, as they are to be confirmed beside this winner."""
        return controls

    def lined_up(
        self, best: Floats, picks: Mapping[str, Floats]
    ) -> tuple["Experiment", Floats, Floats]:
        """The experiment that confirms a search, and as its rows the best few and the controls.

        It is another one if the winner has terms of its own.
        """
        controls = np.array(list(picks.values())) if picks else best[:0]
        return self, best, self.beside(best[0], controls)

    def given_baseline(self) -> Any:
        """The baseline, as a user would give it to `evaluate`."""
        return self.baseline

    def as_baseline(self, candidate: Floats) -> Floats:
        """The baseline's reward, with a candidate's learner."""
        return np.append(self.baseline, candidate[len(self.baseline) :])

    def deal(self, purpose: str) -> Deal:
        """The problem's, with the range of fitness and the ranking that the spec gives."""
        deal = self.problem.deal(purpose)
        if self.stated.range:
            stakes = deal.stakes or Stakes.between(-np.inf, np.inf, len(deal.weights))
            deal = replace(deal, stakes=stakes.within(*self.stated.ends))
        return self.search.ranking(deal)


@dataclass(frozen=True)
class Kind:
    """How specs of one kind are recognised and checked."""

    sections: Mapping[str, type[Settings]]
    """Those that only it has, or has in its own way, each with the class of its usual keys."""
    claims: Callable[[Draft], bool]
    resolve: Callable[[Draft], Experiment]
    domains: Callable[[], Sequence[str]] = list
    """What `domain.name` may be."""
    presets: Callable[[], Presets] = dict
    learners: Mapping[str, Mapping[str, type[Settings]]] = field(default_factory=dict)
    """By the words that say where they apply, the learners that `learner.name` may name."""


def method_of(draft: Draft, effort: Mapping[str, Any] = {}) -> Method:
    """The `[search]` section, with a kind's defaults for the effort that a search takes."""
    kind = draft.named(methods(), "search", "method", effort.get("method", DEFAULT_METHOD))
    own = {key: value for key, value in effort.items() if key in kind.model_fields}
    method = draft.parse(kind, "search", own)
    if starts := getattr(method, "start", None):
        found = [
            str((draft.home / Path(s).expanduser()).resolve()) if isinstance(s, str) else s
            for s in starts
        ]
        return method.model_copy(update={"start": found})
    return method
