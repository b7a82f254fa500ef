"""What the experiments share in which one of our own learners lives in a domain."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.core.devices import living_again
from optreward.core.errors import InputError
from optreward.domains.fitness import UserFitness
from optreward.domains.histories import check_length
from optreward.domains.lifetime import Lifetime
from optreward.engine.learner import Learner
from optreward.engine.problem import LearningProblem
from optreward.engine.worlds.interface import World, Worlds
from optreward.estimation.intervals import FitnessBounds
from optreward.formulas.evaluator import CompiledFormula
from optreward.formulas.trees import AGENT, Tree
from optreward.formulas.vocabulary import OF_AGENT, OF_LEARNER
from optreward.kinds.capabilities import Earnings
from optreward.kinds.forms.interface import Form, RewardExperiment
from optreward.kinds.words import Words, explained
from optreward.machines.wiring import TASK_MEANINGS, term_meanings
from optreward.rewards.machine_space import digest
from optreward.rewards.settings import FEATURE_MEANINGS, SHIFT, RewardSettings
from optreward.rewards.space import Space
from optreward.spec.spec import Spec

UNCONFIRMED = 600  # lifetimes of a search with networks or tiles, where the spec sets no limit
UNCONFIRMED_ON_CARD = 2000


class Lowered(NamedTuple):
    """One candidate's reward."""

    world: World
    table: Floats  # [column]
    rest: Tree | None
    """What the table leaves out, as a formula without constants."""


class LearnerExperiment(RewardExperiment):
    def __init__(self, spec: Spec, space: Space, form: Form) -> None:
        super().__init__(spec, space, form)
        self.lifetime: Lifetime = spec.sections["lifetime"]
        self.learner: Learner = spec.sections["learner"]
        self.reward: RewardSettings = spec.sections["reward"]

    @property
    def worlds(self) -> Worlds:
        raise NotImplementedError

    @property
    def user_fitness(self) -> UserFitness | None:
        raise NotImplementedError

    @property
    def par(self) -> Floats:
        """What a pace is a share of [environment x turn], if the lifetime has a window."""
        return np.zeros(0)

    def fitness_bounds(self) -> FitnessBounds | None:
        return None

    def events(self) -> Sequence[str]:
        raise NotImplementedError

    def measures(self) -> Sequence[str]:
        return self.events()

    @cached_property
    def problem(self) -> LearningProblem:  # type: ignore[override]
        problem = LearningProblem(
            seed=self.spec.seed,
            worlds=self.worlds,
            rewards=self.form.rows(self),
            lifetime=self.lifetime,
            learner=self.learner,
            delayed=self.reward.delayed,
            user_fitness=self.user_fitness,
            par=self.par,
            fitness_bounds=self.fitness_bounds(),
            device=self.spec.device,
        )
        problem.check()
        return problem

    def left_to_cpu(self) -> str:
        return self.problem.left_to_cpu

    def check_card(self, is_at_hand: bool) -> None:
        self.problem.check_card(self.usual_candidate(), is_at_hand)

    def identity(self) -> dict[str, Any]:
        keys = self.spec.identity() | self.form.identity(self)
        shifts = self.learner.reward_shift
        keys[f"learner.{SHIFT}"] = None if shifts == [0] else shifts  # 0 is the same as none.
        if self.user_fitness:
            keys[self.user_fitness.key] = self.user_fitness.function.identity
        if machines := self.task_machines:
            keys["domain.tasks"] = digest(machines.tasks)
            keys["reward.machines"] = digest(machines.given)
        return keys

    def explained(
        self,
        owner: str,
        meanings: Any,
        letters: Mapping[str, str],
        events: Sequence[str],
        variables: Sequence[str],
    ) -> Words:
        """Its `words`, from the `meanings` of its domain's names and those of its `letters`."""
        ours: dict[str, str] = {name: FEATURE_MEANINGS[name] for name in self.reward.features}
        terms = [*(() if self.task_machines else self.domain_terms()), *ours]
        if self.task_machines:
            edges = term_meanings(self.task_machines.given, letters)
            ours |= edges | TASK_MEANINGS
            terms = [*edges, *terms]
        variables = [name for name in variables if name not in {*terms, *events}]
        return explained(owner, meanings, ours, terms=terms, events=events, variables=variables)

    def about_inputs(self) -> dict[str, Any]:
        """For reports of formulas: the domain's `inputs` that hide one of the agent's."""
        if not self.has_formulas:
            return {}
        return {"inputs": [name for name in self.inputs().domain if name in OF_AGENT]}

    def limited(self, times: int = 1) -> Spec:
        """Lifetimes with networks or tiles are costly, so their searches always have a limit."""
        search = self.search
        if search.total_lifetimes or search.budget or not search.frugal:
            return self.spec
        if not self.learner.approximates:
            return self.spec
        unconfirmed = UNCONFIRMED_ON_CARD if self.problem.wants_wide_rounds else UNCONFIRMED
        total = times * (unconfirmed + 3 * search.confirm)
        return self.spec.changed(search=search.model_copy(update={"total_lifetimes": total}))

    def curves(self, counts: Integers) -> tuple[Integers, Floats]:
        return self.problem.bin_ends(), self.problem.fitness(counts[..., None, :])

    def lowered(self, candidate: Floats) -> Lowered:
        group = self.problem.group_of(candidate)
        lowerer = self.problem.lowerer(group)
        return Lowered(lowerer.world, lowerer.table(group)[0], lowerer.untabulated(group))

    def earnings(self, candidate: Floats, row: int, detail: Arrays) -> Earnings:
        earnings = self.form.earnings(self, candidate, row, detail)
        if "times" in detail:
            _, table, rest = self.lowered(candidate)
            if rest is None:
                return earnings._replace(across=(detail["times"] * table).sum(axis=-1))
        return earnings

    def steps_of(self, candidate: Floats, purpose: str, lifetime: int) -> Arrays:
        """The columns of one lifetime's history."""
        check_length(self.problem.steps)
        with living_again():
            return self.problem.history(candidate, purpose, lifetime)

    def training(self) -> LearningProblem:
        return replace(self.problem, keeps_policy=True)

    def trained(self, candidate: Floats, results: Arrays) -> Arrays:
        unborn = self.problem.unborn_policy(candidate)
        return unborn | {name: results[name][0, 0] for name in unborn.keys() & results.keys()}


def payer_for_any_learner(lowered: Lowered) -> CompiledFormula | None:
    """What an environment is to add to the table of pay."""
    if lowered.rest is None:
        return None
    for name in lowered.rest.leaves(AGENT):
        if name in OF_LEARNER:
            raise InputError(
                f"The reward reads {name!r}, which is the learner's own, so an environment cannot "
                "pay it. Give it the weight 0, or use a formula without it."
            )
    return CompiledFormula(lowered.rest, lowered.world.inputs)
