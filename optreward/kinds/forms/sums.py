"""Rewards that are written as a weight for each term, and for any features of history."""

import numpy as np

from optreward.core.arrays import Floats
from optreward.formulas import trees
from optreward.formulas.trees import Tree
from optreward.kinds.forms.interface import Form, RewardExperiment, first_settings
from optreward.rewards.reward import SumRows
from optreward.rewards.settings import SHIFT
from optreward.rewards.space import Space


class SumForm(Form):
    def rows(self, experiment: RewardExperiment) -> SumRows:
        terms = experiment.domain_terms()
        return SumRows(list(terms), experiment.space.terms[len(terms) :])

    def baseline(self, experiment: RewardExperiment) -> Floats:
        weights = experiment.usual_weights()
        return np.pad(weights, (0, len(experiment.space.terms) - len(weights)))

    def as_formula(self, experiment: RewardExperiment, values: Floats) -> Tree:
        weights = dict(zip(experiment.space.terms, values.tolist(), strict=True))
        return trees.tidied(self.rows(experiment).formula.bound(weights))

    def pays_constants(self, experiment: RewardExperiment) -> bool:
        """Whether the terms alone can add a constant to every step."""
        return experiment.paying_constants(experiment.baseline, np.zeros(1)) is not None

    def for_search(self, experiment: RewardExperiment) -> RewardExperiment:
        if not self.pays_constants(experiment):
            experiment = experiment.with_shift()
        spec = experiment.limited()
        if spec is experiment.spec:
            return experiment
        return experiment.with_rewards(spec, experiment.space)

    def units(self, experiment: RewardExperiment) -> Floats:
        """A feature of history has amounts of about 1."""
        pay, amounts = experiment.sizes()
        features = len(experiment.space.terms) - len(amounts)
        return pay / np.append(amounts, np.ones(features))

    def _shifted(self, experiment: RewardExperiment, space: Space, constants: Floats) -> Floats:
        """The baseline plus each constant, with every combination of the other settings."""
        rewards = experiment.paying_constants(experiment.baseline, constants)
        shifts = np.zeros(len(constants))
        if rewards is None:
            rewards = np.tile(experiment.baseline, (len(constants), 1))
            shifts = constants
        fixed = {SHIFT: shifts.tolist()} if SHIFT in space.choices else {}
        return space.with_settings(rewards, fixed)

    def plus_constants(self, experiment: RewardExperiment, constants: Floats) -> Floats:
        rows = self._shifted(experiment, experiment.space, constants)
        return first_settings(rows, len(constants))

    def controls(self, experiment: RewardExperiment, space: Space) -> dict[str, Floats]:
        shifts = experiment.shifts
        rows = self._shifted(experiment, space, shifts)
        return {"shifted": rows, "baseline": rows[: len(rows) // len(shifts)]}  # The first is 0.
