"""Generations whose winner is then cut down, for as long as a smaller one scores no less."""

import numpy as np

from optreward.core.arrays import Floats
from optreward.estimation.standings import Standings
from optreward.searches.generations import Generations
from optreward.searches.interface import Scores
from optreward.searches.rounds import Play

TRIED = 16  # candidates in a round of cutting down


class Pruning(Generations):
    """The genes of its genome must be candidates as they are."""

    stream = "_Evolution"
    cuts = 12
    """The most rounds of cutting down."""
    cut: tuple[Floats, Standings] | None = None

    def play(self) -> Play[None]:
        yield from super().play()
        found = super().scores()
        self.lived = self.deal.next_start(self.lived + self.method.lifetimes)
        if len(found.ranking):
            yield from self.refine(found.candidates[found.ranking[:TRIED]])

    def refine(self, ranked: Floats) -> Play[None]:
        """Work on the first of the best few."""
        yield from self.cut_down(ranked, min(self.method.lifetimes, max(self.each, 24)))

    def room(self, each: int) -> int:
        """How many more candidates may live so many lifetimes."""
        raced = self.closing.spent if self.closing else 0
        return (self.left - raced) // each

    def rank(self, rows: Floats, each: int) -> Play[Standings]:
        """Score and rank candidates on the first lifetimes after those `lived`."""
        results = yield from self.score(rows, range(self.lived, self.lived + each))
        return self.deal.rank(results, self.lived)

    def cut_down(self, ranked: Floats, each: int) -> Play[None]:
        if self.room(each) < 2:
            return
        winner = ranked[0]
        tried = set()
        standings = yield from self.rank(winner[None], each)
        (best,) = standings.keys()
        for _ in range(self.cuts):
            size = self.genome.size(winner)
            rivals = np.unique(np.vstack([ranked, self.genome.simpler(winner)]), axis=0)
            smaller = [row for row in self.rng.permutation(rivals) if self.genome.size(row) < size]
            untried = [row for row in smaller if row.tobytes() not in tried]
            rows = sorted(untried[: min(TRIED, self.room(each))], key=self.genome.size)
            if not rows:
                break
            tried |= {row.tobytes() for row in rows}
            standings = yield from self.rank(np.array(rows), each)
            keys = standings.keys()
            as_good = [at for at in sorted(standings.order()) if keys[at] >= best]
            if as_good:
                winner = rows[as_good[0]]
                best = keys[as_good[0]]
                self.cut = winner, standings.take(np.array(as_good[:1]))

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
