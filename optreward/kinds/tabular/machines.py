"""A tabular domain with tasks, in which agents learn from reward machines."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.domains import Cell, product
from optreward.domains.enumeration import enumerate_domain
from optreward.domains.product import Product
from optreward.domains.tables import Tables
from optreward.engine.machine_problems import MachineProblem, MixedMachines
from optreward.kinds import learning
from optreward.kinds.interface import Experiment
from optreward.kinds.tabular.shared import Tabular, warn
from optreward.machines.machine import Machine
from optreward.machines.wiring import Wiring, wire
from optreward.rewards import baselines
from optreward.rewards.blueprint import Blueprint
from optreward.rewards.machine_space import EVOLVED, TASKS, MachineSpace, digest, owners, shifts
from optreward.rewards.settings import RewardSettings
from optreward.rewards.space import Space
from optreward.searches.structure import Structure
from optreward.spec.spec import Spec
from optreward.usercode.loader import Neighbours


class Machines(Tabular):
    space: MachineSpace

    def __init__(self, spec: Spec, space: MachineSpace, neighbours: Neighbours | None) -> None:
        super().__init__(spec, space, neighbours)
        self.baseline = space.written
        machines = [*space.tasks, *space.machines]
        self.functions = list(dict.fromkeys(each for m in machines for each in m.functions))

    def enumerate(self) -> Tables:
        return enumerate_domain(self.domain, functions=self.functions)

    def _wired(self, machines: Sequence[Machine]) -> Wiring:
        product.check_size(self.base, sum(len(machine.states) for machine in machines))
        return wire(machines, self.base.labels, self.base.measured, self.functions)

    @cached_property
    def tables(self) -> Product:
        """The cross product with the tasks' own machines."""
        return product.cross(self.base, tasks := self._wired(self.space.tasks), tasks)

    @cached_property
    def given(self) -> Product:
        """That with the machines that the agent is given."""
        if self.space.machines == self.space.tasks:
            return self.tables
        return product.cross(self.base, self.tables.wiring, self._wired(self.space.machines))

    @cached_property
    def fixed(self) -> MachineProblem:
        return MachineProblem(self.given, self.rules)

    @cached_property
    def problem(self) -> MachineProblem | MixedMachines:  # type: ignore[override]
        own = self.fixed if self.given is self.tables else MachineProblem(self.tables, self.rules)
        if not (blueprint := self.space.blueprint):
            return own if own is self.fixed else MixedMachines(own, self.fixed)
        rooms = zip(self.space.tasks, blueprint.rooms, strict=True)
        pairs = sum(len(task.states) * room for task, room in rooms)
        product.check_size(self.base, pairs, sum(blueprint.rooms))
        sizes = [range(len(seen)) for seen in self.base.observations]
        bare = replace(self.base, environments={}, observations=sizes, keys=())  # Plain arrays.
        return MixedMachines(own, self.fixed, blueprint, bare)

    def for_search(self) -> "Machines":
        if not isinstance(self.search, Structure):
            return self.limited()
        tasks, machines = self.space.tasks, self.space.machines
        blueprint = Blueprint(machines, self.base.labels, self.search.states)
        return self.with_space(
            self.spec, MachineSpace(tasks, machines, self.reward, self.learner, blueprint)
        ).limited()

    def lined_up(
        self, best: Floats, picks: Mapping[str, Floats]
    ) -> tuple[Experiment, Floats, Floats]:
        """Evolved machines have no rivals, which would have other terms."""
        if owners(winner := best[0]) != EVOLVED:
            return super().lined_up(best, picks)
        others = np.array(list(picks.values()))
        machines, plain = self.space.machines_of(winner), RewardSettings.parse("", {})
        space = MachineSpace(self.space.tasks, machines, plain, self.learner)
        rows = [space.with_settings(space.written[None])[0]]
        rows += [space.of_tasks(np.array([shift]), shaping=False)[0] for shift in shifts(others)]
        space.settings(found := np.array(rows))[:] = [
            space.settings(winner),
            *space.settings(others),
        ]
        return Machines(self.spec, space, self.neighbours), found[:1], found[1:]

    def events(self) -> Sequence[str]:
        return [*self.domain.events, *product.EVENTS]

    def identity(self) -> dict[str, Any]:
        tasks, machines = digest(self.space.tasks), digest(self.space.machines)
        return super().identity() | {"domain.tasks": tasks, "reward.machines": machines}

    @cached_property
    def shifts(self) -> Floats:
        pays = np.array([value for task in self.space.tasks for value in task.values])
        return baselines.shifts_for(baselines.typical(pays, np.ones(len(pays))))

    def units(self) -> Floats | None:
        return np.full(len(self.space.terms), self.shifts.max())

    def plus_constants(self, constants: Floats) -> Floats:
        return learning.one_each(self.space.of_tasks(constants, shaping=False), len(constants))

    def as_starts(self, picks: Mapping[str, Floats]) -> Floats:
        """Where the agent is given other machines than the tasks, those as they are written."""
        rows = super().as_starts(picks)
        written = self.space.with_settings(self.space.written[None])[:1]
        return rows if (owners(rows) == self.space.key).all() else written

    def controls(self, space: Space) -> dict[str, Floats]:
        assert isinstance(space, MachineSpace)
        return {
            "shifted": space.of_tasks(self.shifts, shaping=False),
            "shaped": space.of_tasks(np.zeros(1), shaping=True),
            "baseline": space.of_tasks(np.zeros(1), shaping=False),
        }

    def as_baseline(self, candidate: Floats) -> Floats:
        row = self.space.of_tasks(np.zeros(1), shaping=False)[0]
        self.space.settings(row)[:] = self.space.settings(candidate)
        return self.space.changed(row, {"shaping": False})

    def pay(self, candidate: Floats) -> tuple[Tables, Floats]:
        return self.given, self.fixed.paid(candidate[None])[0]

    def incentives(self, candidate: Floats) -> dict[str, Any] | None:
        return self.compared(self.space.changed(candidate, {"shaping": False}), self.given.gains)

    def machines(self, candidates: Mapping[Any, Floats]) -> dict[Any, Sequence[Machine]]:
        own = {name: self.space.machines_of(row) for name, row in candidates.items()}
        return {"tasks": self.space.tasks, "given": self.space.machines, **own}

    def states(self, numbers: Integers) -> dict[str, Any]:
        state, mode = np.divmod(numbers, len(self.tables.modes))
        wiring, (own, _) = self.tables.wiring, self.tables.modes[mode].T
        machine = {"task": wiring.task[own] + 1, "machine_state": wiring.number[own]}
        return machine | super().states(state)

    def check(self) -> None:
        super().check()
        names, space = self.domain.tasks or (), self.space
        named = [*zip(names, space.tasks, strict=True)]
        named += zip(self.reward.machines or (), space.machines, strict=False)
        for number, (name, machine) in enumerate(named):
            name = f"Machine {number % len(names) + 1}" if "\n" in str(name) else name
            for fault in machine.faults(set(self.base.labels)):
                warn("%s: %s", name, fault)

    def observations(self, environment: int) -> Sequence[Hashable]:
        wiring = self.given.wiring
        states = list(zip((wiring.task + 1).tolist(), wiring.number.tolist(), strict=True))
        return [(seen, *own) for seen in super().observations(environment) for own in states]

    def drawn_on(self, candidate: Floats, environment: int) -> tuple[Product, Callable[[Any], Any]]:
        tables = self.tables if owners(candidate) == TASKS else self.given
        wiring, seen = tables.wiring, self.base.observations

        def place(observation: int) -> tuple[Cell, str] | None:
            own, state = divmod(observation, wiring.states)
            if not (placed := self.domain.place(seen[environment][own])):
                return None
            title = f"task {wiring.task[state] + 1}, state {wiring.number[state]}"
            return placed[0], f"{title}, {placed[1]}" if placed[1] else title

        return tables, place
