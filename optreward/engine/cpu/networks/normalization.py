"""Running normalisation of observations and rewards, as Stable-Baselines3's `VecNormalize` has it.

    observation -> clip((observation - mean) / sqrt(variance + epsilon), clip_obs)
    reward      -> clip(reward / sqrt(variance of returns + epsilon), clip_reward)

A return is the discounted sum of an episode's rewards so far. The statistics are updated once every
copy has taken a step, and never in tests.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays
from optreward.core.errors import InputError
from optreward.engine.cpu.networks import network
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.layers import BLOCK, Network
from optreward.engine.cpu.networks.matrices import Numbers
from optreward.engine.network_options import normalization_of
from optreward.numerics.kernels import called, inlined
from optreward.simulators.dynamics import GOES_ON, Spaces

PRIOR_COUNT = 1e-4  # the weight of the first mean, 0, and of the first variance, 1

SETTINGS = np.dtype(
    [
        ("norm_obs", "i8"),
        ("norm_reward", "i8"),
        ("clip_obs", "f8"),
        ("clip_reward", "f8"),
        ("epsilon", "f8"),
        ("gamma", "f8"),
    ],
    align=True,
)
MOMENTS = np.dtype(
    [("count", "f8"), ("mean", "f8"), ("variance", "f8"), ("deviation", "f8")], align=True
)
LAST_STEP = np.dtype([("reward", "f8"), ("status", "i8"), ("discounted_return", "f8")], align=True)

Moments: TypeAlias = Any
"""One MOMENTS."""


class Normalizer(NamedTuple):
    settings: NDArray[np.void]  # [1]
    moments: NDArray[np.void]  # [number of an observation, and then the returns]
    last_steps: NDArray[np.void]  # [copy]


def new_normalizer(allocator: Allocator, settings: Mapping[str, Any], spaces: Spaces) -> Normalizer:
    options = normalization_of(settings["normalize"])
    if options["norm_obs"] and spaces.categories:
        raise InputError(
            "learner.normalize scales the numbers of an observation, but this domain's "
            "observations are categories. To normalise only the rewards, set learner.normalize = "
            "{ norm_obs = false }."
        )
    moments = allocator.zeros(len(spaces.names) + 1, MOMENTS)
    moments["count"] = PRIOR_COUNT
    moments["variance"] = 1
    moments["deviation"] = math.sqrt(1 + options["epsilon"])
    return Normalizer(
        allocator.record(SETTINGS, options | {"gamma": settings["gamma"]}),
        moments,
        allocator.zeros(settings["n_envs"], LAST_STEP),
    )


def as_arrays(normalizer: Normalizer) -> Arrays:
    """What a `Policy` needs in order to see as its agent did."""
    if not normalizer.settings["norm_obs"][0]:
        return {}
    return {
        "running_mean": normalizer.moments["mean"][:-1].copy(),
        "running_deviation": normalizer.moments["deviation"][:-1].copy(),
        "clip_obs": np.array(normalizer.settings["clip_obs"][0]),
    }


@called
def _merge(moments: Moments, mean: float, squares: float, count: int, epsilon: float) -> None:
    """Add a batch, given its mean and the sum of its squared distances from that."""
    total = moments.count + count
    delta = mean - moments.mean
    squares += moments.variance * moments.count + delta * delta * moments.count * count / total
    moments.mean += delta * count / total
    moments.variance = squares / total
    moments.deviation = math.sqrt(moments.variance + epsilon)
    moments.count = total


@called
def add_observations(normalizer: Normalizer, observations: Numbers) -> None:
    """Update the statistics with what each copy that learns now sees."""
    settings = normalizer.settings[0]
    copies = len(normalizer.last_steps)
    if not settings.norm_obs:
        return
    for number in range(observations.shape[1]):
        mean = squares = 0.0
        for copy in range(copies):
            mean += observations[copy, number]
        mean /= copies
        for copy in range(copies):
            squares += (observations[copy, number] - mean) ** 2
        _merge(normalizer.moments[number], mean, squares, copies, settings.epsilon)


@called
def add_rewards(normalizer: Normalizer) -> None:
    """Update the statistics with each copy's last step."""
    settings = normalizer.settings[0]
    copies = len(normalizer.last_steps)
    if not settings.norm_reward:
        return
    mean = squares = 0.0
    for step in normalizer.last_steps:
        step.discounted_return = step.discounted_return * settings.gamma + step.reward
        mean += step.discounted_return
    mean /= copies
    for step in normalizer.last_steps:
        squares += (step.discounted_return - mean) ** 2
        if step.status != GOES_ON:
            step.discounted_return = 0
    _merge(normalizer.moments[-1], mean, squares, copies, settings.epsilon)


@inlined
def scaled_reward(normalizer: Normalizer, reward: float) -> float:
    settings = normalizer.settings[0]
    if not settings.norm_reward:
        return reward
    scaled = reward / normalizer.moments[-1].deviation
    return float(min(max(scaled, -settings.clip_reward), settings.clip_reward))


@inlined
def reward_scale(normalizer: Normalizer) -> float:
    """What rewards are now multiplied by."""
    if not normalizer.settings[0].norm_reward:
        return 1.0
    return float(1 / normalizer.moments[-1].deviation)


@called
def standardise(normalizer: Normalizer, numbers: Numbers, stride: int) -> None:
    """Normalise one observation in place. Its numbers lie `stride` apart."""
    moments = normalizer.moments
    clip = normalizer.settings[0].clip_obs
    for number in range(len(moments) - 1):
        scaled = (numbers[number * stride] - moments[number].mean) / moments[number].deviation
        numbers[number * stride] = min(max(scaled, -clip), clip)


@inlined
def show(
    normalizer: Normalizer, viewer: Network, column: int, observations: Numbers, row: int
) -> None:
    """Make one of the observations a sample of a network's block, under today's statistics."""
    network.show(viewer, column, observations, row)
    if normalizer.settings[0].norm_obs:
        standardise(normalizer, viewer.values[column:], np.int64(BLOCK))
