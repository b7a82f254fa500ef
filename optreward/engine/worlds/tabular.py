"""A world whose every state is known. Its columns are the kinds of outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats
from optreward.domains.lifetime import Lifetime
from optreward.domains.product import Product, cross
from optreward.domains.tables import Tables
from optreward.engine import network_scores
from optreward.engine.worlds.interface import World
from optreward.machines.machine import Machine
from optreward.machines.wiring import Wiring, wire
from optreward.rewards.lowering import Columns
from optreward.rewards.reward import MACHINE, TASK

STEP = np.dtype(
    [
        *((name, "i4") for name in ("state", "action", "kind", "next_state")),
        *((name, "f4") for name in ("reward", "value", "td_error", "advantage")),
        *((name, "?") for name in ("testing", "last")),
        ("copy", "u2"),
    ],
    align=True,
)
"""One recorded step. `next_state` is below 0 where it is terminal. An episode has a `last` one."""

OUTCOME_TIME = 12  # tabular steps that an outcome of a cross product takes to make


def plain_tables(tables: Tables) -> Tables:
    """Without the domain's own objects, which a worker may be unable to unpickle."""
    observations = [range(len(seen)) for seen in tables.observations]
    return replace(tables, environments={}, observations=observations, keys=())


def _outcomes(inputs: Sequence[str], values: Floats) -> Columns:
    steps = np.ones(values.shape[1])
    return Columns(inputs, np.ascontiguousarray(values), steps, are_outcomes=True)


class TabularWorld(World):
    count_type = np.int64

    def __init__(self, tables: Tables, inputs: Sequence[str], values: Floats) -> None:
        """`values` are those of each [input, kind], and then any that `before` reads."""
        self.tables = plain_tables(tables)
        self.weights = tables.weights
        self.phases = tables.phases
        self.worth = tables.fitness
        self.inputs = inputs
        self.columns = _outcomes(inputs, values)
        self.terms = tables.features.shape[1]
        self.observations = max(map(len, tables.observations))
        self.set_up = 4 * tables.features.size + 2 * (self.observations + 1) * tables.actions

    def amounts(self, times: Floats) -> Floats:
        return np.stack([(times * term).sum(axis=-1) for term in self.tables.features.T], axis=-1)

    def history(self, record: NDArray[np.void], lifetime: Lifetime) -> Arrays:
        if lifetime.averaged:
            terminated = record["next_state"] < 0
            copies = int(record["copy"].max(initial=0)) + 1
            ends = lifetime.bin_ends()
            shares = network_scores.shares(record["last"], terminated, lifetime.limit, ends, copies)
        else:
            shares = lifetime.shares(record["testing"])
        gains = self.tables.gains[record["kind"]]
        return {
            **{name: record[name] for name in STEP.names or ()},
            "fitness": gains * shares,
            "raw_fitness": gains,
            "events": self.tables.events[record["kind"]],
        }


class _MachineStates(World):
    """Its columns are each [situation, state of the agent's machines], whether met or not."""

    def __init__(self, wiring: Wiring, inputs: Sequence[str], values: Floats) -> None:
        self.wiring = wiring
        self.inputs = inputs
        self._values = values

    @property
    def columns(self) -> Columns:  # type: ignore[override]
        situation, state = np.indices(self.wiring.edge.shape).reshape(2, -1)
        return self.columns_at(situation, state)

    def columns_at(self, situation: NDArray[np.int64], state: NDArray[np.int64]) -> Columns:
        wiring = self.wiring
        written = np.append(wiring.values, 0)[wiring.edge] * wiring.amount
        values = self._values[:, situation // 2]
        for leaf in (MACHINE, TASK):
            values[self.inputs.index(leaf.leaf)] = written[situation, state]
        return _outcomes(self.inputs, values)

    def machine_pay(self, edges: Floats | None, shaping: Floats, gamma: Floats) -> Floats:
        if edges is None:
            edges = np.tile(self.wiring.values, (len(shaping), 1))
        return self.wiring.pays(edges, shaping, gamma).reshape(len(shaping), -1)


class MachineWorld(TabularWorld):
    """The cross product of a domain with its tasks and the agent's machines."""

    tables: Product

    def __init__(self, product: Product, inputs: Sequence[str], values: Floats) -> None:
        """`values` are by the kinds of the domain alone. Those of the machine's pay are ignored."""
        self._states = _MachineStates(product.wiring, inputs, values)
        met = self._states.columns_at(product.situation, product.machine_state)
        super().__init__(product, inputs, met.values)
        self.terms = len(product.wiring.values)
        self.set_up += 16 * product.wiring.edge.size

    def counterfactual(self) -> World:
        return self._states

    def machine_pay(self, edges: Floats | None, shaping: Floats, gamma: Floats) -> Floats:
        product = self.tables
        places = product.situation * product.wiring.states + product.machine_state
        return self._states.machine_pay(edges, shaping, gamma).take(places, axis=1)

    def amounts(self, times: Floats) -> Floats:
        wiring = self.tables.wiring
        place = self.tables.situation, self.tables.machine_state
        taken = wiring.edge[place]
        sums = times * wiring.amount[place]
        return np.stack([sums[..., taken == edge].sum(-1) for edge in range(self.terms)], axis=-1)

    def history(self, record: NDArray[np.void], lifetime: Lifetime) -> Arrays:
        product = self.tables
        state = product.machine_state[record["kind"]]
        return super().history(record, lifetime) | {
            "state": record["state"] // len(product.modes),
            "next_state": record["next_state"] // len(product.modes),
            "task": product.wiring.task[state] + 1,
            "machine_state": product.wiring.number[state],
        }


@dataclass(frozen=True)
class Crossing:
    """It makes the world of any machines whose edges pay numbers."""

    domain: Tables
    tasks: Wiring
    inputs: Sequence[str]
    values: Floats

    def __call__(self, machines: Sequence[Machine]) -> MachineWorld:
        wiring = wire(machines, self.domain.labels, self.domain.measured)
        return MachineWorld(cross(self.domain, self.tasks, wiring), self.inputs, self.values)
