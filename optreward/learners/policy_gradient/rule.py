"""A softmax actor with a critic V. REINFORCE, actor-critic and PPO are settings of one rule.

Steps are collected under a fixed policy p and critic. Then, with generalised advantages A
(Schulman et al. 2016):

    delta = r + gamma * V[s'] - V[s]         V[s'] is 0 at a terminal state
    A = delta + gamma * lambda * A'          A' is 0 where a return or the batch ends
    V[s] += critic_alpha * (A + V[s] as it was - V[s])        for each step in turn

In each epoch, for all steps at once, with the ratio w of the action's chance to its first:

    logits[s] += alpha * w * A * (one-hot action - p[s])

That leaves out the steps whose w has passed 1 + clip, or 1 - clip, in the direction of A
(Schulman et al. 2017). REINFORCE does not bootstrap where a batch ends, so with lambda 1 its A is
the return less V. Each function takes the float32 of one agent, or vectors with those of several.
"""

import numpy as np

from optreward.numerics import portable, portable32
from optreward.numerics.denormals import flushed
from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real
from optreward.numerics.vectors import cast, copysign, filled, where

FAINTEST = np.float32(1e-15)  # of an advantage: its products must not be denormal
LEAST_LOGIT = np.float32(-30)  # below the highest: nor must the products of chances


@inlined
def td_error(reward: Real, gamma: Real, next_value: Real, non_terminal: Real, value: Real) -> Real:
    return reward + gamma * next_value * non_terminal - value


@inlined
def advantage(delta: Real, gamma_lambda: Real, goes_on: Real, next_advantage: Real) -> Real:
    """`goes_on` is false where the step ends a return."""
    return flushed(delta + where(goes_on, gamma_lambda, np.float32(0)) * next_advantage, FAINTEST)


@inlined
def updated_value(value: Real, critic_alpha: Real, advantage: Real, old_value: Real) -> Real:
    lambda_return = advantage + old_value
    return value + critic_alpha * (lambda_return - value)


@inlined
def push(alpha: Real, ratio: Real, advantage: Real, clip: Real) -> Real:
    """The factor of one step's (one-hot action - p). `clip` is a float64."""
    excess = cast(ratio, np.float64) - 1
    direction = copysign(filled(excess, 1), cast(advantage, np.float64))
    is_left_out = (excess * direction > clip) | (advantage == 0)
    return where(is_left_out, 0, alpha * ratio * advantage)


@inlined
def lowered(logit: Real, pushes: Real, chance: Real) -> Real:
    """The part of an epoch's update that is in p, given the sum of the pushes in that state."""
    return logit - pushes * chance


@inlined
def softmax_weight(logit: Real, highest_logit: Real) -> Real:
    """An action's chance, before that is divided by the sum over its row."""
    behind = logit - highest_logit
    return portable32.exp(where(behind < LEAST_LOGIT, LEAST_LOGIT, behind))


@inlined
def kl_penalty(kl: Real, chance: Real, reference_chance: Real) -> Real:
    """What a step's reward loses for straying from a reference policy, in float64."""
    return kl * portable.log(cast(chance, np.float64) / reference_chance)
