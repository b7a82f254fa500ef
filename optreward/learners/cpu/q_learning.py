"""Epsilon-greedy Q-learning.

With probability epsilon the agent acts uniformly at random, else greedily, and then

    Q[s, a] += alpha * (r + gamma * max Q[s'] - Q[s, a])

in float32. A terminal state leads to a row of zeros; a time limit still bootstraps.
Q is [lane, row, action], flat. The next row is loaded once a step, an action a vector, and
serves both the update and the next greedy choice.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.kernels import Kernel, aligned_zeros, inlined
from optreward.core.registers import LATER, NEXT_VALUE, REWARD, VALUE, Q
from optreward.core.streams import draw, uniform
from optreward.core.vectors import (
    WIDTH,
    Vector,
    gather,
    gather_rows,
    load,
    narrow,
    scatter,
    splat,
    store,
    where,
)
from optreward.core.vectors import lane as lane_of
from optreward.core.wide import converted
from optreward.learners.cpu import lanes, living, moving, rows
from optreward.learners.cpu.history import value_action, work_out_formula
from optreward.learners.cpu.lanes import LANES, PICK_BITS, Life
from optreward.learners.cpu.packing import CERTAIN, PackedTables
from optreward.learners.cpu.program import Program
from optreward.learners.cpu.rows import Table

AGENTS = np.dtype(
    [
        ("alpha", "f4", LANES),  # 0 while frozen
        ("gamma", "f4", LANES),
        ("explore_below", "i4", LANES),
        ("tie_bits", "i4", LANES),  # a mask on the draw that breaks ties; 0 takes the first
        ("greedy", "i4", LANES),
        ("random_ties", "?"),
    ],
    align=True,
)


@inlined
def take_settings(pack: Any, lane: int, life: Life, agents: Any) -> None:
    settings = lanes.settings_of(pack, life.jobs, lane)
    agents.gamma[lane] = settings.gamma
    agents.explore_below[lane] = np.rint(settings.epsilon * CERTAIN)
    agents.tie_bits[lane] = (1 << PICK_BITS) - 1 if settings.ties else 0
    agents.random_ties = (lane > 0 and agents.random_ties) or settings.ties > 0


@inlined
def be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    """The mind of every learner of action values starts with (actions, agents, q)."""
    tables, jobs = life.tables, life.jobs
    _, agents, q = mind[:3]
    take_settings(pack, lane, life, agents)
    settings = lanes.settings_of(pack, jobs, lane)
    for observation in range(tables.observations[jobs.environment[lanes.job_of(pack, jobs, lane)]]):
        row = pack.row_0[lane] + (observation + 1) * tables.row_size
        for action in range(tables.actions):
            noise = uniform(pack.key[lane], observation * tables.actions + action, lanes.NOISE)
            q[row + action] = settings.q_init + settings.q_noise * (2 * noise - 1)


@inlined
def settle(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, agents, _ = mind[:3]
    agents.alpha[lane] = 0 if pack.testing[lane] else lanes.settings_of(pack, life.jobs, lane).alpha


@inlined
def retire(pack: Any, lane: int, life: Life, mind: Any) -> None:
    _, _, q = mind[:3]
    living.retire(pack, lane, life, q)


@inlined
def explore(pack: Any, agents: Any, lane: int, tick: int, q: Table, row: Any) -> Any:
    """One agent's epsilon-greedy action. `row` is its first place in `q`, stride and length."""
    urge, action = moving.dice(pack.key[lane], tick, row[2])
    if urge < agents.explore_below[lane]:
        return action
    ties = np.int64(draw(pack.key[lane], tick, lanes.TIES)) & agents.tie_bits[lane]
    return rows.greedy(q, row[0], row[1], row[2], ties)


@inlined
def _prefer(
    pack: Any, agents: Any, group: int, tick: int, row: Any, changed: Vector, value: Vector
) -> None:
    """Find the greedy action at `tick` from `row`, whose action `changed` is now worth `value`."""
    best, greedy = where(changed == 0, value, row[0]), splat(np.int32(0))
    for action in range(1, len(row)):
        worth = where(changed == action, value, row[action])
        greedy = where(worth > best, action, greedy)
        best = where(worth > best, worth, best)
    if agents.random_ties:
        ties = splat(np.int32(0))
        for action in range(len(row)):
            ties = where(where(changed == action, value, row[action]) == best, ties + 1, ties)
        bits = narrow(draw(load(pack.key, group), tick, lanes.TIES)) & load(agents.tie_bits, group)
        skip = (bits * ties) >> PICK_BITS
        for action in range(len(row)):
            tied = where(changed == action, value, row[action]) == best
            greedy = where(tied & (skip == 0), action, greedy)
            skip = where(tied, skip - 1, skip)
    store(agents.greedy, group, greedy)


