"""The loops that all tabular kernels share. A learner fills them with inlined steps of its own.

Each step also gets the pack, the `Life`, the `History` or None, and the learner's `mind`.
"""

from typing import Any

import numpy as np

from optreward.core.kernels import inlined
from optreward.core.vectors import WIDTH, load
from optreward.learners.cpu import formulas, lanes, moving
from optreward.learners.cpu.history import note_start, work_out_formula
from optreward.learners.cpu.lanes import LANES, Life
from optreward.learners.cpu.rows import Table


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
def lane_by_lane(
    choose: Any,
    estimate: Any,
    learn: Any,
    pack: Any,
    stop: int,
    life: Life,
    history: Any,
    mind: Any,
) -> None:
    """A `step_until` for a learner that thinks for one agent at a time. They move together.

    `estimate` gives what a formula may read of one agent's learner, as `formulas.tell` takes it.
    """
    ended = False
    while pack.tick < stop and not ended:
        for lane in range(pack.used):
            pack.action[lane] = choose(pack, lane, life, history, mind) if pack.alive[lane] else 0
        for group in range(0, pack.used, WIDTH):
            _, _, luck, band = moving.roll(pack, group, pack.tick, life.tables)
            moving.act(pack, group, load(pack.action, group), luck, band)
        ended = moving.move(pack, pack.used, life.tables)
        for group in range(0, pack.used, WIDTH):
            moving.tally(pack, group, life.memory)
        if history is not None and history.formula.given:
            for lane in range(pack.used if history.formula.reads_learner else 0):
                if pack.alive[lane]:
                    formulas.tell(history.formula, lane, estimate(pack, lane, life, mind))
            work_out_formula(pack, pack.tick, life, history)
        for lane in range(pack.used):
            if pack.alive[lane]:
                learn(pack, lane, life, history, mind)
        pack.tick += 1


@inlined
def retire(pack: Any, lane: int, life: Life, table: Table) -> None:
    """Note whether a table [lane, row, action] has overflowed, and its greedy actions."""
    tables, job, results = life.tables, pack.first_job + lane, life.results
    for observation in range(tables.observations[life.jobs.environment[job]]):
        row = pack.row_0[lane] + (observation + 1) * tables.row_size
        best = 0
        for action in range(tables.actions):
            results.diverged[job] |= not np.isfinite(table[row + action])
            best = action if table[row + action] > table[row + best] else best
        if results.policy.shape[1]:
            results.policy[job, observation] = best


@inlined
def nothing(pack: Any, lane: int, life: Life, mind: Any) -> None:
    pass


@inlined
def no_estimates(pack: Any, lane: int, life: Life, mind: Any) -> Any:
    """For a learner that takes no formula."""
    return 0.0, 0.0, 0.0, 0.0
