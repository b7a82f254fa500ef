"""Defaults that depend on what the user wrote: the search method, and what it may try."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from optreward.kinds.interface import Experiment
from optreward.rewards.settings import RewardSettings
from optreward.rewards.space import MAX_GRID
from optreward.searches.interface import methods

AUTOMATIC = (
    "reward.values",
    "reward.bounds",
    "search.lifetimes",
    "search.confirm",
    "search.explain",
)
"""The keys that follow the domain or the results, unless the user writes them."""

MOST_RACED = 200_000  # candidates of a grid that the user did not ask for
MOST_EXHAUSTED = 10**11  # steps: a few minutes on one core

USUAL = {key: RewardSettings.model_fields[key].default for key in ("values", "bounds")}


def suited(experiment: Experiment, written: Collection[str]) -> Experiment:
    """With a method that searches whichever of values and bounds is among the `written` keys."""
    reward = experiment.spec.sections["reward"]
    automatic = set(AUTOMATIC) - set(written)
    for key in ("reward.values", "reward.bounds"):
        if key in automatic and any(name.startswith(f"{key}.") for name in written):
            automatic.remove(key)
            automatic |= {f"{key}.{term}" for term in experiment.space.terms} - set(written)
    experiment = experiment.changed(replace(experiment.spec, automatic=automatic))
    if not isinstance(reward, RewardSettings):  # A trainer's space is made from both keys.
        return experiment

    # A spec that was printed in full has both, and its author changed one.
    asked = [key for key in USUAL if f"reward.{key}" not in automatic]
    if len(asked) == 2:
        asked = [key for key in USUAL if getattr(reward, key) != (USUAL | reward.usual)[key]]
    if "search.method" not in written:
        experiment = _with_method(experiment, _method_for(experiment, asked))
    if len(asked) == 1 and asked[0] != experiment.search.reads:
        return _grid_within_bounds(experiment) if asked == ["bounds"] else _on_the_grid(experiment)
    return experiment


def _method_for(experiment: Experiment, asked: list[str]) -> str:
    method = _method_for_one_winner(experiment, asked)
    # CMA-ES draws together at one point, where a front needs a population that stays spread out.
    return "genetic" if method == "cma" and experiment.stated.trade_off else method


def _method_for_one_winner(experiment: Experiment, asked: list[str]) -> str:
    search = experiment.search
    space = experiment.space
    if search.reads == "bounds":
        cheap = not getattr(space.learner, "approximates", False)
        plain = not (search.needs_machines or search.needs_formulas)
        if not (asked == ["values"] and cheap and plain):
            return search.method
    elif asked == ["bounds"]:
        return "cma"
    size = space.size
    if size > (MAX_GRID if "values" in asked else MOST_RACED):
        if "values" in asked:
            return "genetic"
        return "cma" if _has_usual_grid(experiment) or size > MAX_GRID else "race"
    lifetime: Any = experiment.spec.sections.get("lifetime") or experiment.problem
    lifetimes = size * search.lifetimes
    too_many = lifetimes > (search.total_lifetimes or math.inf)
    too_long = lifetimes * lifetime.steps > (search.budget or MOST_EXHAUSTED)
    return "race" if too_many or too_long or search.reads == "bounds" else search.method


def _has_usual_grid(experiment: Experiment) -> bool:
    return bool(experiment.spec.sections["reward"].values == USUAL["values"])


def _with_method(experiment: Experiment, name: str) -> Experiment:
    """Unless the spec has a key that only its present method takes."""
    search = experiment.search
    kind = methods()[name]
    given = {key: getattr(search, key) for key in search.model_fields_set - {"method"}}
    if name == search.method or given.keys() - kind.model_fields.keys():
        return experiment
    return experiment.changed(experiment.spec.changed(search=kind.parse("search", given)))


def _with_lists(experiment: Experiment, key: str, by_group: list[list[float]]) -> Experiment:
    space = experiment.space
    lists: Any = by_group[0]
    if any(values != lists for values in by_group):
        groups = zip(space.groups, by_group, strict=True)
        by_term = {term: values for group, values in groups for term in group}
        lists = {name: by_term[term] for term, name in enumerate(space.terms)}
    reward = experiment.spec.sections["reward"].model_copy(update={key: lists})
    return experiment.changed(experiment.spec.changed(reward=reward))


def _grid_within_bounds(experiment: Experiment) -> Experiment:
    """Each term takes its bounds, and those of the usual values that lie between at their scale."""
    grid = []
    for low, high in experiment.space.bounds:
        between = _times([*USUAL["values"], -0.5, 0.5], max(abs(low), abs(high)))
        grid.append(sorted({low, high, *(value for value in between if low < value < high)}))
    found = _with_lists(experiment, "values", grid) if grid else experiment
    return found.changed(replace(found.spec, automatic=found.spec.automatic - {"reward.values"}))


def _on_the_grid(experiment: Experiment) -> Experiment:
    """A method that searches between bounds then keeps to the listed values."""
    spans = [[min(values), max(values)] for values in experiment.space.values]
    found = _with_lists(experiment, "bounds", spans) if spans else experiment
    automatic = found.spec.automatic | {"reward.bounds"}
    return found.changed(replace(found.spec, automatic=automatic, on_grid=True))


def for_search(experiment: Experiment) -> Experiment:
    """With the space that its search is to try."""
    experiment = experiment.for_search()
    if not experiment.spec.on_grid:
        return in_units(experiment)
    experiment.space.listed = {*experiment.space.listed, *experiment.space.terms}
    return experiment


def in_units(experiment: Experiment) -> Experiment:
    """Where the user gave none, values and bounds at which each term pays about as the baseline."""
    return _scaled(_scaled(experiment, "values"), "bounds")


def _scaled(experiment: Experiment, key: str) -> Experiment:
    space = experiment.space
    spec = experiment.spec
    usual = (USUAL | type(spec.sections["reward"]).usual)[key]
    lists = getattr(space, key)
    free = [
        at
        for at, group in enumerate(space.groups)
        if lists[at] == usual
        and {f"reward.{key}", f"reward.{key}.{space.terms[group[0]]}"} & spec.automatic
    ]
    if not free or (units := experiment.units()) is None:
        return experiment
    scaled = list(lists)
    for at in free:
        scaled[at] = _times(usual, float(np.min(units[space.groups[at]])))
    return experiment if scaled == lists else _with_lists(experiment, key, scaled)


def _times(values: list[float], factor: float) -> list[float]:
    return [float(f"{value * factor:.3g}") + 0.0 for value in values]
