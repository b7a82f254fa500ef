"""What a tabular learner provides."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, get_args

from numpy.typing import NDArray
from pydantic import Field

from optreward.core.kernels import Kernel
from optreward.core.settings import Settings, discover
from optreward.learners.world import World
from optreward.rewards.axes import Scale


class Learner(Settings):
    """The spec's `[learner]` section.

    Every other field of a subclass is a list of choices, and a column of each candidate. The
    kernel gets those columns in `Jobs.settings`, in the order declared, words as their index.
    """

    kernel: ClassVar[Kernel]
    """Called with (world, schedule, jobs, memory, results, allowance, actions, *mind).

    It works on for about `allowance` steps and returns how many it took. `actions` is a tuple
    as long as the domain has actions, which makes that number a constant to the compiler.
    """

    scales: ClassVar[Mapping[str, Scale]] = {}
    """The settings that matter by ratio, not by difference. Each lies between 0 and 1."""

    name: str = Field("", description="the learning rule")

    @staticmethod
    def mind(world: World) -> tuple[NDArray[Any], ...]:
        """The arrays in which the kernel keeps what one pack of agents has learned."""
        raise NotImplementedError

    def choices(self) -> dict[str, list[Any]]:
        return {key: values for key, values in self if key != "name"}

    def words(self) -> dict[str, tuple[str, ...]]:
        """For each setting that is a word, all the words that it may be."""
        return {
            key: get_args(get_args(type(self).model_fields[key].annotation)[0])
            for key, values in self.choices().items()
            if isinstance(values[0], str)
        }


@functools.cache
def learners() -> dict[str, type[Learner]]:
    return discover("optreward.learners", Learner, "name")
