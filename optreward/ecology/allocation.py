"""The kernel's arrays, made from a snapshot. All is copied, since a unit may be run twice."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.ecology import layout, records
from optreward.ecology.foods import PLANT
from optreward.ecology.land import RUN
from optreward.ecology.layout import Extras, Foods, Land, Lives, Percepts, Scratch, Species
from optreward.ecology.setup import Snapshot, WorldSetup, stock_of
from optreward.numerics.kernels import aligned_zeros
from optreward.numerics.vectors import WIDTH


def _with_room(rows: NDArray[Any], room: int) -> NDArray[Any]:
    """A copy, with zeros after it up to so many rows."""
    shape = (room, *rows.shape[1:])
    array = aligned_zeros(math.prod(shape), rows.dtype).reshape(shape)
    array[: len(rows)] = rows
    return array


def _by_cell(grid: NDArray[np.uint8], shift: int, beyond: int) -> NDArray[np.uint8]:
    """A grid as a flat array. The spare looks from the border into one more row."""
    height, width = grid.shape
    cells = np.full((height + 1, 1 << shift), beyond, np.uint8)
    cells[:height, :width] = grid
    return cells.ravel()


def land_of(setup: WorldSetup, snapshot: Snapshot) -> Land:
    """Its occupants are still to be filled in, by `species_of`."""
    shift = setup.shift
    rows = _by_cell(snapshot["ground"], shift, beyond=layout.WALL)
    corpses = snapshot["corpses"]
    corpse_at = np.zeros(rows.size, np.uint32)
    corpse_at[corpses["cell"]] = np.arange(len(corpses))
    line = 1 << shift
    moves_in_rows = [-line, line, 1, -1]
    moves_in_columns = [-1, 1, line, -line]
    state = np.zeros(setup.rules.world_state.itemsize if setup.rules else 0, np.uint8)
    if "state" in snapshot:
        state[:] = snapshot["state"]
    return Land(
        shift=shift,
        moves=np.array(moves_in_rows + moves_in_columns, np.int64),
        meetings=setup.meetings(),
        rows=rows,
        columns=_by_cell(snapshot["ground"].T, shift, beyond=layout.WALL),
        occupant=np.zeros(rows.size, np.uint32),
        corpse_at=corpse_at,
        corpses=_with_room(corpses, setup.ecology.open_cells),
        food_at=_by_cell(snapshot["food"], shift, beyond=0),
        foods=_foods(setup, snapshot),
        tally=snapshot["tally"].copy()[0],
        state=state,
    )


def _foods(setup: WorldSetup, snapshot: Snapshot) -> Foods:
    foods = list(setup.ecology.all_foods.values())
    looks = [PLANT, *setup.ecology.looks]
    return Foods(
        energy=np.array([food.energy for food in foods], float),
        harm=np.array([food.harm for food in foods], float),
        look=np.array([looks.index(food.look) for food in foods], np.int32),
        stock=stock_of(snapshot, len(foods)),
        growth=np.array([records.record_of(records.GROWTH, dict(food)) for food in foods]),
    )


def species_of(
    setup: WorldSetup, snapshot: Snapshot, name: str, land: Land
) -> tuple[Species, Lives]:
    """The living get the first slots, and become the land's occupants."""
    ecology = setup.ecology
    traits = setup.traits(name)
    room = min(int(traits["limit"]), ecology.open_cells) + 1

    def by_slot(key: str) -> NDArray[Any]:
        return _with_room(snapshot[f"{name} {key}"], room)

    bodies = by_slot("bodies")
    spare = bodies[-1]
    spare["cell"] = (1 << setup.shift) | (ecology.width - 1)  # in the border
    spare["cause"] = layout.STARVED
    cells = snapshot[f"{name} bodies"]["cell"]
    land.occupant[cells] = np.arange(len(cells))

    sight = traits["sight"]
    signals = np.zeros(sight + RUN + 2, np.float32)  # A look may end beyond the edge of sight.
    signals[1 : sight + 1] = np.linspace(1, ecology.far_signal, sight)
    lives = Lives(by_slot("rows"), by_slot("genomes"), by_slot("from_mate"), np.zeros(1, np.int64))
    species = Species(
        traits=traits,
        census=snapshot[f"{name} census"].copy()[0],
        bodies=bodies,
        minds=by_slot("minds").ravel(),
        slots=np.arange(room, dtype=np.uint32),
        signals=signals,
        genomes=lives.genomes,
        payments=setup.payments(name),
        extras=_extras(setup, snapshot, name, room),
    )
    return species, lives


def _extras(setup: WorldSetup, snapshot: Snapshot, name: str, room: int) -> Extras:
    """A world's first snapshot has nothing of its rules, whose numbers all start as 0."""
    added = setup.ecology.added
    counted = 0
    state_size = 0
    if setup.rules:
        counted = 1 + len(added.events)
        state_size = setup.rules.state.itemsize
    amounts = snapshot.get(f"{name} amounts", np.zeros((0, counted)))
    state = snapshot.get(f"{name} state", np.zeros((0, state_size), np.uint8))
    return Extras(
        deeds=_with_room(snapshot[f"{name} deeds"], room),
        amounts=_with_room(amounts, room),
        senses=np.zeros((room, len(added.channels)), np.float32),
        state=_with_room(state, room),
    )


def scratch_for(turns: int, row_width: int) -> Scratch:
    percepts = Percepts(
        inputs=aligned_zeros(WIDTH * row_width, np.float32),
        channels=aligned_zeros(WIDTH * row_width, np.float32),
        signals=aligned_zeros(4 * WIDTH, np.float32),
        things=aligned_zeros(4 * WIDTH, np.int32),
        looks=aligned_zeros(4 * WIDTH, np.int32),
    )
    return Scratch(
        order=np.zeros(turns + WIDTH, np.uint32),
        cells=np.zeros(turns + WIDTH, np.uint32),
        xs=np.zeros(turns + 3 * WIDTH, np.int16),
        ys=np.zeros(turns + 3 * WIDTH, np.int16),
        gaps=np.zeros(turns + 3 * WIDTH, np.int16),
        groups=aligned_zeros(turns, records.GROUP),
        percepts=percepts,
        hooks=np.zeros(1, records.HOOKS)[0],
    )
