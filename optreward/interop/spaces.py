"""A Gymnasium environment's observations and actions, as the flat numbers that learners have."""

import logging
from typing import Any

import numpy as np
from gymnasium import spaces

from optreward.core.dynamics import MAX_ACTIONS, MAX_NUMBERS, Spaces
from optreward.core.errors import InputError, quote, refuse_past

SMALLEST_IMAGE = 28  # pixels each way; a grid world's cells are fewer
ENDLESS = 1e30  # a bound beyond which stands for none
MAX_CATEGORIES = 1_000_000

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
        self.name, self.seen, self.done = name, observations, actions
        self.left_out: list[str] = []
        """The parts of an observation that are no numbers, such as a mission in words."""
        if isinstance(self.seen, spaces.Dict):
            kept = {key: own for key, own in self.seen.items() if _is_flattenable(own)}
            self.left_out = [key for key in self.seen if key not in kept] if kept else []
            for key in self.left_out:
                if _holds_numbers(self.seen[key]):
                    raise InputError(
                        f"The part {key!r} of the observations of {name} holds numbers, but cannot "
                        f"be made flat, so the agent would not see them. {_TRAINERS}"
                    )
            self.seen = spaces.Dict(list(kept.items())) if kept else self.seen
        self._plain = isinstance(self.seen, spaces.Box)
        self.spaces = Spaces(*self._observations(), *self._actions(), self._categories)

    @property
    def _categories(self) -> int:
        return int(self.seen.n) if isinstance(self.seen, spaces.Discrete) else 0

    def _observations(self) -> tuple[list[str], Any]:
        if _is_image(self.seen):
            raise InputError(
                f"{self.name} shows images, and our networks have no convolutions. {_TRAINERS}"
            )
        if self._categories:
            refuse_past(MAX_CATEGORIES, self._categories, "The observations", _TRAINERS)
            return ["observation"], np.array([[0.0, self._categories]])
        if not _is_flattenable(self.seen):
            raise InputError(
                f"The observations of {self.name} are {quote(self.seen)}, which cannot be made "
                f"flat. {_TRAINERS}"
            )
        flat: Any = spaces.flatten_space(self.seen)
        refuse_past(MAX_NUMBERS, flat.shape[0], "The numbers of an observation", _TRAINERS)
        ranges = np.column_stack([flat.low, flat.high]).astype(float)
        ranges = np.where(abs(ranges) > ENDLESS, np.copysign(np.inf, ranges), ranges)
        return [f"observation_{at}" for at in range(len(ranges))], ranges

    def _actions(self) -> tuple[list[str], Any]:
        done = self.done
        continuous = isinstance(done, spaces.Box) and done.dtype and done.dtype.kind == "f"
        if not (continuous or isinstance(done, spaces.Discrete)):
            raise InputError(
                f"The actions of {self.name} are {quote(done)}, and our learners take only "
                f"Discrete ones or a Box of floats. {_TRAINERS}"
            )
        count = done.low.size if continuous else int(done.n)
        refuse_past(MAX_ACTIONS, count, "The actions", _TRAINERS)
        limits = np.column_stack([done.low.ravel(), done.high.ravel()]) if continuous else None
        first = 0 if continuous else int(done.start)
        return [str(first + at) for at in range(count)], None if limits is None else limits.astype(
            float
        )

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
            if not 0 <= (number := int(observation) - self.seen.start) < self._categories:
                raise ValueError(f"its observation {observation} is not in {self.seen}")
            return number
        return spaces.flatten(self.seen, observation)

    def action(self, numbers: Any) -> Any:
        if self.spaces.limits is None:
            return int(numbers[0]) + int(self.done.start)
        return numbers.astype(self.done.dtype).reshape(self.done.shape)
