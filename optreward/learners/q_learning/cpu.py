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

from optreward.engine.cpu.tables import epsilon_greedy, formula_lanes, lanes, loop, moves
from optreward.engine.cpu.tables.epsilon_greedy import AGENTS, highest
from optreward.engine.cpu.tables.lanes import LANES, Life
from optreward.engine.cpu.tables.moves import Dice, lesser
from optreward.engine.cpu.tables.program import TableProgram
from optreward.engine.cpu.tables.records import record_values
from optreward.engine.cpu.tables.rows import Table
from optreward.engine.cpu.tables.step_reward import after_move, felt, paid_to
from optreward.engine.packed_tables import PackedTables
from optreward.formulas.registers import LATER, NEXT_VALUE, VALUE, Q
from optreward.numerics.kernels import Kernel, aligned_zeros, inlined
from optreward.numerics.streams import uniform
from optreward.numerics.vectors import WIDTH, gather, gather_rows, lanes_of, load, scatter


@inlined
def be_born(pack: Any, lane: int, life: Life, mind: Any) -> None:
    """The mind of every learner of action values starts with (actions, agents, q)."""
    tables, jobs = life.tables, life.jobs
    _, agents, q = mind[:3]
    epsilon_greedy.take_settings(pack, lane, life, agents)
    settings = lanes.settings_of(pack, jobs, lane)
    observations = tables.observations[jobs.environment[lanes.job_of(pack, jobs, lane)]]
    first = pack.row_0[lane] + tables.row_size
    if lane and pack.key[lane] == pack.key[lane - 1]:
        before = lanes.settings_of(pack, jobs, lane - 1)
        if (before.q_init, before.q_noise) == (settings.q_init, settings.q_noise):
            twin = pack.row_0[lane - 1] + tables.row_size
            for at in range(observations * tables.row_size):
                q[np.uint64(first + at)] = q[np.uint64(twin + at)]
            return
    for observation in range(observations):
        row = first + observation * tables.row_size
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
    loop.retire(pack, lane, life, q)


@inlined
def _before_move(pack: Any, history: Any, mind: Any) -> None:
    """Give a formula what it reads of the state that is being left."""
    actions, _, q = mind
    if history is not None and history.formula.reads_learner:
        formula = history.formula
        for group in range(0, pack.used, WIDTH):
            if formula.code.reads[Q]:
                formula_lanes.tell(formula, Q, group, gather(q, pack.entry, group))
            if formula.code.reads[VALUE]:
                best = highest(gather_rows(q, pack.row, group, actions))
                formula_lanes.tell(formula, VALUE, group, best)


@inlined
def _after_move(pack: Any, life: Life, history: Any, mind: Any) -> None:
    """The same for the state reached, and then work it out."""
    actions, agents, q = mind
    if history is not None:
        formula = history.formula
        if formula.code.reads[NEXT_VALUE] or formula.code.reads[LATER]:
            for group in range(0, pack.used, WIDTH):
                best = highest(gather_rows(q, pack.row, group, actions))
                formula_lanes.tell(formula, NEXT_VALUE, group, best)
                formula_lanes.tell(formula, LATER, group, load(agents.gamma, group) * best)
        after_move(pack, life, history, len(actions))


@inlined
def _learn(pack: Any, group: int, tick: int, life: Life, history: Any, mind: Any) -> Any:
    """Gives the row reached, and the action in it that has just changed, with its new value."""
    actions, agents, q = mind
    # A gather and a store to the same places share their indices, if no other store comes between.
    reward = paid_to(pack, group, life, history)
    moves.tally(pack, group, life.memory)
    row = gather_rows(q, pack.row, group, actions)
    later = load(agents.gamma, group) * highest(row)
    value = gather(q, pack.entry, group)
    if history is not None:
        reward = felt(pack, group, tick, life, history, reward, value, later)
        record_values(pack, group, tick, life, history, q, reward, later)
    value = value + load(agents.alpha, group) * (reward + later - value)
    scatter(q, pack.entry, group, value)
    return row, load(pack.entry, group) - load(pack.row, group), value


