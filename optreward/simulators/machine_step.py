"""The compiled step of a domain with tasks. It is compiled once, for all domains and machines.

After the domain's own step, the task's machine and the agent's each take their first edge whose
formula the labels match. Only the task gives fitness and ends the episode. If the agent's machine
ends and the episode does not, the status is `PAUSED`, and that machine starts again.

Every reward on the edges, with any shaping, is then a weighted sum of the row's amounts, whose
places are the `COLUMNS`. Shaping needs those of the state left and the state reached. No state is
reached where the agent's return ends.
"""

from typing import Any, TypeAlias

import numpy as np
from numba import types

from optreward.compiler.memory import array_at, record_at
from optreward.core.arrays import Floats
from optreward.machines.label_bits import CLAUSE
from optreward.numerics.addresses import call
from optreward.numerics.kernels import Callback, compact
from optreward.simulators.dynamics import (
    DRAW,
    FAILED,
    GOES_ON,
    PAUSED,
    RESET,
    SIGNATURE,
    TERMINATED,
)

NO_FUNCTION = -1

COLUMNS = np.dtype(
    [
        ("task_finished", "i8"),
        ("task_failed", "i8"),
        ("task_pay", "i8"),
        ("machine_pay", "i8"),  # what is written on the agent's edge
        # The first of each of these runs:
        ("labels", "i8"),
        ("edges", "i8"),
        ("left", "i8"),
        ("reached", "i8"),
        ("end", "i8"),
    ]
)
"""The places in a row's amounts of all that follows the domain's terms and events."""
STATE = np.dtype([("first_clause", "i8"), ("task", "i8"), ("number", "i8")])
EDGE = np.dtype([("value", "f8"), ("function", "i8")])
MACHINES = np.dtype(
    [
        ("states", "i8"),
        ("edges", "i8"),
        # The addresses of arrays:
        ("state_table", "i8"),
        ("edge_table", "i8"),
        ("clause_table", "i8"),
        ("initial", "i8"),  # [task]
    ]
)
HEADER = np.dtype(
    [
        ("tasks", MACHINES),
        ("agent", MACHINES),
        ("turns", "i8"),
        ("columns", COLUMNS),
        ("label_of_column", "i8"),  # the address of the bit behind each column of labels
        ("measure", "i8"),  # the address of what calls an edge's function
        ("domain", "i8"),  # the address of its function
        ("domain_shared", "i8"),
        ("domain_amounts", "i8"),
        ("domain_numbers", "i8"),  # of an observation
        ("has_categories", "i8"),
        ("first_category", "i8"),
        ("label_of_amount", "i8"),  # the address of the bits that each amount above 0 sets
        # Bytes of a row:
        ("domain_labels_at", "i8"),  # 0 if the domain keeps none there
        ("domain_amounts_at", "i8"),
        ("domain_observation_at", "i8"),
        ("progress_at", "i8"),
        ("amounts_at", "i8"),
        ("observation_at", "i8"),
    ]
)
"""What all the copies of a lifetime share."""
PROGRESS = np.dtype(
    [
        ("episodes", "i8"),
        ("task_state", "i8"),
        ("agent_state", "i8"),
        ("task", "i8"),  # from 1
        ("machine_state", "i8"),  # the agent's, as its machine numbers it
        ("labels", "i8"),  # the bits of the last step's
        ("measured", "f8"),  # what an edge's function last gave
    ]
)
"""Where one copy's machines stand."""

Record: TypeAlias = Any
"""One record of a dtype above, whose fields are read by name."""
Address = int


@compact
def _state(machines: Record, number: int) -> Record:
    return array_at(machines["state_table"], 0, machines["states"], STATE)[number]


@compact
def _initial(machines: Record, task: int) -> int:
    return int(array_at(machines["initial"], 0, task + 1, np.int64)[task])


@compact
def _edge(machines: Record, number: int) -> Record:
    return array_at(machines["edge_table"], 0, machines["edges"], EDGE)[number]


@compact
def _first_match(machines: Record, state: int, labels: int) -> Record:
    at = _state(machines, state)["first_clause"]
    while True:
        clause = array_at(machines["clause_table"], 0, at + 1, CLAUSE)[at]
        if labels & clause["needed"] == clause["needed"] and labels & clause["barred"] == 0:
            return clause
        at += 1


@compact
def _labels(header: Record, row: Address) -> int:
    count = header["domain_amounts"]
    amounts = array_at(row, header["domain_amounts_at"], count, np.float64)
    label_of_amount = array_at(header["label_of_amount"], 0, count, np.int64)
    labels = 0
    if header["domain_labels_at"]:
        labels = array_at(row, header["domain_labels_at"], 1, np.int64)[0]
    for at in range(count):
        if amounts[at] > 0:
            labels |= label_of_amount[at]
    return labels


