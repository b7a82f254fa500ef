"""What the file `cpu.py` of a learner with networks or tiles provides."""

from collections.abc import Mapping
from typing import Any, ClassVar

from optreward.core.arrays import Arrays
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.numerics.kernels import Kernel
from optreward.simulators.dynamics import Spaces


class NetworkProgram:
    """One agent's mind, and the kernels that take an `AgentLife` and that mind."""

    be_born: ClassVar[Kernel]
    """It is called once, when every copy has started its first episode."""
    live: ClassVar[Kernel]
    """It also takes the most turns to work for, and gives whether life is over. A *turn* is an
    update if one is due, else a step of a test if one is due, and else a step of every copy."""

    mind: Any
    effort: int
    """Roughly the time of a step, in those of a tabular learner."""
    copies = 1
    """The copies of the environment in which it learns."""
    largest_first_value = 0.0
    """How far from 0 its settings put its values at birth."""

    def __init__(
        self, allocator: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
    ) -> None:
        raise NotImplementedError

    def policy(self) -> Arrays:
        """What a `Policy` acts by."""
        raise NotImplementedError
