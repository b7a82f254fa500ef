"""The controls of a search with formulas. Each is a formula too, whose constants are chosen."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.formulas import trees
from optreward.formulas.trees import Tree, apply, constant
from optreward.kinds import retuned_control
from optreward.kinds.forms.interface import RewardExperiment
from optreward.kinds.forms.sums import SumForm
from optreward.kinds.interface import ControlSearch
from optreward.kinds.retuned_control import ADDED
from optreward.kinds.search_defaults import in_units
from optreward.rewards.formula_space import Formulas, FormulaSpace
from optreward.rewards.settings import SHIFT, LearnerSettings, RewardSettings
from optreward.searches.interface import Search

WEIGHTED = "weighted"
SEARCHED = (WEIGHTED, retuned_control.NAME)


def _space(
    like: Formulas, tree: Tree, names: list[str], reward: RewardSettings, learner: LearnerSettings
) -> FormulaSpace:
    vocabulary = replace(like.vocabulary, constants=names)
    formulas = Formulas(vocabulary, like.baseline, tree, has_machines=like.has_machines)
    return FormulaSpace(formulas, reward, learner)


def _plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The values at which those of some settings that change a reward leave it as it is."""
    plain = {SHIFT: [0.0], "shaping": [False]}
    return {key: values for key, values in plain.items() if settings.get(key)}


def spaces(experiment: RewardExperiment, short: RewardExperiment) -> dict[str, FormulaSpace]:
    """`short` is the same experiment with its rewards in their short form."""
    assert isinstance(experiment.space, FormulaSpace)
    formulas = experiment.space.formulas
    learner = experiment.spec.sections["learner"]
    learner = learner.model_copy(update=_plain_settings(dict(learner)))
    shift_range = [float(experiment.shifts.min()), float(experiment.shifts.max())]

    def shifted(values: Any, learner: LearnerSettings) -> FormulaSpace:
        reward = RewardSettings.parse("reward", {"values": values, "bounds": shift_range})
        tree = apply("+", formulas.baseline, constant(ADDED))
        return _space(formulas, tree, [ADDED], reward, learner)

    found = {}
    if isinstance(short.form, SumForm):
        found[WEIGHTED] = _weighted(experiment, short, learner, shift_range)
    found[retuned_control.NAME] = shifted([0], retuned_control.widened(learner))
    found["shifted"] = shifted(experiment.shifts, learner)
    if formulas.has_machines:
        found["shaped"] = shifted([0], learner.model_copy(update={"shaping": [True]}))
    found["baseline"] = shifted([0], learner)
    return found


def _weighted(
    experiment: RewardExperiment,
    short: RewardExperiment,
    learner: LearnerSettings,
    shift_range: list[float],
) -> FormulaSpace:
    """The weighted sums of the terms, with a constant unless they can pay one themselves."""
    assert isinstance(experiment.space, FormulaSpace) and isinstance(short.form, SumForm)
    automatic = experiment.spec.automatic
    if (
        experiment.spec.sections["reward"].formula is not None
    ):  # Its bounds are about its constants.
        automatic = {"reward.bounds"}
    sums = in_units(short.changed(replace(short.spec, automatic=automatic))).space
    tree = short.form.rows(short).formula
    terms = list(sums.terms)
    reward = sums.reward
    if not short.form.pays_constants(short):
        tree = trees.sum_of([*trees.parts_of(tree), constant(ADDED)])
        terms.append(ADDED)
        bounds = reward.bounds
        if isinstance(bounds, dict):
            bounds = bounds | {ADDED: shift_range}
        reward = reward.model_copy(update={"bounds": bounds, "values": [0]})
    return _space(experiment.space.formulas, tree, terms, reward, learner)


def searches(
    experiment: RewardExperiment, short: RewardExperiment, purpose: str
) -> dict[str, ControlSearch]:
    method = experiment.search
    deal = experiment.deal(purpose)
    tuner = retuned_control.tuner(experiment)
    by_name = spaces(experiment, short)

    def begin(name: str, allowance: int | None, picks: Mapping[str, Floats]) -> Search:
        space = by_name[name]
        if "shifted" in picks:
            space = space.starting_from(_shifted_as(name, picks["shifted"], by_name, short)[None])
        return tuner.begin(space, deal, allowance)

    found = {}
    for name, space in by_name.items():
        problem = experiment.with_rewards(experiment.spec, space).problem
        if name in SEARCHED:
            found[name] = ControlSearch(
                problem, partial(begin, name), shares=2, is_candidate=name == WEIGHTED
            )
        else:
            settings = dict(method.choices(experiment.space))
            settings |= {key: space.choices[key] for key in _plain_settings(settings)}
            found[name] = ControlSearch.among(problem, method, deal, space.listing(settings).grid())
    return found


def _shifted_as(
    name: str, shifted: Floats, by_name: Mapping[str, FormulaSpace], short: RewardExperiment
) -> Floats:
    """The control `shifted`, as a row of the space of a control that is searched."""
    space = by_name[name]
    shift = shifted[:1]
    if name != WEIGHTED:
        values = shift
    elif ADDED in space.terms:
        values = np.append(short.baseline, shift)
    else:
        values = short.plus_constants(shift)[0, : len(space.terms)]
    row: Floats = space.with_settings(values[None])[0]
    space.settings(row)[:] = by_name["shifted"].settings(shifted)
    return row
