"""A world that can only be stepped: a simulator, or a Gymnasium environment.

Its columns are the amounts of its dynamics, which are the terms and then the events, and last the
step itself. Its counts have the amounts too, and then the episodes that ended and their fitness.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats
from optreward.domains.lifetime import Lifetime
from optreward.engine import network_scores
from optreward.engine.worlds.interface import World
from optreward.rewards.lowering import Columns
from optreward.simulators.dynamics import TERMINATED, TRUNCATED, Dynamics
from optreward.simulators.histories import TALLIED

Path = Sequence[str | int]
"""The way to a number in a row: through the names of fields, and perhaps to a place in an array."""


class Recording(NamedTuple):
    """Every step of a lifetime."""

    notes: NDArray[np.void]  # the copy, episode, status, reward, value, TD error and advantage
    before: NDArray[np.void]  # the row of that copy
    after: NDArray[np.void]
    testing: NDArray[np.bool_]


class SteppedWorld(World):
    count_type = np.float64
    set_up = 200_000

    def __init__(
        self, dynamics: Dynamics, terms: int, worth: Floats, paths: Mapping[str, Path]
    ) -> None:
        """`worth` is that of each amount that is counted. `paths` lead to all inputs."""
        (amounts,) = dynamics.row["amounts"].shape
        self.dynamics = dynamics
        self.paths = list(paths.values())
        self.weights = np.ones(1)
        self.phases = np.zeros(1, np.int64)
        self.worth = np.pad(worth, (0, len(TALLIED)))
        self.inputs = list(paths)
        self.terms = terms
        self.worth_of_amounts = np.pad(worth, (0, amounts - len(worth)))
        places = {name: int(path[1]) for name, path in paths.items() if path[0] == "amounts"}
        values = np.zeros((len(places), amounts + 1))
        values[range(len(places)), list(places.values())] = 1
        steps = np.append(np.zeros(amounts), 1)
        self.columns = Columns(list(places), values, steps, are_outcomes=False)

    def counts_in(self, tallies: Floats) -> Floats:
        """The counts [..., event], from an agent's tallies of the amounts and of its episodes."""
        return tallies

    def amounts(self, times: Floats) -> Floats:
        return times[..., : self.terms]

    def history(self, record: Recording, lifetime: Lifetime) -> Arrays:
        if lifetime.averaged:
            ended = np.isin(record.notes["status"], [TERMINATED, TRUNCATED])
            copies = int(record.notes["copy"].max(initial=0)) + 1
            ends = lifetime.bin_ends()
            shares = network_scores.shares(ended, ended, lifetime.limit, ends, copies)
        else:
            shares = lifetime.shares(record.testing)
        gains = (record.after["amounts"] * self.worth_of_amounts).sum(axis=1)
        return {
            **{name: record.notes[name] for name in record.notes.dtype.names or ()},
            "testing": record.testing,
            "raw_fitness": gains,
            "fitness": gains * shares,
            "before": record.before,
            "after": record.after,
        }
