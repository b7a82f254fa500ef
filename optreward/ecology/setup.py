"""All that decides a world's history, and the world that it starts from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core import streams
from optreward.core.problem import Arrays
from optreward.ecology import layout
from optreward.ecology.genes import Genes
from optreward.ecology.layout import AGENT, ALIVE, CARNIVORE, NOBODY, PLANT, TREE, WALL
from optreward.ecology.learners import HEREDITY, Learner
from optreward.ecology.network import has_diverged, mind_size
from optreward.ecology.settings import STRATEGIES, Ecology

SPECIES = ("agent", "carnivore")

Snapshot = Arrays
"""A world between two steps: `ground[y, x]`, `corpses` and `tally`; and for each species its
`census` and, oldest first, its `bodies`, `minds`, `rows`, `genomes` and `from_mate`."""


def step_of(snapshot: Snapshot) -> int:
    return int(snapshot["tally"]["step"][0])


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

    @cached_property
    def genes(self) -> Genes:
        return Genes.of(self.ecology, self.learner)

    @property
    def shift(self) -> int:
        return (max(self.ecology.width, self.ecology.height, 8) - 1).bit_length()

    @property
    def mind_size(self) -> int:
        return int(mind_size.py_func(self.genes.width))

    def rules(self) -> Any:
        return _record(
            layout.RULES,
            {
                **dict(self.ecology),
                **STRATEGIES[self.strategy]._asdict(),
                **self.settings,
                "learner": self.learner.number,
                "open_cells": self.ecology.open_cells,
                "call_gene": self.genes.before_actions - 1,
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
            own |= {key: getattr(self.ecology, key) for key in layout.EVENT_REWARDS}
            own |= {"flag": AGENT, "corpse": layout.AGENT_CORPSE, "kind": layout.AGENTS}
            own |= {"adaptive": True, "evaluation": self.ecology.evaluation}
        else:
            own |= {"flag": CARNIVORE, "corpse": layout.CARNIVORE_CORPSE}
            own |= {"kind": layout.CARNIVORES, "evaluation": True}
            own |= {"adaptive": self.ecology.adaptive_carnivores}
        return _record(layout.TRAITS, own)

    def start(self) -> Snapshot:
        """The world at step 0, which is the same under every strategy."""
        ecology = self.ecology
        interior = np.arange((ecology.width - 2) * (ecology.height - 2))
        sites = streams.draws(streams.draws(self.key, 0, layout.SITES), interior, 0).argsort()
        y, x = np.add(np.divmod(sites, ecology.width - 2), 1)
        ground = np.zeros((ecology.height, ecology.width), np.uint8)
        ground[[0, -1]] = ground[:, [0, -1]] = WALL
        things = {
            WALL: ecology.inner_walls,
            PLANT: ecology.plants,
            TREE: ecology.trees,
            AGENT: ecology.agents,
            CARNIVORE: ecology.carnivores,
        }
        flags = np.repeat(list(things), list(things.values()))
        y, x = y[: len(flags)], x[: len(flags)]
        ground[y, x] = flags
        counts = {"plants": ecology.plants, "trees": ecology.trees}
        snapshot = {
            "ground": ground,
            "corpses": np.zeros(0, layout.CORPSES),
            "tally": np.array([_record(layout.TALLY, counts)]),
        }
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
        genomes = (self.ecology.founder_sd * normals).astype(np.float32)
        if species == "agent":
            if self.pool is not None:
                genomes[:, : self.pool.shape[1]] = self.pool[keys % np.uint64(len(self.pool))]
            for channel, weight in self.ecology.given_weights.items():
                genomes[:, self.genes.names.index(channel)] = weight
        minds = np.zeros((count, self.mind_size if traits["adaptive"] else 0), np.float32)
        minds[:, genes["place"]] = genomes
        census = dict.fromkeys(("alive", "ids", "listed"), count)
        return {
            "census": np.array([_record(layout.CENSUS, census)]),
            "bodies": bodies,
            "minds": minds,
            "rows": rows,
            "genomes": genomes,
            "from_mate": np.zeros(genomes.shape, np.bool_),
        }


def _record(dtype: np.dtype[Any], values: Mapping[str, Any]) -> Any:
    """A record of the values that it has fields for. Its other fields are 0."""
    return np.array([tuple(values.get(name, 0) for name in dtype.names or ())], dtype)[0]
