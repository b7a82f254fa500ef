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

OPERATIONS = (
    *("+", "-", "*", "*", "/", "min", "max", ">", "if", "negate", "abs", "square"),
    *("exp", "log", "sqrt", "tanh", "previous", "average"),
)
"""Those that it builds with. One that is named twice is drawn twice as often."""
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
    """Each that has an operand, or 0, in place of one subtree."""
    if tree != ZERO:
        yield ZERO
    for at, operand in enumerate(tree.operands):
        yield operand
        for cut in smaller(operand):
            yield apply(tree.operation, *tree.operands[:at], cut, *tree.operands[at + 1 :])


class Variation:
    def __init__(self, formulas: Formulas, luck: random.Random) -> None:
        assert formulas.alphabet
        self.luck, self.probe, self.inputs = luck, Probe(formulas), formulas.alphabet.inputs
        self.baseline, self.deap = formulas.baseline, private_deap(luck, "gp")
        self.vocabulary = formulas.vocabulary
        self.scale = float(abs(self.probe.pay(self.baseline)).max()) or 1.0
        self.terms = [
            leaf
            for leaf in self.inputs
            if leaf.operation == trees.DOMAIN
            and leaf.leaf in formulas.vocabulary.domain[: formulas.vocabulary.terms]
        ]
        self.graded = [own for own in self.inputs if len(np.unique(self.probe.pay(own))) > 2]
        self.set = self.deap.gp.PrimitiveSet("reward", 0)
        self.set.primitives[object] = list(map(self._node, map(Tree, OPERATIONS)))
        numbers = [UNDRAWN] * math.ceil(len(self.inputs) * NUMBERS / (1 - NUMBERS))
        self.set.terminals[object] = list(map(self._node, [*self.inputs, *numbers]))
        self.set.prims_count, self.set.terms_count = (
            len(OPERATIONS),
            len(self.inputs) + len(numbers),
        )

    def _node(self, tree: Tree) -> Any:
        if count := OPERANDS.get(tree.operation):
            return self.deap.gp.Primitive(tree.operation, [object] * count, object)
        return self.deap.gp.Terminal(tree, False, object)

    def _for_deap(self, tree: Tree) -> Any:
        return self.deap.gp.PrimitiveTree(map(self._node, tree.nodes()))

    def _from_deap(self, nodes: Any) -> Tree:
        def built(rest: Iterator[Any]) -> Tree:
            if not (node := next(rest)).arity:
                return node.value  # type: ignore[no-any-return]
            return apply(node.name, *(built(rest) for _ in range(node.arity)))

        return self._drawn(built(iter(nodes)).rebuilt(self._with_meaning))

    def _with_meaning(self, node: Tree) -> Tree:
        """A `before` is dropped once its operand has gained what has no value in a state."""
        if node.operation == BEFORE and any(
            map(self.vocabulary.stateless, node.operands[0].nodes())
        ):
            return node.operands[0]
        return node

    def _weight(self, beside: Tree) -> Tree:
        """A factor that brings it to the scale of the baseline, or some decades below."""
        size = self.scale * 10 ** -self.luck.uniform(0, DECADES) * self.luck.choice((-1, 1))
        return rounded(size / (float(abs(self.probe.pay(beside)).max()) or 1.0))

    def _drawn(self, tree: Tree) -> Tree:
        """With a number for each that is `UNDRAWN`."""

        def number_for(node: Tree, at: int) -> Tree:
            others = [own for own in node.operands if own != UNDRAWN]
            if node.operation == "average" and at:
                return rounded(10 ** -self.luck.uniform(0, DECADES))
            if others and node.operation in ("-", "min", "max", *COMPARISONS):
                values = np.unique(self.probe.pay(others[0]))
                near = [values[self.luck.randrange(len(values))] for _ in range(2)]
                return rounded(near[0] if len(values) > 2 else self.luck.uniform(*near))
            return self._weight(others[0] if others and node.operation == "*" else ONE)

        def drawn(node: Tree) -> Tree:
            if UNDRAWN not in node.operands:
                return node
            own = (
                number_for(node, at) if o == UNDRAWN else o for at, o in enumerate(node.operands)
            )
            return apply(node.operation, *own)

        return self._weight(ONE) if tree == UNDRAWN else tree.rebuilt(drawn)

    def simplified(self, tree: Tree) -> Tree:
        """With numbers worked out, and parts that differ only in their weights added up."""

        def folded(node: Tree) -> Tree:
            plain = node.operands and all(own.operation == NUMBER for own in node.operands)
            return rounded(self.probe.pay(node)[0]) if plain and node.is_table else node

        weights: dict[Tree, float] = {}
        for weight, rest in map(_factored, trees.parts_of(trees.tidied(tree.rebuilt(folded)))):
            weights[rest] = weights.get(rest, 0) + weight
        return trees.weighted_sum({rest: rounded(own).leaf for rest, own in weights.items()})

    def _input(self, among: Sequence[Tree]) -> Tree:
        """As often one of the domain's as one of the agent's, however many each has."""
        kind = self.luck.choice(sorted({leaf.operation for leaf in among}))
        return self.luck.choice([leaf for leaf in among if leaf.operation == kind])

    def part(self) -> Tree:
        """A new one: a drive towards some level, another common shape, or a random tree."""
        chance, x, y = self.luck.random(), self._input(self.inputs), self._input(self.inputs)
        if chance < 0.25 and self.graded:
            gap = apply("-", self._input(self.graded), UNDRAWN)
            shape = self._drawn(apply(self.luck.choice(("abs", "square")), gap))
            return apply("*", number(-abs(self._weight(shape).leaf)), shape)
        shapes = [
            *(x, x, x, apply("*", x, y), apply("-", x, y), apply(">", x, UNDRAWN)),
            *(apply("previous", x), apply("-", x, apply("previous", x))),
            apply("-", x, apply("average", x, UNDRAWN)),
        ]
        shape = self._drawn(self.luck.choice(shapes))
        if chance > 0.8:
            shape = self._from_deap(self.deap.gp.genHalfAndHalf(self.set, 1, 2))
        return apply("*", self._weight(shape), shape)

    def founder(self) -> Tree:
        """The baseline, mostly with a constant, and a few new parts or weights of terms."""
        parts = [self.baseline, self._weight(ONE) if self.luck.random() < 0.7 else ZERO]
        for _ in range(self.luck.randint(1, 2)):
            term = (
                self.luck.choice(self.terms) if self.terms and self.luck.random() < 0.25 else None
            )
            parts.append(apply("*", self._weight(term), term) if term else self.part())
        return trees.sum_of(parts)

    def crossed(self, tree: Tree, mate: Tree) -> Tree:
        if self.luck.random() < 0.5:
            return trees.sum_of([*trees.parts_of(tree), self.luck.choice(trees.parts_of(mate))])
        return self._from_deap(self.deap.gp.cxOnePoint(*map(self._for_deap, (tree, mate)))[0])

    def reshaped(self, tree: Tree) -> Tree:
        parts, gp, chance = trees.parts_of(tree), self.deap.gp, self.luck.random()
        at = self.luck.randrange(len(parts))
        others = parts[:at] + parts[at + 1 :]
        if chance < 0.35:
            return trees.sum_of([*parts, self.part() if chance > 0.04 else self._weight(ONE)])
        if chance < 0.55:
            return trees.sum_of([*others, self.part()] if chance < 0.45 else others)
        grown = partial(gp.genHalfAndHalf, min_=0, max_=2)
        changes: list[Any] = [partial(gp.mutUniform, expr=grown, pset=self.set), gp.mutShrink]
        changes += [partial(own, pset=self.set) for own in (gp.mutNodeReplacement, gp.mutInsert)]
        (changed,) = self.luck.choice(changes)(self._for_deap(parts[at]))
        return trees.sum_of([*parts[:at], self._from_deap(changed), *parts[at + 1 :]])

    def moved(self, tree: Tree, share: float) -> Tree:
        """With about this share of its numbers, and of its parts' weights, multiplied."""
        step = self.luck.choice(STEPS)

        def near(value: float) -> float:
            return (
                value * self.luck.lognormvariate(0, step) if self.luck.random() < share else value
            )

        factored = map(_factored, trees.parts_of(tree))
        return trees.sum_of(
            [
                apply("*", rounded(near(w)), renumbered(own, near) if own != ONE else ONE)
                for w, own in factored
            ]
        )
