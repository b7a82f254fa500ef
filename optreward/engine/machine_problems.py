"""Problems in which agents learn from reward machines.

A candidate is a value for each edge, the learner's settings, and its owner: a number that says
which machines those edges belong to.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.domains.histories import Columns
from optreward.domains.product import Product, cross
from optreward.domains.tables import Tables
from optreward.engine.groups import run_in_groups
from optreward.engine.interface import Rules
from optreward.engine.problem import TabularProblem
from optreward.estimation.deals import Deal
from optreward.machines.wiring import wire
from optreward.problems.interface import Reply, Unit
from optreward.rewards.blueprint import Blueprint
from optreward.rewards.machine_space import EVOLVED, TASKS, owners, shifts

SET_UP = 12  # tabular steps that an outcome of a cross product takes to build


class MachineProblem(TabularProblem):
    """All its candidates have the same machines."""

    def __init__(self, product: Product, rules: Rules) -> None:
        super().__init__(product, rules)
        self.wiring, self.modes, self.outcomes = product.wiring, product.modes, len(product.kind)
        self.situation, self.machine_state = product.situation, product.machine_state
        self.own_terms = len(product.wiring.values)
        self.cost += 16 * product.wiring.edge.size

    def pays(self, candidates: Floats) -> Floats:
        settings, values = self.settings(candidates), candidates[:, : self.own_terms]
        return self.wiring.pays(values, settings["shaping"], settings["gamma"])

    def paid(self, candidates: Floats) -> Floats:
        return np.ascontiguousarray(self.pays(candidates)[:, self.situation, self.machine_state])

    def amounts(self, times: Floats, candidates: Floats, found: Arrays) -> Floats:
        at = self.situation, self.machine_state
        edge, sums = self.wiring.edge[at], times * self.wiring.amount[at]
        return np.stack([sums[..., edge == own].sum(-1) for own in range(self.own_terms)], axis=-1)

    def _columns(self, steps: NDArray[np.void]) -> Columns:
        columns, own = super()._columns(steps), self.machine_state[steps["kind"]]
        states = {name: columns[name] // len(self.modes) for name in ("state", "next_state")}
        machines = {"task": self.wiring.task[own] + 1, "machine_state": self.wiring.number[own]}
        return columns | states | machines


@dataclass(frozen=True)
class MixedMachines:
    """Its candidates have the `given` machines, the tasks' `own`, or ones that they spell out."""

    own: MachineProblem
    given: MachineProblem
    blueprint: Blueprint | None = None
    tables: Tables | None = None
    """Of the domain alone, for the machines that are spelt out."""

    @property
    def lanes(self) -> int:
        return 1 if self.blueprint else self.given.lanes

    @property
    def steps(self) -> int:
        return self.own.steps

    @property
    def cost(self) -> int:
        building = SET_UP * self.own.outcomes if self.blueprint else 0
        return max(self.own.cost, self.given.cost) + building

    def deal(self, purpose: str) -> Deal:
        return self.own.deal(purpose)

    def bin_ends(self) -> Integers:
        return self.own.bin_ends()

    def fitness(self, counts: Integers) -> Floats:
        return self.own.fitness(counts)

    def blank(self, unit: Unit) -> Arrays:
        arrays = max(self.own, self.given, key=lambda problem: problem.observations).blank(unit)
        arrays.pop("weights", None)  # They would be of different terms.
        if unit.detailed:
            arrays["amounts"] = self.given.blank(unit)["amounts"]
        return arrays

    def history(self, unit: Unit) -> Columns:
        problem, candidates = self._member(unit.candidates)
        return problem.history(replace(unit, candidates=candidates))

    def run(self, unit: Unit, steps: int) -> Reply:
        def run_group(group: Unit, steps: int) -> Reply:
            problem, candidates = self._member(group.candidates)
            reply = problem.run(replace(group, candidates=candidates), steps)
            if reply.arrays and problem is not self.given:
                reply.arrays.pop("amounts", None)  # They are of other terms.
            return reply

        groups = list(self._groups(unit.candidates))
        return run_in_groups(run_group, groups, self.blank(unit), unit, steps, self.given.effort)

    def _groups(self, candidates: Floats) -> Iterator[NDArray[Any]]:
        for key in np.unique(owners(candidates)):
            rows = np.flatnonzero(owners(candidates) == key)
            yield from rows[:, None] if key == EVOLVED else [rows]

    def _member(self, candidates: Floats) -> tuple[MachineProblem, Floats]:
        own, key = self.own, owners(candidates[0])
        if key == TASKS:
            values = own.wiring.values + shifts(candidates)[:, None] * own.wiring.constant
            return own, np.hstack([values, candidates[:, self.given.own_terms :]])
        if key != EVOLVED or not self.blueprint or not self.tables:
            return self.given, candidates
        machines = self.blueprint.machines(candidates[0])
        wiring = wire(machines, self.tables.labels, self.tables.measured)
        product = cross(self.tables, own.wiring, wiring)
        problem = MachineProblem(product, own.rules)
        return problem, np.append(wiring.values, candidates[0, self.blueprint.size :])[None]
