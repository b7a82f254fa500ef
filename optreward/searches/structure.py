"""A genetic algorithm on the structure of machines, and on what their edges pay.

Of two machines with the same score, the smaller wins. After the closing race, the winner is cut
down for as long as a smaller machine scores no less on the same lifetimes.
"""

import random
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from optreward.core.dealing import Deal
from optreward.core.errors import InputError
from optreward.core.estimates import Floats, Standings
from optreward.core.settings import Share
from optreward.rewards.axes import Axis
from optreward.rewards.blueprint import Sketch, edges_of, tidied
from optreward.rewards.machine_space import EVOLVED, MachineSpace
from optreward.rewards.space import Space
from optreward.searches.generations import Breeder, Generations
from optreward.searches.genetic import CROWDING, Breeding, Individual, Population, operators
from optreward.searches.interface import Scores, Search
from optreward.searches.mutations import Mutator, simplifications
from optreward.searches.rounds import Play

CUTS, TRIED = 12, 16  # rounds of cutting down, and machines in each


class Structure(Breeding):
    needs_machines = True

    method: str = "structure"
    states: int = Field(2, ge=0, le=100, description="The most states that a machine may gain.")
    reshaping: Share = Field(0.5, description="The chance that a child's structure changes.")

    def start(self, space: Space, deal: Deal, allowance: int | None) -> Search:
        assert isinstance(space, MachineSpace)
        genes: Any = _Genes(self, space)  # It stands in for a box.
        return _Evolution(self, genes, deal, allowance)

    def breeder(self, box: Any, founders: Floats, luck: np.random.Generator) -> Breeder:
        return _Machines(self, box, founders, box.luck)

    def choices(self, space: Space) -> Mapping[str, list[Any]]:
        return space.choices


class _Genes:
    """Genes are whole candidates: the machines, the learner's settings, and `EVOLVED`."""

    def __init__(self, method: Structure, space: MachineSpace) -> None:
        if (
            space.order
            or len(space.groups) < len(space.terms)
            or space.bounds[1:] != space.bounds[:-1]
        ):
            raise InputError(
                "search.method = 'structure' changes the edges, so they cannot be named. Remove "
                "reward.tie and reward.order, and give one reward.bounds for all."
            )
        assert space.blueprint
        self.method, self.space, self.blueprint = method, space, space.blueprint
        self.luck, self.bounds = random.Random(), space.bounds[0]
        mutate = operators(self.luck).mutPolynomialBounded
        self.mutator = Mutator(
            self.blueprint,
            Axis(self.bounds[0], self.bounds[1], method.scale),
            self.luck,
            lambda gene: mutate([gene], CROWDING, 0.0, 1.0, 1.0)[0][0],
        )

    def repair(self, genes: Floats) -> Floats:
        return genes

    def candidates(self, genes: Floats) -> Floats:
        return genes

    def size(self, genes: Any) -> int:
        return sum(
            len(own) + len(edges_of(own)) for own in self.blueprint.sketches(np.array(genes))
        )

    def founder(self, number: int) -> Floats:
        """The first is the machine given. The others have some pays drawn afresh, and changes."""
        low, high = self.bounds
        repaid, share = self.mutator.repaid, self.luck.random() * (number > 0)
        sketches = [
            repaid(own, lambda x: min(max(x, low), high), 1) for own in self.blueprint.founders
        ]
        sketches = [repaid(own, self.mutator.any_pay, share) for own in sketches]
        for _ in range(number % 3):
            self._reshape(sketches)
        return self._row(sketches, [self._setting(key) for key in self.space.choices])

    def child(self, parent: Floats) -> Floats:
        sketches, mutation = self.blueprint.sketches(parent), self.method.mutation
        if self.luck.random() < self.method.reshaping:
            self._reshape(sketches)
        else:
            sketches = [
                self.mutator.repaid(own, self.mutator.near_pay, mutation) for own in sketches
            ]
        settings = [
            self._setting(key) if self.luck.random() < mutation / 2 else value
            for key, value in zip(self.space.choices, parent[self.blueprint.size :], strict=False)
        ]
        return self._row(sketches, settings)

    def simpler(self, genes: Floats) -> Floats:
        sketches, settings = (
            self.blueprint.sketches(genes),
            genes[self.blueprint.size : -1].tolist(),
        )
        rows = [
            self._row([*sketches[:task], cut, *sketches[task + 1 :]], settings)
            for task, sketch in enumerate(sketches)
            for cut in simplifications(sketch)
        ]
        return np.array(rows)

    def _reshape(self, sketches: list[Sketch]) -> None:
        task = self.luck.randrange(len(sketches))
        sketches[task] = self.mutator.reshaped(sketches[task], self.blueprint.rooms[task])

    def _setting(self, key: str) -> float:
        return self.luck.choice(self.space.encode(key, self.space.choices[key]))

    def _row(self, sketches: list[Sketch], settings: list[float]) -> Floats:
        return np.append(self.blueprint.row(list(map(tidied, sketches))), [*settings, EVOLVED])


class _Machines(Population):
    def learn(self, standings: Standings, lifetimes: int) -> None:
        super().learn(standings, lifetimes)
        for individual in self.living:
            individual.size = self.box.size(individual.genes)

    def vary(self, child: Individual, mate: Individual | None) -> None:
        child.genes = self.box.child(np.array(child.genes))

    def traits(self, genes: Floats) -> dict[str, Any]:
        columns = self.box.space.decode(genes)
        return {name: columns[name].astype(float) for name in ("states", "edges")}


class _Evolution(Generations):
    box: Any
    cut: tuple[Floats, Standings] | None = None

    def founders(self, count: int) -> Floats:
        self.box.luck.seed(int(self.luck.integers(2**63)))
        return np.array([self.box.founder(number) for number in range(count)])

    def play(self) -> Play[None]:
        yield from super().play()
        found = super().scores()
        raced = self.closing.spent if self.closing else 0
        each, first = (
            min(self.method.lifetimes, max(self.each, 24)),
            self.deal.next_start(self.lived + self.method.lifetimes),
        )
        ranked = found.candidates[found.ranking[:TRIED]]
        if not len(ranked) or self.left - raced < 2 * each:
            return
        winner, lifetimes, tried = ranked[0], range(first, first + each), set()
        (best,) = self.deal.rank((yield from self.score(winner[None], lifetimes)), first).merit.mean
        for _ in range(CUTS):
            size, rivals = (
                self.box.size(winner),
                np.unique(np.vstack([ranked, self.box.simpler(winner)]), axis=0),
            )
            smaller = [row for row in self.luck.permutation(rivals) if self.box.size(row) < size]
            room = min(TRIED, (self.left - raced) // each)
            rows = sorted(
                [row for row in smaller if row.tobytes() not in tried][:room], key=self.box.size
            )
            if not rows:
                break
            tried |= {row.tobytes() for row in rows}
            standings = self.deal.rank((yield from self.score(np.array(rows), lifetimes)), first)
            for at in np.flatnonzero(standings.merit.mean >= best)[:1]:
                winner, best = rows[at], standings.merit.mean[at]
                self.cut = winner, standings.take(np.array([at]))

    def scores(self) -> Scores:
        found = super().scores()
        if self.cut is None:
            return found
        winner, standings = self.cut
        others = np.flatnonzero((found.candidates != winner).any(axis=1))
        ranking = 1 + others.searchsorted(found.ranking[np.isin(found.ranking, others)])
        return found._replace(
            candidates=np.vstack([winner, found.candidates[others]]),
            standings=Standings.join([standings, found.standings.take(others)]),
            ranking=np.append(0, ranking),
        )
