"""Rewards that are written as a value for each edge of some machines, or as whole machines."""

from collections.abc import Mapping, Sequence

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError
from optreward.formulas import trees
from optreward.formulas.trees import Tree
from optreward.kinds.forms.interface import Form, RewardExperiment, TaskMachines, first_settings
from optreward.kinds.interface import Experiment
from optreward.machines.machine import Machine
from optreward.rewards import baselines
from optreward.rewards.blueprint import Blueprint
from optreward.rewards.machine_rows import EVOLVED, MachineRows, owners, shifts
from optreward.rewards.machine_space import MachineSpace
from optreward.rewards.settings import SHIFT, RewardSettings
from optreward.rewards.space import Space
from optreward.searches.structure import Structure


def _space(experiment: RewardExperiment) -> MachineSpace:
    assert isinstance(experiment.space, MachineSpace)
    return experiment.space


class MachineForm(Form):
    def rows(self, experiment: RewardExperiment) -> MachineRows:
        return _space(experiment).rows()

    def baseline(self, experiment: RewardExperiment) -> Floats:
        return _space(experiment).written

    def as_formula(self, experiment: RewardExperiment, values: Floats) -> Tree:
        space = _space(experiment)
        edges = len(space.terms) - len(space.features)
        if not np.array_equal(values[:edges], space.written[:edges]):
            raise InputError(
                "A formula's machines pay what is written on their edges, so other values for the "
                "edges cannot be scored beside it. Evaluate those apart, or write them into the "
                "machines of reward.machines."
            )
        weights = dict(zip(space.features, values[edges:].tolist(), strict=True))
        return trees.tidied(space.rows().listed[0].bound(weights))

    def task_machines(self, experiment: RewardExperiment) -> TaskMachines:
        return TaskMachines(_space(experiment).tasks, _space(experiment).machines)

    def machines_of(self, experiment: RewardExperiment, candidate: Floats) -> Sequence[Machine]:
        return _space(experiment).machines_of(candidate)

    def for_search(self, experiment: RewardExperiment) -> RewardExperiment:
        space = _space(experiment)
        spec = experiment.limited()
        if isinstance(experiment.search, Structure):
            labels = experiment.label_sets()
            blueprint = Blueprint(space.machines, labels, experiment.search.states)
            sections = spec.sections["reward"], spec.sections["learner"]
            space = MachineSpace(space.tasks, space.machines, *sections, blueprint)
        elif spec is experiment.spec:
            return experiment
        return experiment.with_rewards(spec, space)

    def shifts(self, experiment: RewardExperiment) -> Floats:
        pays = np.array([value for task in _space(experiment).tasks for value in task.values])
        typical = baselines.typical(pays, np.ones(len(pays)))
        return baselines.shifts_for(typical, experiment.relative_shifts)

    def units(self, experiment: RewardExperiment) -> Floats:
        return np.full(len(experiment.space.terms), experiment.shifts.max())

    def plus_constants(self, experiment: RewardExperiment, constants: Floats) -> Floats:
        rows = _space(experiment).of_tasks(constants, shaping=False)
        return first_settings(rows, len(constants))

    def controls(self, experiment: RewardExperiment, space: Space) -> dict[str, Floats]:
        assert isinstance(space, MachineSpace)
        return {
            "shifted": space.of_tasks(experiment.shifts, shaping=False),
            "shaped": space.of_tasks(np.zeros(1), shaping=True),
            "baseline": space.of_tasks(np.zeros(1), shaping=False),
        }

    def as_starts(self, experiment: RewardExperiment, picks: Mapping[str, Floats]) -> Floats:
        """Where the agent is given other machines than the tasks, those as they are written."""
        space = _space(experiment)
        rows = super().as_starts(experiment, picks)
        if (owners(rows) == space.key).all():
            return rows
        return space.with_settings(space.written[None])[:1]

    def lined_up(
        self, experiment: RewardExperiment, best: Floats, picks: Mapping[str, Floats]
    ) -> tuple[Experiment, Floats, Floats]:
        """Evolved machines have no rivals, which would have other terms."""
        winner = best[0]
        if owners(winner) != EVOLVED:
            return super().lined_up(experiment, best, picks)
        searched = _space(experiment)
        controls = np.array(list(picks.values()))
        machines = searched.machines_of(winner)
        space = MachineSpace(
            searched.tasks, machines, RewardSettings.parse("", {}), searched.learner
        )
        shifted = [
            space.of_tasks(np.array([shift]), shaping=False)[0] for shift in shifts(controls)
        ]
        rows = np.array([space.with_settings(space.written[None])[0], *shifted])
        space.settings(rows)[:] = [space.settings(winner), *space.settings(controls)]
        return experiment.with_rewards(experiment.spec, space), rows[:1], rows[1:]

    def as_baseline(self, experiment: RewardExperiment, candidate: Floats) -> Floats:
        space = _space(experiment)
        row = space.of_tasks(np.zeros(1), shaping=False)[0]
        space.settings(row)[:] = space.settings(candidate)
        return space.changed(row, {"shaping": False, SHIFT: 0})
