"""A world in the kernel's arrays: made from a snapshot, stepped, and turned back into one."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.ecology import allocation, kernel, records
from optreward.ecology.layout import AGENTS, PLANT, Chronicle, Lives, Species
from optreward.ecology.network import blocks_for
from optreward.ecology.rules.arrays import arrays_for_rules
from optreward.ecology.rules.bound_rules import BoundRules
from optreward.ecology.setup import SPECIES, Snapshot, WorldSetup

TURN_COST = 10
"""A creature's turn takes about as long as this many steps of a tabular learner."""
STEPS_A_SECOND = 200_000_000  # of a tabular learner
TIMED_TURNS = 50_000
_UNLIMITED = 10**15


def empty_log(rows: int, genes: int) -> Lives:
    return Lives(
        rows=np.empty(rows, records.LIFE),
        genomes=np.empty((rows, genes), np.float32),
        from_mate=np.empty((rows, genes), np.bool_),
        written=np.zeros(1, np.int64),
    )


def empty_chronicle(
    samples: int = 0,
    genes: int = 0,
    foods: int = 0,
    state_size: int = 0,
    frames_shape: tuple[int, int, int] = (0, 0, 0),
) -> Chronicle:
    return Chronicle(
        recording=np.zeros(1, records.RECORDING)[0],
        samples=np.empty(samples, records.SAMPLE),
        means=np.empty((samples, genes)),
        stocks=np.empty((samples, foods), np.int64),
        states=np.empty((samples, state_size), np.uint8),
        frames=np.empty(frames_shape, np.uint8),
    )


class EcologyWorld:
    """One world of the ecology. It records nothing until `logs` or `chronicle` is given room."""

    def __init__(self, setup: WorldSetup, snapshot: Snapshot | None = None) -> None:
        self.setup = setup
        self._start = snapshot or setup.start()
        self.settings = setup.kernel_settings()
        self.land = allocation.land_of(setup, self._start)
        agents, agent_lives = allocation.species_of(setup, self._start, "agent", self.land)
        carnivores, carnivore_lives = allocation.species_of(
            setup, self._start, "carnivore", self.land
        )
        self.species = agents, carnivores
        self.lives = agent_lives, carnivore_lives
        turns = max(len(agents.slots), len(carnivores.slots))
        self.scratch = allocation.scratch_for(turns, setup.genes.width)
        self.logs = empty_log(0, 0), empty_log(0, 0)
        self.chronicle = empty_chronicle()
        self.rules: BoundRules | None = None
        if setup.rules:
            arrays = arrays_for_rules(
                setup, self.settings, self.land, agents, agent_lives, self.scratch
            )
            self.rules = BoundRules(setup.rules, arrays)
        self._kernel: Callable[..., int] | None = None

    @property
    def step(self) -> int:
        return int(self.land.tally["step"])

    @property
    def agents(self) -> Species:
        return self.species[AGENTS]

    @property
    def is_extinct(self) -> bool:
        return not self.agents.census["alive"]

    def has_ended(self, steps: int) -> bool:
        return self.step >= steps or self.is_extinct

    def advance(self, until: int, allowance: int) -> int:
        """Step towards step `until`, for about as long as `allowance` tabular steps take.

        It stops early at extinction, or when a buffer is full. Returns the allowance left.
        """
        arguments: tuple[Any, ...] = (
            self.settings,
            self.setup.genes.table,
            blocks_for(self.setup.genes.width),
            self.land,
            self.species,
            self.lives,
            self.scratch,
            self.logs,
            self.chronicle,
            until,
        )
        if self._kernel is None:  # Finding these types takes as long as a hundred steps.
            self._kernel = kernel.advance.typed_for(*arguments, 1)
        if self.rules is None:
            return allowance - TURN_COST * self._kernel(*arguments, max(1, allowance // TURN_COST))
        self.rules.prepare()
        while True:  # A user's rules may cost anything, so they are timed.
            turns = min(max(1, allowance // TURN_COST), TIMED_TURNS)
            began = time.monotonic()
            taken = self._kernel(*arguments, turns)
            if self.scratch.hooks["failed"]:
                self.rules.explain(self._repeat_last_step_in_python)
            allowance -= max(taken * TURN_COST, int((time.monotonic() - began) * STEPS_A_SECOND))
            if taken < turns or allowance <= 0:
                return allowance

    def _repeat_last_step_in_python(self) -> None:
        again = EcologyWorld(self.setup, self._start)
        while again.step < self.step - 1:
            again.advance(self.step - 1, _UNLIMITED)
        assert again.rules
        again.rules.interpret()
        again.advance(self.step, 1)

    def snapshot(self) -> Snapshot:
        land = self.land
        ground = self._grid(land.rows)
        food = self._grid(land.food_at)
        food[(ground & PLANT) == 0] = 0
        snapshot = {
            "ground": ground,
            "food": food,
            "corpses": land.corpses[: land.tally["corpses"]].copy(),
            "tally": np.array([land.tally]),
        }
        if self.rules:
            snapshot["state"] = land.state.copy()
        for name, species, lives in zip(SPECIES, self.species, self.lives, strict=True):
            by_slot = {
                "bodies": species.bodies,
                "minds": species.minds.reshape(len(species.slots), -1),
                "rows": lives.rows,
                "genomes": lives.genomes,
                "from_mate": lives.from_mate,
                "deeds": species.extras.deeds,
            }
            if self.rules:
                by_slot["amounts"] = species.extras.amounts
                by_slot["state"] = species.extras.state
            living = species.slots[: species.census["listed"]]
            for key, array in by_slot.items():
                snapshot[f"{name} {key}"] = array[living]
            snapshot[f"{name} census"] = np.array([species.census])
        return snapshot

    def _grid(self, cells: NDArray[np.uint8]) -> NDArray[np.uint8]:
        ecology = self.setup.ecology
        return cells.reshape(-1, 1 << self.setup.shift)[: ecology.height, : ecology.width].copy()
