"""What every kind of problem provides. `capabilities.py` has what only some do."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.settings import Settings
from optreward.estimation.deals import Deal
from optreward.estimation.intervals import FitnessBounds
from optreward.estimation.settings import FitnessSettings
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.execution.scheduler import Scheduler
from optreward.execution.scheduling import Scheduling
from optreward.execution.spot_check import Relived
from optreward.kinds.words import Words
from optreward.machines.machine import Machine
from optreward.problems.interface import Needs, Problem, wants_wide_rounds
from optreward.rewards.space import Space
from optreward.runs.folder import Folder
from optreward.runs.parts import Parts
from optreward.searches.exhaustive import Survey
from optreward.searches.interface import Method, Search, methods
from optreward.spec.drafts import Draft
from optreward.spec.reader import Presets
from optreward.spec.spec import Spec
from optreward.usercode.dependencies import UserCode
from optreward.usercode.user_functions import UserFunction

DEFAULT_METHOD = "exhaustive"

CHOOSE = "choose"
PLAY_OFF = "play-off"
CONFIRM = "confirm"
"""The purposes of a search's lifetimes, each of which has luck of its own."""


class ControlSearch(NamedTuple):
    """How a control is chosen."""

    problem: Problem
    begin: Callable[[int | None, Mapping[str, Floats]], Search] | None
    """It takes an allowance of lifetimes, and those plainer controls that have been chosen."""
    only: Floats | None = None
    """The one candidate, if there is no choice to make."""
    shares: float = 1
    """Its twelfths of a budget."""
    is_candidate: bool = True
    """Whether it keeps to the spec's learner, and so may win."""
    first_look: int | None = None
    """If set, the search for the best starts from what so many lifetimes choose. It then goes the
    same way when its run is given a higher limit, and reuses its lifetimes."""

    @classmethod
    def among(cls, problem: Problem, method: Method, deal: Deal, candidates: Floats) -> Self:
        if len(candidates) == 1:
            return cls(problem, None, candidates[0])

        def begin(allowance: int | None, _: Mapping[str, Floats]) -> Search:
            affordable = method.lifetimes if allowance is None else allowance // len(candidates)
            if wants_wide_rounds(problem) and affordable >= 2:
                return Survey(candidates, min(method.lifetimes, affordable), deal)
            return method.among(candidates, deal, allowance)

        return cls(problem, begin)


