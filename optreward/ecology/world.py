"""A world in the kernel's arrays: made from a snapshot, stepped, and turned back into one."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.ecology import layout
from optreward.ecology.kernel import advance
from optreward.ecology.layout import Chronicle, Extras, Foods, Land, Lives, Scratch, Species
from optreward.ecology.network import GROUP, Percepts
from optreward.ecology.setup import SPECIES, Setup, Snapshot, stock_of
from optreward.numerics.kernels import aligned_zeros
from optreward.numerics.vectors import WIDTH

TURN_COST = 10
"""A creature's turn takes about as long as this many steps of a tabular learner."""
STEPS_A_SECOND = 200_000_000  # of a tabular learner
TIMED_TURNS = 50_000


def empty_log(rows: int, genes: int) -> Lives:
    return Lives(
        np.empty(rows, layout.LIFE),
        np.empty((rows, genes), np.float32),
        np.empty((rows, genes), np.bool_),
        np.zeros(1, np.int64),
    )


def empty_chronicle(
    samples: int, genes: int, foods: int, state: int, frames: tuple[int, int, int]
) -> Chronicle:
    return Chronicle(
        np.zeros(1, layout.RECORDING)[0],
        np.empty(samples, layout.SAMPLE),
        np.empty((samples, genes)),
        np.empty((samples, foods), np.int64),
        np.empty((samples, state), np.uint8),
        np.empty(frames, np.uint8),
    )


