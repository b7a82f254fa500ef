"""What the engine knows of every learner. Each one's own settings are in its folder."""

import importlib.util
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from optreward.core.arrays import Floats
from optreward.core.settings import Choices, Value
from optreward.domains.lifetime import Lifetime
from optreward.rewards.settings import LearnerSettings, RewardSettings

_OF_REWARD = ("reward_shift", "shaping")


class Learner(LearnerSettings):
    """The spec's `[learner]` section in a tabular domain or a simulator."""

    program: ClassVar[str]
    """The name of the class that lives its lifetimes: a `TableProgram` or a `NetworkProgram`.

    That is in the file of its folder that is named for the device, such as `cpu.py`.
    """
    reads_machines: ClassVar[bool] = False
    """Whether it needs more of the machines than their states and rewards."""
    adapts_reward: ClassVar[bool] = False
    """Whether it changes its own reward as it lives."""
    approximates: ClassVar[bool] = False
    """Whether it has networks or tiles, and so runs on the back end in `cpu/networks/`."""
    differs_on_card: ClassVar[bool] = False
    """Whether a card gives other numbers than the CPU, so that a run keeps to one of them."""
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
        choices = super().choices()
        of_learning = {key: values for key, values in choices.items() if key not in _OF_REWARD}
        of_reward = {key: getattr(self, key) for key in _OF_REWARD if getattr(self, key)}
        return of_learning | of_reward

    def records(self, columns: Floats) -> NDArray[np.void]:
        """Candidates' settings as the kernel reads them: by name, with words as their numbers.

        `columns` are [candidate, setting], in the order of `choices`. Every field is a float64.
        """
        named = dict(zip(self.choices(), columns.T, strict=False)) | dict(self.fixed)
        records = np.zeros(len(columns), [(key, float) for key in sorted({*named, *_OF_REWARD})])
        for key, values in named.items():
            records[key] = values
        return records

    @classmethod
    def defaults(cls, lifetime: Lifetime) -> dict[str, Any]:
        """Those that depend on the lifetime."""
        return {}

    @classmethod
    def beside_formulas(cls) -> type["Learner"]:
        """The class that checks its settings where rewards are formulas."""
        return cls

    def _module_for(self, device: str) -> str:
        home = next(base for base in type(self).mro() if "program" in vars(base))
        return f"{home.__module__.rpartition('.')[0]}.{device}"

    def has_program_on(self, device: str) -> bool:
        return importlib.util.find_spec(self._module_for(device)) is not None

    def program_on(self, device: str) -> Any:
        """The class of its program. That is imported only now, since it brings kernels with it."""
        return getattr(importlib.import_module(self._module_for(device)), self.program)

    def lacking(self) -> dict[str, str]:
        """The inputs of formulas that it cannot give, each with the reason."""
        return {}

    def check(self, reward: RewardSettings) -> None:
        """Refuse the options of a reward that it cannot learn from."""

    def fitting(self, lifetime: Lifetime) -> Lifetime:
        """The lifetime as this learner can live it. It refuses one that it cannot."""
        return lifetime
