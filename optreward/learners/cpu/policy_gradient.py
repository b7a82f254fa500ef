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

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from optreward.core.estimates import Floats, Integers
from optreward.core.kernels import Kernel, aligned_zeros, inlined
from optreward.core.registers import LATER, NEXT_VALUE, VALUE, Q
from optreward.core.vectors import (
    QUAD,
    WIDTH,
    Vector,
    cast,
    gather,
    gather_rows,
    lanes_of,
    load,
    members,
    scatter,
    scatter_rows,
    splat,
    store,
    where,
)
from optreward.core.vectors import lane as lane_of
from optreward.core.wide import recast
from optreward.domains.tables import Tables
from optreward.learners.cpu import formulas, lanes, living, moving, softmax
from optreward.learners.cpu.history import (
    after_move,
    felt,
    paid_to,
    record,
    record_advantage,
)
from optreward.learners.cpu.lanes import LANES, Life
from optreward.learners.cpu.packing import CERTAIN, PackedTables
from optreward.learners.cpu.program import Program
from optreward.learners.cpu.rows import Table, flushed
from optreward.machines.wiring import Wiring

FAINTEST = np.float32(1e-15)  # of an advantage: its products must not be denormal

CRITIC, PULL, LISTED = range(3)  # a row of `notes`: V; the sum of its pushes; whether it is stale
ENTRY, WORTH, ADVANTAGE, CHANCE = range(QUAD)
"""A step of a batch. `ENTRY` has the bits of twice the entry, plus 1 if a return ends there."""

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

DUE = np.dtype(
    [
        *((name, "i8") for name in ("lane", "first", "length", "epochs")),
        *((name, "f4") for name in ("alpha", "critic_alpha", "carry", "advantage")),
        ("clip", "f8"),
        ("baseline", "?"),
    ],
    align=True,
)
"""A batch that is being learned from. `first` and `length` count places in `Mind.steps`."""


class Mind(NamedTuple):
    actions: Any
    reference: Floats  # [observation of any environment, action]; empty if uniform
    agents: Any
    steps: Table  # [lane, step of the batch, QUAD], flat
    ticks: Integers  # [lane, step of the batch], flat; kept only for a record
    due: NDArray[np.void]  # [lane], of which an update fills the first few
    stale: NDArray[np.int32]  # the rows that an update moves
    scratch: Table
    # [lane, row, action], flat:
    notes: Table
    chances: Table
    logits: Table


