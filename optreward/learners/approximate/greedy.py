"""The tests of a network, which takes its highest output's action, or the means of its actions."""

import math
from typing import Any

import numpy as np

from optreward.core.estimates import Floats
from optreward.core.kernels import called, compact
from optreward.learners.approximate import living
from optreward.learners.approximate.living import Life
from optreward.learners.approximate.network import BLOCK, Network, forward, show


@compact
def best(network: Network, column: int) -> tuple[int, Any]:
    """The first of a sample's highest outputs, and its value. That is NaN if any is not finite."""
    layer = network.layers[-1]
    at, chosen, nothing = layer.above + column, 0, 0.0
    for output in range(layer.outputs):
        nothing += network.values[at + output * BLOCK] * 0.0
        if network.values[at + output * BLOCK] > network.values[at + chosen * BLOCK]:
            chosen = output
    return chosen, network.values[at + chosen * BLOCK] + nothing


@called
def _highest(life: Life, critic: Network, copy: int) -> Any:
    show(critic, 0, life.observations, copy)
    forward(critic, np.int64(1))
    return best(critic, 0)[1]


@compact
def estimate(life: Life, critic: Network, copy: int, wanted: bool) -> Any:
    """The value of a copy's observation, if it is `wanted` and a formula reads the learner."""
    return _highest(life, critic, copy) if wanted and life.formula.reads_learner else 0.0


@compact
def test(life: Life, network: Network, critic: Network, limits: Floats, turns: int) -> Any:
    """`limits` has a row for each action that is a number to set."""
    copy = len(life.copies) - 1
    for _ in range(turns):
        if not living.is_testing(life):
            break
        show(network, 0, life.observations, copy)
        outputs = forward(network, np.int64(1))
        life.actions[copy, 0], value = best(network, 0)
        for at in range(len(limits)):
            mean = network.values[outputs + at * BLOCK]
            life.actions[copy, at] = min(max(mean, limits[at, 0]), limits[at, 1])
        if living.check(life, math.isfinite(value)):
            value, status = estimate(life, critic, copy, True), living.take(life, copy)
            after = estimate(life, critic, copy, living.bootstraps(status))
            living.pay(life, copy, status, (value, value, after))
            living.move_on(life, copy, status)
    return not living.is_testing(life)
