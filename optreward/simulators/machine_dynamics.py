"""Any dynamics that give labels, with tasks and with the machines that the agent learns from.

It is to a stepped domain what `domains/product.py` is to a tabular one. A row begins with the
domain's row, whose `action` and `state` it shares. Its `amounts` begin with the domain's terms and
events, and go on as `Places` says.
"""

import ctypes
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from optreward.compiler.python_copy import Fields
from optreward.core.arrays import Arrays
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.settings import MAX_VALUE
from optreward.machines.edges import Function
from optreward.machines.label_bits import bits_of, clauses_of
from optreward.machines.machine import Machine
from optreward.machines.wiring import TASK_EVENTS, functions_of, numbered, state_names
from optreward.numerics.addresses import address_of
from optreward.simulators import machine_step
from optreward.simulators.dynamics import MAX_NUMBERS, Dynamics, Rows, Spaces, offset_of

TASK_PAY = "task_pay"
COUNTED = (*TASK_EVENTS, TASK_PAY)
"""The amounts that directly follow the domain's, and are reported as its events are."""

FUNCTION_EFFORT = 2000  # that of calling Python on a step
MAX_CATEGORIES = 2**24  # A row holds an observation in float32.

_MEASURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_MEND = "Use fewer or smaller machines."


class Places(NamedTuple):
    """The place in a row's amounts of each of these, or of the first of a run of them."""

    task_finished: int
    task_failed: int
    task_pay: int
    machine_pay: int
    """What is written on the edge that the agent's machine took."""
    labels: int
    """For each of some letters, 1 if it holds."""
    edges: int
    """For each of the agent's edges, what its term is multiplied by."""
    left: int
    """For each state of the agent's machines, 1 if the step left it."""
    reached: int
    """For each, 1 if the step reached it and the agent's return goes on."""
    end: int


def places_for(domain: Dynamics, letters: int, edges: int = 0, states: int = 0) -> Places:
    """The places up to the first edge's are the same whatever machines the agent has."""
    (domain_amounts,) = domain.row["amounts"].shape
    return Places(
        *itertools.accumulate([domain_amounts, 1, 1, 1, 1, letters, edges, states, states])
    )


class _MachineTables:
    """Some machines, in the arrays that the compiled step reads."""

    def __init__(self, machines: Sequence[Machine], functions: Sequence[Function]) -> None:
        self.wiring = wiring = numbered(machines)
        first_clause, self.clauses = clauses_of(machines, wiring)
        self.initial = wiring.initial.astype(np.int64)
        self.states = np.zeros(wiring.states, machine_step.STATE)
        self.states["first_clause"] = first_clause
        self.states["task"] = wiring.task
        self.states["number"] = wiring.number
        self.edges = np.zeros(len(wiring.values), machine_step.EDGE)
        self.edges["value"] = wiring.values
        self.edges["function"] = [
            functions.index(edge.reward) if callable(edge.reward) else machine_step.NO_FUNCTION
            for machine in machines
            for edge in machine.edges
        ]

    def write_into(self, header: NDArray[np.void]) -> None:
        header["states"] = self.wiring.states
        header["edges"] = len(self.edges)
        header["state_table"] = self.states.ctypes.data
        header["edge_table"] = self.edges.ctypes.data
        header["clause_table"] = self.clauses.ctypes.data
        header["initial"] = self.initial.ctypes.data


class MachineDynamics:
    """Episodes take the `tasks` in turn. The agent sees the state of its own `machines`.

    Args:
        domain: dynamics whose rows may hold the bits of a step's labels, as `state.labels`.
        letters: the labels that get an amount of their own.
        label_sources: for more labels, the place of the domain's amount that is above 0 whenever
            that letter holds.
    """

    def __init__(
        self,
        domain: Dynamics,
        tasks: Sequence[Machine],
        machines: Sequence[Machine],
        letters: Sequence[str] = (),
        label_sources: Mapping[str, int] = {},
    ) -> None:
        self.domain = domain
        self.functions = functions_of([*tasks, *machines])
        self.tasks = _MachineTables(tasks, self.functions)
        self.agent = _MachineTables(machines, self.functions)
        self.label_of_column = np.array([bits_of(letter) for letter in letters], np.int64)
        self.label_of_amount = np.zeros(domain.row["amounts"].shape, np.int64)
        for letter, column in label_sources.items():
            self.label_of_amount[column] |= bits_of(letter)
        self.spaces = _with_states(domain.spaces, state_names(machines))
        self.wiring = wiring = self.agent.wiring
        self.places = places_for(domain, len(letters), len(wiring.values), wiring.states)
        self.row = _row_after(domain.row, self.places.end, len(self.spaces.names))
        self.effort = domain.effort + 5 + self.places.end // 2
        if self.functions:
            self.effort += FUNCTION_EFFORT

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (MachineDynamics,), cloudpickle.dumps(vars(self))

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))

    def open(self, rows: Rows, saved: Arrays | None) -> "MachineSession":
        return MachineSession(self, rows, saved)


