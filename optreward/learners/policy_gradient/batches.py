"""What a softmax actor keeps, and its update from a batch. `policy_gradient.py` gives the rule."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.tables import lanes, softmax
from optreward.engine.cpu.tables.lanes import Life
from optreward.engine.cpu.tables.records import record_advantage
from optreward.engine.cpu.tables.rows import Table, flushed
from optreward.engine.packed_tables import row_size_for
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import (
    QUAD,
    WIDTH,
    gather,
    scatter,
    splat,
    store,
)

FAINTEST = np.float32(1e-15)  # of an advantage: its products must not be denormal

PULL, LISTED = 1, 2  # after V, in a row of `notes`: the sum of its pushes; whether it is stale

ENTRY, WORTH, ADVANTAGE, CHANCE = range(QUAD)
"""A step of a batch. `ENTRY` has the bits of twice the entry, plus 1 if a return ends there."""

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
def row_size(mind: Mind) -> Any:
    return np.uint32(row_size_for(len(mind.actions)))


@inlined
def _places(mind: Mind, step: Any) -> tuple[Any, Any]:
    """A step's row and entry."""
    entry = np.uint32(np.float32(mind.steps[step]).view(np.uint32) >> np.uint32(1))
    return np.uint64(entry // row_size(mind) * row_size(mind)), np.uint64(entry)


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
def update(pack: Any, lanes_due: int, life: Life, history: Any, mind: Mind) -> None:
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
