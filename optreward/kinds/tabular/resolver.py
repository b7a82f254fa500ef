"""Checking the sections of a tabular spec."""

from pathlib import Path

from optreward.core.errors import InputError, quote
from optreward.core.settings import listed
from optreward.core.texts import files_named
from optreward.domains import Domain
from optreward.domains.fitness import Fitness
from optreward.domains.lifetime import Lifetime
from optreward.interop.imported_domain import Imported
from optreward.kinds import episodic, task_machines, zoo
from optreward.kinds.forms.machines import MachineForm
from optreward.kinds.forms.sums import SumForm
from optreward.kinds.interface import method_of
from optreward.kinds.learner_specs import EFFORT, RESERVED, learner_of, take_defaults
from optreward.kinds.tabular import catalogue
from optreward.kinds.tabular.enumerations import Enumerations
from optreward.kinds.tabular.experiment import Tabular
from optreward.machines.wiring import TASK_EVENTS, term_names
from optreward.rewards.machine_space import MachineSpace
from optreward.rewards.settings import RewardSettings
from optreward.rewards.space import Space
from optreward.simulators.histories import TALLIED
from optreward.spec.drafts import Draft
from optreward.usercode import loader

DEFAULT_LEARNER = "q-learning"


def resolve(draft: Draft) -> Tabular:
    named = catalogue.find(draft)
    assert named
    title, kind, neighbours = named
    usual = kind.defaults_for(draft.given["domain"])
    zoo.translate(draft, usual, DEFAULT_LEARNER)
    take_defaults(draft, kind.__name__, usual)
    _locate_files(draft, kind)
    if kind is Imported:
        episodic.take_defaults(draft)

    lifetime = draft.parse(Lifetime, "lifetime")
    learner = learner_of(draft, {"name": DEFAULT_LEARNER, **usual.get("learner", {})}, lifetime)
    lifetime = learner.fitting(lifetime)
    search = method_of(draft, EFFORT if learner.approximates else {})
    fitness = draft.parse(Fitness, "fitness")
    needy_key = task_machines.key_that_needs_machines(draft, learner, search)
    has_terms = hasattr(kind, "terms")
    machines = task_machines.machines_of(draft, kind.built_in_tasks, has_terms, needy_key)
    with loader.importable(neighbours):
        domain = draft.parse(kind, "domain")
        _check_names(domain)
    fitness.check_score(lifetime)
    if lifetime.averaged:
        _check_events_for_returns(domain)

    terms = term_names(machines.given) if machines else domain.terms
    features = draft.parse(RewardSettings, "reward").features
    reward = draft.reward([*terms, *features])
    learner.check(reward)
    shaping = (learner.shaping or [False]) if machines else None
    learner = learner.model_copy(update={"shaping": shaping})
    spec = draft.spec(
        title,
        domain=domain,
        lifetime=lifetime,
        learner=learner,
        reward=reward,
        fitness=fitness,
        search=search,
    )
    enumerations = Enumerations(domain, neighbours, on_departure=reward.paid_on == "departure")
    if machines:
        task_machines.check_fit(machines, reward, search, lifetime)
        space = MachineSpace(machines.tasks, machines.given, reward, learner)
        return Tabular(spec, space, MachineForm(), enumerations)
    clashes = set(terms) & {*learner.choices(), *features}
    if clashes:
        other = "a feature of history" if min(clashes) in features else "a learner setting"
        raise InputError(f"The term {min(clashes)!r} has the name of {other}. Rename it.")
    return Tabular(spec, Space([*terms, *features], reward, learner), SumForm(), enumerations)


def _locate_files(draft: Draft, kind: type[Domain]) -> None:
    """Give the draft the whole paths of the domain's files, and of a fitness function's."""
    given = draft.given
    for key in kind.paths:
        names = given["domain"].get(key)
        if isinstance(names, str | Path | list):
            found = [files_named(str(name), draft.home) for name in listed(names)]
            given["domain"][key] = [str(path) for paths in found for path in paths]
    given["fitness"] = {
        key: loader.located(value, draft.home) for key, value in given["fitness"].items()
    }


def _check_events_for_returns(domain: Domain) -> None:
    clashes = set(TALLIED).intersection(domain.events)
    if clashes:
        raise InputError(
            f"lifetime.score = 'episodes' gives a column the name of the event {min(clashes)!r}. "
            "Rename it."
        )


def _check_names(domain: Domain) -> None:
    needed = ["actions"] if domain.tasks else ["actions", "terms", "fitness", "fitness_reward"]
    for declared in needed:
        if not hasattr(domain, declared):
            raise InputError(f"Domain {type(domain).__name__} does not declare `{declared}`.")
    terms = () if domain.tasks else domain.terms
    lists_of_names = ["actions"] if domain.tasks else ["actions", "terms"]
    if domain.events:
        lists_of_names.append("events")
    for declared in lists_of_names:
        names = getattr(domain, declared)
        ordered = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        if not ordered or not names or len(set(names)) < len(names):
            raise InputError(
                f"Domain {type(domain).__name__}: {declared} = {quote(names)} must be a list or "
                "tuple of different strings."
            )
    clashes = {*RESERVED, *TASK_EVENTS}.intersection([*terms, *domain.events])
    if clashes:
        raise InputError(
            f"Domain {type(domain).__name__} has a term or event {min(clashes)!r}, which is the "
            "name of a column in the results. Rename it."
        )
