"""HRM's controller, which chooses among the options of a machine's state."""

import numpy as np

from optreward.engine import draws, epsilon_greedy
from optreward.engine.cpu.tables.lanes import Pack
from optreward.engine.packed_tables import DRAW_BITS
from optreward.learners.counterfactual import rule
from optreward.learners.counterfactual.agents import MachineAgents, controller_row
from optreward.learners.counterfactual.columns import NONE
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw

OPTION_SLOT = draws.FIRST_FREE_SLOT
NOISE_SLOT = draws.FIRST_FREE_SLOT + 1


@inlined
def _options(agents: MachineAgents, lane: int, cell: int, state: int) -> slice:
    """The places in the controller of the options of a machine's state."""
    row = controller_row(agents, lane, cell)
    first_option = agents.machines.first_option
    return slice(row + first_option[state], row + first_option[state + 1])


@inlined
def greedy_option(agents: MachineAgents, lane: int, cell: int, state: int) -> int:
    best = epsilon_greedy.first_best(agents.controller[_options(agents, lane, cell, state)])
    return int(agents.machines.first_option[state] + best)


@inlined
def begin_option(pack: Pack, agents: MachineAgents, lane: int) -> None:
    positions = agents.positions
    cell = positions.cell[lane]
    state = positions.machine_state[lane]
    values = agents.controller[_options(agents, lane, cell, state)]
    bits = np.int64(draw(pack.key[lane], pack.tick, OPTION_SLOT) >> np.uint64(1))
    chosen = epsilon_greedy.or_explore(
        greedy=np.int64(epsilon_greedy.any_best(values, bits & agents.settings.tie_mask[lane])),
        random_action=draws.pick((bits >> draws.PICK_BITS) & draws.PICK_MASK, len(values)),
        explore_draw=bits >> (63 - DRAW_BITS),
        threshold=agents.settings.explore_threshold[lane],
    )
    positions.column[lane] = agents.machines.first_option[state] + chosen
    positions.origin[lane] = controller_row(agents, lane, cell) + positions.column[lane]
    positions.option_return[lane] = 0
    positions.discount[lane] = 1


@inlined
def extend_option(agents: MachineAgents, lane: int, reward: float) -> None:
    positions = agents.positions
    positions.option_return[lane], positions.discount[lane] = rule.extended(
        positions.option_return[lane], positions.discount[lane], reward, agents.settings.gamma[lane]
    )


@inlined
def end_option(pack: Pack, agents: MachineAgents, lane: int) -> None:
    positions = agents.positions
    next_value = np.float32(0)
    if pack.row[lane] != pack.row_0[lane]:
        next_options = _options(agents, lane, positions.cell[lane], positions.machine_state[lane])
        next_value = epsilon_greedy.highest(agents.controller[next_options])
    origin = positions.origin[lane]
    agents.controller[origin] = rule.updated_controller(
        value=agents.controller[origin],
        alpha=agents.settings.alpha[lane],
        option_return=positions.option_return[lane],
        discount=positions.discount[lane],
        next_value=next_value,
    )
    positions.column[lane] = NONE
