"""A network's outputs, gradient and steps of Adam, worked out by the threads of one block.

The weights lie as `cpu/networks/layers.py` lays them out. Shared memory has a copy of them, then a
number for each thread's part of a sum, and then *rows* with a column for each of up to `BLOCK`
samples: those of the inputs, and of each layer's units in turn. On the way back, each unit's errors
take the place of its values. The gradient and Adam's averages stay in global memory.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from optreward.card.fours import load_four, store_four
from optreward.card.ptx import MOST_THREADS
from optreward.card.threads import each_thread, quotient, shared_numbers, wait_for_all
from optreward.engine.cpu.networks import adam
from optreward.engine.cpu.networks.adam import Adam
from optreward.engine.cpu.networks.layers import BLOCK, LINEAR, RELU, TANH, Layer, Network
from optreward.engine.cpu.networks.matrices import Numbers
from optreward.engine.cuda import products
from optreward.engine.cuda.products import Factor, Product, along_depth, along_rows
from optreward.numerics import portable32
from optreward.numerics.kernels import inlined, shared
from optreward.numerics.vectors import fma, where

THREADS = MOST_THREADS
PITCH = BLOCK + 4
"""From one row to the next, which spreads a column over the banks."""
ZERO = np.float32(0)


@shared
def in_fours(count: int) -> int:
    return (count + 3) // 4 * 4


def shared_bytes(networks: list[Network], more_rows: int) -> int:
    """For networks that share their weights and take turns, with some rows after their outputs."""
    rows = max(
        sum(map(in_fours.py_func, [network.layers["inputs"][0], *network.layers["outputs"]]))
        for network in networks
    )
    return 4 * int(len(networks[0].weights) + THREADS + (rows + more_rows) * PITCH)


@inlined
def parts_at(network: Network) -> int:
    return len(network.weights)


@inlined
def inputs_at(network: Network) -> int:
    return len(network.weights) + THREADS


@inlined
def outputs_at(network: Network) -> int:
    at = inputs_at(network)
    for layer in network.layers:
        at += in_fours(layer.inputs) * PITCH
    return int(at)


@inlined
def cell(first_row: int, row: int, column: int) -> np.uint32:
    return np.uint32(first_row + row * PITCH + column)


@inlined
def sum_of_parts(network: Network) -> np.float32:
    """Outside a phase, the sum of the threads' parts."""
    wait_for_all()
    at = parts_at(network)
    total = ZERO
    for four in range(at, at + THREADS, 4):
        a, b, c, d = load_four(shared_numbers(), four)
        total += (a + b) + (c + d)
    return total


@inlined
def take_in_weights(network: Network) -> None:
    weights = network.weights
    for thread in each_thread():
        for at in range(4 * thread, len(weights), 4 * THREADS):
            store_four(shared_numbers(), at, load_four(weights, at))


@inlined
def show_nothing(network: Network, column: int) -> None:
    """Within a phase, clear a sample's inputs. Samples and inputs are padded to fours with 0."""
    for number in range(in_fours(network.layers[0].inputs)):
        shared_numbers()[cell(inputs_at(network), number, column)] = 0


@inlined
def show(network: Network, column: int, observation: Numbers) -> None:
    show_nothing(network, column)
    for number in range(len(observation)):
        shared_numbers()[cell(inputs_at(network), number, column)] = observation[number]


class _Units(NamedTuple):
    at: int
    activation: int
    biases: int


@inlined
def _bias(units: _Units, unit: int, column: int) -> np.float32:
    bias: np.float32 = shared_numbers()[np.uint32(units.biases + unit)]
    return bias


@inlined
def _activate(units: _Units, unit: int, column: int, total: np.float32) -> None:
    """Without a branch, so that a tile's units are worked out side by side."""
    bent = quotient(*portable32.tanh_as_fraction(total))
    straight = where((units.activation == RELU) & (total < 0), ZERO, total)
    shared_numbers()[cell(units.at, unit, column)] = where(units.activation == TANH, bent, straight)


@inlined
def forward(network: Network, count: int) -> None:
    """Work out the first so many samples, and those that pad them."""
    below = inputs_at(network)
    for layer in network.layers:
        above = below + in_fours(layer.inputs) * PITCH
        units = _Units(above, layer.activation, layer.biases)
        inputs = Factor(below, 1, PITCH)
        # Up to three inputs are padded with zeros, which cancel the weights that follow theirs.
        depth = max(layer.inputs, 4) if below == inputs_at(network) else layer.inputs
        hidden = Factor(layer.weights, 1, layer.by_input)
        product = Product(hidden, inputs, layer.outputs, in_fours(count), depth)
        if layer.activation != LINEAR and products.fits_tiles(product):
            products.by_tiles(
                along_rows, along_rows, _bias, _activate, units, shared_numbers(), product
            )
        else:
            weights = Factor(layer.weights, layer.by_output, layer.by_input)
            product = Product(weights, inputs, layer.outputs, in_fours(count), layer.inputs)
            products.by_elements(_bias, _activate, units, shared_numbers(), product)
        below = above


class _Slopes(NamedTuple):
    gradient: Numbers
    start: int
    by_input: int
    by_output: int


