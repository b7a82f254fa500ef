"""What the searches between bounds share: generations under noise, and a race at the end.

The first generation is a wide random sample. Each generation lives new lifetimes, the same for
all its members, so no score is ever used twice. When noise explains half of the spread within a
generation, the next gets twice the lifetimes.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Protocol

import numpy as np
from pydantic import Field

from optreward.core.arrays import Floats
from optreward.core.guesses import Guess
from optreward.estimation.deals import Deal
from optreward.estimation.goals import fitness_of
from optreward.estimation.standings import Standings
from optreward.rewards.box import Box
from optreward.rewards.space import Space
from optreward.searches.bounded import Bounded
from optreward.searches.genomes import BoxGenome, Genome
from optreward.searches.interface import Outline, Scores, Search, warn_of_unmet_starts
from optreward.searches.margins import first_round
from optreward.searches.race import Race
from optreward.searches.rounds import UNLIMITED, Play, Rounds, noise, round_size

GENERATIONS = 24  # without a budget
FOUNDERS = 128
RECALLED = 32  # founders that join the closing race
MAX_POPULATION = 100_000
NOISE = 1.3  # the factor by which it usually raises a search's lifetimes


class Breeder(Protocol):
    """Proposes genes [candidate, gene]. It starts from the first generation."""

    def learn(self, standings: Standings, lifetimes: int) -> None:
        """Take how the latest generation did, over so many lifetimes."""

    def breed(self, lifetimes: int) -> Floats:
        """The next generation, which will live so many lifetimes."""

    def restart(self) -> bool:
        """Progress is lost in noise. Set out afresh, if that is this method's way."""

    def finalists(self) -> tuple[Floats, int]:
        """Genes for the closing race, and the most lifetimes that one of them has had."""

    def lineage(self) -> Mapping[str, Any] | None: ...


class Evolving(Bounded):
    usual_generations: ClassVar[int] = GENERATIONS
    usual_founders: ClassVar[int] = FOUNDERS

    population: int = Field(
        32, ge=4, le=MAX_POPULATION, description="How many candidates a generation has."
    )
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
        description=f"The size of the first generation, if larger than the others. By default "
        f"{FOUNDERS}.",
        examples=[FOUNDERS],
    )

    def genome(self, space: Space) -> Genome:
        return BoxGenome(Box(space, self.scale))

    def breeder(self, genome: Genome, founders: Floats, rng: np.random.Generator) -> Breeder:
        raise NotImplementedError

    def begin(self, space: Space, deal: Deal, allowance: int | None) -> Search:
        return Generations(self, self.genome(space), deal, allowance)


def _mostly_noise(fitness: Floats, means: Floats) -> bool:
    if min(fitness.shape) < 2:
        return False
    return bool(2 * noise(fitness) ** 2 / fitness.shape[1] > means.var(ddof=1))


