"""From a source, with changes, to a checked spec."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from optreward.api.sections import DEFAULT_LEARNER, Top, check_sections, choose, kind_named, parse
from optreward.api.sources import ECOLOGY, SECTIONS, Source, assign, dotted, read
from optreward.core import user_code
from optreward.core.errors import InputError, quote, suggest
from optreward.core.estimates import COLUMNS, Floats
from optreward.core.settings import Settings, listed, plain
from optreward.core.texts import files_named
from optreward.domains import Domain, catalogue, product
from optreward.domains.fitness import Fitness
from optreward.domains.lifetime import Lifetime
from optreward.ecology import defaults
from optreward.ecology import learners as ecology_learners
from optreward.ecology.settings import Ecology, Evolution
from optreward.learners.interface import Learner, learners
from optreward.machines.machine import Machine
from optreward.machines.naming import resolve_machines
from optreward.machines.wiring import term_names
from optreward.rewards.baselines import fitness_based
from optreward.rewards.machine_space import MachineSpace
from optreward.rewards.settings import LearnerSettings, RewardSettings
from optreward.rewards.space import Space
from optreward.searches.interface import Method, methods

DEFAULT_METHOD = "exhaustive"
UNSET = "unset"
EXTENSIBLE = ("search.budget", "evolution.steps", "evolution.replicates")
"""The keys in which a run may differ from the one that its folder holds."""

_RESERVED = {
    "candidate",
    "lifetime",
    "pace",
    "environment",
    "step",
    "fitness",
    "rank",
    *("merit", "merit_low", "merit_high"),
    *COLUMNS,
    *product.EVENTS,
}


@dataclass(frozen=True)
class Spec:
    title: str
    top: Top
    domain: Domain | Ecology
    learner: LearnerSettings
    reward: RewardSettings
    search: Method
    space: Space
    home: Path = field(default=Path(), kw_only=True)
    """The folder at which its paths started."""
    unset: Sequence[str] = field(default=(), kw_only=True)
    """The keys that were given as None, which a file has no value for."""

    @property
    def fitness_based(self) -> Floats:
        """The reward that `evaluate` scores by default."""
        return fitness_based(self.domain.fitness_reward, self.space.terms)

    def sections(self) -> dict[str, Settings]:
        own = {name: getattr(self, name) for name in SECTIONS if hasattr(self, name)}
        return {"": self.top, **own}

    def resolved(self) -> dict[str, Any]:
        """Every key with its value, in the shape of a spec file."""
        dumps = {name: each.model_dump(mode="json") for name, each in self.sections().items()}
        return {**dumps.pop(""), **dumps}

    def python_only(self) -> list[str]:
        """The keys whose values no file can hold."""
        return [
            f"{name}.{key}"
            for name, section in self.sections().items()
            for key, value in section
            if any(
                callable(own) or (isinstance(own, Machine) and own.functions)
                for own in listed(value)
            )
        ]

    def identity(self) -> dict[str, Any]:
        return {key: v for key, v in dotted(self.resolved()).items() if key not in EXTENSIBLE}


@dataclass(frozen=True)
class TabularSpec(Spec):
    domain: Domain
    learner: Learner
    lifetime: Lifetime
    fitness: Fitness
    neighbours: user_code.Neighbours | None
    """What a user's domain may import."""

    def with_shift(self) -> "TabularSpec":
        """The same spec, in which a candidate can also have a constant added to its reward."""
        shifts = self.learner.reward_shift or [0.0]
        learner = self.learner.model_copy(update={"reward_shift": shifts})
        return replace(self, learner=learner, space=_space(self.space.terms, self.reward, learner))


@dataclass(frozen=True)
class MachineSpec(TabularSpec):
    space: MachineSpace

    @property
    def fitness_based(self) -> Floats:
        return self.space.written


@dataclass(frozen=True)
class EcologySpec(Spec):
    domain: Ecology
    learner: ecology_learners.Learner
    evolution: Evolution


