"""Checking the sections of a spec whose domain is stepped."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, suggest
from optreward.kinds import learning, zoo
from optreward.kinds.forms.sums import SumForm
from optreward.kinds.interface import method_of
from optreward.kinds.simulated import catalogue
from optreward.kinds.simulated.experiment import Simulation
from optreward.kinds.simulated.settings import Fitness, Lifetime, Reward
from optreward.kinds.simulated.worlds import SteppedDomain, of_gymnasium, of_simulator
from optreward.learners.catalogue import learners
from optreward.rewards.space import Space
from optreward.simulators.histories import TALLIED
from optreward.spec.drafts import Draft
from optreward.usercode import loader

DEFAULT_LEARNER = "deep-ppo"


def resolve(draft: Draft) -> Simulation:
    named, given = catalogue.find(draft), draft.given
    assert named
    given["fitness"] = {k: loader.located(own, draft.home) for k, own in given["fitness"].items()}
    zoo.translate(draft, named.kind.defaults if named.kind else {}, DEFAULT_LEARNER)
    world = of_simulator(draft, named) if named.kind else of_gymnasium(draft)
    _check_names(world)
    _narrow_ranges(world)
    fitness = draft.parse(Fitness, "fitness")
    if fitness.functions and "tests" not in given["lifetime"]:
        given["lifetime"].setdefault("score", "life")
    lifetime = draft.parse(Lifetime, "lifetime")
    _check_learner(given["learner"].get("name"), named.title)
    learner = learning.learner_of(draft, {"name": DEFAULT_LEARNER, **world.learner}, lifetime)
    search = method_of(draft, learning.EFFORT)

    weights = world.fitness if fitness.weights is None else fitness.weights
    worth = _worth(weights, world)
    baseline = _baseline(draft.parse(Reward, "reward").baseline, fitness.weights, world)
    learner.check(reward := _reward(draft, baseline, world.terms))
    for key, asked in {
        "reward.paid_on": reward.paid_on != "arrival",
        "reward.machines": reward.machines is not None,
        "learner.shaping": learner.shaping is not None,
        f"search.method = {search.method!r}": search.needs_machines,
    }.items():
        if asked:
            raise InputError(f"{key} is for tabular domains, and {named.title} is none. Remove it.")
    if clashes := set(world.terms) & type(learner).model_fields.keys():
        raise InputError(f"The term {min(clashes)!r} has the name of a learner setting. Rename it.")
    sections = {"learner": learner, "reward": reward, "fitness": fitness, "search": search}
    spec = draft.spec(
        named.title, domain=world.domain, lifetime=learner.fitting(lifetime), **sections
    )
    return Simulation(spec, Space(world.terms, reward, learner), SumForm(), world, worth, baseline)


def _check_names(world: SteppedDomain) -> None:
    if not world.terms:
        raise InputError(f"{world.domain.name} has no terms, so there is no reward to search.")
    if clash := {*learning.RESERVED, *TALLIED}.intersection([*world.terms, *world.events]):
        raise InputError(
            f"The domain has a term or event {min(clash)!r}, which is the name of a column in the "
            "results. Rename it."
        )


def _narrow_ranges(world: SteppedDomain) -> None:
    spaces = world.dynamics.spaces
    ranges, names = spaces.ranges.copy(), list(spaces.names)
    for name, ends in world.domain.ranges.items():
        if name not in names:
            mend = suggest(name, names[:50])
            raise InputError(f"domain.ranges: the agent sees no {quote(name)}. {mend}")
        ranges[names.index(name)] = ends
    world.dynamics.spaces = replace(spaces, ranges=ranges)


def _check_learner(name: Any, title: str) -> None:
    if isinstance(name, str) and name in learners() and not learners()[name].approximates:
        others = " or ".join(repr(key) for key, own in learners().items() if own.approximates)
        raise InputError(
            f"learner.name = {name!r} needs a table of states, and {title} has none. Use {others}."
        )


def _by_name(key: str, values: Any, names: Sequence[str], what: str) -> Floats:
    """If a name comes twice, the later one gets its value."""
    places, found = {name: at for at, name in enumerate(names)}, np.zeros(len(names))
    numbers = isinstance(values, Mapping) and all(
        isinstance(x, int | float) for x in values.values()
    )
    if not (numbers and np.isfinite(list(values.values())).all()):
        raise InputError(f'{key} = {quote(values)} must have a number for each name: {{"own": 1}}.')
    for name, value in values.items():
        if name not in places:
            raise InputError(
                f"{key} names {quote(name)}, which is no {what}. {suggest(name, places)}"
            )
        found[places[name]] = value
    return found


def _worth(weights: Mapping[str, float], world: SteppedDomain) -> Floats:
    key = "The simulator's `fitness`" if weights is world.fitness else "fitness.weights"
    return _by_name(key, weights, [*world.terms, *world.events], "term or event")


def _baseline(given: Any, weights: Mapping[str, float] | None, world: SteppedDomain) -> Floats:
    if given is not None:
        return _by_name("reward.baseline", given, world.terms, "term")
    if weights is not None and weights.keys() <= set(world.terms):
        return _by_name("fitness.weights", weights, world.terms, "term")
    if world.fitness_reward is None and not world.fitness.keys() <= set(world.terms):
        raise InputError(
            "The simulator's `fitness` counts an event, so it must also declare `fitness_reward`: "
            "the value of each term in the reward that is to be beaten."
        )
    own = world.fitness if world.fitness_reward is None else world.fitness_reward
    return _by_name("The simulator's `fitness_reward`", own, world.terms, "term")


def _reward(draft: Draft, baseline: Floats, terms: Sequence[str]) -> Reward:
    """A term that a table leaves out keeps its value in the baseline."""
    usual = dict(zip(terms, baseline.tolist(), strict=True))
    given = draft.given["reward"]
    for key, count in (("values", 1), ("bounds", 2)):
        if isinstance(given.get(key), dict):
            given[key] = {term: [value] * count for term, value in usual.items()} | given[key]
    reward: Reward = draft.reward(terms, Reward.usual, Reward)
    return reward
