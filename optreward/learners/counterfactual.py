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
from optreward.learners import lanes, living, q_learning
from optreward.learners.diary import value_action
from optreward.learners.lanes import LANES, PICK_BITS, Life
from optreward.learners.rows import TINY, Table, greedy, most
from optreward.learners.world import EDGE, LUCK_BITS, World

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
    count = lessons.first_option[state + 1] - first
    return (lane * lessons.cells + cell) * lessons.width + first, count


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, agents, q, _, _, plan, lessons = mind
    world, jobs, key = life.world, life.jobs, pack.key[lane]
    q_learning.take_settings(pack, lane, life, agents)
    settings, job = lanes.settings_of(pack, jobs, lane), lanes.job_of(pack, jobs, lane)
    start, reach = settings.q_init, settings.q_noise
    for cell in range(
        world.observations[jobs.environment[job]] // lessons.states * pack.alive[lane]
    ):
        row = _row(lane, cell, world, lessons)
        for column in range(lessons.width):
            place = cell * lessons.columns + column
            for action in range(world.actions):
                noise = uniform(key, place * world.actions + action, lanes.NOISE) if reach else 0
                q[row + action * lessons.width + column] = start + reach * (2 * noise - 1)
            if len(plan):
                noise = uniform(key, place, PLAN_NOISE)
                plan[row // world.actions + column] = start + reach * (2 * noise - 1)


@inlined
def _retire(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, _, q, _, _, plan, lessons = mind
    world, results, job = life.world, life.results, pack.first_job + lane
    for cell in range(world.observations[life.jobs.environment[job]] // lessons.states):
        row = _row(lane, cell, world, lessons)
        for at in range(row, row + world.actions * lessons.width):
            results.diverged[job] |= not np.isfinite(q[at])
        for at in range(lessons.width if len(plan) else 0):
            results.diverged[job] |= not np.isfinite(plan[row // world.actions + at])
        for state in range(lessons.states if results.policy.shape[1] else 0):
            column = state
            if len(plan):
                first, count = _options(lane, cell, state, lessons)
                column = lessons.first_option[state] + greedy(plan, first, 1, count, 0)
            action = greedy(q, row + column, lessons.width, world.actions, 0)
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
        chosen = greedy(plan, first, 1, count, bits & agents.tie_bits[lane])
    places.option[lane], places.origin[lane] = lessons.first_option[state] + chosen, first + chosen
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
    lessons: Lessons,
) -> None:
    places.gathered[lane] += places.discount[lane] * reward
    places.discount[lane] *= agents.gamma[lane]
    if over:
        later = np.float32(0)
        if pack.row[lane]:
            first, count = _options(lane, places.cell[lane], places.machine_state[lane], lessons)
            later = most(plan, first, 1, count)
        target = places.gathered[lane] + places.discount[lane] * later
        plan[places.origin[lane]] += agents.alpha[lane] * (target - plan[places.origin[lane]])
        places.option[lane] = NONE


@inlined
def _settle(pack: Any, lane: int, life: Life, mind: Any) -> None:
    places = mind[3]
    q_learning.settle(pack, lane, life, mind)
    _locate(pack, places, lane, life.world, mind[6])
    places.option[lane] = places.option[lane] if pack.age[lane] else NONE


@inlined
def _choose(pack: Any, lane: int, life: Life, diary: Any, mind: Any) -> Any:
    actions, agents, q, places, _, plan, lessons = mind
    if not len(plan):
        places.option[lane] = places.machine_state[lane]
    elif places.option[lane] == NONE:
        _choose_option(pack, agents, places, lane, plan, lessons)
    row = _row(lane, places.cell[lane], life.world, lessons) + places.option[lane]
    return q_learning.explore(pack, agents, lane, pack.tick, q, (row, lessons.width, len(actions)))


@inlined
def _learn(pack: Any, lane: int, life: Life, diary: Any, mind: Any) -> None:
    actions, agents, q, places, best, plan, lessons = mind
    width, column, bonus = lessons.width, places.option[lane], np.float32(0)
    left = _row(lane, places.cell[lane], life.world, lessons)
    _locate(pack, places, lane, life.world, lessons)
    entry, row = (
        left + pack.action[lane] * width,
        _row(lane, places.cell[lane], life.world, lessons),
    )
    follows = lessons.situation[pack.kind[lane] - pack.kind_0[lane]] * width
    pay = life.jobs.candidate[pack.first_job + lane] * len(lessons.follows) + follows
    for block in range(0, width, WIDTH):
        highest = load(q, row + block)
        for action in range(1, len(actions)):
            value = load(q, row + action * width + block)
            highest = where(value > highest, value, highest)
        store(best, block, highest)
    if diary is not None:  # What the agent's past adds, it adds to every column.
        values = q[entry + column], most(q, left + column, width, len(actions))
        paid, own = lessons.pay[pay + column], best[lessons.follows[follows + column]]
        own *= agents.gamma[lane]
        bonus = value_action(pack, lane, pack.tick, life, diary, paid, values, own) - paid
    for block in range(0, width, WIDTH):
        later = gather(best, lessons.follows, follows + block)
        target = load(lessons.pay, pay + block) + bonus + later * agents.gamma[lane]
        value = load(q, entry + block)
        value = value + (target - value) * agents.alpha[lane]
        store(q, entry + block, where((value < TINY) & (value > -TINY), np.float32(0), value))
    if len(plan):
        over = lessons.follows[follows + column] == width
        over |= pack.age[lane] + pack.tick + 1 - pack.attended[lane] == life.schedule.episode
        reward = life.memory.reward[pack.kind[lane]] + bonus
        _control(pack, agents, places, lane, plan, reward, over, lessons)


@inlined
def _step_until(pack: Any, stop: int, life: Life, diary: Any, mind: Any) -> None:
    living.lane_by_lane(_choose, _learn, pack, stop, life, diary, mind)


def live(
    allowance: int,
    life: Life,
    diary: Any,
    actions: Any,
    lessons: Lessons,
    agents: Any,
    places: Any,
    best: Table,
    plan: Table,
    q: Table,
) -> Any:
    mind = actions, agents[0], q, places[0], best, plan, lessons
    return living.live(_be_born, _settle, _step_until, _retire, allowance, 0, life, diary, mind)
