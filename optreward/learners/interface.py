"""What a tabular learner provides."""

import functools
from typing import Any, ClassVar

from numpy.typing import NDArray
from pydantic import Field

from optreward.core.estimates import Floats, Integers
from optreward.core.kernels import Kernel
from optreward.core.settings import Choices, discover
from optreward.learners.lanes import LANES
from optreward.learners.world import World
from optreward.machines.wiring import Wiring
from optreward.rewards.settings import LearnerSettings


class Learner(LearnerSettings):
    """The kernel gets its settings in `Jobs.settings`, in the order declared, words as indices."""

    kernel: ClassVar[Kernel]
    """Called with (world, schedule, jobs, memory, results, allowance, actions, *lessons, *mind).

    It works on for about `allowance` steps and returns how many it took. `actions` is a tuple
    as long as the domain has actions, which makes that number a constant to the compiler.
    """

    lanes: ClassVar[int] = LANES
    """The agents that it is best given at a time."""
    reads_machines: ClassVar[bool] = False
    """Whether it needs more of the machines than their states and rewards."""

    shaping: Choices[bool] | None = Field(
        None, description="add automated shaping to a machine's reward", examples=[True]
    )

    def choices(self) -> dict[str, list[Any]]:
        """`shaping` comes last, and only where there are machines."""
        own = {key: values for key, values in super().choices().items() if key != "shaping"}
        return own | ({"shaping": self.shaping} if self.shaping else {})

    @classmethod
    def column_of(cls, key: str) -> int:
        return [name for name in cls.model_fields if name not in ("name", "shaping")].index(key)

    @classmethod
    def effort(cls, world: World, wiring: Wiring) -> int:
        """The time of a step with these machines, in plain tabular steps. It may refuse them."""
        return 2

    @classmethod
    def lessons(
        cls, world: World, wiring: Wiring, situation: Integers, pays: Floats
    ) -> tuple[Any, ...]:
        """What a learner that `reads_machines` needs of them."""
        raise NotImplementedError

    @staticmethod
    def mind(world: World, lanes: int, *lessons: Any) -> tuple[NDArray[Any], ...]:
        """The arrays in which the kernel keeps what one pack of so many agents has learned."""
        raise NotImplementedError


@functools.cache
def learners() -> dict[str, type[Learner]]:
    return discover("optreward.learners", Learner, "name")
