"""A simulator's machine code at work on one lifetime's rows."""

import functools
from typing import NoReturn

import numpy as np

from optreward.core.arrays import Arrays
from optreward.simulators.dynamics import CALL, FAILED, FUNCTION, Rows
from optreward.simulators.interpreted_simulator import METHOD_OF, InterpretedSimulator


class SimulatorSession:
    """All that changes is in the rows, so there is nothing to share, save or close."""

    shared = 0
    opening = 0.0

    def __init__(self, simulator: InterpretedSimulator, address: int, rows: Rows) -> None:
        self.simulator = simulator
        self.address = address
        self.rows = rows
        self._function = FUNCTION(address)
        self._first_row = rows.ctypes.data

    def ask(self, request: int, key: int, age: int) -> int:
        """Call the compiled function from Python, for the first row."""
        status: int = self._function(request, 0, key, age, 0, 0, self._first_row)
        if status == FAILED:
            self.explain(np.array([(request, 0, key, age)], CALL)[0])
        return status

    def saved(self) -> Arrays:
        return {}

    def explain(self, call: np.void) -> NoReturn:
        request, copy, key, age = call.item()
        rows = self.rows[copy : copy + 1].copy()
        rows["state"]["now"] = rows["state"]["before"]
        replay = functools.partial(self.simulator.interpret, rows, request, key, age)
        stop = int(rows["state"]["stream"][0])
        self.simulator.code.explain(stop, METHOD_OF[request], replay)

    def close(self) -> None:
        pass
