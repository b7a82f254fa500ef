"""The settings of the learners that use the structure of a reward machine."""

from typing import Annotated, Literal

from pydantic import Field

from optreward.core.errors import InputError
from optreward.core.settings import Choices, Share, Value
from optreward.learners.q_learning.settings import QLearning
from optreward.rewards.settings import RewardSettings


class CRM(QLearning):
    """Counterfactual experiences for reward machines."""

    description = "Q-learning for every state of every machine at once"
    program = "CrmProgram"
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

    description = "Q-learning with an option for each arrow of a machine"
    program = "HrmProgram"
    name: str = "hrm"
