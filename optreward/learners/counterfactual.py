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
from optreward.learners import lanes, q_learning
from optreward.learners.lanes import LANES, PICK_BITS, Jobs, Memory, Results, Schedule
from optreward.learners.q_learning import ALPHA, Q_INIT, Q_NOISE, Table
from optreward.learners.world import EDGE, LUCK_BITS, World

OPTION, PLAN_NOISE = lanes.NOISE + 1, lanes.NOISE + 2  # slots
NONE = -1
TINY = np.float32(1e-30)  # Smaller values become 0: denormal ones slow some processors tenfold.
PICK = (1 << PICK_BITS) - 1

PLACES = np.dtype(
    [
        ("cell", "i8", LANES),
        ("machine_state", "i8", LANES),
        # The option under way: where it began, its discounted reward so far, and the discount.
        ("option", "i8", LANES),
        ("origin", "i8", LANES),
        ("gathered", "f4", LANES),
        ("discount", "f4", LANES),
    ],
    align=True,
)


class Lessons(NamedTuple):
    pay: NDArray[np.float32]  # [candidate, situation, width], flat
    follows: NDArray[np.int32]  # [situation, width], flat; `width` where nothing does
    situation: NDArray[np.int64]  # [kind]
    first_option: NDArray[np.int64]  # [machine state + 1]; empty in CRM
    states: int
    columns: int
    width: int  # columns, padded to whole vectors
    cells: int  # the most in an environment


@inlined
def _row(lane: int, cell: int, world: World, lessons: Lessons) -> Any:
    return (lane * lessons.cells + cell) * world.actions * lessons.width


@inlined
def _options(lane: int, cell: int, state: int, lessons: Lessons) -> tuple[Any, Any]:
    """Where in `plan` a state's options start, and their number."""
    first = lessons.first_option[state]
    return (lane * lessons.cells + cell) * lessons.width + first, lessons.first_option[
        state + 1
    ] - first


@inlined
def _most(table: Table, first: int, stride: int, count: int) -> Any:
    best = table[np.uint64(first)]
    for at in range(1, count):
        value = table[np.uint64(first + at * stride)]
        best = value if value > best else best
    return best


@inlined
def _greedy(table: Table, first: int, stride: int, count: int, tie_bits: int) -> Any:
    """The place of the largest. `tie_bits` choose among equals."""
    best, ties, chosen = _most(table, first, stride, count), 0, 0
    for at in range(count):
        ties += table[np.uint64(first + at * stride)] == best
    skip = (tie_bits * ties) >> PICK_BITS
    for at in range(count):
        tied = table[np.uint64(first + at * stride)] == best
        chosen = at if tied & (skip == 0) else chosen
        skip -= tied
    return chosen


