"""The loops that all tabular kernels share. A learner fills them with inlined steps of its own.

Each step also gets the pack, the `Life`, the `History` or None, and the learner's `mind`.
"""

from typing import Any

import numpy as np

from optreward.engine.cpu.tables import lanes, rows
from optreward.engine.cpu.tables.history import note_start
from optreward.engine.cpu.tables.lanes import LANES, Life
from optreward.engine.cpu.tables.rows import Table
from optreward.numerics.kernels import inlined


@inlined
def live(
    be_born: Any,
    settle: Any,
    step_until: Any,
    die: Any,
    allowance: int,
    lane_size: int,
    life: Life,
    history: Any,
    mind: Any,
) -> int:
    """Take pack after pack through its lives, for about `allowance` steps, and count those.

    A lane has `lane_size` places in the learner's table. `settle` follows each bookkeeping.
    """
    tables, schedule, jobs, memory, results = life
    pack: Any = memory.pack[0]
    taken = 0
    while pack.first_job < len(jobs.key) and taken < allowance:
        if pack.used == 0:
            lanes.board(pack, memory, jobs, lane_size)
            for lane in range(pack.used):
                be_born(pack, lane, life, mind)
        start, stop = pack.tick, pack.tick + (allowance - taken) // pack.used + 1
        for lane in range(pack.used):
            if lanes.is_due(pack, lane):
                if lanes.attend(pack, lane, tables, schedule, jobs, memory, results):
                    die(pack, lane, life, mind)
                note_start(pack, lane, life, history)
                settle(pack, lane, life, mind)
            stop = min(stop, pack.deadline[lane])
        if pack.living:
            step_until(pack, stop, life, history, mind)
            taken += (pack.tick - start) * pack.living
        else:
            pack.first_job += LANES
            pack.used = 0
    return taken


@inlined
def retire(pack: Any, lane: int, life: Life, table: Table) -> None:
    """Note whether a table [lane, row, action] has overflowed, and its greedy actions."""
    tables, job, results = life.tables, pack.first_job + lane, life.results
    first = pack.row_0[lane] + tables.row_size
    count = tables.observations[life.jobs.environment[job]]
    overflowed = False
    for at in range(first, first + count * tables.row_size):
        overflowed |= not abs(table[np.uint64(at)]) < np.inf
    results.diverged[job] |= overflowed
    for observation in range(count if results.policy.shape[1] else 0):
        row = first + observation * tables.row_size
        results.policy[job, observation] = rows.greedy(table, row, 1, tables.actions, 0)
