"""A formula as a tree, and the ways in which one is taken apart and put together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from optreward.formulas.arithmetic import LARGEST
from optreward.formulas.operations import OPERATIONS, Binding

NUMBER, CONSTANT, DOMAIN, AGENT = "number", "constant", "domain", "agent"
"""The kinds of leaf. The last two are *inputs*: a number that the domain or the agent gives."""

BEFORE = "before"
"""Its operand is worked out in the state that the step left."""

OPERANDS = {name: operation.operands for name, operation in OPERATIONS.items()}
"""How many each operation has. Those of `if` are the condition and then the two results."""
FUNCTIONS = [name for name, operation in OPERATIONS.items() if operation.binding == Binding.CALL]
"""The operations that are printed as calls."""
COMPARISONS = [
    name for name, operation in OPERATIONS.items() if operation.binding == Binding.COMPARISON
]
MEMORIES = ("previous", "average")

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
            node = waiting.pop()
            yield node
            waiting += reversed(node.operands)

    @property
    def size(self) -> int:
        return sum(1 for _ in self.nodes())

    @property
    def depth(self) -> int:
        return 1 + max((operand.depth for operand in self.operands), default=0)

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
        operands = [operand.rebuilt(change) for operand in self.operands]
        return change(apply(self.operation, *operands))

    def replacing(self, changes: Mapping["Tree", "Tree"]) -> "Tree":
        return self.rebuilt(lambda node: changes.get(node, node))

    def bound(self, values: Mapping[str, float]) -> "Tree":
        """With numbers in place of these constants."""
        return self.replacing({constant(name): number(value) for name, value in values.items()})


def number(value: float) -> Tree:
    return Tree(NUMBER, (), min(max(float(value), -LARGEST), LARGEST) + 0.0)


def constant(name: Any) -> Tree:
    return Tree(CONSTANT, (), name)


ZERO = number(0)
ONE = number(1)
AGE = Tree(AGENT, (), "age")
PROGRESS = Tree(AGENT, (), "progress")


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
    parts = [apply("*", number(weight), amount) for amount, weight in weights.items()]
    return tidied(sum_of(parts))


def over_lifetime(tree: Tree, steps: int) -> Tree:
    """With `progress` written as `age`'s share of a lifetime of so many steps."""
    if PROGRESS not in tree.nodes():
        return tree
    return tree.replacing({PROGRESS: apply("min", apply("/", AGE, number(steps)), ONE)})


def tidied(tree: Tree) -> Tree:
    """Without zeros that are added or multiply, ones that multiply, and doubled signs.

    It pays just the same.
    """
    return tree.rebuilt(_tidy)


def _tidy(node: Tree) -> Tree:
    operation = node.operation
    operands = node.operands
    if operation == "negate":
        return negated(operands[0])
    if operation in ("+", "-"):
        left, right = operands
        if operation == "-":
            right = negated(right)
        return sum_of([part for part in (left, right) if part != ZERO])
    if operation == "*":
        for factor, other in (operands, operands[::-1]):
            if factor == ZERO:
                return ZERO
            if factor == ONE:
                return other
            if factor == number(-1):
                return negated(other)
    return node
