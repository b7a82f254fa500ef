"""How a candidate's row of numbers says which formula it has.

A row holds the constants, the learner's settings and a *key*. The key names a formula that the run
has listed. If it is 0, the row spells its formula out: a symbol and a number for each node.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.formulas.printer import text_of
from optreward.formulas.trees import NUMBER, OPERANDS, Tree, constant, number
from optreward.formulas.vocabulary import Vocabulary

SPELT = 0

_FIRST_SYMBOLS = (
    *("+", "-", "*", "/", "//", "%", "**", "<", "<=", ">", ">=", "==", "!=", "and", "or"),
    *("negate", "not", "square", "if", "abs", "exp", "log", "sqrt", "tanh", "previous"),
    *("min", "max", "average"),
)
"""Results are stored by their rows, so a symbol keeps its number. Other operations come last."""


class Group(NamedTuple):
    """Candidates whose formulas differ only in their constants."""

    rows: Integers
    tree: Tree
    constants: Mapping[Any, Floats]  # [row]


@dataclass(frozen=True)
class Layout:
    vocabulary: Vocabulary
    settings: int
    listed: Sequence[Tree]
    room: int = 0
    """The most nodes that a row can spell."""

    @property
    def key_at(self) -> int:
        return len(self.vocabulary.constants) + self.settings

    def key(self, tree: Tree) -> int:
        """It is the same in every run, since results are stored by their candidates' rows."""
        text = "\n".join([text_of(tree), *self.vocabulary.constants])
        return 1 + int(hashlib.sha256(text.encode()).hexdigest()[:13], 16)

    @cached_property
    def _by_key(self) -> dict[int, Tree]:
        return {self.key(tree): tree for tree in self.listed}

    @cached_property
    def _symbols(self) -> list[Tree]:
        """A row has one more than a node's place here, and 0 after its last node."""
        names = self.vocabulary.leaves().values()
        others = [Tree(operation) for operation in OPERANDS if operation not in _FIRST_SYMBOLS]
        return [Tree(NUMBER), *map(Tree, _FIRST_SYMBOLS), *names, *others]

    def spelling(self, tree: Tree) -> Floats:
        """The end of a row, from the key on."""
        pairs = np.zeros((self.room, 2))
        for at, node in enumerate(tree.nodes()):
            named = not node.operands and node.operation != NUMBER
            pairs[at, 0] = 1 + self._symbols.index(node if named else Tree(node.operation))
            pairs[at, 1] = node.leaf if node.operation == NUMBER else 0
        return np.append(SPELT, pairs.T)

    def _built(self, symbols: Iterator[float], numbers: Iterator[Tree]) -> Tree:
        symbol, own = self._symbols[int(next(symbols)) - 1], next(numbers)
        count = OPERANDS.get(symbol.operation, 0)
        operands = tuple(self._built(symbols, numbers) for _ in range(count))
        return own if symbol.operation == NUMBER else symbol._replace(operands=operands)

    def tree(self, row: Floats) -> Tree:
        """With the names of its constants."""
        if row[self.key_at] != SPELT:
            return self._by_key[int(row[self.key_at])]
        symbols, numbers = row[self.key_at + 1 :].reshape(2, -1).tolist()
        return self._built(iter(symbols), map(number, numbers))

    def bound(self, row: Floats) -> Tree:
        """With their values."""
        return self.tree(row).bound(dict(zip(self.vocabulary.constants, row, strict=False)))

    def groups(self, candidates: Floats) -> Iterable[Group]:
        shapes = candidates[:, self.key_at : self.key_at + 1 + self.room]
        alike: dict[bytes, list[int]] = {}
        for row, shape in enumerate(shapes):
            alike.setdefault(shape.tobytes(), []).append(row)
        for rows in map(np.array, alike.values()):
            own, (key, *symbols) = candidates[rows], shapes[rows[0]].tolist()
            if key == SPELT:
                tree = self._built(iter(symbols), map(constant, range(self.room)))
                yield Group(rows, tree, dict(enumerate(own[:, -self.room :].T)))
            else:
                constants = dict(zip(self.vocabulary.constants, own.T, strict=False))
                yield Group(rows, self._by_key[int(key)], constants)
