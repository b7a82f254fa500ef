"""A step of CRM, QRM or HRM in the lanes. Agents act a group at a time, but learn one by one,
a vector of columns at a time. `rule.py` has the mathematics.
"""

import numpy as np

from optreward.engine.cpu.tables import clocks, formula_lanes, lanes, moves, step_reward
from optreward.engine.cpu.tables.formula_lanes import LaneFormula
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.engine.cpu.tables.records import is_recorded
from optreward.engine.epsilon_greedy import highest
from optreward.formulas import registers
from optreward.learners.counterfactual import options, rule
from optreward.learners.counterfactual.agents import (
    MachineAgents,
    Positions,
    down_column,
    has_options,
    q_row,
)
from optreward.learners.counterfactual.columns import NONE
from optreward.learners.q_learning import action_values
from optreward.learners.q_learning.action_values import NON_TERMINAL
from optreward.learners.q_learning.rule import td_error
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import WIDTH, gather, gather_spaced, load, prefetch, store, where


@inlined
def locate(lives: Lifetimes, agents: MachineAgents, lane: int) -> None:
    """Find the cell and the machine's state in the cross product's observation.

    A terminal state has only its cell.
    """
    pack = lives.pack
    positions = agents.positions
    if pack.state[lane] < 0:
        positions.cell[lane] = -1 - pack.state[lane]
    else:
        row = pack.row[lane]
        if row == pack.row_0[lane]:  # A pause.
            row += lives.tables.row_of[clocks.state_number(lives, pack.state[lane])]
        observation = np.uint32(lanes.row_number(lives, lane, row) - 1)
        states = np.uint32(agents.machines.states)
        positions.cell[lane] = observation // states
        positions.machine_state[lane] = observation % states
    positions.row[lane] = q_row(agents, lane, positions.cell[lane])


@inlined
def _act(lives: Lifetimes, agents: MachineAgents) -> None:
    pack = lives.pack
    positions = agents.positions
    for lane in range(pack.used):
        if not has_options(agents):
            positions.column[lane] = positions.machine_state[lane]
        elif positions.column[lane] == NONE:
            options.begin_option(pack, agents, lane)
        positions.acting[lane] = positions.row[lane] + positions.column[lane]
    for group in range(0, pack.used, WIDTH):
        step_draws = moves.draws_of(lives, group, pack.tick)
        row = gather_spaced(
            agents.q, positions.acting, group, agents.machines.width, agents.actions
        )
        action = action_values.choose(pack, agents.settings, group, pack.tick, row, step_draws)
        store(positions.action, group, action)
        store(positions.row_left, group, load(positions.row, group))
        moves.act(pack, group, action, step_draws)


@inlined
def _situation(lives: Lifetimes, agents: MachineAgents, lane: int) -> tuple[int, int]:
    """Where the move just made has its columns in `machines.follows` and in `machines.pay`."""
    pack = lives.pack
    machines = agents.machines
    kind = np.uint32(pack.kind[lane] - pack.kind_0[lane])
    follows = machines.situation[kind] * machines.width
    candidate = lives.jobs.candidate[np.uint64(pack.first_job + lane)]
    return follows, candidate * len(machines.follows) + follows


@inlined
def _note_acting_column(lives: Lifetimes, agents: MachineAgents, lane: int) -> None:
    """What a formula or a record needs to know of the move just made."""
    machines = agents.machines
    positions = agents.positions
    follows, pay = _situation(lives, agents, lane)
    values_left = agents.q[down_column(agents, positions.acting[lane])]
    positions.pay[lane] = machines.pay[pay + positions.column[lane]]
    positions.q_taken[lane] = values_left[positions.action[lane]]
    positions.q_best[lane] = highest(values_left)
    next_column = machines.follows[follows + positions.column[lane]]
    positions.next_value[lane] = 0
    if next_column < machines.width:
        positions.next_value[lane] = highest(
            agents.q[down_column(agents, positions.row[lane] + next_column)]
        )


