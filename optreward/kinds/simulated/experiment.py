"""A spec whose domain is stepped, ready for `search`, `evaluate` and `history`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from optreward.core import user_code
from optreward.core.errors import InputError
from optreward.core.estimates import Floats, Integers
from optreward.core.problem import Arrays, Problem
from optreward.domains.fitness import UserFitness
from optreward.domains.histories import check_length
from optreward.domains.lifetime import Lifetime
from optreward.kinds import learning
from optreward.kinds.interface import Experiment
from optreward.kinds.simulated.worlds import World
from optreward.learners.approximate.problem import SimulatedProblem
from optreward.planning.ceiling import Ceiling
from optreward.rewards.space import Space
from optreward.simulators.histories import Legend
from optreward.spec.spec import Spec

SHIFTS = np.array([0, -0.01, 0.01, -0.1, 0.1, -0.3, 0.3, -1, 1])
"""The constants that the control `shifted` tries."""


class Simulation(Experiment):
    rivals = 8

    def __init__(
        self, spec: Spec, space: Space, world: World, worth: Floats, baseline: Floats
    ) -> None:
        """`worth` is what each term, and then each event, adds to fitness."""
        super().__init__(spec, space)
        self.world, self.worth, self.baseline, self.needs = world, worth, baseline, world.needs
        self.lifetime: Lifetime = spec.sections["lifetime"]
        self.legend = Legend(world.dynamics.spaces, world.terms, world.events)

    def _with(self, spec: Spec, space: Space) -> "Simulation":
        return Simulation(spec, space, self.world, self.worth, self.baseline)

    @cached_property
    def user_fitness(self) -> UserFitness | None:
        found: UserFitness | None = self.spec.sections["fitness"].function(
            lambda _: self.legend, None
        )
        return found

    @cached_property
    def problem(self) -> SimulatedProblem:  # type: ignore[override]
        sections = self.spec.sections
        return SimulatedProblem(
            self.spec.seed,
            self.world.dynamics,
            len(self.world.terms),
            self.worth,
            self.lifetime,
            sections["learner"],
            sections["reward"].delayed,
            self.user_fitness,
        )

    def identity(self) -> dict[str, Any]:
        keys = {**self.spec.identity(), **self.world.identity}
        if self.user_fitness:
            keys[self.user_fitness.key] = self.user_fitness.function.identity
        return keys | learning.shift_identity(self.spec.sections["learner"])

    def user_function(self) -> user_code.Function | None:
        return self.user_fitness.function if self.user_fitness else self.world.function

    def check(self) -> None:
        assert self.problem.cost
        if self.spec.sections["reward"].delayed and not self.lifetime.episode:
            raise InputError(
                "reward.delayed pays when an episode ends. Set lifetime.episode, say to 200."
            )
        self.world.check(self.lifetime.episode)
        if (fitness := self.user_fitness) and fitness.reads_history:
            check_length(self.problem.steps)
        elif fitness:
            with fitness.function.watched():
                fitness.check(self.lifetime.scored_ends(), np.pad(self.worth, (0, 2)))

    def for_search(self) -> "Simulation":
        return self._with(*learning.shiftable(learning.limited(self.spec), self.space))

    def with_shift(self) -> "Simulation":
        return self._with(*learning.shiftable(self.spec, self.space))

    def controls(self, space: Space) -> dict[str, Floats]:
        return learning.shifted_controls(space, np.tile(self.baseline, (len(SHIFTS), 1)), SHIFTS)

    def as_baseline(self, candidate: Floats) -> Floats:
        return self.space.changed(super().as_baseline(candidate), {learning.SHIFT: 0})

    def ceiling(self) -> Ceiling:
        return Ceiling(None, "a domain that is only stepped cannot be solved")

    def events(self) -> Sequence[str]:
        return self.legend.events

    def curves(self, counts: Any) -> tuple[Integers, Floats]:
        return self.problem.bin_ends(), self.problem.fitness(counts[..., None, :])

    def history(self, candidate: Floats, purpose: str, lifetime: int) -> pd.DataFrame:
        check_length(self.problem.steps)
        agent = self.problem.relive(candidate, purpose, lifetime, recorded=True)
        return self.legend.frame(self.problem.history(agent))

    def as_gymnasium(self, candidate: Floats, environment: int) -> Any:
        from optreward.interop.simulated import Simulated

        plan = self.problem.plan(candidate, "", 0)
        paying = plan.pay, plan.settings.get(learning.SHIFT, 0.0), plan.worth, plan.delayed
        return Simulated(plan.dynamics, self.legend, *paying, plan.limit or plan.steps)

    def training(self) -> Problem:
        return replace(self.problem, keeps_policy=True)

    def trained(self, candidate: Floats, results: Arrays) -> Arrays:
        unborn = self.problem.unborn_policy(candidate)
        return unborn | {name: results[name][0, 0] for name in unborn.keys() & results.keys()}
