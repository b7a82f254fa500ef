"""All that decides a world's history, and the world that it starts from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays
from optreward.ecology import layout
from optreward.ecology.genes import Genes
from optreward.ecology.keys import MAX_STEPS
from optreward.ecology.layout import AGENT, ALIVE, CARNIVORE, NOBODY, NOTHING, PLANT, TREE, WALL
from optreward.ecology.learners import HEREDITY, Learner
from optreward.ecology.network import has_diverged, mind_size
from optreward.ecology.settings import STRATEGIES, Ecology
from optreward.numerics import streams

if TYPE_CHECKING:
    from optreward.ecology.rules.compiled_rules import CompiledRules

SPECIES = ("agent", "carnivore")

Snapshot = Arrays
"""A world between two steps: `ground[y, x]`, `corpses` and `tally`; and for each species its
`census` and, oldest first, its `bodies`, `minds`, `rows`, `genomes`, `from_mate` and `deeds`.

With several foods it has `food[y, x]`. With a user's rules it has the world's `state`, and each
species' `amounts` and `state`.
"""


def step_of(snapshot: Snapshot) -> int:
    return int(snapshot["tally"]["step"][0])


def stock_of(snapshot: Snapshot, foods: int) -> NDArray[np.int64]:
    """The cells that have each food."""
    ground = snapshot["ground"]
    food = snapshot.get("food", np.zeros_like(ground))
    return np.bincount(food[ground & PLANT > 0], minlength=foods)


def diverged(snapshot: Snapshot) -> int:
    """The creatures, dead or alive, whose learned weights have overflowed."""
    living = (snapshot[f"{species} minds"].T for species in SPECIES)
    dead = sum(snapshot[f"{species} census"]["diverged"][0] for species in SPECIES)
    return int(dead + sum(has_diverged.py_func(minds).sum() for minds in living if len(minds)))


@dataclass(frozen=True)
class Setup:
    ecology: Ecology
    strategy: str
    learner: type[Learner]
    settings: Mapping[str, float]  # the learner's
    key: int
    pool: NDArray[np.float32] | None = None
    """Genomes [genome, gene] from which the founding agents are drawn, with replacement.
    Without the action network's genes, founders keep their own random ones."""
    program: "CompiledRules | None" = None
    """A user's rules."""
    given: NDArray[np.float32] | None = None
    """Genes [founder, gene] that replace the founding agents', except where they are NaN."""

    @cached_property
    def genes(self) -> Genes:
        return Genes.of(self.ecology, self.learner)

    @property
    def shift(self) -> int:
        return (max(self.ecology.width, self.ecology.height, 8) - 1).bit_length()

    @property
    def mind_size(self) -> int:
        return int(mind_size.py_func(self.genes.width))

    def kernel_settings(self) -> Any:
        ecology, until = self.ecology, self.ecology.carnivores_until
        return _record(
            layout.SETTINGS,
            {
                **dict(self.ecology),
                **STRATEGIES[self.strategy]._asdict(),
                **self.settings,
                "learner": self.learner.number,
                "open_cells": self.ecology.open_cells,
                "call_gene": len(ecology.channels) + 1,
                "shift": self.shift,
                "looks": len(ecology.looks),
                "first_look": 1 + len(ecology.channels) - len(ecology.own_channels),
                "carnivores_until": MAX_STEPS if until is None else until,
                "mutation_df": ecology.mutation_df or 0,
                "key": self.key,
            },
        )

    def traits(self, species: str) -> Any:
        own = {
            key.removeprefix(f"{species}_"): value
            for key, value in self.ecology
            if key.startswith(f"{species}_")
        }
        own |= {"health_share": 1 / own["health"], "energy_share": 1 / own["most_energy"]}
        if species == "agent":
            payments = self.payments(species)
            paid = (payments["fixed"] != 0) | (payments["gene"] != NOTHING)
            sights = [layout.NEARNESS, layout.AGENT_NEARNESS, layout.CARNIVORE_NEARNESS]
            own |= {"is_paid": paid.any(), "paid_for_sights": paid[sights].any()}
            own |= {"flag": AGENT, "corpse": layout.AGENT_CORPSE, "kind": layout.AGENTS}
            own |= {"adaptive": True, "evaluation": self.ecology.evaluation}
        else:
            own |= {"flag": CARNIVORE, "corpse": layout.CARNIVORE_CORPSE}
            own |= {"kind": layout.CARNIVORES, "evaluation": True}
            own |= {"adaptive": self.ecology.adaptive_carnivores}
        return _record(layout.TRAITS, own)

    def meetings(self) -> NDArray[Any]:
        ecology, flags, meetings = self.ecology, np.arange(256), np.zeros(256, layout.MEETING)
        rare = (flags & TREE == 0) & (flags & (WALL | layout.CREATURE | layout.CORPSE) > 0)
        moves = ~rare & (flags & layout.CREATURE == 0)
        eats = moves & (flags & PLANT > 0)
        meetings["gain"] = ecology.plant_energy * eats
        meetings["cost"] = (ecology.agent_upkeep + ecology.agent_move_cost * moves) * ~rare
        meetings["moves"], meetings["is_rare"] = -1 * moves, rare
        meetings["outcome"] = np.select([eats, moves], [0, NOTHING], layout.STAYED)
        meetings["carried"], meetings["eaten"] = (AGENT | layout.CALLER) * moves, PLANT * eats
        return meetings

    def payments(self, species: str) -> NDArray[Any]:
        ecology, events = self.ecology, self.ecology.payable
        payments = np.array([(0, NOTHING)] * len(events), layout.PAYMENT)
        if species == "agent":
            for event, reward in ecology.fixed_rewards.items():
                payments["fixed"][events.index(event)] = reward
            for event in ecology.evolved_rewards:
                payments["gene"][events.index(event)] = self.genes.names.index(f"{event}_reward")
        return payments

    def start(self) -> Snapshot:
        """The world at step 0, which is the same under every strategy."""
        ecology = self.ecology
        interior = np.arange((ecology.width - 2) * (ecology.height - 2))
        sites = streams.draws(streams.draws(self.key, 0, layout.SITES), interior, 0).argsort()
        y, x = np.add(np.divmod(sites, ecology.width - 2), 1)
        ground = np.zeros((ecology.height, ecology.width), np.uint8)
        ground[[0, -1]] = ground[:, [0, -1]] = WALL
        plant, *others = (food.start for food in ecology.all_foods.values())
        things = [
            (WALL, 0, ecology.inner_walls),
            (PLANT, 0, plant),
            (TREE, 0, ecology.trees),
            (AGENT, 0, ecology.agents),
            (CARNIVORE, 0, ecology.carnivores),
            *((PLANT, food, count) for food, count in enumerate(others, 1)),
        ]
        flags, foods, _ = np.repeat(things, [count for *_, count in things], axis=0).T
        y, x = y[: len(flags)], x[: len(flags)]
        ground[y, x] = flags
        counts = {"plants": plant + sum(others), "trees": ecology.trees}
        snapshot = {
            "ground": ground,
            "corpses": np.zeros(0, layout.CORPSES),
            "tally": np.array([_record(layout.TALLY, counts)]),
        }
        if others:
            snapshot["food"] = np.zeros_like(ground)
            snapshot["food"][y, x] = foods
        for species in SPECIES:
            cells = (y << self.shift | x)[flags == self.traits(species)["flag"]]
            snapshot |= {f"{species} {k}": v for k, v in self._founders(species, cells).items()}
        return snapshot

    def _founders(self, species: str, cells: NDArray[np.int64]) -> Arrays:
        traits, count = self.traits(species), len(cells)
        bodies, rows = np.zeros(count, layout.BODY), np.zeros(count, layout.LIFE)
        rows["id"], bodies["cell"] = np.arange(count), cells
        creatures = streams.draws(self.key, 0, layout.CREATURES + traits["kind"])
        bodies["key"] = keys = streams.draws(creatures, rows["id"], 0)
        bodies["energy"], bodies["health"] = traits["birth_energy"], traits["health"]
        bodies["cause"] = rows["cause"] = ALIVE
        rows["parent"] = rows["mate"] = rows["died"] = NOBODY

        genes = self.genes.table[: None if traits["adaptive"] else 0]
        normals = streams.normal.py_func(streams.draws(keys[:, None], genes["number"], HEREDITY))
        genomes = (genes["mean"] + genes["sd"] * normals).astype(np.float32)
        if species == "agent":
            if self.pool is not None:
                genomes[:, : self.pool.shape[1]] = self.pool[keys % np.uint64(len(self.pool))]
            for channel, weight in self.ecology.given_weights.items():
                genomes[:, self.genes.names.index(channel)] = weight
            if self.given is not None:
                genomes = np.where(np.isnan(self.given), genomes, self.given)
        minds = np.zeros((count, self.mind_size if traits["adaptive"] else 0), np.float32)
        minds[:, genes["place"]] = genomes
        deeds = np.zeros(count, layout.DEEDS)
        deeds["founder"], deeds["outcome"] = rows["id"], layout.STAYED
        census = dict.fromkeys(("alive", "ids", "listed"), count)
        return {
            "census": np.array([_record(layout.CENSUS, census)]),
            "bodies": bodies,
            "minds": minds,
            "rows": rows,
            "genomes": genomes,
            "from_mate": np.zeros(genomes.shape, np.bool_),
            "deeds": deeds,
        }


def _record(dtype: np.dtype[Any], values: Mapping[str, Any]) -> Any:
    """A record of the values that it has fields for. Its other fields are 0."""
    return np.array([tuple(values.get(name, 0) for name in dtype.names or ())], dtype)[0]
