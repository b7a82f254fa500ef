"""Softmax actors in the lanes: acting, and collecting batches. `rule.py` has the mathematics."""

import numpy as np

from optreward.engine import draws
from optreward.engine.cpu.tables import clocks, formula_lanes, lanes, loop, moves, step_reward
from optreward.engine.cpu.tables.formula_lanes import LaneFormula
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.engine.cpu.tables.layouts import dtype_of, new_record
from optreward.engine.cpu.tables.loop import KernelArrays
from optreward.engine.cpu.tables.program import TableProgram
from optreward.engine.cpu.tables.records import is_recorded, record_step
from optreward.engine.epsilon_greedy import first_best
from optreward.engine.interface import Batch
from optreward.formulas import registers
from optreward.learners.policy_gradient import batches, rule
from optreward.learners.policy_gradient.agents import ActorAgents, ActorLanes, BatchStep, DueBatch
from optreward.numerics.kernels import Kernel, aligned_zeros, inlined
from optreward.numerics.vectors import (
    QUAD,
    WIDTH,
    Vector,
    gather,
    gather_rows,
    lanes_of,
    load,
    members,
    recast,
    scatter_rows,
    splat,
    store,
    where,
)
from optreward.numerics.vectors import lane as lane_of


@inlined
def _be_born(lives: Lifetimes, agents: ActorAgents, lane: int) -> None:
    tables = lives.tables
    actors = agents.lanes
    given = lanes.settings_of(lives, lane)
    actors.gamma[lane] = given.gamma
    actors.batch_start[lane] = lane * (len(agents.step_numbers) // len(agents.due))
    actors.batch_end[lane] = actors.batch_start[lane] + given.batch * QUAD
    actors.next_step[lane] = actors.batch_start[lane]
    actors.bootstraps = given.bootstraps > 0
    if lane == 0:
        actors.has_penalties = False
    if given.kl > 0:
        actors.has_penalties = True
    for row in range(tables.rows):
        for action in range(tables.row_size):
            place = np.uint64(lives.pack.row_0[lane] + row * tables.row_size + action)
            agents.logits[place] = 0
            agents.chances[place] = 1 / tables.actions if action < tables.actions else 0
            agents.values[place] = 0


@inlined
def _settle(lives: Lifetimes, agents: ActorAgents, lane: int) -> None:
    agents.lanes.learns[lane] = lanes.learns(lives.pack, lane)
    agents.lanes.is_greedy[lane] = lanes.in_final_test(lives, lane)


@inlined
def _retire(lives: Lifetimes, agents: ActorAgents, lane: int) -> None:
    loop.retire_table(lives, agents.logits, lane)


@inlined
def _act(lives: Lifetimes, agents: ActorAgents, group: int) -> None:
    pack = lives.pack
    step_draws = moves.draws_of(lives, group, pack.tick)
    chances = gather_rows(agents.chances, pack.row, group, agents.actions)
    action = draws.sample(chances, draws.as_fraction(step_draws.explore_draw))
    is_greedy = load(agents.lanes.is_greedy, group) > 0
    if lanes_of(is_greedy):
        likeliest = first_best(gather_rows(agents.logits, pack.row, group, agents.actions))
        action = where(is_greedy, likeliest, action)
    store(agents.lanes.row_left, group, load(pack.row, group))
    moves.act(pack, group, action, step_draws)


@inlined
def _penalties(lives: Lifetimes, agents: ActorAgents, group: int) -> Vector:
    """What the step loses for straying from the reference policy."""
    tables = lives.tables
    penalties = splat(np.float32(0))
    for lane in range(group, group + WIDTH):
        kl = lanes.settings_of(lives, lane).kl
        if lives.pack.alive[lane] and kl:
            entry = lives.pack.entry[lane]
            reference_chance = 1 / tables.actions
            if len(agents.reference):
                first = tables.first_observation[lanes.environment_of(lives, lane)]
                observation = first + lanes.row_number(lives, lane, entry) - 1
                reference_chance = agents.reference[observation, entry % tables.row_size]
            penalty = rule.kl_penalty(kl, agents.chances[entry], reference_chance)
            penalties = where(members() == lane - group, np.float32(penalty), penalties)
    return penalties


@inlined
def _ends_batch(actors: ActorLanes, group: int) -> Vector:
    """A mask of the lanes whose batch, or whose sum of rewards in a test, ends with this step."""
    is_full = load(actors.next_step, group) + QUAD == load(actors.batch_end, group)
    ends = is_full & (load(actors.learns, group) > 0)
    ends = ends | (load(actors.ends_learning, group) > 0)
    if not actors.bootstraps:
        ends = ends | (load(actors.ends_return, group) > 0)
    return ends


@inlined
def _non_terminal(actors: ActorLanes, ends_batch: Vector) -> Vector:
    """A terminal state needs no 0 here, since it leads to row 0, whose value is 0."""
    if actors.bootstraps:
        return splat(np.float32(1))
    return where(ends_batch, np.float32(0), np.float32(1))


@inlined
def _tell(lives: Lifetimes, formula: LaneFormula, agents: ActorAgents, group: int) -> None:
    actors = agents.lanes
    value = gather(agents.values, actors.row_left, group)
    formula_lanes.tell(formula, registers.Q, group, value)  # Surprise is measured from it.
    formula_lanes.tell(formula, registers.VALUE, group, value)
    next_value = gather(agents.values, lives.pack.row, group)
    non_terminal = _non_terminal(actors, _ends_batch(actors, group))
    later = load(actors.gamma, group) * next_value * non_terminal
    table_pay = step_reward.table_pay(lives, group)
    formula_lanes.tell_state_reached(formula, group, next_value, later, table_pay)


@inlined
def _collect(lives: Lifetimes, history: History | None, agents: ActorAgents, group: int) -> int:
    """Add the step just taken to a group's batches. Gives the bits of those that are then due."""
    pack = lives.pack
    actors = agents.lanes
    ends_batch = _ends_batch(actors, group)
    next_value = gather(agents.values, pack.row, group)
    value = gather(agents.values, actors.row_left, group)
    reward = step_reward.reward_of(lives, history, group, step_reward.table_pay(lives, group))
    moves.tally(lives, group)
    if actors.has_penalties:
        reward = reward - _penalties(lives, agents, group)
    gamma = load(actors.gamma, group)
    delta = rule.td_error(reward, gamma, next_value, _non_terminal(actors, ends_batch), value)

    if history is not None and history.steps.shape[1]:
        for member in range(WIDTH):
            agents.ticks[actors.next_step[group + member] // QUAD] = pack.tick
            if is_recorded(history, pack.tick):
                record_step(
                    lives,
                    history,
                    lane=group + member,
                    reward=lane_of(reward, member),
                    value=lane_of(value, member),
                    td_error=lane_of(delta, member),
                )

    entry_and_end = recast(load(pack.entry, group) * 2 + load(actors.ends_return, group))
    chance = gather(agents.chances, pack.entry, group)
    scatter_rows(
        agents.step_numbers, actors.next_step, group, (entry_and_end, value, delta, chance)
    )
    learns = load(actors.learns, group) > 0  # If not, the next step overwrites this one.
    next_step = load(actors.next_step, group)
    store(actors.next_step, group, where(learns, next_step + QUAD, next_step))
    return int(np.int64(lanes_of(ends_batch & learns)))


@inlined
def _step_until(lives: Lifetimes, history: History | None, agents: ActorAgents, stop: int) -> None:
    pack = lives.pack
    actors = agents.lanes
    for lane in range(pack.used):
        actors.ends_return[lane] = False
        actors.ends_learning[lane] = False
    is_last = False
    while not is_last:
        for group in range(0, pack.used, WIDTH):
            _act(lives, agents, group)
        has_ended = moves.move(lives)
        is_last = has_ended or pack.tick + 1 == stop
        if is_last:  # No return ends before the last of these steps.
            for lane in range(pack.used):
                actors.ends_return[lane] = clocks.ends_return(lives, lane)
                actors.ends_learning[lane] = clocks.ends_learning(lives, lane)
        if history is not None:
            if history.formula.reads_learner:
                for group in range(0, pack.used, WIDTH):
                    _tell(lives, history.formula, agents, group)
            step_reward.work_out(lives, history, len(agents.actions))
        due_lanes = 0
        for group in range(0, pack.used, WIDTH):
            due_lanes |= _collect(lives, history, agents, group) << group
        if due_lanes:
            batches.update(lives, history, agents, due_lanes)
        pack.tick += 1


def _live(arrays: KernelArrays, allowance: int) -> int:
    return int(loop.live(_be_born, _settle, _step_until, _retire, arrays, allowance))


class ActorProgram(TableProgram):
    kernel = Kernel(_live)
    lanes = WIDTH

    def effort(self) -> int:
        return 3 + 2 * int(max(self.learner.choices().get("epochs", [1])))

    def new_agents(self, batch: Batch, lane_count: int) -> ActorAgents:
        longest = int(batch.settings["batch"].max())
        steps = aligned_zeros(lane_count * longest, dtype_of(BatchStep))
        by_row = self.new_table(lane_count)
        return ActorAgents(
            actions=self.actions,
            reference=self.tables.reference,
            lanes=new_record(ActorLanes),
            logits=self.new_table(lane_count),
            chances=self.new_table(lane_count),
            values=by_row,
            pushes=by_row[1:],
            is_stale=by_row[2:].view(np.int32),
            steps=steps,
            step_numbers=steps.view(np.float32),
            ticks=np.zeros(len(steps) if batch.recorded else 0, np.int64),
            due=aligned_zeros(lane_count, dtype_of(DueBatch)),
            stale_rows=np.zeros(lane_count * min(longest, self.packed.rows) + WIDTH, np.int32),
            columns=aligned_zeros(self.packed.row_size * WIDTH, np.float32),
        )
