"""A softmax actor with a critic V. REINFORCE, actor-critic and PPO are settings of one rule.

Steps are collected under a fixed policy p and critic, and then, in float32:

    d = r + gamma * V[s'] - V[s]             V[s'] is 0 at a terminal state
    A = d + gamma * lambda * A'              A' is 0 where an episode or the batch ends
    V[s] += critic_alpha * (A + V[s] as it was - V[s])        for each step in turn

and in each epoch, for all steps at once, with the ratio w of the action's chance to its first:

    logits[s] += alpha * w * A * (one-hot action - p[s])

leaving out steps whose w has passed 1 + clip, or 1 - clip, in the direction of A. REINFORCE does
not bootstrap where a batch ends, so with lambda 1 its A is the return less V.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.domains.tables import Tables
from optreward.engine.cpu.tables import formula_lanes, lanes, loop, moves, softmax
from optreward.engine.cpu.tables.lanes import LANES, Life
from optreward.engine.cpu.tables.program import TableProgram
from optreward.engine.cpu.tables.records import record
from optreward.engine.cpu.tables.rows import Table
from optreward.engine.cpu.tables.step_reward import after_move, felt, paid_to
from optreward.engine.packed_tables import CERTAIN, PackedTables
from optreward.formulas.registers import LATER, NEXT_VALUE, VALUE, Q
from optreward.learners.policy_gradient.batches import DUE, Mind, row_size, update
from optreward.machines.wiring import Wiring
from optreward.numerics.kernels import Kernel, aligned_zeros, inlined
from optreward.numerics.vectors import (
    QUAD,
    WIDTH,
    Vector,
    cast,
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

AGENTS = np.dtype(
    [
        ("gamma", "f4", LANES),
        ("batch", "i4", LANES),
        ("learns", "i4", LANES),
        # Places in `Mind.steps`: the lane's first, and the next one to fill.
        ("first", "i4", LANES),
        ("next", "i4", LANES),
        # Of the step being taken: the row that it left, and whether it ends a return, and the life.
        ("left", "i4", LANES),
        ("ends", "i4", LANES),
        ("last", "i4", LANES),
        ("bootstraps", "?"),
        ("penalised", "?"),
    ],
    align=True,
)


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Mind) -> None:
    agents, settings = mind.agents, lanes.settings_of(pack, life.jobs, lane)
    held, actions = lanes.held(len(life.jobs.key)), len(mind.actions)
    agents.gamma[lane], agents.batch[lane] = settings.gamma, settings.batch
    agents.first[lane] = agents.next[lane] = lane * (len(mind.steps) // held)
    agents.bootstraps = settings.bootstraps > 0
    agents.penalised = (lane > 0 and agents.penalised) or settings.kl > 0
    for at in range(pack.row_0[lane], pack.row_0[lane] + len(mind.logits) // held):
        mind.logits[at] = mind.notes[at] = 0
        mind.chances[at] = 1 / actions if at % row_size(mind) < actions else 0


@inlined
def _settle(pack: Any, lane: int, life: Life, mind: Mind) -> None:
    mind.agents.learns[lane] = lanes.learns(pack, lane)


@inlined
def _penalties(pack: Any, group: int, life: Life, mind: Mind) -> Vector:
    """What the step loses for straying from the reference policy."""
    tables, penalties = life.tables, splat(np.float32(0))
    for lane in range(group, group + WIDTH):
        weight = lanes.settings_of(pack, life.jobs, lane).kl
        if pack.alive[lane] and weight:
            row, action = divmod(pack.entry[lane] - pack.row_0[lane], tables.row_size)
            first = tables.first_observation[life.jobs.environment[pack.first_job + lane]]
            usual = 1 / tables.actions
            if len(mind.reference):
                usual = mind.reference[first + row - 1, action]
            own = weight * np.log(np.float64(mind.chances[pack.entry[lane]]) / usual)
            penalties = where(members() == lane - group, np.float32(own), penalties)
    return penalties


@inlined
def _outlook(pack: Any, group: int, mind: Mind) -> tuple[Vector, Vector]:
    """The lanes in which an update is due after the step, and what its target adds."""
    agents = mind.agents
    filled = load(agents.next, group) - load(agents.first, group) + QUAD
    full = (load(agents.batch, group) * QUAD <= filled) & (load(agents.learns, group) > 0)
    due = full | (load(agents.last, group) > 0)
    later = load(agents.gamma, group) * gather(mind.notes, pack.row, group)
    if not agents.bootstraps:
        due = due | (load(agents.ends, group) > 0)
        later = where(due, np.float32(0), later)
    return due, later


@inlined
def _tell(pack: Any, group: int, history: Any, mind: Mind) -> None:
    formula, value = history.formula, gather(mind.notes, mind.agents.left, group)
    formula_lanes.tell(formula, Q, group, value)
    formula_lanes.tell(formula, VALUE, group, value)
    formula_lanes.tell(formula, NEXT_VALUE, group, gather(mind.notes, pack.row, group))
    formula_lanes.tell(formula, LATER, group, _outlook(pack, group, mind)[1])


@inlined
def _collect(pack: Any, group: int, life: Life, history: Any, mind: Mind) -> Any:
    """Add the step to a group's batches. Gives the bits of those that are then due."""
    agents, tick, (due, later) = mind.agents, pack.tick, _outlook(pack, group, mind)
    value, reward = gather(mind.notes, agents.left, group), paid_to(pack, group, life, history)
    moves.tally(pack, group, life.memory)
    if history is not None:
        reward = felt(pack, group, tick, life, history, reward, value, later)
    if agents.penalised:
        reward = reward - _penalties(pack, group, life, mind)
    error = reward + later - value
    if history is not None and history.steps.shape[1]:
        for lane in range(group, group + WIDTH):
            if pack.alive[lane]:
                own = (
                    lane_of(reward, lane - group),
                    lane_of(value, lane - group),
                    lane_of(error, lane - group),
                )
                record(pack, lane, tick, life, history, *own)
                mind.ticks[agents.next[lane] // QUAD] = tick
    entry = recast(load(pack.entry, group) * 2 + load(agents.ends, group))
    scatter_rows(
        mind.steps,
        agents.next,
        group,
        (entry, value, error, gather(mind.chances, pack.entry, group)),
    )
    learns = load(agents.learns, group)
    store(agents.next, group, load(agents.next, group) + learns * QUAD)
    return np.int64(lanes_of(due & (learns > 0)))


@inlined
def _step_until(pack: Any, stop: int, life: Life, history: Any, mind: Mind) -> None:
    agents, tables, last = mind.agents, life.tables, False
    for lane in range(pack.used):
        agents.ends[lane] = agents.last[lane] = 0
    while not last:
        for group in range(0, pack.used, WIDTH):
            dice = moves.roll(pack, group, pack.tick, tables)
            luck = (cast(dice[0], np.float64) + 0.5) * (1 / CERTAIN)
            action = softmax.sample(gather_rows(mind.chances, pack.row, group, mind.actions), luck)
            store(agents.left, group, load(pack.row, group))
            moves.act(pack, group, action, dice)
        last = moves.move(pack, pack.used, tables) or pack.tick + 1 == stop
        for lane in range(
            pack.used if last else 0
        ):  # No return ends before the last of these steps.
            agents.ends[lane] = lanes.return_ends(pack, lane, pack.tick, life.schedule)
            agents.last[lane] = lanes.is_last(pack, lane, pack.tick, life.schedule)
        if history is not None:
            for group in range(0, pack.used if history.formula.reads_learner else 0, WIDTH):
                _tell(pack, group, history, mind)
            after_move(pack, life, history, len(mind.actions))
        due = 0
        for group in range(0, pack.used, WIDTH):
            due |= _collect(pack, group, life, history, mind) << group
        if due:
            update(pack, due, life, history, mind)
        pack.tick += 1


@inlined
def _retire(pack: Any, lane: int, life: Life, mind: Mind) -> None:
    loop.retire(pack, lane, life, mind.logits)


def _live(
    allowance: int,
    life: Life,
    history: Any,
    actions: Any,
    reference: Floats,
    agents: Any,
    batches: Any,
    notes: Table,
    chances: Table,
    logits: Table,
) -> Any:
    steps, ticks, due, stale, scratch = batches
    mind = Mind(
        actions, reference, agents[0], steps, ticks, due, stale, scratch, notes, chances, logits
    )
    size = len(logits) // lanes.held(len(life.jobs.key))
    return loop.live(_be_born, _settle, _step_until, _retire, allowance, size, life, history, mind)


class ActorProgram(TableProgram):
    kernel = Kernel(_live)
    lanes = 8

    def effort(self, tables: PackedTables, wiring: Wiring | None) -> int:
        return 3 + 2 * int(max(self.learner.choices().get("epochs", [1])))

    def of_domain(self, tables: Tables) -> tuple[Floats]:
        return (tables.reference,)

    def mind(
        self, tables: PackedTables, lanes: int, settings: NDArray[np.void], *extras: Any
    ) -> Any:
        size, batch = lanes * tables.rows * tables.row_size, int(settings["batch"].max())
        batches = (
            aligned_zeros(lanes * batch * QUAD, np.float32),
            np.zeros(lanes * batch, np.int64),
            aligned_zeros(lanes, DUE),
            np.zeros(lanes * min(batch, tables.rows) + WIDTH, np.int32),
            aligned_zeros(tables.row_size * WIDTH, np.float32),
        )
        return aligned_zeros(1, AGENTS), batches, *(aligned_zeros(size, "f4") for _ in range(3))
