"""A trainer's rewards as weighted sums and as formulas."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from optreward.core.arrays import Floats
from optreward.formulas import trees
from optreward.formulas.trees import DOMAIN, Tree
from optreward.formulas.vocabulary import OF_AGENT, dotted_identifier
from optreward.kinds.forms.formula_controls import WEIGHTED
from optreward.kinds.forms.formulas import FormulaForm, formula_space
from optreward.kinds.forms.interface import Form, RewardExperiment
from optreward.kinds.interface import Experiment
from optreward.kinds.trainer.space import TrainerFormulaSpace
from optreward.rewards.formula_space import Formulas, FormulaSpace
from optreward.rewards.settings import RewardSettings

BASELINE = "baseline"


def _weighted_sum(terms: list[str]) -> Tree:
    """Each weight is a constant with the name of its term."""
    parts = [
        trees.apply("*", trees.constant(term), Tree(DOMAIN, (), dotted_identifier(term)))
        for term in terms
    ]
    return trees.sum_of(parts)


class TrainerSums(Form):
    def as_formula(self, experiment: RewardExperiment, values: Floats) -> Tree:
        terms = experiment.space.terms
        weights = dict(zip(terms, values.tolist(), strict=True))
        return trees.tidied(_weighted_sum(terms).bound(weights))

    def for_search(self, experiment: RewardExperiment) -> RewardExperiment:
        return experiment.with_rewards(experiment.limited(), experiment.space)

    def as_baseline(self, experiment: RewardExperiment, candidate: Floats) -> Floats:
        return Experiment.as_baseline(experiment, candidate)


class TrainerFormulas(FormulaForm):
    def identity(self, experiment: RewardExperiment) -> dict[str, Any]:
        """Trainings are stored by their formulas, which a term changes only by hiding an input."""
        hiding = [name for name in experiment.inputs().domain if name in OF_AGENT]
        return {"formulas' inputs": " ".join(hiding)}

    def _is_baseline_tuned(self, experiment: RewardExperiment) -> bool:
        """Whether the baseline is the formula that is being tuned, with other constants."""
        formulas = formula_space(experiment).formulas
        if formulas.alphabet or not experiment.space.terms:
            return False
        return self.as_formula(experiment, experiment.baseline) == formulas.baseline

    def control_spaces(self, experiment: RewardExperiment) -> dict[str, FormulaSpace]:
        space = formula_space(experiment)
        baseline = space.formulas.baseline

        def of(tree: Tree, constants: list[str], reward: RewardSettings) -> TrainerFormulaSpace:
            vocabulary = replace(space.formulas.vocabulary, constants=constants)
            return TrainerFormulaSpace(
                self.short.space, Formulas(vocabulary, baseline, tree), reward
            )

        found: dict[str, FormulaSpace] = {}
        if experiment.search.needs_formulas and not experiment.spec.sections["reward"].formula:
            sums = self.short.space
            found[WEIGHTED] = of(_weighted_sum(sums.terms), sums.terms, sums.reward)
        if experiment.has_baseline and self._is_baseline_tuned(experiment):
            found[BASELINE] = space
        elif experiment.has_baseline:
            found[BASELINE] = of(baseline, [], RewardSettings.parse("", {}))
        return found

    def as_starts(self, experiment: RewardExperiment, picks: Mapping[str, Floats]) -> Floats:
        if self._is_baseline_tuned(experiment):
            return Experiment.as_starts(experiment, picks)
        return super().as_starts(experiment, picks)

    def lined_up(
        self, experiment: RewardExperiment, best: Floats, picks: Mapping[str, Floats]
    ) -> tuple[Experiment, Floats, Floats]:
        is_evolved = formula_space(experiment).formulas.alphabet is not None
        if self._is_baseline_tuned(experiment) or not (picks or is_evolved):
            return Experiment.lined_up(experiment, best, picks)
        return super().lined_up(experiment, best, picks)

    def as_baseline(self, experiment: RewardExperiment, candidate: Floats) -> Floats:
        space = formula_space(experiment)
        if self._is_baseline_tuned(experiment):
            row: Floats = space.with_settings(experiment.baseline[None])[0]
            space.settings(row)[:] = space.settings(candidate)
            return row
        return space.row(space.formulas.baseline, space.settings(candidate))
