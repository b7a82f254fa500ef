"""The space of rewards on the edges of machines.

A candidate ends in a number that says whose edges they are: the key of the space's own machines;
`TASKS` for the tasks' own, with one constant added to what they pay; or `EVOLVED` for a row that
spells its machines out.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.estimates import Floats
from optreward.machines.machine import Machine
from optreward.machines.wiring import term_names
from optreward.rewards.blueprint import Blueprint, edges_of
from optreward.rewards.settings import LearnerSettings, RewardSettings
from optreward.rewards.space import Space

TASKS, EVOLVED = 0, -1


def digest(machines: Sequence[Machine]) -> str:
    return hashlib.sha256("\n".join(map(str, machines)).encode()).hexdigest()[:12]


class MachineSpace(Space):
    blueprint: Blueprint | None = None
    """Set once the domain's labels are known, if structure is searched."""

    def __init__(
        self,
        tasks: Sequence[Machine],
        machines: Sequence[Machine],
        reward: RewardSettings,
        learner: LearnerSettings,
    ) -> None:
        terms, self.features = [*term_names(machines), *reward.features], reward.features
        super().__init__(terms, reward, learner.choices(), learner.words(), learner.scales)
        self.tasks, self.machines = list(tasks), list(machines)
        values = [value for machine in machines for value in machine.values]
        self.written = np.pad(np.array(values), (0, len(self.features)))
        self.key = 1 + int(digest(machines), 16)
        self.columns.append("machines")

    def with_settings(self, rewards: Floats, fixed: Mapping[str, Sequence[Any]] = {}) -> Floats:
        rows = super().with_settings(rewards, fixed)
        rows[:, -1] = self.key
        return rows

    def of_tasks(self, shifts: Floats, shaping: bool) -> Floats:
        """The tasks' own machines, with each constant added, and each of the other settings."""
        fixed = {"shaping": [shaping] * len(shifts)}
        if self.machines == self.tasks and not self.blueprint:
            constant = [not callable(edge.reward) for each in self.tasks for edge in each.edges]
            moved = self.written + shifts[:, None] * np.pad(constant, (0, len(self.features)))
            return self.with_settings(np.vectorize(lambda x: float(f"{x:.15g}"))(moved), fixed)
        rows = self.with_settings(shifts[:, None].repeat(len(self.terms), axis=1), fixed)
        rows[:, len(self.terms) - len(self.features) : len(self.terms)] = 0
        rows[:, -1] = TASKS
        return rows

    def machines_of(self, candidate: Floats) -> list[Machine]:
        """As they pay under a candidate."""
        if self.blueprint and candidate[-1] == EVOLVED:
            return self.blueprint.machines(candidate)
        if candidate[-1] == TASKS:
            return [_shifted(task, candidate[0]) for task in self.tasks]
        ends = np.cumsum([len(machine.edges) for machine in self.machines])
        values = np.split(candidate, ends)
        return [each.paying(own.tolist()) for each, own in zip(self.machines, values, strict=False)]

    def decode(self, candidates: Floats) -> dict[str, NDArray[Any]]:
        """Other machines have no values for these terms. Evolved ones have a size and a text."""
        values = np.full((len(candidates), len(self.terms)), np.nan)
        own = candidates[:, -1] == self.key
        if own.any():
            values[own] = candidates[own, : len(self.terms)]
        columns = super().decode(np.hstack([values, candidates[:, -1 - len(self.choices) :]]))
        del columns["machines"]
        if not self.blueprint or candidates[0, -1] != EVOLVED:
            return columns
        sketches = list(map(self.blueprint.sketches, candidates))
        texts = ["\n".join(map(str, self.machines_of(row))) for row in candidates]
        return {
            "states": np.array([sum(map(len, each)) for each in sketches]),
            "edges": np.array([sum(len(edges_of(own)) for own in each) for each in sketches]),
            "machines": np.array(texts, object),
            **{key: columns[key] for key in self.choices},
        }

    def describe(self, candidates: Floats) -> list[dict[str, Any]]:
        rows = super().describe(candidates)
        for at in np.flatnonzero(candidates[:, -1] == TASKS):
            values = (value for each in self.machines_of(candidates[at]) for value in each.values)
            rows[at]["reward"] = dict(zip(term_names(self.tasks), values, strict=True))
        return rows


def _shifted(task: Machine, shift: float) -> Machine:
    edges = [
        edge
        if callable(edge.reward)
        else edge._replace(reward=float(f"{edge.reward + shift:.15g}"))
        for edge in task.edges
    ]
    return Machine(edges, task.initial, task.terminal)
