"""What every kind of problem provides. `capabilities.py` has what only some do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from optreward.core.dealing import Deal
from optreward.core.estimates import Floats
from optreward.core.problem import Problem
from optreward.core.settings import Settings
from optreward.rewards.space import Space
from optreward.searches.interface import Method, methods
from optreward.spec.drafts import Draft
from optreward.spec.reading import Presets
from optreward.spec.spec import Spec

DEFAULT_METHOD = "exhaustive"


class Experiment:
    """A checked spec with its space of candidates and its problem, which may be made on demand."""

    problem: Problem
    baseline: Floats
    """The terms' values in the reward that a winner has to beat."""
    environments: Mapping[int, str] = {0: ""}
    """Their names by number, in the order of the weights of the problem's deal."""
    parts = Path("parts")
    """Where in a run's folder the results of lifetimes are kept."""

    def __init__(self, spec: Spec, space: Space) -> None:
        self.spec, self.space = spec, space
        self.search: Method = spec.sections["search"]

    def identity(self) -> dict[str, Any]:
        """What must be the same for stored results to apply."""
        return self.spec.identity()

    def check(self) -> None:
        """Refuse what cannot be run, and warn of what has no effect."""

    def for_search(self) -> "Experiment":
        """The same, with a space that holds all that its search and its controls may try."""
        return self

    def controls(self, space: Space) -> dict[str, Floats]:
        """For each control, the candidates among which it is chosen. `baseline` comes last."""
        return {"baseline": space.with_settings(self.baseline[None])}

    def as_baseline(self, candidate: Floats) -> Floats:
        """The baseline's reward, with a candidate's learner."""
        return np.append(self.baseline, candidate[len(self.baseline) :])

    def deal(self, purpose: str) -> Deal:
        """The problem's, ranking candidates as the spec says."""
        return self.search.ranking(self.problem.deal(purpose))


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
    return draft.parse(kind, "search", effort)
