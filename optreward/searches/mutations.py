"""Changes to the outline of a machine. Each leaves its argument as it was."""

import random
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from optreward.rewards.axes import Axis
from optreward.rewards.blueprint import END, FAIL, Arrow, Blueprint, Outline, edges_of, tidied


def _with(outline: Outline, state: int, old: Arrow, new: Arrow) -> Outline:
    row = [new if each == old else each for each in outline[state]]
    return [*outline[:state], row, *outline[state + 1 :]]


def without_edge(outline: Outline, state: int, arrow: Arrow) -> Outline:
    """Its labels go to the state's widest other edge."""
    others = Counter(each for each in outline[state] if each != arrow and each[0] != FAIL)
    return _with(outline, state, arrow, others.most_common(1)[0][0]) if others else outline


def without_state(outline: Outline, state: int, heir: int) -> Outline:
    return [[(heir if target == state else target, pay) for target, pay in row] for row in outline]


def simplifications(outline: Outline) -> Iterator[Outline]:
    """The outlines with one edge less, or with a state merged into a neighbour."""
    for state, arrow in edges_of(outline):
        yield tidied(without_edge(outline, state, arrow))
        if arrow[0] > 0 and arrow[0] != state:
            yield tidied(without_state(outline, arrow[0], state))
            yield tidied(without_state(outline, state, arrow[0]))


class Mutator:
    def __init__(
        self, blueprint: Blueprint, axis: Axis, rng: random.Random, nudge: Callable[[float], float]
    ) -> None:
        """`nudge` moves a gene, which is a place from 0 to 1 along the `axis` of pays."""
        self.axis = axis
        self.rng = rng
        self.nudge = nudge
        self.literals = [
            [(letter in labels) == sign for labels in blueprint.labellings]
            for letter in blueprint.letters
            for sign in (True, True, False)
        ]
        """Which labellings meet each condition. A letter is drawn twice as often as its absence."""
        if not self.literals:
            self.literals = [[True] * len(blueprint.labellings)]

    def reshaped(self, outline: Outline, room: int) -> Outline:
        """After one change of structure, with at most `room` states."""
        changes = [self._add_edge, self._remove_edge, self._relabel, self._redirect]
        if len(outline) < room:
            changes.append(self._add_state)
        if len(outline) > 1:
            changes.append(self._remove_state)
        state, arrow = self.rng.choice(edges_of(outline))
        return tidied(self.rng.choice(changes)(outline, state, arrow))

    def repaid(self, outline: Outline, change: Callable[[float], float], share: float) -> Outline:
        """With about this share of the edges' pays changed."""
        pays = {
            (state, (target, pay)): change(pay)
            for state, (target, pay) in edges_of(outline)
            if self.rng.random() < share
        }
        return [
            [(arrow[0], pays.get((state, arrow), arrow[1])) for arrow in row]
            for state, row in enumerate(outline)
        ]

    def any_pay(self, pay: float = 0) -> float:
        return self._pay(self.rng.random())

    def near_pay(self, pay: float) -> float:
        return self._pay(self.nudge(float(self.axis.genes(np.array(pay)).clip(0, 1))))

    def _pay(self, gene: float) -> float:
        return float(self.axis.values(np.array([gene]))[0])

    def _target(self, outline: Outline, state: int) -> int:
        return self.rng.choice([state, self.rng.randrange(END, len(outline))])

    def _labelled(self, outline: Outline, state: int, arrow: Arrow) -> Outline:
        taken = self.rng.choice(self.literals)
        row = [arrow if takes else old for takes, old in zip(taken, outline[state], strict=True)]
        return [*outline[:state], row, *outline[state + 1 :]]

    def _add_edge(self, outline: Outline, state: int, arrow: Arrow) -> Outline:
        return self._labelled(outline, state, (self._target(outline, state), self.any_pay()))

    def _remove_edge(self, outline: Outline, state: int, arrow: Arrow) -> Outline:
        return without_edge(outline, state, arrow)

    def _relabel(self, outline: Outline, state: int, arrow: Arrow) -> Outline:
        return self._labelled(without_edge(outline, state, arrow), state, arrow)

    def _redirect(self, outline: Outline, state: int, arrow: Arrow) -> Outline:
        return _with(outline, state, arrow, (self.rng.randrange(END, len(outline)), arrow[1]))

    def _add_state(self, outline: Outline, state: int, arrow: Arrow) -> Outline:
        """A copy of the state, which remembers that some label has been seen."""
        new = len(outline)
        copy = [(new if target == state else target, pay) for target, pay in outline[state]]
        return self._labelled([*outline, copy], state, (new, self.any_pay()))

    def _remove_state(self, outline: Outline, state: int, arrow: Arrow) -> Outline:
        gone = self.rng.randrange(1, len(outline))
        heir = self.rng.choice([other for other in range(len(outline)) if other != gone])
        return without_state(outline, gone, heir)
