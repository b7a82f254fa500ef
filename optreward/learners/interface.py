"""What a tabular learner provides."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from optreward.core.estimates import Floats, Integers
from optreward.core.kernels import Kernel
from optreward.core.settings import Choices, Value, discover
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables
from optreward.learners.lanes import LANES
from optreward.learners.world import World
from optreward.machines.wiring import Wiring
from optreward.rewards.settings import LearnerSettings, RewardSettings

MAX_VALUES = 4_000_000  # in one agent's table

_OF_REWARD = ("reward_shift", "shaping")


class Learner(LearnerSettings):
    kernel: ClassVar[Kernel]
    """Called with (allowance, life, diary, actions, *briefing, *lessons, *mind).

    It works on for about `allowance` steps and returns how many it took. `actions` is a tuple
    as long as the domain has actions, which makes that number a constant to the compiler.
    """

    lanes: ClassVar[int] = LANES
    """The agents that it is best given at a time."""
    unrolls: ClassVar[bool] = True
    """If not, `actions` is empty, and one compilation serves all domains."""
    reads_machines: ClassVar[bool] = False
    """Whether it needs more of the machines than their states and rewards."""
    adapts_reward: ClassVar[bool] = False
    """Whether it fills `Results.moved`. It always gets a diary."""
    fixed: ClassVar[Mapping[str, float]] = {}
    """The settings of a shared kernel that are no choice for this learner."""

    reward_shift: Choices[Value] | None = Field(
        None,
        description="A constant that is added to the reward of every step.",
        examples=[[0, -0.1]],
    )
    shaping: Choices[bool] | None = Field(
        None,
        description="Add potential-based shaping to what a reward machine pays.",
        examples=[True],
    )

    def choices(self) -> dict[str, list[Any]]:
        """The settings that change the reward come last, and only if they are set."""
        own = {key: values for key, values in super().choices().items() if key not in _OF_REWARD}
        return own | {key: getattr(self, key) for key in _OF_REWARD if getattr(self, key)}

    def records(self, columns: Floats) -> NDArray[np.void]:
        """Candidates' settings as the kernel reads them: by name, with words as their numbers."""
        named = dict(zip(self.choices(), columns.T, strict=False)) | dict(self.fixed)
        records = np.zeros(len(columns), [(key, float) for key in sorted({*named, *_OF_REWARD})])
        for key, values in named.items():
            records[key] = values
        return records

    @classmethod
    def defaults(cls, lifetime: Lifetime) -> dict[str, Any]:
        """Those that depend on the lifetime."""
        return {}

    def check(self, reward: RewardSettings) -> None:
        """Refuse the options of a reward that it cannot learn from."""

    def effort(self, world: World, wiring: Wiring | None) -> int:
        """The time of a step, in those of Q-learning without machines."""
        return 2 if wiring else 1

    def briefing(self, tables: Tables) -> tuple[Any, ...]:
        """What else its kernel needs of a domain. It may refuse the domain."""
        return ()

    def lessons(
        self, world: World, wiring: Wiring, situation: Integers, pays: Floats
    ) -> tuple[Any, ...]:
        """What a learner that `reads_machines` needs of them."""
        raise NotImplementedError

    def mind(self, world: World, lanes: int, settings: NDArray[np.void], *told: Any) -> Any:
        """The arrays, or tuples of them, that keep what a pack of so many agents has learned."""
        raise NotImplementedError


@functools.cache
def learners() -> dict[str, type[Learner]]:
    return discover("optreward.learners", Learner, "name")
