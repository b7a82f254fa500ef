"""The control `retuned`: the baseline plus a constant, with the learner's settings searched too."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from optreward.core.arrays import Floats
from optreward.kinds import learner_specs
from optreward.kinds.interface import ControlSearch, Experiment
from optreward.learners.q_learning.settings import OvershootingQLearning
from optreward.problems.interface import wants_wide_rounds
from optreward.rewards.settings import SHIFT, LearnerSettings, RewardSettings
from optreward.rewards.space import Space
from optreward.searches.interface import Method, Search, methods
from optreward.searches.mapped import Mapped

NAME = "retuned"
ADDED = "the constant"
"""No term has this name."""

LOWER = 0.1  # the factor by which it may lower a rate
HIGHER = 20  # and that by which it may raise one
HORIZONS = 0.3, 0.999  # the range in which it may move a discount
MOST_OVERSHOOT = 1.9  # From 2 on, an update no longer shrinks its error.
FEW_GENERATIONS = {"founders": 64, "generations": 12}  # which suit so few numbers
WIDE_ROUNDS = {"batch": 16, "trial_lifetimes": 6}

L = TypeVar("L", bound=LearnerSettings)


def widened(learner: L) -> L:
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


def tuner(experiment: Experiment, effort: Mapping[str, Any] = {}) -> Method:
    """The method that searches a control's numbers, with the lifetimes of the spec's own."""
    costly = getattr(experiment.space.learner, "approximates", False)
    given = {**(learner_specs.EFFORT if costly else {"method": "cma"}), **effort}
    given |= {
        key: getattr(experiment.search, key) for key in Method.model_fields.keys() - {"method"}
    }
    kind = methods()[str(given["method"])]
    return kind.parse("search", {key: given[key] for key in given.keys() & kind.model_fields})


def control_search(experiment: Experiment, purpose: str) -> ControlSearch:
    """It starts from the best of the plainer controls."""
    space = experiment.space
    shifts = experiment.shifts
    of_reward = dict.fromkeys({SHIFT, "shaping"} & space.choices.keys())
    reward = RewardSettings.parse("reward", {"bounds": [shifts.min(), shifts.max()]})
    small = Space([ADDED], reward, widened(space.learner).model_copy(update=of_reward))
    settings = [space.columns.index(key) for key in small.choices]
    wide = WIDE_ROUNDS if wants_wide_rounds(experiment.problem) else {}
    method = tuner(experiment, FEW_GENERATIONS | wide)
    deal = experiment.deal(purpose)

    def as_candidates(points: Floats) -> Floats:
        rows = experiment.plus_constants(points[:, 0])
        rows[:, settings] = points[:, 1:]
        return rows

    def as_point(candidate: Floats) -> Floats:
        points = np.column_stack([shifts, np.tile(candidate[settings], (len(shifts), 1))])
        return points[[(as_candidates(points) == candidate).all(axis=1).argmax()]]

    def begin(allowance: int | None, picks: Mapping[str, Floats]) -> Search:
        plainer = picks.get("shifted", picks.get("baseline"))
        started = small if plainer is None else small.starting_from(as_point(plainer))
        return Mapped(method.begin(started, deal, allowance), as_candidates)

    return ControlSearch(experiment.problem, begin, shares=2, is_candidate=False)
