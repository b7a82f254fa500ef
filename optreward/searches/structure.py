"""A genetic algorithm on the structure of machines, and on what their edges pay."""

import random
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from pydantic import Field

from optreward.core.arrays import Floats
from optreward.core.errors import InputError
from optreward.core.settings import Share
from optreward.estimation.deals import Deal
from optreward.rewards.axes import Axis
from optreward.rewards.blueprint import Outline, edges_of, tidied
from optreward.rewards.machine_rows import EVOLVED
from optreward.rewards.machine_space import MachineSpace
from optreward.rewards.space import Space
from optreward.searches.genetic import Breeding
from optreward.searches.genomes import CROWDING, Genome, private_deap
from optreward.searches.interface import Search
from optreward.searches.mutations import Mutator, simplifications
from optreward.searches.pruning import Pruning


class Structure(Breeding):
    needs_machines = True

    method: str = "structure"
    states: int = Field(2, ge=0, le=100, description="The most states that a machine may gain.")
    reshaping: Share = Field(0.5, description="The chance that a child's structure changes.")

    def begin(self, space: Space, deal: Deal, allowance: int | None) -> Search:
        return Pruning(self, self.genome(space), deal, allowance)

    def genome(self, space: Space) -> Genome:
        assert isinstance(space, MachineSpace)
        return MachineGenome(self, space)

    def choices(self, space: Space) -> Mapping[str, list[Any]]:
        return space.choices


class MachineGenome:
    """Genes are whole candidates: the machines, the learner's settings, and `EVOLVED`."""

    def __init__(self, method: Structure, space: MachineSpace) -> None:
        has_ties = len(space.groups) < len(space.terms)
        if space.order or has_ties or any(ends != space.bounds[0] for ends in space.bounds):
            raise InputError(
                "search.method = 'structure' changes the edges, so they cannot be named. Remove "
                "reward.tie and reward.order, and give one reward.bounds for all."
            )
        assert space.blueprint
        self.method = method
        self.space = space
        self.blueprint = space.blueprint
        self.rng = random.Random()
        self.bounds = space.bounds[0]
        self.deap = private_deap(self.rng)
        mutate = self.deap.mutation.mutPolynomialBounded
        self.mutator = Mutator(
            self.blueprint,
            Axis(self.bounds[0], self.bounds[1], method.scale),
            self.rng,
            lambda gene: mutate([gene], eta=CROWDING, low=0.0, up=1.0, indpb=1.0)[0][0],
        )

    def starts(self) -> Floats:
        return np.zeros((0, 0))

    def founders(self, count: int, rng: np.random.Generator) -> Floats:
        self.rng.seed(int(rng.integers(2**63)))
        return np.array([self._founder(number) for number in range(count)])

    def operators(self, rng: np.random.Generator) -> SimpleNamespace:
        return self.deap

    def traits(self, genes: Floats) -> dict[str, Any]:
        columns = self.space.decode(genes)
        return {name: columns[name].astype(float) for name in ("states", "edges")}

    def repair(self, genes: Floats) -> Floats:
        return genes

    def candidates(self, genes: Floats) -> Floats:
        return genes

    def size(self, genes: Floats) -> int:
        return sum(
            len(outline) + len(edges_of(outline)) for outline in self.blueprint.outlines(genes)
        )

    def _founder(self, number: int) -> Floats:
        """The first is the machine given. The others have some pays drawn afresh, and changes."""
        low, high = self.bounds
        repaid = self.mutator.repaid
        share = self.rng.random()
        if number == 0:
            share = 0
        outlines = [
            repaid(outline, lambda pay: min(max(pay, low), high), 1)
            for outline in self.blueprint.founders
        ]
        outlines = [repaid(outline, self.mutator.any_pay, share) for outline in outlines]
        for _ in range(number % 3):
            self._reshape(outlines)
        return self._row(outlines, [self._setting(key) for key in self.space.choices])

    def child(self, parent: Floats, mate: Floats | None) -> tuple[Floats, None]:
        outlines = self.blueprint.outlines(parent)
        mutation = self.method.mutation
        if self.rng.random() < self.method.reshaping:
            self._reshape(outlines)
        else:
            outlines = [
                self.mutator.repaid(outline, self.mutator.near_pay, mutation)
                for outline in outlines
            ]
        settings = [
            self._setting(key) if self.rng.random() < mutation / 2 else value
            for key, value in zip(self.space.choices, self.space.settings(parent), strict=True)
        ]
        return self._row(outlines, settings), None

    def simpler(self, genes: Floats) -> Floats:
        outlines = self.blueprint.outlines(genes)
        settings = self.space.settings(genes).tolist()
        rows = [
            self._row([*outlines[:task], cut, *outlines[task + 1 :]], settings)
            for task, outline in enumerate(outlines)
            for cut in simplifications(outline)
        ]
        return np.array(rows)

    def _reshape(self, outlines: list[Outline]) -> None:
        task = self.rng.randrange(len(outlines))
        outlines[task] = self.mutator.reshaped(outlines[task], self.blueprint.rooms[task])

    def _setting(self, key: str) -> float:
        return self.rng.choice(self.space.encode(key, self.space.choices[key]))

    def _row(self, outlines: list[Outline], settings: list[float]) -> Floats:
        return np.append(self.blueprint.row(list(map(tidied, outlines))), [*settings, EVOLVED])
