"""CRM, QRM and HRM in the lanes: an agent's birth and end. `steps.py` has what lies between."""

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import refuse_past
from optreward.domains.product import Product
from optreward.domains.tables import Tables
from optreward.engine import draws
from optreward.engine.cpu.tables import lanes, loop
from optreward.engine.cpu.tables.lanes import Lifetimes, padded
from optreward.engine.cpu.tables.layouts import new_record
from optreward.engine.cpu.tables.loop import KernelArrays, has_overflowed
from optreward.engine.cpu.tables.program import MAX_VALUES, TableProgram
from optreward.engine.epsilon_greedy import first_best
from optreward.engine.interface import Batch
from optreward.engine.learner import Learner
from optreward.engine.packed_tables import PackedTables
from optreward.learners.counterfactual import options
from optreward.learners.counterfactual.agents import (
    MachineAgents,
    MachineArrays,
    Positions,
    controller_row,
    down_column,
    has_options,
    q_row,
)
from optreward.learners.counterfactual.columns import NONE, option_columns, state_columns
from optreward.learners.counterfactual.steps import locate, step_until
from optreward.learners.q_learning import action_values
from optreward.learners.q_learning.action_values import LaneSettings
from optreward.learners.q_learning.rule import initial_value
from optreward.numerics.kernels import Kernel, aligned_zeros, inlined
from optreward.numerics.streams import uniform
from optreward.numerics.vectors import WIDTH


@inlined
def _cells_of(lives: Lifetimes, agents: MachineAgents, lane: int) -> int:
    return int(lanes.observations_of(lives, lane) // agents.machines.states)


@inlined
def _be_born(lives: Lifetimes, agents: MachineAgents, lane: int) -> None:
    action_values.note_birth(lives, agents.settings, lane)
    if not lives.pack.alive[lane]:
        return
    machines = agents.machines
    actions = len(agents.actions)
    key = lives.pack.key[lane]
    given = lanes.settings_of(lives, lane)
    q_init = given.q_init
    q_noise = given.q_noise
    for cell in range(_cells_of(lives, agents, lane)):
        row = q_row(agents, lane, cell)
        for column in range(machines.width):
            number = cell * machines.columns + column
            for action in range(actions):
                noise = uniform(key, number * actions + action, draws.NOISE) if q_noise else 0.0
                place = row + action * machines.width + column
                agents.q[place] = initial_value(q_init, q_noise, noise)
            if has_options(agents):
                noise = uniform(key, number, options.NOISE_SLOT)
                place = controller_row(agents, lane, cell) + column
                agents.controller[place] = initial_value(q_init, q_noise, noise)


@inlined
def _settle(lives: Lifetimes, agents: MachineAgents, lane: int) -> None:
    action_values.settle(lives, agents.settings, lane)
    locate(lives, agents, lane)
    if lives.pack.episode_step[lane] == 0:
        agents.positions.column[lane] = NONE


@inlined
def _retire(lives: Lifetimes, agents: MachineAgents, lane: int) -> None:
    results = lives.results
    job = lives.pack.first_job + lane
    cells = _cells_of(lives, agents, lane)
    q = agents.q[q_row(agents, lane, 0) : q_row(agents, lane, cells)]
    controller = agents.controller[
        controller_row(agents, lane, 0) : controller_row(agents, lane, cells)
    ]
    results.diverged[job] = has_overflowed(q) or has_overflowed(controller)
    if results.policy.shape[1] == 0:
        return
    states = agents.machines.states
    for cell in range(cells):
        for state in range(states):
            column = state
            if has_options(agents):
                column = options.greedy_option(agents, lane, cell, state)
            values = agents.q[down_column(agents, q_row(agents, lane, cell) + column)]
            results.policy[job, cell * states + state] = first_best(values)


def _live(arrays: KernelArrays, allowance: int) -> int:
    return int(loop.live(_be_born, _settle, step_until, _retire, arrays, allowance))


class CrmProgram(TableProgram):
    kernel = Kernel(_live)
    lanes = WIDTH
    columns_of = staticmethod(state_columns)

    def __init__(self, learner: Learner, tables: Tables, packed: PackedTables) -> None:
        super().__init__(learner, tables, packed)
        assert isinstance(tables, Product)
        self.wiring = tables.wiring
        self.situation = tables.situation
        self.columns = self.columns_of(self.wiring)
        self.cells = (packed.rows - 1) // self.wiring.states
        values = self.cells * packed.actions * len(self.columns.state)
        refuse_past(MAX_VALUES, values, "The values of one agent", "Use fewer or smaller machines.")

    def effort(self) -> int:
        return 6 + len(self.columns.state) // 4

    def new_agents(self, batch: Batch, lane_count: int) -> MachineAgents:
        assert batch.payment.counterfactual is not None
        machines = self._machine_arrays(batch.payment.counterfactual)
        size = lane_count * self.cells * machines.width
        return MachineAgents(
            actions=self.actions,
            machines=machines,
            settings=new_record(LaneSettings),
            positions=new_record(Positions),
            next_values=aligned_zeros(machines.width + 1, np.float32),
            controller=aligned_zeros(size if len(machines.first_option) else 0, np.float32),
            q=aligned_zeros(size * self.packed.actions, np.float32),
        )

    def _machine_arrays(self, counterfactual: Floats) -> MachineArrays:
        columns = self.columns
        situations, count = columns.follows.shape
        width = padded.py_func(count)
        by_state = counterfactual.reshape(-1, situations, self.wiring.states)
        pay = np.zeros((len(by_state), situations, width), np.float32)
        with np.errstate(over="ignore"):
            pay[:, :, :count] = by_state[:, :, columns.state] + columns.bonus
        follows = np.full((situations, width), width, np.int32)
        follows[:, :count] = np.where(columns.follows == NONE, width, columns.follows)
        return MachineArrays(
            pay=pay.ravel(),
            follows=follows.ravel(),
            situation=self.situation,
            first_option=columns.first_option,
            states=self.wiring.states,
            columns=count,
            width=width,
            cells=self.cells,
        )


class HrmProgram(CrmProgram):
    columns_of = staticmethod(option_columns)
