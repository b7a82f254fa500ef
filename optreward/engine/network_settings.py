"""The settings of the learners with networks or tiles. The networks' are Stable-Baselines3's."""

import itertools
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from optreward.core.errors import InputError
from optreward.core.settings import Choices, Settings, Share, Value
from optreward.domains.lifetime import Lifetime
from optreward.engine.learner import Learner
from optreward.engine.network_options import (
    Layers,
    Normalize,
    ScheduleShape,
    single_architectures,
)
from optreward.formulas.vocabulary import OF_VISITS
from optreward.rewards.settings import labels
from optreward.simulators.dynamics import Spaces
from optreward.simulators.sites import why_uncountable

MAX_COPIES = 4096

Size = Annotated[int, Field(ge=1, le=10_000_000)]
Amount = Annotated[Value, Field(ge=0)]


def lacking_counts(spaces: Spaces) -> dict[str, str]:
    """The inputs of formulas that need counts which these spaces cannot give, with the reasons."""
    reason = why_uncountable(spaces)
    if reason is not None:
        return dict.fromkeys(OF_VISITS, reason)
    if spaces.limits is not None:
        reason = (
            "this domain's actions are continuous, so none is ever taken twice. Use recency or "
            "novelty, which count places alone"
        )
        return dict.fromkeys(("action_recency", "action_novelty"), reason)
    return {}


def _as_json(choice: Any) -> Any:
    if isinstance(choice, Settings):
        return choice.as_json()
    return list(choice) if isinstance(choice, tuple) else choice


class Approximate(Learner):
    """A learner that needs no table of its domain."""

    approximates = True
    takes_any_action: ClassVar[bool] = False
    """Whether it also takes actions that are continuous, or that have several parts."""

    def check_spaces(self, spaces: Spaces) -> None:
        if spaces.chooses_one or self.takes_any_action:
            return
        cause = "have several parts" if spaces.parts else "are continuous"
        able = [kind for kind in _subclasses(Approximate) if kind.takes_any_action]
        names = sorted({repr(kind.model_fields["name"].default) for kind in able})
        raise InputError(
            f"learner.name = {self.name!r} chooses among a few actions, but this domain's "
            f"{cause}. Use {' or '.join(names) or 'another learner'}."
        )

    def decoded(self, record: np.void) -> dict[str, Any]:
        """One of `records`, with each setting as the spec would give it."""
        words = self.words()
        meanings = self.meanings()
        settings = {}
        for key, values in self.choices().items():
            if key in meanings:
                settings[key] = meanings[key][words[key][int(record[key])]]
            elif key in words:
                settings[key] = words[key][int(record[key])]
            else:
                settings[key] = type(values[0])(record[key])
        return settings

    def meanings(self) -> dict[str, dict[Any, Any]]:
        meanings = {}
        for key, values in self.choices().items():
            if any(isinstance(value, tuple | Settings) for value in values):
                choices = list(map(_as_json, values))
                meanings[key] = dict(zip(labels(choices), choices, strict=True))
        return meanings

    def largest(self) -> list[dict[str, Any]]:
        """Settings among which are the costliest, and any that a domain would refuse."""
        meanings = self.meanings()
        most = {key: max(values) for key, values in self.choices().items() if key not in meanings}
        combinations = itertools.product(*(choices.values() for choices in meanings.values()))
        return [most | dict(zip(meanings, chosen, strict=True)) for chosen in combinations]


def _subclasses(kind: type[Approximate]) -> Iterator[type[Approximate]]:
    """The learners lie in a layer above this one, whose catalogue has imported them all."""
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


class Neural(Approximate):
    """A learner with fully connected networks."""

    stable_baselines: ClassVar[str | None] = None
    """The class of Stable-Baselines3's that takes the same settings, if there is one."""
    scales = {"learning_rate": "log", "gamma": "horizon"}

    learning_rate: Choices[Amount] = Field(
        [3e-4],
        description="Adam's step size. Give a list, for any learner key, to search it with the "
        "reward.",
    )
    learning_rate_schedule: Choices[ScheduleShape] = Field(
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

    def fitting(self, lifetime: Lifetime) -> Lifetime:
        """Where returns are averaged, each copy needs a whole episode in every time bin."""
        copies = max(self.n_envs)
        if not lifetime.averaged or copies == 1:
            return lifetime
        if lifetime.steps < copies * lifetime.limit:
            raise InputError(
                f"lifetime.score = 'episodes' needs a whole episode in each of the {copies:,} "
                f"copies of learner.n_envs, and each gets only {lifetime.steps // copies:,} "
                f"steps, where an episode may take {lifetime.limit:,}. Raise lifetime.steps, or "
                "lower learner.n_envs or lifetime.episode."
            )
        room = max(1, lifetime.steps // (2 * copies * lifetime.limit))
        if room >= len(lifetime.bin_ends()):
            return lifetime
        return lifetime.model_copy(update={"bins": room})