@inlined
def _act_first(pack: Any, life: Life, mind: Any) -> None:
    actions, agents, q = mind
    for group in range(0, pack.used, WIDTH):
        dice = moves.roll(pack, group, pack.tick, life.tables)
        row = gather_rows(q, pack.row, group, actions)
        moves.act(
            pack, group, epsilon_greedy.choose(pack, agents, group, pack.tick, row, dice), dice
        )


@inlined
def _step_in_stages(pack: Any, stop: int, life: Life, history: Any, mind: Any) -> None:
    """Each stage runs over all groups, so that their loads overlap."""
    _, agents, _ = mind
    tables, tick, used, ended = life.tables, pack.tick, pack.used, False
    while tick < stop and not ended:
        _before_move(pack, history, mind)
        ended = moves.move(pack, used, tables)
        _after_move(pack, life, history, mind)
        for group in range(0, used, WIDTH):
            dice = moves.roll(pack, group, tick + 1, tables)
            row, changed, value = _learn(pack, group, tick, life, history, mind)
            greedy = epsilon_greedy.any_best(pack, agents, group, tick + 1, row, changed, value)
            moves.act(pack, group, epsilon_greedy.or_explore(agents, group, greedy, dice), dice)
        tick += 1
    pack.tick = tick


@inlined
def _learn_and_act(pack: Any, group: int, tick: int, dice: Dice, life: Life, mind: Any) -> Dice:
    """Gives the dice that it used, which are those given if it shares the last group's lifetime."""
    _, agents, _ = mind
    if group == 0 or pack.key[group - WIDTH] != pack.key[group + WIDTH - 1]:
        dice = moves.roll(pack, group, tick + 1, life.tables)
    row, changed, value = _learn(pack, group, tick, life, None, mind)
    greedy, _ = epsilon_greedy.first_best(row, changed, value)
    moves.act_in_band(pack, group, epsilon_greedy.or_explore(agents, group, greedy, dice), dice[3])
    return dice


assert LANES == 4 * WIDTH, "_step_staggered writes out four groups"


@inlined
def _step_staggered(pack: Any, stop: int, life: Life, mind: Any) -> None:
    """The hot loop of a search: a full pack, with banded edges and no random ties.

    While one group learns, the next one moves, so the processor never waits for a stage to end.
    The four groups are written out, which frees the registers that a loop would take.
    """
    tables, tick, going = life.tables, pack.tick, True
    least = moves.follow_edges(pack, 0, tables)
    dice = least, least, least, least
    while going:
        least = lesser(least, moves.follow_edges(pack, WIDTH, tables))
        dice = _learn_and_act(pack, 0, tick, dice, life, mind)
        least = lesser(least, moves.follow_edges(pack, 2 * WIDTH, tables))
        dice = _learn_and_act(pack, WIDTH, tick, dice, life, mind)
        least = lesser(least, moves.follow_edges(pack, 3 * WIDTH, tables))
        dice = _learn_and_act(pack, 2 * WIDTH, tick, dice, life, mind)
        going = tick + 1 < stop and lanes_of(least == 0) == 0
        if going:
            least = moves.follow_edges(pack, 0, tables)
        _learn_and_act(pack, 3 * WIDTH, tick, dice, life, mind)
        tick += 1
    pack.tick = tick


@inlined
def _step_until(pack: Any, stop: int, life: Life, history: Any, mind: Any) -> None:
    _, agents, _ = mind
    _act_first(pack, life, mind)
    if (
        history is None
        and pack.used == LANES
        and not (agents.random_ties or len(life.tables.first))
    ):
        _step_staggered(pack, stop, life, mind)
    else:
        _step_in_stages(pack, stop, life, history, mind)


def _live(allowance: int, life: Life, history: Any, actions: Any, agents: Any, q: Table) -> Any:
    mind, size = (actions, agents[0], q), len(q) // lanes.held(len(life.jobs.key))
    return loop.live(be_born, settle, _step_until, retire, allowance, size, life, history, mind)


class QLearningProgram(TableProgram):
    kernel = Kernel(_live)

    def mind(
        self, tables: PackedTables, lanes: int, settings: NDArray[np.void], *extras: Any
    ) -> Any:
        q = aligned_zeros(lanes * tables.rows * tables.row_size, np.float32)
        return aligned_zeros(1, AGENTS), q
