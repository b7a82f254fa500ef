"""The settings of the learners with networks or tiles. The networks' are Stable-Baselines3's."""

import itertools
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from optreward.core.errors import InputError
from optreward.core.settings import Choices, Settings, Share, Value
from optreward.domains.lifetime import Lifetime
from optreward.engine.learner import Learner
from optreward.engine.network_options import (
    Layers,
    Normalize,
    Schedule,
    single_architectures,
)
from optreward.formulas.vocabulary import OF_VISITS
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
