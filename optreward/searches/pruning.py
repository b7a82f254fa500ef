"""Generations whose winner is then cut down, for as long as a smaller one scores no less."""

import numpy as np

from optreward.core.estimates import Floats, Standings
from optreward.searches.generations import Generations
from optreward.searches.interface import Scores
from optreward.searches.rounds import Play

CUTS, TRIED = 12, 16  # rounds of cutting down, and candidates in each


class Pruning(Generations):
    """The genes of its genome must be candidates as they are."""

    stream = "_Evolution"
    cut: tuple[Floats, Standings] | None = None

    def play(self) -> Play[None]:
        yield from super().play()
        found = super().scores()
        raced = self.closing.spent if self.closing else 0
        each = min(self.method.lifetimes, max(self.each, 24))
        first = self.deal.next_start(self.lived + self.method.lifetimes)
        ranked = found.candidates[found.ranking[:TRIED]]
        if not len(ranked) or self.left - raced < 2 * each:
            return
        winner, lifetimes, tried = ranked[0], range(first, first + each), set()
        (best,) = self.deal.rank((yield from self.score(winner[None], lifetimes)), first).merit.mean
        for _ in range(CUTS):
            size = self.genome.size(winner)
            rivals = np.unique(np.vstack([ranked, self.genome.simpler(winner)]), axis=0)
            smaller = [row for row in self.luck.permutation(rivals) if self.genome.size(row) < size]
            room = min(TRIED, (self.left - raced) // each)
            rows = sorted(
                [row for row in smaller if row.tobytes() not in tried][:room], key=self.genome.size
            )
            if not rows:
                break
            tried |= {row.tobytes() for row in rows}
            standings = self.deal.rank((yield from self.score(np.array(rows), lifetimes)), first)
            if (as_good := standings.merit.mean >= best).any():
                at = as_good.argmax()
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
