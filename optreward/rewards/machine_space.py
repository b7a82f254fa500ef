"""The space of rewards on the edges of machines. `machine_rows.py` describes its candidates."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.machines.machine import Machine
from optreward.machines.wiring import term_names
from optreward.rewards.blueprint import Blueprint, edges_of
from optreward.rewards.machine_rows import EVOLVED, TASKS, MachineRows, owners, shifts
from optreward.rewards.settings import SHIFT, LearnerSettings, RewardSettings
from optreward.rewards.space import Space

OWNER = "machines"


def digest(machines: Sequence[Machine]) -> str:
    return hashlib.sha256("\n".join(map(str, machines)).encode()).hexdigest()[:12]


class MachineSpace(Space):
    def __init__(
        self,
        tasks: Sequence[Machine],
        machines: Sequence[Machine],
        reward: RewardSettings,
        learner: LearnerSettings,
        blueprint: Blueprint | None = None,
    ) -> None:
        """With a `blueprint`, candidates may also spell out machines of their own."""
        self.blueprint = blueprint
        terms = [*term_names(machines), *reward.features]
        self.features = reward.features
        super().__init__(terms, reward, learner)
        self.tasks = list(tasks)
        self.machines = list(machines)
        values = [value for machine in machines for value in machine.values]
        self.written = np.pad(np.array(values), (0, len(self.features)))
        self.key = 1 + int(digest(machines), 16)
        self.columns.append(OWNER)

    def with_learner(self, learner: LearnerSettings) -> "MachineSpace":
        return MachineSpace(self.tasks, self.machines, self.reward, learner, self.blueprint)

    def rows(self) -> MachineRows:
        return MachineRows(
            edges=len(self.terms) - len(self.features),
            features=self.features,
            settings=len(self.choices),
            task_values=np.array([value for task in self.tasks for value in task.values]),
            task_constants=np.array(self._pays_numbers()),
            blueprint=self.blueprint,
        )

    def _pays_numbers(self) -> list[bool]:
        """For each edge of the tasks, whether it pays a number and not a function."""
        return [not callable(edge.reward) for task in self.tasks for edge in task.edges]

    def with_settings(self, rewards: Floats, fixed: Mapping[str, Sequence[Any]] = {}) -> Floats:
        rows = super().with_settings(rewards, fixed)
        return self.changed(rows, {OWNER: self.key})

    def settings(self, candidates: Floats) -> Floats:
        """The columns of the learner's settings, which stand just before the owner in any row."""
        return candidates[..., -1 - len(self.choices) : -1]

    def of_tasks(self, constants: Floats, shaping: bool) -> Floats:
        """The tasks' own machines, with each constant added, and each of the other settings."""
        fixed: dict[str, list[Any]] = {"shaping": [shaping] * len(constants)}
        if SHIFT in self.choices:
            fixed[SHIFT] = [0.0] * len(constants)
        if self.machines == self.tasks and not self.blueprint:
            constant = self._pays_numbers()
            moved = self.written + constants[:, None] * np.pad(constant, (0, len(self.features)))
            return self.with_settings(np.vectorize(lambda x: float(f"{x:.15g}"))(moved), fixed)
        rows = self.with_settings(constants[:, None].repeat(len(self.terms), axis=1), fixed)
        rows[:, len(self.terms) - len(self.features) : len(self.terms)] = 0
        return self.changed(rows, {OWNER: TASKS})

    def machines_of(self, candidate: Floats) -> list[Machine]:
        """As they pay under a candidate."""
        if self.blueprint and owners(candidate) == EVOLVED:
            return self.blueprint.machines(candidate)
        if owners(candidate) == TASKS:
            return [_shifted(task, float(shifts(candidate))) for task in self.tasks]
        ends = np.cumsum([len(machine.edges) for machine in self.machines])
        values = np.split(candidate, ends)
        return [
            each.paying(pays.tolist()) for each, pays in zip(self.machines, values, strict=False)
        ]

    def _with_own_terms(self, candidates: Floats) -> Floats:
        """Rows with the columns of this space, in which other machines have NaN for each term."""
        values = np.full((len(candidates), len(self.terms)), np.nan)
        have_terms = owners(candidates) == self.key
        if have_terms.any():
            values[have_terms] = candidates[have_terms, : len(self.terms)]
        keys = np.full(len(candidates), self.key)
        return np.column_stack([values, self.settings(candidates), keys])

    def _text_of(self, candidate: Floats) -> str:
        return "\n".join(map(str, self.machines_of(candidate)))

    def decode(self, candidates: Floats) -> dict[str, NDArray[Any]]:
        """Other machines have no values for these terms. Evolved ones have a size and a text."""
        columns = super().decode(self._with_own_terms(candidates))
        del columns[OWNER]
        if not self.blueprint or owners(candidates[0]) != EVOLVED:
            return columns
        outlines = list(map(self.blueprint.outlines, candidates))
        texts = list(map(self._text_of, candidates))
        return {
            "states": np.array([sum(map(len, each)) for each in outlines]),
            "edges": np.array(
                [sum(len(edges_of(outline)) for outline in each) for each in outlines]
            ),
            "machines": np.array(texts, object),
            **{key: columns[key] for key in self.choices},
        }

    def describe(self, candidates: Floats) -> list[dict[str, Any]]:
        """Other machines have terms of their own, and evolved ones also their text."""
        rows = super().describe(self._with_own_terms(candidates))
        for at in np.flatnonzero(owners(candidates) != self.key):
            machines = self.machines_of(candidates[at])
            values = (value for machine in machines for value in machine.values)
            rows[at]["reward"] = dict(zip(term_names(machines), values, strict=True))
            if owners(candidates[at]) == EVOLVED:
                rows[at][OWNER] = self._text_of(candidates[at])
        return rows


def _shifted(task: Machine, shift: float) -> Machine:
    edges = [
        edge
        if callable(edge.reward)
        else edge._replace(reward=float(f"{edge.reward + shift:.15g}"))
        for edge in task.edges
    ]
    return Machine(edges, task.initial, task.terminal)
