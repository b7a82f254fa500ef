"""What a tabular learner provides."""

import functools
from typing import Any, ClassVar

from numpy.typing import NDArray

from optreward.core.kernels import Kernel
from optreward.core.settings import discover
from optreward.learners.world import World
from optreward.rewards.settings import LearnerSettings


class Learner(LearnerSettings):
    """The kernel gets its settings in `Jobs.settings`, in the order declared, words as indices."""

    kernel: ClassVar[Kernel]
    """Called with (world, schedule, jobs, memory, results, allowance, actions, *mind).

    It works on for about `allowance` steps and returns how many it took. `actions` is a tuple
    as long as the domain has actions, which makes that number a constant to the compiler.
    """

    @staticmethod
    def mind(world: World) -> tuple[NDArray[Any], ...]:
        """The arrays in which the kernel keeps what one pack of agents has learned."""
        raise NotImplementedError


@functools.cache
def learners() -> dict[str, type[Learner]]:
    return discover("optreward.learners", Learner, "name")
