"""Learning from the batches that are full.

Each pass takes the batches in turn at every step, so that their waits for memory overlap. Places
are unsigned, which spares each the test for an index that counts from the end.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from optreward.engine.cpu.tables import lanes
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.engine.cpu.tables.records import is_recorded, record_advantage
from optreward.engine.packed_tables import row_size_for
from optreward.learners.policy_gradient import rule, softmax
from optreward.learners.policy_gradient.agents import ActorAgents, BatchStep, DueBatch
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import QUAD, WIDTH, gather, scatter, splat, store


@inlined
def _row_and_entry(agents: ActorAgents, step: BatchStep) -> tuple[np.uint64, np.uint64]:
    row_size = np.uint32(row_size_for(len(agents.actions)))
    entry = np.uint32(step.entry_and_end >> np.uint32(1))
    return np.uint64(entry // row_size * row_size), np.uint64(entry)


@inlined
def _take_batch(lives: Lifetimes, agents: ActorAgents, lane: int, batch: DueBatch) -> None:
    """Describe a lane's full batch, and start its next one."""
    given = lanes.settings_of(lives, lane)
    start = agents.lanes.batch_start[lane]
    batch.lane = lane
    batch.first = start // QUAD
    batch.length = (agents.lanes.next_step[lane] - start) // QUAD
    batch.epochs = given.epochs
    batch.alpha = given.alpha
    batch.critic_alpha = given.critic_alpha
    batch.gamma_lambda = given.gamma * given.lam
    batch.next_advantage = np.float32(0)
    batch.clip = given.clip
    batch.baseline = given.baseline > 0
    agents.lanes.next_step[lane] = start


@inlined
def _find_advantages(agents: ActorAgents, batches: int, longest: int) -> None:
    for number in range(longest - 1, -1, -1):
        for turn in range(batches):
            batch: DueBatch = agents.due[np.uint64(turn)]
            if number < batch.length:
                step: BatchStep = agents.steps[np.uint64(batch.first + number)]
                goes_on = step.entry_and_end & 1 == 0
                batch.next_advantage = rule.advantage(
                    step.advantage, batch.gamma_lambda, goes_on, batch.next_advantage
                )
                step.advantage = batch.next_advantage


@inlined
def _record_advantages(
    lives: Lifetimes, history: History, agents: ActorAgents, batch: DueBatch
) -> None:
    for place in range(batch.first, batch.first + batch.length):
        step: BatchStep = agents.steps[place]
        if is_recorded(history, agents.ticks[place]):
            record_advantage(lives, history, batch.lane, agents.ticks[place], step.advantage)


@inlined
def _first_pass(agents: ActorAgents, batches: int, longest: int) -> int:
    """Teach the critics, and push for the first epoch, in which every ratio is 1.

    It lists the rows that the batches met in `stale_rows`, and gives their number.
    """
    stale = 0
    for number in range(longest):
        for turn in range(batches):
            batch: DueBatch = agents.due[np.uint64(turn)]
            if number < batch.length:
                step: BatchStep = agents.steps[np.uint64(batch.first + number)]
                row, entry = _row_and_entry(agents, step)
                advantage = step.advantage
                push = batch.alpha * advantage
                agents.logits[entry] += push
                agents.pushes[row] += push
                if batch.baseline:
                    agents.values[row] = rule.updated_value(
                        agents.values[row], batch.critic_alpha, advantage, step.value
                    )
                # Without a branch, which could not be predicted: a listed row is overwritten.
                agents.stale_rows[np.uint64(stale)] = row
                stale += 1 - agents.is_stale[row]
                agents.is_stale[row] = 1
    return stale


@inlined
def _push(agents: ActorAgents, batches: int, longest: int) -> None:
    """The first part of a later epoch: raise the logit of each step's action."""
    for number in range(longest):
        for turn in range(batches):
            batch: DueBatch = agents.due[np.uint64(turn)]
            if number < batch.length:
                step: BatchStep = agents.steps[np.uint64(batch.first + number)]
                row, entry = _row_and_entry(agents, step)
                ratio = agents.chances[entry] / step.chance
                push = rule.push(batch.alpha, ratio, step.advantage, batch.clip)
                agents.logits[entry] += push
                agents.pushes[row] += push


@inlined
def _finish_epoch(agents: ActorAgents, stale: int) -> None:
    for at in range(0, stale, WIDTH):
        pushes = gather(agents.pushes, agents.stale_rows, at)
        scatter(agents.pushes, agents.stale_rows, at, splat(np.float32(0)))
        scatter(agents.is_stale, agents.stale_rows, at, splat(np.int32(0)))
        softmax.move_rows(agents, at, pushes)


@inlined
def update(lives: Lifetimes, history: History | None, agents: ActorAgents, due_lanes: int) -> None:
    """Learn from the batches of the lanes whose bits are set in `due_lanes`."""
    batches = 0
    longest = 0
    epochs = 0
    while due_lanes:
        batch: DueBatch = agents.due[batches]
        _take_batch(lives, agents, trailing_zeros(due_lanes), batch)
        due_lanes &= due_lanes - 1
        batches += 1
        longest = max(longest, batch.length)
        epochs = max(epochs, batch.epochs)

    _find_advantages(agents, batches, longest)
    if history is not None and history.steps.shape[1]:
        for turn in range(batches):
            _record_advantages(lives, history, agents, agents.due[turn])
    stale = _first_pass(agents, batches, longest)
    store(agents.stale_rows, stale, splat(np.int32(0)))  # A terminal row fills the last vector.
    for epoch in range(epochs):
        if epoch > 0:
            for turn in range(batches):
                batch = agents.due[turn]
                if epoch == batch.epochs:
                    batch.length = 0
            _push(agents, batches, longest)
        _finish_epoch(agents, stale)
