"""What the CPU's back end needs of each learner: a kernel, and the arrays that it takes."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.domains.tables import Tables
from optreward.engine.cpu.tables.lanes import LANES
from optreward.engine.packed_tables import PackedTables
from optreward.machines.wiring import Wiring
from optreward.numerics.kernels import Kernel

MAX_VALUES = 4_000_000  # in one agent's table


class TableProgram:
    kernel: ClassVar[Kernel]
    """Called with (allowance, life, history, actions, *of_domain, *of_machines, *mind).

    It works on for about `allowance` steps and returns how many it took. `actions` is a tuple
    as long as the domain has actions, which makes that number a constant to the compiler.
    """
    lanes: ClassVar[int] = LANES
    """The agents that it is best given at a time."""
    unrolls: ClassVar[bool] = True
    """If not, `actions` is empty, and one compilation serves all domains."""

    def __init__(self, learner: Any) -> None:
        self.learner = learner

    def effort(self, tables: PackedTables, wiring: Wiring | None) -> int:
        """The time of a step, in those of Q-learning without machines."""
        return 2 if wiring else 1

    def of_domain(self, tables: Tables) -> tuple[Any, ...]:
        """What else the kernel needs of a domain. It may refuse the domain."""
        return ()

    def of_machines(
        self, tables: PackedTables, wiring: Wiring, situation: Integers, pays: Floats
    ) -> tuple[Any, ...]:
        """What the kernel needs of the machines, if the learner `reads_machines`."""
        raise NotImplementedError

    def mind(
        self, tables: PackedTables, lanes: int, settings: NDArray[np.void], *extras: Any
    ) -> Any:
        """The arrays, or tuples of them, that keep what a pack of so many agents has learned."""
        raise NotImplementedError
