"""The settings of DQN."""

from typing import Annotated, Literal

from pydantic import Field

from optreward.core.settings import Choices, Share
from optreward.domains.lifetime import MAX_STEPS
from optreward.engine.network_settings import Amount, Neural, Size


class DQN(Neural):
    description = "Q-learning with a neural network"
    program = "DqnProgram"
    stable_baselines = "DQN"
    listed = (
        "n_envs",
        "n_steps",
        "batch_size",
        "buffer_size",
        "learning_starts",
        "train_freq",
        "gradient_steps",
        "target_update_interval",
    )

    name: str = "dqn"
    learning_rate: Choices[Amount] = [1e-4]
    activation_fn: Choices[Literal["tanh", "relu"]] = ["relu"]
    batch_size: Choices[Size] = [32]
    max_grad_norm: Choices[Amount] = [10.0]
    buffer_size: Choices[Annotated[int, Field(ge=1, le=MAX_STEPS)]] = Field(
        [1_000_000], description="How many of the latest steps are kept to learn from."
    )
    learning_starts: Choices[Annotated[int, Field(ge=0, le=MAX_STEPS)]] = Field(
        [100], description="How many steps the agent first takes at random, without learning."
    )
    train_freq: Choices[Size] = Field([4], description="The steps of each copy between updates.")
    gradient_steps: Choices[Annotated[int, Field(ge=-1, le=100_000)]] = Field(
        [1], description="The steps of Adam in an update. -1 means one for each step taken."
    )
    n_steps: Choices[Annotated[int, Field(ge=1, le=1000)]] = Field(
        [1], description="How many rewards a target sums before it bootstraps."
    )
    target_update_interval: Choices[Annotated[int, Field(ge=1, le=MAX_STEPS)]] = Field(
        [10_000], description="The steps between moves of the target network."
    )
    tau: Choices[Share] = Field(
        [1.0], description="The share of the way to the learning network that it then moves."
    )
    exploration_fraction: Choices[Share] = Field(
        [0.1], description="The share of life over which the chance of a random action falls."
    )
    exploration_initial_eps: Choices[Share] = Field([1.0], description="That chance at first.")
    exploration_final_eps: Choices[Share] = Field([0.05], description="That chance in the end.")