@inlined
def _slope(slopes: _Slopes, source: int, unit: int) -> np.float32:
    at = slopes.start + source * slopes.by_input + unit * slopes.by_output
    slope: np.float32 = slopes.gradient[np.uint32(at)]
    return slope


@inlined
def _keep_slope(slopes: _Slopes, source: int, unit: int, total: np.float32) -> None:
    at = slopes.start + source * slopes.by_input + unit * slopes.by_output
    slopes.gradient[np.uint32(at)] = total


@inlined
def add_sums_of_rows(gradient: Numbers, start: int, first_row: int, rows: int, count: int) -> None:
    """To the gradient from `start` on, the sum of each of some rows."""
    for thread in each_thread():
        for row in range(thread, rows, THREADS):
            total = ZERO
            for column in range(0, count, 4):
                a, b, c, d = load_four(shared_numbers(), cell(first_row, row, column))
                total += (a + b) + (c + d)
            gradient[np.uint32(start + row)] += total


@inlined
def _add_gradient(network: Network, layer: Layer, below: int, above: int, count: int) -> None:
    """That of a layer's weights is the product of its inputs' values and its outputs' errors."""
    add_sums_of_rows(network.gradient, layer.biases, above, layer.outputs, count)
    slopes = _Slopes(network.gradient, layer.weights, layer.by_input, layer.by_output)
    product = Product(
        Factor(below, PITCH, 1), Factor(above, PITCH, 1), layer.inputs, layer.outputs, count
    )
    if products.fits_tiles(product):
        products.by_tiles(
            along_depth, along_depth, _slope, _keep_slope, slopes, shared_numbers(), product
        )
    else:
        products.by_elements(_slope, _keep_slope, slopes, shared_numbers(), product)


@inlined
def _nothing(units: _Units, unit: int, column: int) -> np.float32:
    return ZERO


@inlined
def _pass_error(units: _Units, unit: int, column: int, error: np.float32) -> None:
    value = shared_numbers()[cell(units.at, unit, column)]
    bent = fma(-value, value, 1) * error
    straight = where(value > 0, error, ZERO)
    shared_numbers()[cell(units.at, unit, column)] = where(units.activation == TANH, bent, straight)


@inlined
def _pass_errors_down(layer: Layer, units: _Units, above: int, count: int) -> None:
    errors = Factor(above, 1, PITCH)
    weights = Factor(layer.weights, layer.by_input, layer.by_output)
    product = Product(weights, errors, layer.inputs, count, layer.outputs)
    if layer.activation != LINEAR and products.fits_tiles(product):
        in_depth = Factor(layer.weights, layer.by_input, 1)
        product = Product(in_depth, errors, layer.inputs, count, layer.outputs)
        products.by_tiles(
            along_depth, along_rows, _nothing, _pass_error, units, shared_numbers(), product
        )
    else:
        products.by_elements(_nothing, _pass_error, units, shared_numbers(), product)


@inlined
def backward(network: Network, count: int) -> None:
    """Add to the gradient. The outputs' errors must be 0 in the samples that pad."""
    layers = network.layers
    above = outputs_at(network)
    for number in range(len(layers) - 1, -1, -1):
        layer = layers[number]
        below = above - in_fours(layer.inputs) * PITCH
        _add_gradient(network, layer, below, above, in_fours(count))
        if number > 0:
            units = _Units(below, layers[number - 1].activation, 0)
            _pass_errors_down(layer, units, above, in_fours(count))
        above = below


@inlined
def gradient_norm(network: Network) -> float:
    gradient = network.gradient
    for thread in each_thread():
        squares = ZERO
        for at in range(4 * thread, len(gradient), 4 * THREADS):
            a, b, c, d = load_four(gradient, at)
            squares = fma(a, a, fma(b, b, fma(c, c, fma(d, d, squares))))
        shared_numbers()[parts_at(network) + thread] = squares
    return math.sqrt(sum_of_parts(network))


@inlined
def descend(network: Network, averages: Adam, step: Any) -> None:
    """Take an `adam.Step`, and clear the gradient."""
    weights = network.weights
    gradient = network.gradient
    means = averages.mean
    squares = averages.square
    for thread in each_thread():
        for at in range(4 * thread, len(weights), 4 * THREADS):
            slope = load_four(gradient, at)
            mean = load_four(means, at)
            square = load_four(squares, at)
            weight = load_four(shared_numbers(), at)
            a = adam.stepped(step, weight[0], mean[0], square[0], slope[0])
            b = adam.stepped(step, weight[1], mean[1], square[1], slope[1])
            c = adam.stepped(step, weight[2], mean[2], square[2], slope[2])
            d = adam.stepped(step, weight[3], mean[3], square[3], slope[3])
            store_four(shared_numbers(), at, (a[0], b[0], c[0], d[0]))
            store_four(weights, at, (a[0], b[0], c[0], d[0]))
            store_four(means, at, (a[1], b[1], c[1], d[1]))
            store_four(squares, at, (a[2], b[2], c[2], d[2]))
            store_four(gradient, at, (ZERO, ZERO, ZERO, ZERO))
