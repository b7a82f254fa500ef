"""A tabular domain whose reward is a weighted sum of its terms."""

from functools import cached_property
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.domains.enumeration import enumerate_domain, variables_in, variables_of
from optreward.domains.tables import Tables
from optreward.engine.problem import TabularProblem
from optreward.formulas.vocabulary import Vocabulary, input_names
from optreward.kinds import learning
from optreward.kinds.tabular.formulas import TabularFormulas
from optreward.kinds.tabular.shared import Tabular
from optreward.rewards import baselines
from optreward.rewards.formula_space import FormulaSpace
from optreward.rewards.space import Space
from optreward.spec.spec import Spec
from optreward.usercode import loader


class Terms(Tabular):
    def enumerate(self) -> Tables:
        return enumerate_domain(self.domain, self.reward.paid_on == "departure")

    @cached_property
    def with_variables(self) -> Tables:
        """The tables that all its experiments with formulas share."""
        departing = self.reward.paid_on == "departure"
        return enumerate_domain(self.domain, departing, variables=variables_of(self.domain))

    @cached_property
    def state_variables(self) -> Floats:
        """[state, variable] for those tables."""
        with loader.importable(self.neighbours):
            return variables_in(self.domain, self.with_variables.keys)

    @cached_property
    def problem(self) -> TabularProblem:  # type: ignore[override]
        return TabularProblem(self.tables, self.rules)

    @cached_property
    def baseline(self) -> Floats:  # type: ignore[override]
        reward = baselines.fitness_based(self.domain.fitness_reward, self.space.terms)
        if self.learner.adapts_reward:  # It clips rewards to +-1, which would flatten this one.
            reward = reward / max(1, abs(reward).max(initial=0))
        return reward

    def identity(self) -> dict[str, Any]:
        return super().identity() | learning.shift_identity(self.learner)

    def for_search(self) -> "Terms":
        pays_constants = baselines.shifted(self.baseline, self.tables.features) is not None
        own = self if pays_constants else self.with_shift()
        return own.limited()

    def with_shift(self) -> "Terms":
        return self.with_space(*learning.shiftable(self.spec, self.space))

    @cached_property
    def _times(self) -> Floats:
        """How often each kind of outcome follows, over all states and actions."""
        tables = self.tables
        return np.bincount(tables.kind, tables.probability, len(tables.features)).astype(float)

    @cached_property
    def _typical_pay(self) -> float:
        features = self.tables.features
        paid = (features * self.baseline[: features.shape[1]]).sum(axis=1)
        return baselines.typical(paid, self._times)

    def units(self) -> Floats | None:
        """A feature of history has amounts of about 1."""
        amounts = np.ones(len(self.space.terms))
        for term, column in enumerate(self.tables.features.T):
            amounts[term] = baselines.typical(column, self._times)
        return self._typical_pay / amounts

    @cached_property
    def shifts(self) -> Floats:
        return baselines.shifts_for(self._typical_pay)

    def _shifted(self, space: Space, constants: Floats) -> Floats:
        rewards = baselines.shifted(self.baseline, self.tables.features, constants)
        if rewards is not None:
            return learning.shifted_rows(space, rewards, np.zeros(len(constants)))
        return learning.shifted_rows(space, np.tile(self.baseline, (len(constants), 1)), constants)

    def plus_constants(self, constants: Floats) -> Floats:
        return learning.one_each(self._shifted(self.space, constants), len(constants))

    def controls(self, space: Space) -> dict[str, Floats]:
        return learning.shifted_controls(self._shifted(space, self.shifts), len(self.shifts))

    def as_baseline(self, candidate: Floats) -> Floats:
        return self.space.changed(super().as_baseline(candidate), {learning.SHIFT: 0})

    def pay(self, candidate: Floats) -> tuple[Tables, Floats]:
        return self.tables, self.problem.paid(candidate[None])[0]

    def vocabulary(self) -> Vocabulary:
        with loader.importable(self.neighbours):
            variables = variables_of(self.domain)
        terms, events = self.domain.terms, self.domain.events
        names = input_names({"term": terms, "event": events, "variable": variables})
        return Vocabulary(names, len(terms), self.learner.lacking(), events=len(events))

    def paid_by(self, spec: Spec, space: FormulaSpace) -> TabularFormulas:
        return TabularFormulas(spec, space, self)
