"""Machines as arrays, over the kinds of outcome that a domain has.

The machines of all tasks are numbered together: their states that are not terminal, and their
edges. A *situation* is 2 * kind, plus 1 if the episode ends there whatever a machine says.
"""

import re
from collections.abc import Mapping, Sequence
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
TASK_MEANINGS = {
    "task_finished": "finishing a task",
    "task_failed": "failing a task",
    "task_pay": "what the task's own machine pays",
}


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
        targets = self.target[edges]
        paid = (values * self.constant)[:, edges]
        worth = np.zeros((len(values), self.states + 1))
        for _ in range(SWEEPS):
            best = np.maximum.reduceat(paid + DISCOUNT * worth[:, targets], firsts, axis=1)
            if np.array_equal(best, worth[:, sources]):
                break
            worth[:, sources] = best
        return -worth

    def pays(self, values: Floats, shaping: Floats, gamma: Floats) -> Floats:
        """[candidate, situation, state], from each candidate's `values[edge]` and settings."""
        paid = np.pad(values, ((0, 0), (0, 1)))[:, self.edge] * self.amount
        shaped = np.flatnonzero(shaping)
        if len(shaped):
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
    states = [(task, state) for task, machine in enumerate(machines) for state in machine.states]
    edges = [(task, edge) for task, machine in enumerate(machines) for edge in machine.edges]
    places = {state: place for place, state in enumerate(states)}
    ended = len(states)
    source = np.array([places.get((task, edge.source), ended) for task, edge in edges])
    target = np.array([places.get((task, edge.target), ended) for task, edge in edges])

    # By [kind, state]:
    by_labels = {each: _edges_taken(machines, each, source, ended) for each in set(labels)}
    taken = np.array([by_labels[each] for each in labels])
    columns = [
        1 + functions.index(edge.reward) if callable(edge.reward) else 0 for _, edge in edges
    ]
    one_and_measured = np.pad(measured, ((0, 0), (1, 0)), constant_values=1)
    amount = np.take_along_axis(one_and_measured, np.append(columns, 0)[taken], axis=1)

    after = np.append(target, ended)[taken].repeat(2, axis=0)
    after[1::2] = ended
    return Wiring(
        edge=taken.repeat(2, axis=0),
        after=after,
        amount=amount.repeat(2, axis=0),
        initial=np.array([places[task, machine.initial] for task, machine in enumerate(machines)]),
        task=np.array([task for task, _ in states]),
        number=np.array([number for _, number in states]),
        source=source,
        target=target,
        constant=np.array(columns) == 0,
        values=np.array([value for machine in machines for value in machine.values]),
    )


def _edges_taken(
    machines: Sequence[Machine], labels: Labels, source: Integers, states: int
) -> Integers:
    """[state] the first edge that matches these labels, or the one after the last."""
    taken = np.full(states + 1, len(source))
    first_edge = 0
    for machine in machines:
        numbers = [first_edge + matching[0] for matching in machine.matches(labels).values()]
        taken[source[numbers]] = numbers
        first_edge += len(machine.edges)
    return taken[:states]


def numbered(machines: Sequence[Machine]) -> Wiring:
    """The numbers of their states and edges alone, for a domain whose outcomes cannot be listed."""
    functions = functions_of(machines)
    return wire(machines, [frozenset()], np.zeros((1, len(functions))), functions)


def functions_of(machines: Sequence[Machine]) -> list[Function]:
    """The functions that their edges pay, each once."""
    return list(dict.fromkeys(function for machine in machines for function in machine.functions))


def term_names(machines: Sequence[Machine]) -> list[str]:
    """One for each edge, such as t1_0_to_2. A second edge between those states adds _2."""
    names = []
    seen: dict[str, int] = {}
    for task, machine in enumerate(machines, 1):
        for edge in machine.edges:
            name = f"t{task}_{edge.source}_to_{edge.target}".replace("-", "m")
            seen[name] = seen.get(name, 0) + 1
            names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names


def term_meanings(machines: Sequence[Machine], letters: Mapping[str, str]) -> dict[str, str]:
    """What each of `term_names` stands for, given the meanings of the `letters`."""
    signs = {"!": "not ", "&": " and ", "|": " or ", "True": "any step", "False": "no step"}
    words = {**letters, **signs}
    meanings = []
    for task, machine in enumerate(machines, 1):
        for source, target, formula, _ in machine.edges:
            when = re.sub("True|False|.", lambda part: words.get(part[0], part[0]), formula)
            move = f"staying in state {source}"
            if target != source:
                move = f"going from state {source} to {target}"
            meanings.append(f"task {task} {move} on {when}")
    return dict(zip(term_names(machines), meanings, strict=True))


def state_names(machines: Sequence[Machine]) -> list[str]:
    """One for each state that is not terminal, such as t1_at_0."""
    return [
        f"t{task}_at_{state}".replace("-", "m")
        for task, machine in enumerate(machines, 1)
        for state in machine.states
    ]
