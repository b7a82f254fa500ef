"""Checking the sections of a spec whose domain is stepped."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.devices import CUDA
from optreward.core.errors import InputError, quote, suggest
from optreward.engine.learner import Learner
from optreward.engine.network_settings import lacking_counts
from optreward.kinds import learner_specs, task_machines, zoo
from optreward.kinds.domain_names import Named
from optreward.kinds.forms.interface import TaskMachines
from optreward.kinds.forms.machines import MachineForm
from optreward.kinds.forms.sums import SumForm
from optreward.kinds.interface import method_of
from optreward.kinds.simulated import catalogue, tasks
from optreward.kinds.simulated.experiment import Simulation
from optreward.kinds.simulated.from_simulator import of_simulator
from optreward.kinds.simulated.settings import (
    Gymnasium,
    SteppedFitness,
    SteppedLifetime,
    SteppedReward,
)
from optreward.kinds.simulated.stepped_domain import SteppedDomain
from optreward.learners.catalogue import learners
from optreward.machines.wiring import term_names
from optreward.rewards.machine_space import MachineSpace
from optreward.rewards.space import Space
from optreward.simulators.histories import TALLIED
from optreward.simulators.interface import Stepped
from optreward.simulators.machine_dynamics import COUNTED
from optreward.spec.drafts import Draft
from optreward.usercode import loader

DEFAULT_LEARNER = "deep-ppo"


def resolve(draft: Draft) -> Simulation:
    named = catalogue.find(draft)
    assert named
    given = draft.given
    written_reward_keys = set(given["reward"])
    given["fitness"] = {
        key: loader.located(value, draft.home) for key, value in given["fitness"].items()
    }
    stepped = _domain(draft, named)
    fitness = draft.parse(SteppedFitness, "fitness")
    if fitness.functions and "tests" not in given["lifetime"]:
        given["lifetime"].setdefault("score", "life")
    lifetime = _lifetime(draft, named.title)
    fitness.check_score(lifetime)
    _check_learner(given["learner"].get("name"), named.title)
    learner = learner_specs.learner_of(
        draft, {"name": DEFAULT_LEARNER, **stepped.learner}, lifetime
    )
    search = method_of(draft, _effort(draft, named, learner))

    needy_key = task_machines.key_that_needs_machines(draft, learner, search)
    machines = _machines(draft, named, stepped, needy_key)
    if machines:
        stepped = _with_tasks(draft, named, stepped, machines)
        _drop_defaults_about_terms(draft, written_reward_keys, stepped.terms)
    shaping = (learner.shaping or [False]) if machines else None
    learner = learner.model_copy(update={"shaping": shaping})
    _check_names(stepped, learner)
    _narrow_ranges(stepped)

    worth = _worth(fitness, stepped)
    baseline = _baseline(draft, fitness, stepped, machines)
    reward = _reward(draft, baseline, written_reward_keys)
    learner.check(reward)
    _check_features(reward, stepped)
    spec = draft.spec(
        named.title,
        domain=stepped.domain,
        lifetime=learner.fitting(lifetime),
        learner=learner,
        reward=reward,
        fitness=fitness,
        search=search,
    )
    weights = np.array(list(baseline.values()))
    if machines:
        task_machines.check_fit(machines, reward, search, lifetime)
        edges = MachineSpace(machines.tasks, machines.given, reward, learner)
        return Simulation(spec, edges, MachineForm(), stepped, worth, weights)
    space = Space([*baseline, *reward.features], reward, learner)
    return Simulation(spec, space, SumForm(), stepped, worth, weights)


def _effort(draft: Draft, named: Named, learner: Learner) -> Mapping[str, Any]:
    """That for a card, if one is asked for and has a kernel for the search's candidates."""
    given = draft.given
    is_sum = not (learner_specs.wants_formulas(draft) or given["reward"].get("features"))
    has_machines = given["domain"].get("tasks") or given["reward"].get("machines")
    is_covered = named.kind and learner.has_program_on(CUDA) and is_sum and not has_machines
    on_card = given.get("device") == CUDA and is_covered and not given["fitness"].get("history")
    return learner_specs.EFFORT_ON_CARD if on_card else learner_specs.EFFORT


