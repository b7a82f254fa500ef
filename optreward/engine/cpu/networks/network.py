"""Fully connected networks: their outputs, their gradients, and Adam.

They work on a *block* of up to 64 samples. `values` and `errors` have a row for each unit and a
column for each sample, so that a vector runs across samples. An error is the derivative of the loss
by a unit's input. A hidden layer's weights have a row for each input, and the last layer's a row
for each output, so that the long side lies along vectors.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.matrices import (
    LANES,
    Matrix,
    Numbers,
    multiply,
    padded,
    tanh,
    turn_over,
    vector,
)
from optreward.numerics import portable
from optreward.numerics.kernels import called, compact
from optreward.numerics.streams import draw, uniform
from optreward.numerics.vectors import fma, root, store, total, where, zeros
from optreward.simulators.dynamics import Spaces

BLOCK = 64
LINEAR, TANH, RELU = range(3)
ACTIVATIONS = {"tanh": TANH, "relu": RELU}
BETA_1, BETA_2 = 0.9, 0.999
TINY = 1e-30  # keeps Adam's averages from fading into subnormal numbers, which are slow

_SIZES = "inputs", "outputs", "activation", "one_hot", "first_category"
_IN_WEIGHTS = "weights", "by_input", "by_output", "biases"  # starts, and strides between weights
_IN_VALUES = "below", "above"  # where the rows of its inputs and of its outputs start
LAYER = np.dtype([(name, "i8") for name in (*_SIZES, *_IN_WEIGHTS, *_IN_VALUES)])


class Network(NamedTuple):
    layers: NDArray[np.void]
    weights: Numbers
    gradient: Numbers
    values: Numbers
    errors: Numbers  # The rows of the inputs stay 0.
    turned: Numbers  # [sample, unit], for one layer at a time


class Adam(NamedTuple):
    mean: Numbers
    square: Numbers
    decayed: NDArray[np.float64]  # each beta, to the power of the steps taken


def networks(
    new: Allocator,
    spaces: Spaces,
    shapes: Sequence[Sequence[int]],
    activation: str,
    more: int = 0,
) -> tuple[list[Network], Adam]:
    """One for each of `shapes`, which lists the units of its hidden layers and then its outputs.

    They share their arrays and the rows of their inputs. Weights start with `more` others.
    """
    used = padded(more)
    size = after_inputs = BLOCK * padded(len(spaces.names))
    # The rows that pad a layer reach the gradient, so no other network's units may lie in them.
    share_rows = len({tuple(shape[:-1]) for shape in shapes}) == 1 and len(shapes[0]) > 1
    stacks = []
    for shape in shapes:
        layers = np.zeros(len(shape), LAYER)
        below = 0
        above = after_inputs if share_rows else size
        for at, (inputs, units) in enumerate(itertools.pairwise([spaces.inputs, *shape])):
            one_hot = at == 0 and spaces.categories > 0
            last = at == len(shape) - 1
            strides = (1, padded(inputs)) if last and not one_hot else (padded(units), 1)
            biases = used + max(inputs * strides[0], units * strides[1])
            kind = LINEAR if last else ACTIVATIONS[activation]
            sizes = inputs, units, kind, one_hot, spaces.first_category
            layers[at] = *sizes, used, *strides, biases, below, above
            used = biases + padded(units)
            below = above
            above += BLOCK * padded(units)
        size = max(size, above)
        stacks.append(layers)
    weights, gradient, mean, square = (new(used, np.float32) for _ in range(4))
    work = [new(length, np.float32) for length in (size, size, size)]
    adam = Adam(mean, square, new(2, np.float64, 1))
    return [Network(layers, weights, gradient, *work) for layers in stacks], adam


def as_arrays(network: Network) -> dict[str, Numbers]:
    """Each layer's weights [output, input] and biases, as PyTorch has them."""
    arrays = {}
    for at, layer in enumerate(network.layers):
        outputs, inputs = np.ogrid[: layer["outputs"], : layer["inputs"]]
        places = layer["weights"] + outputs * layer["by_output"] + inputs * layer["by_input"]
        arrays[f"weights_{at}"] = network.weights[places]
        arrays[f"biases_{at}"] = network.weights[layer["biases"] + outputs[:, 0]]
    return arrays


@called
def start_uniformly(network: Network, key: Any) -> None:
    """As PyTorch does: weights and biases lie within 1 / sqrt(inputs) of 0."""
    for layer in network.layers:
        reach = 1 / math.sqrt(layer.inputs)
        for unit in range(layer.outputs):
            for source in range(layer.inputs + 1):
                at = layer.weights + unit * layer.by_output + source * layer.by_input
                at = at if source < layer.inputs else layer.biases + unit
                network.weights[at] = (2 * uniform(key, at, 0) - 1) * reach


@called
def start_orthogonally(network: Network, key: Any, last_gain: float) -> None:
    """Gram and Schmidt make normal draws orthonormal. Hidden layers have a gain of sqrt(2)."""
    for layer in network.layers:
        count, length = min(layer.inputs, layer.outputs), max(layer.inputs, layer.outputs)
        apart, along = layer.by_output, layer.by_input
        if layer.inputs < layer.outputs:
            apart, along = along, apart
        gain = last_gain if layer.activation == LINEAR else math.sqrt(2)
        weights = network.weights[layer.weights :]
        for own in range(0, count * apart, apart):
            for n in range(0, length * along, along):
                weights[own + n] = portable.normal(draw(key, layer.weights + own + n, 0))
            for other in range(0, own + 1, apart):
                overlap = 0.0
                for n in range(0, length * along, along):
                    overlap += np.float64(weights[own + n]) * weights[other + n]
                share = overlap / gain**2 if other < own else 1 - gain / math.sqrt(overlap)
                for n in range(0, length * along, along):
                    weights[own + n] -= share * weights[other + n]