@inlined
def _be_born(pack: Any, q: Table, plan: Table, world: World, jobs: Jobs, lessons: Lessons) -> None:
    for lane in range(pack.living):
        job, key = pack.first_job + lane, pack.key[lane]
        settings = jobs.settings[jobs.candidate[job]]
        start, reach = settings[Q_INIT], settings[Q_NOISE]
        for cell in range(world.observations[jobs.environment[job]] // lessons.states):
            row = _row(lane, cell, world, lessons)
            for column in range(lessons.width):
                place = cell * lessons.columns + column
                for action in range(world.actions):
                    noise = (
                        uniform(key, place * world.actions + action, lanes.NOISE) if reach else 0
                    )
                    q[row + action * lessons.width + column] = start + reach * (2 * noise - 1)
                if len(plan):
                    noise = uniform(key, place, PLAN_NOISE)
                    plan[row // world.actions + column] = start + reach * (2 * noise - 1)


@inlined
def _retire(
    job: int,
    lane: int,
    q: Table,
    plan: Table,
    world: World,
    jobs: Jobs,
    lessons: Lessons,
    results: Results,
) -> None:
    for cell in range(world.observations[jobs.environment[job]] // lessons.states):
        row = _row(lane, cell, world, lessons)
        for at in range(row, row + world.actions * lessons.width):
            results.diverged[job] |= not np.isfinite(q[at])
        for at in range(lessons.width if len(plan) else 0):
            results.diverged[job] |= not np.isfinite(plan[row // world.actions + at])
        for state in range(lessons.states if results.policy.shape[1] else 0):
            column = state
            if len(plan):
                first, count = _options(lane, cell, state, lessons)
                column = lessons.first_option[state] + _greedy(plan, first, 1, count, 0)
            action = _greedy(q, row + column, lessons.width, world.actions, 0)
            results.policy[job, cell * lessons.states + state] = action


@inlined
def _locate(pack: Any, places: Any, lane: int, world: World, lessons: Lessons) -> None:
    """From the cross product's observation. A terminal state has only its cell."""
    if pack.state[lane] < 0:
        places.cell[lane] = -1 - pack.state[lane]
        return
    row = pack.row[lane] or world.row_of[pack.state[lane] // (world.actions * EDGE)]
    observation = np.uint32(np.uint32(row) // np.uint32(world.row_size) - np.uint32(1))
    places.cell[lane] = observation // np.uint32(lessons.states)
    places.machine_state[lane] = observation % np.uint32(lessons.states)


@inlined
def _choose_option(
    pack: Any, agents: Any, places: Any, lane: int, plan: Table, lessons: Lessons
) -> None:
    state, bits = (
        places.machine_state[lane],
        np.int64(draw(pack.key[lane], pack.tick, OPTION) >> np.uint64(1)),
    )
    first, count = _options(lane, places.cell[lane], state, lessons)
    if bits >> (63 - LUCK_BITS) < agents.explore_below[lane]:
        chosen = (((bits >> PICK_BITS) & PICK) * count) >> PICK_BITS
    else:
        chosen = _greedy(plan, first, 1, count, bits & agents.tie_bits[lane])
    places.option[lane], places.origin[lane] = lessons.first_option[state] + chosen, first + chosen
    places.gathered[lane], places.discount[lane] = 0, 1


@inlined
def _learn(
    agents: Any,
    lane: int,
    q: Table,
    best: Table,
    entry: int,
    row: int,
    pay: int,
    follows: int,
    lessons: Lessons,
    actions: Any,
) -> None:
    """`entry` is the move's place in `q`, `row` that of the cell reached."""
    for block in range(0, lessons.width, WIDTH):
        most = load(q, row + block)
        for action in range(1, len(actions)):
            value = load(q, row + action * lessons.width + block)
            most = where(value > most, value, most)
        store(best, block, most)
    for block in range(0, lessons.width, WIDTH):
        later = gather(best, lessons.follows, follows + block)
        target = load(lessons.pay, pay + block) + later * agents.gamma[lane]
        value = load(q, entry + block)
        value = value + (target - value) * agents.alpha[lane]
        store(q, entry + block, where((value < TINY) & (value > -TINY), np.float32(0), value))


@inlined
def _control(
    pack: Any,
    agents: Any,
    places: Any,
    lane: int,
    plan: Table,
    reward: Any,
    over: bool,
    lessons: Lessons,
) -> None:
    places.gathered[lane] += places.discount[lane] * reward
    places.discount[lane] *= agents.gamma[lane]
    if over:
        later = np.float32(0)
        if pack.row[lane]:
            first, count = _options(lane, places.cell[lane], places.machine_state[lane], lessons)
            later = _most(plan, first, 1, count)
        target = places.gathered[lane] + places.discount[lane] * later
        plan[places.origin[lane]] += agents.alpha[lane] * (target - plan[places.origin[lane]])
        places.option[lane] = NONE


def live(
    world: World,
    schedule: Schedule,
    jobs: Jobs,
    memory: Memory,
    results: Results,
    allowance: int,
    actions: tuple[int, ...],
    lessons: Lessons,
    all_agents: NDArray[np.void],
    all_places: NDArray[np.void],
    best: Table,
    plan: Table,
    q: Table,
) -> int:
    pack: Any = memory.pack[0]
    agents: Any = all_agents[0]
    places: Any = all_places[0]
    taken = 0
    while pack.first_job < len(jobs.key) and taken < allowance:
        if pack.used == 0:
            lanes.board(pack, memory, jobs, 0)
            q_learning.take_settings(pack, agents, jobs)
            _be_born(pack, q, plan, world, jobs, lessons)
        for lane in range(pack.used):
            job = lanes.job_of(pack, jobs, lane)
            if lanes.is_due(pack, lane):
                if lanes.attend(pack, lane, world, schedule, jobs, memory, results):
                    _retire(job, lane, q, plan, world, jobs, lessons, results)
                alpha = jobs.settings[jobs.candidate[job], ALPHA]
                agents.alpha[lane] = 0.0 if pack.testing[lane] else alpha
                _locate(pack, places, lane, world, lessons)
                places.option[lane] = places.option[lane] if pack.age[lane] else NONE
            if pack.alive[lane]:
                column = places.machine_state[lane]
                if len(plan):
                    if places.option[lane] == NONE:
                        _choose_option(pack, agents, places, lane, plan, lessons)
                    column = places.option[lane]
                ties = np.int64(draw(pack.key[lane], pack.tick, lanes.TIES)) & agents.tie_bits[lane]
                row = _row(lane, places.cell[lane], world, lessons)
                agents.greedy[lane] = _greedy(q, row + column, lessons.width, len(actions), ties)
        if not pack.living:
            pack.first_job += LANES
            pack.used = 0
            continue

        for group in range(0, pack.used, WIDTH):
            q_learning.act(pack, agents, group, lanes.roll(pack, group, pack.tick, world))
        for lane in range(pack.used):
            pack.entry[lane] -= pack.row[lane]  # Now the action alone.
        lanes.move(pack, pack.used, world)
        pack.tick += 1
        for group in range(0, pack.used, WIDTH):
            lanes.tally(pack, group, memory)
        for lane in range(pack.used):
            if pack.alive[lane]:
                entry = (
                    _row(lane, places.cell[lane], world, lessons) + pack.entry[lane] * lessons.width
                )
                _locate(pack, places, lane, world, lessons)
                follows = lessons.situation[pack.kind[lane] - pack.kind_0[lane]] * lessons.width
                pay = jobs.candidate[pack.first_job + lane] * len(lessons.follows) + follows
                row = _row(lane, places.cell[lane], world, lessons)
                _learn(agents, lane, q, best, entry, row, pay, follows, lessons, actions)
                if len(plan):
                    over = lessons.follows[follows + places.option[lane]] == lessons.width
                    over |= pack.age[lane] + pack.tick - pack.attended[lane] == schedule.episode
                    reward = memory.reward[pack.kind[lane]]
                    _control(pack, agents, places, lane, plan, reward, over, lessons)
        taken += pack.living
    return taken
