"""PPO's loss for a block of samples, as the errors of the two networks' outputs."""

import numpy as np

from optreward.engine.cpu.networks.layers import BLOCK, Network
from optreward.engine.cpu.networks.matrices import LANES, vector
from optreward.learners.deep_ppo import rule
from optreward.learners.deep_ppo.mind import PpoMind
from optreward.numerics import portable32
from optreward.numerics.kernels import called, inlined
from optreward.numerics.vectors import Vector, fma, store, total, where, zeros


@inlined
def output_at(actor: Network, output: int, column: int) -> int:
    """The place of a sample's output, in `values` and in `errors`."""
    return int(actor.layers[-1].above + output * BLOCK + column)


@inlined
def _softmax(actor: Network, column: int, first: int, end: int) -> None:
    logits = actor.values
    probs = actor.errors
    places = range(output_at(actor, first, column), output_at(actor, end, column), BLOCK)
    highest = vector(logits, output_at(actor, first, column))
    for at in places:
        highest = where(vector(logits, at) > highest, vector(logits, at), highest)
    summed = zeros(logits, LANES)
    for at in places:
        store(probs, at, portable32.exp(vector(logits, at) - highest))
        summed = summed + vector(probs, at)
    log_sum = portable32.log(summed)
    for at in places:
        store(probs, at, vector(probs, at) / summed)
        store(logits, at, vector(logits, at) - highest - log_sum)


@called
def softmax(mind: PpoMind, count: int) -> None:
    """Turn any logits into log probabilities, and leave the probabilities in their errors."""
    for part in range(len(mind.edges) - 1):
        for column in range(0, count, LANES):
            _softmax(mind.actor, column, mind.edges[part], mind.edges[part + 1])


@inlined
def _z_score(mind: PpoMind, number: int, column: int) -> Vector:
    actions = vector(mind.block.actions, number * BLOCK + column)
    means = vector(mind.actor.values, output_at(mind.actor, number, column))
    return rule.z_score(actions, means, mind.actor.weights[number])


@inlined
def log_prob(mind: PpoMind, column: int) -> Vector:
    """That of the block's actions, less a constant. Logits must have been through `softmax`."""
    actor = mind.actor
    edges = mind.edges
    summed = zeros(actor.values, LANES)
    for number in range(len(mind.limits)):
        z = _z_score(mind, number, column)
        summed = rule.add_gaussian_log_prob(summed, z, actor.weights[number])
    for part in range(len(edges) - 1):
        taken = vector(mind.block.actions, part * BLOCK + column)
        for output in range(edges[part], edges[part + 1]):
            with_choice = summed + vector(actor.values, output_at(actor, output, column))
            summed = where(taken == output - edges[part], with_choice, summed)
    return summed


@inlined
def _gaussian_errors(
    mind: PpoMind, number: int, column: int, log_prob_slope: Vector, entropy_weight: Vector
) -> None:
    actor = mind.actor
    z = _z_score(mind, number, column)
    errors = rule.mean_slope(z, actor.weights[number], log_prob_slope)
    store(actor.errors, output_at(actor, number, column), errors)
    actor.gradient[number] += total(rule.log_std_slope(z, log_prob_slope, entropy_weight))


@inlined
def _logit_errors(
    mind: PpoMind, part: int, column: int, log_prob_slope: Vector, entropy_weight: Vector
) -> None:
    log_probs = mind.actor.values
    probs = mind.actor.errors
    start = output_at(mind.actor, mind.edges[part], column)
    choices = mind.edges[part + 1] - mind.edges[part]
    entropy = zeros(probs, LANES)
    for at in range(start, start + choices * BLOCK, BLOCK):
        entropy = fma(vector(probs, at) * -1, vector(log_probs, at), entropy)
    taken = vector(mind.block.actions, part * BLOCK + column)
    for choice in range(choices):
        at = start + choice * BLOCK
        errors = rule.logit_slope(
            prob=vector(probs, at),
            log_prob=vector(log_probs, at),
            entropy=entropy,
            is_taken=taken == choice,
            log_prob_slope=log_prob_slope,
            entropy_weight=entropy_weight,
        )
        store(mind.actor.errors, at, errors)


@called
def actor_errors(mind: PpoMind, count: int) -> float:
    """Gives the block's part of the minibatch's mean `approx_kl`."""
    settings = mind.settings[0]
    block = mind.block
    clip_range = rule.clip_range(settings, mind.progress[0].lived)
    softmax(mind, count)
    approx_kl = 0.0
    for column in range(0, count, LANES):
        shares = vector(block.shares, column)
        advantages = vector(block.advantages, column)
        log_ratio = where(shares > 0, log_prob(mind, column) - vector(block.log_probs, column), 0)
        ratio = portable32.exp(log_ratio)
        log_prob_slope = rule.policy_loss_slope(ratio, advantages, clip_range) * shares
        entropy_weight = shares * settings.ent_coef
        for number in range(len(mind.limits)):
            _gaussian_errors(mind, number, column, log_prob_slope, entropy_weight)
        for part in range(len(mind.edges) - 1):
            _logit_errors(mind, part, column, log_prob_slope, entropy_weight)
        approx_kl += np.float64(total(rule.approx_kl(ratio, log_ratio) * shares))
    return approx_kl


@inlined
def critic_errors(mind: PpoMind, count: int) -> None:
    settings = mind.settings[0]
    block = mind.block
    critic = mind.critic
    clip_range_vf = rule.clip_range_vf(settings, mind.progress[0].lived)
    for column in range(0, count, LANES):
        at = critic.layers[-1].above + column
        errors = rule.value_error(
            values=vector(critic.values, at),
            old_values=vector(block.old_values, column),
            returns=vector(block.returns, column),
            clip_range_vf=clip_range_vf,
        )
        store(critic.errors, at, errors * (vector(block.shares, column) * (2 * settings.vf_coef)))
