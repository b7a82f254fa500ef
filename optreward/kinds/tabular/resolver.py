"""Checking the sections of a tabular spec."""

from pathlib import Path
from typing import Any

from optreward.core.errors import InputError, quote
from optreward.core.settings import listed
from optreward.core.texts import files_named
from optreward.domains import Domain, product
from optreward.domains.fitness import Fitness
from optreward.domains.lifetime import Lifetime
from optreward.engine.learner import Learner
from optreward.interop.imported_domain import Imported
from optreward.kinds import episodic, zoo
from optreward.kinds.forms.machines import MachineForm
from optreward.kinds.forms.sums import SumForm
from optreward.kinds.interface import method_of
from optreward.kinds.learning import EFFORT, RESERVED, learner_of, take_defaults
from optreward.kinds.tabular import catalogue
from optreward.kinds.tabular.enumerations import Enumerations
from optreward.kinds.tabular.experiment import Tabular
from optreward.machines.machine import Machine
from optreward.machines.sources import resolve_machines
from optreward.machines.wiring import term_names
from optreward.rewards.machine_space import MachineSpace
from optreward.rewards.settings import RewardSettings
from optreward.rewards.space import Space
from optreward.searches.interface import Method
from optreward.simulators.histories import TALLIED
from optreward.spec.drafts import Draft
from optreward.usercode import loader

DEFAULT_LEARNER = "q-learning"


def resolve(draft: Draft) -> Tabular:
    given, home = draft.given, draft.home
    named = catalogue.find(draft)
    assert named
    title, kind, neighbours = named
    usual = kind.defaults_for(given["domain"])
    zoo.translate(draft, usual, DEFAULT_LEARNER)
    take_defaults(draft, kind.__name__, usual)
    for key in kind.paths:
        if isinstance(names := given["domain"].get(key), str | Path | list):
            found = (files_named(str(name), home) for name in listed(names))
            given["domain"][key] = [str(path) for paths in found for path in paths]
    given["fitness"] = {key: loader.located(own, home) for key, own in given["fitness"].items()}
    if kind is Imported:
        episodic.take_defaults(draft)

    lifetime = draft.parse(Lifetime, "lifetime")
    learner = learner_of(draft, {"name": DEFAULT_LEARNER, **usual.get("learner", {})}, lifetime)
    lifetime = learner.fitting(lifetime)
    search = method_of(draft, EFFORT if learner.approximates else {})
    fitness = draft.parse(Fitness, "fitness")
    tasks, machines = _machines(kind, given, learner, search, home)
    with loader.importable(neighbours):
        _check_names(domain := draft.parse(kind, "domain"))
    if lifetime.averaged:
        _check_fit_for_returns(domain, fitness, tasks)
    own = term_names(machines) if tasks else domain.terms
    features = draft.parse(RewardSettings, "reward").features
    learner.check(reward := draft.reward([*own, *features]))
    learner = learner.model_copy(update={"shaping": learner.shaping or [False] if tasks else None})
    sections = {"learner": learner, "reward": reward, "fitness": fitness, "search": search}
    spec = draft.spec(title, domain=domain, lifetime=lifetime, **sections)
    enumerations = Enumerations(domain, neighbours, on_departure=reward.paid_on == "departure")
    if tasks:
        _check_fit_for_machines(reward, search)
        space = MachineSpace(tasks, machines, reward, learner)
        return Tabular(spec, space, MachineForm(), enumerations)
    if clashes := set(own) & {*learner.choices(), *features}:
        other = "a feature of history" if min(clashes) in features else "a learner setting"
        raise InputError(f"The term {min(clashes)!r} has the name of {other}. Rename it.")
    return Tabular(spec, Space([*own, *features], reward, learner), SumForm(), enumerations)


def _check_fit_for_returns(domain: Domain, fitness: Fitness, tasks: list[Machine]) -> None:
    refused = "lifetime.score = 'episodes'"
    for key in fitness.functions:
        raise InputError(
            f"fitness.{key} and {refused} both say what fitness is. Use lifetime.score = 'life'."
        )
    if len(tasks) > 1:
        raise InputError(
            f"{refused} would count several tasks unevenly. Use 'life' or 'test-episodes'."
        )
    if clash := set(TALLIED).intersection(domain.events):
        raise InputError(
            f"{refused} gives a column the name of the event {min(clash)!r}. Rename it."
        )


def _check_fit_for_machines(reward: RewardSettings, search: Method) -> None:
    if reward.paid_on == "departure":
        raise InputError("reward.paid_on is for terms of states, not for machines. Remove it.")
    if reward.features and search.needs_machines:
        raise InputError(f"search.method = {search.method!r} cannot search reward.features.")


def _machines(
    kind: type[Domain], given: dict[str, Any], learner: Learner, method: Method, home: Path
) -> tuple[list[Machine], list[Machine]]:
    """The tasks, if any, and what the agent learns from. Resolves their names in `given`."""
    needs = {
        f"learner.name = {learner.name!r}": learner.reads_machines,
        "learner.shaping": True in (learner.shaping or ()),
        f"search.method = {method.method!r}": method.needs_machines,
        "reward.machines": given["reward"].get("machines") is not None,
    }
    if given["domain"].get("tasks") is None:
        if kind.built_in_tasks and (any(needs.values()) or not hasattr(kind, "terms")):
            given["domain"]["tasks"] = list(kind.built_in_tasks)
        elif any(needs.values()):
            needy = next(key for key, needed in needs.items() if needed)
            raise InputError(f"{needy} needs reward machines. Name some in domain.tasks.")
    found: dict[str, list[Machine]] = {"tasks": [], "machines": []}
    for section, key in (("domain", "tasks"), ("reward", "machines")):
        if (names := given[section].get(key)) is not None:
            named = resolve_machines(f"{section}.{key}", names, kind.built_in_tasks, home)
            given[section][key], found[key] = [n for n, _ in named], [m for _, m in named]
    tasks, machines = found["tasks"], found["machines"] or found["tasks"]
    if tasks and len(machines) != len(tasks):
        raise InputError(
            f"reward.machines has {len(machines)} machines for {len(tasks)} tasks. Give one for "
            "each of domain.tasks."
        )
    return tasks, machines


def _check_names(domain: Domain) -> None:
    needed = ["actions"] if domain.tasks else ["actions", "terms", "fitness", "fitness_reward"]
    for declared in needed:
        if not hasattr(domain, declared):
            raise InputError(f"Domain {type(domain).__name__} does not declare `{declared}`.")
    terms = () if domain.tasks else domain.terms
    for declared in [*needed[:2], "events"] if domain.events else needed[:2]:
        names = getattr(domain, declared)
        ordered = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        if not ordered or not names or len(set(names)) < len(names):
            raise InputError(
                f"Domain {type(domain).__name__}: {declared} = {quote(names)} must be a list or "
                "tuple of different strings."
            )
    if clash := {*RESERVED, *product.EVENTS}.intersection([*terms, *domain.events]):
        raise InputError(
            f"Domain {type(domain).__name__} has a term or event {clash.pop()!r}, which is the "
            "name of a column in the results. Rename it."
        )