@inlined
def _be_born(pack: Any, lane: int, life: Life, mind: Mind) -> None:
    agents, settings = mind.agents, lanes.settings_of(pack, life.jobs, lane)
    held, actions = min(LANES, lanes.padded(len(life.jobs.key))), len(mind.actions)
    agents.gamma[lane], agents.batch[lane] = settings.gamma, settings.batch
    agents.first[lane] = agents.next[lane] = lane * (len(mind.steps) // held)
    agents.bootstraps = settings.bootstraps > 0
    agents.penalised = (lane > 0 and agents.penalised) or settings.kl > 0
    for at in range(pack.row_0[lane], pack.row_0[lane] + len(mind.logits) // held):
        mind.logits[at] = mind.notes[at] = 0
        mind.chances[at] = 1 / actions if at % _row_size(mind) < actions else 0


@inlined
def _row_size(mind: Mind) -> Any:
    return np.uint32(-(-len(mind.actions) // QUAD) * QUAD)


@inlined
def _settle(pack: Any, lane: int, life: Life, mind: Mind) -> None:
    mind.agents.learns[lane] = pack.alive[lane] and not pack.testing[lane]


@inlined
def _places(mind: Mind, step: Any) -> tuple[Any, Any]:
    """A step's row and entry."""
    entry = np.uint32(np.float32(mind.steps[step]).view(np.uint32) >> np.uint32(1))
    return np.uint64(entry // _row_size(mind) * _row_size(mind)), np.uint64(entry)


@inlined
def _find_advantages(pack: Any, due: int, longest: int, history: Any, mind: Mind) -> None:
    steps = mind.steps
    for at in range(longest - QUAD, -1, -QUAD):
        for own in range(due):
            batch = mind.due[np.uint64(own)]
            if at < batch.length:
                step = np.uint64(batch.first + at)
                ends = np.float32(steps[step]).view(np.uint32) & 1
                carried = (np.float32(0) if ends else batch.carry) * batch.advantage
                batch.advantage = flushed(steps[step + np.uint64(ADVANTAGE)] + carried, FAINTEST)
                steps[step + np.uint64(ADVANTAGE)] = batch.advantage
                if history is not None and history.steps.shape[1]:
                    tick = mind.ticks[step // np.uint64(QUAD)]
                    record_advantage(pack, batch.lane, tick, history, batch.advantage)


@inlined
def _first_pass(due: int, longest: int, mind: Mind) -> int:
    """Teach the critics, and `_push` for the first epoch, in which every ratio is 1.

    Gives the number of rows that the batches met, which it lists as `stale`.
    """
    steps, notes, listed = mind.steps, mind.notes, 0
    for at in range(0, longest, QUAD):
        for own in range(due):
            batch = mind.due[np.uint64(own)]
            if at < batch.length:
                step = np.uint64(batch.first + at)
                (row, entry), advantage = _places(mind, step), steps[step + np.uint64(ADVANTAGE)]
                mind.logits[entry] += batch.alpha * advantage
                notes[row + np.uint64(PULL)] += batch.alpha * advantage
                if batch.baseline:
                    target = advantage + steps[step + np.uint64(WORTH)]
                    notes[row] += batch.critic_alpha * (target - notes[row])
                mind.stale[np.uint64(listed)] = row
                listed += np.float32(notes[row + np.uint64(LISTED)]).view(np.uint32) == 0
                notes[row + np.uint64(LISTED)] = 1
    return listed


@inlined
def _push(due: int, longest: int, mind: Mind) -> None:
    """The first part of an epoch: raise each step's own logit."""
    steps = mind.steps
    for at in range(0, longest, QUAD):
        for own in range(due):
            batch = mind.due[np.uint64(own)]
            if at < batch.length:
                step = np.uint64(batch.first + at)
                (row, entry), advantage = _places(mind, step), steps[step + np.uint64(ADVANTAGE)]
                ratio = mind.chances[entry] / steps[step + np.uint64(CHANCE)]
                beyond = (np.float64(ratio) - 1) * np.copysign(1.0, advantage) > batch.clip
                push = (
                    np.float32(0) if beyond | (advantage == 0) else batch.alpha * ratio * advantage
                )
                mind.logits[entry] += push
                mind.notes[row + np.uint64(PULL)] += push


@inlined
def _update(pack: Any, lanes_due: int, life: Life, history: Any, mind: Mind) -> None:
    """For the lanes whose bits are set. They take turns at each step, so their waits overlap."""
    agents, due, longest, epochs = mind.agents, 0, 0, 0
    while lanes_due:
        lane = trailing_zeros(lanes_due)
        lanes_due &= lanes_due - 1
        batch, settings = mind.due[due], lanes.settings_of(pack, life.jobs, lane)
        batch.lane, batch.first, batch.advantage = lane, agents.first[lane], 0
        batch.length, agents.next[lane] = agents.next[lane] - batch.first, batch.first
        batch.alpha, batch.critic_alpha = settings.alpha, settings.critic_alpha
        batch.carry, batch.clip = settings.gamma * settings.lam, settings.clip
        batch.baseline, batch.epochs = settings.baseline > 0, settings.epochs
        due, longest, epochs = due + 1, max(longest, batch.length), max(epochs, batch.epochs)
    _find_advantages(pack, due, longest, history, mind)
    listed, nothing = _first_pass(due, longest, mind), splat(np.float32(0))
    store(mind.stale, listed, splat(np.int32(0)))  # The terminal row fills the last vector.
    for epoch in range(epochs):
        for own in range(due):
            if epoch == mind.due[own].epochs:
                mind.due[own].length = 0
        if epoch:
            _push(due, longest, mind)
        for at in range(0, listed, WIDTH):
            pull = gather(mind.notes[PULL:], mind.stale, at)
            scatter(mind.notes[PULL:], mind.stale, at, nothing)
            scatter(mind.notes[LISTED:], mind.stale, at, nothing)
            tables = mind.logits, mind.chances, mind.scratch
            softmax.move_rows(mind.stale, at, pull, len(mind.actions), *tables)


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
    due, later = (
        full | (load(agents.last, group) > 0),
        load(agents.gamma, group) * gather(mind.notes, pack.row, group),
    )
    if not agents.bootstraps:
        due = due | (load(agents.ends, group) > 0)
        later = where(due, np.float32(0), later)
    return due, later


@inlined
def _tell(pack: Any, group: int, history: Any, mind: Mind) -> None:
    formula, value = history.formula, gather(mind.notes, mind.agents.left, group)
    formulas.tell(formula, Q, group, value)
    formulas.tell(formula, VALUE, group, value)
    formulas.tell(formula, NEXT_VALUE, group, gather(mind.notes, pack.row, group))
    formulas.tell(formula, LATER, group, _outlook(pack, group, mind)[1])


@inlined
def _collect(pack: Any, group: int, life: Life, history: Any, mind: Mind) -> Any:
    """Add the step to a group's batches. Gives the bits of those that are then due."""
    agents, tick, (due, later) = mind.agents, pack.tick, _outlook(pack, group, mind)
    value, reward = gather(mind.notes, agents.left, group), paid_to(pack, group, life, history)
    moving.tally(pack, group, life.memory)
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
            dice = moving.roll(pack, group, pack.tick, tables)
            luck = (cast(dice[0], np.float64) + 0.5) * (1 / CERTAIN)
            action = softmax.sample(gather_rows(mind.chances, pack.row, group, mind.actions), luck)
            store(agents.left, group, load(pack.row, group))
            moving.act(pack, group, action, dice)
        last = moving.move(pack, pack.used, tables) or pack.tick + 1 == stop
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
            _update(pack, due, life, history, mind)
        pack.tick += 1


@inlined
def _retire(pack: Any, lane: int, life: Life, mind: Mind) -> None:
    living.retire(pack, lane, life, mind.logits)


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
    size = len(logits) // min(LANES, lanes.padded(len(life.jobs.key)))
    return living.live(
        _be_born, _settle, _step_until, _retire, allowance, size, life, history, mind
    )


class ActorProgram(Program):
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
