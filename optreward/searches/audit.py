"""Checking the candidates that a search dropped before they had lived all their lifetimes.

No test can see a gain that has not happened yet. So each stretch of the winner's lifetimes is also
lived by another sample of the dropped, and the *suspects* that gain most on the winner there live
them all. While that finds a better winner, it is repeated on a larger scale.
"""

from collections.abc import Sequence

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import descending
from optreward.estimation.goals import Results, fitness_of
from optreward.estimation.standings import Standings
from optreward.searches.interface import Audit
from optreward.searches.ledger import Block, Ledger
from optreward.searches.rounds import MAX_HELD, Play, Rounds

AUDITED = 16  # of the dropped live each lifetime
AUDITED_SHARE = 1 / 320  # or this share of them, if that is more
STRETCHES = 64
SUSPECTS = 4
GROWTH = 4  # of the samples and the suspects, after an audit that changed the winner


class Audited(Rounds):
    """A search among a list of `candidates`, each of which may live `lifetimes` from `first` on.

    Here candidates are named by their rows, and lifetimes count from 0.
    """

    candidates: Floats
    standings: Standings

    def __init__(self, deal: Deal, allowance: int | None, first: int, lifetimes: int) -> None:
        super().__init__(deal, allowance)
        self.first = first
        self.lifetimes = lifetimes
        self.ledger = Ledger(self.result_type)
        self.audit = Audit()
        self.expected = 0
        """The lifetimes that it will have asked for in the end, as far as it knows."""

    @property
    def planned(self) -> int:
        return min(max(self.expected, self.spent), self.allowance)

    def ranking(self) -> Integers:
        """Those that lived longest first, by merit, and last all that break a limit."""
        order = self.standings.order()
        order = order[np.argsort(-self.standings.fitness.n[order], kind="stable")]
        return order[np.argsort(self.standings.breach()[order] > 0, kind="stable")]

    def shares(self, lifetimes: int) -> Floats:
        return self.deal.shares(range(self.first, self.first + lifetimes))

    def live(self, rows: Integers, lifetimes: Sequence[int]) -> Play[Results]:
        block = rows, np.asarray(lifetimes, np.int64)
        yield from self._fill([block])
        return self.ledger.look_up(*block)

    def _fill(self, blocks: Sequence[Block]) -> Play[None]:
        gaps = [gap for block in blocks for gap in self.ledger.missing(*block)]
        asked = [(self.candidates[rows], self.first + lifetimes) for rows, lifetimes in gaps]
        results = yield from self.score_together(asked)
        for gap, told in zip(gaps, results, strict=True):
            self.ledger.add(*gap, told)

    def check_the_dropped(self) -> Play[None]:
        scale = 1
        ranking = self.ranking()
        while len(ranking):
            winner = ranking[0]
            yield from self._audit(winner, ranking[1:], scale)
            ranking = self.ranking()
            if len(ranking) and ranking[0] == winner:
                break
            scale *= GROWTH

    def _audit(self, winner: int, others: Integers, scale: int) -> Play[None]:
        lived = self.standings.fitness.n
        lifetimes = self.lifetimes if 8 * self.lifetimes <= self.left else int(lived[winner])
        others = others[self.standings.breach()[others] == 0]
        dropped = self.rng.permutation(others[lived[others] < lifetimes])
        room = self.left // lifetimes - 1  # in candidates that live them all
        suspects = min(SUSPECTS * scale, max(1, room // 3))
        each = scale * max(AUDITED, int(len(dropped) * AUDITED_SHARE))
        each = min(each, len(dropped), room - suspects, max(AUDITED, MAX_HELD // lifetimes))
        self.audit = self.audit._replace(dropped=max(self.audit.dropped, len(dropped)))
        if each < 1:
            return
        self.expected = self.spent + (1 + each + suspects) * lifetimes
        ahead = yield from self._by_gain(winner, dropped, each, lifetimes)
        all_lived_all = each == len(dropped)
        rows = np.append(winner, ahead if all_lived_all else ahead[:suspects])
        results = yield from self.live(rows, range(lifetimes))
        standings = self.deal.rank(results, self.first)
        self.standings.put(rows, standings)
        order = standings.order()
        self.note_progress(standings.merit.mean[order])
        overturned = self.audit.overturned
        if 0 in order[1:]:
            overturned += 1
        self.audit = Audit(self.audit.dropped, max(self.audit.audited, len(ahead)), overturned)

    def _by_gain(self, winner: int, dropped: Integers, each: int, lifetimes: int) -> Play[Integers]:
        """Have `each` of the dropped live each lifetime. Those that gain most come first."""
        stretches = np.array_split(np.arange(lifetimes), min(lifetimes, STRETCHES))
        samples = np.resize(dropped, (len(stretches), each))
        blocks = list(zip(samples, stretches, strict=True))
        whole = np.arange(lifetimes)
        yield from self._fill([(np.array([winner]), whole), *blocks])
        (winners,) = fitness_of(self.ledger.look_up(np.array([winner]), whole))
        gains = np.zeros(len(self.candidates))
        shares = self.shares(lifetimes)
        for rows, stretch in blocks:
            fitness = fitness_of(self.ledger.look_up(rows, stretch))
            gains[rows] += ((fitness - winners[stretch]) * shares[stretch]).sum(axis=1)
            diverged = rows[np.isnan(fitness).any(axis=1)]
            self.standings.mark_diverged(diverged)
        audited = np.unique(samples)
        return audited[descending(gains[audited])]
