"""The controls of a search with formulas. Each is a formula too, whose constants are chosen."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from optreward.formulas import trees
from optreward.formulas.trees import DOMAIN, Tree, apply, constant
from optreward.kinds import learning
from optreward.kinds.interface import Contest
from optreward.learners.settings import Learner, OvershootingQLearning
from optreward.rewards.formula_space import Formulas, FormulaSpace
from optreward.rewards.settings import RewardSettings
from optreward.searches.interface import Method, methods

if TYPE_CHECKING:
    from optreward.kinds.formulas import PaidByFormula

ADDED = "the constant"
"""No term has this name."""
SEARCHED = ("weighted", "retuned")

LOWER, HIGHER = 0.1, 20  # the factors by which `retuned` may move a rate
HORIZONS = 0.3, 0.999  # the range in which it may move a discount
MOST_OVERSHOOT = 1.9  # From 2 on, an update no longer shrinks its error.


def spaces(experiment: "PaidByFormula") -> dict[str, FormulaSpace]:
    own, learner = experiment.space.formulas, experiment.spec.sections["learner"]
    if learner.reward_shift:
        learner = learner.model_copy(update={learning.SHIFT: [0.0]})

    def space(tree: Tree, names: list[str], reward: RewardSettings, learner: Any) -> FormulaSpace:
        vocabulary = replace(own.vocabulary, constants=names)
        return FormulaSpace(Formulas(vocabulary, own.baseline, tree), reward, learner)

    def shifted(values: Any, learner: Learner) -> FormulaSpace:
        reward = RewardSettings.parse("reward", {"values": values})
        return space(apply("+", own.baseline, constant(ADDED)), [ADDED], reward, learner)

    sums = experiment.sums.space
    terms, reward = list(sums.terms), sums.reward
    inputs = (Tree(DOMAIN, (), name) for name in own.vocabulary.domain)
    parts = [apply("*", constant(term), each) for term, each in zip(terms, inputs, strict=False)]
    if not experiment.pays_constants():
        terms, parts = [*terms, ADDED], [*parts, constant(ADDED)]
        bounds = (
            reward.bounds | {ADDED: [-1, 1]} if isinstance(reward.bounds, dict) else reward.bounds
        )
        reward = reward.model_copy(update={"bounds": bounds, "values": [0]})
    found = {
        "weighted": space(trees.sum_of(parts), terms, reward, learner),
        "retuned": shifted([0], _widened(learner)),
        "shifted": shifted(experiment.shifts, learner),
        "baseline": shifted([0], learner),
    }
    baseline = np.pad(experiment.sums.baseline, (0, len(terms) - len(sums.terms)))
    found["weighted"].starts = found["weighted"].with_settings(baseline[None])[:1]
    found["retuned"].starts = found["baseline"].grid()[:1]
    return found


def _widened(learner: Learner) -> Learner:
    """Each setting that matters by ratio spans a range around the spec's values."""
    ranges = {}
    for key, scale in learner.scales.items():
        values = getattr(learner, key)
        ends: Any = HORIZONS
        if scale == "log":
            overshoots = key == "alpha" and isinstance(learner, OvershootingQLearning)
            top = MOST_OVERSHOOT if overshoots else min(1.0, max(values) * HIGHER or 1.0)
            ends = float(f"{min(values) * LOWER:.6g}"), top
        ranges[key] = sorted({*values, *ends})
    return learner.model_copy(update=ranges)


def contests(experiment: "PaidByFormula", purpose: str) -> dict[str, Contest]:
    method, deal, found = experiment.search, experiment.deal(purpose), {}
    usual = learning.EFFORT if experiment.spec.sections["learner"].approximates else {}
    kind = methods()[str(usual.get("method", "cma"))]
    shared = {key: getattr(method, key) for key in Method.model_fields if key != "method"}
    tuner = kind.parse(
        "search", {k: v for k, v in (usual | shared).items() if k in kind.model_fields}
    )
    settings = method.choices(experiment.space)
    for name, space in spaces(experiment).items():
        problem = experiment.paid_by(experiment.spec, space).problem
        if name in SEARCHED:
            found[name] = Contest(problem, partial(tuner.begin, space, deal), shares=2)
            continue
        rows = space.listing(
            {**settings, **({learning.SHIFT: [0.0]} if learning.SHIFT in settings else {})}
        ).grid()
        race = partial(method.among, rows, deal)
        found[name] = Contest(problem, race) if len(rows) > 1 else Contest(problem, None, rows[0])
    return found
