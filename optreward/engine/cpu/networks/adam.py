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


@called
def descend(network: Network, adam: Adam, learning_rate: float, max_grad_norm: float) -> bool:
    """Clip the gradient, take a step and clear the gradient. False if it was not finite."""
    weights = network.weights
    gradient = network.gradient
    means = adam.mean
    squares = adam.square
    norm = _norm(gradient)
    scale = min(1.0, max_grad_norm / (norm + 1e-6))
    adam.powers[0] *= BETA_1
    adam.powers[1] *= BETA_2
    correction = math.sqrt(1 - adam.powers[1])
    step_size = learning_rate * correction / (1 - adam.powers[0])
    epsilon = adam.epsilon * correction
    for at in range(0, len(gradient), LANES):
        slope = vector(gradient, at)
        mean = fma(vector(means, at), BETA_1, fma(slope, scale * (1 - BETA_1), TINY))
        added = fma(slope * (scale * scale * (1 - BETA_2)), slope, TINY)
        square = fma(vector(squares, at), BETA_2, added)
        store(weights, at, fma(mean / (root(square) + epsilon), -step_size, vector(weights, at)))
        store(means, at, mean)
        store(squares, at, square)
        store(gradient, at, zeros(gradient, LANES))
    return math.isfinite(norm)