def _lifetime(draft: Draft, title: str) -> SteppedLifetime:
    """A window is ignored and not refused, since specs of earlier releases may have one."""
    if draft.given["lifetime"].pop("window", None) is not None:
        logging.getLogger(__name__).warning(
            "lifetime.window is ignored: pace is a share of the optimal policy's, and %s has no "
            "table of states in which to find that. Remove it.",
            title,
        )
    return draft.parse(SteppedLifetime, "lifetime")


def _check_features(reward: SteppedReward, stepped: SteppedDomain) -> None:
    lacking = lacking_counts(stepped.dynamics.spaces)
    for feature in reward.features:
        if feature in lacking:
            raise InputError(f"reward.features cannot have {feature!r}: {lacking[feature]}.")


def _domain(draft: Draft, named: Named) -> SteppedDomain:
    """Without any tasks. It also fills in the defaults that the domain has."""
    if named.kind:
        zoo.translate(draft, named.kind.defaults, DEFAULT_LEARNER)
        learner_specs.take_defaults(draft, named.title, named.kind.defaults)
        return of_simulator(draft, named)
    from optreward.kinds.simulated.from_gymnasium import of_gymnasium  # It is slow to import.

    zoo.translate(draft, {}, DEFAULT_LEARNER)
    return of_gymnasium(draft)


def _machines(
    draft: Draft, named: Named, stepped: SteppedDomain, needy_key: str | None
) -> TaskMachines | None:
    field = type(stepped.domain).model_fields.get("tasks")
    if field is None or field.description != Stepped.model_fields["tasks"].description:
        if needy_key:
            raise InputError(
                f"{needy_key} needs the key domain.tasks, which {named.title} uses for a setting "
                "of its own. Rename that setting."
            )
        return None
    built_in = named.kind.built_in_tasks if named.kind else {}
    machines = task_machines.machines_of(draft, built_in, bool(stepped.terms), needy_key)
    if isinstance(stepped.domain, Gymnasium) and stepped.domain.labels and not machines:
        raise InputError("domain.labels are for reward machines. Name some in domain.tasks.")
    return machines


def _with_tasks(
    draft: Draft, named: Named, stepped: SteppedDomain, machines: TaskMachines
) -> SteppedDomain:
    """Its section then holds the tasks' names as they were resolved."""
    if named.kind:
        return tasks.with_tasks(of_simulator(draft, named, labelled=True), machines)
    domain = stepped.domain.model_copy(update={"tasks": draft.given["domain"]["tasks"]})
    return tasks.with_tasks(replace(stepped, domain=domain), machines)


def _drop_defaults_about_terms(draft: Draft, written_keys: set[str], terms: Sequence[str]) -> None:
    """With tasks, edges take the place of the domain's terms in [reward]."""
    reward = draft.given["reward"]
    for key in ("baseline", "bounds", "values", "tie", "order"):
        if key in reward and key not in written_keys:
            names = re.findall(r"\w+", str(reward[key]))
            if set(names).intersection(terms):
                del reward[key]


def _check_names(stepped: SteppedDomain, learner: Learner) -> None:
    columns = {*learner_specs.RESERVED, *TALLIED}
    if stepped.labelling:
        columns.update(COUNTED)
    elif not stepped.terms:
        raise InputError(f"{stepped.domain.name} has no terms, so there is no reward to search.")
    clashes = columns.intersection([*stepped.terms, *stepped.events])
    if clashes:
        raise InputError(
            f"The domain has a term or event {min(clashes)!r}, which is the name of a column in "
            "the results. Rename it."
        )
    clashes = set(stepped.terms).intersection(type(learner).model_fields)
    if clashes:
        raise InputError(f"The term {min(clashes)!r} has the name of a learner setting. Rename it.")


def _narrow_ranges(stepped: SteppedDomain) -> None:
    spaces = stepped.dynamics.spaces
    ranges = spaces.ranges.copy()
    names = list(spaces.names)
    for name, ends in stepped.domain.ranges.items():
        if name not in names:
            mend = suggest(name, names[:50])
            raise InputError(f"domain.ranges: the agent sees no {quote(name)}. {mend}")
        ranges[names.index(name)] = ends
    stepped.dynamics.spaces = replace(spaces, ranges=ranges)


