"""PPO's loss for a block of samples, as the errors of the two networks' outputs.

    loss = -min(ratio * A, clip(ratio, 1 - c, 1 + c) * A) - ent_coef * entropy
           + vf_coef * (value - return)^2

It is averaged over a minibatch. `ratio` is an action's chance now over its chance when it was
taken, and A is its advantage. The actor's outputs are logits, or the means of independent normal
actions. The logarithms of their standard deviations are the first weights. An action with several
parts has logits for each, between its `edges`. The parts are drawn independently.
"""

import math
from typing import Any

import numpy as np

from optreward.core.arrays import Integers
from optreward.engine.cpu.networks.matrices import LANES, Numbers, clip, exp, log, vector
from optreward.engine.cpu.networks.network import BLOCK, Network
from optreward.numerics.kernels import called, compact
from optreward.numerics.vectors import Vector, filled, fma, magnitude, store, total, where, zeros

SHARE, LOG_CHANCE, ADVANTAGE, RETURN, VALUE, ACTION = range(0, 6 * BLOCK, BLOCK)
"""Where the rows of a block's `facts` start. A sample's share of the loss is 0 if it is padding."""


@compact
def _softmax(actor: Network, column: int, first: int, end: int) -> None:
    """Leave the log of each action's chance in its output, and the chance in its error."""
    layer, values, chances = actor.layers[-1], actor.values, actor.errors
    start = layer.above + first * BLOCK + column
    places = range(start, layer.above + end * BLOCK, BLOCK)
    top, summed = vector(values, start), zeros(values, LANES)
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
def softmax(actor: Network, edges: Integers, count: int) -> None:
    for part in range(len(edges) - 1):
        for column in range(0, count, LANES):
            _softmax(actor, column, edges[part], edges[part + 1])


@compact
def _deviation(actor: Network, facts: Numbers, action: int, column: int) -> tuple[Vector, Vector]:
    """How many standard deviations an action lies from its mean, and 1 / that unit."""
    mean = vector(actor.values, actor.layers[-1].above + action * BLOCK + column)
    precision = exp(filled(mean, -actor.weights[action]))
    return (vector(facts, ACTION + action * BLOCK + column) - mean) * precision, precision


@compact
def log_chance(actor: Network, edges: Integers, facts: Numbers, column: int, gaussian: bool) -> Any:
    """Of the actions in `facts`, less a constant. Logits must have been through `softmax`."""
    layer, found = actor.layers[-1], zeros(facts, LANES)
    if gaussian:
        for action in range(layer.outputs):
            deviation, _ = _deviation(actor, facts, action, column)
            found = fma(deviation * -0.5, deviation, found) - actor.weights[action]
    for part in range(len(edges) - 1):
        taken = vector(facts, ACTION + part * BLOCK + column)
        for output in range(edges[part], edges[part + 1]):
            added = found + vector(actor.values, layer.above + output * BLOCK + column)
            found = where(taken == output - edges[part], added, found)
    return found


@compact
def _gaussian_errors(actor: Network, facts: Numbers, column: int, pull: Vector, bonus: Any) -> None:
    layer = actor.layers[-1]
    for action in range(layer.outputs):
        deviation, precision = _deviation(actor, facts, action, column)
        store(actor.errors, layer.above + action * BLOCK + column, pull * deviation * precision)
        actor.gradient[action] += total(pull * fma(deviation, deviation, -1) - bonus)


@compact
def _logit_errors(
    actor: Network, column: int, first: int, end: int, taken: Vector, pull: Vector, bonus: Any
) -> None:
    """For one part of the action, whose outputs go from `first` up to `end`."""
    start = actor.layers[-1].above + first * BLOCK + column
    negentropy = nothing = zeros(actor.errors, LANES)
    for at in range(start, start + (end - first) * BLOCK, BLOCK):
        negentropy = fma(vector(actor.errors, at), vector(actor.values, at), negentropy)
    for choice in range(end - first):
        at = start + choice * BLOCK
        slope = bonus * (vector(actor.values, at) - negentropy) - pull
        if_taken = where(taken == choice, pull, nothing)
        store(actor.errors, at, fma(vector(actor.errors, at), slope, if_taken))


@called
def actor_errors(
    actor: Network, edges: Integers, facts: Numbers, count: int, settings: Any
) -> float:
    """Gives the block's part of an estimate of the divergence from the policy that acted."""
    divergence, nothing = 0.0, zeros(facts, LANES)
    clip_range = settings.clip_range - settings.clip_range_fall * settings.lived
    softmax(actor, edges, count)
    for column in range(0, count, LANES):
        share, advantage = vector(facts, SHARE + column), vector(facts, ADVANTAGE + column)
        now = log_chance(actor, edges, facts, column, settings.gaussian)
        log_ratio = where(share > 0, now - vector(facts, LOG_CHANCE + column), nothing)
        ratio = exp(log_ratio)
        clipped = clip(ratio, 1 - clip_range, 1 + clip_range) * advantage
        # The derivative of the loss by the log of the action's chance.
        pull = where(clipped < ratio * advantage, 0, ratio * advantage * share * -1)
        bonus = share * settings.ent_coef
        if settings.gaussian:
            _gaussian_errors(actor, facts, column, pull, bonus)
        for part in range(len(edges) - 1):
            taken = vector(facts, ACTION + part * BLOCK + column)
            _logit_errors(actor, column, edges[part], edges[part + 1], taken, pull, bonus)
        divergence += np.float64(total((ratio - 1 - log_ratio) * share))
    return divergence


@called
def critic_errors(critic: Network, facts: Numbers, count: int, settings: Any) -> None:
    clip_range = settings.clip_range_vf - settings.clip_range_vf_fall * settings.lived
    for column in range(0, count, LANES):
        at = critic.layers[-1].above + column
        value = vector(critic.values, at)
        weight = vector(facts, SHARE + column) * (2 * settings.vf_coef)
        error = (value - vector(facts, RETURN + column)) * weight
        if clip_range < math.inf:
            moved = magnitude(value - vector(facts, VALUE + column))
            error = where(moved > clip_range, 0, error)
        store(critic.errors, at, error)
