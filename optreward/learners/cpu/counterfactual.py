"""Learners that use each step for every state of their machines (Toro Icarte et al. 2022).

Q is [lane, cell, action, column], where a cell is the domain's own observation. After a move from
s to s' by a, all columns c learn at once, in float32:

    Q[s, a, c] += alpha * (pay[c] + gamma * max Q[s', :, follows[c]] - Q[s, a, c])

In CRM a column is a machine's state, and `follows` the state that it would have gone to. In HRM it
is an option, which follows itself until its state changes. A controller,
`plan[lane, cell, option]`, then learns from the k steps of the option that it chose in s:

    plan[s, c] += alpha * (sum gamma^i r_i + gamma^k * max plan[s', options there] - plan[s, c])
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.kernels import inlined
from optreward.core.streams import draw, uniform
from optreward.core.vectors import WIDTH, gather, load, store, where
from optreward.learners.cpu import lanes, living, q_learning
from optreward.learners.cpu.history import value_action
from optreward.learners.cpu.lanes import LANES, PICK_BITS, Life
from optreward.learners.cpu.packing import EDGE, LUCK_BITS, PackedTables
from optreward.learners.cpu.rows import TINY, Table, greedy, most

OPTION, PLAN_NOISE = lanes.NOISE + 1, lanes.NOISE + 2  # slots
NONE = -1
PICK = (1 << PICK_BITS) - 1

PLACES = np.dtype(
    [
        ("cell", "i8", LANES),
        ("machine_state", "i8", LANES),
        # The column acted on. Of an option under way: where it began, its discounted reward so
        # far, and the discount.
        ("option", "i8", LANES),
        ("origin", "i8", LANES),
        ("gathered", "f4", LANES),
        ("discount", "f4", LANES),
    ],
    align=True,
)


class MachineArrays(NamedTuple):
    pay: NDArray[np.float32]  # [candidate, situation, width], flat
    follows: NDArray[np.int32]  # [situation, width], flat; `width` where nothing does
    situation: NDArray[np.int64]  # [kind]
    first_option: NDArray[np.int64]  # [machine state + 1]; empty in CRM
    states: int
    columns: int
    width: int  # columns, padded to whole vectors
    cells: int  # the most in an environment


@inlined
def _row(lane: int, cell: int, tables: PackedTables, machines: MachineArrays) -> Any:
    return (lane * machines.cells + cell) * tables.actions * machines.width


@inlined
def _options(lane: int, cell: int, state: int, machines: MachineArrays) -> tuple[Any, Any]:
    """Where in `plan` a state's options start, and their number."""
    first = machines.first_option[state]
    count = machines.first_option[state + 1] - first
    return (lane * machines.cells + cell) * machines.width + first, count


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, agents, q, _, _, plan, machines = mind
    tables, jobs, key = life.tables, life.jobs, pack.key[lane]
    q_learning.take_settings(pack, lane, life, agents)
    settings, job = lanes.settings_of(pack, jobs, lane), lanes.job_of(pack, jobs, lane)
    start, reach = settings.q_init, settings.q_noise
    for cell in range(
        tables.observations[jobs.environment[job]] // machines.states * pack.alive[lane]
    ):
        row = _row(lane, cell, tables, machines)
        for column in range(machines.width):
            place = cell * machines.columns + column
            for action in range(tables.actions):
                noise = uniform(key, place * tables.actions + action, lanes.NOISE) if reach else 0
                q[row + action * machines.width + column] = start + reach * (2 * noise - 1)
            if len(plan):
                noise = uniform(key, place, PLAN_NOISE)
                plan[row // tables.actions + column] = start + reach * (2 * noise - 1)


@inlined
def _retire(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, _, q, _, _, plan, machines = mind
    tables, results, job = life.tables, life.results, pack.first_job + lane
    for cell in range(tables.observations[life.jobs.environment[job]] // machines.states):
        row = _row(lane, cell, tables, machines)
        for at in range(row, row + tables.actions * machines.width):
            results.diverged[job] |= not np.isfinite(q[at])
        for at in range(machines.width if len(plan) else 0):
            results.diverged[job] |= not np.isfinite(plan[row // tables.actions + at])
        for state in range(machines.states if results.policy.shape[1] else 0):
            column = state
            if len(plan):
                first, count = _options(lane, cell, state, machines)
                column = machines.first_option[state] + greedy(plan, first, 1, count, 0)
            action = greedy(q, row + column, machines.width, tables.actions, 0)
            results.policy[job, cell * machines.states + state] = action


@inlined
def _locate(
    pack: Any, places: Any, lane: int, tables: PackedTables, machines: MachineArrays
) -> None:
    """From the cross product's observation. A terminal state has only its cell."""
    if pack.state[lane] < 0:
        places.cell[lane] = -1 - pack.state[lane]
        return
    row = pack.row[lane] or tables.row_of[pack.state[lane] // (tables.actions * EDGE)]
    observation = np.uint32(np.uint32(row) // np.uint32(tables.row_size) - np.uint32(1))
    places.cell[lane] = observation // np.uint32(machines.states)
    places.machine_state[lane] = observation % np.uint32(machines.states)


@inlined
def _choose_option(
    pack: Any, agents: Any, places: Any, lane: int, plan: Table, machines: MachineArrays
) -> None:
    state, bits = (
        places.machine_state[lane],
        np.int64(draw(pack.key[lane], pack.tick, OPTION) >> np.uint64(1)),
    )
    first, count = _options(lane, places.cell[lane], state, machines)
    if bits >> (63 - LUCK_BITS) < agents.explore_below[lane]:
        chosen = (((bits >> PICK_BITS) & PICK) * count) >> PICK_BITS
    else:
        chosen = greedy(plan, first, 1, count, bits & agents.tie_bits[lane])
    places.option[lane], places.origin[lane] = machines.first_option[state] + chosen, first + chosen
    places.gathered[lane], places.discount[lane] = 0, 1


@inlined
def _control(
    pack: Any,
    agents: Any,
    places: Any,
    lane: int,
    plan: Table,
    reward: Any,
    over: bool,
    machines: MachineArrays,
) -> None:
    places.gathered[lane] += places.discount[lane] * reward
    places.discount[lane] *= agents.gamma[lane]
    if over:
        later = np.float32(0)
        if pack.row[lane]:
            first, count = _options(lane, places.cell[lane], places.machine_state[lane], machines)
            later = most(plan, first, 1, count)
        target = places.gathered[lane] + places.discount[lane] * later
        plan[places.origin[lane]] += agents.alpha[lane] * (target - plan[places.origin[lane]])
        places.option[lane] = NONE


@inlined
def _settle(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, _, _, places, _, _, machines = mind
    q_learning.settle(pack, lane, life, mind)
    _locate(pack, places, lane, life.tables, machines)
    places.option[lane] = places.option[lane] if pack.age[lane] else NONE


@inlined
def _choose(pack: Any, lane: int, life: Life, history: Any, mind: Any) -> Any:
    actions, agents, q, places, _, plan, machines = mind
    if not len(plan):
        places.option[lane] = places.machine_state[lane]
    elif places.option[lane] == NONE:
        _choose_option(pack, agents, places, lane, plan, machines)
    row = _row(lane, places.cell[lane], life.tables, machines) + places.option[lane]
    return q_learning.explore(pack, agents, lane, pack.tick, q, (row, machines.width, len(actions)))


@inlined
def _learn(pack: Any, lane: int, life: Life, history: Any, mind: Any) -> None:
    actions, agents, q, places, best, plan, machines = mind
    width, column, bonus = machines.width, places.option[lane], np.float32(0)
    left = _row(lane, places.cell[lane], life.tables, machines)
    _locate(pack, places, lane, life.tables, machines)
    entry, row = (
        left + pack.action[lane] * width,
        _row(lane, places.cell[lane], life.tables, machines),
    )
    follows = machines.situation[pack.kind[lane] - pack.kind_0[lane]] * width
    pay = life.jobs.candidate[pack.first_job + lane] * len(machines.follows) + follows
    for block in range(0, width, WIDTH):
        highest = load(q, row + block)
        for action in range(1, len(actions)):
            value = load(q, row + action * width + block)
            highest = where(value > highest, value, highest)
        store(best, block, highest)
    if history is not None:  # What the agent's past adds, it adds to every column.
        values = q[entry + column], most(q, left + column, width, len(actions))
        paid, own = machines.pay[pay + column], best[machines.follows[follows + column]]
        own *= agents.gamma[lane]
        bonus = value_action(pack, lane, pack.tick, life, history, paid, values, own) - paid
    for block in range(0, width, WIDTH):
        later = gather(best, machines.follows, follows + block)
        target = load(machines.pay, pay + block) + bonus + later * agents.gamma[lane]
        value = load(q, entry + block)
        value = value + (target - value) * agents.alpha[lane]
        store(q, entry + block, where((value < TINY) & (value > -TINY), np.float32(0), value))
    if len(plan):
        over = machines.follows[follows + column] == width
        over |= pack.age[lane] + pack.tick + 1 - pack.attended[lane] == life.schedule.episode
        reward = life.memory.reward[pack.kind[lane]] + bonus
        _control(pack, agents, places, lane, plan, reward, over, machines)


@inlined
def _step_until(pack: Any, stop: int, life: Life, history: Any, mind: Any) -> None:
    living.lane_by_lane(_choose, living.no_estimates, _learn, pack, stop, life, history, mind)


def live(
    allowance: int,
    life: Life,
    history: Any,
    actions: Any,
    machines: MachineArrays,
    agents: Any,
    places: Any,
    best: Table,
    plan: Table,
    q: Table,
) -> Any:
    mind = actions, agents[0], q, places[0], best, plan, machines
    return living.live(_be_born, _settle, _step_until, _retire, allowance, 0, life, history, mind)
