"""How formulas are made up, changed and cut down.

DEAP's operators grow, cross and change subtrees. Good rewards are mostly sums of small parts, each
at its own scale, which those alone seldom build. So others add, drop and share whole parts, and
each new number is drawn to suit what stands beside it.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from optreward.formulas import trees
from optreward.formulas.operations import bred
from optreward.formulas.trees import (
    BEFORE,
    COMPARISONS,
    NUMBER,
    ONE,
    OPERANDS,
    ZERO,
    Tree,
    apply,
    number,
)
from optreward.rewards.formula_space import Formulas
from optreward.searches.genomes import private_deap
from optreward.searches.probe import Probe

DIGITS = 3
DECADES = 3  # over which the weight of a new part is drawn, and the rate of an average
STEPS = 0.1, 0.3, 1.0  # the sds of the logarithm of the factor by which numbers move
NUMBERS = 0.25  # the share of a random tree's leaves that are numbers

UNDRAWN = Tree("undrawn")
"""A number that is yet to be chosen."""


def rounded(value: float) -> Tree:
    return number(float(f"{value:.{DIGITS}g}"))


def renumbered(tree: Tree, change: Callable[[float], float]) -> Tree:
    """With each number changed, from left to right."""
    return tree.rebuilt(lambda n: rounded(change(n.leaf)) if n.operation == NUMBER else n)


def _factored(part: Tree) -> tuple[float, Tree]:
    """A part as a number times the rest."""
    if part.operation == NUMBER:
        return part.leaf, ONE
    if part.operation == "negate":
        weight, rest = _factored(part.operands[0])
        return -weight, rest
    if part.operation == "*":
        (left, first), (right, second) = map(_factored, part.operands)
        return left * right, trees.tidied(apply("*", first, second))
    return 1.0, part


def smaller(tree: Tree) -> Iterator[Tree]:
    """Each tree that has an operand, or 0, in place of one subtree."""
    if tree != ZERO:
        yield ZERO
    for at, operand in enumerate(tree.operands):
        yield operand
        for cut in smaller(operand):
            yield apply(tree.operation, *tree.operands[:at], cut, *tree.operands[at + 1 :])


class FormulaVariation:
    """Makes and changes formulas. A *part* is one of the summands at the top of a formula."""

    def __init__(self, formulas: Formulas, rng: random.Random) -> None:
        assert formulas.alphabet
        self.rng = rng
        self.probe = Probe(formulas)
        self.inputs = formulas.alphabet.inputs
        self.baseline = formulas.baseline
        self.deap = private_deap(rng, "gp")
        self.vocabulary = formulas.vocabulary
        self.scale = self._magnitude(self.baseline)
        self.terms = [
            leaf
            for leaf in self.inputs
            if leaf.operation == trees.DOMAIN
            and leaf.leaf in formulas.vocabulary.domain[: formulas.vocabulary.terms]
        ]
        self.graded = [leaf for leaf in self.inputs if len(np.unique(self.probe.pay(leaf))) > 2]
        """The inputs that take more than two values."""
        self.primitive_set = self.deap.gp.PrimitiveSet("reward", 0)
        operations = bred()
        self.primitive_set.primitives[object] = [self._node(Tree(name)) for name in operations]
        numbers = [UNDRAWN] * math.ceil(len(self.inputs) * NUMBERS / (1 - NUMBERS))
        self.primitive_set.terminals[object] = list(map(self._node, [*self.inputs, *numbers]))
        self.primitive_set.prims_count = len(operations)
        self.primitive_set.terms_count = len(self.inputs) + len(numbers)

    def _node(self, tree: Tree) -> Any:
        if count := OPERANDS.get(tree.operation):
            return self.deap.gp.Primitive(tree.operation, [object] * count, object)
        return self.deap.gp.Terminal(tree, False, object)

    def _for_deap(self, tree: Tree) -> Any:
        return self.deap.gp.PrimitiveTree(map(self._node, tree.nodes()))

    def _from_deap(self, nodes: Any) -> Tree:
        def built(rest: Iterator[Any]) -> Tree:
            node = next(rest)
            if not node.arity:
                return node.value  # type: ignore[no-any-return]
            return apply(node.name, *(built(rest) for _ in range(node.arity)))

        return self._drawn(built(iter(nodes)).rebuilt(self._with_meaning))

    def _with_meaning(self, node: Tree) -> Tree:
        """A `before` is dropped once its operand has gained what has no value in a state."""
        if node.operation != BEFORE:
            return node
        operand = node.operands[0]
        return operand if any(map(self.vocabulary.stateless, operand.nodes())) else node

    def _magnitude(self, tree: Tree) -> float:
        """The most that it pays or fines, or 1 if it does neither."""
        largest = float(abs(self.probe.pay(tree)).max())
        return largest if largest else 1.0

    def _weight(self, beside: Tree) -> Tree:
        """A factor that brings it to the scale of the baseline, or some decades below."""
        size = self.scale * 10 ** -self.rng.uniform(0, DECADES) * self.rng.choice((-1, 1))
        return rounded(size / self._magnitude(beside))

    def _drawn(self, tree: Tree) -> Tree:
        """With a number for each that is `UNDRAWN`."""

        def number_for(node: Tree, at: int) -> Tree:
            others = [operand for operand in node.operands if operand != UNDRAWN]
            if node.operation == "average" and at:
                return rounded(10 ** -self.rng.uniform(0, DECADES))
            if others and node.operation in ("-", "min", "max", *COMPARISONS):
                values = np.unique(self.probe.pay(others[0]))
                near = [values[self.rng.randrange(len(values))] for _ in range(2)]
                return rounded(near[0] if len(values) > 2 else self.rng.uniform(*near))
            return self._weight(others[0] if others and node.operation == "*" else ONE)

        def drawn(node: Tree) -> Tree:
            if UNDRAWN not in node.operands:
                return node
            operands = [
                number_for(node, place) if operand == UNDRAWN else operand
                for place, operand in enumerate(node.operands)
            ]
            return apply(node.operation, *operands)

        return self._weight(ONE) if tree == UNDRAWN else tree.rebuilt(drawn)

    def simplified(self, tree: Tree) -> Tree:
        """With numbers worked out, and parts that differ only in their weights added up."""

        def folded(node: Tree) -> Tree:
            plain = node.operands and all(each.operation == NUMBER for each in node.operands)
            return rounded(self.probe.pay(node)[0]) if plain and node.is_table else node

        weights: dict[Tree, float] = {}
        for weight, rest in map(_factored, trees.parts_of(trees.tidied(tree.rebuilt(folded)))):
            weights[rest] = weights.get(rest, 0) + weight
        return trees.weighted_sum({rest: rounded(total).leaf for rest, total in weights.items()})

    def _input(self, among: Sequence[Tree]) -> Tree:
        """An input: as often one of the domain's as one of the agent's, whichever has more."""
        kind = self.rng.choice(sorted({leaf.operation for leaf in among}))
        return self.rng.choice([leaf for leaf in among if leaf.operation == kind])

    def part(self) -> Tree:
        """A new part: a drive towards some level, another common shape, or a random tree."""
        chance = self.rng.random()
        x = self._input(self.inputs)
        y = self._input(self.inputs)
        if chance < 0.25 and self.graded:
            gap = apply("-", self._input(self.graded), UNDRAWN)
            shape = self._drawn(apply(self.rng.choice(("abs", "square")), gap))
            return apply("*", number(-abs(self._weight(shape).leaf)), shape)
        shapes = [
            x,
            x,
            x,
            apply("*", x, y),
            apply("-", x, y),
            apply(">", x, UNDRAWN),
            apply("previous", x),
            apply("-", x, apply("previous", x)),
            apply("-", x, apply("average", x, UNDRAWN)),
        ]
        shape = self._drawn(self.rng.choice(shapes))
        if chance > 0.8:
            shape = self._from_deap(self.deap.gp.genHalfAndHalf(self.primitive_set, 1, 2))
        return apply("*", self._weight(shape), shape)

    def founder(self) -> Tree:
        """The baseline, mostly with a constant, and a few new parts or weights of terms."""
        parts = [self.baseline, self._weight(ONE) if self.rng.random() < 0.7 else ZERO]
        for _ in range(self.rng.randint(1, 2)):
            if self.terms and self.rng.random() < 0.25:
                term = self.rng.choice(self.terms)
                parts.append(apply("*", self._weight(term), term))
            else:
                parts.append(self.part())
        return trees.sum_of(parts)

    def crossed(self, tree: Tree, mate: Tree) -> Tree:
        if self.rng.random() < 0.5:
            return trees.sum_of([*trees.parts_of(tree), self.rng.choice(trees.parts_of(mate))])
        child, _ = self.deap.gp.cxOnePoint(self._for_deap(tree), self._for_deap(mate))
        return self._from_deap(child)

    def reshaped(self, tree: Tree) -> Tree:
        """With a constant or a part added, or with one part replaced, dropped or mutated."""
        parts = trees.parts_of(tree)
        gp = self.deap.gp
        chance = self.rng.random()
        at = self.rng.randrange(len(parts))
        others = parts[:at] + parts[at + 1 :]
        if chance <= 0.04:
            return trees.sum_of([*parts, self._weight(ONE)])
        if chance < 0.35:
            return trees.sum_of([*parts, self.part()])
        if chance < 0.45:
            return trees.sum_of([*others, self.part()])
        if chance < 0.55:
            return trees.sum_of(others)
        grown = partial(gp.genHalfAndHalf, min_=0, max_=2)
        changes: list[Any] = [
            partial(gp.mutUniform, expr=grown, pset=self.primitive_set),
            gp.mutShrink,
            partial(gp.mutNodeReplacement, pset=self.primitive_set),
            partial(gp.mutInsert, pset=self.primitive_set),
        ]
        (changed,) = self.rng.choice(changes)(self._for_deap(parts[at]))
        return trees.sum_of([*parts[:at], self._from_deap(changed), *parts[at + 1 :]])

    def moved(self, tree: Tree, share: float) -> Tree:
        """With about this share of its numbers, and of its parts' weights, multiplied."""
        step = self.rng.choice(STEPS)

        def near(value: float) -> float:
            if self.rng.random() < share:
                return value * self.rng.lognormvariate(0, step)
            return value

        parts = []
        for weight, rest in map(_factored, trees.parts_of(tree)):
            moved_weight = rounded(near(weight))
            moved_rest = ONE if rest == ONE else renumbered(rest, near)
            parts.append(apply("*", moved_weight, moved_rest))
        return trees.sum_of(parts)
