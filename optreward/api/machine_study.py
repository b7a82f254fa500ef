"""The study of a tabular domain with tasks, in which agents learn from reward machines."""

import logging
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from optreward.api.spec import MachineSpec
from optreward.api.study import Study
from optreward.api.tabular_study import TabularStudy
from optreward.core.estimates import Floats
from optreward.domains import Cell, product
from optreward.domains.enumeration import enumerate_domain
from optreward.domains.product import Product
from optreward.domains.tables import Tables
from optreward.learners.machine_problems import MachineProblem, MixedMachines
from optreward.machines.machine import Machine
from optreward.machines.wiring import Wiring, wire
from optreward.rewards.baselines import SHIFTS
from optreward.rewards.machine_space import TASKS, MachineSpace, digest
from optreward.rewards.space import Space
from optreward.runs.folder import Folder


class MachineStudy(TabularStudy):
    """`tables` is the cross product with the tasks' own machines."""

    spec: MachineSpec
    tables: Product

    def __init__(self, spec: MachineSpec) -> None:
        machines = [*spec.space.tasks, *spec.space.machines]
        self.functions = list(dict.fromkeys(each for m in machines for each in m.functions))
        super().__init__(spec)

    def _enumerate(self) -> Tables:
        return enumerate_domain(self.spec.domain, functions=self.functions)

    def _problem(self) -> MachineProblem | MixedMachines:
        space, base = self.spec.space, self.base
        tasks = self._wired(space.tasks)
        self.tables = self.given = product.cross(base, tasks, tasks)
        self.own = self.fixed = MachineProblem.on(self.tables, self.rules)
        if space.machines != space.tasks:
            self.given = product.cross(base, tasks, self._wired(space.machines))
            self.fixed = MachineProblem.on(self.given, self.rules)
        return self.own if self.fixed is self.own else MixedMachines(self.own, self.fixed)

    def _like(self, spec: Any) -> Study:
        return MachineStudy(spec)

    def _wired(self, machines: Sequence[Machine]) -> Wiring:
        product.check_size(self.base, sum(len(machine.states) for machine in machines))
        return wire(machines, self.base.labels, self.base.measured, self.functions)

    @property
    def events(self) -> Sequence[str]:
        return [*self.spec.domain.events, *product.EVENTS]

    def identity(self) -> dict[str, Any]:
        space = self.spec.space
        named = {"domain.tasks": digest(space.tasks), "reward.machines": digest(space.machines)}
        return super().identity() | named

    def check(self) -> None:
        super().check()
        names, space = self.spec.domain.tasks or (), self.spec.space
        named = [*zip(names, space.tasks, strict=True)]
        named += zip(self.spec.reward.machines or (), space.machines, strict=False)
        for number, (name, machine) in enumerate(named):
            name = f"Machine {number % len(names) + 1}" if "\n" in str(name) else name
            for fault in machine.faults(set(self.base.labels)):
                logging.getLogger(__name__).warning("%s: %s", name, fault)

    def with_controls(self) -> Study:
        return self

    def baselines(self, space: Space) -> dict[str, Floats]:
        assert isinstance(space, MachineSpace)
        return {
            "shifted": space.of_tasks(SHIFTS, shaping=False),
            "shaped": space.of_tasks(np.zeros(1), shaping=True),
            "baseline": space.of_tasks(np.zeros(1), shaping=False),
        }

    def as_baseline(self, candidate: Floats) -> Floats:
        row, terms = self.spec.space.of_tasks(np.zeros(1), False)[0], len(self.spec.space.terms)
        row[terms:-2] = candidate[terms:-2]
        return np.asarray(row)

    def pay(self, candidate: Floats) -> tuple[Tables, Floats]:
        return self.given, self.fixed.paid(candidate[None])[0]

    def observations(self, environment: int) -> Sequence[Hashable]:
        wiring = self.given.wiring
        states = list(zip((wiring.task + 1).tolist(), wiring.number.tolist(), strict=True))
        return [(seen, *own) for seen in super().observations(environment) for own in states]

    def incentives(self, candidate: Floats) -> dict[str, Any] | None:
        unshaped = np.append(candidate[:-2], [False, candidate[-1]])
        return self._contrast(*self.pay(unshaped), candidate, self.given.gains)

    def _drawn_on(
        self, candidate: Floats, environment: int
    ) -> tuple[Product, Callable[[Any], Any]]:
        tables = self.tables if candidate[-1] == TASKS else self.given
        wiring, seen = tables.wiring, self.base.observations

        def place(observation: int) -> tuple[Cell, str] | None:
            own, state = divmod(observation, wiring.states)
            if not (placed := self.spec.domain.place(seen[environment][own])):
                return None
            title = f"task {wiring.task[state] + 1}, state {wiring.number[state]}"
            return placed[0], f"{title}, {placed[1]}" if placed[1] else title

        return tables, place

    def keep(self, folder: Folder, names: Sequence[Any], candidates: Floats) -> None:
        """The finalists' machines for the report, and a search's best as task files."""
        space = self.spec.space
        machines = {"tasks": space.tasks, names[0]: space.machines_of(candidates[0])}
        drawn = {
            str(name): [
                {
                    "initial": each.initial,
                    "terminal": each.terminal,
                    "edges": [[*edge[:3], edge.pays] for edge in each.edges],
                    "text": str(each),
                    "misread": each.misread,
                }
                for each in own
            ]
            for name, own in machines.items()
        }
        folder.write_json("machines", drawn)
        for task, machine in enumerate(machines.get("best", ()), 1):
            if not machine.functions:
                folder.write(f"best-{task}.txt", machine.task_file())
