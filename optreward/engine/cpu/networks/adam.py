"""Adam, after the gradient g has been clipped to a largest norm. At its step t,

m = beta_1 * m + (1 - beta_1) * g        v = beta_2 * v + (1 - beta_2) * g^2
w -= learning_rate * m / (1 - beta_1^t) / (sqrt(v / (1 - beta_2^t)) + epsilon)
"""

import math
from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.layers import Network
from optreward.engine.cpu.networks.matrices import LANES, Numbers, vector
from optreward.numerics.kernels import called, inlined
from optreward.numerics.portable import Real
from optreward.numerics.vectors import fma, root, store, total, zeros

BETA_1 = 0.9
BETA_2 = 0.999
TINY = 1e-30  # keeps the averages from fading into subnormal numbers, which are slow


class Adam(NamedTuple):
    mean: Numbers  # m
    square: Numbers  # v
    powers: Floats  # beta_1^t and beta_2^t
    epsilon: float


def new_adam(allocator: Allocator, network: Network, epsilon: float) -> Adam:
    powers = allocator.zeros(2, np.float64)
    powers[:] = 1
    return Adam(
        mean=allocator.zeros(len(network.weights), np.float32),
        square=allocator.zeros(len(network.weights), np.float32),
        powers=powers,
        epsilon=epsilon,
    )


@inlined
def _norm(gradient: Numbers) -> float:
    """Two sums take turns, so that neither waits for its last addition."""
    even = odd = zeros(gradient, LANES)
    for at in range(0, len(gradient), LANES):
        even, odd = odd, fma(vector(gradient, at), vector(gradient, at), even)
    return math.sqrt(total(even + odd))


class Step(NamedTuple):
    """What one step does to every weight. The slopes are clipped by the first two."""

    into_mean: np.float32
    into_square: np.float32
    size: np.float32
    epsilon: np.float32


@inlined
def next_step(adam: Adam, learning_rate: float, norm: float, max_grad_norm: float) -> Step:
    scale = min(1.0, max_grad_norm / (norm + 1e-6))
    correction = math.sqrt(1 - adam.powers[1] * BETA_2)
    return Step(
        into_mean=np.float32(scale * (1 - BETA_1)),
        into_square=np.float32(scale * scale * (1 - BETA_2)),
        size=np.float32(learning_rate * correction / (1 - adam.powers[0] * BETA_1)),
        epsilon=np.float32(adam.epsilon * correction),
    )


@inlined
def stepped(step: Step, weight: Real, mean: Real, square: Real, slope: Real) -> tuple[Real, ...]:
    """The first three after the step, for one weight or a vector of them."""
    mean = fma(mean, BETA_1, fma(slope, step.into_mean, TINY))
    square = fma(square, BETA_2, fma(slope * step.into_square, slope, TINY))
    return fma(mean / (root(square) + step.epsilon), -step.size, weight), mean, square


@inlined
def count_step(adam: Adam) -> None:
    adam.powers[0] *= BETA_1
    adam.powers[1] *= BETA_2


@called
def descend(network: Network, adam: Adam, learning_rate: float, max_grad_norm: float) -> bool:
    """Clip the gradient, take a step and clear the gradient. False if it was not finite."""
    weights = network.weights
    gradient = network.gradient
    means = adam.mean
    squares = adam.square
    norm = _norm(gradient)
    step = next_step(adam, learning_rate, norm, max_grad_norm)
    for at in range(0, len(gradient), LANES):
        weight, mean, square = stepped(
            step, vector(weights, at), vector(means, at), vector(squares, at), vector(gradient, at)
        )
        store(weights, at, weight)
        store(means, at, mean)
        store(squares, at, square)
        store(gradient, at, zeros(gradient, LANES))
    count_step(adam)
    return math.isfinite(norm)
