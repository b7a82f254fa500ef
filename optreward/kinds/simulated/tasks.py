"""Giving a stepped domain tasks: its labels, its worlds, and what is likely a slip."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from optreward.core.arrays import Floats
from optreward.core.errors import InputError
from optreward.engine.worlds.interface import Worlds
from optreward.engine.worlds.stepped_machines import SteppedTasks
from optreward.kinds.forms.interface import TaskMachines
from optreward.kinds.simulated.settings import Gymnasium
from optreward.kinds.simulated.stepped_domain import Labelling, SteppedDomain
from optreward.machines.conditions import Labels, parse_formula
from optreward.machines.label_bits import LETTERS
from optreward.machines.machine import Machine
from optreward.machines.wiring import functions_of
from optreward.simulators import label_trial
from optreward.simulators.interface import Simulator
from optreward.simulators.machine_dynamics import TASK_PAY
from optreward.usercode.user_functions import UserFunction


def with_tasks(stepped: SteppedDomain, machines: TaskMachines) -> SteppedDomain:
    """The same, whose fitness is what the tasks pay. A simulator must be `labelled` already."""
    every = [*machines.tasks, *machines.given]
    if any(machine.letters for machine in every):
        _require_labels(stepped)
    declared = LETTERS.intersection(meanings_of(stepped))
    letters = declared.union(*(task.letters for task in machines.tasks))
    sources = _sources(stepped)
    met = functools.cache(functools.partial(label_trial.labels_met, stepped.dynamics, sources))
    functions = [
        UserFunction(f"edge function {number}", function)
        for number, function in enumerate(functions_of(every), 1)
    ]
    return replace(
        stepped,
        fitness={TASK_PAY: 1},
        functions=[*stepped.functions, *functions],
        labelling=Labelling(sorted(letters), declared, sources, met),
    )


def _require_labels(stepped: SteppedDomain) -> None:
    domain = stepped.domain
    if isinstance(domain, Gymnasium) and not domain.labels:
        raise InputError(
            "Reward machines read labels. Say which number of a step stands behind each letter, "
            'as in domain.labels = { g = "terminated" }.'
        )
    if isinstance(domain, Simulator) and type(domain).labels is Simulator.labels:
        raise InputError(
            f"Reward machines read labels, and Simulator {type(domain).__name__} gives none. Add a "
            'method labels(self, state) that returns the letters that hold, as in "kd".'
        )


def meanings_of(stepped: SteppedDomain) -> Mapping[str, str]:
    """What each letter stands for."""
    domain = stepped.domain
    if isinstance(domain, Gymnasium):
        return domain.labels or {}
    assert isinstance(domain, Simulator)
    return domain.label_meanings


def _sources(stepped: SteppedDomain) -> dict[str, int]:
    if not isinstance(stepped.domain, Gymnasium):
        return {}
    amounts = [*stepped.terms, *stepped.events]
    return {letter: amounts.index(name) for letter, name in meanings_of(stepped).items()}


def worlds_of(stepped: SteppedDomain, machines: TaskMachines, worth: Floats) -> Worlds:
    assert stepped.labelling
    with_machines = SteppedTasks(
        domain=stepped.dynamics,
        tasks=machines.tasks,
        letters=stepped.labelling.letters,
        label_sources=stepped.labelling.sources,
        worth=worth,
        paths=stepped.inputs(),
    )
    of_tasks = with_machines(machines.tasks)
    usual = of_tasks if machines.given == machines.tasks else with_machines(machines.given)
    return Worlds(usual, of_tasks, with_machines)


def likely_label_sets(met: set[Labels], letters: Labels, machines: TaskMachines) -> set[Labels]:
    """The sets that a trial `met`, no label, each other letter alone, and what formulas need."""
    likely: set[Labels] = met | {frozenset()}
    for machine in [*machines.tasks, *machines.given]:
        letters |= machine.letters
        for edge in machine.edges:
            for needed, barred in parse_formula(edge.formula).clauses:
                if not any(needed <= labels and not barred & labels for labels in likely):
                    likely.add(needed)
    never_met = letters.difference(*likely)
    return likely | {frozenset(letter) for letter in never_met}


def faults_of(
    machine: Machine, labelling: Labelling, met: set[Labels], likely: set[Labels]
) -> Iterator[str]:
    unknown = sorted(machine.letters.difference(labelling.declared, *met))
    if unknown:
        known = ", ".join(sorted(labelling.declared.union(*met))) or "none"
        yield (
            f"the labels {', '.join(unknown)} never held in {label_trial.STEPS:,} steps at random, "
            f"and the domain does not declare them. It gives {known}. If they are only rare, "
            "list them in a simulator's label_meanings."
        )
    yield from machine.faults(likely)
