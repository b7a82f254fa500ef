"""A domain's tables, laid out for kernels.

An *edge* is four int32, read in one load: the next state's place in the table, the next
observation's row (row 0 means terminal), the outcome's kind, and the luck below which it
happens. Luck is a uniform draw of `LUCK_BITS` bits, so probabilities are rounded to 2^-24.
Where an episode ends, the place is -1 less the outcome's `arrival`. Row 0 with a real place is a
pause.

Most domains use few distinct probabilities. Their cumulative values cut luck into *bands*, and
the table is indexed [phase, band, state, action], so lanes that share their luck find the band
once. Otherwise `first` is indexed [phase, state, action], and each lane scans that choice's
edges. Both pick the same outcome.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.domains.tables import TERMINAL, Tables
from optreward.numerics.kernels import aligned_zeros, inlined
from optreward.numerics.vectors import QUAD

LUCK_BITS = 24
CERTAIN = 1 << LUCK_BITS
EDGE = QUAD  # int32 an edge
UNTIL = 3  # the place of the luck in an edge

MAX_BANDS = 16
MAX_BANDED_EDGES = 1 << 22


class PackedTables(NamedTuple):
    edges: NDArray[np.int32]
    cuts: NDArray[np.int32]  # the luck at which each band after the first starts
    first: NDArray[np.int32]  # empty if banded
    band_size: int
    phase_size: int
    actions: int
    row_size: int  # actions, padded for vector loads
    observations: Integers  # [environment] how many
    first_observation: Integers  # [environment + 1] when all are numbered together
    first_start: Integers  # [environment x turn + 1]
    start_until: Floats  # [start] cumulative probability
    start_state: Integers
    start_row: Integers
    events: Integers  # [kind, event]
    turns: int
    row_of: Integers  # [state]; empty without pauses
    gains: Floats  # [kind] its fitness

    @property
    def rows(self) -> int:
        """The rows that one lane needs, the terminal one included."""
        return int(self.observations.max()) + 1


@inlined
def row_size_for(actions: int) -> Any:
    return -(-actions // QUAD) * QUAD


def lay_out(tables: Tables) -> PackedTables:
    row_size = row_size_for.py_func(tables.actions)
    state_size = tables.actions * EDGE
    row = (tables.observation + 1) * row_size
    going_on = tables.successor != TERMINAL
    until = _until(tables)
    ended = -1 if tables.arrival is None else -1 - tables.arrival
    places = np.where(going_on, tables.successor * state_size, ended)
    pauses = tables.pauses is not None and tables.pauses.any()
    if tables.pauses is not None:
        going_on &= ~tables.pauses[tables.kind]
    edges = np.stack([places, going_on * row[tables.successor], tables.kind, until], axis=1)

    shape = (tables.states, len(tables.phases), tables.actions)
    choices = np.arange(np.prod(shape)).reshape(shape).transpose(1, 0, 2)
    bands = np.union1d([0], until[until < CERTAIN])
    if len(bands) <= MAX_BANDS and len(bands) * choices.size <= MAX_BANDED_EDGES:
        sought = choices[:, None] * CERTAIN + bands[:, None, None]
        edges = edges[np.searchsorted(tables.choices() * CERTAIN + until, sought, side="right")]
        first = np.zeros(0, np.int32)
    else:
        bands, first = bands[:1], (tables.first_outcome[choices].ravel() * EDGE).astype(np.int32)
    flat = aligned_zeros(edges.size, np.int32)
    flat[:] = edges.ravel()
    return PackedTables(
        edges=flat,
        cuts=bands[1:].astype(np.int32),
        first=first,
        band_size=tables.states * state_size,
        phase_size=len(bands) * tables.states * state_size,
        actions=tables.actions,
        row_size=row_size,
        observations=np.diff(tables.first_observation),
        first_observation=tables.first_observation,
        first_start=tables.first_start,
        start_until=_cumulative(tables.start_probability, tables.first_start),
        start_state=tables.start_state * state_size,
        start_row=row[tables.start_state],
        events=tables.events,
        turns=tables.turns,
        row_of=row[: len(row) * pauses].copy(),
        gains=tables.gains,
    )


def as_simulated(tables: Tables) -> Floats:
    """The outcomes' probabilities after rounding."""
    until = _until(tables)
    before = np.roll(until, 1)
    before[tables.first_outcome[:-1]] = 0
    return np.asarray((until - before) / CERTAIN)


def _until(tables: Tables) -> Integers:
    return np.rint(_cumulative(tables.probability, tables.first_outcome) * CERTAIN).astype(int)


def _cumulative(probability: Floats, first: NDArray[Any]) -> Floats:
    """Running sums within each group, ending at exactly 1."""
    sums = probability.copy()
    sizes = np.diff(first)
    for size in np.unique(sizes[sizes > 1]):
        places = first[:-1][sizes == size, None] + np.arange(size)
        sums[places] = probability[places].cumsum(axis=1)
    sums[first[1:] - 1] = 1.0
    return np.minimum(sums, 1.0)
