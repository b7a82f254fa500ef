"""A tabular domain as dynamics, for the learners with networks or tiles.

A step's amounts are what the table of pay gives for it, and then the count of each event.
"""

from typing import Any, NoReturn, Self, TypeAlias

import numpy as np
from numba import carray
from numba.extending import register_jitable
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.core.errors import InputError
from optreward.domains.tables import TERMINAL, Tables
from optreward.engine.cpu.networks.life import Bits
from optreward.engine.packed_tables import as_simulated
from optreward.numerics.addresses import pointer
from optreward.numerics.kernels import Callback
from optreward.numerics.streams import uniform
from optreward.simulators.dynamics import (
    GOES_ON,
    PAUSED,
    RESET,
    SIGNATURE,
    STEP,
    TERMINATED,
    Spaces,
    offset_of,
)

_NUMBERS = "environment", "turns", "actions", "phases", "events", "first_scored_copy"
_PLACES_IN_ROW = "amounts_at", "state_at", "observation_at"
_ADDRESSES = (
    "phase_starts",
    "observation",
    "first_start",
    "start_state",
    "start_probability",
    "first_outcome",
    "probability",
    "successor",
    "kind",
    "event_counts",
    "pauses",
    "pay",
    "times",
)
HEADER = np.dtype([(name, "i8") for name in _NUMBERS + _PLACES_IN_ROW + _ADDRESSES])
"""What the copies share. The addresses are of arrays with 8-byte elements, as `Tables` has them."""

STATE = np.dtype(
    [
        ("state", "i8"),
        ("episodes", "i8"),
        ("kind", "i8"),  # of the last step
        ("reached", "i8"),  # by that step, even if another episode has begun
    ]
)

Header: TypeAlias = Any
Pointer: TypeAlias = Any


@register_jitable(forceinline=True)
def _whole(address: int, index: int) -> int:
    return int(carray(pointer(address, 8 * index), 1, np.int64)[0])


@register_jitable(forceinline=True)
def _real(address: int, index: int) -> float:
    return float(carray(pointer(address, 8 * index), 1, np.float64)[0])


@register_jitable(forceinline=True)
def _drawn(firsts: int, probabilities: int, group: int, uniform: float) -> int:
    """One of a group of starts or of outcomes, by their probabilities."""
    last: int = _whole(firsts, group + 1) - 1
    left = uniform
    for member in range(_whole(firsts, group), last):
        left -= _real(probabilities, member)
        if left < 0:
            return member
    return last


@register_jitable(forceinline=True)
def _reset(tables: Header, row: Pointer, key: Bits) -> None:
    state = carray(pointer(row, tables.state_at), 1, STATE)[0]
    starts = tables.environment * tables.turns + state.episodes % tables.turns
    start = _drawn(tables.first_start, tables.start_probability, starts, uniform(key, 0, 0))
    state.state = _whole(tables.start_state, start)
    state.episodes += 1


@register_jitable(forceinline=True)
def _step(tables: Header, row: Pointer, copy: int, drawn: float, clock: int) -> int:
    state = carray(pointer(row, tables.state_at), 1, STATE)[0]
    action = int(carray(row, 1, np.float64)[0])
    phase = tables.phases - 1
    while _whole(tables.phase_starts, phase) > clock:
        phase -= 1
    choice = (state.state * tables.phases + phase) * tables.actions + action
    outcome = _drawn(tables.first_outcome, tables.probability, choice, drawn)
    state.state = state.reached = _whole(tables.successor, outcome)
    state.kind = _whole(tables.kind, outcome)

    amounts = carray(pointer(row, tables.amounts_at), 1 + tables.events, np.float64)
    amounts[0] = _real(tables.pay, state.kind)
    for event in range(tables.events):
        amounts[1 + event] = _whole(tables.event_counts, state.kind * tables.events + event)
    if copy >= tables.first_scored_copy:
        carray(pointer(tables.times, 8 * state.kind), 1, np.int64)[0] += 1
    if state.state == TERMINAL:
        return TERMINATED
    return PAUSED if _whole(tables.pauses, state.kind) else GOES_ON


