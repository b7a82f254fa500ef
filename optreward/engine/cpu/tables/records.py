"""The record of a lifetime's steps, with what its learner made of each."""

from typing import Any

from optreward.engine.cpu.tables import lanes, rows
from optreward.engine.cpu.tables.history import History
from optreward.engine.cpu.tables.lanes import Life
from optreward.engine.cpu.tables.rows import Table
from optreward.engine.packed_tables import EDGE
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
)
from optreward.numerics.vectors import lane as lane_of


@inlined
def is_recorded(history: History, tick: int) -> Any:
    return tick < history.steps.shape[1]


@inlined
def record(
    pack: Any,
    lane: int,
    tick: int,
    life: Life,
    history: History,
    reward: Any,
    value: Any,
    error: Any,
) -> None:
    """The move just made, from a state worth `value`."""
    if is_recorded(history, tick):
        step, size = history.steps[pack.first_job + lane, tick], life.tables.actions * EDGE
        step.state, step.next_state = history.current[lane].state // size, pack.state[lane] // size
        step.action = pack.entry[lane] % life.tables.row_size
        step.kind, step.testing = pack.kind[lane] - pack.kind_0[lane], pack.testing[lane]
        step.last = pack.state[lane] < 0 or lanes.times_out(pack, lane, tick, life.schedule)
        step.reward, step.value, step.td_error = reward, value, error
        history.current[lane].state = pack.state[lane]


@inlined
def record_advantage(pack: Any, lane: int, tick: int, history: History, advantage: Any) -> None:
    if is_recorded(history, tick):
        history.steps[pack.first_job + lane, tick].advantage = advantage


@inlined
def record_action(
    pack: Any,
    lane: int,
    tick: int,
    life: Life,
    history: History,
    reward: Any,
    values: Any,
    later: Any,
) -> None:
    """`record` and `record_advantage`, given the `values` of the action taken and of the best."""
    own, best = values
    record(pack, lane, tick, life, history, reward, best, reward + later - own)
    record_advantage(pack, lane, tick, history, own - best)


@inlined
def record_values(
    pack: Any,
    group: int,
    tick: int,
    life: Life,
    history: History,
    q: Table,
    reward: Vector,
    later: Vector,
) -> None:
    """`record_action` for a group, from a table [lane, row, action] that has yet to learn."""
    for lane in range(group, group + WIDTH if is_recorded(history, tick) else 0):
        if pack.alive[lane]:
            entry, tables, member = pack.entry[lane], life.tables, lane - group
            values = q[entry], rows.most(q, entry - entry % tables.row_size, 1, tables.actions)
            own = lane_of(reward, member), values, lane_of(later, member)
            record_action(pack, lane, tick, life, history, *own)
