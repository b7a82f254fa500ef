"""The tabular learners' settings. Each one's update rule heads its file in `cpu/`."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from optreward.core.errors import InputError
from optreward.core.estimates import Floats
from optreward.core.settings import Choices, Share, Value, discover
from optreward.domains.lifetime import Lifetime
from optreward.rewards.settings import LearnerSettings, RewardSettings

MAX_BATCH = 100_000

_OF_REWARD = ("reward_shift", "shaping")


class Learner(LearnerSettings):
    """The spec's `[learner]` section in a tabular domain or a simulator."""

    reads_machines: ClassVar[bool] = False
    """Whether it needs more of the machines than their states and rewards."""
    adapts_reward: ClassVar[bool] = False
    """Whether it changes its own reward as it lives."""
    approximates: ClassVar[bool] = False
    """Whether it has networks or tiles, and so a program in `approximate/`."""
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

    @classmethod
    def beside_formulas(cls) -> type["Learner"]:
        """The class that checks its settings where rewards are formulas."""
        return OvershootingQLearning if cls is QLearning else cls

    def lacking(self) -> dict[str, str]:
        """The inputs of formulas that it cannot give, each with the reason."""
        return {}

    def check(self, reward: RewardSettings) -> None:
        """Refuse the options of a reward that it cannot learn from."""

    def check_lifetime(self, lifetime: Lifetime) -> None:
        if lifetime.final_tests:
            raise InputError(
                f"lifetime.score = 'final' is for networks and tiles, and {self.name!r} has a "
                "table. Use 'life', 'episodes' or 'test-episodes'."
            )


class QLearning(Learner):
    scales = {"alpha": "log", "epsilon": "log", "gamma": "horizon"}

    name: str = "q-learning"
    alpha: Choices[Share] = Field(
        [0.1],
        description="The learning rate. Give a list, for any learner key, to search it with the"
        " reward.",
    )
    epsilon: Choices[Share] = Field([0.1], description="The chance of a random action.")
    gamma: Choices[Share] = Field([0.99], description="The discount factor.")
    q_init: Choices[Value] = Field(
        [0.0], description="Action values start at this, plus or minus up to q_noise."
    )
    q_noise: Choices[Annotated[Value, Field(ge=0)]] = Field([0.001])
    ties: Choices[Literal["first", "random"]] = Field(
        ["first"],
        description='Which of several equally good actions is taken: "first" or "random".',
    )


class OvershootingQLearning(QLearning):
    """A formula that reads `q` can act as a learning rate above 1, so its control needs one too."""

    name: str = ""
    alpha: Choices[Annotated[float, Field(ge=0, le=2)]] = [0.1]


class Sarsa(QLearning):
    scales = {**QLearning.scales, "lam": "horizon"}

    name: str = "sarsa"
    lam: Choices[Share] = Field(
        [0.8], description="Lambda, which sets how far back credit reaches."
    )
    traces: Choices[Literal["replacing", "accumulating"]] = Field(
        ["replacing"], description='Whether eligibility traces are "replacing" or "accumulating".'
    )


Batch = Annotated[int, Field(ge=1, le=MAX_BATCH)]


class Actor(Learner):
    scales = {"alpha": "log", "critic_alpha": "log", "gamma": "horizon"}

    alpha: Choices[Share] = Field([0.1], description="The actor's learning rate.")
    critic_alpha: Choices[Share] = Field(
        [0.1], description="The learning rate of the critic, which learns the states' values."
    )
    gamma: Choices[Share] = Field([0.99], description="The discount factor.")

    def lacking(self) -> dict[str, str]:
        return {"q": f"{self.name!r} learns no values of actions"}


class Reinforce(Actor):
    fixed = {"lam": 1, "epochs": 1, "clip": 1, "kl": 0, "bootstraps": False}

    name: str = "reinforce"
    baseline: Choices[bool] = Field([True], description="Subtract a learned value from the return.")
    batch: Choices[Batch] = Field(
        [200], description="Cut a return off after this many steps, if its episode has not ended."
    )

    @classmethod
    def defaults(cls, lifetime: Lifetime) -> dict[str, Any]:
        return {"batch": min(lifetime.episode, MAX_BATCH)} if lifetime.episode else {}


class ActorCritic(Actor):
    fixed = {"baseline": True, "epochs": 1, "clip": 1, "kl": 0, "bootstraps": True}
    scales = {**Actor.scales, "lam": "horizon"}

    name: str = "actor-critic"
    alpha: Choices[Share] = [0.3]
    lam: Choices[Share] = Field(
        [0.9], description="GAE's lambda: 0 gives one-step TD, and 1 gives Monte Carlo."
    )
    batch: Choices[Batch] = Field([32], description="The steps between updates.")


class PPO(ActorCritic):
    fixed = {"baseline": True, "bootstraps": True}

    name: str = "ppo"
    alpha: Choices[Share] = [0.1]
    batch: Choices[Batch] = [128]
    epochs: Choices[Annotated[int, Field(ge=1, le=1000)]] = Field(
        [4], description="How many passes each batch gets."
    )
    clip: Choices[Annotated[Value, Field(ge=0)]] = Field(
        [0.2], description="A step stops counting once its action's chance has moved by this share."
    )
    kl: Choices[Annotated[Value, Field(ge=0)]] = Field(
        [0.0], description="Each step's reward loses this times log(policy / reference policy)."
    )


class PGRD(Learner):
    adapts_reward = True
    scales = {"alpha": "log", "gamma": "horizon"}

    name: str = "pgrd"
    depth: Choices[Annotated[int, Field(ge=0, le=100)]] = Field(
        [2], description="How many steps the agent plans ahead, beyond the next one."
    )
    alpha: Choices[Share] = Field(
        [7e-4],
        description="The rate at which the agent adapts its reward. With 0, the reward stays "
        "fixed.",
    )
    beta: Choices[Share] = Field([0.4], description="How slowly the gradient's trace fades.")
    gamma: Choices[Share] = Field([0.95], description="The discount factor.")
    greed: Choices[Annotated[float, Field(ge=0, le=1e6)]] = Field(
        [100.0],
        description="The inverse temperature: the agent acts by the softmax of this times its "
        "action values.",
    )
    adapts: Choices[Literal["terms", "table"]] = Field(
        ["terms"], description='It adapts its "terms", or a "table" by observation and action.'
    )

    def check(self, reward: RewardSettings) -> None:
        if reward.delayed or "surprise" in reward.features:
            raise InputError(
                "learner.name = 'pgrd' plans with rewards that it has yet to get, so it cannot use "
                "reward.delayed or the feature 'surprise'. Remove that, or use another learner."
            )


class CRM(QLearning):
    """Counterfactual experiences for reward machines."""

    reads_machines = True

    name: str = "crm"
    alpha: Choices[Share] = [0.5]
    gamma: Choices[Share] = [0.9]
    q_init: Choices[Value] = [2.0]
    q_noise: Choices[Annotated[Value, Field(ge=0)]] = [0.0]
    ties: Choices[Literal["first", "random"]] = ["random"]

    def check(self, reward: RewardSettings) -> None:
        if reward.delayed:
            raise InputError(
                f"learner.name = {self.name!r} learns from what each step would have paid, so it "
                "cannot use reward.delayed. Remove that, or use another learner."
            )


class QRM(CRM):
    """A table for each state of a machine. With tables that is CRM, whose columns they are."""

    name: str = "qrm"


class HRM(CRM):
    """An option for each edge between different states, under a controller."""

    name: str = "hrm"


@functools.cache
def learners() -> dict[str, type[Learner]]:
    return discover("optreward.learners", Learner, "name")
