"""How a candidate's row of numbers says which machines it has, and what their edges pay.

A row holds a value for each edge and each feature of history, the learner's settings, and last its
*owner*, which says whose edges they are: the key of the machines that the spec gives; `TASKS` for
the tasks' own, with one constant added to what they pay; or `EVOLVED` for a row that spells its
machines out, as a `Blueprint` describes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.formulas.trees import Tree
from optreward.rewards.blueprint import Blueprint
from optreward.rewards.reward import MACHINE, Group, Reward, Whose, plus_features

TASKS = 0
EVOLVED = -1


def owners(candidates: Floats) -> Floats:
    return candidates[..., -1]


def shifts(candidates: Floats) -> Floats:
    """The constant that those of `TASKS` add."""
    return candidates[..., 0]


@dataclass(frozen=True)
class MachineRows:
    edges: int
    features: Sequence[str]
    settings: int
    task_values: Floats  # [edge of the tasks] as written
    task_constants: NDArray[np.bool_]  # [edge of the tasks] whether it pays a number
    blueprint: Blueprint | None

    spells_formulas = False
    by_part = False

    @property
    def spells_machines(self) -> bool:
        return self.blueprint is not None

    @property
    def listed(self) -> list[Tree]:
        return [plus_features(MACHINE, self.features)]

    def groups(self, candidates: Floats) -> Iterator[Group]:
        settings = candidates[:, -1 - self.settings : -1]
        for owner in np.unique(owners(candidates)):
            rows = np.flatnonzero(owners(candidates) == owner)
            if owner == EVOLVED:
                assert self.blueprint
                for row in rows:
                    reward = Reward(MACHINE, self.blueprint.machines(candidates[row]))
                    yield Group(np.array([row]), reward, {}, settings[[row]])
            elif owner == TASKS:
                edges = self.task_values + shifts(candidates[rows])[:, None] * self.task_constants
                yield Group(rows, Reward(MACHINE, Whose.TASKS), {}, settings[rows], edges)
            else:
                values = candidates[rows]
                weights = dict(zip(self.features, values[:, self.edges :].T, strict=False))
                reward = Reward(self.listed[0], Whose.GIVEN)
                yield Group(rows, reward, weights, settings[rows], values[:, : self.edges])
