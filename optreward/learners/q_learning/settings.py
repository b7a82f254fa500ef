"""The settings of Q-learning."""

from typing import Annotated, Literal

from pydantic import Field

from optreward.core.settings import Choices, Share, Value
from optreward.engine.learner import Learner


class QLearning(Learner):
    description = "Q-learning with a table of values"
    program = "QLearningProgram"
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

    @classmethod
    def beside_formulas(cls) -> type[Learner]:
        return OvershootingQLearning if cls is QLearning else cls


class OvershootingQLearning(QLearning):
    """A formula that reads `q` can act as a learning rate above 1, so its control needs one too."""

    name: str = ""
    alpha: Choices[Annotated[float, Field(ge=0, le=2)]] = [0.1]
