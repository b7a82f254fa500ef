"""The loop that all the lanes' kernels share. A learner fills it with four inlined steps.

| Step | When |
|---|---|
| `be_born(lives, agents, lane)` | a job has been put in the lane |
| `settle(lives, agents, lane)` | its clocks have moved on, perhaps to a new episode or a test |
| `step_until(lives, history, agents, stop)` | to step all lanes to that tick, or a return's end |
| `retire(lives, agents, lane)` | its life has ended: to note its policy, and if it diverged |

In each tick, `step_until` does these in order. The loop cannot tell if one is left out.

1. It chooses with `moves.draws_of`, notes the actions with `moves.act`, and calls `moves.move`.
2. It calls `moves.tally` once for each group. Fitness is counted from that.
3. If a formula `reads_learner`, it gives that its values, through `formula_lanes`. The value of
   the state left must be taken before the move, which overwrites `pack.row`.
4. If there is a `history`, it calls `step_reward.work_out`.
5. It learns from `step_reward.reward_of`.
6. If the tick `is_recorded`, it calls `records.record_step` and `record_advantage` for each lane.

It then adds 1 to `pack.tick`, and stops if that is `stop` or if `moves.move` has ended a return.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from optreward.engine.cpu.tables import clocks, lanes
from optreward.engine.cpu.tables.history import History, note_birth, note_clocks, note_death
from optreward.engine.cpu.tables.lanes import Lifetimes
from optreward.engine.cpu.tables.layouts import LANES, Table
from optreward.engine.epsilon_greedy import first_best
from optreward.numerics.kernels import inlined
from optreward.numerics.references import by_reference

Agents = TypeVar("Agents")
"""A learner's named tuple, as its program's `new_agents` makes it."""

LaneStep = Callable[[Lifetimes, Agents, int], None]
PackStep = Callable[[Lifetimes, History | None, Agents, int], None]


class KernelArrays(NamedTuple):
    lives: Lifetimes
    history: History | None
    agents: Any  # whatever the learner's program makes


@inlined
def live(
    be_born: LaneStep[Agents],
    settle: LaneStep[Agents],
    step_until: PackStep[Agents],
    retire: LaneStep[Agents],
    arrays: KernelArrays,
    allowance: int,
) -> int:
    """Take pack after pack through its lives, for about `allowance` steps, and count those."""
    reference = by_reference(arrays)
    lives = reference.lives
    history = reference.history
    agents = reference.agents
    pack = lives.pack
    taken = 0
    while pack.first_job < len(lives.jobs.key) and taken < allowance:
        if pack.used == 0:
            lanes.board(lives)
            for lane in range(pack.used):
                note_birth(lives, history, lane)
                be_born(lives, agents, lane)
        start = pack.tick
        stop = start + (allowance - taken) // pack.used + 1
        for lane in range(pack.used):
            if clocks.is_due(pack, lane):
                has_died = clocks.attend(lives, lane)
                if has_died:
                    note_death(lives, history, lane)
                    retire(lives, agents, lane)
                note_clocks(lives, history, lane)
                settle(lives, agents, lane)
            stop = min(stop, pack.deadline[lane])
        if pack.living:
            step_until(lives, history, agents, stop)
            taken += (pack.tick - start) * pack.living
        else:
            pack.first_job += LANES
            pack.used = 0
    return taken


@inlined
def has_overflowed(values: Table) -> bool:
    overflowed = False
    for place in range(len(values)):
        overflowed |= not abs(values[place]) < np.inf
    return overflowed


@inlined
def retire_table(lives: Lifetimes, table: Table, lane: int) -> None:
    """`retire`, for an agent whose policy takes the highest of each row of a table."""
    tables = lives.tables
    results = lives.results
    job = lives.pack.first_job + lane
    observations = lanes.observations_of(lives, lane)
    first = lives.pack.row_0[lane] + tables.row_size
    results.diverged[job] = has_overflowed(table[first : first + observations * tables.row_size])
    if results.policy.shape[1]:
        for observation in range(observations):
            row = first + observation * tables.row_size
            results.policy[job, observation] = first_best(table[row : row + tables.actions])
