"""Epsilon-greedy Q-learning in the lanes. `rule.py` has its mathematics.

The row of the state reached is loaded once a step, with a vector for each action, and serves both
the update and the next greedy choice.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.domains.product import Product
from optreward.engine.cpu.tables import formula_lanes, loop, moves, step_reward
from optreward.engine.cpu.tables.formula_lanes import LaneFormula
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Lifetimes, Pack
from optreward.engine.cpu.tables.layouts import LANES, Actions, Rebuilt, Table, new_record
from optreward.engine.cpu.tables.loop import KernelArrays
from optreward.engine.cpu.tables.program import TableProgram
from optreward.engine.cpu.tables.records import is_recorded
from optreward.engine.draws import StepDraws
from optreward.engine.epsilon_greedy import Row, first_best, highest
from optreward.engine.interface import Batch
from optreward.formulas import registers
from optreward.learners.q_learning import action_values, rule
from optreward.learners.q_learning.action_values import NON_TERMINAL, LaneSettings, with_value
from optreward.numerics.kernels import Kernel, aligned_zeros, inlined
from optreward.numerics.vectors import (
    WIDTH,
    gather,
    gather_rows,
    load,
    scatter,
    store,
)
from optreward.numerics.vectors.tuples import load_vectors


class GatheredRows(NamedTuple):
    """What a formula was told of the last move. Loading it is quicker than gathering it again."""

    table_pay: NDArray[np.float32]  # [lane]
    value: NDArray[np.float32]  # [lane]
    next_rows: NDArray[np.float32]  # [group, action, lane of the group], flat


class QAgents(NamedTuple):
    actions: Actions
    settings: LaneSettings
    gathered: Rebuilt[GatheredRows]
    q: Table


@inlined
def _be_born(lives: Lifetimes, agents: QAgents, lane: int) -> None:
    action_values.note_birth(lives, agents.settings, lane)
    action_values.initialise(lives, agents.q, lane)


@inlined
def _settle(lives: Lifetimes, agents: QAgents, lane: int) -> None:
    action_values.settle(lives, agents.settings, lane)


@inlined
def _retire(lives: Lifetimes, agents: QAgents, lane: int) -> None:
    loop.retire_table(lives, agents.q, lane)


@inlined
def _present_row(pack: Pack, agents: QAgents, group: int) -> Row:
    row: Row = gather_rows(agents.q, pack.row, group, agents.actions)
    return row


@inlined
def _learn(lives: Lifetimes, history: History | None, agents: QAgents, group: int) -> Row:
    """Update a group's values from the move just made. Gives the rows reached, as they now are."""
    pack = lives.pack
    if history is not None and history.formula.reads_learner:
        gathered = agents.gathered
        table_pay = load(gathered.table_pay, group)
        moves.tally(lives, group)
        next_row = load_vectors(gathered.next_rows, group * len(agents.actions), agents.actions)
        value = load(gathered.value, group)
    else:
        # A gather and a store to the same places share their indices, if no store comes between.
        table_pay = step_reward.table_pay(lives, group)
        moves.tally(lives, group)
        next_row = _present_row(pack, agents, group)
        value = gather(agents.q, pack.entry, group)
    reward = step_reward.reward_of(lives, history, group, table_pay)
    gamma = load(agents.settings.gamma, group)
    delta = rule.td_error(reward, gamma, highest(next_row), NON_TERMINAL, value)
    if history is not None and is_recorded(history, pack.tick):
        action_values.record_group(lives, history, group, agents.q, reward, delta)
    value = rule.updated(value, load(agents.settings.alpha, group), delta)
    scatter(agents.q, pack.entry, group, value)
    # A move may lead back to its own row. Loading that again would have to wait for the store.
    row: Row = with_value(next_row, load(pack.entry, group) - load(pack.row, group), value)
    return row


@inlined
def _act(lives: Lifetimes, agents: QAgents, group: int, tick: int, row: Row) -> None:
    step_draws = moves.draws_of(lives, group, tick)
    action = action_values.choose(lives.pack, agents.settings, group, tick, row, step_draws)
    moves.act(lives.pack, group, action, step_draws)


@inlined
def _tell_state_left(pack: Pack, formula: LaneFormula, agents: QAgents) -> None:
    if formula.code.reads[registers.VALUE]:
        for group in range(0, pack.used, WIDTH):
            value = highest(_present_row(pack, agents, group))
            formula_lanes.tell(formula, registers.VALUE, group, value)


