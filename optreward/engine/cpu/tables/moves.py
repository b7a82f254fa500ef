"""One step of a pack: draw its luck, take its actions, and move along the edges.

These know nothing of episodes, phases or time bins. They run to the earliest lane's deadline, or
to a terminal state; `lanes.attend` then does that lane's bookkeeping.
"""

from typing import Any

import numpy as np

from optreward.engine.cpu.tables.lanes import PICK_BITS, STEP, Memory
from optreward.engine.packed_tables import CERTAIN, EDGE, LUCK_BITS, UNTIL, PackedTables
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    gather_rows,
    increment,
    lanes_of,
    load,
    narrow,
    splat,
    store,
    where,
)

Dice = tuple[Vector, Vector, Vector, Vector]
"""One draw, split into the urge to explore, a random action, and luck with its band."""


@inlined
def dice(key: Any, tick: int, actions: int) -> tuple[Any, Any]:
    """One lifetime's urge and random action."""
    bits = np.int64(draw(key, tick, STEP))
    pick = (bits >> LUCK_BITS) & ((1 << PICK_BITS) - 1)
    return (bits >> (64 - LUCK_BITS)) & (CERTAIN - 1), (pick * actions) >> PICK_BITS


@inlined
def _roll_once(key: Any, tick: int, tables: PackedTables) -> Dice:
    """`roll` for lanes that all live one lifetime."""
    luck, band = np.int64(draw(key, tick, STEP)) & (CERTAIN - 1), 0
    for cut in range(len(tables.cuts)):
        band += (luck >= tables.cuts[cut]) * tables.band_size
    urge, action = dice(key, tick, tables.actions)
    i4 = np.int32
    return splat(i4(urge)), splat(i4(action)), splat(i4(luck)), splat(i4(band))


@inlined
def roll(pack: Any, group: int, tick: int, tables: PackedTables) -> Dice:
    if pack.key[group] == pack.key[group + WIDTH - 1]:  # A lifetime's jobs are neighbours.
        shared: Dice = _roll_once(pack.key[group], tick, tables)
        return shared
    bits = draw(load(pack.key, group), tick, STEP)
    luck = narrow(bits) & (CERTAIN - 1)
    band = splat(np.int32(0))
    for cut in range(len(tables.cuts)):
        band = where(luck < tables.cuts[cut], band, band + tables.band_size)
    pick = narrow(bits >> LUCK_BITS) & ((1 << PICK_BITS) - 1)
    return narrow(bits >> (64 - LUCK_BITS)), (pick * tables.actions) >> PICK_BITS, luck, band


@inlined
def act_in_band(pack: Any, group: int, action: Vector, band: Vector) -> None:
    """All that `act` needs to do where the edges are banded."""
    store(pack.entry, group, load(pack.row, group) + action)
    place = load(pack.state, group) + load(pack.phase_at, group) + band
    store(pack.edge, group, place + action * EDGE)


@inlined
def act(pack: Any, group: int, action: Vector, dice: Dice) -> None:
    _, _, luck, band = dice
    act_in_band(pack, group, action, band)
    store(pack.luck, group, luck)


@inlined
def follow_edges(pack: Any, group: int, tables: PackedTables) -> Vector:
    """Take a group along the edges in `pack.edge`. Gives the rows reached, 0 at an end."""
    state, row, kind = gather_rows(tables.edges, pack.edge, group, (0, 0, 0))
    store(pack.state, group, state)
    store(pack.row, group, row + load(pack.row_0, group))
    store(pack.kind, group, kind + load(pack.kind_0, group))
    return row


@inlined
def lesser(first: Vector, second: Vector) -> Vector:
    return where(first < second, first, second)


@inlined
def move(pack: Any, used: int, tables: PackedTables) -> Any:
    """Take every lane along the edge of its action and luck. True if an episode ended."""
    if len(tables.first):
        for lane in range(used):
            edge = tables.first[pack.edge[lane] // EDGE]
            while pack.luck[lane] >= tables.edges[edge + UNTIL]:
                edge += EDGE
            pack.edge[lane] = edge
    least = splat(np.int32(1))
    for group in range(0, used, WIDTH):
        least = lesser(least, follow_edges(pack, group, tables))
    return lanes_of(least == 0) != 0


@inlined
def tally(pack: Any, group: int, memory: Memory) -> None:
    increment(memory.tally, pack.kind, group)
