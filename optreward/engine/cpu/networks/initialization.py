"""A network's weights at birth."""

import math

import numpy as np

from optreward.engine.cpu.networks.layers import LINEAR, Network
from optreward.engine.cpu.networks.life import Bits
from optreward.engine.cpu.networks.matrices import Numbers
from optreward.numerics import portable
from optreward.numerics.kernels import called, inlined
from optreward.numerics.streams import draw, uniform


@called
def start_uniformly(network: Network, key: Bits) -> None:
    """As PyTorch does: weights and biases lie within 1 / sqrt(inputs) of 0."""
    for layer in network.layers:
        bound = 1 / math.sqrt(layer.inputs)
        for unit in range(layer.outputs):
            for source in range(layer.inputs):
                place = layer.weights + unit * layer.by_output + source * layer.by_input
                network.weights[place] = (2 * uniform(key, place, 0) - 1) * bound
            place = layer.biases + unit
            network.weights[place] = (2 * uniform(key, place, 0) - 1) * bound


@inlined
def _dot(weights: Numbers, first: int, second: int, length: int, stride: int) -> float:
    """The product of two vectors that start at these places."""
    product = 0.0
    for offset in range(0, length * stride, stride):
        product += np.float64(weights[first + offset]) * weights[second + offset]
    return product


@called
def start_orthogonally(network: Network, key: Bits, last_gain: float) -> None:
    """Gram and Schmidt make normal draws orthonormal. Hidden layers have a gain of sqrt(2).

    The vectors lie along the longer side of a layer's matrix.
    """
    weights = network.weights
    for layer in network.layers:
        count = min(layer.inputs, layer.outputs)
        length = max(layer.inputs, layer.outputs)
        apart = layer.by_output
        stride = layer.by_input
        if layer.inputs < layer.outputs:
            apart, stride = stride, apart
        gain = last_gain if layer.activation == LINEAR else math.sqrt(2)
        for new in range(layer.weights, layer.weights + count * apart, apart):
            for offset in range(0, length * stride, stride):
                weights[new + offset] = portable.normal(draw(key, new + offset, 0))
            for earlier in range(layer.weights, new, apart):
                overlap = _dot(weights, new, earlier, length, stride) / gain**2
                for offset in range(0, length * stride, stride):
                    weights[new + offset] -= overlap * weights[earlier + offset]
            excess = 1 - gain / math.sqrt(_dot(weights, new, new, length, stride))
            for offset in range(0, length * stride, stride):
                weights[new + offset] -= excess * weights[new + offset]
