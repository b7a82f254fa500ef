"""The grid: what is where, how far one sees, and corpses."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numpy.typing import NDArray

from optreward.ecology.layout import CORPSE, EAST, NORTH, SOUTH, Key, Land
from optreward.ecology.records import WorldSettings
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import HALF, below, draw
from optreward.numerics.vectors import word

RUN = 8  # cells, which one load reads
EACH_BYTE = np.uint64(0x0101010101010101)
TRIES = 32  # at a random cell, before all are gone through
NOWHERE = -1

# An unsigned index spares Numba's test for one that counts from the end.


@inlined
def flags_at(land: Land, cell: int) -> np.int64:
    return np.int64(land.rows[np.uintp(cell)])


@inlined
def place_of(land: Land, cell: int) -> tuple[int, int]:
    """A cell's x and y."""
    return cell & ((1 << land.shift) - 1), cell >> land.shift


@inlined
def cell_at(land: Land, x: int, y: int) -> int:
    return (y << land.shift) | x


@inlined
def transposed(land: Land, cell: int) -> int:
    """A cell's number in `land.columns`."""
    x, y = place_of(land, cell)
    return int((x << land.shift) | y)


@inlined
def set_flags(land: Land, cell: int, flags: int) -> None:
    land.rows[np.uintp(cell)] = flags
    land.columns[np.uintp(transposed(land, cell))] = flags


@inlined
def toward(land: Land, direction: int) -> int:
    """What a move adds to a cell's number."""
    return int(land.moves[np.uintp(direction)])


@inlined
def look(land: Land, cell: int, direction: int, sight: int, flags: int) -> int:
    """The distance to the first cell with one of `flags`, which must include the wall.

    If there is none within `sight`, it is a distance beyond that by at most `RUN` cells.
    """
    if direction in (NORTH, SOUTH):
        return int(look_along(land.columns, transposed(land, cell), direction, sight, flags))
    return int(look_along(land.rows, cell, direction, sight, flags))


@inlined
def look_along(line: NDArray[np.uint8], start: int, direction: int, sight: int, flags: int) -> int:
    """The same from a place in `rows` or in `columns`."""
    wanted = np.uint64(flags) * EACH_BYTE
    forward = direction in (SOUTH, EAST)
    clear: int = _clear_run(line, start, forward, wanted)
    if sight > RUN:
        passed = RUN
        while clear == passed and passed < sight:
            place = start + passed if forward else start - passed
            clear += _clear_run(line, place, forward, wanted)
            passed += RUN
    return clear + 1


@inlined
def _clear_run(line: NDArray[np.uint8], start: int, forward: bool, wanted: np.uint64) -> np.int64:
    """How many of the `RUN` cells after `start`, or before it, come before a wanted one."""
    if forward:
        return np.int64(trailing_zeros(word(line, start + 1) & wanted)) >> 3
    return np.int64(leading_zeros(word(line, start - RUN) & wanted)) >> 3


@inlined
def is_near(settings: WorldSettings, land: Land, cell: int, reach: int, flags: int) -> bool:
    """Whether a cell within this Chebyshev distance has one of `flags`."""
    x, y = place_of(land, cell)
    right = min(x + reach + 1, settings.width - 1)
    found = np.uint64(0)
    for left in range(max(x - reach, 1), right, RUN):
        cells_too_far = max(left + RUN - right, 0)
        wanted = (np.uint64(flags) * EACH_BYTE) >> np.uint64(8 * cells_too_far)
        for row in range(max(y - reach, 1), min(y + reach + 1, settings.height - 1)):
            found |= word(land.rows, cell_at(land, left, row)) & wanted
    return bool(found)


@inlined
def random_cell(settings: WorldSettings, land: Land, bits: Key) -> int:
    """A cell inside the border."""
    x = 1 + below(bits, settings.width - 2)
    y = 1 + below(bits << HALF, settings.height - 2)
    return int(cell_at(land, x, y))


@inlined
def chance_upon_free_cell(settings: WorldSettings, land: Land, key: Key) -> int:
    """A random cell that holds nothing, or NOWHERE if a few tries find none."""
    for attempt in range(TRIES):
        cell: int = random_cell(settings, land, draw(key, attempt, 0))
        if not flags_at(land, cell):
            return cell
    return NOWHERE


@inlined
def scatter_on_free_cells(
    settings: WorldSettings, land: Land, flag: int, food: int, wanted: int, key: Key
) -> tuple[int, int]:
    """Put `flag` on so many random free cells, in one pass. Return how many, and the last."""
    free = 0
    for y in range(settings.height):
        for x in range(settings.width):
            if not flags_at(land, cell_at(land, x, y)):
                free += 1
    if not free:
        return 0, NOWHERE
    placed = 0
    last = NOWHERE
    for y in range(settings.height):
        for x in range(settings.width):
            cell = cell_at(land, x, y)
            if flags_at(land, cell):
                continue
            if below(draw(key, free, 1), free) < wanted - placed:
                set_flags(land, cell, flag)
                land.food_at[cell] = food
                placed += 1
                last = cell
            free -= 1
    return placed, last


@inlined
def free_cell(settings: WorldSettings, land: Land, key: Key) -> int:
    """A random cell that holds nothing, or NOWHERE if there is none."""
    cell: int = chance_upon_free_cell(settings, land, key)
    if cell == NOWHERE:
        _, cell = scatter_on_free_cells(settings, land, flag=0, food=0, wanted=1, key=key)
    return cell


@inlined
def leave_corpse(land: Land, cell: int, flag: int, energy: float) -> None:
    """A new corpse replaces any that is already there."""
    if not flags_at(land, cell) & CORPSE:
        land.corpse_at[cell] = land.tally.corpses
        land.tally.corpses += 1
    corpse = land.corpses[land.corpse_at[cell]]
    corpse.cell = cell
    corpse.energy = energy
    set_flags(land, cell, (flags_at(land, cell) & ~CORPSE) | flag)


@inlined
def take_from_corpse(land: Land, number: int, most: float) -> float:
    """Return the energy taken. The last corpse takes the place of one that is used up."""
    corpse = land.corpses[np.uintp(number)]
    taken: float = min(most, corpse.energy)
    corpse.energy -= most
    if corpse.energy <= 0:
        set_flags(land, corpse.cell, flags_at(land, corpse.cell) & ~CORPSE)
        land.tally.corpses -= 1
        last = land.corpses[land.tally.corpses]
        corpse.cell = last.cell
        corpse.energy = last.energy
        land.corpse_at[corpse.cell] = number
    return taken
