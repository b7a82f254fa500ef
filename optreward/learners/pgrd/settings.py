"""The settings of the planner that adapts its own reward."""

from typing import Annotated, Literal

from pydantic import Field

from optreward.core.errors import InputError
from optreward.core.settings import Choices, Share
from optreward.engine.learner import Learner
from optreward.rewards.settings import RewardSettings


class PGRD(Learner):
    description = "a planner that adapts its reward during life"
    program = "PlannerProgram"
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
