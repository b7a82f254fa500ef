"""Observations and actions as keys, by which visits are counted."""

import hashlib
from collections.abc import Hashable
from typing import Any

import numpy as np
from gymnasium import spaces


def is_countable(space: Any) -> bool:
    if isinstance(space, spaces.Dict):
        return all(map(is_countable, space.values()))
    if isinstance(space, spaces.Tuple):
        return all(map(is_countable, space))
    if isinstance(space, spaces.Box):
        return np.dtype(space.dtype).kind in "biu"
    return isinstance(
        space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Text
    )


def without_goal(space: Any) -> Any:
    """Where the agent is does not depend on where it should go, which hindsight replay changes."""
    if isinstance(space, spaces.Dict) and {"achieved_goal", "desired_goal"} <= set(space.keys()):
        return spaces.Dict({key: part for key, part in space.items() if key != "desired_goal"})
    return space


def key_of(space: Any, value: Any) -> Hashable:
    """For a space that `is_countable`. An array may be an image, so it is hashed."""
    if isinstance(space, spaces.Discrete):
        return int(np.asarray(value).item())
    if isinstance(space, spaces.Dict):
        return tuple(key_of(part, value[key]) for key, part in space.items())
    if isinstance(space, spaces.Tuple):
        return tuple(map(key_of, space, value))
    if isinstance(space, spaces.Text):
        return str(value)
    return hashlib.blake2b(np.asarray(value, space.dtype).tobytes(), digest_size=16).digest()
