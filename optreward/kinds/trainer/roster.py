"""One kind of row for all the formulas that a run trains.

A search with formulas has several spaces: its own, its controls' and its finalists'. The scheduler
must know a candidate again in any of them, since it blames candidates for their failures.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.formulas import trees
from optreward.formulas.printer import text_of
from optreward.kinds.trainer.attempts import TrainerProblem
from optreward.kinds.trainer.space import AnyLearnerSpace, TrainerFormulaSpace
from optreward.rewards.formula_space import FORMULA
from optreward.rewards.space import Space


@dataclass(frozen=True)
class ProblemOfSpace(TrainerProblem):
    space: Space
    """What the rows of its units mean."""


class Roster(AnyLearnerSpace):
    """A row has the spec's constants, the learner's settings, and the number of its formula.

    Formulas are numbered as they are first met. A constant that one does not have is 0.
    """

    def __init__(self, searched: TrainerFormulaSpace) -> None:
        super().__init__(searched.terms, searched.reward, searched.learner)
        self.columns.append(FORMULA)
        self._numbers: dict[str, int] = {}
        self._candidates: dict[bytes, dict[str, Any]] = {}
        self.words[FORMULA] = ()

    def rows_of(self, space: Space, candidates: Floats) -> Floats:
        assert isinstance(space, TrainerFormulaSpace)
        rows = np.zeros((len(candidates), len(self.columns)))
        rows[:, len(self.terms) : -1] = space.settings(candidates)
        for row, given, described in zip(rows, candidates, space.describe(candidates), strict=True):
            if described["reward"] and space.terms != self.terms:  # A control has its own.
                described[FORMULA] = text_of(trees.tidied(space.layout.bound(given)))
                described["reward"] = {}
            row[: len(self.terms)] = [described["reward"].get(name, 0) for name in self.terms]
            row[-1] = self._numbers.setdefault(described[FORMULA], len(self._numbers))
            self._candidates[row.tobytes()] = described
        self.words[FORMULA] = tuple(self._numbers)
        return rows

    def describe(self, candidates: Floats) -> list[dict[str, Any]]:
        return [self._candidates[row.tobytes()] for row in candidates]

    def decode(self, candidates: Floats) -> dict[str, NDArray[Any]]:
        """A constant that a candidate's formula does not have is NaN."""
        columns = super().decode(candidates)
        described = self.describe(candidates)
        for name in self.terms:
            columns[name] = np.array([each["reward"].get(name, np.nan) for each in described])
        return {FORMULA: columns[FORMULA]} | columns
