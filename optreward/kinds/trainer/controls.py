"""The controls that a trainer's winner must beat, and how each is chosen.

Trainings are costly, so they are few: the baseline if there is one, and for `program` the best
weighted sum within the spec's bounds.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from optreward.core.arrays import Floats
from optreward.kinds import retuned_control
from optreward.kinds.forms.formula_controls import WEIGHTED
from optreward.kinds.forms.interface import RewardExperiment
from optreward.kinds.interface import ControlSearch
from optreward.kinds.trainer.forms import BASELINE, TrainerFormulas
from optreward.kinds.trainer.settings import EFFORT
from optreward.rewards.settings import RewardSettings
from optreward.rewards.space import Space
from optreward.searches.bayes import Bayes
from optreward.searches.interface import Search
from optreward.searches.refine import Refine
from optreward.searches.trials import TrialMethod

FIRST_LOOK = 8  # lifetimes at the baseline's learner settings, from which a search starts
WEIGHTED_SHARES = 4  # twelfths of the lifetimes


def spaces(experiment: RewardExperiment) -> Mapping[str, Space]:
    if isinstance(experiment.form, TrainerFormulas):
        return experiment.form.control_spaces(experiment)
    return {BASELINE: experiment.space} if experiment.has_baseline else {}


def searches(
    experiment: RewardExperiment, baseline_settings: Mapping[str, Any], purpose: str
) -> dict[str, ControlSearch]:
    found = {}
    by_name = spaces(experiment)
    if WEIGHTED in by_name:
        weighted = _searched(experiment, by_name[WEIGHTED], purpose)
        found[WEIGHTED] = weighted._replace(shares=WEIGHTED_SHARES)
    if BASELINE in by_name:
        found[BASELINE] = _baseline(experiment, by_name[BASELINE], baseline_settings, purpose)
    return found


def _searched(experiment: RewardExperiment, space: Space, purpose: str) -> ControlSearch:
    method = experiment.search
    if method.needs_formulas:
        method = retuned_control.tuner(experiment, EFFORT)
    elif isinstance(method, Refine):  # A control has no point of its own to start from.
        method = Bayes.model_validate(dict(method) | {"method": "bayes"})

    def begin(allowance: int | None, _: Mapping[str, Floats]) -> Search:
        return method.begin(space, experiment.deal(purpose), allowance)

    return ControlSearch(replace(experiment.problem, space=space), begin)  # type: ignore[type-var]


def _baseline(
    experiment: RewardExperiment, space: Space, settings: Mapping[str, Any], purpose: str
) -> ControlSearch:
    """It gets its own search of the learner settings that it does not name."""
    values = dict(zip(space.terms, experiment.baseline.tolist(), strict=False))
    bounds = {term: [value, value] for term, value in values.items()}
    fixed = RewardSettings.parse("reward", {"values": values, "bounds": bounds})
    named = {key: [value] for key, value in settings.items()}
    space = space.with_reward(fixed).listing(space.choices | named)
    space.starts = space.starts[:0]
    control_search = _searched(experiment, space, purpose)
    free_settings = sum(len(listed) > 1 for listed in space.choices.values())
    if not free_settings:
        return control_search._replace(begin=None, only=space.grid()[0])

    # Each of the two searches gets a share for each number that it tunes. A bred formula has many.
    shares = max(2, 12 * free_settings / (2 * free_settings + len(experiment.space.terms)))
    if experiment.search.needs_formulas:
        shares = 2
    first_look = FIRST_LOOK if isinstance(experiment.search, TrialMethod) else None
    return control_search._replace(shares=shares, first_look=first_look)
