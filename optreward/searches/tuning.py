"""What follows the generations of formulas: cutting the winner down, and tuning its numbers.

Tuning is a plain evolution strategy on the logarithms of the numbers. Each round multiplies them by
random factors, and moves to the mean of the best quarter. The tuned formula replaces the winner
only if it then does better on fresh lifetimes.
"""

from typing import Protocol

import numpy as np

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.formulas.trees import NUMBER, Tree
from optreward.searches.generations import Evolving
from optreward.searches.genomes import Genome
from optreward.searches.interface import Scores
from optreward.searches.pruning import TRIED, Pruning
from optreward.searches.rounds import Play
from optreward.searches.variation import renumbered

SPREADS = 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.07, 0.05  # of the logarithms, round by round
SAMPLES = 32  # in a round
MAX_FRONT = 8

HELD = 0.3  # of an allowance, which the generations must leave
MOST_HELD = 160  # times `search.lifetimes`, which is enough for all that follows them
SHARES = 0.3, 0.35, 0.25, 0.1  # of that, for each step of `refine`


class GenomeOfTrees(Genome, Protocol):
    def tree(self, genes: Floats) -> Tree:
        """An individual's formula."""

    def like(self, genes: Floats, tree: Tree) -> Floats:
        """The same learner with another formula, if that fits."""


class Tuning(Pruning):
    stream = "Program"
    cuts = 24
    genome: GenomeOfTrees
    smaller: tuple[tuple[Floats, float], ...] = ()
    """What is left as the winner is cut down to nothing, each with its merit."""

    def __init__(
        self, method: Evolving, genome: GenomeOfTrees, deal: Deal, allowance: int | None
    ) -> None:
        self.held = min(int((allowance or 0) * HELD), MOST_HELD * method.lifetimes)
        if allowance is not None:
            allowance -= self.held
        super().__init__(method, genome, deal, allowance)

    def refine(self, ranked: Floats) -> Play[None]:
        steps = self.cut_down, self._tune, self.cut_down, self._cut_to_nothing
        for step, share in zip(steps, SHARES, strict=True):
            self.allowance += int(self.held * share)
            each = min(self.method.lifetimes, max(self.each, self.room(4 * TRIED)))
            if self.cut is not None:
                winner, _ = self.cut
                ranked = winner[None]
            yield from step(ranked, each)
            self._move_on()

    def _move_on(self) -> None:
        self.lived = self.deal.next_start(self.lived + self.method.lifetimes)

    def _tune(self, ranked: Floats, most: int) -> Play[None]:
        winner = ranked[0]
        tree = self.genome.tree(winner)
        centre = np.zeros(sum(node.operation == NUMBER for node in tree.nodes()))
        if not len(centre):
            return

        def scaled(logarithms: Floats) -> Floats:
            factors = iter(np.exp(logarithms).tolist())
            return self.genome.like(winner, renumbered(tree, lambda value: value * next(factors)))

        samples = min(SAMPLES, max(SAMPLES // 4, self.room(self.each) // (len(SPREADS) + 1)))
        for spread in SPREADS:
            if self.room(1) < samples * self.each + 2 * most:
                break
            drawn = centre + spread * self.rng.standard_normal((samples, len(centre)))
            standings = yield from self.rank(np.array(list(map(scaled, drawn))), self.each)
            best = standings.order()[: samples // 4]
            if len(best):
                centre = drawn[best].mean(axis=0)
            self._move_on()
        if centre.any():
            tuned = scaled(centre)
            both = yield from self.rank(np.array([winner, tuned]), most)
            before, after = both.keys()
            if after > before:
                self.cut = tuned, both.take(np.array([1]))

    def _cut_to_nothing(self, ranked: Floats, most: int) -> Play[None]:
        """Make the least harmful cut each time, to learn how well small formulas can do."""
        left = ranked[0]
        while room := min(2 * TRIED, self.room(self.each)):
            size = self.genome.size(left)
            cuts = self.rng.permutation(self.genome.simpler(left))
            rows = np.array([row for row in cuts if self.genome.size(row) < size][:room])
            if not len(rows):
                break
            standings = yield from self.rank(rows, self.each)
            order = standings.order()
            if not len(order):
                break
            left = rows[order[0]]
            self.smaller += ((left, float(standings.merit.mean[order[0]])),)

    def scores(self) -> Scores:
        found = super().scores()
        if not len(found.ranking):
            return found
        winner = found.candidates[found.ranking[0]]
        merits = found.standings.merit.mean
        tried = [(found.candidates[row], merits[row]) for row in found.ranking]
        tried += self.smaller
        sized = [(self.genome.size(genes), merit, genes) for genes, merit in tried]
        sized.sort(key=lambda each: (each[0], -each[1]))
        winners_size = self.genome.size(winner)
        front = []
        record = -np.inf
        for size, merit, genes in sized:
            if size < winners_size and merit > record:
                front.append(genes)
                record = merit
        front.append(winner)
        kept = np.unique(np.linspace(0, len(front) - 1, MAX_FRONT).round().astype(int))
        return found._replace(by_size=np.array(front)[kept])
