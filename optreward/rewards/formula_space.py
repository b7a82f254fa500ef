"""The space of a formula's constants, and of other formulas beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.core.errors import refuse_past
from optreward.formulas.printer import text_of
from optreward.formulas.trees import BEFORE, CONSTANT, DOMAIN, Tree
from optreward.formulas.vocabulary import Vocabulary
from optreward.rewards.formula_rows import FormulaRows
from optreward.rewards.settings import LearnerSettings, RewardSettings
from optreward.rewards.space import Space

FORMULA = "formula"
SIZE = "size"
"""Columns of tables of candidates."""


@dataclass(frozen=True)
class Alphabet:
    """What a search of formulas builds them from."""

    inputs: Sequence[Tree]
    room: int
    """The most nodes of a formula."""
    samples: Floats = field(compare=False)
    """Some steps of the domain [input, step], which show the scale of each input."""
    steps: int
    """Of a lifetime."""


@dataclass(frozen=True)
class Formulas:
    vocabulary: Vocabulary
    baseline: Tree
    searched: Tree
    """The one whose constants are searched."""
    others: Sequence[Tree] = ()
    alphabet: Alphabet | None = None
    """With one, candidates may also spell out formulas of their own."""
    has_machines: bool = False

    @property
    def listed(self) -> list[Tree]:
        return list(dict.fromkeys([self.searched, self.baseline, *self.others]))


class FormulaSpace(Space):
    """Its terms are the constants, and its candidates are rows of its `layout`."""

    def __init__(
        self, formulas: Formulas, reward: RewardSettings, learner: LearnerSettings
    ) -> None:
        super().__init__(formulas.vocabulary.constants, reward, learner)
        room = formulas.alphabet.room if formulas.alphabet else 0
        self.formulas = formulas
        self.layout = FormulaRows(
            formulas.vocabulary, len(self.choices), formulas.listed, room, formulas.has_machines
        )
        self._spelling = [f"{FORMULA} {at}" for at in range(2 * room)]
        self.columns += [FORMULA, *self._spelling]

    def with_learner(self, learner: LearnerSettings) -> "FormulaSpace":
        return FormulaSpace(self.formulas, self.reward, learner)

    def with_formulas(self, **changes: Any) -> "FormulaSpace":
        return FormulaSpace(replace(self.formulas, **changes), self.reward, self.learner)

    def _sources(self) -> list[Tree]:
        """All that a candidate's formula can be made of."""
        alphabet = self.formulas.alphabet
        if alphabet is None:
            return self.formulas.listed
        return [*self.formulas.listed, *alphabet.inputs, *map(self.layout.tree, self.starts)]

    def inputs_read(self) -> set[str]:
        """The domain's inputs that any candidate may read."""
        return {name for tree in self._sources() for name in tree.leaves(DOMAIN)}

    def inputs_read_before(self) -> set[str]:
        """The same in the state that a step left. Breeding can move any input into a `before`."""
        if self.formulas.alphabet and any(tree.has(BEFORE) for tree in self._sources()):
            return self.inputs_read().intersection(self.formulas.vocabulary.of_state)
        return {name for tree in self._sources() for name in tree.inputs_before()}

    def encode(self, key: str, values: Sequence[Any]) -> Sequence[float]:
        return list(map(self.layout.key, values)) if key == FORMULA else super().encode(key, values)

    def with_settings(self, rewards: Floats, fixed: Mapping[str, Sequence[Any]] = {}) -> Floats:
        """Each reward has the space's own formula, unless `fixed` gives it a tree."""
        return super().with_settings(rewards, {FORMULA: [self.formulas.searched], **fixed})

    def settings(self, candidates: Floats) -> Floats:
        return candidates[..., len(self.terms) : self.layout.key_at]

    def row(self, tree: Tree, settings: Floats) -> Floats:
        """Of a formula without constants. It is spelt out, unless the space has no room."""
        ending = self.layout.spelling(tree) if self.layout.room else [self.layout.key(tree)]
        return np.concatenate([np.zeros(len(self.terms)), settings, ending])

    def adopted(self, other: Space, candidates: Floats) -> Floats:
        assert isinstance(other, FormulaSpace)
        if not self.layout.room:
            return super().adopted(other, candidates)
        trees = list(map(other.layout.bound, candidates))
        largest = max(tree.size for tree in trees)
        mend = "Raise search.max_size."
        refuse_past(self.layout.room, largest, "The size of a formula in search.start", mend)
        settings = candidates[:, [other.columns.index(key) for key in self.choices]]
        for column, (key, choices) in zip(settings.T, self.choices.items(), strict=True):
            listed = np.array(self.encode(key, choices), float)  # The controls get no others.
            column[:] = listed[abs(column[:, None] - listed).argmin(axis=1)]
        return np.array(list(map(self.row, trees, settings)))

    def decode(self, candidates: Floats) -> dict[str, NDArray[Any]]:
        """A constant that a candidate's formula does not have is NaN."""
        columns = super().decode(candidates.copy())
        _, firsts, same = np.unique(
            candidates[:, self.layout.key_at :], axis=0, return_index=True, return_inverse=True
        )
        trees = [self.layout.tree(row) for row in candidates[firsts]]
        used = [tree.leaves(CONSTANT) for tree in trees]
        for term in self.terms:
            columns[term][
                np.array([term not in constants for constants in used], np.bool_)[same]
            ] = np.nan
        found = {FORMULA: np.array(list(map(text_of, trees)), object)[same]}
        if self.layout.room:
            found[SIZE] = np.array([tree.size for tree in trees])[same]
        return found | {name: columns[name] for name in (*self.terms, *self.choices)}

    def describe(self, candidates: Floats) -> list[dict[str, Any]]:
        rows = super().describe(candidates)
        for row, text in zip(rows, self.decode(candidates)[FORMULA], strict=True):
            row["reward"] = {
                term: value for term, value in row["reward"].items() if not np.isnan(value)
            }
            row[FORMULA] = text
        return rows
