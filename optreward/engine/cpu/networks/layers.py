"""Where the weights and the units of fully connected networks lie in their arrays.

A network works on a *block* of up to 64 samples. `values` and `errors` have a row for each unit and
a column for each sample, so that a vector runs across samples. An error is the derivative of the
loss by a unit's input. A hidden layer's weights have a row for each input, and the last layer's a
row for each output, so that the long side lies along vectors.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.matrices import Numbers, padded
from optreward.simulators.dynamics import Spaces

BLOCK = 64
LINEAR, TANH, RELU = range(3)
ACTIVATIONS = {"tanh": TANH, "relu": RELU}

LAYER = np.dtype(
    [
        ("inputs", "i8"),
        ("outputs", "i8"),
        ("activation", "i8"),
        ("one_hot", "i8"),
        ("first_category", "i8"),
        # Places in `weights`: where the layer's start, their strides, and where its biases start.
        ("weights", "i8"),
        ("by_input", "i8"),
        ("by_output", "i8"),
        ("biases", "i8"),
        # Places in `values` and `errors`: where the rows of its inputs and of its outputs start.
        ("below", "i8"),
        ("above", "i8"),
    ],
    align=True,
)
Layer: TypeAlias = Any
"""One LAYER."""


class Network(NamedTuple):
    layers: NDArray[np.void]
    weights: Numbers
    gradient: Numbers
    values: Numbers
    errors: Numbers  # The rows of the inputs stay 0.
    transposed: Numbers  # [sample, unit], for one layer at a time


def new_networks(
    allocator: Allocator,
    spaces: Spaces,
    shapes: Sequence[Sequence[int]],
    activation: str,
    free_weights: int = 0,
) -> list[Network]:
    """One for each of `shapes`, which lists the units of its hidden layers and then its outputs.

    They share their arrays and the rows of their inputs. The first weights belong to no layer.
    """
    # The rows that pad a layer reach the gradient, so no other network's units may lie in them.
    share_rows = len({tuple(shape[:-1]) for shape in shapes}) == 1 and len(shapes[0]) > 1
    end_of_inputs = BLOCK * padded(len(spaces.names))
    end_of_values = end_of_inputs
    end_of_weights = padded(free_weights)
    stacks = []
    for shape in shapes:
        first_value = end_of_inputs if share_rows else end_of_values
        layers = _layers(spaces, shape, ACTIVATIONS[activation], end_of_weights, first_value)
        outputs = padded(shape[-1])
        end_of_weights = int(layers[-1]["biases"]) + outputs
        end_of_values = max(end_of_values, int(layers[-1]["above"]) + BLOCK * outputs)
        stacks.append(layers)
    weights = allocator.zeros(end_of_weights, np.float32)
    gradient = allocator.zeros(end_of_weights, np.float32)
    values = allocator.zeros(end_of_values, np.float32)
    errors = allocator.zeros(end_of_values, np.float32)
    transposed = allocator.zeros(end_of_values, np.float32)
    return [Network(layers, weights, gradient, values, errors, transposed) for layers in stacks]


def _layers(
    spaces: Spaces, shape: Sequence[int], activation: int, first_weight: int, first_value: int
) -> NDArray[np.void]:
    layers = np.zeros(len(shape), LAYER)
    layers["first_category"] = spaces.first_category
    layers["one_hot"][0] = spaces.categories > 0
    layers["activation"][:-1] = activation
    layers["activation"][-1] = LINEAR
    below = 0
    above = first_value
    sizes = itertools.pairwise([spaces.inputs, *shape])
    for layer, (inputs, outputs) in zip(layers, sizes, strict=True):
        layer["inputs"] = inputs
        layer["outputs"] = outputs
        if layer["activation"] == LINEAR and not layer["one_hot"]:
            layer["by_input"] = 1
            layer["by_output"] = padded(inputs)
            biases = first_weight + outputs * padded(inputs)
        else:
            layer["by_input"] = padded(outputs)
            layer["by_output"] = 1
            biases = first_weight + inputs * padded(outputs)
        layer["weights"] = first_weight
        layer["biases"] = biases
        layer["below"] = below
        layer["above"] = above
        first_weight = biases + padded(outputs)
        below = above
        above += BLOCK * padded(outputs)
    return layers


def as_arrays(network: Network) -> dict[str, Numbers]:
    """Each layer's weights [output, input] and biases, as PyTorch has them."""
    arrays = {}
    for number, layer in enumerate(network.layers):
        outputs, inputs = np.ogrid[: layer["outputs"], : layer["inputs"]]
        places = layer["weights"] + outputs * layer["by_output"] + inputs * layer["by_input"]
        arrays[f"weights_{number}"] = network.weights[places]
        arrays[f"biases_{number}"] = network.weights[layer["biases"] + outputs[:, 0]]
    return arrays
