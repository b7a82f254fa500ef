"""What a pack of these learners keeps. A *cell* is an observation of the domain alone."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Integers
from optreward.engine.cpu.tables.layouts import (
    Actions,
    Float32Lanes,
    Int32Lanes,
    Int64Lanes,
    Rebuilt,
    Table,
)
from optreward.learners.q_learning.action_values import LaneSettings
from optreward.numerics.kernels import inlined


class Positions:
    """The record of where each lane is in its cells and its machine."""

    cell: Int64Lanes
    machine_state: Int64Lanes
    column: Int64Lanes  # the one that acts; `NONE` between two options
    action: Int32Lanes

    # Places in Q.
    row: Int32Lanes  # of the present cell
    row_left: Int32Lanes
    acting: Int32Lanes  # the first action of that column, in the cell left

    # Of the step just taken, if there is a history. All but the last are the acting column's.
    pay: Float32Lanes
    q_taken: Float32Lanes
    q_best: Float32Lanes
    next_value: Float32Lanes
    formula_pay: Float32Lanes

    # Of the option under way.
    origin: Int64Lanes  # its place in the controller, in the cell where it began
    option_return: Float32Lanes
    discount: Float32Lanes


class MachineArrays(NamedTuple):
    pay: NDArray[np.float32]  # [candidate, situation, width], flat
    follows: NDArray[np.int32]  # [situation, width], flat; `width` where no column does
    situation: Integers  # [kind]
    first_option: Integers  # [machine state + 1]; empty without options
    states: int
    columns: int
    width: int  # the columns, padded to whole vectors
    cells: int  # the most in one environment


class MachineAgents(NamedTuple):
    actions: Actions
    machines: Rebuilt[MachineArrays]
    settings: LaneSettings
    positions: Positions
    next_values: Rebuilt[NDArray[np.float32]]  # [column] for one lane at a time, and then a 0
    controller: Table  # [lane, cell, width]; empty without options
    q: Table  # [lane, cell, action, width]


@inlined
def has_options(agents: MachineAgents) -> bool:
    return len(agents.controller) > 0


@inlined
def controller_row(agents: MachineAgents, lane: int, cell: int) -> int:
    return (lane * agents.machines.cells + cell) * agents.machines.width


@inlined
def q_row(agents: MachineAgents, lane: int, cell: int) -> int:
    return int(controller_row(agents, lane, cell) * len(agents.actions))


@inlined
def down_column(agents: MachineAgents, first: int) -> slice:
    """The places in Q of each action's value in one column, from that of the first action's."""
    width = agents.machines.width
    return slice(first, first + len(agents.actions) * width, width)
