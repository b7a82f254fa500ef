"""What a pack of softmax actors keeps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.tables.layouts import (
    Actions,
    Float32Lanes,
    Int32Lanes,
    Rebuilt,
    Records,
    Table,
)


class ActorLanes:
    """The record of each lane's settings, and of the step that it is taking."""

    gamma: Float32Lanes
    learns: Int32Lanes
    is_greedy: Int32Lanes
    # Places in `ActorAgents.step_numbers`.
    batch_start: Int32Lanes
    batch_end: Int32Lanes
    next_step: Int32Lanes
    # Of the step being taken.
    row_left: Int32Lanes
    ends_return: Int32Lanes
    ends_learning: Int32Lanes
    # Of the whole pack.
    bootstraps: bool
    has_penalties: bool


class BatchStep:
    """The record of one step of a batch. It is four numbers, so that one store writes it."""

    entry_and_end: np.uint32  # twice the entry, plus 1 if a return ends there
    value: np.float32
    advantage: np.float32  # the TD error, until the batch is full
    chance: np.float32


class DueBatch:
    """The record of a batch that is being learned from."""

    lane: int
    first: int  # a place in `ActorAgents.steps`
    length: int
    epochs: int
    alpha: np.float32
    critic_alpha: np.float32
    gamma_lambda: np.float32
    next_advantage: np.float32
    clip: np.float64
    baseline: bool


class ActorAgents(NamedTuple):
    actions: Actions
    reference: Rebuilt[Floats]  # [observation of any environment, action]; empty if uniform
    lanes: ActorLanes
    logits: Table
    chances: Table

    # These three are read at the place of a row. They share one table, and so a cache line.
    values: Table
    pushes: Rebuilt[Table]  # their sum in this epoch
    is_stale: Rebuilt[NDArray[np.int32]]

    steps: Records  # of `BatchStep`: [lane, step of the batch], flat
    step_numbers: Rebuilt[NDArray[np.float32]]  # the same memory, for vectors to write
    ticks: Integers  # of those steps; kept only for a record

    # Scratch space for an update.
    due: Rebuilt[Records]  # of `DueBatch`: the first few are in use
    stale_rows: Rebuilt[NDArray[np.int32]]  # those whose chances it has to find again
    columns: Rebuilt[NDArray[np.float32]]  # [action, row of a vector], padded as the tables are
