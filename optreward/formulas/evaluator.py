"""What a formula pays, worked out from Python by the same interpreter that learners call."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optreward.core.arrays import Floats
from optreward.formulas import trees
from optreward.formulas.instructions import code_of, register_of
from optreward.formulas.interpreter import interpret
from optreward.formulas.registers import INPUTS, LANES, LEARNS, REWARD
from optreward.formulas.trees import AGENT, CONSTANT, DOMAIN, MEMORIES, Tree

AT_ONCE = 4096  # lanes


def table_of(
    tree: Tree, inputs: Sequence[str], given: Floats, constants: Mapping[Any, Floats], count: int
) -> Floats:
    """The pay [candidate, kind] of a formula that `is_table`, from its inputs [input, kind]."""
    code = code_of(tree, inputs, constants, count)
    kinds = given.shape[1]
    read = given[code.inputs]
    paid = np.empty(count * kinds)
    for first in range(0, len(paid), AT_ONCE):
        size = min(AT_ONCE, len(paid) - first)
        blocks = math.ceil(size / LANES)
        entries = np.arange(first, first + blocks * LANES).clip(max=len(paid) - 1)
        candidate, kind = np.divmod(entries.reshape(blocks, LANES), kinds)
        registers = np.ascontiguousarray(code.start[candidate].swapaxes(1, 2))
        registers[:, INPUTS : INPUTS + len(read)] = read[:, kind].swapaxes(0, 1)
        interpret(code, registers)
        paid[first : first + size] = registers[:, REWARD].ravel()[:size]
    return paid.reshape(count, kinds)


def as_weighted(tree: Tree, features: Sequence[str]) -> tuple[Tree, dict[str, Tree]] | None:
    """If it is a table plus multiples of some of these inputs: the table, and their weights."""
    if tree.is_table:
        return tree, {}
    tables = []
    weights = {}
    for part in trees.parts_of(tree):
        if part.is_table:
            tables.append(part)
            continue
        negative = part.operation == "negate"
        part = part.operands[0] if negative else part
        factors = part.operands if part.operation == "*" else (trees.ONE, part)
        weight, feature = sorted(factors, key=lambda factor: factor.operation == AGENT)
        plain = feature.operation == AGENT and feature.leaf in features
        if not plain or feature.leaf in weights or weight.has(DOMAIN, AGENT, *MEMORIES):
            return None
        weights[feature.leaf] = trees.negated(weight) if negative else weight
    return trees.sum_of(tables), weights


class CompiledFormula:
    """One formula without constants, step after step, for one agent or for whole blocks of them."""

    def __init__(self, tree: Tree, inputs: Sequence[str], agents: int = 1) -> None:
        assert not tree.has(CONSTANT)
        self.code = code_of(tree, inputs, {}, 1)
        self.shape = (math.ceil(agents / LANES), min(agents, LANES))  # blocks, and lanes in use
        self.be_born()

    def be_born(self) -> None:
        self.registers = np.tile(self.code.start.T, (self.shape[0], 1, LANES))
        self.registers[:, LEARNS] = 1

    def __call__(self, domain: Floats, agent: Mapping[str, ArrayLike]) -> Floats:
        """The next step's reward [agent], from the domain's inputs [input, agent].

        For `before`, those of the state left follow them. The agent's are named as their registers
        are.
        """
        in_use = self.registers[..., : self.shape[1]]
        for register, at in enumerate(self.code.inputs, INPUTS):
            in_use[:, register] = domain[at].reshape(self.shape)
        for name, values in agent.items():
            in_use[:, register_of(name)] = np.reshape(values, self.shape)
        interpret(self.code, self.registers)
        return in_use[:, REWARD].flatten()
