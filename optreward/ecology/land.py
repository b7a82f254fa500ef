"""The grid: what is where, how far one sees, and corpses."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from optreward.ecology.layout import CORPSE, EAST, NORTH, SOUTH, Land
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import HALF, below, draw
from optreward.numerics.vectors import word

EACH_BYTE = np.uint64(0x0101010101010101)
TRIES = 32  # at a random cell, before all are gone through
NOWHERE = -1


@inlined
def at(land: Land, cell: int) -> Any:
    return np.int64(land.rows[np.uintp(cell)])


@inlined
def place_of(land: Land, cell: int) -> tuple[int, int]:
    """x and y."""
    return cell & ((1 << land.shift) - 1), cell >> land.shift


@inlined
def transposed(land: Land, cell: int) -> Any:
    x, y = place_of(land, cell)
    return x << land.shift | y


@inlined
def put(land: Land, cell: int, flags: int) -> None:
    land.rows[np.uintp(cell)] = land.columns[np.uintp(transposed(land, cell))] = flags


@inlined
def toward(land: Land, direction: int) -> int:
    """What a move adds to a cell's number."""
    return int(land.moves[np.uintp(direction)])


@inlined
def look(land: Land, cell: int, direction: int, sight: int, flags: int) -> Any:
    """The distance to the first cell with one of `flags` (walls among them), or one past `sight`
    by at most 8 cells.
    """
    upright = direction in (NORTH, SOUTH)
    line, start = (land.columns, transposed(land, cell)) if upright else (land.rows, cell)
    return look_along(line, start, direction, sight, flags)


@inlined
def look_along(line: Any, start: int, direction: int, sight: int, flags: int) -> Any:
    """The same from a place in `rows` or in `columns`."""
    wanted, forward = np.uint64(flags) * EACH_BYTE, direction in (SOUTH, EAST)
    clear = _clear_run(line, start, forward, wanted)
    if sight > 8:
        passed = 8
        while clear == passed < sight:
            clear += _clear_run(line, start + (passed if forward else -passed), forward, wanted)
            passed += 8
    return clear + 1


@inlined
def _clear_run(line: Any, start: int, forward: bool, wanted: Any) -> Any:
    """How many of the eight cells after `start`, or before it, come before a wanted one."""
    if forward:
        return np.int64(trailing_zeros(word(line, start + 1) & wanted)) >> 3
    return np.int64(leading_zeros(word(line, start - 8) & wanted)) >> 3


@inlined
def is_near(settings: Any, land: Land, cell: int, reach: int, flags: int) -> bool:
    """Whether a cell within this Chebyshev distance has one of `flags`."""
    x, y = place_of(land, cell)
    right, found = min(x + reach + 1, settings.width - 1), np.uint64(0)
    for left in range(max(x - reach, 1), right, 8):
        wanted = np.uint64(flags) * EACH_BYTE >> np.uint64(8 * max(left + 8 - right, 0))
        for row in range(max(y - reach, 1), min(y + reach + 1, settings.height - 1)):
            found |= word(land.rows, row << land.shift | left) & wanted
    return bool(found)


@inlined
def random_cell(settings: Any, land: Land, bits: Any) -> Any:
    """One inside the border."""
    x, y = below(bits, settings.width - 2), below(bits << HALF, settings.height - 2)
    return y + 1 << land.shift | x + 1


@inlined
def chance_upon_free_cell(settings: Any, land: Land, key: Any) -> Any:
    """A random cell that holds nothing, or NOWHERE if a few tries find none."""
    for attempt in range(TRIES):
        cell = random_cell(settings, land, draw(key, attempt, 0))
        if not at(land, cell):
            return cell
    return NOWHERE


@inlined
def scatter_on_free_cells(
    settings: Any, land: Land, flag: int, food: int, wanted: int, key: Any
) -> Any:
    """Put `flag` on so many random free cells, in one pass. Return how many, and the last."""
    free, placed, last = 0, 0, NOWHERE
    for y in range(settings.height):
        for x in range(settings.width):
            free += at(land, y << land.shift | x) == 0
    for y in range(settings.height if free else 0):
        for x in range(settings.width):
            if not at(land, y << land.shift | x):
                if below(draw(key, free, 1), free) < wanted - placed:
                    placed, last = placed + 1, y << land.shift | x
                    put(land, last, flag)
                    land.food_at[last] = food
                free -= 1
    return placed, last


@inlined
def free_cell(settings: Any, land: Land, key: Any) -> Any:
    """A random cell that holds nothing, or NOWHERE if there is none."""
    cell = chance_upon_free_cell(settings, land, key)
    return scatter_on_free_cells(settings, land, 0, 0, 1, key)[1] if cell == NOWHERE else cell


@inlined
def leave_corpse(land: Land, cell: int, kind: int, energy: float) -> None:
    """It replaces any corpse already there."""
    if not at(land, cell) & CORPSE:
        land.corpse_at[cell] = land.tally.corpses
        land.tally.corpses += 1
    corpse = land.corpses[land.corpse_at[cell]]
    corpse.cell, corpse.energy = cell, energy
    put(land, cell, at(land, cell) & ~CORPSE | kind)


@inlined
def take_from_corpse(land: Land, number: int, most: float) -> Any:
    """Return the energy taken. The last corpse takes the place of one that is used up."""
    corpse = land.corpses[np.uintp(number)]
    taken = min(most, corpse.energy)
    corpse.energy -= most
    if corpse.energy <= 0:
        put(land, corpse.cell, at(land, corpse.cell) & ~CORPSE)
        land.tally.corpses -= 1
        last = land.corpses[land.tally.corpses]
        corpse.cell, corpse.energy = last.cell, last.energy
        land.corpse_at[corpse.cell] = number
    return taken
