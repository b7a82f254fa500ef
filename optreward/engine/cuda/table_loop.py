"""One thread's lifetime with a table. It is a pack of one lane, as `cpu/tables/lanes.py` has them.

A thread's *numbers* are its table, then the pay of each kind, and then the tally of each. They are
in the block's shared memory if they are few, where those of neighbouring threads are interleaved so
that they lie in different banks. Between launches they are `stored`, as they always are otherwise.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.card.fours import load_four
from optreward.card.parcels import with_own
from optreward.card.threads import (
    block_number,
    each_thread,
    every,
    private_copy,
    shared_numbers,
    thread_count,
)
from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.tables import clocks, lanes
from optreward.engine.cpu.tables.lanes import JobResults, Jobs, Lifetimes, Pack
from optreward.engine.cpu.tables.layouts import Records, Table
from optreward.engine.packed_tables import EDGE, UNTIL, PackedTables
from optreward.engine.schedule import Schedule
from optreward.numerics.kernels import inlined

LANE = 0
"""The only one."""


class CardLifetimes(NamedTuple):
    """With an `OwnLifetime`, it has all the fields of `Lifetimes`."""

    tables: PackedTables
    """Its `cuts` are a tuple, so that they stay in registers."""
    schedule: Schedule
    jobs: Jobs
    blank_row: tuple[np.float32, ...]
    """A zero for each action, which makes their number a constant to the compiler."""
    results: JobResults
    ticks: Integers  # [job] so far
    packs: Records  # [job]
    agents: Records  # [job] the learner's record of one lane's settings
    all_recent_paces: Floats  # [job, window]
    stored: NDArray[np.float32]  # [job, number]


class OwnLifetime(NamedTuple):
    pack: Pack
    pay: NDArray[np.float32]
    tally: NDArray[np.int32]
    recent_paces: Floats


class Moves(NamedTuple):
    """What a hot loop needs of the tables, which it reads once."""

    edges: NDArray[np.int32]
    first: NDArray[np.int32]
    cuts: tuple[np.int32, ...]
    band_size: np.int32
    actions: int


@inlined
def moves_of(lives: Any) -> Moves:
    tables = lives.tables
    band_size = np.int32(tables.band_size)
    return Moves(tables.edges, tables.first, tables.cuts, band_size, len(lives.blank_row))


@inlined
def follow(moves: Moves, edge: int, outcome_draw: int) -> tuple[np.int32, np.uint32, np.uint32]:
    """The state, row and kind that an action's first edge and a draw lead to."""
    at = np.uint32(edge)
    if len(moves.first):
        at = np.uint32(moves.first[np.uint32(at // np.uint32(EDGE))])
        while outcome_draw >= moves.edges[np.uint32(at + UNTIL)]:
            at = np.uint32(at + EDGE)
    state, row, kind, _ = load_four(moves.edges, at)
    return state, np.uint32(row), np.uint32(kind)


LaneStep = Callable[[Lifetimes, Any, Table], None]


@inlined
def _live_job(
    be_born: LaneStep,
    settle: LaneStep,
    step_until: Callable[[Lifetimes, Any, Table, int], None],
    retire: LaneStep,
    parcel: CardLifetimes,
    job: int,
    numbers: NDArray[np.float32],
    stride: int,
    ticks: int,
) -> None:
    """The job's numbers start at the start of these, and lie `stride` apart."""
    entries = parcel.tables.rows * parcel.tables.row_size
    kinds = len(parcel.tables.gains)
    table = every(numbers, 0, stride, entries, np.float32)
    own = OwnLifetime(
        pack=private_copy(parcel.packs[job]),
        pay=every(numbers, entries * stride, stride, kinds, np.float32),
        tally=every(numbers, (entries + kinds) * stride, stride, kinds, np.int32),
        recent_paces=parcel.all_recent_paces[job : job + 1],
    )
    lives = with_own(parcel, own)
    agent = private_copy(parcel.agents[job])
    pack = lives.pack
    if not pack.used:
        pack.first_job = job
        pack.used = pack.living = 1
        lanes.board_lane(lives, LANE)
        be_born(lives, agent, table)
    stop = pack.tick + ticks
    while pack.living and pack.tick < stop:
        if clocks.is_due(pack, LANE):
            if clocks.attend(lives, LANE):
                retire(lives, agent, table)
            settle(lives, agent, table)
        if pack.living:
            step_until(lives, agent, table, min(stop, pack.deadline[LANE]))
    parcel.packs[job] = pack
    parcel.agents[job] = agent
    parcel.ticks[job] = pack.tick


@inlined
def live_in_global_memory(
    be_born: Any, settle: Any, step_until: Any, retire: Any, parcel: CardLifetimes, ticks: int
) -> None:
    """Take each thread's job on by so many ticks, with a learner's steps as `loop.py` has them."""
    for thread in each_thread():
        job = block_number() * thread_count() + thread
        if job < len(parcel.ticks):
            stored = parcel.stored[job]
            _live_job(be_born, settle, step_until, retire, parcel, job, stored, 1, ticks)


@inlined
def live_in_shared_memory(
    be_born: Any, settle: Any, step_until: Any, retire: Any, parcel: CardLifetimes, ticks: int
) -> None:
    count = parcel.stored.shape[1]
    threads = thread_count()
    for thread in each_thread():
        job = block_number() * threads + thread
        if job < len(parcel.ticks) and not parcel.results.steps[job]:
            numbers = shared_numbers()[thread:]
            kept = every(numbers, 0, threads, count, np.int32)  # A tally's bits are no float's.
            stored = every(parcel.stored[job], 0, 1, count, np.int32)
            has_begun = parcel.ticks[job] > 0
            for number in range(count):
                kept[number] = stored[number] if has_begun else 0
            _live_job(be_born, settle, step_until, retire, parcel, job, numbers, threads, ticks)
            if not parcel.results.steps[job]:
                for number in range(count):
                    stored[number] = kept[number]
