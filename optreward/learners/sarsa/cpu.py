"""Epsilon-greedy SARSA(lambda) in the lanes. `rule.py` has its mathematics."""

from typing import NamedTuple

from optreward.engine.cpu.tables import clocks, formula_lanes, lanes, loop, moves, step_reward
from optreward.engine.cpu.tables.formula_lanes import LaneFormula
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Lifetimes, Pack
from optreward.engine.cpu.tables.layouts import Actions, Int32Lanes, Table, new_record
from optreward.engine.cpu.tables.loop import KernelArrays
from optreward.engine.cpu.tables.program import TableProgram
from optreward.engine.cpu.tables.records import is_recorded
from optreward.engine.epsilon_greedy import highest
from optreward.engine.interface import Batch
from optreward.formulas import registers
from optreward.learners.q_learning import action_values
from optreward.learners.q_learning.action_values import NON_TERMINAL, LaneSettings
from optreward.learners.q_learning.rule import td_error
from optreward.learners.sarsa import rule, traces
from optreward.learners.sarsa.traces import Traces, new_traces
from optreward.numerics.kernels import Kernel, inlined
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    gather,
    gather_rows,
    lanes_of,
    load,
    store,
    where,
)

UNCHOSEN = -1


class NextActions:
    """The record of the action that each lane has chosen for its next step."""

    action: Int32Lanes  # `UNCHOSEN` at the start of a return
    entry: Int32Lanes  # its place in Q


class SarsaAgents(NamedTuple):
    actions: Actions
    settings: LaneSettings
    chosen: NextActions
    traces: Traces
    q: Table


@inlined
def _be_born(lives: Lifetimes, agents: SarsaAgents, lane: int) -> None:
    action_values.note_birth(lives, agents.settings, lane)
    action_values.initialise(lives, agents.q, lane)
    given = lanes.settings_of(lives, lane)
    agents.traces.lanes.gamma_lambda[lane] = given.gamma * given.lam
    agents.traces.lanes.accumulates[lane] = given.traces
    traces.reset(lives.pack, agents.traces, lane)
    agents.chosen.action[lane] = UNCHOSEN


@inlined
def _settle(lives: Lifetimes, agents: SarsaAgents, lane: int) -> None:
    action_values.settle(lives, agents.settings, lane)
    agents.traces.lanes.learns[lane] = lanes.learns(lives.pack, lane)


@inlined
def _retire(lives: Lifetimes, agents: SarsaAgents, lane: int) -> None:
    loop.retire_table(lives, agents.q, lane)


@inlined
def _choose(lives: Lifetimes, agents: SarsaAgents, group: int, tick: int) -> Vector:
    row = gather_rows(agents.q, lives.pack.row, group, agents.actions)
    step_draws = moves.draws_of(lives, group, tick)
    return action_values.choose(lives.pack, agents.settings, group, tick, row, step_draws)


@inlined
def _state_value(pack: Pack, agents: SarsaAgents, group: int) -> Vector:
    return highest(gather_rows(agents.q, pack.row, group, agents.actions))


@inlined
def _tell_state_left(pack: Pack, formula: LaneFormula, agents: SarsaAgents) -> None:
    for group in range(0, pack.used, WIDTH):
        formula_lanes.tell(formula, registers.Q, group, gather(agents.q, pack.entry, group))
        if formula.code.reads[registers.VALUE]:
            formula_lanes.tell(formula, registers.VALUE, group, _state_value(pack, agents, group))


@inlined
def _tell_state_reached(lives: Lifetimes, formula: LaneFormula, agents: SarsaAgents) -> None:
    for group in range(0, lives.pack.used, WIDTH):
        next_value = _state_value(lives.pack, agents, group)
        later = load(agents.settings.gamma, group) * gather(agents.q, agents.chosen.entry, group)
        table_pay = step_reward.table_pay(lives, group)
        formula_lanes.tell_state_reached(formula, group, next_value, later, table_pay)


@inlined
def _learn(lives: Lifetimes, history: History | None, agents: SarsaAgents, group: int) -> None:
    pack = lives.pack
    reward = step_reward.reward_of(lives, history, group, step_reward.table_pay(lives, group))
    next_value = gather(agents.q, agents.chosen.entry, group)
    moves.tally(lives, group)
    value = gather(agents.q, pack.entry, group)
    delta = td_error(reward, load(agents.settings.gamma, group), next_value, NON_TERMINAL, value)
    if history is not None and is_recorded(history, pack.tick):
        action_values.record_group(lives, history, group, agents.q, reward, delta)
    step = rule.step_size(load(agents.settings.alpha, group), delta)
    traces.learn_along(pack, agents.traces, agents.q, group, value, step)


@inlined
def _step(lives: Lifetimes, history: History | None, agents: SarsaAgents) -> bool:
    """Move all lanes, choose their next actions, and learn. True if a move ended a return."""
    pack = lives.pack
    chosen = agents.chosen
    for group in range(0, pack.used, WIDTH):
        moves.act(pack, group, load(chosen.action, group), moves.draws_of(lives, group, pack.tick))
    if history is not None and history.formula.reads_learner:
        _tell_state_left(pack, history.formula, agents)
    has_ended: bool = moves.move(lives)
    for group in range(0, pack.used, WIDTH):
        action = _choose(lives, agents, group, pack.tick + 1)
        store(chosen.action, group, action)
        store(chosen.entry, group, load(pack.row, group) + action)
    if history is not None:
        if history.formula.reads_learner:
            _tell_state_reached(lives, history.formula, agents)
        step_reward.work_out(lives, history, len(agents.actions))
    for group in range(0, pack.used, WIDTH):
        _learn(lives, history, agents, group)
    return has_ended


@inlined
def _step_until(lives: Lifetimes, history: History | None, agents: SarsaAgents, stop: int) -> None:
    pack = lives.pack
    for group in range(0, pack.used, WIDTH):
        action = load(agents.chosen.action, group)
        if lanes_of(action == UNCHOSEN):
            first_action = _choose(lives, agents, group, pack.tick)
            store(agents.chosen.action, group, where(action == UNCHOSEN, first_action, action))
    while True:
        has_ended = _step(lives, history, agents)
        if has_ended or pack.tick + 1 == stop:
            break
        pack.tick += 1
    for lane in range(pack.used):  # No return ends before the last of those steps.
        if clocks.ends_return(lives, lane):
            traces.drop(agents.traces, lane)
            agents.chosen.action[lane] = UNCHOSEN
    pack.tick += 1


def _live(arrays: KernelArrays, allowance: int) -> int:
    return int(loop.live(_be_born, _settle, _step_until, _retire, arrays, allowance))


class SarsaProgram(TableProgram):
    kernel = Kernel(_live)
    lanes = WIDTH

    def _most_traces(self, gamma_lambda: float) -> int:
        return min(rule.longest_trace(gamma_lambda), self.packed.rows * self.packed.actions)

    def effort(self) -> int:
        choices = self.learner.choices()
        most_traces = self._most_traces(max(choices["gamma"]) * max(choices["lam"]))
        return 4 + min(most_traces, 999) // 8

    def new_agents(self, batch: Batch, lane_count: int) -> SarsaAgents:
        most_traces = self._most_traces((batch.settings["gamma"] * batch.settings["lam"]).max())
        return SarsaAgents(
            actions=self.actions,
            settings=new_record(LaneSettings),
            chosen=new_record(NextActions),
            traces=new_traces(lane_count, slots=most_traces + 1),
            q=self.new_table(lane_count),
        )
