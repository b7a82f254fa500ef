"""A reward is a formula, with optional machines. A candidate's row of numbers says which.

Sums, features of history and the edges of machines are short ways to write one. Each way of
writing has a `RewardRows`, and nothing beyond that knows how a reward was written.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.formulas import trees
from optreward.formulas.trees import AGENT, DOMAIN, Tree
from optreward.formulas.vocabulary import input_names
from optreward.machines.machine import Machine

MACHINE = Tree(DOMAIN, (), "machine")
"""Where a domain has tasks, the input that holds what the agent's machine pays."""
TASK = Tree(DOMAIN, (), "task")
"""The same, for an agent that has the tasks' own machines in place of those of the spec."""


class Whose(Enum):
    """Machines that the spec names."""

    GIVEN = "those of `reward.machines`, which by default are the tasks"
    TASKS = "those of `domain.tasks`"


class Reward(NamedTuple):
    formula: Tree
    machines: Whose | Sequence[Machine] | None = None


class Group(NamedTuple):
    """Candidates whose rewards differ only in their numbers."""

    rows: Integers
    reward: Reward
    constants: Mapping[Any, Floats]  # [row] for each of the formula's
    settings: Floats  # [row, setting of the learner]
    edges: Floats | None = None
    """What each [row, edge] of the machines pays, unless that is what is written on it."""


class RewardRows(Protocol):
    """How to read candidates. It pickles as plain data."""

    @property
    def listed(self) -> Sequence[Tree]:
        """The formulas that are known beforehand."""

    @property
    def spells_formulas(self) -> bool:
        """Whether a row may also hold a formula of its own."""

    @property
    def spells_machines(self) -> bool:
        """Whether a row may hold machines of its own."""

    @property
    def by_part(self) -> bool:
        """Whether users wrote formulas, and so are told what each part of one has paid."""

    def groups(self, candidates: Floats) -> Iterable[Group]: ...


def plus_features(formula: Tree, features: Iterable[str]) -> Tree:
    """With each feature of history added, at a weight that is a constant of the same name."""
    for name in features:
        weighted = trees.apply("*", trees.constant(name), Tree(AGENT, (), name))
        formula = trees.apply("+", formula, weighted)
    return formula


@dataclass(frozen=True)
class SumRows:
    """A row holds the weight of each term and each feature of history, and then the settings."""

    terms: Sequence[str]
    features: Sequence[str] = ()

    spells_formulas = False
    spells_machines = False
    by_part = False

    @cached_property
    def formula(self) -> Tree:
        inputs = input_names({"term": self.terms})
        parts = [
            trees.apply("*", trees.constant(term), Tree(DOMAIN, (), name))
            for term, name in zip(self.terms, inputs, strict=True)
        ]
        return plus_features(trees.sum_of(parts), self.features)

    @property
    def listed(self) -> list[Tree]:
        return [self.formula]

    def groups(self, candidates: Floats) -> list[Group]:
        names = [*self.terms, *self.features]
        weights = dict(zip(names, candidates.T, strict=False))
        rows = np.arange(len(candidates))
        return [Group(rows, Reward(self.formula), weights, candidates[:, len(names) :])]
