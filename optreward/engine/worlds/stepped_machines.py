"""A stepped world with tasks, and with the machines that its agents have.

Its dynamics have an amount for each of the agent's edges, and for each machine state that a step
leaves or reaches. With the potential P of `Wiring.potentials`, a step from u to u' then pays

    values[edge] + gamma * P(u') - P(u)

as a weighted sum. Those amounts differ from one machine to another, so its counts leave them out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cloudpickle
import numpy as np

from optreward.core.arrays import Floats
from optreward.engine.worlds.stepped import Path, SteppedWorld
from optreward.machines.machine import Machine
from optreward.simulators.dynamics import Dynamics
from optreward.simulators.histories import TALLIED
from optreward.simulators.machine_dynamics import MachineDynamics


class SteppedMachineWorld(SteppedWorld):
    dynamics: MachineDynamics

    def __init__(self, dynamics: MachineDynamics, worth: Floats, paths: Mapping[str, Path]) -> None:
        """`worth` is that of the amounts that are counted, which come first."""
        super().__init__(dynamics, len(dynamics.wiring.values), worth, paths)
        self.edges = slice(dynamics.places.edges, dynamics.places.left)

    def counts_in(self, tallies: Floats) -> Floats:
        counted = len(self.worth) - len(TALLIED)
        return np.concatenate([tallies[..., :counted], tallies[..., -len(TALLIED) :]], axis=-1)

    def amounts(self, times: Floats) -> Floats:
        return times[..., self.edges]

    def machine_pay(self, edges: Floats | None, shaping: Floats, gamma: Floats) -> Floats:
        wiring = self.dynamics.wiring
        places = self.dynamics.places
        if edges is None:
            edges = np.tile(wiring.values, (len(shaping), 1))
        table = np.zeros((len(edges), len(self.columns.steps)))
        table[:, self.edges] = edges
        shaped = np.flatnonzero(shaping)
        if len(shaped):
            potentials = wiring.potentials(edges[shaped])[:, : wiring.states]
            table[shaped, places.left : places.reached] = -potentials
            table[shaped, places.reached : places.end] = gamma[shaped, None] * potentials
        return table


@dataclass(frozen=True)
class SteppedTasks:
    """A domain with its tasks. Call it with the agent's machines to make their world."""

    domain: Dynamics
    tasks: Sequence[Machine]
    letters: Sequence[str]
    label_sources: Mapping[str, int]
    worth: Floats
    paths: Mapping[str, Path]

    def __call__(self, machines: Sequence[Machine]) -> SteppedMachineWorld:
        dynamics = MachineDynamics(
            self.domain, self.tasks, machines, self.letters, self.label_sources
        )
        return SteppedMachineWorld(dynamics, self.worth, self.paths)

    def __getstate__(self) -> bytes:
        """An edge may pay a function that no module holds."""
        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))
