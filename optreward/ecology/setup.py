"""All that decides a world's history, and the world that it starts from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Integers
from optreward.ecology import layout, records
from optreward.ecology.genes import Genes
from optreward.ecology.keys import MAX_STEPS
from optreward.ecology.layout import AGENT, ALIVE, CARNIVORE, NOBODY, NOTHING, PLANT, TREE, WALL
from optreward.ecology.learners import EcologyLearner
from optreward.ecology.network import NOTES_LENGTH, mind_size
from optreward.ecology.records import Record, Records, WorldSettings, record_of
from optreward.ecology.rules.compiled_rules import CompiledRules
from optreward.ecology.settings import STRATEGIES, Ecology
from optreward.numerics import portable, streams

SPECIES = ("agent", "carnivore")

Snapshot = Arrays
"""A world between two steps: `ground[y, x]`, `food[y, x]`, `corpses` and `tally`; and for each
species its `census` and, oldest first, its `bodies`, `minds`, `rows`, `genomes`, `from_mate` and
`deeds`. With a user's rules it has the world's `state`, and each species' `amounts` and `state`.
"""


def step_of(snapshot: Snapshot) -> int:
    return int(snapshot["tally"]["step"][0])


def stock_of(snapshot: Snapshot, foods: int) -> Integers:
    """How many cells have each food."""
    has_food = (snapshot["ground"] & PLANT) > 0
    return np.bincount(snapshot["food"][has_food], minlength=foods)


def diverged(snapshot: Snapshot) -> int:
    """How many creatures, dead or alive, have learned weights that overflowed."""
    count = 0
    for species in SPECIES:
        count += snapshot[f"{species} census"]["diverged"][0]
        minds = snapshot[f"{species} minds"]
        if minds.size:
            first_notes = minds[:, -NOTES_LENGTH]
            count += np.count_nonzero(~np.isfinite(first_notes))
    return int(count)


@dataclass(frozen=True)
class WorldSetup:
    ecology: Ecology
    strategy: str
    learner: type[EcologyLearner]
    learner_settings: Mapping[str, float]
    key: int
    pool: NDArray[np.float32] | None = None
    """Genomes [genome, gene] from which the founding agents are drawn, with replacement.
    Without the action network's genes, founders keep their random ones."""
    rules: CompiledRules | None = None
    given: NDArray[np.float32] | None = None
    """Genes [founder, gene] that replace the founding agents', except where they are NaN."""

    @cached_property
    def genes(self) -> Genes:
        return Genes.of(self.ecology, self.learner)

    @property
    def shift(self) -> int:
        """The bits of x in a cell's number."""
        return (max(self.ecology.width, self.ecology.height, 8) - 1).bit_length()

    def kernel_settings(self) -> WorldSettings:
        ecology = self.ecology
        until = ecology.carnivores_until
        values = {
            **dict(ecology),
            **STRATEGIES[self.strategy]._asdict(),
            **self.learner_settings,
            "learner": self.learner.number,
            "open_cells": ecology.open_cells,
            "call_gene": len(ecology.channels) + 1,
            "shift": self.shift,
            "looks": len(ecology.looks),
            "first_look": 1 + len(ecology.channels) - len(ecology.extra_channels),
            "carnivores_until": MAX_STEPS if until is None else until,
            "mutation_df": ecology.mutation_df or 0,
            "key": self.key,
        }
        return record_of(records.SETTINGS, values)

    def traits(self, species: str) -> Record:
        prefix = f"{species}_"
        traits: dict[str, Any] = {
            key.removeprefix(prefix): value for key, value in self.ecology if key.startswith(prefix)
        }
        traits["health_share"] = 1 / traits["health"]
        traits["energy_share"] = 1 / traits["most_energy"]
        if species == "agent":
            payments = self.payments(species)
            is_paid = (payments["fixed"] != 0) | (payments["gene"] != NOTHING)
            sights = [layout.NEARNESS, layout.AGENT_NEARNESS, layout.CARNIVORE_NEARNESS]
            traits.update(
                kind=layout.AGENTS,
                flag=AGENT,
                corpse=layout.AGENT_CORPSE,
                adaptive=True,
                evaluation=self.ecology.evaluation,
                is_paid=is_paid.any(),
                paid_for_sights=is_paid[sights].any(),
            )
        else:
            traits.update(
                kind=layout.CARNIVORES,
                flag=CARNIVORE,
                corpse=layout.CARNIVORE_CORPSE,
                adaptive=self.ecology.adaptive_carnivores,
                evaluation=True,
            )
        return record_of(records.TRAITS, traits)

    def meetings(self) -> Records:
        """What comes of an agent's heading for a cell, for each value of its flags."""
        flags = np.arange(256)
        is_occupied = (flags & layout.CREATURE) > 0
        is_blocked = (flags & (WALL | layout.CREATURE | layout.CORPSE)) > 0
        is_rare = is_blocked & ((flags & TREE) == 0)
        moves = ~is_rare & ~is_occupied
        eats = moves & ((flags & PLANT) > 0)

        meetings = np.zeros(len(flags), records.MEETING)
        meetings["is_rare"] = is_rare
        meetings["gain"][eats] = self.ecology.plant_energy
        meetings["eaten"][eats] = PLANT
        meetings["cost"][~is_rare] = self.ecology.agent_upkeep
        meetings["cost"][moves] += self.ecology.agent_move_cost
        meetings["moves"][moves] = -1
        meetings["carried"][moves] = AGENT | layout.CALLER
        meetings["outcome"] = np.select([eats, moves], [0, NOTHING], layout.STAYED)
        return meetings

    def payments(self, species: str) -> Records:
        events = self.ecology.payable
        payments = np.zeros(len(events), records.PAYMENT)
        payments["gene"] = NOTHING
        if species == "agent":
            for event, reward in self.ecology.fixed_rewards.items():
                payments["fixed"][events.index(event)] = reward
            for event in self.ecology.evolved_rewards:
                payments["gene"][events.index(event)] = self.genes.names.index(f"{event}_reward")
        return payments

    def start(self) -> Snapshot:
        """The world at step 0, which is the same under every strategy.

        Foods are placed last, so that worlds with other foods have all else in the same cells.
        """
        ecology = self.ecology
        ground = np.full((ecology.height, ecology.width), WALL, np.uint8)
        ground[1:-1, 1:-1] = 0
        food = np.zeros_like(ground)
        food_counts = [each.start for each in ecology.all_foods.values()]
        counts = [ecology.inner_walls, ecology.trees, ecology.agents, ecology.carnivores]
        walls, trees, agents, carnivores, *foods = self._random_sites(counts + food_counts)
        ground[walls] = WALL
        ground[trees] = TREE
        ground[agents] = AGENT
        ground[carnivores] = CARNIVORE
        for number, sites in enumerate(foods):
            ground[sites] = PLANT
            food[sites] = number

        tally = record_of(records.TALLY, {"plants": sum(food_counts), "trees": ecology.trees})
        snapshot = {
            "ground": ground,
            "food": food,
            "corpses": np.zeros(0, records.CORPSES),
            "tally": np.array([tally]),
        }
        for species, (y, x) in zip(SPECIES, (agents, carnivores), strict=True):
            for name, array in self._founders(species, (y << self.shift) | x).items():
                snapshot[f"{species} {name}"] = array
        return snapshot

    def _random_sites(self, counts: list[int]) -> list[tuple[Integers, Integers]]:
        """The y and x of so many cells for each count, all different and inside the border."""
        row_length = self.ecology.width - 2
        interior = np.arange(row_length * (self.ecology.height - 2))
        key = streams.draws(self.key, 0, layout.SITES)
        shuffled = streams.draws(key, interior, 0).argsort()
        *parts, _ = np.split(shuffled, np.cumsum(counts))
        return [(1 + part // row_length, 1 + part % row_length) for part in parts]

    def _founders(self, species: str, cells: Integers) -> Arrays:
        traits = self.traits(species)
        count = len(cells)
        ids = np.arange(count)
        species_key = streams.draws(self.key, 0, layout.CREATURES + traits["kind"])
        keys = streams.draws(species_key, ids, 0)

        bodies = np.zeros(count, records.BODY)
        bodies["key"] = keys
        bodies["cell"] = cells
        bodies["energy"] = traits["birth_energy"]
        bodies["health"] = traits["health"]
        bodies["cause"] = ALIVE

        rows = np.zeros(count, records.LIFE)
        rows["id"] = ids
        rows["parent"] = rows["mate"] = rows["died"] = NOBODY
        rows["cause"] = ALIVE

        deeds = np.zeros(count, records.DEEDS)
        deeds["founder"] = ids
        deeds["outcome"] = layout.STAYED

        if traits["adaptive"]:
            genomes = self._founders_genomes(species, keys)
            minds = np.zeros((count, mind_size.py_func(self.genes.width)), np.float32)
            minds[:, self.genes.table["place"]] = genomes
        else:
            genomes = np.zeros((count, 0), np.float32)
            minds = np.zeros((count, 0), np.float32)

        census = record_of(records.CENSUS, {"alive": count, "ids": count, "listed": count})
        return {
            "census": np.array([census]),
            "bodies": bodies,
            "minds": minds,
            "rows": rows,
            "genomes": genomes,
            "from_mate": np.zeros(genomes.shape, np.bool_),
            "deeds": deeds,
        }

    def _founders_genomes(self, species: str, keys: NDArray[np.uint64]) -> NDArray[np.float32]:
        genes = self.genes.table
        normals = portable.normals(streams.draws(keys[:, None], genes["number"], layout.HEREDITY))
        genomes: NDArray[np.float32] = (genes["mean"] + genes["sd"] * normals).astype(np.float32)
        if species != "agent":
            return genomes
        if self.pool is not None:
            genomes[:, : self.pool.shape[1]] = self.pool[keys % np.uint64(len(self.pool))]
        for gene, weight in self.ecology.given_weights.items():
            genomes[:, self.genes.names.index(gene)] = weight
        if self.given is not None:
            genomes = np.where(np.isnan(self.given), genomes, self.given)
        return genomes
