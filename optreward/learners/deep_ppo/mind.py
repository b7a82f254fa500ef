"""The arrays of a PPO agent, on either device.

The actor's outputs are logits, or the means of independent normal actions. The logarithms of their
standard deviations are then the first weights. An action with several parts has logits for each.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.networks.adam import Adam, new_adam
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.layers import BLOCK, Network, new_networks
from optreward.engine.cpu.networks.matrices import Numbers
from optreward.engine.cpu.networks.normalization import Normalizer, new_normalizer
from optreward.engine.network_options import falls
from optreward.learners.deep_ppo import rule
from optreward.simulators.dynamics import Spaces

PROGRESS = np.dtype(
    [
        ("gathered", "i8"),  # the samples in the rollout
        ("epochs_left", "i8"),  # of the update, or 0 while the agent gathers
        ("used", "i8"),  # the samples that this epoch has learned from
        ("shuffles", "i8"),
        ("lived", "f8"),  # the share of life, as of the update
    ],
    align=True,
)


class Block(NamedTuple):
    """The samples that the networks now hold, each array with a column for each."""

    shares: Numbers  # of the minibatch's loss, and 0 in a column that only pads
    log_probs: Numbers  # under the policy that acted
    advantages: Numbers
    returns: Numbers
    old_values: Numbers
    actions: Numbers  # [number x column]


class PpoMind(NamedTuple):
    settings: NDArray[np.void]  # one rule.SETTINGS
    progress: NDArray[np.void]  # one PROGRESS
    actor: Network
    critic: Network
    adam: Adam
    normalizer: Normalizer
    limits: Floats  # [number, low or high], with no rows unless actions are continuous
    edges: Integers  # [part + 1] The logits of part n go from edges[n] up to edges[n + 1].
    # The rollout. The samples of one step of all the copies are neighbours.
    samples: rule.Rollout
    observations: Numbers  # [sample, number], as they were seen
    actions: Numbers  # [sample, number], before any clipping
    ticks: Integers  # [sample] its place in a record of the life
    order: NDArray[np.int32]  # of the samples, in this epoch
    last_observations: Numbers  # [copy, number] at its last time limit
    block: Block


def new_mind(
    allocator: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
) -> PpoMind:
    limits = np.zeros((0, 2)) if spaces.limits is None else spaces.limits.copy()
    action_size = len(limits) or len(spaces.choices)
    layers = settings["net_arch"]
    if not isinstance(layers, Mapping):
        layers = {"pi": layers, "vf": layers}
    shapes = [*layers["pi"], len(limits) or sum(spaces.choices)], [*layers["vf"], 1]
    actor, critic = new_networks(
        allocator, spaces, shapes, settings["activation_fn"], free_weights=len(limits)
    )
    copies = settings["n_envs"]
    size = min(copies * settings["n_steps"], steps) + copies
    return PpoMind(
        settings=allocator.record(rule.SETTINGS, {**rule.UNSET, **settings, **falls(settings)}),
        progress=allocator.zeros(1, PROGRESS),
        actor=actor,
        critic=critic,
        adam=new_adam(allocator, actor, rule.ADAM_EPSILON),
        normalizer=new_normalizer(allocator, settings, spaces),
        limits=limits,
        edges=np.cumsum([0, *spaces.choices], dtype=np.int64),
        samples=allocator.zeros(size, rule.SAMPLE),
        observations=allocator.zeros((size, len(spaces.names)), np.float32),
        actions=allocator.zeros((size, action_size), np.float32),
        ticks=allocator.zeros(size, np.int64),
        order=allocator.zeros(size, np.int32),
        last_observations=allocator.zeros((copies, len(spaces.names)), np.float32),
        block=Block(
            shares=allocator.zeros(BLOCK, np.float32),
            log_probs=allocator.zeros(BLOCK, np.float32),
            advantages=allocator.zeros(BLOCK, np.float32),
            returns=allocator.zeros(BLOCK, np.float32),
            old_values=allocator.zeros(BLOCK, np.float32),
            actions=allocator.zeros(action_size * BLOCK, np.float32),
        ),
    )
