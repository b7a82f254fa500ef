"""Proximal policy optimisation (Schulman et al., 2017), as Stable-Baselines3 has it.

The agent gathers a *rollout* of `n_steps` steps in each copy. Advantages come from GAE(lambda):

    delta = reward + gamma * V(s') - V(s)        A = delta + gamma * lambda * A'

At a time limit, gamma times the value of the observation reached is added to the reward. Each of
`n_epochs` passes then shuffles the rollout, and takes a step of Adam on each minibatch's mean of

    loss = -min(ratio * A, clip(ratio, 1 - c, 1 + c) * A) - ent_coef * entropy
           + vf_coef * (value - return)^2

`ratio` is an action's probability now over its probability when it was taken. Nothing here knows
the device: a `Real` is one sample's float32, or a vector with one for each of several samples.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optreward.numerics import portable, portable32
from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real, clip
from optreward.numerics.streams import Bits, draw
from optreward.numerics.vectors import fma, magnitude, where

ADAM_EPSILON = 1e-5
ACTOR_GAIN = 0.01  # of the last layer's orthogonal weights
CRITIC_GAIN = 1.0
MAX_LOG_STD = 40  # Beyond it, a variance overflows.

SETTINGS = np.dtype(
    [
        ("n_envs", "i8"),
        ("n_steps", "i8"),
        ("batch_size", "i8"),
        ("n_epochs", "i8"),
        ("normalize_advantage", "i8"),
        ("ortho_init", "i8"),
        ("log_std_init", "f8"),
        ("gamma", "f8"),
        ("gae_lambda", "f8"),
        ("ent_coef", "f8"),
        ("vf_coef", "f8"),
        ("max_grad_norm", "f8"),
        ("target_kl", "f8"),
        # Each of these three goes down by its fall over a whole life.
        ("learning_rate", "f8"),
        ("learning_rate_fall", "f8"),
        ("clip_range", "f8"),
        ("clip_range_fall", "f8"),
        ("clip_range_vf", "f8"),
        ("clip_range_vf_fall", "f8"),
    ],
    align=True,
)
UNSET = {"target_kl": math.inf, "clip_range_vf": math.inf}
"""What stands in SETTINGS for those that a spec leaves out."""

SAMPLE = np.dtype(
    [
        ("log_prob", "f4"),
        ("reward", "f4"),
        ("value", "f4"),
        ("next_non_terminal", "f4"),  # 1 if its return goes on, and else 0
        ("delta", "f4"),
        ("advantage", "f4"),
    ],
    align=True,
)

PpoSettings: TypeAlias = Any
"""One SETTINGS."""
Rollout: TypeAlias = NDArray[np.void]
"""[step x copy] SAMPLE, and then the value of what each copy sees next, with no advantage."""


@inlined
def learning_rate(settings: PpoSettings, lived: float) -> float:
    """Once this share of life has been lived, as in the next two."""
    return float(settings.learning_rate - settings.learning_rate_fall * lived)


@inlined
def clip_range(settings: PpoSettings, lived: float) -> float:
    return float(settings.clip_range - settings.clip_range_fall * lived)


@inlined
def clip_range_vf(settings: PpoSettings, lived: float) -> float:
    return float(settings.clip_range_vf - settings.clip_range_vf_fall * lived)


@inlined
def compute_advantages(rollout: Rollout, size: int, settings: PpoSettings) -> None:
    """Fill in `delta` and `advantage` for the first so many samples."""
    gamma = settings.gamma
    for step in range(size - 1, -1, -1):
        sample = rollout[step]
        next_value = rollout[step + settings.n_envs].value
        last_gae_lam = rollout[step + settings.n_envs].advantage
        next_non_terminal = sample.next_non_terminal
        delta = sample.reward + gamma * next_value * next_non_terminal - sample.value
        sample.delta = delta
        sample.advantage = delta + gamma * settings.gae_lambda * next_non_terminal * last_gae_lam


@inlined
def advantage_normalization(
    rollout: Rollout, minibatch: NDArray[np.int32], settings: PpoSettings
) -> tuple[float, float]:
    """The mean to take from each of a minibatch's advantages, and what then to multiply it by."""
    if len(minibatch) < 2 or not settings.normalize_advantage:
        return 0.0, 1.0
    mean = 0.0
    for index in minibatch:
        mean += rollout[np.uint32(index)].advantage
    mean /= len(minibatch)
    squares = 0.0
    for index in minibatch:
        squares += (rollout[np.uint32(index)].advantage - mean) ** 2
    std = math.sqrt(squares / (len(minibatch) - 1))
    return mean, 1 / (std + 1e-8)


@inlined
def policy_loss_slope(ratio: Real, advantages: Real, clip_range: float) -> Real:
    """The derivative of the clipped objective's loss by the action's log probability."""
    unclipped = ratio * advantages
    clipped = clip(ratio, 1 - clip_range, 1 + clip_range) * advantages
    return where(clipped < unclipped, 0, unclipped * np.float32(-1))


@inlined
def value_error(values: Real, old_values: Real, returns: Real, clip_range_vf: float) -> Real:
    """Half the derivative of the squared error by the value, which is 0 where that is clipped."""
    return where(magnitude(values - old_values) > clip_range_vf, 0, values - returns)


@inlined
def approx_kl(ratio: Real, log_ratio: Real) -> Real:
    """An estimate of the divergence from the policy that acted."""
    return ratio - np.float32(1) - log_ratio


@inlined
def stops_early(mean_approx_kl: float, settings: PpoSettings) -> bool:
    return bool(mean_approx_kl > 1.5 * settings.target_kl)


# The policy's distribution. In each `slope` function, `log_prob_slope` and `entropy_weight` are the
# derivatives of the loss by the action's log probability, and by minus the entropy.


@inlined
def noise(key: Bits, number: int, log_std: float) -> float:
    """What exploring adds to the mean of one number of an action."""
    return float(portable.exp(log_std) * portable.normal(draw(key, number, 0)))


@inlined
def z_score(actions: Real, means: Real, log_std: float) -> Real:
    return (actions - means) * portable32.exp(-log_std)


@inlined
def add_gaussian_log_prob(log_prob: Real, z: Real, log_std: float) -> Real:
    """For one number of an action, less a constant."""
    return fma(z * np.float32(-0.5), z, log_prob) - log_std


@inlined
def mean_slope(z: Real, log_std: float, log_prob_slope: Real) -> Real:
    return log_prob_slope * z * portable32.exp(-log_std)


@inlined
def log_std_slope(z: Real, log_prob_slope: Real, entropy_weight: Real) -> Real:
    return log_prob_slope * fma(z, z, -1) - entropy_weight


@inlined
def logit_slope(
    prob: Real,
    log_prob: Real,
    entropy: Real,
    is_taken: Real,
    log_prob_slope: Real,
    entropy_weight: Real,
) -> Real:
    """For one choice of a softmax, given its probability and the entropy of them all."""
    through_softmax = entropy_weight * (log_prob + entropy) - log_prob_slope
    return fma(prob, through_softmax, where(is_taken, log_prob_slope, np.float32(0)))
