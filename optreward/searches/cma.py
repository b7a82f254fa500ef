"""DEAP's CMA-ES, started from the best of a wide sample.

It has no bounds of its own, so it roams freely and `Box` reflects its points into the cube. It
climbs only one hill. So when a climb has converged, or noise hides its progress, the next starts
from the good founder that lies farthest from where earlier ones started and ended.
"""

from typing import Any

import numpy as np
from pydantic import Field

from optreward.core.arrays import Floats
from optreward.estimation.standings import Key, Standings
from optreward.searches.generations import MAX_POPULATION, Breeder, Evolving
from optreward.searches.genomes import Genome

SIGMA = 0.15
MAX_SD = 0.5  # wider than this, reflection makes every distribution uniform
CONVERGED = 1e-3
MAX_CONDITION = 1e6
GOOD_FOUNDERS = 8
CENTROIDS = 4  # the last so many of each climb join the closing race


class Cma(Evolving):
    method: str = "cma"
    population: int = Field(16, ge=4, le=MAX_POPULATION)

    def breeder(self, genome: Genome, founders: Floats, rng: np.random.Generator) -> Breeder:
        return _Climbs(self.population, genome, founders, rng)


class _Point(list[float]):
    """An individual, as DEAP takes it."""

    fitness: Key


class _Climbs:
    """The breeder of CMA-ES, which makes one climb after another."""

    def __init__(
        self, population: int, genome: Genome, genes: Floats, rng: np.random.Generator
    ) -> None:
        self.population = population
        self.genome = genome
        self.genes = genes
        self.rng = rng
        self.strategy: Any = None
        self.founders = genes[:0]
        self.best = genes[:0]
        self.climbs: list[list[Floats]] = []  # the centroids of each
        self.last_lifetimes = 0

    def learn(self, standings: Standings, lifetimes: int) -> None:
        self.best = self.genes[standings.by_promise()[:GOOD_FOUNDERS]]
        self.last_lifetimes = lifetimes
        keys = standings.breeding_keys()
        if len(set(keys)) == 1:
            self.restart()  # Nothing tells them apart, and following ties would shrink the search.
        elif self.strategy is None:
            self.founders = self.best
            self._set_out(self.founders[0])
        else:
            points = [_Point(row) for row in self.genes]
            for point, key in zip(points, keys, strict=True):
                point.fitness = key
            self.strategy.update(points)
            self.climbs[-1].append(self.strategy.centroid)
            widest = self.strategy.diagD.max()
            self.strategy.sigma = min(self.strategy.sigma, MAX_SD / widest)
            if self.strategy.sigma * widest < CONVERGED or self.strategy.cond > MAX_CONDITION:
                self.restart()

    def _set_out(self, start: Floats) -> None:
        from deap.cma import Strategy

        self.strategy = Strategy(start, SIGMA, lambda_=self.population)
        self.climbs.append([start])

    def restart(self) -> bool:
        if self.strategy is not None and len(self.climbs[-1]) > 1:
            ends = [centroid for climb in self.climbs for centroid in (climb[0], climb[-1])]
            visited = self.genome.repair(np.array(ends))
            distances = np.linalg.norm(self.founders[:, None] - visited, axis=2).min(axis=1)
            self._set_out(self.founders[distances.argmax()])
        return True

    def breed(self, lifetimes: int) -> Floats:
        strategy = self.strategy
        shape = (self.population, self.genes.shape[1])
        if strategy is None:
            self.genes = self.rng.random(shape)
        else:
            # `strategy.generate` draws from numpy's global generator, along eigenvectors that
            # differ between processors. The symmetric root of the covariance does not.
            steps = self.rng.standard_normal(shape) @ (strategy.BD @ strategy.B.T)
            self.genes = strategy.centroid + strategy.sigma * steps
        return self.genes

    def finalists(self) -> tuple[Floats, int]:
        centroids = [centroid for climb in self.climbs for centroid in climb[1:][-CENTROIDS:]]
        return np.vstack([*centroids, self.best]), self.last_lifetimes

    def lineage(self) -> None:
        return None
