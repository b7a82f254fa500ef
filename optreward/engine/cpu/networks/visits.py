"""The counts behind curiosity: how often, and when last, an agent was at a site or acted there.

They mean what the tables' do. Only steps of learning count, and what never happened counts as at
step -1. The end of a return is one site. A visit is counted by the step that leaves the site, or on
arrival if none will. All the copies share one count.

Sites may be far more than a life can meet, so the counts lie in a hash table with linear probing.
Its keys are 64-bit hashes of a site's cell, or of a cell and an action.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.formulas.registers import ACTION_GAP, ACTION_VISITS, GAP, VISITS, Code
from optreward.numerics.kernels import called, inlined
from optreward.numerics.streams import GOLDEN, below, mix
from optreward.simulators.dynamics import Spaces
from optreward.simulators.sites import grid_of

ENTRY = np.dtype(
    [
        ("key", "u8"),
        ("times", "i4"),
        ("last", "i4"),  # one more than the step
    ]
)
FREE = np.uint64(0)
"""The key of an entry that has never been counted. No other key is even."""
ENDED = np.uint64(1)
"""The key of the site that any end of a return is."""

LOW, WIDTH, FIRST_CELL, LAST_CELL = range(4)

Key: TypeAlias = Any
"""A uint64."""


class AgentVisits(NamedTuple):
    counts_sites: bool
    counts_actions: bool
    axes: Floats  # [number, LOW to LAST_CELL], as a `SiteGrid` has them
    sites: Integers  # [observation] a tabular domain's own, or else empty
    entries: NDArray[np.void]  # ENTRY, with none unless something is counted


def new_visits(
    allocator: Allocator, code: Code, spaces: Spaces, sites: Integers, steps: int
) -> AgentVisits:
    """With room for all that the code reads, in a life of so many steps."""
    counts_sites = bool(code.reads[VISITS] or code.reads[GAP])
    counts_actions = bool(code.reads[ACTION_VISITS] or code.reads[ACTION_GAP])
    axes = np.zeros((0, 4))
    slots = 0
    if counts_sites or counts_actions:
        grid = grid_of(spaces)
        axes = np.column_stack([grid.lows, grid.widths, grid.first_cells, grid.last_cells])
        keys = 0
        if counts_sites:
            keys += int(min(grid.size + 1, 2 * steps))  # A step may count both of its ends.
        if counts_actions:
            keys += int(min(min(grid.size, steps) * math.prod(spaces.choices), steps))
        slots = keys + keys // 2 + 1
    return AgentVisits(counts_sites, counts_actions, axes, sites, allocator.zeros(slots, ENTRY))


@inlined
def _with_number(key: Key, number: float) -> Key:
    bits = np.float64(number + 0.0).view(np.uint64)  # Adding 0 turns -0 into 0.
    return mix(key * GOLDEN + mix(bits + GOLDEN)) | np.uint64(1)


@called
def site_key(visits: AgentVisits, observation: NDArray[np.float32]) -> Key:
    if len(visits.sites):
        return _with_number(FREE, np.float64(visits.sites[int(observation[0])]))
    axes = visits.axes
    key = FREE
    for number in range(len(axes)):
        cell = np.floor((observation[number] - axes[number, LOW]) / axes[number, WIDTH])
        key = _with_number(key, min(max(cell, axes[number, FIRST_CELL]), axes[number, LAST_CELL]))
    return key


@inlined
def _slot(visits: AgentVisits, key: Key) -> int:
    """That of the entry with a key, or else the free one that it would take."""
    entries = visits.entries
    slot: int = below(key, len(entries))
    while entries[slot].key != key and entries[slot].key != FREE:
        slot += 1
        if slot == len(entries):
            slot = 0
    return slot


@inlined
def _count(visits: AgentVisits, slot: int, key: Key, step: int) -> None:
    entry = visits.entries[slot]
    entry.key = key
    entry.times += 1
    entry.last = step + 1


@inlined
def note_action(
    visits: AgentVisits, registers: Floats, site: Key, action: Floats, step: int, learns: bool
) -> None:
    """Tell a formula of the earlier times that an action was taken at a site, and count it."""
    key = site
    for part in range(len(action)):
        key = _with_number(key, action[part])
    slot = _slot(visits, key)
    registers[ACTION_VISITS, 0] = visits.entries[slot].times
    registers[ACTION_GAP, 0] = step + 1 - visits.entries[slot].last
    if learns:
        _count(visits, slot, key, step)


@inlined
def note_move(
    visits: AgentVisits,
    registers: Floats,
    left: Key,
    reached: Key,
    step: int,
    learns: bool,
    is_last: bool,
) -> None:
    """Count the site left, and tell a formula of the site reached.

    If the move `is_last`, no step will leave that site, so it is counted too.
    """
    if learns:
        _count(visits, _slot(visits, left), left, step)
    slot = _slot(visits, reached)
    registers[VISITS, 0] = visits.entries[slot].times
    registers[GAP, 0] = step + 2 - visits.entries[slot].last
    if learns and is_last:
        _count(visits, slot, reached, step + 1)
