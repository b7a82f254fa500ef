"""One formula, worked out step after step in plain Python, for a process that never loads Numba.

It carries out the same assignments with the same arithmetic as the interpreter. Only `exp`, `log`,
`tanh`, `sin` and `cos` are the system's, and may differ from the interpreter's in the last bit.
"""

from collections.abc import Mapping

import numpy as np

from optreward.core.arrays import Floats
from optreward.formulas import arithmetic, arrays
from optreward.formulas.arithmetic import LARGEST, SMALLEST
from optreward.formulas.assignments import FEATURES, LEARNS, Assignments
from optreward.formulas.trees import AGENT, DOMAIN, NUMBER, Tree


class Stepwise:
    """A formula without constants or `before`, and its memories, for one agent."""

    def __init__(self, tree: Tree) -> None:
        assignments = Assignments(tree)
        places = {assignments.result: None}
        for step in assignments.in_order:
            places |= dict.fromkeys([*step.operands, step.result])
        index = {place: at for at, place in enumerate(places)}
        self._index = index
        self._result = index[assignments.result]
        self._steps = [
            (index[step.result], step.arithmetic, [index[place] for place in step.operands])
            for step in assignments.in_order
        ]
        self._values = [place.leaf if place.operation == NUMBER else 0.0 for place in places]
        if LEARNS in index:
            self._values[index[LEARNS]] = 1.0
        self._terms = [(at, place.leaf) for place, at in index.items() if place.operation == DOMAIN]
        self._of_agent = [
            (at, place.leaf)
            for place, at in index.items()
            if place.operation == AGENT and place != LEARNS and place.leaf not in FEATURES
        ]

    def pay(self, terms: Mapping[str, float], agent: Mapping[str, float]) -> float:
        """A step's reward. A missing term is 0. The agent's inputs have registers' names."""
        values = self._values
        for at, name in self._terms:
            values[at] = terms.get(name, 0.0)
        for at, name in self._of_agent:
            values[at] = agent[name]
        for result, function, operands in self._steps:
            if len(operands) == 2:  # Most are, and unpacking a list takes longer than the rest.
                value = function(values[operands[0]], values[operands[1]])
            else:
                value = function(*[values[at] for at in operands])
            if not (SMALLEST <= value <= LARGEST or SMALLEST <= -value <= LARGEST or value == 0):
                value = arithmetic.limited(value)
            values[result] = value
        paid: float = values[self._result]
        return paid

    def last_value(self, subtree: Tree) -> float:
        """What it was in the step just paid."""
        value: float = self._values[self._index[subtree]]
        return value

    def pay_all(self, terms: Mapping[str, Floats]) -> Floats:
        """For many steps at once, if the formula `is_table`."""
        values = list(self._values)
        for at, name in self._terms:
            values[at] = terms[name]
        limited = arithmetic.for_numbers(arithmetic.limited, arrays)
        with np.errstate(all="ignore"):
            for result, function, operands in self._steps:
                for_arrays = arithmetic.for_numbers(function, arrays)
                values[result] = limited(for_arrays(*[values[at] for at in operands]))
        return np.asarray(values[self._result])
