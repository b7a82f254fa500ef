"""The controls of a search with formulas. Each is a formula too, whose constants are chosen."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.engine.learner import Learner
from optreward.formulas import trees
from optreward.formulas.trees import DOMAIN, Tree, apply, constant
from optreward.kinds import learning, retuned_control
from optreward.kinds.interface import Contest
from optreward.kinds.retuned_control import ADDED
from optreward.kinds.search_defaults import in_units
from optreward.rewards.formula_space import Formulas, FormulaSpace
from optreward.rewards.settings import RewardSettings
from optreward.searches.interface import Search

if TYPE_CHECKING:
    from optreward.kinds.formulas import PaidByFormula

SEARCHED = ("weighted", "retuned")


def spaces(experiment: "PaidByFormula") -> dict[str, FormulaSpace]:
    own, learner = experiment.space.formulas, experiment.spec.sections["learner"]
    if learner.reward_shift:
        learner = learner.model_copy(update={learning.SHIFT: [0.0]})

    constants = [float(experiment.shifts.min()), float(experiment.shifts.max())]

    def space(tree: Tree, names: list[str], reward: RewardSettings, learner: Any) -> FormulaSpace:
        vocabulary = replace(own.vocabulary, constants=names)
        return FormulaSpace(Formulas(vocabulary, own.baseline, tree), reward, learner)

    def shifted(values: Any, learner: Learner) -> FormulaSpace:
        reward = RewardSettings.parse("reward", {"values": values, "bounds": constants})
        return space(apply("+", own.baseline, constant(ADDED)), [ADDED], reward, learner)

    # With a formula of its own, the spec's bounds are about its constants.
    has_formula = experiment.spec.sections["reward"].formula is not None
    automatic = {"reward.bounds"} if has_formula else experiment.spec.automatic
    sums = in_units(
        experiment.sums.changed(replace(experiment.sums.spec, automatic=automatic))
    ).space
    terms, reward = list(sums.terms), sums.reward
    inputs = (Tree(DOMAIN, (), name) for name in own.vocabulary.domain)
    parts = [apply("*", constant(term), each) for term, each in zip(terms, inputs, strict=False)]
    if not experiment.pays_constants():
        terms, parts = [*terms, ADDED], [*parts, constant(ADDED)]
        bounds = (
            reward.bounds | {ADDED: constants} if isinstance(reward.bounds, dict) else reward.bounds
        )
        reward = reward.model_copy(update={"bounds": bounds, "values": [0]})
    found = {
        "weighted": space(trees.sum_of(parts), terms, reward, learner),
        "retuned": shifted([0], retuned_control.widened(learner)),
        "shifted": shifted(experiment.shifts, learner),
        "baseline": shifted([0], learner),
    }
    return found


def contests(experiment: "PaidByFormula", purpose: str) -> dict[str, Contest]:
    method, deal, found = experiment.search, experiment.deal(purpose), {}
    tuner, every = retuned_control.tuner(experiment), spaces(experiment)
    settings = dict(method.choices(experiment.space))
    if learning.SHIFT in settings:
        settings[learning.SHIFT] = [0.0]

    def begin(name: str, allowance: int | None, picks: Mapping[str, Floats]) -> Search:
        space = every[name]
        if "shifted" in picks:
            space = space.starting_from(_like(picks["shifted"], every, name, experiment)[None])
        return tuner.begin(space, deal, allowance)

    for name, space in every.items():
        problem = experiment.paid_by(experiment.spec, space).problem
        if name in SEARCHED:
            is_candidate = name != retuned_control.NAME
            found[name] = Contest(problem, partial(begin, name), None, 2, is_candidate)
        else:
            found[name] = Contest.among(problem, method, deal, space.listing(settings).grid())
    return found


def _like(
    shifted: Floats, every: dict[str, FormulaSpace], name: str, experiment: "PaidByFormula"
) -> Floats:
    """The control `shifted`, as a row of the space of a control that is searched."""
    space, sums, constant = every[name], experiment.sums, shifted[:1]
    values = constant
    if name == "weighted" and experiment.pays_constants():
        values = sums.plus_constants(constant)[0, : len(space.terms)]
    elif name == "weighted":
        values = np.append(sums.baseline, constant)
    row: Floats = space.with_settings(values[None])[0]
    space.settings(row)[:] = every["shifted"].settings(shifted)
    return row
