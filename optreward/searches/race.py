"""A race: candidates live the same lifetimes, and drop out once they are shown to be worse.

With w each lifetime's weight in the mean, a candidate x is dropped when it trails a reference by

    sum(w * (reference - x)) > z * noise * sqrt(2 * sum(w^2))

where `noise` is the sd of one lifetime among the best few, once the luck that they share is
taken out, and z is the normal quantile for `risk`.

The first round is a *screen*. A sample of candidates lives all of it, which shows the lifetimes
that separate candidates most, and the rest live those first. The left side sums only what a
candidate has lived, so it goes only if matching the reference from then on could not save it.
The reference is the mean of the best few, which are taken to the end of the round as they
appear. In later rounds the lifetimes double, and the reference is the leader.

Other merits than the mean do not add up over lifetimes. They get no screen, and a candidate is
dropped when its interval lies below the leader's.
"""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from optreward.core.estimates import Deal, Estimates, Floats, Integers, Standings, descending
from optreward.searches.interface import Method, Scores, Search
from optreward.searches.rounds import Play, Rounds, noise, round_size

SAMPLE = 64
BEST_FEW = 8
MAX_HELD = 1 << 22  # candidates x lifetimes in a round, which bounds memory where all tie
RISK = 0.01


class Race(Rounds):
    def __init__(
        self,
        candidates: Floats,
        lifetimes: int,
        deal: Deal,
        allowance: int | None,
        risk: float = RISK,
        first: int = 0,
    ) -> None:
        super().__init__(deal, allowance)
        self.first, self.risk, self.z = first, risk, NormalDist().inv_cdf(1 - risk)
        size = max(1, min(round_size(deal), lifetimes, self.allowance // min(len(candidates), 32)))
        self.rounds = [size]
        while self.rounds[-1] < lifetimes:
            self.rounds.append(min(2 * self.rounds[-1], lifetimes))
        self.screened = len(candidates) * size > min(2 * SAMPLE * size, self.allowance)
        room = max(1, self.allowance // 2)
        self.offered = len(candidates)
        if not deal.averages:
            self.screened, room = False, min(max(1, room // size), MAX_HELD // size)
        if (self.screened or not deal.averages) and len(candidates) > room:
            candidates = candidates[np.sort(self.luck.choice(len(candidates), room, replace=False))]
            self.screened &= room > 1
        self.candidates = candidates
        other = None if deal.averages else Estimates.unknown(len(candidates))
        self.standings = Standings(Estimates.unknown(len(candidates)), other)
        self._expected = len(candidates) * min(lifetimes, 4 if self.screened else size)

    @property
    def planned(self) -> int:
        return min(max(self._expected, self.spent), self.allowance)

    def play(self) -> Play[None]:
        if self.screened:
            alive, fitness = yield from self._screen()
        else:
            alive = np.arange(len(self.candidates))
            fitness = yield from self._live(alive, range(self.rounds[0]))
        for done, size in enumerate(self.rounds, 1):
            standings = self.deal.rank(fitness, self.first)
            self.standings.put(alive, standings)
            order = standings.order()
            alive, fitness, merits = alive[order], fitness[order], standings.merit.mean[order]
            self.progress += [(self.spent, merit) for merit in merits[:1]]
            if done == len(self.rounds) or len(alive) < 2:
                break
            more = range(size, self.rounds[done])
            close = self._close(fitness, merits)
            alive, fitness = alive[close], fitness[close]
            staying = self._affordable(len(alive), len(more), len(self.rounds) - done)
            staying = min(staying, max(2, MAX_HELD // more.stop))
            if staying < 2:
                break
            alive, fitness = alive[:staying], fitness[:staying]
            self._expected = self.spent + staying * min(3 * len(more), self.rounds[-1] - size)
            fitness = np.hstack([fitness, (yield from self._live(alive, more))])
        self._expected = 0

    def _live(self, rows: Integers, lifetimes: Any) -> Play[Floats]:
        return self.score(self.candidates[rows], [self.first + each for each in lifetimes])

    def _close(self, fitness: Floats, merits: Floats) -> NDArray[np.bool_]:
        """Those not shown to be behind the first."""
        if self.deal.averages:
            return np.asarray(merits[0] - merits <= self._margin(_best_few(fitness)))
        found = self.deal.rank(fitness, self.first, 1 - self.risk).merit  # Half at each end.
        return np.asarray(~(found.high < found.low[0]))

    def _margin(self, best: Floats) -> float:
        shares = self.deal.shares(range(self.first, self.first + best.shape[1]))
        return float(self.z * noise(best) * np.sqrt(2 * (shares**2).sum()))

    def _affordable(self, wanted: int, each: int, rounds: int) -> int:
        """How many candidates may live `each` more lifetimes, with so many rounds to pay for."""
        fair = max(2, 2 * self.left // (rounds + 1) // each)
        return min(wanted, fair, self.left // each)

    def _screen(self) -> Play[tuple[Integers, Floats]]:
        """The candidates that last the first round, and their fitness in it."""
        size, count = self.rounds[0], len(self.candidates)
        shares = self.deal.shares(range(self.first, self.first + size))
        sample = min(SAMPLE, count, max(1, self.left // 8 // size))
        rows = np.sort(self.luck.choice(count, sample, replace=False))
        whole = yield from self._live(rows, range(size))
        self._note_leader(whole, shares)
        alive = np.setdiff1d(np.arange(count), rows)
        lived: list[int] = []
        fitness = np.zeros((len(alive), 0))
        stops = sorted({min(stop, size) for stop in (1, 2, 3, 5, 8, 12, size)})
        for done, stop in enumerate(stops, 1):
            telling = np.nan_to_num(whole).std(axis=0) * shares
            unlived = [each for each in descending(telling).tolist() if each not in lived]
            more = sorted(unlived[: stop - len(lived)])
            fitness = np.hstack([fitness, (yield from self._live(alive, more))])
            lived += more
            so_far = (fitness * shares[lived]).sum(axis=1)
            self.standings.fitness.n[alive] = stop
            self.standings.fitness.mean[alive] = _predict(so_far, whole, shares, lived)

            order, rest = descending(so_far), sorted(set(range(size)) - set(lived))
            few = len(order) if not rest else min(BEST_FEW, self.left // 4 // len(rest))
            ahead, order = np.split(order, [few])
            finished = np.empty((len(ahead), size))
            finished[:, lived] = fitness[ahead]
            finished[:, rest] = yield from self._live(alive[ahead], rest)
            rows, whole = np.append(rows, alive[ahead]), np.vstack([whole, finished])
            if not rest:
                break

            best = _best_few(whole[self._note_leader(whole, shares)])
            if len(best):
                reference = (best.mean(axis=0) * shares)[lived].sum()
                order = order[reference - so_far[order] <= self._margin(best)]
            later = len(stops) + len(self.rounds) - 1 - done
            staying = self._affordable(len(order), stops[done] - stop, later)
            order = order[: min(staying, MAX_HELD // stops[done])]
            alive, fitness = alive[order], fitness[order]
            self._expected = self.spent + len(alive) * 4 + BEST_FEW * self.rounds[-1]
        return rows, whole

    def _note_leader(self, fitness: Floats, shares: Floats) -> Integers:
        means = (fitness * shares).sum(axis=1)
        order = descending(means)
        self.progress += [(self.spent, mean) for mean in means[order[:1]]]
        return order

    def scores(self) -> Scores:
        order = self.standings.order()
        ranking = order[np.argsort(-self.standings.fitness.n[order], kind="stable")]
        skipped = self.offered - len(self.candidates)
        return Scores(self.candidates, self.standings, ranking, self.progress, skipped=skipped)


def _best_few(fitness: Floats) -> Floats:
    """The first few different rows. Rewards under which agents act alike would hide the noise."""
    return fitness[np.sort(np.unique(fitness, axis=0, return_index=True)[1])[:BEST_FEW]]


def _predict(so_far: Floats, whole: Floats, shares: Floats, lived: list[int]) -> Floats:
    """Means over the whole round, from a line fitted to the candidates that lived all of it."""
    known = whole[~np.isnan(whole).any(axis=1)] * shares
    part, total = known[:, lived].sum(axis=1), known.sum(axis=1)
    if len(np.unique(part)) < 2:
        return np.asarray(so_far / shares[lived].sum())
    slope = ((part - part.mean()) * (total - total.mean())).mean() / part.var()
    line = total.mean() + slope * (so_far - part.mean())
    return np.asarray(line.clip(total.min(), total.max()))


class Racing(Method):
    method: str = "race"
    risk: float = Field(
        RISK,
        ge=1e-12,
        lt=0.5,
        description="the chance that one comparison drops the leader's equal",
    )

    def among(self, candidates: Floats, deal: Deal, allowance: int | None) -> Search:
        return Race(candidates, self.lifetimes, deal, allowance, self.risk)
