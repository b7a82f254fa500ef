"""One sample's policy and loss on a card, from its column of the actor's outputs.

A simulator's action is one choice, or some numbers. `cpu_loss.py` has the same for vectors.
"""

from typing import NamedTuple

import numpy as np

from optreward.card.threads import shared_numbers
from optreward.engine.cpu.networks.life import Bits
from optreward.engine.cpu.networks.matrices import Numbers
from optreward.engine.cuda.network import PITCH, ZERO, outputs_at
from optreward.learners.deep_ppo import rule
from optreward.learners.deep_ppo.mind import PpoMind
from optreward.numerics import portable32
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import uniform
from optreward.numerics.vectors import fma


class Outputs(NamedTuple):
    at: int
    size: int
    are_means: bool
    """If so, the first weights are the logs of their deviations. Otherwise they are logits."""
    highest: np.float32
    summed: np.float32
    log_sum: np.float32
    """These three are the softmax's."""


@inlined
def _place(outputs: Outputs, output: int) -> np.uint32:
    return np.uint32(outputs.at + output * PITCH)


@inlined
def _output(outputs: Outputs, output: int) -> np.float32:
    found: np.float32 = shared_numbers()[_place(outputs, output)]
    return found


@inlined
def outputs_of(mind: PpoMind, column: int) -> Outputs:
    at = outputs_at(mind.actor) + column
    outputs = Outputs(at, mind.actor.layers[-1].outputs, len(mind.limits) > 0, ZERO, ZERO, ZERO)
    if outputs.are_means:
        return outputs
    highest = _output(outputs, 0)
    for output in range(outputs.size):
        highest = max(highest, _output(outputs, output))
    summed = ZERO
    for output in range(outputs.size):
        summed += portable32.exp(_output(outputs, output) - highest)
    return Outputs(at, outputs.size, outputs.are_means, highest, summed, portable32.log(summed))


@inlined
def _prob(outputs: Outputs, choice: int) -> np.float32:
    prob: np.float32 = portable32.exp(_output(outputs, choice) - outputs.highest) / outputs.summed
    return prob


@inlined
def _log_prob(outputs: Outputs, choice: int) -> np.float32:
    log_prob: np.float32 = _output(outputs, choice) - outputs.highest - outputs.log_sum
    return log_prob


@inlined
def are_finite(outputs: Outputs) -> bool:
    zero_if_finite = ZERO
    for output in range(outputs.size):
        zero_if_finite += _output(outputs, output) * ZERO
    return bool(zero_if_finite == 0)


@inlined
def draw_action(outputs: Outputs, key: Bits, action: Numbers) -> None:
    if outputs.are_means:
        for number in range(outputs.size):
            action[number] = _output(outputs, number) + rule.noise(
                key, number, shared_numbers()[number]
            )
        return
    left = uniform(key, 0, 0)
    choice = 0
    for output in range(outputs.size - 1):
        left -= _prob(outputs, output)
        choice += int(left >= 0)
    action[0] = choice


@inlined
def choose_likeliest(outputs: Outputs, action: Numbers) -> None:
    if outputs.are_means:
        for number in range(outputs.size):
            action[number] = _output(outputs, number)
        return
    for choice in range(outputs.size - 1, -1, -1):
        if _output(outputs, choice) == outputs.highest:
            action[0] = choice


@inlined
def log_prob(outputs: Outputs, action: Numbers) -> np.float32:
    """Less a constant."""
    if not outputs.are_means:
        of_choice: np.float32 = _log_prob(outputs, int(action[0]))
        return of_choice
    summed = ZERO
    for number in range(outputs.size):
        z = rule.z_score(action[number], _output(outputs, number), shared_numbers()[number])
        summed = rule.add_gaussian_log_prob(summed, z, shared_numbers()[number])
    return summed


@inlined
def put_errors(
    outputs: Outputs, action: Numbers, log_prob_slope: np.float32, entropy_weight: np.float32
) -> None:
    """In place of the outputs. The slopes of the log deviations go in as many rows after those."""
    if outputs.are_means:
        for number in range(outputs.size):
            log_std = shared_numbers()[number]
            z = rule.z_score(action[number], _output(outputs, number), log_std)
            shared_numbers()[_place(outputs, number)] = rule.mean_slope(z, log_std, log_prob_slope)
            slope = rule.log_std_slope(z, log_prob_slope, entropy_weight)
            shared_numbers()[_place(outputs, outputs.size + number)] = slope
        return
    entropy = ZERO
    for choice in range(outputs.size):
        entropy = fma(-_prob(outputs, choice), _log_prob(outputs, choice), entropy)
    for choice in range(outputs.size):
        shared_numbers()[_place(outputs, choice)] = rule.logit_slope(
            prob=_prob(outputs, choice),
            log_prob=_log_prob(outputs, choice),
            entropy=entropy,
            is_taken=action[0] == choice,
            log_prob_slope=log_prob_slope,
            entropy_weight=entropy_weight,
        )


@inlined
def put_no_errors(mind: PpoMind, column: int) -> None:
    """For a sample that only pads."""
    at = outputs_at(mind.actor) + column
    for row in range(mind.actor.layers[-1].outputs + len(mind.limits)):
        shared_numbers()[np.uint32(at + row * PITCH)] = 0