@compact
def show(network: Network, column: int, observations: Numbers, row: int) -> None:
    """Make one of the observations a sample of the block."""
    for number in range(observations.shape[1]):
        network.values[np.uint64(number * BLOCK + column)] = observations[np.uint64(row), number]


@compact
def _rows(numbers: Numbers, at: int) -> Matrix:
    return Matrix(numbers, at, np.int64(BLOCK), np.int64(1))


@called
def forward(network: Network, count: int) -> Any:
    """Work out the first so many samples. Gives where the outputs' rows start."""
    weights, values = network.weights, network.values
    for layer in network.layers:
        if layer.one_hot:
            for column in range(count):
                category = int(values[column]) - layer.first_category
                start = layer.weights + category * layer.by_input
                for unit in range(layer.outputs):
                    summed = weights[layer.biases + unit] + weights[start + unit]
                    values[layer.above + unit * BLOCK + column] = summed
        else:
            biases = Matrix(weights, layer.biases, np.int64(1), np.int64(0))
            left = Matrix(weights, layer.weights, layer.by_output, layer.by_input)
            matrices = _rows(values, layer.above), biases, left, _rows(values, layer.below)
            multiply(matrices, layer.outputs, layer.inputs, count)
        end = layer.above + layer.outputs * BLOCK
        for column in range(0, count, LANES):
            if layer.activation == TANH:
                for at in range(layer.above + column, end, BLOCK):
                    store(values, at, tanh(vector(values, at)))
            elif layer.activation == RELU:
                for at in range(layer.above + column, end, BLOCK):
                    store(values, at, where(vector(values, at) < 0, 0, vector(values, at)))
    return network.layers[-1].above


@compact
def _add_gradient(network: Network, layer: Any, count: int) -> None:
    gradient, values, errors = network.gradient, network.values, network.errors
    for unit in range(layer.outputs):
        summed = zeros(errors, LANES)
        for column in range(0, count, LANES):
            summed = summed + vector(errors, layer.above + unit * BLOCK + column)
        gradient[np.uint64(layer.biases + unit)] += total(summed)
    short, long = _rows(values, layer.below), _rows(errors, layer.above)
    rows, columns, stride = layer.inputs, layer.outputs, layer.by_input
    if layer.by_output > 1:
        short, long, rows, columns, stride = long, short, columns, rows, layer.by_output
    turned = Matrix(network.turned, np.int64(0), stride, np.int64(1))
    turn_over(long, turned, columns, count)
    if layer.one_hot:
        for column in range(count):
            for unit in range(0, stride, LANES):
                at = layer.weights + (int(values[column]) - layer.first_category) * stride + unit
                added = vector(network.turned, column * stride + unit)
                store(gradient, at, vector(gradient, at) + added)
    else:
        out = Matrix(gradient, layer.weights, stride, np.int64(1))
        multiply((out, out, short, turned), rows, count, columns)


@called
def backward(network: Network, count: int) -> None:
    """Add to the gradient. The outputs' errors must be 0 from `count` to the end of its vector."""
    values, errors = network.values, network.errors
    for at_layer in range(len(network.layers) - 1, -1, -1):
        layer = network.layers[at_layer]
        _add_gradient(network, layer, count)
        if at_layer == 0:
            break
        nothing = Matrix(errors, np.int64(0), np.int64(0), np.int64(0))
        left = Matrix(network.weights, layer.weights, layer.by_input, layer.by_output)
        matrices = _rows(errors, layer.below), nothing, left, _rows(errors, layer.above)
        multiply(matrices, layer.inputs, layer.outputs, count)
        smooth = network.layers[at_layer - 1].activation == TANH
        for column in range(0, count, LANES):
            for at in range(layer.below + column, layer.below + layer.inputs * BLOCK, BLOCK):
                value, error = vector(values, at), vector(errors, at)
                if smooth:
                    store(errors, at, fma(value * -1, value, 1) * error)
                else:
                    store(errors, at, where(value > 0, error, zeros(errors, LANES)))


@called
def descend(network: Network, adam: Adam, rate: float, most_norm: float, epsilon: float) -> bool:
    """Clip the gradient, take a step of Adam and clear the gradient. False if it is not finite."""
    weights, gradient = network.weights, network.gradient
    even = odd = zeros(gradient, LANES)
    for at in range(0, len(gradient), LANES):
        even, odd = odd, fma(vector(gradient, at), vector(gradient, at), even)
    norm = math.sqrt(total(even + odd))
    scale = min(1.0, most_norm / (norm + 1e-6))
    adam.decayed[0] *= BETA_1
    adam.decayed[1] *= BETA_2
    correction = math.sqrt(1 - adam.decayed[1])
    size, floor = rate * correction / (1 - adam.decayed[0]), epsilon * correction
    for at in range(0, len(gradient), LANES):
        slope = vector(gradient, at)
        mean = fma(vector(adam.mean, at), BETA_1, fma(slope, scale * (1 - BETA_1), TINY))
        added = fma(slope * (scale * scale * (1 - BETA_2)), slope, TINY)
        square = fma(vector(adam.square, at), BETA_2, added)
        store(weights, at, fma(mean / (root(square) + floor), -size, vector(weights, at)))
        store(adam.mean, at, mean)
        store(adam.square, at, square)
        store(gradient, at, zeros(gradient, LANES))
    return math.isfinite(norm)
