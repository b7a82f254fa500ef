"""The arrays of a DQN agent on the CPU."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.engine.cpu.networks.adam import Adam, new_adam
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.layers import BLOCK, Network, new_networks
from optreward.engine.cpu.networks.matrices import Numbers
from optreward.engine.cpu.networks.normalization import Normalizer, new_normalizer
from optreward.engine.network_options import falls
from optreward.learners.dqn import rule
from optreward.simulators.dynamics import Spaces

PROGRESS = np.dtype([("updates", "i8"), ("updates_due", "i8")])
TRANSITION = np.dtype([("reward", "f4"), ("action", "i2"), ("status", "i2")])
CHOICE = np.dtype(
    [
        ("action", "i8"),
        ("q_value", "f8"),
        ("highest", "f8"),  # of all the actions' values
    ]
)
REPLAYED = np.dtype(
    [
        ("place", "i8"),  # in the buffer
        ("rewards", "f8"),
        ("discount", "f8"),
        ("target_q_value", "f8"),
    ]
)


class DqnMind(NamedTuple):
    settings: NDArray[np.void]  # one rule.SETTINGS
    progress: NDArray[np.void]  # one PROGRESS
    online: Network
    target: Network  # It shares all but its weights with the other.
    adam: Adam
    normalizer: Normalizer
    # The replay buffer, by step modulo its length. Nothing is normalised until it is drawn.
    transitions: NDArray[np.void]  # TRANSITION
    observations: Numbers  # [transition, number]
    next_observations: Numbers
    # For each column of the networks' block:
    choices: NDArray[np.void]  # CHOICE, while the agent acts
    replayed: NDArray[np.void]  # REPLAYED, while it learns


def new_mind(
    allocator: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
) -> DqnMind:
    shape = [*settings["net_arch"], len(spaces.actions)]
    (online,) = new_networks(allocator, spaces, [shape], settings["activation_fn"])
    copies = settings["n_envs"]
    numbers = {**settings, **falls(settings)}
    if settings["gradient_steps"] < 0:
        numbers["gradient_steps"] = settings["train_freq"] * copies
    size = min(max(settings["buffer_size"] // copies, 1) * copies, steps)
    return DqnMind(
        settings=allocator.record(rule.SETTINGS, numbers),
        progress=allocator.zeros(1, PROGRESS),
        online=online,
        target=online._replace(weights=allocator.zeros(len(online.weights), np.float32)),
        adam=new_adam(allocator, online, rule.ADAM_EPSILON),
        normalizer=new_normalizer(allocator, settings, spaces),
        transitions=allocator.zeros(size, TRANSITION),
        observations=allocator.zeros((size, len(spaces.names)), np.float32),
        next_observations=allocator.zeros((size, len(spaces.names)), np.float32),
        choices=allocator.zeros(BLOCK, CHOICE),
        replayed=allocator.zeros(BLOCK, REPLAYED),
    )
