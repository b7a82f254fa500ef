"""A fully connected network's outputs and gradient, for a block of samples. See `layers.py`."""

import numpy as np

from optreward.engine.cpu.networks.layers import BLOCK, RELU, TANH, Layer, Network
from optreward.engine.cpu.networks.matrices import (
    LANES,
    Matrix,
    Numbers,
    multiply,
    transpose_matrix,
    vector,
)
from optreward.numerics import portable32
from optreward.numerics.kernels import called, inlined
from optreward.numerics.vectors import fma, store, total, where, zeros


@inlined
def show(network: Network, column: int, observations: Numbers, row: int) -> None:
    """Make one of the observations a sample of the block."""
    values = network.values
    for number in range(observations.shape[1]):
        values[np.uint64(number * BLOCK + column)] = observations[np.uint64(row), number]


@inlined
def _rows(numbers: Numbers, start: int) -> Matrix:
    """The rows of a layer's units, in `values` or `errors`."""
    return Matrix(numbers, start, np.int64(BLOCK), np.int64(1))


@inlined
def _look_up(weights: Numbers, values: Numbers, layer: Layer, count: int) -> None:
    """The product with a one-hot input is one row of the weights."""
    for column in range(count):
        category = int(values[column]) - layer.first_category
        row = layer.weights + category * layer.by_input
        for unit in range(layer.outputs):
            summed = weights[layer.biases + unit] + weights[row + unit]
            values[layer.above + unit * BLOCK + column] = summed


@called
def forward(network: Network, count: int) -> int:
    """Work out the first so many samples. Gives where the outputs' rows start."""
    weights = network.weights
    values = network.values
    for layer in network.layers:
        if layer.one_hot:
            _look_up(weights, values, layer, count)
        else:
            biases = Matrix(weights, layer.biases, np.int64(1), np.int64(0))
            matrix = Matrix(weights, layer.weights, layer.by_output, layer.by_input)
            inputs = _rows(values, layer.below)
            outputs = _rows(values, layer.above)
            multiply(outputs, biases, matrix, inputs, layer.outputs, layer.inputs, count)
        end = layer.above + layer.outputs * BLOCK
        for column in range(0, count, LANES):
            if layer.activation == TANH:
                for at in range(layer.above + column, end, BLOCK):
                    store(values, at, portable32.tanh(vector(values, at)))
            elif layer.activation == RELU:
                for at in range(layer.above + column, end, BLOCK):
                    store(values, at, where(vector(values, at) < 0, 0, vector(values, at)))
    return int(network.layers[-1].above)


@inlined
def _add_gradient(network: Network, layer: Layer, count: int) -> None:
    """That of a layer's weights is the product of its inputs' values and its outputs' errors."""
    gradient = network.gradient
    values = network.values
    errors = network.errors
    for unit in range(layer.outputs):
        summed = zeros(errors, LANES)
        for column in range(0, count, LANES):
            summed = summed + vector(errors, layer.above + unit * BLOCK + column)
        gradient[np.uint64(layer.biases + unit)] += total(summed)

    # The weights have a row for each of the `across` units, and a column for each `along` one.
    across = _rows(values, layer.below)
    along = _rows(errors, layer.above)
    rows = layer.inputs
    columns = layer.outputs
    stride = layer.by_input
    if layer.by_output > 1:
        across, along = along, across
        rows, columns = columns, rows
        stride = layer.by_output
    transposed = Matrix(network.transposed, np.int64(0), stride, np.int64(1))
    transpose_matrix(along, transposed, columns, count)
    if layer.one_hot:
        for column in range(count):
            row = layer.weights + (int(values[column]) - layer.first_category) * stride
            for unit in range(0, stride, LANES):
                added = vector(transposed.numbers, column * stride + unit)
                store(gradient, row + unit, vector(gradient, row + unit) + added)
    else:
        out = Matrix(gradient, layer.weights, stride, np.int64(1))
        multiply(out, out, across, transposed, rows, count, columns)


@inlined
def _pass_errors_down(network: Network, layer: Layer, activation_below: int, count: int) -> None:
    values = network.values
    errors = network.errors
    zero = Matrix(errors, np.int64(0), np.int64(0), np.int64(0))  # The inputs' errors stay 0.
    matrix = Matrix(network.weights, layer.weights, layer.by_input, layer.by_output)
    below = _rows(errors, layer.below)
    multiply(below, zero, matrix, _rows(errors, layer.above), layer.inputs, layer.outputs, count)
    for column in range(0, count, LANES):
        for at in range(layer.below + column, layer.below + layer.inputs * BLOCK, BLOCK):
            value = vector(values, at)
            error = vector(errors, at)
            if activation_below == TANH:
                store(errors, at, fma(value * -1, value, 1) * error)
            else:
                store(errors, at, where(value > 0, error, zeros(errors, LANES)))


@called
def backward(network: Network, count: int) -> None:
    """Add to the gradient. The outputs' errors must be 0 from `count` to the end of its vector."""
    layers = network.layers
    for number in range(len(layers) - 1, -1, -1):
        _add_gradient(network, layers[number], count)
        if number > 0:
            _pass_errors_down(network, layers[number], layers[number - 1].activation, count)
