"""The settings of the learners with networks or tiles. The networks' are Stable-Baselines3's."""

import itertools
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from optreward.core.errors import InputError
from optreward.core.settings import Choices, Settings, Share, Value
from optreward.domains.lifetime import MAX_STEPS, Lifetime
from optreward.formulas.vocabulary import OF_VISITS
from optreward.learners.approximate.options import (
    Architecture,
    Layers,
    Normalize,
    Schedule,
    architectures,
    single_architectures,
)
from optreward.learners.settings import Learner, Sarsa
from optreward.rewards.settings import RewardSettings, labels

MAX_COPIES = 4096

Size = Annotated[int, Field(ge=1, le=10_000_000)]
Amount = Annotated[Value, Field(ge=0)]


def _as_json(choice: Any) -> Any:
    if isinstance(choice, Settings):
        return choice.as_json()
    return list(choice) if isinstance(choice, tuple) else choice


class Approximate(Learner):
    """A learner that needs no table of its domain."""

    approximates = True

    def check(self, reward: RewardSettings) -> None:
        if reward.features:
            raise InputError(
                f"learner.name = {self.name!r} keeps no counts of visits, so it cannot use "
                "reward.features. Remove them, or use a tabular learner."
            )

    def lacking(self) -> dict[str, str]:
        reason = f"{self.name!r} keeps no features of history. Use a tabular learner"
        return dict.fromkeys((*OF_VISITS, "surprise"), reason)

    def check_lifetime(self, lifetime: Lifetime) -> None:
        tabular_score = lifetime.tested or lifetime.averaged
        if tabular_score or lifetime.window:
            key = f"score = {lifetime.score!r}" if tabular_score else "window"
            mend = "Use 'final' or 'life'." if tabular_score else "Unset it."
            raise InputError(
                f"lifetime.{key} is for learners with a table, which {self.name!r} is not. {mend}"
            )

    def decoded(self, record: Any) -> dict[str, Any]:
        """One of `records`, with each setting as the spec would give it."""
        words, meanings, found = self.words(), self.meanings(), {}
        for key, values in self.choices().items():
            own = words[key][int(record[key])] if key in words else type(values[0])(record[key])
            found[key] = meanings[key][own] if key in meanings else own
        return found

    def meanings(self) -> dict[str, dict[Any, Any]]:
        found = {}
        for key, values in self.choices().items():
            if any(isinstance(value, tuple | Settings) for value in values):
                choices = list(map(_as_json, values))
                found[key] = dict(zip(labels(choices), choices, strict=True))
        return found

    def largest(self) -> list[dict[str, Any]]:
        """Settings among which are the costliest, and any that a domain would refuse."""
        meanings = self.meanings()
        most = {key: max(values) for key, values in self.choices().items() if key not in meanings}
        combinations = itertools.product(*(choices.values() for choices in meanings.values()))
        return [most | dict(zip(meanings, chosen, strict=True)) for chosen in combinations]


class Neural(Approximate):
    scales = {"learning_rate": "log", "gamma": "horizon"}

    learning_rate: Choices[Amount] = Field(
        [3e-4],
        description="Adam's step size. Give a list, for any learner key, to search it with the "
        "reward.",
    )
    learning_rate_schedule: Choices[Schedule] = Field(
        ["constant"],
        description='Under "linear" it falls to 0 by the end of life. learning_rate = "lin_3e-4" '
        "sets both keys.",
    )
    gamma: Choices[Share] = Field([0.99], description="The discount factor.")
    n_envs: Choices[Annotated[int, Field(ge=1, le=MAX_COPIES)]] = Field(
        [1], description="How many copies of the environment the agent acts in at once."
    )
    net_arch: Annotated[Choices[Layers], BeforeValidator(single_architectures)] = Field(
        [[64, 64]],  # type: ignore[list-item]
        description="The units of each hidden layer. To search them, give a list of such lists.",
    )
    activation_fn: Choices[Literal["tanh", "relu"]] = Field(
        ["tanh"], description='What hidden units apply: "tanh" or "relu".'
    )
    batch_size: Choices[Size] = Field([64], description="The samples of one step of Adam.")
    max_grad_norm: Choices[Amount] = Field(
        [0.5], description="A longer gradient is scaled down to this length."
    )
    normalize: Choices[Normalize] = Field(
        [False],
        description="Scale observations and rewards by their running statistics, as VecNormalize "
        "does: true, false, or a table of its arguments.",
    )


class DeepPPO(Neural):
    scales = {**Neural.scales, "gae_lambda": "horizon"}
    listed = ("n_envs", "n_steps", "batch_size")

    name: str = "deep-ppo"
    net_arch: Annotated[Choices[Architecture], BeforeValidator(architectures)] = Field(
        [[64, 64]],
        description="The units of each hidden layer, or { pi = [...], vf = [...] } for an actor "
        "and a critic that differ. To search them, give a list of those.",
    )
    n_steps: Choices[Size] = Field([2048], description="The steps of each copy between updates.")
    n_epochs: Choices[Annotated[int, Field(ge=1, le=1000)]] = Field(
        [10], description="How many passes those steps get."
    )
    gae_lambda: Choices[Share] = Field(
        [0.95], description="GAE's lambda: 0 gives one-step TD, and 1 gives Monte Carlo."
    )
    clip_range: Choices[Amount] = Field(
        [0.2], description="A step stops counting once its action's chance has moved by this share."
    )
    clip_range_schedule: Choices[Schedule] = Field(
        ["constant"], description='Under "linear" it falls to 0 by the end of life.'
    )
    clip_range_vf: Choices[Amount] | None = Field(
        None,
        description="A step stops teaching the critic once its value has moved by this much.",
        examples=[10],
    )
    clip_range_vf_schedule: Choices[Schedule] = Field(
        ["constant"], description='Under "linear" it falls to 0 by the end of life.'
    )
    normalize_advantage: Choices[bool] = Field(
        [True], description="Standardise the advantages of each minibatch."
    )
    ent_coef: Choices[Value] = Field([0.0], description="The weight of the policy's entropy.")
    vf_coef: Choices[Amount] = Field([0.5], description="The weight of the critic's loss.")
    target_kl: Choices[Amount] | None = Field(
        None,
        description="End an update once the policy has diverged by 1.5 times this.",
        examples=[0.03],
    )
    log_std_init: Choices[Annotated[float, Field(ge=-20, le=20)]] = Field(
        [0.0], description="The log of a continuous action's standard deviation at birth."
    )
    ortho_init: Choices[bool] = Field([True], description="Start with orthogonal weights.")

    def lacking(self) -> dict[str, str]:
        return super().lacking() | {"q": f"{self.name!r} learns no values of actions"}


class DQN(Neural):
    listed = (
        *("n_envs", "n_steps", "batch_size", "buffer_size", "learning_starts", "train_freq"),
        *("gradient_steps", "target_update_interval"),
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


class TileQ(Approximate, Sarsa):
    listed = ("tilings", "max_tiles")

    name: str = "tile-q"
    tilings: Choices[Annotated[int, Field(ge=1, le=1024)]] = Field(
        [8], description="How many shifted grids cover the observations. They share alpha."
    )
    tiles: Choices[Annotated[int, Field(ge=1, le=1000)]] = Field(
        [8], description="The tiles of a grid across the range of each number."
    )
    max_tiles: Choices[Size] = Field(
        [1 << 18], description="If there are more tiles in all, they are hashed onto this many."
    )