@inlined
def _tell_move(lives: Lifetimes, formula: LaneFormula, agents: QAgents) -> None:
    """Give a formula the values of the move just made, and keep them in `agents.gathered`."""
    pack = lives.pack
    actions = len(agents.actions)
    for group in range(0, pack.used, WIDTH):
        table_pay = step_reward.table_pay(lives, group)
        value = gather(agents.q, pack.entry, group)
        next_row = _present_row(pack, agents, group)
        store(agents.gathered.table_pay, group, table_pay)
        store(agents.gathered.value, group, value)
        for action in range(actions):
            store(agents.gathered.next_rows, group * actions + action * WIDTH, next_row[action])
        next_value = highest(next_row)
        later = load(agents.settings.gamma, group) * next_value
        formula_lanes.tell(formula, registers.Q, group, value)
        formula_lanes.tell_state_reached(formula, group, next_value, later, table_pay)


@inlined
def _step_in_stages(lives: Lifetimes, history: History | None, agents: QAgents, stop: int) -> None:
    """Each stage runs over all groups, so that their loads overlap."""
    pack = lives.pack
    has_ended = False
    while pack.tick < stop and not has_ended:
        if history is not None:
            _tell_state_left(pack, history.formula, agents)
        has_ended = moves.move(lives)
        if history is not None:
            if history.formula.reads_learner:
                _tell_move(lives, history.formula, agents)
            step_reward.work_out(lives, history, len(agents.actions))
        next_tick = pack.tick + 1
        for group in range(0, pack.used, WIDTH):
            _act(lives, agents, group, next_tick, _learn(lives, history, agents, group))
        pack.tick = next_tick


@inlined
def _learn_and_act(
    lives: Lifetimes, agents: QAgents, group: int, next_tick: int, last_draws: StepDraws
) -> StepDraws:
    """Gives the draws that it used: the last group's, if it lives the same lifetime."""
    step_draws = last_draws
    if group == 0 or not moves.share_lifetime(lives.pack, group - WIDTH, group + WIDTH - 1):
        step_draws = moves.draws_of(lives, group, next_tick)
    greedy = first_best(_learn(lives, None, agents, group))
    action = action_values.or_explore(agents.settings, group, greedy, step_draws)
    moves.act_in_band(lives.pack, group, action, step_draws.band)
    return step_draws


assert LANES == 4 * WIDTH, "_step_staggered writes out four groups"


@inlined
def _step_staggered(lives: Lifetimes, agents: QAgents, stop: int) -> None:
    """The hot loop of a search: a full pack, with banded edges, no random ties and no history.

    While one group learns, the next one moves, so the processor never waits for a stage to end.
    The four groups are written out, which frees the registers that a loop would take.
    """
    tick = lives.pack.tick
    step_draws = moves.draws_of(lives, 0, tick)
    has_ended = moves.follow_edges(lives, 0)
    goes_on = True
    while goes_on:
        tick += 1
        has_ended |= moves.follow_edges(lives, WIDTH)
        step_draws = _learn_and_act(lives, agents, 0, tick, step_draws)
        has_ended |= moves.follow_edges(lives, 2 * WIDTH)
        step_draws = _learn_and_act(lives, agents, WIDTH, tick, step_draws)
        has_ended |= moves.follow_edges(lives, 3 * WIDTH)
        step_draws = _learn_and_act(lives, agents, 2 * WIDTH, tick, step_draws)
        goes_on = tick < stop and not has_ended
        if goes_on:
            has_ended = moves.follow_edges(lives, 0)
        _learn_and_act(lives, agents, 3 * WIDTH, tick, step_draws)
    lives.pack.tick = tick


@inlined
def _step_until(lives: Lifetimes, history: History | None, agents: QAgents, stop: int) -> None:
    pack = lives.pack
    for group in range(0, pack.used, WIDTH):
        _act(lives, agents, group, pack.tick, _present_row(pack, agents, group))
    is_plain = moves.is_banded(lives) and not agents.settings.has_random_ties
    if history is None and is_plain and pack.used == LANES:
        _step_staggered(lives, agents, stop)
    else:
        _step_in_stages(lives, history, agents, stop)


def _live(arrays: KernelArrays, allowance: int) -> int:
    return int(loop.live(_be_born, _settle, _step_until, _retire, arrays, allowance))


class QLearningProgram(TableProgram):
    kernel = Kernel(_live)

    def effort(self) -> int:
        return 2 if isinstance(self.tables, Product) else 1

    def new_agents(self, batch: Batch, lane_count: int) -> QAgents:
        return QAgents(
            actions=self.actions,
            settings=new_record(LaneSettings),
            gathered=GatheredRows(
                table_pay=aligned_zeros(LANES, np.float32),
                value=aligned_zeros(LANES, np.float32),
                next_rows=aligned_zeros(LANES * self.packed.actions, np.float32),
            ),
            q=self.new_table(lane_count),
        )
