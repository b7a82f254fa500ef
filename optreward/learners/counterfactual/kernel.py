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

from optreward.engine.cpu.tables import epsilon_greedy, lanes, loop, moves
from optreward.engine.cpu.tables.lanes import LANES, PICK_BITS, Life
from optreward.engine.cpu.tables.records import is_recorded, record_action
from optreward.engine.cpu.tables.rows import TINY, Table, greedy, most
from optreward.engine.cpu.tables.step_reward import after_move, felt
from optreward.engine.packed_tables import EDGE, LUCK_BITS, PackedTables
from optreward.learners.q_learning import cpu
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw, uniform
from optreward.numerics.vectors import (
    WIDTH,
    gather,
    gather_spaced,
    load,
    magnitude,
    prefetch,
    store,
    where,
)
from optreward.numerics.vectors import lane as lane_of

OPTION, PLAN_NOISE = lanes.NOISE + 1, lanes.NOISE + 2  # slots
NONE = -1
PICK = (1 << PICK_BITS) - 1

PLACES = np.dtype(
    [
        # Places in Q: the present cell's row, the one just left, and the column that acts.
        ("row", "i4", LANES),
        ("left", "i4", LANES),
        ("acting", "i4", LANES),
        # For what the agent's past adds: the acting column's pay and the rest of its TD error.
        ("paid", "f4", LANES),
        ("value", "f4", LANES),
        ("later", "f4", LANES),
        ("bonus", "f4", LANES),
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
    epsilon_greedy.take_settings(pack, lane, life, agents)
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
    else:
        row = pack.row[lane] or tables.row_of[pack.state[lane] // (tables.actions * EDGE)]
        observation = np.uint32(np.uint32(row) // np.uint32(tables.row_size) - np.uint32(1))
        places.cell[lane] = observation // np.uint32(machines.states)
        places.machine_state[lane] = observation % np.uint32(machines.states)
    places.row[lane] = _row(lane, places.cell[lane], tables, machines)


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
    cpu.settle(pack, lane, life, mind)
    _locate(pack, places, lane, life.tables, machines)
    places.option[lane] = places.option[lane] if pack.age[lane] else NONE


@inlined
def _act(pack: Any, life: Life, mind: Any) -> None:
    actions, agents, q, places, _, plan, machines = mind
    for lane in range(pack.used):
        if not len(plan):
            places.option[lane] = places.machine_state[lane]
        elif places.option[lane] == NONE:
            _choose_option(pack, agents, places, lane, plan, machines)
        places.acting[lane] = places.row[lane] + places.option[lane]
    for group in range(0, pack.used, WIDTH):
        dice = moves.roll(pack, group, pack.tick, life.tables)
        row = gather_spaced(q, places.acting, group, machines.width, actions)
        action = epsilon_greedy.choose(pack, agents, group, pack.tick, row, dice)
        store(pack.action, group, action)
        store(places.left, group, load(places.row, group))
        moves.act(pack, group, action, dice)


@inlined
def _situation(pack: Any, lane: int, life: Life, machines: MachineArrays) -> tuple[Any, Any]:
    """Where the move just made has its columns in `follows` and in `pay`."""
    kind = np.uint32(pack.kind[lane] - pack.kind_0[lane])
    follows = machines.situation[kind] * machines.width
    candidate = life.jobs.candidate[np.uint64(pack.first_job + lane)]
    return follows, candidate * len(machines.follows) + follows


@inlined
def _feel(pack: Any, life: Life, history: Any, mind: Any) -> None:
    """What the agent's past adds, it adds to every column."""
    actions, agents, q, places, _, _, machines = mind
    width, tick = machines.width, pack.tick
    after_move(pack, life, history, len(actions))
    for lane in range(pack.used):
        if pack.alive[lane]:
            (follows, pay), column = _situation(pack, lane, life, machines), places.option[lane]
            then, best = machines.follows[follows + column], np.float32(0)
            if then < width:
                best = most(q, places.row[lane] + then, width, len(actions))
            places.paid[lane] = machines.pay[pay + column]
            places.later[lane] = best * agents.gamma[lane]
            places.value[lane] = q[places.acting[lane] + pack.action[lane] * width]
    for group in range(0, pack.used, WIDTH):
        paid = load(places.paid, group)
        value, later = load(places.value, group), load(places.later, group)
        reward = felt(pack, group, tick, life, history, paid, value, later)
        store(places.bonus, group, reward - paid)
        for lane in range(group, group + WIDTH if is_recorded(history, tick) else 0):
            if pack.alive[lane]:
                values = places.value[lane], most(q, places.acting[lane], width, len(actions))
                own = lane_of(reward, lane - group), values, places.later[lane]
                record_action(pack, lane, tick, life, history, *own)


@inlined
def _learn(pack: Any, lane: int, life: Life, mind: Any) -> None:
    actions, agents, q, places, best, plan, machines = mind
    width, bonus, row = machines.width, places.bonus[lane], places.row[lane]
    gamma, alpha = agents.gamma[lane], agents.alpha[lane]
    entry = places.left[lane] + pack.action[lane] * width
    follows, pay = _situation(pack, lane, life, machines)
    for block in range(0, width, WIDTH):
        highest = load(q, row + block)
        for action in range(1, len(actions)):
            value = load(q, row + action * width + block)
            highest = where(value > highest, value, highest)
        store(best, block, highest)
    for block in range(0, width, WIDTH):
        later = gather(best, machines.follows, follows + block)
        target = load(machines.pay, pay + block) + bonus + later * gamma
        value = load(q, entry + block)
        value = value + (target - value) * alpha
        store(q, entry + block, where(magnitude(value) < TINY, np.float32(0), value))
    if len(plan):
        over = machines.follows[follows + places.option[lane]] == width
        over |= pack.age[lane] + pack.tick + 1 - pack.attended[lane] == life.schedule.episode
        reward = life.memory.reward[pack.kind[lane]] + bonus
        _control(pack, agents, places, lane, plan, reward, over, machines)


@inlined
def _step_until(pack: Any, stop: int, life: Life, history: Any, mind: Any) -> None:
    actions, _, q, places, _, _, machines = mind
    ended = False
    while pack.tick < stop and not ended:
        _act(pack, life, mind)
        ended = moves.move(pack, pack.used, life.tables)
        for group in range(0, pack.used, WIDTH):
            moves.tally(pack, group, life.memory)
        for lane in range(pack.used):
            _locate(pack, places, lane, life.tables, machines)
            for action in range(len(actions)):  # A pack's tables outgrow the nearer caches.
                prefetch(q, places.row[lane] + action * machines.width)
        if history is not None:
            _feel(pack, life, history, mind)
        for lane in range(pack.used):
            if pack.alive[lane]:
                _learn(pack, lane, life, mind)
        pack.tick += 1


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
    return loop.live(_be_born, _settle, _step_until, _retire, allowance, 0, life, history, mind)
