"""What an evolving search needs to know of what it breeds: boxes, machines or formulas."""

import importlib.util
import random
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from optreward.core.arrays import Floats
from optreward.rewards.box import Box
from optreward.rewards.space import Space

CROWDING = 10.0  # of polynomial mutation: a gene moves by about 1 / (CROWDING + 2) of its range


class Genome(Protocol):
    """Genes are rows of numbers, [individual, gene]."""

    @property
    def space(self) -> Space: ...

    def founders(self, count: int, rng: np.random.Generator) -> Floats: ...

    def starts(self) -> Floats:
        """The genes of the space's starts and controls. The founders begin with them."""

    def operators(self, rng: np.random.Generator) -> SimpleNamespace:
        """DEAP's operators, by which the founders' descendants are selected and varied."""

    def child(self, parent: Floats, mate: Floats | None) -> tuple[Floats, list[int] | None]:
        """A child's genes, and the places of those that it has from the mate, if it was crossed."""

    def repair(self, genes: Floats) -> Floats:
        """The nearest genes that are allowed."""

    def candidates(self, genes: Floats) -> Floats: ...

    def traits(self, genes: Floats) -> dict[str, Any]:
        """The lineage's columns."""

    def size(self, genes: Floats) -> int:
        """The size of one individual. Of two that score alike, the smaller wins."""

    def simpler(self, genes: Floats) -> Floats:
        """The individuals that are one cut smaller than this one."""


def private_deap(rng: random.Random, *more: str) -> SimpleNamespace:
    """DEAP's operators, drawing from `rng`.

    They draw from the global `random`, and saving and restoring that would not keep other threads
    out. So their modules are loaded again, and these copies are given `rng` in its place.
    """
    modules = {}
    for path in ("tools.selection", "tools.crossover", "tools.mutation", *more):
        spec: Any = importlib.util.find_spec(f"deap.{path}")
        name = path.rpartition(".")[2]
        modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(modules[name])
        modules[name].random = rng  # type: ignore[attr-defined]
    return SimpleNamespace(rng=rng, **modules)


class BoxGenome:
    """A gene for each number of a candidate that can vary."""

    def __init__(self, box: Box, crossover: float = 0, mutation: float = 0) -> None:
        self.box = box
        self.crossover = crossover
        self.mutation = mutation
        self.space = box.space
        self.repair = box.repair
        self.candidates = box.candidates
        self.starts = box.starts

    def founders(self, count: int, rng: np.random.Generator) -> Floats:
        drawn = self.repair(rng.random((count, len(self.box.names))))
        return np.vstack([self.starts(), drawn])[:count]

    def operators(self, rng: np.random.Generator) -> SimpleNamespace:
        self.deap = private_deap(random.Random(int(rng.integers(2**63))))
        return self.deap

    def child(self, parent: Floats, mate: Floats | None) -> tuple[Floats, list[int] | None]:
        genes = parent.copy()
        taken = None
        if mate is not None and self.deap.rng.random() < self.crossover:
            flags, _ = self.deap.crossover.cxUniform([0] * len(genes), [1] * len(genes), 0.5)
            taken = np.flatnonzero(flags).tolist()
            genes[taken] = mate[taken]
        mutate = self.deap.mutation.mutPolynomialBounded
        (mutated,) = mutate(genes.tolist(), eta=CROWDING, low=0.0, up=1.0, indpb=self.mutation)
        return np.array(mutated), taken

    def traits(self, genes: Floats) -> dict[str, Any]:
        values = self.box.space.decode(self.candidates(genes))
        return {name: values[name] for name in self.box.names}

    def size(self, genes: Floats) -> int:
        return 0

    def simpler(self, genes: Floats) -> Floats:
        return np.zeros((0, len(genes)))
