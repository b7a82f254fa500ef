"""A formula as a tree, and the ways in which one is taken apart and put together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

NUMBER, CONSTANT, DOMAIN, AGENT = "number", "constant", "domain", "agent"
"""The kinds of leaf. The last two are *inputs*: a number that the domain or the agent gives."""

BEFORE = "before"
"""Its operand is worked out in the state that the step left."""

FUNCTIONS = {
    **dict.fromkeys(("abs", "exp", "log", "log10", "sqrt", "sin", "cos", "tanh"), 1),
    **{"min": 2, "max": 2, "clip": 3, BEFORE: 1, "previous": 1, "average": 2},
}
"""The operations that are printed as calls, each with the number of its operands."""
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
OPERANDS = {
    **dict.fromkeys(("+", "-", "*", "/", "//", "%", "**", *COMPARISONS, "and", "or"), 2),
    **{"negate": 1, "not": 1, "square": 1, "if": 3},
    **FUNCTIONS,
}
"""How many each operation has. Those of `if` are the condition and then the two results."""
MEMORIES = ("previous", "average")

LARGEST, SMALLEST = 1e30, 1e-30
"""The sizes between which the result of an operation lies, unless it is 0."""
LONGEST_SUM = 32  # parts, beyond which a sum is made of bracketed sums, so that it stays shallow


class Tree(NamedTuple):
    operation: str
    operands: tuple["Tree", ...] = ()
    leaf: Any = None
    """A leaf's number or name."""

    def nodes(self) -> Iterator["Tree"]:
        """Every subtree, each before its operands."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.operands)

    @property
    def size(self) -> int:
        return sum(1 for _ in self.nodes())

    @property
    def depth(self) -> int:
        return 1 + max((own.depth for own in self.operands), default=0)

    def leaves(self, kind: str) -> list[Any]:
        """The different names or numbers of one kind, in order."""
        return list(dict.fromkeys(node.leaf for node in self.nodes() if node.operation == kind))

    def has(self, *operations: str) -> bool:
        return any(node.operation in operations for node in self.nodes())

    def inputs_before(self) -> list[str]:
        """The domain's inputs that it reads in the state that the step left."""
        nodes = [node for node in self.nodes() if node.operation == BEFORE]
        return list(dict.fromkeys(name for node in nodes for name in node.leaves(DOMAIN)))

    @property
    def is_table(self) -> bool:
        """Whether what it pays follows from the domain's step alone."""
        return not self.has(AGENT, *MEMORIES)

    def rebuilt(self, change: Callable[["Tree"], "Tree"]) -> "Tree":
        """With each subtree changed, after its operands."""
        if not self.operands:
            return change(self)
        return change(apply(self.operation, *(own.rebuilt(change) for own in self.operands)))

    def replacing(self, changes: Mapping["Tree", "Tree"]) -> "Tree":
        return self.rebuilt(lambda node: changes.get(node, node))

    def bound(self, values: Mapping[str, float]) -> "Tree":
        """With numbers in place of these constants."""
        return self.replacing({constant(name): number(value) for name, value in values.items()})


def number(value: float) -> Tree:
    return Tree(NUMBER, (), min(max(float(value), -LARGEST), LARGEST) + 0.0)


def constant(name: Any) -> Tree:
    return Tree(CONSTANT, (), name)


ZERO, ONE = number(0), number(1)


def apply(operation: str, *operands: Tree) -> Tree:
    """A node, in the one form in which its printed text would be read."""
    if operation == "negate" and operands[0].operation == NUMBER:
        return number(-operands[0].leaf)
    if operation == "**" and operands[1] == number(2):
        return Tree("square", operands[:1])
    if operation == "average" and operands[1].operation == NUMBER:
        return Tree(operation, (operands[0], number(min(max(operands[1].leaf, 0), 1))))
    return Tree(operation, operands)


def negated(tree: Tree) -> Tree:
    if tree.operation == "negate":
        return tree.operands[0]
    if tree.operation in ("*", "/") and _leading(tree).operation in (NUMBER, "negate"):
        return apply(tree.operation, negated(tree.operands[0]), tree.operands[1])
    return apply("negate", tree)


def _leading(tree: Tree) -> Tree:
    """The first factor of a product."""
    return _leading(tree.operands[0]) if tree.operation in ("*", "/") else tree


def is_negative(tree: Tree) -> bool:
    """Whether it is written with a minus in front."""
    first = _leading(tree)
    return first.operation == "negate" or (first.operation == NUMBER and first.leaf < 0)


def parts_of(tree: Tree) -> list[Tree]:
    """The *parts* of a formula are what it adds up, each with its sign."""
    if tree.operation not in ("+", "-"):
        return [tree]
    left, right = tree.operands
    return parts_of(left) + (parts_of(right) if tree.operation == "+" else [negated(right)])


def sum_of(parts: Sequence[Tree]) -> Tree:
    def added(total: Tree, part: Tree) -> Tree:
        return apply("-", total, negated(part)) if is_negative(part) else apply("+", total, part)

    if len(parts) > LONGEST_SUM:
        starts = range(0, len(parts), LONGEST_SUM)
        return sum_of([sum_of(parts[start : start + LONGEST_SUM]) for start in starts])
    return reduce(added, parts) if parts else ZERO


def weighted_sum(weights: Mapping[Tree, float]) -> Tree:
    return tidied(sum_of([apply("*", number(weight), own) for own, weight in weights.items()]))


def tidied(tree: Tree) -> Tree:
    """Without zeros that are added or multiply, ones that multiply, and doubled signs.

    It pays just the same.
    """
    return tree.rebuilt(_tidy)


def _tidy(node: Tree) -> Tree:
    operation, operands = node.operation, node.operands
    if operation == "negate":
        return negated(operands[0])
    if operation in ("+", "-"):
        left, right = operands[0], operands[1] if operation == "+" else negated(operands[1])
        return sum_of([own for own in (left, right) if own != ZERO])
    if operation == "*":
        for factor, other in (operands, operands[::-1]):
            if factor.operation == NUMBER and factor.leaf in (0, 1, -1):
                return {0: ZERO, 1: other, -1: negated(other)}[factor.leaf]
    return node
