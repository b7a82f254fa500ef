"""The wrappers around a Gymnasium environment.

They are read from the environment itself. Its `spec` would not do: where a registered function
calls `gymnasium.make`, that may be the spec of the inner environment.
"""

from typing import Any

import gymnasium
from gymnasium import wrappers

_ONLOOKERS = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
    wrappers.Autoreset,
)


def wrappers_of(env: Any) -> list[Any]:
    """From the outermost inwards."""
    found = []
    while isinstance(env, gymnasium.Wrapper):
        found.append(env)
        env = env.env
    return found


def may_change_steps(wrapper: Any) -> bool:
    """Whether a wrapper might do more to an episode than watch it or limit its length."""
    kind = type(wrapper)
    if kind in _ONLOOKERS or kind is wrappers.TimeLimit:
        return False
    return not (kind.step is gymnasium.Wrapper.step and kind.reset is gymnasium.Wrapper.reset)


def time_limits(env: Any) -> tuple[list[int], list[int]]:
    """The limits that are sure to end an episode, and those that another wrapper might overrule."""
    sure: list[int] = []
    beneath: list[int] = []
    limits = sure
    for wrapper in wrappers_of(env):
        if may_change_steps(wrapper):
            limits = beneath
        if isinstance(wrapper, wrappers.TimeLimit):
            limits.append(wrapper._max_episode_steps)
    return sure, beneath
