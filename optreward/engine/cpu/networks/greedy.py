"""The tests of a network, which takes its highest output's action, or the means of its actions."""

import math
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.networks import environment_steps, normalization
from optreward.engine.cpu.networks.environment_steps import Life
from optreward.engine.cpu.networks.network import BLOCK, Network, forward
from optreward.engine.cpu.networks.normalization import Normalizer
from optreward.numerics.kernels import called, compact
from optreward.simulators.dynamics import Spaces


class Head(NamedTuple):
    """What the outputs of a network that acts stand for."""

    limits: Floats  # [action, low or high], with no rows unless actions are numbers to set
    edges: Integers  # The outputs for part n of an action go from edges[n] up to edges[n + 1].


def head_of(spaces: Spaces) -> Head:
    limits = np.zeros((0, 2)) if spaces.limits is None else spaces.limits.copy()
    return Head(limits, np.cumsum([0, *spaces.choices], dtype=np.int64))


@compact
def _best_among(network: Network, column: int, first: int, end: int) -> tuple[int, Any]:
    at = network.layers[-1].above + first * BLOCK + column
    chosen = 0
    nothing = 0.0
    for output in range(end - first):
        nothing += network.values[at + output * BLOCK] * 0.0
        if network.values[at + output * BLOCK] > network.values[at + chosen * BLOCK]:
            chosen = output
    return chosen, network.values[at + chosen * BLOCK] + nothing


@compact
def best(network: Network, column: int) -> Any:
    """The first of a sample's highest outputs, and its value. That is NaN if any is not finite."""
    return _best_among(network, np.int64(column), np.int64(0), network.layers[-1].outputs)


@called
def _highest(life: Life, normalizer: Normalizer, critic: Network, copy: int) -> Any:
    normalization.show(normalizer, critic, 0, life.observations, copy)
    forward(critic, np.int64(1))
    return best(critic, 0)[1]


@compact
def estimate(life: Life, normalizer: Normalizer, critic: Network, copy: int, wanted: bool) -> Any:
    """The value of a copy's observation, if it is `wanted` and a formula reads the learner."""
    if wanted and life.formula.reads_learner:
        return _highest(life, normalizer, critic, copy)
    return 0.0


@compact
def test(
    life: Life, normalizer: Normalizer, actor: Network, critic: Network, head: Head, turns: int
) -> Any:
    copy = len(life.copies) - 1
    limits, edges = head
    for _ in range(turns):
        if not environment_steps.is_testing(life):
            break
        normalization.show(normalizer, actor, 0, life.observations, copy)
        outputs = forward(actor, np.int64(1))
        for part in range(len(edges) - 1):
            choice, _ = _best_among(actor, np.int64(0), edges[part], edges[part + 1])
            life.actions[copy, part] = choice
        for at in range(len(limits)):
            mean = actor.values[outputs + at * BLOCK]
            life.actions[copy, at] = min(max(mean, limits[at, 0]), limits[at, 1])
        if environment_steps.check(life, math.isfinite(best(actor, 0)[1])):
            value = estimate(life, normalizer, critic, copy, True)
            status = environment_steps.take(life, copy)
            after = estimate(life, normalizer, critic, copy, environment_steps.bootstraps(status))
            environment_steps.pay(life, copy, status, (value, value, after))
            environment_steps.move_on(life, copy, status)
    return not environment_steps.is_testing(life)
