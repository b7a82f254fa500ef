"""The study of a domain with tasks, for a search that changes the machines' structure."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from optreward.api.machine_study import MachineStudy
from optreward.api.study import Study
from optreward.core.estimates import Floats
from optreward.domains import product
from optreward.learners.machine_problems import MixedMachines
from optreward.rewards.blueprint import Blueprint
from optreward.rewards.machine_space import EVOLVED, MachineSpace
from optreward.rewards.settings import RewardSettings
from optreward.searches.structure import Structure


class StructureStudy(MachineStudy):
    def _problem(self) -> MixedMachines:
        super()._problem()
        space, base = self.spec.space, self.base
        assert isinstance(self.spec.search, Structure)
        space.blueprint = Blueprint(space.machines, base.labels, self.spec.search.states)
        rooms = zip(space.tasks, space.blueprint.rooms, strict=True)
        pairs = sum(len(task.states) * room for task, room in rooms)
        product.check_size(base, pairs, sum(space.blueprint.rooms))
        sizes = [range(len(seen)) for seen in base.observations]
        bare = replace(base, environments={}, observations=sizes, keys=())  # Plain arrays.
        return MixedMachines(self.own, self.fixed, space.blueprint, bare)

    def settled(self, winner: Floats) -> tuple[Study, Callable[[Floats], Floats]]:
        if winner[-1] != EVOLVED:
            return super().settled(winner)
        spec, machines = self.spec, self.spec.space.machines_of(winner)
        space = MachineSpace(spec.space.tasks, machines, RewardSettings.parse("", {}), spec.learner)
        study = MachineStudy(replace(spec, space=space))

        def converted(row: Floats) -> Floats:
            settings = row[-1 - len(space.choices) : -1]
            if row[-1] == EVOLVED:
                return np.concatenate([space.written, settings, [space.key]])
            (own, *_) = space.of_tasks(row[:1], shaping=False)
            own[len(space.terms) : -1] = settings
            return np.asarray(own)

        return study, converted
