"""PPO's loss for a block of samples, as the errors of the two networks' outputs.

    loss = -min(ratio * A, clip(ratio, 1 - c, 1 + c) * A) - ent_coef * entropy
           + vf_coef * (value - return)^2

It is averaged over a minibatch. `ratio` is an action's chance now over its chance when it was
taken, and A is its advantage. The actor's outputs are logits, or the means of independent normal
actions. The logarithms of their standard deviations are the first weights.
"""

import math
from typing import Any

import numpy as np

from optreward.core.kernels import called, compact
from optreward.core.vectors import Vector, store, where
from optreward.core.wide import filled, fma, magnitude, total, zeros
from optreward.learners.approximate.matrices import LANES, Numbers, clip, exp, log, vector
from optreward.learners.approximate.network import BLOCK, Network

SHARE, LOG_CHANCE, ADVANTAGE, RETURN, VALUE, ACTION = range(0, 6 * BLOCK, BLOCK)
"""Where the rows of a block's `facts` start. A sample's share of the loss is 0 if it is padding."""


@compact
def _softmax(actor: Network, column: int) -> None:
    """Leave the log of each action's chance in its output, and the chance in its error."""
    layer, values, chances = actor.layers[-1], actor.values, actor.errors
    places = range(layer.above + column, layer.above + layer.outputs * BLOCK, BLOCK)
    top, summed = vector(values, layer.above + column), zeros(values, LANES)
    for at in places:
        top = where(vector(values, at) > top, vector(values, at), top)
    for at in places:
        store(chances, at, exp(vector(values, at) - top))
        summed = summed + vector(chances, at)
    log_sum = log(summed)
    for at in places:
        store(chances, at, vector(chances, at) / summed)
        store(values, at, vector(values, at) - top - log_sum)


@called
def softmax(actor: Network, count: int) -> None:
    for column in range(0, count, LANES):
        _softmax(actor, column)


@compact
def _deviation(actor: Network, facts: Numbers, action: int, column: int) -> tuple[Vector, Vector]:
    """How many standard deviations an action lies from its mean, and 1 / that unit."""
    mean = vector(actor.values, actor.layers[-1].above + action * BLOCK + column)
    precision = exp(filled(mean, -actor.weights[action]))
    return (vector(facts, ACTION + action * BLOCK + column) - mean) * precision, precision


@compact
def log_chance(actor: Network, facts: Numbers, column: int, gaussian: bool) -> Any:
    """Of the actions in `facts`, less a constant. Logits must have been through `softmax`."""
    layer, found = actor.layers[-1], zeros(facts, LANES)
    for action in range(layer.outputs):
        if gaussian:
            deviation, _ = _deviation(actor, facts, action, column)
            found = fma(deviation * -0.5, deviation, found) - actor.weights[action]
        else:
            own = vector(actor.values, layer.above + action * BLOCK + column)
            found = where(vector(facts, ACTION + column) == action, own, found)
    return found


@compact
def _gaussian_errors(actor: Network, facts: Numbers, column: int, pull: Vector, bonus: Any) -> None:
    layer = actor.layers[-1]
    for action in range(layer.outputs):
        deviation, precision = _deviation(actor, facts, action, column)
        store(actor.errors, layer.above + action * BLOCK + column, pull * deviation * precision)
        actor.gradient[action] += total(pull * fma(deviation, deviation, -1) - bonus)


@compact
def _logit_errors(actor: Network, facts: Numbers, column: int, pull: Vector, bonus: Any) -> None:
    layer, negentropy = actor.layers[-1], zeros(facts, LANES)
    for at in range(layer.above + column, layer.above + layer.outputs * BLOCK, BLOCK):
        negentropy = fma(vector(actor.errors, at), vector(actor.values, at), negentropy)
    for action in range(layer.outputs):
        at = layer.above + action * BLOCK + column
        taken = where(vector(facts, ACTION + column) == action, pull, zeros(facts, LANES))
        slope = bonus * (vector(actor.values, at) - negentropy) - pull
        store(actor.errors, at, fma(vector(actor.errors, at), slope, taken))


@called
def actor_errors(actor: Network, facts: Numbers, count: int, settings: Any) -> float:
    """Gives the block's part of an estimate of the divergence from the policy that acted."""
    divergence, nothing = 0.0, zeros(facts, LANES)
    if not settings.gaussian:
        softmax(actor, count)
    for column in range(0, count, LANES):
        share, advantage = vector(facts, SHARE + column), vector(facts, ADVANTAGE + column)
        now = log_chance(actor, facts, column, settings.gaussian)
        log_ratio = where(share > 0, now - vector(facts, LOG_CHANCE + column), nothing)
        ratio = exp(log_ratio)
        clipped = clip(ratio, 1 - settings.clip_range, 1 + settings.clip_range) * advantage
        # The derivative of the loss by the log of the action's chance.
        pull = where(clipped < ratio * advantage, 0, ratio * advantage * share * -1)
        if settings.gaussian:
            _gaussian_errors(actor, facts, column, pull, share * settings.ent_coef)
        else:
            _logit_errors(actor, facts, column, pull, share * settings.ent_coef)
        divergence += np.float64(total((ratio - 1 - log_ratio) * share))
    return divergence


@called
def critic_errors(critic: Network, facts: Numbers, count: int, settings: Any) -> None:
    for column in range(0, count, LANES):
        at = critic.layers[-1].above + column
        value = vector(critic.values, at)
        weight = vector(facts, SHARE + column) * (2 * settings.vf_coef)
        error = (value - vector(facts, RETURN + column)) * weight
        if settings.clip_range_vf < math.inf:
            moved = magnitude(value - vector(facts, VALUE + column))
            error = where(moved > settings.clip_range_vf, 0, error)
        store(critic.errors, at, error)