@inlined
def _act(pack: Any, agents: Any, group: int, dice: Any) -> None:
    urge, random_action, luck, band = dice
    explores = urge < load(agents.explore_below, group)
    moving.act(pack, group, where(explores, random_action, load(agents.greedy, group)), luck, band)


@inlined
def _highest(row: Any) -> Vector:
    best = row[0]
    for action in range(1, len(row)):
        best = where(row[action] > best, row[action], best)
    return best


@inlined
def _before_move(pack: Any, history: Any, mind: Any) -> None:
    """Give a formula what it reads of the state that is being left."""
    actions, _, q = mind
    if history is not None and history.formula.reads_learner:
        reads, registers = history.formula.code.reads, history.formula.registers
        for group in range(0, pack.used, WIDTH):
            if reads[Q]:
                store(registers, Q * LANES + group, converted(gather(q, pack.entry, group)))
            if reads[VALUE]:
                best = _highest(gather_rows(q, pack.row, group, actions))
                store(registers, VALUE * LANES + group, converted(best))


@inlined
def _after_move(pack: Any, tick: int, life: Life, history: Any, mind: Any) -> None:
    """The same for the state reached, and then work it out."""
    actions, agents, q = mind
    if history is not None and history.formula.given:
        reads, registers = history.formula.code.reads, history.formula.registers
        for group in range(0, pack.used if reads[NEXT_VALUE] or reads[LATER] else 0, WIDTH):
            best = _highest(gather_rows(q, pack.row, group, actions))
            store(registers, NEXT_VALUE * LANES + group, converted(best))
            store(registers, LATER * LANES + group, converted(load(agents.gamma, group) * best))
        work_out_formula(pack, tick, life, history)


@inlined
def _learn(pack: Any, group: int, tick: int, life: Life, history: Any, mind: Any) -> None:
    actions, agents, q = mind
    # A gather and a store to the same places share their indices, if no other store comes between.
    reward = gather(life.memory.reward, pack.kind, group)
    moving.tally(pack, group, life.memory)
    row = gather_rows(q, pack.row, group, actions)
    later = load(agents.gamma, group) * _highest(row)
    if history is not None and history.formula.given:
        reward = reward + converted(load(history.formula.registers, REWARD * LANES + group))
    if history is not None and history.by_lane:
        for lane in range(group, group + WIDTH):
            if pack.alive[lane]:
                entry, paid = pack.entry[lane], lane_of(reward, lane - group)
                values = q[entry], rows.most(q, entry - entry % life.tables.row_size, 1, len(row))
                own = lane_of(later, lane - group)
                history.rewards[lane] = value_action(
                    pack, lane, tick, life, history, paid, values, own
                )
        reward = load(history.rewards, group)
    value = gather(q, pack.entry, group)
    value = value + load(agents.alpha, group) * (reward + later - value)
    scatter(q, pack.entry, group, value)
    # An agent that stayed where it was has just changed the row that it acts on next.
    changed = load(pack.entry, group) - load(pack.row, group)
    _prefer(pack, agents, group, tick + 1, row, changed, value)


@inlined
def _step_until(pack: Any, stop: int, life: Life, history: Any, mind: Any) -> None:
    """The hot loop. Each stage runs over all groups, so that their loads overlap."""
    actions, agents, q = mind
    tables, tick, used, ended = life.tables, pack.tick, pack.used, False
    for group in range(0, used, WIDTH):
        row = gather_rows(q, pack.row, group, actions)
        _prefer(pack, agents, group, tick, row, splat(np.int32(-1)), row[0])
    one_lifetime = pack.one_lifetime
    while tick < stop and not ended:
        if one_lifetime:
            dice = moving.roll_once(pack, tick, tables)
            for group in range(0, used, WIDTH):
                _act(pack, agents, group, dice)
        else:
            for group in range(0, used, WIDTH):
                _act(pack, agents, group, moving.roll(pack, group, tick, tables))
        _before_move(pack, history, mind)
        ended = moving.move(pack, used, tables)
        _after_move(pack, tick, life, history, mind)
        for group in range(0, used, WIDTH):
            _learn(pack, group, tick, life, history, mind)
        tick += 1
    pack.tick = tick


def _live(allowance: int, life: Life, history: Any, actions: Any, agents: Any, q: Table) -> Any:
    mind, size = (actions, agents[0], q), len(q) // min(LANES, lanes.padded(len(life.jobs.key)))
    return living.live(be_born, settle, _step_until, retire, allowance, size, life, history, mind)


class QLearningProgram(Program):
    kernel = Kernel(_live)

    def mind(
        self, tables: PackedTables, lanes: int, settings: NDArray[np.void], *extras: Any
    ) -> Any:
        q = aligned_zeros(lanes * tables.rows * tables.row_size, np.float32)
        return aligned_zeros(1, AGENTS), q
