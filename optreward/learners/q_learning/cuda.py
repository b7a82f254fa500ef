"""Epsilon-greedy Q-learning in one thread of a card. `rule.py` has its mathematics.

A step is one chain of loads: the edge, and then the row reached. That row serves both the update
and the next greedy choice.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from optreward.card.kernels import CardKernel
from optreward.engine import draws, epsilon_greedy
from optreward.engine.cpu.tables import loop
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.engine.cpu.tables.layouts import Table
from optreward.engine.cuda import table_loop
from optreward.engine.cuda.table_loop import LANE, CardLifetimes
from optreward.engine.cuda.tables import CardTableProgram
from optreward.engine.epsilon_greedy import Row
from optreward.engine.packed_tables import EDGE
from optreward.learners.q_learning import action_values, rule
from optreward.learners.q_learning.action_values import NON_TERMINAL, LaneSettings, with_value
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw
from optreward.numerics.vectors import narrow


@inlined
def _be_born(lives: Lifetimes, settings: LaneSettings, q: Table) -> None:
    action_values.note_birth(lives, settings, LANE)
    action_values.initialise(lives, q, LANE)


@inlined
def _settle(lives: Lifetimes, settings: LaneSettings, q: Table) -> None:
    action_values.settle(lives, settings, LANE)


@inlined
def _retire(lives: Lifetimes, settings: LaneSettings, q: Table) -> None:
    loop.retire_table(lives, q, LANE)


@inlined
def _values(q: Table, row: int, values: Any) -> Row:
    """`values` is any row, for its length."""
    for action in range(len(values)):
        values = tuple_setitem(values, action, q[np.uint32(row + action)])
    found: Row = values
    return found


@inlined
def _step_until(lives: Any, settings: LaneSettings, q: Table, stop: int) -> None:
    """To that tick, or to the end of a return."""
    pack = lives.pack
    pay = lives.pay
    tally = lives.tally
    moves = table_loop.moves_of(lives)
    key = pack.key[LANE]
    state = pack.state[LANE]
    row = np.uint32(pack.row[LANE])
    values = _values(q, row, lives.blank_row)
    tick = pack.tick
    step_draws = draws.split(draw(key, tick, draws.STEP), moves)
    while (tick < stop) & (row > 0):  # With two ways out, the next draw would come last.
        if settings.has_random_ties:
            tie_draw = narrow(draw(key, tick, draws.TIES)) & settings.tie_mask[LANE]
            greedy = epsilon_greedy.any_best(values, tie_draw)
        else:
            greedy = epsilon_greedy.first_best(values)
        threshold = settings.explore_threshold[LANE]
        action = epsilon_greedy.or_explore(
            greedy, step_draws.random_action, step_draws.explore_draw, threshold
        )
        entry = np.uint32(row + action)
        edge = state + pack.phase_start[LANE] + step_draws.band + action * EDGE
        state, row, kind = table_loop.follow(moves, edge, step_draws.outcome_draw)
        tick += 1
        step_draws = draws.split(draw(key, tick, draws.STEP), moves)  # While the edge is loaded.

        value = q[entry]
        values = _values(q, row, values)
        best = epsilon_greedy.highest(values)
        delta = rule.td_error(pay[kind], settings.gamma[LANE], best, NON_TERMINAL, value)
        value = rule.updated(value, settings.alpha[LANE], delta)
        q[entry] = value
        tally[kind] += 1
        values = with_value(values, np.int32(entry - row), value)
    pack.state[LANE] = state
    pack.row[LANE] = row
    pack.tick = tick


def _live_in_shared_memory(parcel: CardLifetimes, ticks: int) -> None:
    table_loop.live_in_shared_memory(_be_born, _settle, _step_until, _retire, parcel, ticks)


def _live_in_global_memory(parcel: CardLifetimes, ticks: int) -> None:
    table_loop.live_in_global_memory(_be_born, _settle, _step_until, _retire, parcel, ticks)


class QLearningProgram(CardTableProgram):
    in_shared_memory = CardKernel(_live_in_shared_memory)
    in_global_memory = CardKernel(_live_in_global_memory)
    agent = LaneSettings