@compact
def _amount(header: Record, progress: Record, edge: Record, copy: int) -> float:
    """What an edge's term is multiplied by. It is NaN if the edge's function failed."""
    if edge["function"] == NO_FUNCTION:
        return 1.0
    call(header["measure"], (copy, edge["function"]))
    return float(progress["measured"])


@compact
def _begin_amounts(header: Record, row: Address, labels: int, amounts: Floats) -> None:
    """Fill in the amounts of the domain and of the labels, and 0 for all others."""
    columns = header["columns"]
    for at in range(len(amounts)):
        amounts[at] = 0
    of_domain = array_at(row, header["domain_amounts_at"], header["domain_amounts"], np.float64)
    for at in range(len(of_domain)):
        amounts[at] = of_domain[at]
    bits = array_at(header["label_of_column"], 0, columns["edges"] - columns["labels"], np.int64)
    for at in range(len(bits)):
        amounts[columns["labels"] + at] = (labels & bits[at]) != 0


@compact
def _advance(header: Record, progress: Record, row: Address, copy: int, status: int) -> int:
    """Move both machines after the domain's step, fill the row's amounts, and give the status."""
    tasks = header["tasks"]
    agent = header["agent"]
    columns = header["columns"]
    labels = _labels(header, row)
    progress["labels"] = labels
    amounts = array_at(row, header["amounts_at"], columns["end"], np.float64)
    _begin_amounts(header, row, labels, amounts)

    of_task = _first_match(tasks, progress["task_state"], labels)
    task_ends = of_task["target"] == tasks["states"]
    if of_task["edge"] < tasks["edges"]:
        edge = _edge(tasks, of_task["edge"])
        amounts[columns["task_finished"]] = task_ends
        amounts[columns["task_pay"]] = edge["value"] * _amount(header, progress, edge, copy)
    else:
        amounts[columns["task_failed"]] = 1

    left = progress["agent_state"]
    of_agent = _first_match(agent, left, labels)
    amounts[columns["left"] + left] = 1
    if of_agent["edge"] < agent["edges"]:
        edge = _edge(agent, of_agent["edge"])
        amount = _amount(header, progress, edge, copy)
        amounts[columns["edges"] + of_agent["edge"]] = amount
        amounts[columns["machine_pay"]] = edge["value"] * amount

    if task_ends or status == TERMINATED:
        return TERMINATED
    progress["task_state"] = of_task["target"]
    if of_agent["target"] == agent["states"]:
        progress["agent_state"] = _initial(agent, _state(agent, left)["task"])
        return PAUSED if status == GOES_ON else TERMINATED
    progress["agent_state"] = of_agent["target"]
    amounts[columns["reached"] + of_agent["target"]] = 1
    return status


@compact
def _observe(header: Record, progress: Record, row: Address) -> None:
    """A category o becomes o * states + u. Other observations gain the state u, one-hot."""
    states = header["agent"]["states"]
    state = progress["agent_state"]
    progress["task"] = _state(header["agent"], state)["task"] + 1
    progress["machine_state"] = _state(header["agent"], state)["number"]

    count = header["domain_numbers"]
    seen = array_at(row, header["domain_observation_at"], count, np.float32)
    observation = array_at(row, header["observation_at"], count + states, np.float32)
    if header["has_categories"]:
        observation[0] = (seen[0] - header["first_category"]) * states + state
        return
    for at in range(count):
        observation[at] = seen[at]
    for at in range(states):
        observation[count + at] = at == state


def _enter(
    request: int,
    copy: int,
    key: np.uint64,
    age: int,
    clock: int,
    shared: types.voidptr,
    row_pointer: types.voidptr,
) -> int:
    header = record_at(shared, 0, HEADER)
    row = np.int64(array_at(row_pointer, 0, 1, np.uint8).ctypes.data)
    progress = record_at(row, header["progress_at"], PROGRESS)
    arguments = request, copy, key, age, clock, header["domain_shared"], row
    status: int = call(header["domain"], arguments)
    if status == FAILED or request == DRAW:
        return status
    if request == RESET:
        task = progress["episodes"] % header["turns"]
        progress["episodes"] += 1
        progress["task_state"] = _initial(header["tasks"], task)
        progress["agent_state"] = _initial(header["agent"], task)
    else:
        status = _advance(header, progress, row, copy, status)
    _observe(header, progress, row)
    return status


ENTRY = Callback(_enter, SIGNATURE)
