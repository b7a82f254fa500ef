"""How a candidate's row of numbers says which formula it has.

A row holds the constants, the learner's settings and a *key*. The key names a formula that the run
has listed. If it is 0, the row spells its formula out: a symbol and a number for each node. Results
are stored by their rows, so keys and symbols are hashes of text, which are the same in every run.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.formulas.printer import text_of
from optreward.formulas.trees import NUMBER, OPERANDS, Tree, constant, number
from optreward.formulas.vocabulary import Vocabulary
from optreward.rewards.reward import MACHINE, TASK, Group, Reward, Whose

SPELT = 0


def _hashed(text: str) -> int:
    """A whole number above 0 that a float holds exactly."""
    return 1 + int(hashlib.sha256(text.encode()).hexdigest()[:13], 16)


@cache
def _symbol(operation: str, name: str | None) -> int:
    return _hashed(f"{operation} {name}")


@dataclass(frozen=True)
class FormulaRows:
    vocabulary: Vocabulary
    settings: int
    listed: Sequence[Tree]
    room: int = 0
    """The most nodes that a row can spell."""
    has_machines: bool = False

    spells_machines = False
    by_part = True

    @property
    def spells_formulas(self) -> bool:
        return self.room > 0

    @property
    def key_at(self) -> int:
        return len(self.vocabulary.constants) + self.settings

    def key(self, tree: Tree) -> int:
        return _hashed("\n".join([text_of(tree), *self.vocabulary.constants]))

    @cached_property
    def _by_key(self) -> dict[int, Tree]:
        return {self.key(tree): tree for tree in self.listed}

    @cached_property
    def _by_symbol(self) -> dict[int, Tree]:
        """Each kind of node, without its operands or its number."""
        nodes = [Tree(NUMBER), *map(Tree, OPERANDS), *self.vocabulary.readable().values()]
        return {_symbol(node.operation, node.leaf): node for node in nodes}

    def spelling(self, tree: Tree) -> Floats:
        """The end of a row, from the key on."""
        symbols = np.zeros(self.room)
        numbers = np.zeros(self.room)
        for place, node in enumerate(tree.nodes()):
            if node.operation == NUMBER:
                symbols[place] = _symbol(NUMBER, None)
                numbers[place] = node.leaf
            else:
                symbols[place] = _symbol(node.operation, node.leaf)
        return np.concatenate([[SPELT], symbols, numbers])

    def _built(self, symbols: Iterator[float], numbers: Iterator[Tree]) -> Tree:
        """`numbers` has a leaf for every node, which counts only where its symbol is a number's."""
        node = self._by_symbol[int(next(symbols))]
        leaf = next(numbers)
        if node.operation == NUMBER:
            return leaf
        count = OPERANDS.get(node.operation, 0)
        return node._replace(operands=tuple(self._built(symbols, numbers) for _ in range(count)))

    def tree(self, row: Floats) -> Tree:
        """A candidate's formula, with the names of its constants."""
        if row[self.key_at] != SPELT:
            return self._by_key[int(row[self.key_at])]
        symbols, numbers = row[self.key_at + 1 :].reshape(2, -1).tolist()
        return self._built(iter(symbols), map(number, numbers))

    def bound(self, row: Floats) -> Tree:
        """A candidate's formula, with the values of its constants."""
        return self.tree(row).bound(dict(zip(self.vocabulary.constants, row, strict=False)))

    def reward(self, tree: Tree) -> Reward:
        if not self.has_machines:
            return Reward(tree)
        if TASK in tree.nodes():
            return Reward(tree.replacing({TASK: MACHINE}), Whose.TASKS)
        return Reward(tree, Whose.GIVEN)

    def groups(self, candidates: Floats) -> Iterator[Group]:
        """The numbers in a formula that is spelt out become constants, named by their places."""
        shapes = candidates[:, self.key_at : self.key_at + 1 + self.room]
        alike: dict[bytes, list[int]] = {}
        for row, shape in enumerate(shapes):
            alike.setdefault(shape.tobytes(), []).append(row)
        for rows in map(np.array, alike.values()):
            members = candidates[rows]
            key, *symbols = shapes[rows[0]].tolist()
            constants: dict[Any, Floats]
            if key == SPELT:
                tree = self._built(iter(symbols), map(constant, range(self.room)))
                constants = dict(enumerate(members[:, -self.room :].T))
            else:
                tree = self._by_key[int(key)]
                constants = dict(zip(self.vocabulary.constants, members.T, strict=False))
            settings = members[:, len(self.vocabulary.constants) : self.key_at]
            yield Group(rows, self.reward(tree), constants, settings)
