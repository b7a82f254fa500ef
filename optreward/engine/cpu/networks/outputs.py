"""Reading a network's outputs: the highest of them, and the value of what a copy now sees."""

import numpy as np

from optreward.engine.cpu.networks import normalization
from optreward.engine.cpu.networks.layers import BLOCK, Network
from optreward.engine.cpu.networks.life import AgentLife
from optreward.engine.cpu.networks.network import forward
from optreward.engine.cpu.networks.normalization import Normalizer
from optreward.numerics.kernels import called, inlined


@inlined
def best_among(network: Network, column: int, first: int, end: int) -> tuple[int, float]:
    """The first of a sample's highest outputs in a range, counted from its start, and its value.

    The value is NaN if any of those outputs is not finite.
    """
    values = network.values
    start = network.layers[-1].above + first * BLOCK + column
    chosen = 0
    zero_if_finite = 0.0
    for output in range(end - first):
        zero_if_finite += values[start + output * BLOCK] * 0.0
        if values[start + output * BLOCK] > values[start + chosen * BLOCK]:
            chosen = output
    return chosen, values[start + chosen * BLOCK] + zero_if_finite


@inlined
def best(network: Network, column: int) -> tuple[int, float]:
    """The same among all the outputs."""
    chosen, value = best_among(network, np.int64(column), np.int64(0), network.layers[-1].outputs)
    return chosen, value


@called
def value_seen(life: AgentLife, normalizer: Normalizer, network: Network, copy: int) -> float:
    """The highest output for a copy's observation. It overwrites the block's first sample."""
    normalization.show(normalizer, network, np.int64(0), life.observations, copy)
    forward(network, np.int64(1))
    return float(best(network, np.int64(0))[1])