class Generations(Rounds):
    stream = "Generations"

    def __init__(self, method: Evolving, genome: Genome, deal: Deal, allowance: int | None) -> None:
        super().__init__(deal, allowance)
        self.method = method
        self.genome = genome
        self.limit = method.generations or (UNLIMITED if allowance else method.usual_generations)
        self.starts = len(genome.starts())
        self.founders = max(method.founders or method.usual_founders, self.starts)
        self.most = max(1, method.lifetimes // 3)
        self.each = min(round_size(deal), self.most)
        """The lifetimes of each candidate of the next generation."""
        self.reserve = min(self.allowance // 5, 16 * method.lifetimes)
        """The lifetimes that are kept for the closing race."""
        self.lived = 0
        """The number of the first lifetime that is still unused."""
        self.history: list[tuple[Floats, Standings]] = []
        self.closing: Race | None = None

    @property
    def planned(self) -> int:
        if self.closing:
            return self.spent + self.closing.planned
        ahead = (self.limit - len(self.history)) * self.method.population
        if not self.history:
            ahead += self.founders
        rest = ahead * self.each + self.reserve
        return min(self.spent + rest, self.allowance)

    @property
    def outline(self) -> Outline:
        """Noise may double the lifetimes of each generation, again and again."""
        population = self.method.population
        rows = (
            self.founders + min(self.limit, self.planned // (population * self.each)) * population
        )
        closing = self.reserve + (RECALLED + self.starts) * self.method.lifetimes
        lifetimes = Guess(NOISE * self.planned, self.planned / 2, rows * self.most + closing)
        likely = min(lifetimes.likely, lifetimes.high)
        lifetimes = replace(lifetimes, likely=likely).at_most(self.allowance)
        return Outline(lifetimes, population * self.each, rows)

    def play(self) -> Play[None]:
        self.each = max(1, min(self.each, self.left // 16))
        fewest = self.each
        wanted = max(self.founders, self.method.population)
        founders = max(1, min(wanted, (self.left - self.reserve) // self.each))
        genes = self.genome.founders(founders, self.rng)
        warn_of_unmet_starts(founders, len(self.genome.space.starts), "search.budget")
        self.breeder = self.method.breeder(self.genome, genes, self.rng)
        while True:
            is_noisy = yield from self._live(genes)
            if is_noisy:
                self._answer_noise(fewest)
            cost = self.method.population * self.each
            if len(self.history) == self.limit or cost > self.left - self.reserve:
                break
            genes = self.breeder.breed(self.each)

        genes, had = self.breeder.finalists()
        if len(genes) and self.left and had < self.method.lifetimes:
            self.closing = self._closing_race(genes, had)
            yield from self.closing.play()
        self.limit = len(self.history)
        self.reserve = 0

    def _live(self, genes: Floats) -> Play[bool]:
        """Score one generation. Gives whether noise explains most of its spread."""
        first = self.lived
        candidates = self.genome.candidates(genes)
        results = yield from self.score(candidates, range(first, first + self.each))
        standings = self.deal.rank(results, first)
        self.history.append((candidates, standings))
        self.breeder.learn(standings, self.each)
        sound = standings.order()
        merits = standings.merit.mean[sound]
        self.note_progress(merits)
        size = round_size(self.deal)
        self.lived = self.deal.next_start(first + math.ceil(self.each / size) * size)
        return len(self.history) > 1 and _mostly_noise(fitness_of(results)[sound], merits)

    def _answer_noise(self, fewest: int) -> None:
        """Double the lifetimes once. After that, a breeder that can set out afresh does so."""
        may_double = 2 * self.each <= self.most
        if (self.each > fewest or not may_double) and self.breeder.restart():
            self.each = fewest
        elif may_double:
            self.each *= 2

    def _closing_race(self, genes: Floats, had: int) -> Race:
        """Generations live too few lifetimes to meet rare gains, so some founders come back.

        So do the starts and the controls, of which one unlucky generation must not lose the best.
        """
        most = self.method.lifetimes
        lifetimes = max(most - had, min(most, self.deal.round))
        founders, standings = self.history[0]
        room = self.left // 8 // first_round(self.deal, lifetimes)
        recalled = self.rng.permutation(founders[standings.order()])[: min(RECALLED, room)]
        given = founders[[row for row in standings.order() if row < self.starts]]
        leaders = self.genome.candidates(genes)
        queue = np.vstack([leaders[:1], given, leaders[1:], recalled])
        # A race that cannot afford them all would take a random sample.
        firsts = np.sort(np.unique(queue, axis=0, return_index=True)[1])
        candidates = np.unique(queue[firsts[: max(2, self.left // 2)]], axis=0)
        return Race(candidates, lifetimes, self.deal, self.left, first=self.lived)

    def scores(self) -> Scores:
        """Each candidate once, with its latest score. The closing race's rank first."""
        raced = self.closing.scores() if self.closing else None
        latest_first = self.history[::-1]
        if raced:
            latest_first.insert(0, (raced.candidates, raced.standings))
        candidates = np.vstack([rows for rows, _ in latest_first])
        joined = Standings.join([standings for _, standings in latest_first])
        _, rows, same = np.unique(candidates, axis=0, return_index=True, return_inverse=True)
        diverged = rows[same[np.isnan(joined.fitness.mean)]]
        joined.mark_diverged(diverged)
        rows.sort()
        candidates = candidates[rows]
        joined = joined.take(rows)
        ranking = joined.order()
        progress = list(self.progress)
        if raced:
            ahead = raced.ranking[np.isin(raced.ranking, ranking)]
            ranking = np.append(ahead, ranking[ranking >= len(raced.candidates)])
            progress += [(self.spent + spent, mean) for spent, mean in raced.progress]
        audit = raced.audit if raced else None
        return Scores(candidates, joined, ranking, progress, self.breeder.lineage(), audit=audit)
