"""From a domain's tables to the worlds that its agents live in, and the words of its formulas."""

from collections.abc import Mapping, Sequence

import numpy as np

from optreward.core.arrays import Floats
from optreward.domains import Domain, product
from optreward.domains.tables import Tables
from optreward.engine.worlds.interface import Worlds
from optreward.engine.worlds.tabular import (
    OUTCOME_TIME,
    Crossing,
    MachineWorld,
    TabularWorld,
    plain_tables,
)
from optreward.formulas.vocabulary import Vocabulary, input_names
from optreward.kinds.forms.interface import TaskMachines
from optreward.machines.edges import Function
from optreward.machines.machine import Machine
from optreward.machines.wiring import Wiring, wire
from optreward.rewards.blueprint import Blueprint
from optreward.rewards.formula_space import FormulaSpace
from optreward.rewards.reward import MACHINE, TASK

MACHINE_INPUTS = [MACHINE.leaf, TASK.leaf]


def functions_of(machines: TaskMachines) -> tuple[Function, ...]:
    every = [*machines.tasks, *machines.given]
    return tuple(dict.fromkeys(function for machine in every for function in machine.functions))


def _labels(tables: Tables) -> list[str]:
    return sorted(set().union(*tables.labels))


def vocabulary_of(
    domain: Domain, variables: Sequence[str], lacking: Mapping[str, str], tasks: Tables | None
) -> Vocabulary:
    """With `tasks`, the machine's pay stands in place of the terms, and labels count as events."""
    terms = MACHINE_INPUTS if tasks else domain.terms
    events = list(domain.events)
    if tasks:
        events += [f"label_{label}" for label in _labels(tasks)]
    names = input_names({"term": terms, "event": events, "variable": variables})
    return Vocabulary(names, len(terms), lacking, events=len(events))


def input_values(tables: Tables, functions: Sequence[Function] | None) -> Floats:
    """[input, kind] in the order of `vocabulary_of`, and then the same for the state left.

    What a machine pays is 0 here, since that also depends on the machine's state.
    """
    if functions is None:
        return tables.inputs()
    labels = _labels(tables)
    are_true = np.array([[label in held for label in labels] for held in tables.labels], float)
    of_step = np.hstack([np.zeros((len(are_true), len(MACHINE_INPUTS))), tables.events, are_true])
    columns = [of_step, tables.measured[:, len(functions) :]]
    if tables.left.size:
        columns += [np.zeros(of_step.shape), tables.left]
    return np.ascontiguousarray(np.hstack(columns).T)


def for_formulas(
    tables: Tables, space: FormulaSpace, functions: Sequence[Function] | None, by_state: Floats
) -> Tables:
    """With just the kinds of outcome that the space's formulas can tell apart.

    `by_state` has each [state, variable], and is needed only if they read the state left.
    """
    variables = space.formulas.vocabulary.of_state
    read = space.inputs_read()
    first = tables.features.shape[1] + tables.events.shape[1]
    measured = [True] * len(functions or ()) + [name in read for name in variables]
    places = (first + np.flatnonzero(measured)).tolist()
    if functions is None:
        merged = tables.telling_apart(places)
    else:
        merged = tables.telling_apart(places, keeps_labels=True)
    if read_before := space.inputs_read_before():
        is_read = [name in read_before for name in variables]
        return merged.telling_origins(np.where(is_read, by_state, 0.0))
    return merged


def without_machines(tables: Tables, inputs: Sequence[str], values: Floats) -> Worlds:
    return Worlds(TabularWorld(tables, inputs, values))


def with_machines(
    tables: Tables,
    inputs: Sequence[str],
    values: Floats,
    machines: TaskMachines,
    blueprint: Blueprint | None,
) -> Worlds:
    def wired(wanted: Sequence[Machine]) -> Wiring:
        product.check_size(tables, sum(len(machine.states) for machine in wanted))
        return wire(wanted, tables.labels, tables.measured, functions_of(machines))

    tasks = wired(machines.tasks)
    of_tasks = MachineWorld(product.cross(tables, tasks, tasks), inputs, values)
    usual = of_tasks
    if machines.given != machines.tasks:
        usual = MachineWorld(product.cross(tables, tasks, wired(machines.given)), inputs, values)
    if blueprint is None:
        return Worlds(usual, of_tasks)
    rooms = zip(machines.tasks, blueprint.rooms, strict=True)
    pairs = sum(len(task.states) * room for task, room in rooms)
    product.check_size(tables, pairs, sum(blueprint.rooms))
    crossing = Crossing(plain_tables(tables), tasks, inputs, values)
    return Worlds(usual, of_tasks, crossing, making=OUTCOME_TIME * len(of_tasks.tables.kind))