def _with_states(spaces: Spaces, states: Sequence[str]) -> Spaces:
    if spaces.categories:
        categories = spaces.categories * len(states)
        refuse_past(MAX_CATEGORIES, categories, "The observations times the machine states", _MEND)
        ranges = np.array([[0.0, categories]])
        return replace(
            spaces, ranges=ranges, categories=categories, first_category=0, without_machine=spaces
        )
    names = [*spaces.names, *states]
    refuse_past(
        MAX_NUMBERS, len(names), "The numbers of an observation, with machine states", _MEND
    )
    ranges = np.vstack([spaces.ranges, np.tile([0.0, 1.0], (len(states), 1))])
    return replace(spaces, names=names, ranges=ranges, without_machine=spaces)


def _row_after(domain_row: Any, amounts: int, numbers: int) -> np.dtype[Any]:
    renamed = {"amounts": "domain_amounts", "observation": "domain_observation"}
    fields = [(renamed.get(name, name), domain_row[name]) for name in domain_row.names]
    fields.append(("progress", machine_step.PROGRESS))
    fields.append(("amounts", np.dtype(("f8", (amounts,)))))
    fields.append(("observation", np.dtype(("f4", (numbers,)))))
    return np.dtype(fields, align=True)


class MachineSession:
    def __init__(self, dynamics: MachineDynamics, rows: Rows, saved: Arrays | None) -> None:
        self.dynamics = dynamics
        self.rows = rows
        domain_rows = np.ndarray(len(rows), dynamics.domain.row, rows, strides=rows.strides)
        self.domain = dynamics.domain.open(domain_rows, saved)
        self._error: BaseException | None = None
        self._measure_callback = _MEASURE(self._measure)
        self._header = self._made_header()
        self.address = machine_step.ENTRY.address
        self.shared = self._header.ctypes.data
        self.opening = self.domain.opening

    def _made_header(self) -> NDArray[np.void]:
        dynamics = self.dynamics
        spaces = dynamics.domain.spaces
        header = np.zeros(1, machine_step.HEADER)
        dynamics.tasks.write_into(header["tasks"])
        dynamics.agent.write_into(header["agent"])
        header["turns"] = len(dynamics.tasks.initial)
        for name, place in dynamics.places._asdict().items():
            header["columns"][name] = place
        header["label_of_column"] = dynamics.label_of_column.ctypes.data
        header["measure"] = address_of(self._measure_callback)
        header["domain"] = self.domain.address
        header["domain_shared"] = self.domain.shared
        header["domain_amounts"] = len(dynamics.label_of_amount)
        header["domain_numbers"] = len(spaces.names)
        header["has_categories"] = spaces.categories > 0
        header["first_category"] = spaces.first_category
        header["label_of_amount"] = dynamics.label_of_amount.ctypes.data
        if "labels" in (dynamics.row["state"].names or ()):
            header["domain_labels_at"] = offset_of(dynamics.row, "state", "labels")
        for name in ("domain_amounts", "domain_observation", "progress", "amounts", "observation"):
            header[f"{name}_at"] = offset_of(dynamics.row, name)
        return header

    def _transition(self, row: Rows) -> tuple[Any, Any, Any]:
        """What an edge's function is given: a simulator's states, or else the observations."""
        spaces = self.dynamics.domain.spaces
        action = spaces.action(row["action"][0].copy())
        if row.dtype["state"].names:
            states = row["state"]
            return Fields("state", states["before"]), action, Fields("state", states["now"])
        before = row["observation"][0, : len(spaces.names)]  # It is yet to be replaced.
        after = row["domain_observation"][0]
        if spaces.categories:
            category = int(before[0]) // self.dynamics.wiring.states
            return category + spaces.first_category, action, int(after[0])
        return before, action, after

    def _measure(self, copy: int, number: int) -> int:
        """Call an edge's function for the compiled step. A failure leaves NaN, to be explained."""
        function = self.dynamics.functions[number]
        try:
            amount = float(function(*self._transition(self.rows[copy : copy + 1].copy())))
            if not abs(amount) <= MAX_VALUE:
                raise ValueError(f"it gave {amount}, which must be finite and within {MAX_VALUE:g}")
        except BaseException as error:  # It cannot pass through compiled code.
            self._error = self._error or _blamed(function, error)
            amount = math.nan
        self.rows["progress"]["measured"][copy] = amount
        return 0

    def saved(self) -> Arrays | None:
        saved = self.domain.saved()
        self.opening = self.domain.opening
        return saved

    def explain(self, call: np.void) -> NoReturn:
        if self._error is not None:
            raise self._error
        self.domain.explain(call)

    def close(self) -> None:
        self.domain.close()


def _blamed(function: Function, error: BaseException) -> BaseException:
    if not isinstance(error, Exception):
        return error
    name = quote(getattr(function, "__name__", function))
    cause = str(error).rstrip(".")
    return InputError(f"The function {name} of an edge raised {type(error).__name__}: {cause}.")
