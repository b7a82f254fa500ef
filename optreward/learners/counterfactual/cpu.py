"""The columns of values that CRM, QRM and HRM learn. `counterfactual.py` has their kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.core.errors import refuse_past
from optreward.engine.cpu.tables.epsilon_greedy import AGENTS
from optreward.engine.cpu.tables.program import MAX_VALUES, TableProgram
from optreward.engine.packed_tables import PackedTables
from optreward.learners.counterfactual.kernel import PLACES, MachineArrays, live
from optreward.machines.wiring import Wiring
from optreward.numerics.kernels import Kernel, aligned_zeros
from optreward.numerics.vectors import WIDTH

BONUS = 1.0  # to an option, for taking its edge


class CrmProgram(TableProgram):
    kernel = Kernel(live)
    lanes = WIDTH

    @classmethod
    def columns(cls, wiring: Wiring) -> tuple[Integers, Integers, Floats, Integers]:
        """Each one's state; by situation, what follows it and its bonus; the first options."""
        follows = np.where(wiring.after < wiring.states, wiring.after, -1)
        return np.arange(wiring.states), follows, np.zeros(follows.shape), np.zeros(0, np.int64)

    def effort(self, tables: PackedTables, wiring: Wiring | None) -> int:
        assert wiring
        columns = len(self.columns(wiring)[0])
        values = (tables.rows - 1) // wiring.states * tables.actions * columns
        refuse_past(MAX_VALUES, values, "The values of one agent", "Use fewer or smaller machines.")
        return 6 + columns // 4

    def of_machines(
        self, tables: PackedTables, wiring: Wiring, situation: Integers, pays: Floats
    ) -> tuple[MachineArrays]:
        states, follows, bonus, first_option = self.columns(wiring)
        padding = [(0, 0), (0, -len(states) % WIDTH)]
        width = len(states) + padding[1][1]
        with np.errstate(over="ignore"):
            pay = np.pad((pays[:, :, states] + bonus).astype(np.float32), [(0, 0), *padding])
        follows = np.pad(np.where(follows < 0, width, follows), padding, constant_values=width)
        sizes = wiring.states, len(states), width, (tables.rows - 1) // wiring.states
        arrays = pay.ravel(), follows.astype(np.int32).ravel(), situation, first_option
        return (MachineArrays(*arrays, *sizes),)

    def mind(
        self, tables: PackedTables, lanes: int, settings: NDArray[np.void], *extras: Any
    ) -> Any:
        (own,) = extras
        size = lanes * own.cells * own.width
        return (
            aligned_zeros(1, AGENTS),
            aligned_zeros(1, PLACES),
            aligned_zeros(own.width + 1, np.float32),
            aligned_zeros(size * bool(len(own.first_option)), np.float32),
            aligned_zeros(size * tables.actions, np.float32),
        )


class HrmProgram(CrmProgram):
    @classmethod
    def columns(cls, wiring: Wiring) -> tuple[Integers, Integers, Floats, Integers]:
        """A state with no such edge gets one option, which has the machine's reward alone."""
        edges = np.flatnonzero((wiring.source != wiring.target) & (wiring.source < wiring.states))
        idle = np.setdiff1d(np.arange(wiring.states), wiring.source[edges])
        states, edges = (
            np.append(wiring.source[edges], idle),
            np.append(edges, np.full(len(idle), -1)),
        )
        order = states.argsort(kind="stable")
        states, edges = states[order], edges[order]
        follows = np.where(wiring.after[:, states] == states, np.arange(len(states)), -1)
        bonus = BONUS * (wiring.edge[:, states] == edges)
        return states, follows, bonus, states.searchsorted(np.arange(wiring.states + 1))
