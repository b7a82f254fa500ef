"""A tabular domain as dynamics, for the learners with networks or tiles."""

from typing import Any, NoReturn

import numpy as np
from numba import carray
from numba.extending import register_jitable
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats
from optreward.core.errors import InputError
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import TERMINAL, Tables
from optreward.engine.packed_tables import as_simulated
from optreward.numerics.addresses import pointer
from optreward.numerics.kernels import Callback
from optreward.numerics.streams import uniform
from optreward.simulators import dynamics
from optreward.simulators.dynamics import DRAW, GOES_ON, PAUSED, RESET, TERMINATED, Spaces

_SIZES = (
    *("environment", "turns", "actions", "phases", "events"),
    *("scored_from", "state_at", "observation_at"),  # a step, and two places in a row
)
_ARRAYS = (
    *("phase_starts", "observation", "first_start", "start_state", "start_probability"),
    *("first_outcome", "probability", "successor", "kind", "counts", "pauses", "paid", "times"),
)
HEADER = np.dtype([(name, "i8") for name in (*_SIZES, *_ARRAYS)])
"""What the dynamics share: some sizes, and the addresses of arrays with 8-byte elements."""
STATE = np.dtype([(name, "i8") for name in ("state", "episodes", "kind")])


@register_jitable
def _whole(address: int, at: int) -> Any:
    return carray(pointer(address, 8 * at), 1, np.int64)[0]


@register_jitable
def _real(address: int, at: int) -> Any:
    return carray(pointer(address, 8 * at), 1, np.float64)[0]


@register_jitable
def _drawn(firsts: int, chances: int, number: int, left: float) -> Any:
    """One of a numbered run of things, by their chances."""
    at, last = _whole(firsts, number), _whole(firsts, number + 1) - 1
    while at < last and (left := left - _real(chances, at)) >= 0:
        at += 1
    return at


def _enter(request: int, copy: int, luck: Any, age: int, clock: int, shared: Any, row: Any) -> int:
    """A step's amounts are what it pays, and then the count of each event."""
    tables, status = carray(shared, 1, HEADER)[0], GOES_ON
    own = carray(pointer(row, tables.state_at), 1, STATE)[0]
    if request == DRAW:
        return status
    if request == RESET:
        starts = tables.environment * tables.turns + own.episodes % tables.turns
        start = _drawn(tables.first_start, tables.start_probability, starts, uniform(luck, 0, 0))
        own.state, own.episodes = _whole(tables.start_state, start), own.episodes + 1
    else:
        phase, numbers = tables.phases - 1, carray(row, 2 + tables.events, np.float64)
        while _whole(tables.phase_starts, phase) > clock:
            phase -= 1
        choice = (own.state * tables.phases + phase) * tables.actions + int(numbers[0])
        outcome = _drawn(tables.first_outcome, tables.probability, choice, uniform(luck, age, 1))
        own.state, own.kind = _whole(tables.successor, outcome), _whole(tables.kind, outcome)
        numbers[1] = _real(tables.paid, own.kind)
        for event in range(tables.events):
            numbers[2 + event] = _whole(tables.counts, own.kind * tables.events + event)
        carray(pointer(tables.times, 8 * own.kind), 1, np.int64)[0] += clock >= tables.scored_from
        if own.state == TERMINAL:
            return TERMINATED
        status = PAUSED if _whole(tables.pauses, own.kind) else status
    seen = carray(pointer(row, tables.observation_at), 1, np.float32)
    seen[0] = _whole(tables.observation, own.state)
    return status


_ENTRY = Callback(_enter, dynamics.SIGNATURE)


class _Environment:
    """One of a domain's, under one reward. It is both the dynamics and their session."""

    effort, opening = 5, 0.0

    def __init__(self, backend: "TableDynamics", environment: int, paid: Floats) -> None:
        self.spaces, self.row = backend.spaces, backend.row
        self.times = np.zeros(len(paid), np.int64)
        self._arrays = backend.arrays | {"paid": np.array(paid, float), "times": self.times}
        header = backend.sizes | {name: own.ctypes.data for name, own in self._arrays.items()}
        header["environment"] = environment
        self._header = np.array([header[name] for name in HEADER.names or ()], np.int64)
        self.shared, self.address = self._header.ctypes.data, 0

    def open(self, rows: NDArray[np.void], saved: Arrays | None) -> "_Environment":
        self.address, self.times[:] = _ENTRY.address, saved["times"] if saved else 0
        return self

    def saved(self) -> Arrays:
        return {"times": self.times}

    def explain(self, call: np.void) -> NoReturn:
        raise InputError("A step's reward is too large for a float. Use smaller values.")

    def close(self) -> None:
        pass


class TableDynamics:
    """What the dynamics of all a domain's environments share."""

    def __init__(self, tables: Tables, lifetime: Lifetime) -> None:
        seen, events = max(map(len, tables.observations)), tables.events.shape[1]
        actions = list(map(str, range(tables.actions)))
        self.spaces = Spaces(["observation"], np.array([[0.0, seen]]), actions, categories=seen)
        self.row = self.spaces.row(1 + events, STATE)
        self.sizes = {f"{name}_at": field[1] for name, field in (self.row.fields or {}).items()}
        self.sizes |= {"turns": tables.turns, "actions": tables.actions, "events": events}
        self.sizes["phases"] = len(tables.phases)
        self.sizes["scored_from"] = lifetime.steps if lifetime.final_tests else 0
        arrays = {name: getattr(tables, name, None) for name in _ARRAYS[:-2]}
        arrays |= {"phase_starts": tables.phases, "counts": tables.events}
        arrays["probability"] = as_simulated(tables)
        arrays["pauses"] = np.zeros(len(tables.events)) if tables.pauses is None else tables.pauses
        self.arrays = {
            name: np.ascontiguousarray(own, float if "probability" in name else np.int64)
            for name, own in arrays.items()
        }

    def of(self, environment: int, paid: Floats) -> _Environment:
        return _Environment(self, environment, paid)
