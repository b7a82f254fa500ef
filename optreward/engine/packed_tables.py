"""A domain's tables, laid out for kernels.

An *edge* is four int32, read in one load: the next state's place in the table, the next
observation's row (row 0 means terminal), the outcome's kind, and the draw below which it happens.
That draw is uniform and has `DRAW_BITS` bits, so probabilities are rounded to 2^-24.
Where an episode ends, the place is -1 less the outcome's `arrival`. Row 0 with a real place is a
*pause*: the agent's return ends there, and its episode goes on.

Most domains use few distinct probabilities. Their cumulative values cut the draws into *bands*,
and the table is indexed [phase, band, state, action], so lanes that share a draw find the band
once. Otherwise `first` is indexed [phase, state, action], and each lane scans that choice's
edges. Both pick the same outcome.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.domains.tables import TERMINAL, Tables
from optreward.numerics.kernels import aligned_zeros, inlined
from optreward.numerics.vectors import QUAD

DRAW_BITS = 24
CERTAIN = 1 << DRAW_BITS
EDGE = QUAD  # int32 an edge
UNTIL = 3  # the place of the draw in an edge

MAX_BANDS = 16
MAX_BANDED_EDGES = 1 << 22


class PackedTables(NamedTuple):
    edges: NDArray[np.int32]  # [edge, EDGE], flat
    cuts: NDArray[np.int32]  # the draw at which each band after the first starts
    first: NDArray[np.int32]  # [phase, state, action], flat; empty if banded
    band_size: int
    phase_size: int
    actions: int
    rows: int  # those that one agent's table needs, the terminal one included
    row_size: int  # actions, padded for vector loads
    observations: Integers  # [environment] how many
    first_observation: Integers  # [environment + 1] when all are numbered together
    first_start: Integers  # [environment x turn + 1]
    start_until: Floats  # [start] cumulative probability
    start_state: Integers  # [start] its place in the edges
    start_row: Integers  # [start] the place of its row in an agent's table
    events: Integers  # [kind, event]
    turns: int  # the tasks, which episodes take in turn
    row_of: Integers  # [state]; empty without pauses
    gains: Floats  # [kind] its fitness


@inlined
def row_size_for(actions: int) -> int:
    return (actions + QUAD - 1) // QUAD * QUAD


def lay_out(tables: Tables, row_size: int | None = None) -> PackedTables:
    row_size = row_size or row_size_for.py_func(tables.actions)
    state_size = tables.actions * EDGE
    row_of = (tables.observation + 1) * row_size
    edges, cuts, first = _indexed(tables, _edges(tables, row_of))
    flat_edges = aligned_zeros(edges.size, np.int32)
    flat_edges[:] = edges.ravel()
    observations = np.diff(tables.first_observation)
    has_pauses = tables.pauses is not None and tables.pauses.any()
    return PackedTables(
        edges=flat_edges,
        cuts=cuts.astype(np.int32),
        first=first.astype(np.int32),
        band_size=tables.states * state_size,
        phase_size=(len(cuts) + 1) * tables.states * state_size,
        actions=tables.actions,
        rows=int(observations.max()) + 1,
        row_size=row_size,
        observations=observations,
        first_observation=tables.first_observation,
        first_start=tables.first_start,
        start_until=_cumulative(tables.start_probability, tables.first_start),
        start_state=tables.start_state * state_size,
        start_row=row_of[tables.start_state],
        events=tables.events,
        turns=tables.turns,
        row_of=row_of if has_pauses else np.zeros(0, np.int64),
        gains=tables.gains,
    )


def as_simulated(tables: Tables) -> Floats:
    """The outcomes' probabilities after rounding."""
    until = _until(tables)
    before = np.roll(until, 1)
    before[tables.first_outcome[:-1]] = 0
    return np.asarray((until - before) / CERTAIN)


def _edges(tables: Tables, row_of: Integers) -> Integers:
    """One for each outcome."""
    is_terminal = tables.successor == TERMINAL
    end_place = -1 if tables.arrival is None else -1 - tables.arrival
    places = np.where(is_terminal, end_place, tables.successor * tables.actions * EDGE)
    rows = np.where(is_terminal, 0, row_of[tables.successor])
    if tables.pauses is not None:
        rows[tables.pauses[tables.kind]] = 0
    return np.stack([places, rows, tables.kind, _until(tables)], axis=1)


def _indexed(tables: Tables, edges: Integers) -> tuple[Integers, Integers, Integers]:
    """The `edges`, `cuts` and `first` of packed tables, which are banded if they can be."""
    shape = tables.states, len(tables.phases), tables.actions
    choices = np.arange(np.prod(shape)).reshape(shape).transpose(1, 0, 2)
    until = edges[:, UNTIL]
    band_starts = np.union1d([0], until[until < CERTAIN])
    nothing = np.zeros(0, np.int64)
    if len(band_starts) > MAX_BANDS or len(band_starts) * choices.size > MAX_BANDED_EDGES:
        return edges, nothing, tables.first_outcome[choices].ravel() * EDGE
    sought = choices[:, None] * CERTAIN + band_starts[:, None, None]
    outcomes = np.searchsorted(tables.choices() * CERTAIN + until, sought, side="right")
    return edges[outcomes], band_starts[1:], nothing


def _until(tables: Tables) -> Integers:
    return np.rint(_cumulative(tables.probability, tables.first_outcome) * CERTAIN).astype(int)


def _cumulative(probability: Floats, first: Integers) -> Floats:
    """Running sums within each group, ending at exactly 1."""
    sums = probability.copy()
    sizes = np.diff(first)
    for size in np.unique(sizes[sizes > 1]):
        places = first[:-1][sizes == size, None] + np.arange(size)
        sums[places] = probability[places].cumsum(axis=1)
    sums[first[1:] - 1] = 1.0
    return np.minimum(sums, 1.0)
