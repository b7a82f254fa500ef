"""A genetic algorithm on DEAP's operators: tournaments, uniform crossover, mutation and elites."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from optreward.core.arrays import Floats
from optreward.core.settings import Share
from optreward.estimation.standings import Key, Standings
from optreward.rewards.box import Box
from optreward.rewards.space import Space
from optreward.searches.generations import Breeder, Evolving
from optreward.searches.genomes import BoxGenome, Genome


class Breeding(Evolving):
    tournament: int = Field(
        4, ge=1, le=1000, description="How many candidates compete to be each parent."
    )
    mutation: Share = Field(0.4, description="The chance that a gene mutates.")
    elites: Share = Field(
        0.125,
        description="The share of a generation that survives into the next, and is scored again.",
    )

    def breeder(self, genome: Genome, founders: Floats, rng: np.random.Generator) -> Breeder:
        return GeneticBreeder(self, genome, founders, rng)


class Genetic(Breeding):
    method: str = "genetic"
    crossover: Share = Field(0.7, description="The chance that a child has two parents.")

    def genome(self, space: Space) -> Genome:
        return BoxGenome(Box(space, self.scale), self.crossover, self.mutation)


@dataclass
class Individual:
    id: int
    genes: Any
    born: int = 0
    parent: int | None = None
    mate: int | None = None
    from_mate: set[int] = field(default_factory=set)
    died: int | None = None
    offspring: int = 0
    lifetimes: int = 0
    score: float = -np.inf
    """Its merit in its latest generation alone; -inf if it diverged."""
    standing: Key = ()
    """What it is selected by. Of two that did alike, the smaller wins."""


class GeneticBreeder:
    def __init__(
        self, method: Breeding, genome: Genome, founders: Floats, rng: np.random.Generator
    ) -> None:
        self.method = method
        self.genome = genome
        self.deap = genome.operators(rng).selection
        self.living = [Individual(number, genes) for number, genes in enumerate(founders.tolist())]
        self.everyone = list(self.living)
        self.generation = 0

    def learn(self, standings: Standings, lifetimes: int) -> None:
        merits = np.nan_to_num(standings.merit.mean, nan=-np.inf).tolist()
        keys = standings.breeding_keys()
        for individual, merit, key in zip(self.living, merits, keys, strict=True):
            individual.score = merit
            individual.standing = (*key, -self.genome.size(np.array(individual.genes)))
            individual.lifetimes += lifetimes

    def breed(self, lifetimes: int) -> Floats:
        self.generation += 1
        method = self.method
        size = self.method.population
        best = self.deap.selBest(self.living, min(int(method.elites * size), size - 1), "standing")
        elites = [
            elite
            for elite in best
            if elite.score > -np.inf and elite.lifetimes + lifetimes <= method.lifetimes // 2
        ]
        children = [self._child() for _ in range(size - len(elites))]
        repaired = self.genome.repair(np.array([child.genes for child in children]))
        for child, genes in zip(children, repaired.tolist(), strict=True):
            child.genes = genes
        for individual in self.living:
            individual.died = self.generation
        for elite in elites:
            elite.died = None
        self.living = elites + children
        return np.array([individual.genes for individual in self.living])

    def _child(self) -> Individual:
        # The first generation is wider, and its tournaments with it.
        tournament = self.method.tournament * max(1, len(self.living) // self.method.population)
        parent, mate = self.deap.selTournament(self.living, 2, tournament, "standing")
        crossable = None if mate is parent else np.array(mate.genes)
        genes, taken = self.genome.child(np.array(parent.genes), crossable)
        child = Individual(len(self.everyone), genes, born=self.generation, parent=parent.id)
        parent.offspring += 1
        if taken is not None:
            child.mate = mate.id
            child.from_mate = set(taken)
            mate.offspring += 1
        self.everyone.append(child)
        return child

    def restart(self) -> bool:
        return False

    def finalists(self) -> tuple[Floats, int]:
        best = self.deap.selBest(self.living, self.method.population // 2, "standing")
        genes = [each.genes for each in best if each.score > -np.inf]
        return np.array(genes), max(each.lifetimes for each in best)

    def lineage(self) -> dict[str, Any]:
        def column(name: str) -> list[Any]:
            return [getattr(individual, name) for individual in self.everyone]

        values = self.genome.traits(np.array(column("genes")))
        facts = ("id", "parent", "mate", "born", "died", "offspring")
        table = {
            "replicate": np.zeros(len(self.everyone), np.int64),
            **{name: pa.array(column(name), pa.int64()) for name in facts},
            "score": np.where(np.isinf(column("score")), np.nan, column("score")),
            "lifetimes": column("lifetimes"),
        }
        genes = [f"gene_{name}" if name in table else name for name in values]
        table |= dict(zip(genes, values.values(), strict=True))
        for at, gene in enumerate(genes):
            table[f"{gene}_from_mate"] = [at in taken for taken in column("from_mate")]
        return table