@inlined
def _tell(formula: LaneFormula, agents: MachineAgents, group: int) -> None:
    positions = agents.positions
    formula_lanes.tell(formula, registers.Q, group, load(positions.q_taken, group))
    formula_lanes.tell(formula, registers.VALUE, group, load(positions.q_best, group))
    next_value = load(positions.next_value, group)
    later = load(agents.settings.gamma, group) * next_value
    formula_lanes.tell_state_reached(formula, group, next_value, later, load(positions.pay, group))


@inlined
def _record(
    lives: Lifetimes, history: History, positions: Positions, lane: int, gamma: float
) -> None:
    reward = positions.pay[lane] + positions.formula_pay[lane]
    value = positions.q_taken[lane]
    delta = td_error(reward, gamma, positions.next_value[lane], NON_TERMINAL, value)
    action_values.record_action(lives, history, lane, reward, delta, value, positions.q_best[lane])


@inlined
def _use_history(lives: Lifetimes, history: History, agents: MachineAgents) -> None:
    """A formula and a record see the column that acts. What the formula pays, all columns get."""
    pack = lives.pack
    formula = history.formula
    if formula.reads_learner or is_recorded(history, pack.tick):
        for lane in range(pack.used):
            if pack.alive[lane]:
                _note_acting_column(lives, agents, lane)
    if formula.reads_learner:
        for group in range(0, pack.used, WIDTH):
            _tell(formula, agents, group)
    step_reward.work_out(lives, history, len(agents.actions))
    if formula.is_given:
        for group in range(0, pack.used, WIDTH):
            store(agents.positions.formula_pay, group, formula_lanes.pay_of(formula, group))
    if is_recorded(history, pack.tick):
        for lane in range(pack.used):
            _record(lives, history, agents.positions, lane, agents.settings.gamma[lane])


@inlined
def _learn(lives: Lifetimes, agents: MachineAgents, lane: int) -> None:
    machines = agents.machines
    positions = agents.positions
    q = agents.q
    width = machines.width
    row = positions.row[lane]
    entry = positions.row_left[lane] + positions.action[lane] * width
    formula_pay = positions.formula_pay[lane]
    gamma = agents.settings.gamma[lane]
    alpha = agents.settings.alpha[lane]
    follows, pay = _situation(lives, agents, lane)
    for column in range(0, width, WIDTH):
        best = load(q, row + column)
        for action in range(1, len(agents.actions)):
            value = load(q, row + action * width + column)
            best = where(value > best, value, best)
        store(agents.next_values, column, best)
    for column in range(0, width, WIDTH):
        new_value = rule.updated_column(
            value=load(q, entry + column),
            alpha=alpha,
            reward=load(machines.pay, pay + column) + formula_pay,
            gamma=gamma,
            next_value=gather(agents.next_values, machines.follows, follows + column),
            non_terminal=NON_TERMINAL,
        )
        store(q, entry + column, new_value)
    if has_options(agents):
        options.extend_option(agents, lane, lives.pay[lives.pack.kind[lane]] + formula_pay)
        leaves_state = machines.follows[follows + positions.column[lane]] == width
        if leaves_state or clocks.reaches_time_limit(lives, lane):
            options.end_option(lives.pack, agents, lane)


@inlined
def step_until(lives: Lifetimes, history: History | None, agents: MachineAgents, stop: int) -> None:
    pack = lives.pack
    has_ended = False
    while pack.tick < stop and not has_ended:
        _act(lives, agents)
        has_ended = moves.move(lives)
        for group in range(0, pack.used, WIDTH):
            moves.tally(lives, group)
        for lane in range(pack.used):
            locate(lives, agents, lane)
            for action in range(len(agents.actions)):  # A pack's tables outgrow the nearer caches.
                prefetch(agents.q, agents.positions.row[lane] + action * agents.machines.width)
        if history is not None:
            _use_history(lives, history, agents)
        for lane in range(pack.used):
            if pack.alive[lane]:
                _learn(lives, agents, lane)
        pack.tick += 1
