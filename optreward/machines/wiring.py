"""Machines as arrays, over the kinds of outcome that a domain has.

The machines of all tasks are numbered together: their states that are not terminal, and their
edges. A *situation* is 2 * kind, plus 1 if the episode ends there whatever a machine says.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.machines.conditions import Labels
from optreward.machines.edges import Function
from optreward.machines.machine import Machine

DISCOUNT = 0.9  # at which a machine alone is solved, for shaping
SWEEPS = 400  # 0.9 ** 400 is below rounding

TASK_EVENTS = ("task_finished", "task_failed")
"""The events that a domain gains with tasks."""


class Wiring(NamedTuple):
    """The state after the last stands for having ended, and the edge after the last for none."""

    edge: Integers  # [situation, state]
    after: Integers  # [situation, state]
    amount: Floats  # [situation, state] what the edge's term is multiplied by
    initial: Integers  # [task]
    task: Integers  # [state]
    number: Integers  # [state] as its machine has it
    source: Integers  # [edge]
    target: Integers  # [edge]
    constant: NDArray[np.bool_]  # [edge]
    values: Floats  # [edge] as written

    @property
    def states(self) -> int:
        return len(self.task)

    def potentials(self, values: Floats) -> Floats:
        """Minus the value of each [candidate, state]. An edge that pays a function counts as 0."""
        edges = np.flatnonzero(self.source < self.states)
        edges = edges[self.source[edges].argsort(kind="stable")]
        sources, firsts = np.unique(self.source[edges], return_index=True)
        paid, worth = (values * self.constant)[:, edges], np.zeros((len(values), self.states + 1))
        for _ in range(SWEEPS):
            best = np.maximum.reduceat(
                paid + DISCOUNT * worth[:, self.target[edges]], firsts, axis=1
            )
            if np.array_equal(best, worth[:, sources]):
                break
            worth[:, sources] = best
        return -worth

    def pays(self, values: Floats, shaping: Floats, gamma: Floats) -> Floats:
        """[candidate, situation, state], from each candidate's `values[edge]` and settings."""
        paid = np.pad(values, ((0, 0), (0, 1)))[:, self.edge] * self.amount
        if len(shaped := np.flatnonzero(shaping)):
            potential = self.potentials(values[shaped])
            later = gamma[shaped, None, None] * potential[:, self.after]
            paid[shaped] += later - potential[:, None, :-1]
        return np.asarray(paid)


def wire(
    machines: Sequence[Machine],
    labels: Sequence[Labels],
    measured: Floats,
    functions: Sequence[Function] = (),
) -> Wiring:
    """`labels[kind]` are true after an outcome, and `measured[kind]` is what `functions` gave."""
    named = [(task, state) for task, machine in enumerate(machines) for state in machine.states]
    places = {state: place for place, state in enumerate(named)}
    edges = [(task, edge) for task, machine in enumerate(machines) for edge in machine.edges]
    source, target = np.array(
        [[places.get((task, state), len(named)) for state in edge[:2]] for task, edge in edges]
    ).T
    taken = {each: np.full(len(named) + 1, len(edges)) for each in labels}
    for each, row in taken.items():
        first = 0
        for machine in machines:
            numbers = [first + own[0] for own in machine.matches(each).values()]
            row[source[numbers]] = numbers
            first += len(machine.edges)
    edge = np.array([taken[each][:-1] for each in labels])
    columns = [1 + functions.index(e.reward) if callable(e.reward) else 0 for _, e in edges]
    amounts = np.pad(measured, ((0, 0), (1, 0)), constant_values=1)
    amount = np.take_along_axis(amounts, np.array([*columns, 0])[edge], axis=1)
    after = np.append(target, len(named))[edge].repeat(2, axis=0)
    after[1::2] = len(named)
    task, number = np.array(named).T
    return Wiring(
        edge.repeat(2, axis=0),
        after,
        amount.repeat(2, axis=0),
        np.array([places[task, machine.initial] for task, machine in enumerate(machines)]),
        task,
        number,
        source,
        target,
        np.array(columns) == 0,
        np.array([value for machine in machines for value in machine.values]),
    )


def numbered(machines: Sequence[Machine]) -> Wiring:
    """The numbers of their states and edges alone, for a domain whose outcomes cannot be listed."""
    functions = functions_of(machines)
    return wire(machines, [frozenset()], np.zeros((1, len(functions))), functions)


def functions_of(machines: Sequence[Machine]) -> list[Function]:
    """Those that their edges pay, each once."""
    return list(dict.fromkeys(function for machine in machines for function in machine.functions))


def term_names(machines: Sequence[Machine]) -> list[str]:
    """One for each edge, such as t1_0_to_2. A second edge between those states adds _2."""
    names, seen = [], dict[str, int]()
    for task, machine in enumerate(machines, 1):
        for edge in machine.edges:
            name = f"t{task}_{edge.source}_to_{edge.target}".replace("-", "m")
            seen[name] = seen.get(name, 0) + 1
            names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names


def state_names(machines: Sequence[Machine]) -> list[str]:
    """One for each state that is not terminal, such as t1_at_0."""
    return [
        f"t{task}_at_{state}".replace("-", "m")
        for task, machine in enumerate(machines, 1)
        for state in machine.states
    ]