def _check_learner(name: Any, title: str) -> None:
    if isinstance(name, str) and name in learners() and not learners()[name].approximates:
        others = " or ".join(repr(key) for key, kind in learners().items() if kind.approximates)
        raise InputError(
            f"learner.name = {name!r} needs a table of states, and {title} has none. Use {others}."
        )


def _by_name(key: str, values: Any, names: Sequence[str], what: str) -> Floats:
    """A value for each name. If a name comes twice, the later one gets its value."""
    are_numbers = isinstance(values, Mapping) and all(
        isinstance(value, int | float) for value in values.values()
    )
    if not (are_numbers and np.isfinite(list(values.values())).all()):
        raise InputError(f'{key} = {quote(values)} must have a number for each name: {{"own": 1}}.')
    places = {name: place for place, name in enumerate(names)}
    found = np.zeros(len(names))
    for name, value in values.items():
        if name not in places:
            raise InputError(
                f"{key} names {quote(name)}, which is no {what}. {suggest(name, places)}"
            )
        found[places[name]] = value
    return found


def _worth(fitness: SteppedFitness, stepped: SteppedDomain) -> Floats:
    """What each term, and then each event, adds to fitness."""
    names = [*stepped.terms, *stepped.counted]
    if fitness.weights is None:
        return _by_name("The simulator's `fitness`", stepped.fitness, names, "term or event")
    return _by_name("fitness.weights", fitness.weights, names, "term or event")


def _baseline(
    draft: Draft, fitness: SteppedFitness, stepped: SteppedDomain, machines: TaskMachines | None
) -> dict[str, float]:
    """Each term's value in the reward that is to be beaten, or each edge's as it is written."""
    written = draft.parse(SteppedReward, "reward").baseline
    if machines:
        if written is not None:
            raise InputError(
                "With tasks, their own machines are the baseline. Remove reward.baseline."
            )
        values = [value for machine in machines.given for value in machine.values]
        return dict(zip(term_names(machines.given), values, strict=True))
    key, weights = _usual_weights(written, fitness, stepped)
    values = _by_name(key, weights, stepped.terms, "term").tolist()
    return dict(zip(stepped.terms, values, strict=True))


def _usual_weights(
    written: Mapping[str, float] | None, fitness: SteppedFitness, stepped: SteppedDomain
) -> tuple[str, Mapping[str, float]]:
    """Where the baseline comes from, and what that says."""
    if written is not None:
        return "reward.baseline", written
    if fitness.weights is not None and fitness.weights.keys() <= set(stepped.terms):
        return "fitness.weights", fitness.weights
    if stepped.fitness_reward is not None:
        return "The simulator's `fitness_reward`", stepped.fitness_reward
    if not stepped.fitness.keys() <= set(stepped.terms):
        raise InputError(
            "The simulator's `fitness` counts an event, so it must also declare `fitness_reward`: "
            "the value of each term in the reward that is to be beaten."
        )
    return "The simulator's `fitness`", stepped.fitness


def _reward(draft: Draft, baseline: Mapping[str, float], written_keys: set[str]) -> SteppedReward:
    """A term that a table leaves out keeps its value in the baseline, where a feature has 0.

    A domain's own tables know nothing of features, so beside those they get the usual range.
    """
    written = draft.parse(SteppedReward, "reward")
    if written.paid_on != "arrival":
        raise InputError("reward.paid_on is for tabular domains, and this is none. Remove it.")
    clashes = baseline.keys() & set(written.features)
    if clashes:
        raise InputError(
            f"The term {min(clashes)!r} has the name of a feature of history. Rename it."
        )
    given = draft.given["reward"]
    for key, count in (("values", 1), ("bounds", 2)):
        if isinstance(given.get(key), dict):
            of_features = [0.0] * count
            if key not in written_keys:
                of_features = SteppedReward.usual.get(key, SteppedReward.model_fields[key].default)
            left_out = {term: [value] * count for term, value in baseline.items()}
            given[key] = left_out | dict.fromkeys(written.features, of_features) | given[key]
    reward: SteppedReward = draft.reward(
        [*baseline, *written.features], SteppedReward.usual, SteppedReward
    )
    return reward
