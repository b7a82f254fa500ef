"""From a tree to the interpreter's instructions. A subtree that comes twice is worked out once.

A domain with n inputs gives a step 2n numbers: its inputs, and then the same as they were in the
state that the step left. So `before` needs no instruction, since its operand reads the second half.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.formulas import registers, trees
from optreward.formulas.interpreter import INTERPRETER, OPERATIONS
from optreward.formulas.registers import COUNTS, INPUTS, LEARNS, MAX_PARTS, PARTS, REWARD, Code
from optreward.formulas.trees import AGENT, BEFORE, CONSTANT, DOMAIN, NUMBER, Tree, apply

SURPRISE = Tree(AGENT, (), "surprise")
LEFT = "left"
"""The kind of leaf that is one of the domain's inputs in the state left."""


def _recency(gap: str) -> Tree:
    return apply("-", trees.ONE, apply("/", trees.ONE, Tree(AGENT, (), gap)))


def _novelty(visits: str) -> Tree:
    return apply("/", trees.ONE, apply("sqrt", apply("+", trees.ONE, Tree(AGENT, (), visits))))


FEATURES = {
    "recency": _recency("gap"),
    "action_recency": _recency("action_gap"),
    "novelty": _novelty("visits"),
    "action_novelty": _novelty("action_visits"),
}
"""Features of history, as formulas of what the registers hold."""


def register_of(name: str) -> int:
    """Of one of the agent's inputs."""
    return int(getattr(registers, name.upper()))


def tallied_parts(tree: Tree) -> list[Tree]:
    """The parts whose pay is summed. The last stands for all that there is no room for."""
    parts = trees.parts_of(tree)
    if len(parts) <= MAX_PARTS:
        return parts
    return [*parts[: MAX_PARTS - 1], trees.sum_of(parts[MAX_PARTS - 1 :])]


def _in_state_left(tree: Tree) -> Tree:
    return tree.rebuilt(
        lambda node: Tree(LEFT, (), node.leaf) if node.operation == DOMAIN else node
    )


def _inputs_of(tree: Tree) -> list[Tree]:
    """The leaves that the domain fills."""
    if tree.has(BEFORE):
        tree = tree.rebuilt(lambda node: _in_state_left(node) if node.operation == BEFORE else node)
    return list(dict.fromkeys(node for node in tree.nodes() if node.operation in (DOMAIN, LEFT)))


class _Coder:
    def __init__(self, tree: Tree, tallies: bool) -> None:
        self.whole = tree
        self.inputs = _inputs_of(tree)
        self.places = {leaf: at for at, leaf in enumerate(self.inputs, INPUTS)}
        self.size, self.reads = INPUTS + len(self.inputs), np.zeros(PARTS, np.bool_)
        self.code: list[tuple[int, ...]] = []
        self._emit("copy", REWARD, self._place(tree))
        for at, part in enumerate(tallied_parts(tree) if tallies else (), PARTS):
            self._emit("tally", at, self._place(part), COUNTS, at)
        if self.reads[registers.AGE]:
            self._emit("+", registers.AGE, registers.AGE, LEARNS)
        if self.reads[registers.EPISODE_STEP]:
            self._emit("+", registers.EPISODE_STEP, registers.EPISODE_STEP, self._place(trees.ONE))

    def _emit(self, operation: str, out: int, x: int, y: int = 0, z: int = 0) -> None:
        self.code.append((OPERATIONS.index(operation), out, x, y, z))

    def _new(self) -> int:
        self.size += 1
        return self.size - 1

    def _place(self, tree: Tree) -> int:
        if tree not in self.places:
            self.places[tree] = self._work_out(tree)
        return self.places[tree]

    def _work_out(self, tree: Tree) -> int:
        if tree == SURPRISE:  # The size of the TD error of the same formula without any surprise.
            later, q = (Tree(AGENT, (), name) for name in ("later", "q"))
            target = apply("+", self.whole.replacing({SURPRISE: trees.ZERO}), later)
            return self._place(apply("abs", apply("-", target, q)))
        if tree.operation == AGENT and tree.leaf in FEATURES:
            return self._place(FEATURES[tree.leaf])
        if tree.operation == AGENT:
            self.reads[register_of(tree.leaf)] = True
            return register_of(tree.leaf)
        if tree.operation == BEFORE:
            return self._place(_in_state_left(tree.operands[0]))
        operands, out = list(map(self._place, tree.operands)), self._new()
        if tree.operation == "previous":
            self._emit("copy", out, kept := self._new())
            self._emit("if", kept, LEARNS, operands[0], kept)
        elif tree.operation == "average":
            self._emit("average", out, operands[0], operands[1], out)
        elif tree.operation == "clip":
            self._emit("max", out, operands[0], operands[1])
            self._emit("min", out, out, operands[2])
        elif tree.operation in ("log10", "sin", "cos"):  # They work in their third register.
            self._emit(tree.operation, out, operands[0], z=out)
        elif operands:
            self._emit(tree.operation, out, *operands)
        return out


_coder = functools.lru_cache(4096)(_Coder)


def code_of(
    tree: Tree,
    inputs: Sequence[str],
    constants: Mapping[Any, Floats],
    count: int,
    tallies: bool = False,
) -> Code:
    """For so many candidates with these constants, in a domain that gives these `inputs`.

    With `tallies`, it also sums what each of the `tallied_parts` pays.
    """
    coder = _coder(tree, tallies)
    start = np.zeros((count, coder.size))
    for node, place in coder.places.items():
        if node.operation in (NUMBER, CONSTANT):
            start[:, place] = node.leaf if node.operation == NUMBER else constants[node.leaf]
    columns = np.zeros(len(coder.inputs), np.int64)
    for at, node in enumerate(coder.inputs):
        columns[at] = inputs.index(node.leaf) + (len(inputs) if node.operation == LEFT else 0)
    return Code(INTERPRETER.address, np.array(coder.code, np.int32), coder.reads, columns, start)
