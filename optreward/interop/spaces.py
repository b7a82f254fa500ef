"""A Gymnasium environment's observations and actions, as the flat numbers that learners have."""

import logging
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from optreward.core.errors import InputError, quote, refuse_past
from optreward.simulators.dynamics import MAX_ACTIONS, MAX_NUMBERS, Spaces

SMALLEST_IMAGE = 28  # pixels each way; a grid world's cells are fewer
ENDLESS = 1e30  # a bound beyond which stands for none
MAX_CATEGORIES = 1_000_000
MAX_WHOLE = 2**24  # up to which an observation's float32 holds every whole number

_TRAINERS = "Train on it with a library of your own, as a trainer: see docs/guides/trainer.md."


def _is_image(space: Any) -> bool:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return any(map(_is_image, space.values() if isinstance(space, spaces.Dict) else space))
    return isinstance(space, spaces.Box) and sum(n >= SMALLEST_IMAGE for n in space.shape) > 1


def _is_flattenable(space: Any) -> bool:
    try:
        return isinstance(spaces.flatten_space(space), spaces.Box)
    except NotImplementedError:
        return False


def _holds_numbers(space: Any) -> bool:
    """A sequence of choices does not count, as it may be the words of a mission."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return any(map(_holds_numbers, space.values() if isinstance(space, spaces.Dict) else space))
    if isinstance(space, spaces.Sequence):
        return _holds_numbers(space.feature_space)
    return isinstance(space, spaces.Box | spaces.Graph)


class Translator:
    def __init__(self, name: str, observations: Any, actions: Any) -> None:
        self.name = name
        self.observations = observations
        self.actions = actions
        self.left_out: list[str] = []
        """The parts of an observation that are no numbers, such as a mission in words."""
        if isinstance(self.observations, spaces.Dict):
            kept = {key: part for key, part in self.observations.items() if _is_flattenable(part)}
            if kept:
                self.left_out = [key for key in self.observations if key not in kept]
            for key in self.left_out:
                if _holds_numbers(self.observations[key]):
                    raise InputError(
                        f"The part {key!r} of the observations of {name} holds numbers, but cannot "
                        f"be made flat, so the agent would not see them. {_TRAINERS}"
                    )
            if kept:
                self.observations = spaces.Dict(list(kept.items()))
        self._plain = isinstance(self.observations, spaces.Box)
        self.spaces = Spaces(**self._of_observations(), **self._of_actions())

    @property
    def _categories(self) -> int:
        return int(self.observations.n) if isinstance(self.observations, spaces.Discrete) else 0

    def _of_observations(self) -> dict[str, Any]:
        if _is_image(self.observations):
            raise InputError(
                f"{self.name} shows images, and our networks have no convolutions. {_TRAINERS}"
            )
        if self._categories:
            refuse_past(MAX_CATEGORIES, self._categories, "The observations", _TRAINERS)
            first = int(self.observations.start)
            end = first + self._categories
            refuse_past(MAX_WHOLE, max(-first, end), "An observation's size", "Start them at 0.")
            return {
                "names": ["observation"],
                "ranges": np.array([[first, end]], float),
                "categories": self._categories,
                "first_category": first,
            }
        if not _is_flattenable(self.observations):
            raise InputError(
                f"The observations of {self.name} are {quote(self.observations)}, which cannot be "
                f"made flat. {_TRAINERS}"
            )
        flat: Any = spaces.flatten_space(self.observations)
        refuse_past(MAX_NUMBERS, flat.shape[0], "The numbers of an observation", _TRAINERS)
        ranges = np.column_stack([flat.low, flat.high]).astype(float)
        ranges = np.where(abs(ranges) > ENDLESS, np.copysign(np.inf, ranges), ranges)
        return {
            "names": [f"observation_{at}" for at in range(len(ranges))],
            "ranges": ranges,
            "whole_numbers": flat.dtype.kind in "iub",
        }

    def _of_actions(self) -> dict[str, Any]:
        space = self.actions
        if isinstance(space, spaces.Discrete):
            refuse_past(MAX_ACTIONS, int(space.n), "The actions", _TRAINERS)
            first = int(space.start)
            names = [str(first + at) for at in range(space.n)]
            return {"actions": names, "first_choices": (first,)}
        if isinstance(space, spaces.MultiBinary):
            space = spaces.MultiDiscrete(np.full(space.shape, 2))
        if isinstance(space, spaces.MultiDiscrete):
            refuse_past(MAX_ACTIONS, int(space.nvec.sum()), "The choices of an action", _TRAINERS)
            found: dict[str, Any] = {
                "parts": tuple(space.nvec.ravel().tolist()),
                "first_choices": tuple(space.start.ravel().tolist()),
            }
        elif isinstance(space, spaces.Box) and space.dtype and space.dtype.kind == "f":
            refuse_past(MAX_ACTIONS, space.low.size, "The actions", _TRAINERS)
            found = {
                "limits": np.column_stack([space.low.ravel(), space.high.ravel()]).astype(float)
            }
        else:
            raise InputError(
                f"The actions of {self.name} are {quote(space)}, and our learners take only "
                f"Discrete, MultiDiscrete or MultiBinary ones, or a Box of floats. {_TRAINERS}"
            )
        found["action_shape"] = None if len(space.shape) == 1 else space.shape
        return found | {"actions": [str(at) for at in range(math.prod(space.shape))]}

    def warn(self) -> None:
        if self.left_out:
            logging.getLogger(__name__).warning(
                "The agent does not see %s, which is not made of numbers.",
                " or ".join(map(repr, self.left_out)),
            )

    def numbers(self, observation: Any) -> Any:
        if self._plain:
            return np.asarray(observation).ravel()
        if self._categories:
            if not 0 <= int(observation) - self.observations.start < self._categories:
                raise ValueError(f"its observation {observation} is not in {self.observations}")
            return int(observation)
        return spaces.flatten(self.observations, observation)

    def action(self, numbers: Any) -> Any:
        action = self.spaces.action(numbers)
        return action if self.spaces.chooses_one else action.astype(self.actions.dtype)


def observation_space(flat: Spaces) -> spaces.Space[Any]:
    """The space of the observations that a `Policy` takes."""
    if flat.categories:
        return spaces.Discrete(flat.categories, start=flat.first_category)
    return spaces.Box(-np.inf, np.inf, (len(flat.names),))


def action_space(flat: Spaces) -> spaces.Space[Any]:
    """The space of the actions that a `Policy` gives."""
    if flat.chooses_one:
        return spaces.Discrete(len(flat.actions), start=flat.first_choices[0])
    shape = (len(flat.actions),) if flat.action_shape is None else flat.action_shape
    if flat.limits is None:
        starts = np.reshape(flat.first_choices, shape)
        return spaces.MultiDiscrete(np.reshape(flat.parts, shape), start=starts)
    low, high = flat.limits.T.astype(np.float32)
    return spaces.Box(low.reshape(shape), high.reshape(shape))
