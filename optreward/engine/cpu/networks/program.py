"""What a learner's file provides."""

from collections.abc import Mapping
from typing import Any, ClassVar

from optreward.core.arrays import Arrays
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.network_options import SCHEDULES
from optreward.numerics.kernels import Kernel
from optreward.simulators.dynamics import Spaces


class NetworkProgram:
    """One agent. Its kernels take a `Life` and its `mind`."""

    be_born: ClassVar[Kernel]
    learn: ClassVar[Kernel]
    """It also takes the most turns to work for, and gives whether learning is over. A *turn* is a
    step of every copy, or an update."""
    test: ClassVar[Kernel]
    """The same for the greedy episodes that follow."""

    mind: Any
    effort: int
    """Roughly the time of a step, in those of a tabular learner."""

    def __init__(
        self, new: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
    ) -> None:
        raise NotImplementedError

    def policy(self) -> Arrays:
        """What a `Policy` acts by."""
        raise NotImplementedError


def record(new: Allocator, dtype: Any, settings: Mapping[str, Any]) -> Any:
    """An array of one record, whose fields start as the settings of the same names, or as 0."""
    array = new(1, dtype)
    for key in settings.keys() & dtype.names:
        array[key] = settings[key]
    return array


def falls(settings: Mapping[str, Any]) -> dict[str, float]:
    """As `KEY_fall`, how far each setting with a linear schedule falls over a whole life."""
    return {
        f"{key}_fall": settings[key]
        for key, schedule in SCHEDULES.items()
        if key in settings and settings[schedule] == "linear"
    }
