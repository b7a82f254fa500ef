"""Whole machines as rows of numbers, so that a search can change their structure.

An *outline* of a machine says, for each state and each set of labels that the domain gives, where
it leads and what it pays. An edge is all of a state's label sets that agree in both. Formulas are
written afterwards, so no two edges overlap, and machines that act alike are mostly the same row.
"""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import refuse_past
from optreward.machines.conditions import Labels, letters_of, telling_apart
from optreward.machines.machine import Machine

END = -1
FAIL = -2
UNUSED = -3
"""Targets that are no state: a terminal one; no edge; and the filling of a row."""

MAX_CELLS = 20_000  # states x sets of labels

Arrow = tuple[int, float]
"""A target and a pay."""
Outline = list[list[Arrow]]
"""[state][set of labels]. State 0 is the initial one."""


def tidied(outline: Outline) -> Outline:
    """Without unreachable states, and numbered in the order in which they are reached."""
    reached = [0]
    for state in reached:
        reached += dict.fromkeys(t for t, _ in outline[state] if t >= 0 and t not in reached)
    if all(target == FAIL for target, _ in outline[0]):  # A machine needs a first edge.
        return [[(END, 0.0)] * len(outline[0])]
    return [
        [(t if t < 0 else reached.index(t), 0.0 if t == FAIL else pay) for t, pay in outline[state]]
        for state in reached
    ]


def edges_of(outline: Outline) -> list[tuple[int, Arrow]]:
    return [
        (u, each) for u, row in enumerate(outline) for each in dict.fromkeys(row) if each[0] != FAIL
    ]


class Blueprint:
    """A row holds each task's targets, then their pays. Each may gain `extra` states."""

    def __init__(self, founders: Sequence[Machine], labels: Iterable[Labels], extra: int) -> None:
        self.letters = letters_of(labels := set(labels))
        self.labellings = sorted({each.intersection(self.letters) for each in labels}, key=sorted)
        self.founders = [self._outline(machine) for machine in founders]
        self.rooms = [len(outline) + extra for outline in self.founders]
        cells = sum(self.rooms) * len(self.labellings)
        what = "The states of the evolved machines, times the domain's sets of labels"
        refuse_past(MAX_CELLS, cells, what, "Lower search.states, or use fewer tasks.")
        self.size = 2 * cells

    def _outline(self, machine: Machine) -> Outline:
        """An edge that pays a function pays 0 here."""
        outline = [[(FAIL, 0.0)] * len(self.labellings) for _ in machine.states]
        places = {state: place for place, state in enumerate(machine.states)}
        for at, labels in enumerate(self.labellings):
            for state, (first, *_) in machine.matches(labels).items():
                _, target, _, pay = machine.edges[first]
                if state in places:
                    outline[places[state]][at] = (
                        places.get(target, END),
                        0.0 if callable(pay) else pay,
                    )
        return tidied(outline)

    def row(self, outlines: Sequence[Outline]) -> Floats:
        cells = np.zeros((sum(self.rooms), len(self.labellings), 2)) + np.array([UNUSED, 0])
        for first, outline in zip(np.cumsum([0, *self.rooms]), outlines, strict=False):
            cells[first : first + len(outline)] = outline
        return np.ravel(cells.transpose(2, 0, 1) + 0.0)

    def outlines(self, row: Floats) -> list[Outline]:
        targets, pays = row[: self.size].reshape(2, -1, len(self.labellings))
        states = [
            list(zip(*pair, strict=True))
            for pair in zip(targets.astype(int).tolist(), pays.tolist(), strict=True)
        ]
        return [
            [state for state in states[end - room : end] if state[0][0] != UNUSED]
            for room, end in zip(self.rooms, np.cumsum(self.rooms), strict=True)
        ]

    def machines(self, row: Floats) -> list[Machine]:
        return [self._machine(outline) for outline in self.outlines(row)]

    def _machine(self, outline: Outline) -> Machine:
        edges = []
        end = len(outline)
        for state, (target, pay) in edges_of(outline):
            taken = tuple(each == (target, pay) for each in outline[state])
            formula = _formula(tuple(self.labellings), taken)
            edges.append((state, end if target == END else target, formula, pay))
        return Machine(edges, terminal={end} & {target for _, target, _, _ in edges})


@functools.lru_cache(4096)
def _formula(labellings: tuple[Labels, ...], taken: tuple[bool, ...]) -> str:
    sides = (
        [x for x, is_taken in zip(labellings, taken, strict=True) if is_taken == side]
        for side in (1, 0)
    )
    return telling_apart(*sides)
