"""A formula as a list of assignments, each of one operation. They are carried out once a step.

A *place* holds a number, and is named by a tree: a leaf, or the subtree whose value it gets. So a
subtree that comes twice is worked out once. Every place starts life at 0, unless it is a number or
a constant. `before` needs no assignment, since its operand reads places of the kind `LEFT`.
"""

from typing import NamedTuple

from optreward.formulas import arithmetic, trees
from optreward.formulas.arithmetic import Arithmetic
from optreward.formulas.operations import OPERATIONS
from optreward.formulas.trees import AGENT, BEFORE, DOMAIN, Tree

LEFT = "left"
"""The kind of leaf that is one of the domain's inputs in the state that the step left."""
KEPT = "kept"
"""The kind of place that holds its operand until the next step."""

LEARNS = Tree(AGENT, (), "learns")
"""It is 1 in the steps that the agent learns from. Others leave the memories as they are."""
SURPRISE = Tree(AGENT, (), "surprise")
_SURPRISE_PLACE = Tree("surprise", ())
_OF_TD_ERROR = [Tree(AGENT, (), name) for name in ("later", "q", "reward_scale")]

FEATURES = {
    "recency": (arithmetic.recency, "gap"),
    "action_recency": (arithmetic.recency, "action_gap"),
    "novelty": (arithmetic.novelty, "visits"),
    "action_novelty": (arithmetic.novelty, "action_visits"),
}
"""Each feature of history is a function of one of the agent's counts."""


class Assignment(NamedTuple):
    result: Tree
    arithmetic: Arithmetic
    operands: tuple[Tree, ...]


def _in_state_left(tree: Tree) -> Tree:
    return tree.rebuilt(
        lambda node: Tree(LEFT, (), node.leaf) if node.operation == DOMAIN else node
    )


class Assignments:
    def __init__(self, formula: Tree) -> None:
        self._formula = formula
        self._places: dict[Tree, Tree] = {}
        self.in_order: list[Assignment] = []
        self.result = self.place_of(formula)

    def place_of(self, tree: Tree) -> Tree:
        """Where its value will be. Any assignments that this takes are added."""
        if tree not in self._places:
            self._places[tree] = self._assign(tree)
        return self._places[tree]

    def _add(self, result: Tree, function: Arithmetic, *operands: Tree) -> None:
        self.in_order.append(Assignment(result, function, operands))

    def _assign(self, tree: Tree) -> Tree:
        if tree == SURPRISE:  # The TD error is that of the same formula without any surprise.
            unsurprised = trees.tidied(self._formula.replacing({SURPRISE: trees.ZERO}))
            reward = self.place_of(unsurprised)
            self._add(_SURPRISE_PLACE, arithmetic.surprise, reward, *_OF_TD_ERROR)
            return _SURPRISE_PLACE
        if tree.operation == AGENT and tree.leaf in FEATURES:
            function, count = FEATURES[tree.leaf]
            self._add(tree, function, Tree(AGENT, (), count))
            return tree
        if not tree.operands:
            return tree
        if tree.operation == BEFORE:
            return self.place_of(_in_state_left(tree.operands[0]))
        if tree.operation == "+" and tree.operands[1].operation == "*":  # One step, for speed.
            total, product = tree.operands
            operands = list(map(self.place_of, (total, *product.operands)))
            self._add(tree, arithmetic.add_product, *operands)
            return tree

        operands = list(map(self.place_of, tree.operands))
        if tree.operation == "previous":
            kept = Tree(KEPT, tree.operands)
            self._add(tree, arithmetic.copy, kept)
            self._add(kept, arithmetic.choice, LEARNS, operands[0], kept)
        elif tree.operation == "average":
            self._add(tree, arithmetic.average, *operands, tree, LEARNS)
        else:
            computes = OPERATIONS[tree.operation].arithmetic
            assert computes
            self._add(tree, computes, *operands)
        return tree