def resolve(source: Source, settings: Mapping[str, Any] | None = None) -> TabularSpec | EcologySpec:
    """Read a spec and apply `settings`, which map keys such as "learner.alpha" to values."""
    title, given, home = read(source)
    by_term, changes = {}, dotted(settings)
    unset = [*listed(given.pop(UNSET, [])), *listed(plain(changes.pop(UNSET, [])))]
    for key, value in (dict.fromkeys(map(str, unset)) | changes).items():
        if key.startswith(("reward.values.", "reward.bounds.")):
            by_term[key] = value
        else:
            assign(given, key, plain(value))
    check_sections(given)
    top = Top.parse("", {key: given[key] for key in given if key not in SECTIONS})
    sections = {part: given.get(part, {}) for part in SECTIONS}
    name, known = sections["domain"].get("name"), [*catalogue.built_in(), ECOLOGY]
    if not isinstance(name, str):
        raise InputError(f"domain.name must name a domain. {suggest(name, known)}")
    if name != ECOLOGY and not catalogue.knows(name):
        mend = suggest(name, [*known, *catalogue.OTHERS])
        raise InputError(f"Unknown domain.name {quote(name)}. {mend}")
    title = title or name.rpartition(":")[2]
    nothing = [key for key, value in dotted(sections).items() if str(value).lower() == "none"]
    spec = (_ecology if name == ECOLOGY else _tabular)(title, top, sections, by_term, home)
    resolved = dotted(spec.resolved())
    return replace(spec, home=home, unset=[key for key in nothing if resolved[key] is None])


def _tabular(
    title: str, top: Top, given: dict[str, Any], by_term: dict[str, Any], home: Path
) -> TabularSpec:
    name = given["domain"]["name"]
    if given["evolution"]:
        raise InputError(
            f"[evolution] is for the ecology, but domain.name is {quote(name)}. Use [lifetime]."
        )
    name = given["domain"]["name"] = catalogue.located(name, home)
    kind, neighbours = catalogue.find(name)
    usual: dict[str, Any] = {part: {} for part in SECTIONS} | {**kind.defaults_for(given["domain"])}
    for part in usual.keys() - SECTIONS:
        mend = suggest(part, SECTIONS)
        raise InputError(f"{kind.__name__}.defaults has no section {quote(part)}. {mend}")
    merged = {part: {**usual[part], **given[part]} for part in SECTIONS}
    for key in kind.paths:
        if isinstance(names := merged["domain"].get(key), str | Path | list):
            merged["domain"][key] = [
                str(p) for name in listed(names) for p in files_named(str(name), home)
            ]
    lifetime = parse(Lifetime, "lifetime", merged["lifetime"])
    learner = _learner(usual["learner"], given["learner"], lifetime)
    method = choose(methods(), "search", "method", DEFAULT_METHOD, merged["search"])
    named = {key: user_code.located(each, home) for key, each in merged["fitness"].items()}
    fitness = parse(Fitness, "fitness", named)
    tasks, machines = _machines(kind, merged, learner, method, home)
    domain = parse(kind, "domain", merged["domain"])
    _check_names(domain)
    own = term_names(machines) if tasks else domain.terms
    features = parse(RewardSettings, "reward", merged["reward"]).features
    reward = _reward(terms := [*own, *features], merged["reward"], by_term)
    learner.check(reward)
    learner = learner.model_copy(update={"shaping": learner.shaping or [False] if tasks else None})
    tabular = lifetime, fitness, neighbours
    if tasks:
        if reward.paid_on == "departure":
            raise InputError("reward.paid_on is for terms of states, not for machines. Remove it.")
        if learner.reward_shift:
            raise InputError(
                "learner.reward_shift is not for machines, whose edges can pay a constant "
                "themselves. Remove it."
            )
        if features and method.needs_machines:
            raise InputError(f"search.method = {method.method!r} cannot search reward.features.")
        edges = MachineSpace(tasks, machines, reward, learner)
        return MachineSpec(title, top, domain, learner, reward, method, edges, *tabular)
    for clash in set(own) & {*learner.choices(), *features}:
        other = "a feature of history" if clash in features else "a learner setting"
        raise InputError(f"The term {clash!r} has the name of {other}. Rename it.")
    space = _space(terms, reward, learner)
    return TabularSpec(title, top, domain, learner, reward, method, space, *tabular)