class World:
    """It records nothing until `logs` or `chronicle` is given room."""

    def __init__(self, setup: Setup, snapshot: Snapshot | None = None) -> None:
        """The snapshot is copied, since a unit may be run twice."""
        snapshot = snapshot or setup.start()
        self.setup, self.settings, self._start = setup, setup.kernel_settings(), snapshot
        self.land = self._land(snapshot)
        self.both, self.lives = zip(*(self._species(snapshot, s) for s in SPECIES), strict=True)
        turns = max(len(species.slots) for species in self.both)
        self.scratch = Scratch(
            np.zeros(turns + WIDTH, np.uint32),
            np.zeros(turns + WIDTH, np.uint32),
            np.zeros(turns + 3 * WIDTH, np.int16),
            np.zeros(turns + 3 * WIDTH, np.int16),
            np.zeros(turns + 3 * WIDTH, np.int16),
            aligned_zeros(turns, GROUP),
            Percepts(
                inputs=aligned_zeros(WIDTH * setup.genes.width, np.float32),
                channels=aligned_zeros(WIDTH * setup.genes.width, np.float32),
                signals=aligned_zeros(4 * WIDTH, np.float32),
                things=aligned_zeros(4 * WIDTH, np.int32),
                looks=aligned_zeros(4 * WIDTH, np.int32),
            ),
            np.zeros(1, layout.HOOKS)[0],
        )
        self.session = setup.program.open(self) if setup.program else None
        self._kernel: Callable[..., int] | None = None
        self.logs = (empty_log(0, 0), empty_log(0, 0))
        self.chronicle = empty_chronicle(0, 0, 0, 0, (0, 0, 0))

    @property
    def step(self) -> int:
        return int(self.land.tally["step"])

    @property
    def census(self) -> Any:
        """The agents'."""
        return self.both[0].census

    def has_ended(self, steps: int) -> bool:
        return self.step >= steps or not self.census["alive"]

    def advance(self, until: int, allowance: int) -> int:
        """Step towards step `until`, for about as long as `allowance` tabular steps take.

        It stops early at extinction, or when a buffer is full. Returns the allowance left.
        """
        blocks = (0,) * (self.setup.genes.width // WIDTH)
        state = (self.land, self.both, self.lives, self.scratch, self.logs, self.chronicle)
        arguments = (self.settings, self.setup.genes.table, blocks, *state, until)
        # Numba takes as long to find the types of these as to simulate a hundred steps.
        self._kernel = self._kernel or advance.typed_for(*arguments, 1)
        if not self.session:
            return allowance - TURN_COST * self._kernel(*arguments, max(1, allowance // TURN_COST))
        self.session.prepare()
        while True:  # A user's rules may cost anything, so they are timed.
            began, turns = time.monotonic(), min(max(1, allowance // TURN_COST), TIMED_TURNS)
            taken = self._kernel(*arguments, turns)
            if self.scratch.hooks["failed"]:
                self.session.explain(self._before_failure)
            allowance -= max(taken * TURN_COST, int((time.monotonic() - began) * STEPS_A_SECOND))
            if taken < turns or allowance <= 0:
                return allowance

    def _before_failure(self) -> "World":
        again = World(self.setup, self._start)
        while again.step < self.step - 1:
            again.advance(self.step - 1, 10**15)
        return again

    def snapshot(self) -> Snapshot:
        land, has_rules = self.land, self.setup.program is not None
        snapshot = {
            "ground": self._grid(land.rows),
            "corpses": land.corpses[: land.tally["corpses"]].copy(),
            "tally": np.array([land.tally]),
        }
        if len(land.foods.stock) > 1:
            snapshot["food"] = self._grid(land.food_at) * (snapshot["ground"] & layout.PLANT > 0)
        if has_rules:
            snapshot["state"] = land.state.copy()
        for name, species, lives in zip(SPECIES, self.both, self.lives, strict=True):
            living = species.slots[: species.census["listed"]]
            arrays = {
                "bodies": species.bodies,
                "minds": species.minds.reshape(len(species.slots), -1),
                "rows": lives.rows,
                "genomes": lives.genomes,
                "from_mate": lives.from_mate,
                "deeds": species.extras.deeds,
            }
            if has_rules:
                arrays |= {"amounts": species.extras.amounts, "state": species.extras.state}
            snapshot |= {f"{name} {key}": array[living] for key, array in arrays.items()}
            snapshot[f"{name} census"] = np.array([species.census])
        return snapshot

    def _grid(self, cells: NDArray[np.uint8]) -> NDArray[np.uint8]:
        ecology = self.setup.ecology
        return cells.reshape(-1, 1 << self.setup.shift)[: ecology.height, : ecology.width].copy()

    def _land(self, snapshot: Snapshot) -> Land:
        ground, shift, program = snapshot["ground"], self.setup.shift, self.setup.program
        food = snapshot.get("food", np.zeros_like(ground))
        rows, columns, food_at = (  # The spare creature looks from the border into one more row.
            np.pad(grid, [(0, 1), (0, (1 << shift) - grid.shape[1])], constant_values=beyond)
            for grid, beyond in ((ground, layout.WALL), (ground.T, layout.WALL), (food, 0))
        )
        corpse_at = np.zeros(rows.size, np.uint32)
        corpse_at[snapshot["corpses"]["cell"]] = np.arange(len(snapshot["corpses"]))
        return Land(
            shift,
            np.array([-1 << shift, 1 << shift, 1, -1, -1, 1, 1 << shift, -1 << shift]),
            self.setup.meetings(),
            rows.ravel(),
            columns.ravel(),
            np.zeros(rows.size, np.uint32),
            corpse_at,
            _with_room(snapshot["corpses"], self.setup.ecology.open_cells),
            food_at.ravel(),
            self._foods(snapshot),
            snapshot["tally"].copy()[0],
            snapshot.get(
                "state", np.zeros(program.world_state.itemsize if program else 0, "u1")
            ).copy(),
        )

    def _foods(self, snapshot: Snapshot) -> Foods:
        foods, looks = self.setup.ecology.all_foods.values(), ["plant", *self.setup.ecology.looks]
        growth = [tuple(getattr(food, key) for key in layout.GROWTH.names or ()) for food in foods]
        return Foods(
            np.array([food.energy for food in foods], float),
            np.array([food.harm for food in foods], float),
            np.array([looks.index(food.look) for food in foods], np.int32),
            stock_of(snapshot, len(foods)),
            np.array(growth, layout.GROWTH),
        )

    def _extras(self, snapshot: Snapshot, name: str, room: int) -> Extras:
        program, added = self.setup.program, self.setup.ecology.added
        own = {key.removeprefix(f"{name} "): rows for key, rows in snapshot.items() if " " in key}
        blanks = Extras(
            np.zeros(0, layout.DEEDS),
            np.zeros((0, 1 + len(added.events) if program else 0)),
            np.zeros((0, len(added.channels)), np.float32),
            np.zeros((0, program.state.itemsize if program else 0), np.uint8),
        )
        kept = [(blanks._asdict() | own)[key] for key in Extras._fields]
        return Extras(*(_with_room(rows, room) for rows in kept))

    def _species(self, snapshot: Snapshot, name: str) -> tuple[Species, Lives]:
        ecology, traits = self.setup.ecology, self.setup.traits(name)
        room = min(int(traits["limit"]), ecology.open_cells) + 1
        bodies, minds, rows, genomes, from_mate = (
            _with_room(snapshot[f"{name} {key}"], room)
            for key in ("bodies", "minds", "rows", "genomes", "from_mate")
        )
        bodies[-1]["cell"] = 1 << self.setup.shift | ecology.width - 1  # The spare is in a wall.
        bodies[-1]["cause"] = layout.STARVED
        living = snapshot[f"{name} bodies"]
        self.land.occupant[living["cell"]] = np.arange(len(living))
        signals = np.zeros(traits["sight"] + 10, np.float32)  # One looks 8 cells at a time.
        signals[1:-9] = np.linspace(1, ecology.far_signal, traits["sight"])
        species = Species(
            traits,
            snapshot[f"{name} census"].copy()[0],
            bodies,
            minds.ravel(),
            np.arange(room, dtype=np.uint32),
            signals,
            genomes,
            self.setup.payments(name),
            self._extras(snapshot, name, room),
        )
        return species, Lives(rows, genomes, from_mate, np.zeros(1, np.int64))


def _with_room(rows: NDArray[Any], room: int) -> NDArray[Any]:
    shape = (room, *rows.shape[1:])
    array = aligned_zeros(math.prod(shape), rows.dtype).reshape(shape)
    array[: len(rows)] = rows
    return array
