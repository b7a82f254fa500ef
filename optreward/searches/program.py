"""Genetic programming: formulas evolve, and the winner is then tuned and cut down."""

import random
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote
from optreward.core.settings import Choices, Share
from optreward.estimation.deals import Deal
from optreward.formulas.hints import among
from optreward.formulas.trees import Tree
from optreward.formulas.vocabulary import Vocabulary
from optreward.rewards.formula_space import SIZE, FormulaSpace
from optreward.rewards.space import Space
from optreward.searches.generations import MAX_POPULATION
from optreward.searches.genetic import Breeding
from optreward.searches.interface import Search
from optreward.searches.tuning import Tuning
from optreward.searches.variation import FormulaVariation, smaller

ATTEMPTS = 20  # at a formula that fits, and pays unlike any before it
GENERATIONS = 40
FOUNDERS = 1024
OF_THE_GIVEN = 4  # one founder in so many is `reward.formula`, if there is one


class ProgramSearch(Breeding):
    needs_formulas = True
    unused: ClassVar = ("scale",)
    usual_generations = GENERATIONS
    usual_founders = FOUNDERS

    method: str = "program"
    population: int = Field(96, ge=4, le=MAX_POPULATION)
    generations: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description=f"By default, as many as the budget pays for, or {GENERATIONS} without one.",
        examples=[GENERATIONS],
    )
    founders: int | None = Field(
        None,
        ge=1,
        le=MAX_POPULATION,
        description=f"The size of the first generation. By default {FOUNDERS:,}.",
        examples=[FOUNDERS],
    )
    mutation: Share = Field(
        0.4, description="The chance that each number of a child moves, if its shape stays."
    )
    crossover: Share = Field(0.2, description="The chance that a child has two parents.")
    reshaping: Share = Field(0.55, description="The chance that another child's shape changes.")
    max_size: int = Field(
        31, ge=1, le=400, description="The most nodes of a formula: numbers, names and operations."
    )
    inputs: Choices[str] | None = Field(
        None,
        description="The names that formulas are built from. By default, all that there are.",
        examples=[["meal", "q", "age"]],
    )

    def leaves(self, vocabulary: Vocabulary) -> list[Tree]:
        known = vocabulary.readable()
        for name in self.inputs or ():
            if name not in known:
                lacking = vocabulary.lacking.get(name)
                mend = f"It is missing since {lacking}." if lacking else among(name, known)
                raise InputError(f"search.inputs: there is no input {quote(name)}. {mend}")
        return [known[name] for name in self.inputs or vocabulary.leaves()]

    def begin(self, space: Space, deal: Deal, allowance: int | None) -> Search:
        return Tuning(self, self.genome(space), deal, allowance)

    def genome(self, space: Space) -> "FormulaGenome":
        assert isinstance(space, FormulaSpace)
        return FormulaGenome(self, space)

    def choices(self, space: Space) -> Mapping[str, list[Any]]:
        return space.choices


class FormulaGenome:
    """Genes are whole candidates, which spell their formulas out."""

    def __init__(self, method: ProgramSearch, space: FormulaSpace) -> None:
        self.method = method
        self.space = space
        self.rng = random.Random()
        self.variation = FormulaVariation(space.formulas, self.rng)
        self.tried: set[bytes] = set()

    def tree(self, genes: Floats) -> Tree:
        return self.space.layout.tree(genes)

    def starts(self) -> Floats:
        return self.space.firsts

    def founders(self, count: int, rng: np.random.Generator) -> Floats:
        self.rng.seed(int(rng.integers(2**63)))
        plain = self.space.formulas.baseline
        rows = list(self.space.starts)
        self.tried.update(map(self._behaviour, rows))
        controls = [*self.space.controls, self.space.row(plain, self._settings(None))]
        rows += filter(self._try_if_new, controls)
        for number in range(len(rows), count):
            if self.space.reward.formula and number % OF_THE_GIVEN == 1:
                make = self._given
            else:
                make = self.variation.founder
            rows.append(self._new(make, self._settings(None), rows[-1]))
        return np.array(rows[:count])

    def _given(self) -> Tree:
        """`reward.formula` with constants from within their bounds. Without any, it may change."""
        space = self.space
        values = space.rewards([self.rng.uniform(*ends) for ends in space.bounds])[0]
        tree = space.formulas.searched.bound(dict(zip(space.terms, values, strict=True)))
        row = space.row(self.variation.simplified(tree), self._settings(None))
        return self.variation.reshaped(tree) if self._behaviour(row) in self.tried else tree

    def operators(self, rng: np.random.Generator) -> SimpleNamespace:
        return self.variation.deap

    def child(self, parent: Floats, mate: Floats | None) -> tuple[Floats, list[int] | None]:
        tree = self.tree(parent)
        method = self.method
        variation = self.variation
        settings = self._settings(self.space.settings(parent))
        if mate is not None and self.rng.random() < method.crossover:
            other = self.tree(mate)
            return self._new(lambda: variation.crossed(tree, other), settings, parent), []
        if self.rng.random() < method.reshaping:
            return self._new(lambda: variation.reshaped(tree), settings, parent), None
        return self._new(lambda: variation.moved(tree, method.mutation), settings, parent), None

    def _new(self, make: Callable[[], Tree], settings: Floats, otherwise: Floats) -> Floats:
        """An individual whose formula fits and is new, or after some attempts `otherwise`."""
        for _ in range(ATTEMPTS):
            tree = self.variation.simplified(make())
            if tree.size <= self.method.max_size:
                row = self.space.row(tree, settings)
                if self._try_if_new(row):
                    return row
        return otherwise

    def _try_if_new(self, row: Floats) -> bool:
        """Whether it pays unlike all before it that had its settings. It now counts as tried."""
        behaviour = self._behaviour(row)
        is_new = behaviour not in self.tried
        self.tried.add(behaviour)
        return is_new

    def _behaviour(self, row: Floats) -> bytes:
        pays = self.variation.probe.fingerprint(self.tree(row))
        return pays + self.space.settings(row).tobytes()

    def _settings(self, parents: Floats | None) -> Floats:
        """Learner settings: all drawn afresh, or a parent's with a few drawn afresh."""
        options = [self.space.encode(key, values) for key, values in self.space.choices.items()]
        drawn = np.array([self.rng.choice(values) for values in options], float)
        if parents is None:
            return drawn
        changes = [self.rng.random() < self.method.mutation / 2 for _ in drawn]
        return np.where(changes, drawn, parents)

    def traits(self, genes: Floats) -> dict[str, Any]:
        columns = self.space.decode(genes)
        return {SIZE: columns[SIZE].astype(float), "formula": columns["formula"]}

    def repair(self, genes: Floats) -> Floats:
        return genes

    def candidates(self, genes: Floats) -> Floats:
        return genes

    def size(self, genes: Floats) -> int:
        return self.tree(genes).size

    def like(self, genes: Floats, tree: Tree) -> Floats:
        tree = self.variation.simplified(tree)
        if tree.size > self.method.max_size:
            return genes
        return self.space.row(tree, self.space.settings(genes))

    def simpler(self, genes: Floats) -> Floats:
        cuts = {self.variation.probe.fingerprint(cut): cut for cut in smaller(self.tree(genes))}
        return np.array([self.like(genes, cut) for cut in cuts.values()]).reshape(-1, len(genes))
