"""Deep Q-learning (Mnih et al., 2015), as Stable-Baselines3 has it.

Every `train_freq` steps of the copies, Adam takes `gradient_steps` steps on the Huber loss of

    Q(s, a) - (r_1 + ... + gamma^(n-1) * r_n + gamma^n * max Q_target(s_n, .))

over transitions drawn from the replay buffer. A sum stops early where its episode or the buffer
ends, and has its last term unless the episode terminated. Nothing here knows the device.
"""

from typing import Any, TypeAlias

import numpy as np

from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real
from optreward.numerics.vectors import fma

ADAM_EPSILON = 1e-8

SETTINGS = np.dtype(
    [
        ("n_envs", "i8"),
        ("n_steps", "i8"),
        ("batch_size", "i8"),
        ("learning_starts", "i8"),
        ("train_freq", "i8"),
        ("gradient_steps", "i8"),
        ("target_update_interval", "i8"),
        ("learning_rate", "f8"),
        ("learning_rate_fall", "f8"),  # over a whole life
        ("gamma", "f8"),
        ("tau", "f8"),
        ("max_grad_norm", "f8"),
        ("exploration_fraction", "f8"),
        ("exploration_initial_eps", "f8"),
        ("exploration_final_eps", "f8"),
    ]
)

DqnSettings: TypeAlias = Any
"""One SETTINGS."""


@inlined
def exploration_rate(settings: DqnSettings, step: int, steps: int) -> float:
    """The chance of a random action, at a step of a life of so many."""
    if step < settings.learning_starts:
        return 1.0
    start: float = settings.exploration_initial_eps
    end: float = settings.exploration_final_eps
    if step >= settings.exploration_fraction * steps:
        return end
    progress: float = step / (settings.exploration_fraction * steps)
    return start + progress * (end - start)


@inlined
def learning_rate(settings: DqnSettings, lived: float) -> float:
    """Once this share of life has been lived."""
    return float(settings.learning_rate - settings.learning_rate_fall * lived)


@inlined
def trains_now(settings: DqnSettings, rounds: int, step: int) -> bool:
    """A *round* is a step of every copy."""
    return bool(rounds % settings.train_freq == 0 and step > settings.learning_starts)


@inlined
def updates_target_now(settings: DqnSettings, rounds: int) -> bool:
    return bool(rounds % max(settings.target_update_interval // settings.n_envs, 1) == 0)


@inlined
def target_q_value(rewards: float, discount: float, next_q_value: float) -> float:
    """`rewards` is their discounted sum. `discount` is gamma^n, or 0 after a termination."""
    return rewards + discount * next_q_value


@inlined
def huber_loss_slope(current_q_value: float, target_q_value: float) -> float:
    """The derivative by the current value. An error that is not finite gives NaN."""
    delta = current_q_value - target_q_value
    return min(max(delta, -1.0), 1.0) + delta * 0


@inlined
def polyak_update(weights: Real, target_weights: Real, tau: float) -> Real:
    """The target network's new weights."""
    return fma(weights, tau, target_weights * np.float32(1 - tau))
