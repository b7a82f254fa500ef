"""What the lanes need of each learner: a kernel, and the arrays in which its agents learn."""

from typing import Any, ClassVar

import numpy as np

from optreward.core.arrays import Arrays
from optreward.domains.tables import Tables
from optreward.engine.cpu.tables.layouts import LANES, Actions, Table
from optreward.engine.interface import Batch
from optreward.engine.learner import Learner
from optreward.engine.packed_tables import PackedTables
from optreward.numerics.kernels import Kernel, aligned_zeros

MAX_VALUES = 4_000_000  # in one agent's table


class TableProgram:
    """One learner in one domain. Making it may refuse the domain."""

    kernel: ClassVar[Kernel]
    """A function of (arrays, allowance) that calls `loop.live` with the learner's steps."""
    lanes: ClassVar[int] = LANES
    """The candidates that it is best given at a time."""

    def __init__(self, learner: Learner, tables: Tables, packed: PackedTables) -> None:
        self.learner = learner
        self.tables = tables
        self.packed = packed

    def effort(self) -> int:
        """The time of a step, in those of Q-learning without machines."""
        raise NotImplementedError

    def new_agents(self, batch: Batch, lane_count: int) -> Any:
        """A named tuple with all that the learner's steps need, for a pack of so many lanes.

        A batch that stops keeps the tuple's arrays and records, except for those marked `Rebuilt`.
        """
        raise NotImplementedError

    def results(self, agents: Any) -> Arrays:
        """Any results [job, ...] that the learner adds, once all lives have ended."""
        return {}

    @property
    def actions(self) -> Actions:
        return (0,) * self.packed.actions

    def new_table(self, lane_count: int) -> Table:
        """Zeros, in the shape that `Pack.row` and `Pack.entry` index."""
        return aligned_zeros(lane_count * self.packed.rows * self.packed.row_size, np.float32)
