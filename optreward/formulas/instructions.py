"""From a tree to the interpreter's instructions: its assignments, with a register for each place.

A domain with n inputs gives a step 2n numbers: its inputs, and then the same as they were in the
state that the step left.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.formulas import arithmetic, registers, trees
from optreward.formulas.assignments import FEATURES, LEARNS, LEFT, Assignment, Assignments
from optreward.formulas.interpreter import INTERPRETER, OPCODES
from optreward.formulas.registers import INPUTS, INSTRUCTION, MAX_PARTS, PARTS, REWARD, Code
from optreward.formulas.trees import AGENT, CONSTANT, DOMAIN, MEMORIES, NUMBER, Tree

_FIXED = "register"
"""The kind of place whose leaf is the number of its register."""
_COUNTS = Tree(AGENT, (), "counts")
_AGE = Tree(AGENT, (), "age")
_EPISODE_STEP = Tree(AGENT, (), "episode_step")


class _Numbered(NamedTuple):
    instructions: NDArray[np.int32]
    register: dict[Tree, int]
    """Of each place."""
    size: int
    inputs: list[Tree]
    """The places that the domain fills, in the order of their registers."""
    reads: NDArray[np.bool_]


def register_of(name: str) -> int:
    """Of one of the agent's inputs."""
    return int(getattr(registers, name.upper()))


def tallied_parts(tree: Tree) -> list[Tree]:
    """The parts whose pay is summed. The last stands for all that there is no room for."""
    parts = trees.parts_of(tree)
    if len(parts) <= MAX_PARTS:
        return parts
    return [*parts[: MAX_PARTS - 1], trees.sum_of(parts[MAX_PARTS - 1 :])]


def _whole_step(tree: Tree, tallies: bool) -> tuple[list[Assignment], Tree]:
    """The formula's assignments, then those of tallies and clocks; and the reward's place."""
    assignments = Assignments(tree)
    steps = assignments.in_order
    reward = assignments.result
    if not steps or steps[-1].result != reward or reward.operation in MEMORIES:
        reward = Tree(_FIXED, (), REWARD)
        steps.append(Assignment(reward, arithmetic.copy, (assignments.result,)))
    if tallies:
        for register, part in enumerate(tallied_parts(tree), PARTS):
            total = Tree(_FIXED, (), register)
            paid = assignments.place_of(part)
            steps.append(Assignment(total, arithmetic.tally, (total, paid, _COUNTS)))
    read = tree.leaves(AGENT)
    if "age" in read:
        steps.append(Assignment(_AGE, arithmetic.add, (_AGE, LEARNS)))
    if "episode_step" in read:
        steps.append(Assignment(_EPISODE_STEP, arithmetic.add, (_EPISODE_STEP, trees.ONE)))
    return steps, reward


@functools.lru_cache(4096)
def _numbered(tree: Tree, tallies: bool) -> _Numbered:
    steps, reward = _whole_step(tree, tallies)
    places = dict.fromkeys(place for step in steps for place in (*step.operands, step.result))
    inputs = [place for place in places if place.operation in (DOMAIN, LEFT)]
    register = {place: at for at, place in enumerate(inputs, INPUTS)}
    register[reward] = REWARD
    size = INPUTS + len(inputs)
    reads = np.zeros(PARTS, np.bool_)
    for place in places:
        if place.operation == _FIXED:
            register[place] = place.leaf
        elif place.operation == AGENT and place.leaf not in FEATURES:
            register[place] = register_of(place.leaf)
            reads[register[place]] = True
        elif place not in register:
            register[place] = size
            size += 1

    instructions = np.zeros((len(steps), INSTRUCTION), np.int32)
    for row, step in zip(instructions, steps, strict=True):
        operands = [register[place] for place in step.operands]
        row[: 2 + len(operands)] = OPCODES[step.arithmetic], register[step.result], *operands
    return _Numbered(instructions, register, size, inputs, reads)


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
    numbered = _numbered(tree, tallies)
    start = np.zeros((count, numbered.size))
    start[:, registers.REWARD_SCALE] = 1
    for place, register in numbered.register.items():
        if place.operation == NUMBER:
            start[:, register] = place.leaf
        elif place.operation == CONSTANT:
            start[:, register] = constants[place.leaf]
    columns = np.zeros(len(numbered.inputs), np.int64)
    for at, place in enumerate(numbered.inputs):
        columns[at] = inputs.index(place.leaf)
        if place.operation == LEFT:
            columns[at] += len(inputs)
    return Code(INTERPRETER.address, numbered.instructions, numbered.reads, columns, start)
