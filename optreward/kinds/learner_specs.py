"""Checking and describing the specs in which one of our own learners lives in a domain."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, quote, suggest
from optreward.domains.lifetime import Lifetime
from optreward.engine.learner import Learner
from optreward.engine.network_settings import Neural
from optreward.estimation.estimates import COLUMNS
from optreward.kinds import zoo
from optreward.kinds.interface import DEFAULT_METHOD
from optreward.learners.catalogue import learners
from optreward.searches.interface import methods
from optreward.spec.drafts import Draft
from optreward.spec.spec import Spec
from optreward.usercode.loader import name_of

MAX_PARTS = 6  # of fitness, that a sentence names

RESERVED = {
    *("candidate", "lifetime", "pace", "environment", "step", "fitness", "rank"),
    *("merit", "merit_low", "merit_high", *COLUMNS),
}
"""The columns of results, whose names no term or event may have."""

EFFORT = {
    **{"method": "bayes", "scale": "linear", "lifetimes": 24, "confirm": 40, "explain": 8},
    **{"trial_lifetimes": 2, "founders": 24, "population": 12},
}
"""The defaults of a search with networks or tiles, whose lifetimes cost thousands of a table's."""
EFFORT_ON_CARD = EFFORT | {
    **{"lifetimes": 96, "confirm": 128, "explain": 24},
    **{"batch": 40, "trial_lifetimes": 6, "founders": 64, "population": 32},
}
"""A card lives some 400 lifetimes in about the time of one."""


def take_defaults(draft: Draft, domain: str, usual: Mapping[str, Mapping[str, Any]]) -> None:
    """Fill in a domain's defaults, but for the learner's."""
    for section, defaults in usual.items():
        if section not in draft.given:
            mend = suggest(section, [name for name in draft.given if name != "seed"])
            raise InputError(f"{domain}.defaults has no section {quote(section)}. {mend}")
        if section != "learner":
            draft.given[section] = {**defaults, **draft.given[section]}


def wants_formulas(draft: Draft) -> bool:
    reward = draft.given["reward"]
    written = any(str(reward.get(key)).lower() != "none" for key in ("formula", "constants"))
    return written or draft.named(methods(), "search", "method", DEFAULT_METHOD).needs_formulas


def learner_of(draft: Draft, usual: Mapping[str, Any], lifetime: Lifetime) -> Learner:
    """A domain's `usual` settings are for its own learner, and for others that have them all."""
    kind = draft.named(learners(), "learner", "name", usual["name"])
    settings = {key: value for key, value in usual.items() if key != "name"}
    if issubclass(kind, Neural):
        settings = zoo.translated_defaults(settings, draft.given["learner"])
    if kind is not learners().get(usual["name"]) and settings.keys() - kind.model_fields.keys():
        settings = {}
    settings = {"name": kind.model_fields["name"].default, **kind.defaults(lifetime), **settings}
    learner = draft.parse(
        kind.beside_formulas() if wants_formulas(draft) else kind, "learner", settings
    )
    return learner


def description(domain: Any) -> str:
    """The first paragraph of its class's docstring, if it has one."""
    paragraph = " ".join((type(domain).__doc__ or "").strip().partition("\n\n")[0].split())
    return paragraph or f"{type(domain).__name__} is a domain of your own."


def about(spec: Spec, domain: str, weights: Mapping[str, float], unit: str) -> dict[str, Any]:
    """For a domain whose fitness is a weighted sum, unless the spec has a function."""
    lifetime = spec.sections["lifetime"]
    functions = spec.sections["fitness"].functions
    weights = {name: worth for name, worth in weights.items() if worth} or weights
    parts = [name if worth == 1 else f"{worth:g} x {name}" for name, worth in weights.items()]
    summed = " + ".join(parts[:MAX_PARTS]).replace("+ -", "- ")
    if len(parts) > MAX_PARTS:
        summed += " and so on"
    over = f"over a life of {lifetime.steps:,} steps"
    if lifetime.tested:
        over = f"over the test episodes of a life of {lifetime.steps:,} learning steps"
    if lifetime.averaged:
        over = (
            f"in an episode of at most {lifetime.limit:,} steps, on average over a life of "
            f"{lifetime.steps:,} steps"
        )
    if lifetime.final_tests:
        over = (
            f"in the mean of {lifetime.final_tests:,} test episodes of at most {lifetime.limit:,} "
            f"steps, without exploring, after {lifetime.steps:,} steps of learning"
        )
    counted = f"counts {unit}" if unit else f"is the sum of {summed}"
    if not unit and summed.isidentifier():
        counted = f'counts "{summed}"'
    if functions:
        ((kind, function),) = functions.items()
        return {
            "domain": domain,
            "fitness": f"Fitness is your own function of {kind}, {Path(name_of(function)).name}. "
            "Curves over time still show the fitness that the domain declares.",
        }
    return {"domain": domain, "fitness": f"Fitness {counted} {over}.", "unit": unit}