class Experiment:
    """A checked spec with its space of candidates and its problem, which may be made on demand."""

    problem: Problem
    baseline: Floats
    """The terms' values in the reward that a winner has to beat, or all 0 if there is none."""
    has_baseline = True
    has_formulas = False
    """Whether its candidates are written as formulas."""
    needs: Needs | None = None
    """What a lifetime needs, if it must run in a process of its own."""
    may_fail = False
    """If lifetimes may fail, results say which `failed`, and give each one's `training` number."""
    rivals = 32
    """The most runners-up that an explanation scores again."""
    enough_to_choose: int | None = None
    """The lifetimes of a limited run beyond which an explanation may have all that it needs."""
    environments: Mapping[int, str] = {0: ""}
    """Their names by number, in the order of the weights of the problem's deal."""
    parts = Path("parts")
    """Where in a run's folder the results of lifetimes are kept."""

    def __init__(self, spec: Spec, space: Space) -> None:
        self.spec = spec
        self.space = space
        self.search: Method = spec.sections["search"]
        self.stated: FitnessSettings = spec.sections.get("fitness") or FitnessSettings()

    def changed(self, spec: Spec) -> Self:
        """The same problem, under a spec that differs in its search or in the rewards to try."""
        other = copy.copy(self)
        other.spec = spec
        other.search = spec.sections["search"]
        if (reward := spec.sections["reward"]) is not self.spec.sections["reward"]:
            other.space = self.space.with_reward(reward)
        return other

    def identity(self) -> dict[str, Any]:
        """What must be the same for stored results to apply."""
        return self.spec.identity()

    def about(self) -> dict[str, Any]:
        """For reports: sentences on the `domain` and on `fitness`, and any `unit` of fitness."""
        return {}

    def words(self) -> Words:
        """For reports and `show`: its terms, events and so on, each with its meaning."""
        return {}

    def check(self) -> None:
        """Refuse what cannot be run, and warn of what has no effect."""

    def left_to_cpu(self) -> str:
        """What a card has no kernel for, as the subject of a sentence. Empty if it has one."""
        return "The lifetimes of this kind of problem"

    def check_card(self, is_at_hand: bool) -> None:
        """If a card has a kernel for it: refuse what that cannot run, and try any card at hand."""

    def measures(self) -> Sequence[str] | None:
        """The names of `scored[..., measure]` in its results. None if only lifetimes can tell."""
        return []

    def user_function(self) -> UserFunction | None:
        """What is called while lifetimes are scored, so that stored results depend on it."""
        return None

    def user_code(self) -> UserCode | None:
        """Any code of the user's on which results depend in ways that `identity` cannot hold."""
        if function := self.user_function():
            return UserCode(function.home, function.files(), function.definitions)
        return None

    def stored_in(self, run: Path) -> str:
        """What a message calls the results that a folder holds. Empty if it holds none."""
        return "lifetimes" if any((run / Experiment.parts).rglob("*.*")) else ""

    def relived(self) -> Relived | None:
        """How a resume checks stored lifetimes, where the user's code may have changed unseen."""
        function = self.user_function()
        return Relived(function.name, at_least=1) if function else None

    def recorded(self) -> dict[str, Any]:
        """What else run.json keeps."""
        return {}

    def meter(self, steps: int, shown: bool) -> Meter:
        return Meter(self.spec.title, steps, shown)

    def scheduler(self, executor: Executor, folder: Folder, meter: Meter) -> Scheduling:
        relived = None if self.spec.same_results else self.relived()
        parts = Parts(folder.path / self.parts, self.spec.device)
        return Scheduler(executor, parts, meter, relived, self.measures() or ())

    def machines(self, candidates: Mapping[Any, Floats]) -> dict[Any, Sequence[Machine]]:
        """Any `tasks`, the machines `given` to the agent, and those of each named candidate."""
        return {}

    def for_search(self) -> "Experiment":
        """The same, with a space that holds all that its search and its controls may try."""
        return self

    def units(self) -> Floats | None:
        """For each term, the value at which it typically pays as much as the baseline, if known."""
        return None

    @property
    def shifts(self) -> Floats:
        """The constants that controls may add to the baseline on every step. The first is 0."""
        return np.zeros(1)

    def plus_constants(self, constants: Floats) -> Floats:
        """The baseline plus each, with the first combination of the learner's settings."""
        return np.tile(self.space.with_settings(self.baseline[None])[0], (len(constants), 1))

    def controls(self, space: Space) -> dict[str, Floats]:
        """For each control, the candidates among which it is chosen. `baseline` comes last."""
        return {"baseline": space.with_settings(self.baseline[None])}

    def control_searches(self, purpose: str) -> dict[str, ControlSearch]:
        """One for each control."""
        method = self.search
        deal = self.deal(purpose)
        lists = self.controls(self.space.listing(method.choices(self.space)))
        return {
            name: ControlSearch.among(self.problem, method, deal, rows)
            for name, rows in lists.items()
        }

    def as_starts(self, picks: Mapping[str, Floats]) -> Floats:
        """Those of some chosen controls that its search can try, as rows of its space."""
        return np.unique(list(picks.values()), axis=0) if picks else self.space.starts[:0]

    def lined_up(
        self, best: Floats, picks: Mapping[str, Floats]
    ) -> tuple["Experiment", Floats, Floats]:
        """The experiment that confirms a search, and as its rows the best few and the controls.

        It is another one if the winner has terms of its own.
        """
        controls = np.array(list(picks.values())) if picks else best[:0]
        return self, best, controls

    def given_baseline(self) -> Any:
        """The baseline, as a user would give it to `evaluate`."""
        return self.baseline

    def as_baseline(self, candidate: Floats) -> Floats:
        """The baseline's reward, with a candidate's learner."""
        return np.append(self.baseline, candidate[len(self.baseline) :])

    def deal(self, purpose: str) -> Deal:
        """The problem's, with the range of fitness, the goal and the ranking of the spec."""
        deal = self.problem.deal(purpose)
        if self.stated.range:
            fitness_bounds = deal.fitness_bounds or FitnessBounds.between(
                -np.inf, np.inf, len(deal.weights)
            )
            deal = replace(deal, fitness_bounds=fitness_bounds.within(*self.stated.ends))
        return self.search.ranking(replace(deal, goal=self.stated.goal))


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
    defaults = {key: value for key, value in effort.items() if key in kind.model_fields}
    method = draft.parse(kind, "search", defaults)
    located = {
        key: [_located(source, draft.home) for source in sources]
        for key in ("start", "evidence")
        if (sources := getattr(method, key, None))
    }
    return method.model_copy(update=located) if located else method


def _located(source: Any, home: Path) -> Any:
    return str((home / Path(source).expanduser()).resolve()) if isinstance(source, str) else source
