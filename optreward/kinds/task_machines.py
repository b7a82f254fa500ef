"""The machines that a spec names, in a domain of any kind."""

import logging
from collections.abc import Callable, Iterable, Mapping

from optreward.core.errors import InputError
from optreward.domains.lifetime import Lifetime
from optreward.engine.learner import Learner
from optreward.kinds.forms.interface import TaskMachines
from optreward.machines.machine import Machine
from optreward.machines.sources import resolve_machines
from optreward.rewards.settings import RewardSettings
from optreward.searches.interface import Method
from optreward.spec.drafts import Draft
from optreward.spec.spec import Spec


def key_that_needs_machines(draft: Draft, learner: Learner, method: Method) -> str | None:
    needs = {
        f"learner.name = {learner.name!r}": learner.reads_machines,
        "learner.shaping": True in (learner.shaping or ()),
        f"search.method = {method.method!r}": method.needs_machines,
        "reward.machines": draft.given["reward"].get("machines") is not None,
    }
    return next((key for key, is_needy in needs.items() if is_needy), None)


def machines_of(
    draft: Draft, built_in: Mapping[str, Machine], has_terms: bool, needy_key: str | None
) -> TaskMachines | None:
    """The tasks, if any, and what the agent learns from. Resolves their names in the draft.

    A spec that names no tasks gets all the `built_in` ones, if it has no terms or a needy key.
    """
    domain = draft.given["domain"]
    if domain.get("tasks") is None:
        if built_in and (needy_key or not has_terms):
            domain["tasks"] = list(built_in)
        elif needy_key:
            raise InputError(f"{needy_key} needs reward machines. Name some in domain.tasks.")
        else:
            return None
    tasks = _resolved(draft, "domain", "tasks", built_in)
    given = tasks
    if draft.given["reward"].get("machines") is not None:
        given = _resolved(draft, "reward", "machines", built_in) or tasks
    if len(given) != len(tasks):
        raise InputError(
            f"reward.machines has {len(given)} machines for {len(tasks)} tasks. Give one for "
            "each of domain.tasks."
        )
    return TaskMachines(tasks, given) if tasks else None


def _resolved(
    draft: Draft, section: str, key: str, built_in: Mapping[str, Machine]
) -> list[Machine]:
    named = resolve_machines(f"{section}.{key}", draft.given[section][key], built_in, draft.home)
    draft.given[section][key] = [name for name, _ in named]
    return [machine for _, machine in named]


def check_fit(
    machines: TaskMachines, reward: RewardSettings, search: Method, lifetime: Lifetime
) -> None:
    """Refuse the keys that cannot go with machines."""
    if reward.paid_on == "departure":
        raise InputError("reward.paid_on is for terms of states, not for machines. Remove it.")
    if reward.features and search.needs_machines:
        raise InputError(f"search.method = {search.method!r} cannot search reward.features.")
    if lifetime.averaged and len(machines.tasks) > 1:
        raise InputError(
            "lifetime.score = 'episodes' would count several tasks unevenly. Use 'life' or "
            "'test-episodes'."
        )


def warn_of_faults(
    spec: Spec, machines: TaskMachines, faults_of: Callable[[Machine], Iterable[str]]
) -> None:
    """Name each machine as the spec does, with each of its likely slips."""
    tasks = spec.sections["domain"].tasks
    named = list(zip(tasks, machines.tasks, strict=True))
    named += zip(spec.sections["reward"].machines or (), machines.given, strict=False)
    for number, (name, machine) in enumerate(named):
        if "\n" in str(name):  # It was given in full.
            name = f"Machine {number % len(tasks) + 1}"
        for fault in faults_of(machine):
            logging.getLogger(__name__).warning("%s: %s", name, fault)
