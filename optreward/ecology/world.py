"""A world in the kernel's arrays: made from a snapshot, stepped, and turned back into one."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.kernels import aligned_zeros
from optreward.core.vectors import WIDTH
from optreward.ecology import layout
from optreward.ecology.kernel import advance
from optreward.ecology.layout import Chronicle, Land, Lives, Scratch, Species
from optreward.ecology.network import Group
from optreward.ecology.setup import SPECIES, Setup, Snapshot

TURN_COST = 10
"""A creature's turn takes about as long as this many steps of a tabular learner."""


def empty_log(rows: int, genes: int) -> Lives:
    return Lives(
        np.empty(rows, layout.LIFE),
        np.empty((rows, genes), np.float32),
        np.empty((rows, genes), np.bool_),
        np.zeros(1, np.int64),
    )


def empty_chronicle(samples: int, genes: int, frames: tuple[int, int, int]) -> Chronicle:
    return Chronicle(
        np.zeros(1, layout.RECORDING)[0],
        np.empty(samples, layout.SAMPLE),
        np.empty((samples, genes)),
        np.empty(frames, np.uint8),
    )


class World:
    """It records nothing until `logs` or `chronicle` is given room."""

    def __init__(self, setup: Setup, snapshot: Snapshot | None = None) -> None:
        """The snapshot is copied, since a unit may be run twice."""
        snapshot = snapshot or setup.start()
        self.setup, self.rules = setup, setup.rules()
        self.land = self._land(snapshot)
        self.both, self.lives = zip(*(self._species(snapshot, s) for s in SPECIES), strict=True)
        turns = max(len(species.slots) for species in self.both)
        self.scratch = Scratch(
            np.zeros(turns, np.uint32),
            np.zeros(turns + 2 * WIDTH, np.float32),
            np.zeros(turns + 2 * WIDTH, np.float32),
            Group(
                starts=aligned_zeros(WIDTH, np.int64),
                keys=aligned_zeros(WIDTH, np.uint64),
                inputs=aligned_zeros(WIDTH * setup.genes.width, np.float32),
                actions=aligned_zeros(WIDTH, np.int32),
                amounts=aligned_zeros(WIDTH, np.float32),
            ),
        )
        self._kernel: Callable[..., int] | None = None
        self.logs = (empty_log(0, 0), empty_log(0, 0))
        self.chronicle = empty_chronicle(0, 0, (0, 0, 0))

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
        genes = self.setup.genes
        blocks, turns = (0,) * (genes.width // WIDTH), max(1, allowance // TURN_COST)
        state = (self.land, self.both, self.lives, self.scratch, self.logs, self.chronicle)
        arguments = (self.rules, genes.table, blocks, *state, until, turns)
        # Numba takes as long to find the types of these as to simulate a hundred steps.
        self._kernel = self._kernel or advance.typed_for(*arguments)
        turns = self._kernel(*arguments)
        return allowance - turns * TURN_COST

    def snapshot(self) -> Snapshot:
        ecology, land = self.setup.ecology, self.land
        snapshot = {
            "ground": land.rows.reshape(ecology.height, -1)[:, : ecology.width].copy(),
            "corpses": land.corpses[: land.tally["corpses"]].copy(),
            "tally": np.array([land.tally]),
        }
        for name, species, lives in zip(SPECIES, self.both, self.lives, strict=True):
            living = species.slots[: species.census["listed"]]
            arrays = {
                "bodies": species.bodies,
                "minds": species.minds.reshape(len(species.slots), -1),
                "rows": lives.rows,
                "genomes": lives.genomes,
                "from_mate": lives.from_mate,
            }
            snapshot |= {f"{name} {key}": array[living] for key, array in arrays.items()}
            snapshot[f"{name} census"] = np.array([species.census])
        return snapshot

    def _land(self, snapshot: Snapshot) -> Land:
        ground, shift = snapshot["ground"], self.setup.shift
        rows, columns = (
            np.pad(grid, [(0, 0), (0, (1 << shift) - grid.shape[1])], constant_values=layout.WALL)
            for grid in (ground, ground.T)
        )
        corpse_at = np.zeros(rows.size, np.uint32)
        corpse_at[snapshot["corpses"]["cell"]] = np.arange(len(snapshot["corpses"]))
        return Land(
            shift,
            np.array([-1 << shift, 1 << shift, 1, -1]),
            rows.ravel(),
            columns.ravel(),
            np.zeros(rows.size, np.uint32),
            corpse_at,
            _with_room(snapshot["corpses"], self.setup.ecology.open_cells),
            snapshot["tally"].copy()[0],
        )

    def _species(self, snapshot: Snapshot, name: str) -> tuple[Species, Lives]:
        ecology, traits = self.setup.ecology, self.setup.traits(name)
        room = min(int(traits["limit"]), ecology.open_cells) + 1
        bodies, minds, rows, genomes, from_mate = (
            _with_room(snapshot[f"{name} {key}"], room)
            for key in ("bodies", "minds", "rows", "genomes", "from_mate")
        )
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
        )
        return species, Lives(rows, genomes, from_mate, np.zeros(1, np.int64))


def _with_room(rows: NDArray[Any], room: int) -> NDArray[Any]:
    shape = (room, *rows.shape[1:])
    array = aligned_zeros(math.prod(shape), rows.dtype).reshape(shape)
    array[: len(rows)] = rows
    return array
