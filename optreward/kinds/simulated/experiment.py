"""A spec whose domain is stepped, ready for `search`, `evaluate` and `history`."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from optreward.core.arrays import Arrays, Floats
from optreward.core.errors import InputError
from optreward.domains.fitness import UserFitness
from optreward.domains.histories import check_length
from optreward.engine.network_settings import lacking_counts
from optreward.engine.worlds.interface import Worlds
from optreward.engine.worlds.stepped import SteppedWorld
from optreward.execution.spot_check import Relived
from optreward.formulas import trees
from optreward.formulas.evaluator import CompiledFormula
from optreward.formulas.vocabulary import Vocabulary
from optreward.kinds import learner_specs, task_machines
from optreward.kinds.forms.interface import Form, TypicalStep
from optreward.kinds.learner_experiment import LearnerExperiment, payer_for_any_learner
from optreward.kinds.simulated import tasks, verdicts
from optreward.kinds.simulated.stepped_domain import SteppedDomain
from optreward.kinds.words import Words
from optreward.machines.conditions import Labels
from optreward.machines.wiring import term_names
from optreward.planning.ceiling import Ceiling
from optreward.rewards import baselines
from optreward.rewards.space import Space
from optreward.simulators.dynamics import random_actions
from optreward.simulators.histories import SteppedLegend
from optreward.simulators.interface import OWN, Simulator
from optreward.simulators.machine_dynamics import TASK_PAY
from optreward.simulators.sketcher import Sketcher, SteppedFilm
from optreward.spec.spec import Spec
from optreward.usercode import user_functions
from optreward.usercode.dependencies import UserCode

TRIAL_STEPS = 512


class Simulation(LearnerExperiment):
    rivals = 8
    relative_shifts = np.array([0, -0.01, 0.01, -0.1, 0.1, -0.3, 0.3, -1, 1])

    def __init__(
        self,
        spec: Spec,
        space: Space,
        form: Form,
        stepped: SteppedDomain,
        worth: Floats,
        usual_weights: Floats,
    ) -> None:
        """`worth` is what each term, and then each event, adds to fitness."""
        super().__init__(spec, space, form)
        self.stepped = stepped
        self.worth = worth
        self.needs = stepped.needs
        self.legend = SteppedLegend(stepped.dynamics.spaces, stepped.terms, stepped.counted)
        self._usual_weights = usual_weights

    def with_rewards(self, spec: Spec, space: Space, form: Form | None = None) -> Self:
        form = form or self.form
        return type(self)(spec, space, form, self.stepped, self.worth, self._usual_weights)

    @cached_property
    def worlds(self) -> Worlds:
        stepped = self.stepped
        if self.task_machines:
            return tasks.worlds_of(stepped, self.task_machines, self.worth)
        world = SteppedWorld(stepped.dynamics, len(stepped.terms), self.worth, stepped.inputs())
        return Worlds(world)

    def events(self) -> Sequence[str]:
        return self.legend.events

    # What the form of the rewards asks of the domain.

    def inputs(self) -> Vocabulary:
        groups = self.stepped.input_groups()
        return Vocabulary(
            domain=list(self.stepped.inputs()),
            terms=len(groups["term"]),
            lacking=self.learner.lacking() | lacking_counts(self.stepped.dynamics.spaces),
            events=len(groups["event"]),
        )

    def domain_terms(self) -> Sequence[str]:
        return self.stepped.terms

    def usual_weights(self) -> Floats:
        return self._usual_weights

    @cached_property
    def _random_steps(self) -> Floats:
        """The inputs of formulas [input, step] in a trial at random. The terms come first."""
        self.stepped.check(self.lifetime.episode)
        spaces = self.stepped.dynamics.spaces
        steps = []
        with self.as_gymnasium(self.usual_candidate(), 0, None) as env:
            env.pay_by(CompiledFormula(trees.ZERO, []), list(self.stepped.inputs().values()))
            env.reset(seed=0)
            for action in random_actions(spaces, TRIAL_STEPS):
                _, _, terminated, truncated, _ = env.step(spaces.action(action))
                steps.append(env.inputs())
                if terminated or truncated:
                    env.reset()
        return np.array(steps).T

    def samples(self) -> Floats:
        """An input that chance never moves, such as a rare event, is raised in one of them."""
        samples = self._random_steps.copy()
        for unmoved in np.flatnonzero(np.ptp(samples, axis=1) == 0):
            samples[unmoved, unmoved % samples.shape[1]] += 1
        return samples

    def sizes(self) -> TypicalStep:
        """In powers of ten, since a trial is rough."""

        def rough(amounts: Floats) -> float:
            size = baselines.typical(amounts, np.ones(len(amounts)))
            return float(f"1e{round(math.log10(size))}")

        terms = self._random_steps[: len(self.stepped.terms)]
        paid = (terms.T * self._usual_weights).sum(axis=1)
        return TypicalStep(rough(paid), np.array([rough(amounts) for amounts in terms]))

    def _labels_met(self) -> set[Labels]:
        assert self.stepped.labelling
        self.stepped.check(self.lifetime.episode)
        return self.stepped.labelling.met(self.lifetime.episode)

    def label_sets(self) -> set[Labels]:
        assert self.stepped.labelling and self.task_machines
        letters = frozenset(self.stepped.labelling.letters)
        return tasks.likely_label_sets(self._labels_met(), letters, self.task_machines)

    # Fitness, and what a run stores about the domain.

    @cached_property
    def user_fitness(self) -> UserFitness | None:
        found: UserFitness | None = self.spec.sections["fitness"].function(
            lambda _: self.legend, None
        )
        return found

    def identity(self) -> dict[str, Any]:
        return super().identity() | dict(self.stepped.identity)

    def _user_functions(self) -> list[user_functions.UserFunction]:
        of_fitness = [self.user_fitness.function] if self.user_fitness else []
        return [*of_fitness, *self.stepped.functions]

    def user_function(self) -> user_functions.UserFunction | None:
        return next(iter(self._user_functions()), None)

    def user_code(self) -> UserCode | None:
        functions = self._user_functions()
        if not (self.stepped.code or functions):
            return None
        code = self.stepped.code() if self.stepped.code else UserCode(None, [], {})
        for function in functions:
            code = replace(
                code,
                home=code.home or function.home,
                files=[*code.files, *function.files()],
                definitions={**code.definitions, **function.definitions},
            )
        return code

    def relived(self) -> Relived | None:
        return super().relived() or (Relived("the domain") if self.stepped.code else None)

    def check(self) -> None:
        self.problem.check()
        if self.reward.delayed and not self.lifetime.episode:
            raise InputError(
                "reward.delayed pays when an episode ends. Set lifetime.episode, say to 200."
            )
        self.stepped.check(self.lifetime.episode)
        if self.stepped.labelling and self.task_machines:
            faults_of = functools.partial(
                tasks.faults_of,
                labelling=self.stepped.labelling,
                met=self._labels_met(),
                likely=self.label_sets(),
            )
            task_machines.warn_of_faults(self.spec, self.task_machines, faults_of)
        fitness = self.user_fitness
        if fitness and fitness.reads_history:
            check_length(self.problem.steps)
        elif fitness:
            with fitness.function.watched():
                fitness.check(self.lifetime.scored_ends(), self.worlds.usual.worth)

    def ceiling(self) -> Ceiling:
        return Ceiling(None, "a domain that is only stepped cannot be solved")

    def about(self) -> dict[str, Any]:
        stepped = self.stepped
        worths = zip([*stepped.terms, *stepped.counted], self.worth.tolist(), strict=True)
        weights = {name: worth for name, worth in worths if worth}
        if weights == {OWN: 1}:
            weights = {"the domain's own reward": 1}
        elif weights == {TASK_PAY: 1}:
            weights = {"what the tasks pay": 1}
        told = f"The domain is Gymnasium's environment {self.spec.title}."
        unit = ""
        if isinstance(stepped.domain, Simulator):
            told = learner_specs.description(stepped.domain)
            if not (self.spec.sections["fitness"].weights or stepped.labelling):
                unit = stepped.domain.fitness_unit
        about = learner_specs.about(self.spec, told, weights, unit) | self.about_inputs()
        if stepped.labelling:
            about["labels"] = dict(tasks.meanings_of(stepped))
        return about

    def words(self) -> Words:
        stepped = self.stepped
        groups = stepped.input_groups()
        read = ("variable", "state", "observation") if self.has_formulas else ()
        variables = [name for group in read for name, _ in groups[group]]
        letters = tasks.meanings_of(stepped) if stepped.labelling else {}
        owner = f"The domain {self.spec.title}"
        return self.explained(owner, stepped.meanings, letters, stepped.counted, variables)

    def judge(
        self, candidates: Floats, detail: Arrays, means: Floats, trailed: Sequence[int | None]
    ) -> list[dict[str, Any]]:
        unshaped = [self.space.changed(candidate, {"shaping": False}) for candidate in candidates]
        names = [*self.stepped.terms, *self.stepped.counted]
        if self.task_machines:
            names += term_names(self.task_machines.given)
        rewards = [self.lowered(candidate) for candidate in unshaped]
        return verdicts.judge(self.worlds.usual, rewards, names, detail, trailed)

    # One agent's life.

    def history(self, candidate: Floats, purpose: str, lifetime: int) -> pd.DataFrame:
        return self.legend.frame(self.steps_of(candidate, purpose, lifetime))

    @cached_property
    def _sketcher(self) -> Sketcher:
        stepped = self.stepped
        return Sketcher(stepped.domain, stepped.dynamics.spaces, stepped.neighbours)

    def happenings(self) -> Sequence[str]:
        return [name for name in self.stepped.counted if name != TASK_PAY or not self.task_machines]

    def history_bytes(self) -> int:
        """It has the rows before and after each step, and about as much again in its columns."""
        return self.problem.steps * 4 * self.stepped.dynamics.row.itemsize

    def film(self, candidate: Floats, purpose: str, lifetime: int) -> SteppedFilm:
        history = self.steps_of(candidate, purpose, lifetime)
        return SteppedFilm(self.legend.frame(history), history["after"], self._sketcher)

    def as_gymnasium(self, candidate: Floats, environment: int, render_mode: str | None) -> Any:
        from optreward.interop.simulator_env import SteppedEnv  # Gymnasium is slow to import.

        lowered = self.lowered(candidate)
        payer = payer_for_any_learner(lowered)
        world = lowered.world
        assert isinstance(world, SteppedWorld)
        env = SteppedEnv(
            world.dynamics,
            self.legend,
            lowered.table[:-1],
            float(lowered.table[-1]),
            world.worth_of_amounts,
            self.reward.delayed,
            self.lifetime.episode or self.lifetime.steps,
            self._sketcher if render_mode else None,
            render_mode,
        )
        if payer:
            env.pay_by(payer, list(self.stepped.inputs().values()))
        return env
