"""Changes to the sketch of a machine. Each leaves its argument as it was."""

import random
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from optreward.rewards.axes import Axis
from optreward.rewards.blueprint import END, FAIL, Arrow, Blueprint, Sketch, edges_of, tidied


def _with(sketch: Sketch, state: int, old: Arrow, new: Arrow) -> Sketch:
    row = [new if each == old else each for each in sketch[state]]
    return [*sketch[:state], row, *sketch[state + 1 :]]


def without_edge(sketch: Sketch, state: int, arrow: Arrow) -> Sketch:
    """Its labels go to the state's widest other edge."""
    others = Counter(each for each in sketch[state] if each != arrow and each[0] != FAIL)
    return _with(sketch, state, arrow, others.most_common(1)[0][0]) if others else sketch


def without_state(sketch: Sketch, state: int, heir: int) -> Sketch:
    return [[(heir if target == state else target, pay) for target, pay in row] for row in sketch]


def simplifications(sketch: Sketch) -> Iterator[Sketch]:
    """The sketches with one edge less, or with a state merged into a neighbour."""
    for state, arrow in edges_of(sketch):
        yield tidied(without_edge(sketch, state, arrow))
        if arrow[0] > 0 and arrow[0] != state:
            yield tidied(without_state(sketch, arrow[0], state))
            yield tidied(without_state(sketch, state, arrow[0]))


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

    def reshaped(self, sketch: Sketch, room: int) -> Sketch:
        """After one change of structure, with at most `room` states."""
        changes = [self._add_edge, self._remove_edge, self._relabel, self._redirect]
        if len(sketch) < room:
            changes.append(self._add_state)
        if len(sketch) > 1:
            changes.append(self._remove_state)
        state, arrow = self.rng.choice(edges_of(sketch))
        return tidied(self.rng.choice(changes)(sketch, state, arrow))

    def repaid(self, sketch: Sketch, change: Callable[[float], float], share: float) -> Sketch:
        """With about this share of the edges' pays changed."""
        pays = {
            (state, (target, pay)): change(pay)
            for state, (target, pay) in edges_of(sketch)
            if self.rng.random() < share
        }
        return [
            [(arrow[0], pays.get((state, arrow), arrow[1])) for arrow in row]
            for state, row in enumerate(sketch)
        ]

    def any_pay(self, pay: float = 0) -> float:
        return self._pay(self.rng.random())

    def near_pay(self, pay: float) -> float:
        return self._pay(self.nudge(float(self.axis.genes(np.array(pay)).clip(0, 1))))

    def _pay(self, gene: float) -> float:
        return float(self.axis.values(np.array([gene]))[0])

    def _target(self, sketch: Sketch, state: int) -> int:
        return self.rng.choice([state, self.rng.randrange(END, len(sketch))])

    def _labelled(self, sketch: Sketch, state: int, arrow: Arrow) -> Sketch:
        taken = self.rng.choice(self.literals)
        row = [arrow if takes else old for takes, old in zip(taken, sketch[state], strict=True)]
        return [*sketch[:state], row, *sketch[state + 1 :]]

    def _add_edge(self, sketch: Sketch, state: int, arrow: Arrow) -> Sketch:
        return self._labelled(sketch, state, (self._target(sketch, state), self.any_pay()))

    def _remove_edge(self, sketch: Sketch, state: int, arrow: Arrow) -> Sketch:
        return without_edge(sketch, state, arrow)

    def _relabel(self, sketch: Sketch, state: int, arrow: Arrow) -> Sketch:
        return self._labelled(without_edge(sketch, state, arrow), state, arrow)

    def _redirect(self, sketch: Sketch, state: int, arrow: Arrow) -> Sketch:
        return _with(sketch, state, arrow, (self.rng.randrange(END, len(sketch)), arrow[1]))

    def _add_state(self, sketch: Sketch, state: int, arrow: Arrow) -> Sketch:
        """A copy of the state, which remembers that some label has been seen."""
        new = len(sketch)
        copy = [(new if target == state else target, pay) for target, pay in sketch[state]]
        return self._labelled([*sketch, copy], state, (new, self.any_pay()))

    def _remove_state(self, sketch: Sketch, state: int, arrow: Arrow) -> Sketch:
        gone = self.rng.randrange(1, len(sketch))
        heir = self.rng.choice([other for other in range(len(sketch)) if other != gone])
        return without_state(sketch, gone, heir)