def _learner(usual: Mapping[str, Any], given: dict[str, Any], lifetime: Lifetime) -> Learner:
    """A domain's `usual` settings are for its own learner, and for others that have them all."""
    own = usual.get("name", DEFAULT_LEARNER)
    kind = kind_named(learners(), "learner", "name", given.get("name", own))
    if kind is not learners().get(own) and not usual.keys() <= kind.model_fields.keys():
        usual = {}
    settings = {key: value for key, value in usual.items() if key != "name"}
    return parse(kind, "learner", kind.defaults(lifetime) | settings | given)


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


def _ecology(
    title: str, top: Top, given: dict[str, Any], by_term: dict[str, Any], home: Path
) -> EcologySpec:
    if given["lifetime"]:
        raise InputError("The ecology has no [lifetime]. Use [evolution], as in evolution.steps.")
    if given["fitness"]:
        raise InputError("The ecology has no [fitness]. Choose one with domain.fitness.")
    if isinstance(earlier := given["domain"].get("founders_from"), str | Path):
        given["domain"]["founders_from"] = str((home / Path(earlier).expanduser()).resolve())
    ecology = parse(Ecology, "domain", given["domain"])
    kinds = ecology_learners.LEARNERS
    learner = choose(kinds, "learner", "name", DEFAULT_LEARNER, given["learner"])
    evolution = parse(Evolution, "evolution", given["evolution"])
    for key in ("paid_on", "machines", "features", "delayed"):
        if given["reward"].get(key) not in (None, RewardSettings.model_fields[key].default):
            raise InputError(f"reward.{key} is only for tabular domains. Remove it.")
    reward = defaults.reward_defaults(ecology, "values" in given["reward"])
    merged = {"reward": reward | given["reward"], "search": defaults.SEARCH | given["search"]}
    method = choose(methods(), "search", "method", DEFAULT_METHOD, merged["search"])
    if method.needs_machines:
        raise InputError(f"search.method = {method.method!r} is only for tabular domains.")
    settings = _reward(ecology.terms, merged["reward"], by_term)
    space = _space(ecology.terms, settings, learner)
    return EcologySpec(title, top, ecology, learner, settings, method, space, evolution)


def _reward(terms: Sequence[str], given: dict[str, Any], by_term: dict[str, Any]) -> RewardSettings:
    for key, value in by_term.items():  # One term's list leaves the other terms' as they were.
        _, table, term = key.split(".", 2)
        lists = given.get(table, RewardSettings.model_fields[table].default)
        lists = lists if isinstance(lists, dict) else dict.fromkeys(terms, lists)
        given[table] = {**lists, term: value}
    return parse(RewardSettings, "reward", given)


def _space(terms: Sequence[str], reward: RewardSettings, learner: LearnerSettings) -> Space:
    return Space(terms, reward, learner.choices(), learner.words(), learner.scales)


def _check_names(domain: Domain) -> None:
    for declared in ("actions", *("terms", "fitness", "fitness_reward") * (not domain.tasks)):
        if not hasattr(domain, declared):
            raise InputError(f"Domain {type(domain).__name__} does not declare `{declared}`.")
    terms = () if domain.tasks else domain.terms
    for declared in ("actions", *["terms"] * (not domain.tasks), *["events"] * bool(domain.events)):
        names = getattr(domain, declared)
        ordered = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        if not ordered or not names or len(set(names)) < len(names):
            raise InputError(
                f"Domain {type(domain).__name__}: {declared} = {quote(names)} must be a list or "
                "tuple of different strings."
            )
    if clash := _RESERVED.intersection([*terms, *domain.events]):
        raise InputError(
            f"Domain {type(domain).__name__} has a term or event {clash.pop()!r}, which is the "
            "name of a column in the results. Rename it."
        )
