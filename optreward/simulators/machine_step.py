"""The compiled step of a domain with tasks. It is compiled once, for all domains and machines.

After the domain's own step, the task's machine and the agent's each take their first edge whose
formula the labels match. Only the task gives fitness and ends the episode. If the agent's machine
ends and the episode does not, the status is `PAUSED`, and that machine starts again.

    shaping = gamma * potential[state reached] - potential[state left]

The potential is 0 wherever the agent's return ends.
"""

from typing import Any, TypeAlias

import numpy as np
from numba import types

from optreward.compiler.memory import array_at, record_at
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

FINISHED, FAILED_TASK, TASK_PAY, SHAPING = range(4)
"""The last amounts of a row. They follow those of the agent's edges, and then the domain's."""

NO_FUNCTION = -1

STATE = np.dtype(
    [("first_clause", "i8"), ("task", "i8"), ("number", "i8"), ("potential", "f8")],
)
"""One state of some machines. One more, after the last, stands for having ended."""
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
        ("gamma", "f8"),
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
    return array_at(machines["state_table"], 0, machines["states"] + 1, STATE)[number]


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
def _advance(header: Record, progress: Record, row: Address, copy: int, status: int) -> int:
    """Move both machines after the domain's step, fill the row's amounts, and give the status."""
    tasks = header["tasks"]
    agent = header["agent"]
    edges = agent["edges"]
    count = header["domain_amounts"]
    amounts = array_at(row, header["amounts_at"], edges + count + SHAPING + 1, np.float64)
    domain_amounts = array_at(row, header["domain_amounts_at"], count, np.float64)
    for at in range(len(amounts)):
        amounts[at] = 0
    for at in range(count):
        amounts[edges + at] = domain_amounts[at]
    last = edges + count

    progress["labels"] = _labels(header, row)
    judged = _first_match(tasks, progress["task_state"], progress["labels"])
    if judged["edge"] == tasks["edges"]:
        amounts[last + FAILED_TASK] = 1
    else:
        edge = _edge(tasks, judged["edge"])
        amounts[last + FINISHED] = judged["target"] == tasks["states"]
        amounts[last + TASK_PAY] = edge["value"] * _amount(header, progress, edge, copy)
    learned = _first_match(agent, progress["agent_state"], progress["labels"])
    if learned["edge"] < edges:
        amounts[learned["edge"]] = _amount(header, progress, _edge(agent, learned["edge"]), copy)

    left = _state(agent, progress["agent_state"])
    if status == TERMINATED or judged["target"] == tasks["states"]:
        amounts[last + SHAPING] = -left["potential"]
        return TERMINATED
    reached = _state(agent, learned["target"])
    amounts[last + SHAPING] = header["gamma"] * reached["potential"] - left["potential"]
    progress["task_state"] = judged["target"]
    if learned["target"] < agent["states"]:
        progress["agent_state"] = learned["target"]
        return status
    progress["agent_state"] = _initial(agent, left["task"])
    return PAUSED if status == GOES_ON else TERMINATED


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