def _enter(
    request: int, copy: int, key: Bits, age: int, clock: int, shared: Pointer, row: Pointer
) -> int:
    tables = carray(shared, 1, HEADER)[0]
    status = GOES_ON
    if request == RESET:
        _reset(tables, row, key)
    elif request == STEP:
        status = _step(tables, row, copy, uniform(key, age, 1), clock)
    if status != TERMINATED:
        state = carray(pointer(row, tables.state_at), 1, STATE)[0].state
        observation = carray(pointer(row, tables.observation_at), 1, np.float32)
        observation[0] = _whole(tables.observation, state)
    return status


_ENTRY = Callback(_enter, SIGNATURE)


class SharedTables:
    """What the dynamics of all a domain's environments share."""

    def __init__(self, tables: Tables, scores_tests: bool) -> None:
        observations = max(map(len, tables.observations))
        kinds, events = tables.events.shape
        self.scores_tests = scores_tests
        self.spaces = Spaces(
            names=["observation"],
            ranges=np.array([[0.0, observations]]),
            actions=list(map(str, range(tables.actions))),
            categories=observations,
        )
        self.row = self.spaces.row(1 + events, STATE)
        self.numbers = {
            "turns": tables.turns,
            "actions": tables.actions,
            "phases": len(tables.phases),
            "events": events,
            "amounts_at": offset_of(self.row, "amounts"),
            "state_at": offset_of(self.row, "state"),
            "observation_at": offset_of(self.row, "observation"),
        }
        wholes = {
            "phase_starts": tables.phases,
            "observation": tables.observation,
            "first_start": tables.first_start,
            "start_state": tables.start_state,
            "first_outcome": tables.first_outcome,
            "successor": tables.successor,
            "kind": tables.kind,
            "event_counts": tables.events,
            "pauses": np.zeros(kinds) if tables.pauses is None else tables.pauses,
        }
        reals = {"start_probability": tables.start_probability, "probability": as_simulated(tables)}
        self.arrays: Arrays = {
            **{name: np.ascontiguousarray(array, np.int64) for name, array in wholes.items()},
            **{name: np.ascontiguousarray(array, np.float64) for name, array in reals.items()},
        }
        self._sites = tables.site
        self._first_observation = tables.first_observation

    def sites(self, environment: int) -> Integers:
        """The site of each of an environment's observations."""
        first, end = self._first_observation[environment : environment + 2]
        return np.array(self._sites[first:end], np.int64)


class TableDynamics:
    """One environment under one table of pay [kind]. It is its own session."""

    effort = 5
    opening = 0.0

    def __init__(self, tables: SharedTables, environment: int, pay: Floats) -> None:
        self.spaces = tables.spaces
        self.row = tables.row
        self.times = np.zeros(len(pay), np.int64)
        """The count of each kind of outcome, over the steps that fitness counts."""
        self._scores_tests = tables.scores_tests
        self._arrays = tables.arrays | {"pay": np.array(pay, float), "times": self.times}
        self._header = np.zeros(1, HEADER)
        self._header["environment"] = environment
        for name, number in tables.numbers.items():
            self._header[name] = number
        for name, array in self._arrays.items():
            self._header[name] = array.ctypes.data
        self.shared = self._header.ctypes.data
        self.address = 0

    def open(self, rows: NDArray[np.void], saved: Arrays | None) -> Self:
        self.address = _ENTRY.address
        self._header["first_scored_copy"] = len(rows) - 1 if self._scores_tests else 0
        self.times[:] = saved["times"] if saved else 0
        return self

    def saved(self) -> Arrays:
        return {"times": self.times}

    def explain(self, call: np.void) -> NoReturn:
        raise InputError("A step's reward is too large for a float. Use smaller values.")

    def close(self) -> None:
        pass
