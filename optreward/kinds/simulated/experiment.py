"""A spec whose domain is stepped, ready for `search`, `evaluate` and `history`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.core.errors import InputError
from optreward.core.sketches import Sketch
from optreward.domains.fitness import UserFitness
from optreward.domains.histories import check_length
from optreward.domains.lifetime import Lifetime
from optreward.engine.simulated_problem import SimulatedProblem
from optreward.execution.spot_check import Relived
from optreward.formulas.vocabulary import Vocabulary
from optreward.kinds import learning
from optreward.kinds.capabilities import Earnings
from optreward.kinds.interface import Experiment
from optreward.kinds.simulated.worlds import World
from optreward.planning import comparisons
from optreward.planning.ceiling import Ceiling
from optreward.problems.interface import Problem
from optreward.rewards import baselines
from optreward.rewards.formula_space import FormulaSpace
from optreward.rewards.space import Space
from optreward.simulators.dynamics import random_actions
from optreward.simulators.histories import TALLIED, Legend
from optreward.simulators.interface import OWN, Simulator
from optreward.simulators.sketcher import Sketcher
from optreward.spec.spec import Spec
from optreward.usercode import user_functions
from optreward.usercode.dependencies import UserCode

SHIFTS = np.array([0, -0.01, 0.01, -0.1, 0.1, -0.3, 0.3, -1, 1])
"""The constants that the control `shifted` tries, for a baseline that pays about 1."""
TRIAL_STEPS = 512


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

    def user_function(self) -> user_functions.Function | None:
        return self.user_fitness.function if self.user_fitness else self.world.function

    def user_code(self) -> UserCode | None:
        fitness = self.user_fitness and self.user_fitness.function
        functions = [function for function in (fitness, self.world.function) if function]
        if self.world.code is None:
            return super().user_code()
        code = self.world.code()
        for function in functions:
            files = [*code.files, *function.files()]
            definitions = {**code.definitions, **function.definitions}
            home = code.home or function.home
            code = replace(code, home=home, files=files, definitions=definitions)
        return code

    def relived(self) -> Relived | None:
        return super().relived() or (Relived("the domain") if self.world.code else None)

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

    def at_random(self) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Its Gymnasium environment and the `info`, after each step of a trial."""
        self.world.check(self.lifetime.episode)
        spaces = self.world.dynamics.spaces
        candidate = self.as_baseline(self.space.with_settings(self.baseline[None])[0])
        with self.as_gymnasium(candidate, 0, None) as env:
            env.reset(seed=0)
            for action in random_actions(spaces, TRIAL_STEPS):
                *_, terminated, truncated, info = env.step(spaces.action(action))
                yield env, info
                if terminated or truncated:
                    env.reset()

    @cached_property
    def _typical(self) -> tuple[float, Floats]:
        """The baseline's pay and each term's amount, in powers of ten, since a trial is rough."""
        amounts = np.array([list(info["terms"].values()) for _, info in self.at_random()])
        columns = [(amounts * self.baseline).sum(axis=1), *amounts.T]
        sizes = [baselines.typical(column, np.ones(TRIAL_STEPS)) for column in columns]
        powers = np.array([float(f"1e{round(math.log10(size))}") for size in sizes])
        return powers[0], powers[1:]

    def units(self) -> Floats | None:
        pay, amounts = self._typical
        return pay / amounts

    @property
    def shifts(self) -> Floats:
        return baselines.shifts_for(self._typical[0], SHIFTS)

    def _shifted(self, space: Space, constants: Floats) -> Floats:
        return learning.shifted_rows(space, np.tile(self.baseline, (len(constants), 1)), constants)

    def plus_constants(self, constants: Floats) -> Floats:
        return learning.one_each(self._shifted(self.space, constants), len(constants))

    def controls(self, space: Space) -> dict[str, Floats]:
        return learning.shifted_controls(self._shifted(space, self.shifts), len(SHIFTS))

    def as_baseline(self, candidate: Floats) -> Floats:
        return self.space.changed(super().as_baseline(candidate), {learning.SHIFT: 0})

    def ceiling(self) -> Ceiling:
        return Ceiling(None, "a domain that is only stepped cannot be solved")

    def about(self) -> dict[str, Any]:
        world, names = self.world, [*self.world.terms, *self.world.events]
        weights = {name: own for name, own in zip(names, self.worth.tolist(), strict=True) if own}
        weights = {"the domain's own reward": 1} if weights == {OWN: 1} else weights
        told, unit = f"The domain is Gymnasium's environment {self.spec.title}.", ""
        if isinstance(world.domain, Simulator):
            told = learning.description(world.domain)
            unit = "" if self.spec.sections["fitness"].weights else world.domain.fitness_unit
        return learning.about(self.spec, told, weights, unit)

    def judge(
        self, candidates: Floats, detail: Arrays, means: Floats, trailed: Sequence[int | None]
    ) -> list[dict[str, Any]]:
        shifts = self.space.decode(candidates).get(learning.SHIFT, np.zeros(len(candidates)))
        values = np.column_stack([candidates[:, : len(self.world.terms)], shifts])
        episodes = detail["scored"][..., -len(TALLIED)].clip(1)
        by_episode = detail["amounts"] / episodes[..., None]
        terms = [*self.world.terms, learning.SHIFT]
        return comparisons.judge(values, by_episode, detail["fitness"], trailed, terms)

    def earnings(self, candidate: Floats, row: int, detail: Arrays) -> Earnings:
        return learning.earnings(self.space, candidate, row, detail)

    def vocabulary(self) -> Vocabulary:
        lacking = self.spec.sections["learner"].lacking()
        events = len(self.world.events)
        return Vocabulary(list(self.world.inputs()), len(self.world.terms), lacking, events=events)

    def paid_by(self, spec: Spec, space: FormulaSpace) -> Experiment:
        from optreward.kinds.simulated.formulas import SimulationOfFormulas  # It is a subclass.

        return SimulationOfFormulas(spec, space, self)

    def events(self) -> Sequence[str]:
        return self.legend.events

    def curves(self, counts: Any) -> tuple[Integers, Floats]:
        return self.problem.bin_ends(), self.problem.fitness(counts[..., None, :])

    def history(self, candidate: Floats, purpose: str, lifetime: int) -> pd.DataFrame:
        check_length(self.problem.steps)
        agent = self.problem.relive(candidate, purpose, lifetime)
        return self.legend.frame(self.problem.history(agent))

    @cached_property
    def _sketcher(self) -> Sketcher:
        return Sketcher(self.world.domain, self.world.dynamics.spaces, self.world.neighbours)

    def happenings(self) -> Sequence[str]:
        return self.world.events

    def film(self, steps: pd.DataFrame) -> Iterator[Sketch]:
        states = steps.filter(regex="^state_").rename(columns=lambda name: name[len("state_") :])
        fields = states.to_dict("records") if states.shape[1] else [{}] * len(steps)
        return map(self._sketcher, fields, steps["observation"])

    def as_gymnasium(self, candidate: Floats, environment: int, render_mode: str | None) -> Any:
        from optreward.interop.simulator_env import Simulated

        plan = self.problem.plan(candidate, "", 0)
        paying = plan.pay, plan.settings.get(learning.SHIFT, 0.0), plan.worth, plan.delayed
        rendering = self._sketcher if render_mode else None, render_mode
        return Simulated(plan.dynamics, self.legend, *paying, plan.limit or plan.steps, *rendering)

    def training(self) -> Problem:
        return replace(self.problem, keeps_policy=True)

    def trained(self, candidate: Floats, results: Arrays) -> Arrays:
        unborn = self.problem.unborn_policy(candidate)
        return unborn | {name: results[name][0, 0] for name in unborn.keys() & results.keys()}
