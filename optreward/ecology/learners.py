"""The settings of the ecology's learners. `decisions.py` has their rules."""

from typing import Annotated, ClassVar

from pydantic import Field

from optreward.core.settings import Choices, Share
from optreward.ecology.settings import DIRECTIONS
from optreward.rewards.settings import LearnerSettings

Q_LEARNING, REINFORCE, CRBP = range(3)


class EcologyLearner(LearnerSettings):
    """The kernel finds its settings by name, beside the ecology's."""

    number: ClassVar[int]
    outputs: ClassVar[tuple[str, ...]] = DIRECTIONS

    name: str = Field("", description="The learning algorithm: q-learning, reinforce or crbp.")


class EcologyQLearning(EcologyLearner):
    description = "Q-learning with a linear network"
    number = Q_LEARNING
    scales = {"alpha": "log", "epsilon": "log", "gamma": "horizon"}

    name: str = "q-learning"
    alpha: Choices[Share] = Field([0.1], description="The learning rate.")
    epsilon: Choices[Share] = Field([0.1], description="The chance of a random action.")
    gamma: Choices[Share] = Field([0.9], description="The discount factor.")


class EcologyReinforce(EcologyLearner):
    description = "a policy gradient from each step's reward, with a linear network"
    number = REINFORCE
    scales = {"rate_positive": "log", "rate_negative": "log"}

    name: str = "reinforce"
    rate_positive: Choices[Share] = Field(
        [0.05], description="The learning rate for a positive reward."
    )
    rate_negative: Choices[Share] = Field(
        [0.02], description="The learning rate for a negative reward."
    )


class EcologyCrbp(EcologyLearner):
    description = "Ackley and Littman's complementary reinforcement back-propagation"
    number = CRBP
    outputs = ("high", "low")  # bits: 00, 01, 10 and 11 are N, S, E and W
    scales = {"rate": "log"}

    name: str = "crbp"
    rate: Choices[Share] = Field([0.05], description="The learning rate.")
    repeats: Choices[Annotated[int, Field(ge=1, le=1000)]] = Field(
        [20], description="The most updates for one reward."
    )
    noise: Choices[Annotated[float, Field(gt=0, le=1)]] = Field(
        [0.5], description="A bit is 1 with the chance (s - 0.5) / noise + 0.5."
    )


LEARNERS: dict[str, type[EcologyLearner]] = {
    "q-learning": EcologyQLearning,
    "reinforce": EcologyReinforce,
    "crbp": EcologyCrbp,
}
