"""A race: candidates live the same lifetimes, and drop out once they are shown to be worse.

`margins.py` says when that is. The first round meets every environment, and grows with the
lifetimes. For a long list it is a screen. A sample of candidates lives all of it, which shows the
lifetimes that separate candidates most. The rest live those first, after any environment with far
more at stake than the others. The reference is the mean of the best few, which are taken to the end
of the round as they appear. In later rounds the lifetimes double, and the reference is the leader.

The race ends with the audit of `audit.py`. A very large grid is raced by `large_race.py`.

Other merits than the mean do not add up over lifetimes. They get no screen, and a candidate is
dropped when its interval lies below the leader's.

Under a goal there is no screen either. A candidate goes when it is shown to break a limit, or to
trail a reference that is shown to keep them all. Under a trade-off it must also be shown to cost
more than that reference, and several along the front serve as references.
"""

import numpy as np
from pydantic import Field

from optreward.core.arrays import Flags, Floats, Integers
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import descending
from optreward.estimation.goals import Results, fitness_of
from optreward.estimation.standings import Standings
from optreward.rewards.grid import Shuffled
from optreward.rewards.space import MAX_GRID, Space
from optreward.searches.audit import Audited
from optreward.searches.interface import Method, Outline, Scores, Search
from optreward.searches.large_race import LARGE, MAX_RACED, LargeRace, allowed_share
from optreward.searches.margins import (
    BEST_FEW,
    Margins,
    best_few,
    doubling,
    first_round,
    screen_stops,
    spread,
    usual_lifetimes,
)
from optreward.searches.rounds import MAX_HELD, Play

SAMPLE = 64
REFERENCES = 16  # along a front
RISK = 0.01
ENOUGH = 8  # lifetimes for each candidate, below which a race is kept going by its budget's cuts


class Race(Audited):
    stream = "Race"

    def __init__(
        self,
        candidates: Floats,
        lifetimes: int,
        deal: Deal,
        allowance: int | None,
        risk: float = RISK,
        first: int = 0,
    ) -> None:
        super().__init__(deal, allowance, first, lifetimes)
        self.risk = risk
        self.margins = Margins(deal, first, risk)
        size = max(1, min(first_round(deal, lifetimes), self.allowance // min(len(candidates), 32)))
        self.rounds = doubling(size, lifetimes)
        self.offered = len(candidates)
        if deal.averages:
            self.screened = self.offered * size > min(2 * SAMPLE * size, self.allowance)
            room = max(1, self.allowance // 2) if self.screened else self.offered
        else:
            self.screened = False
            room = self._room_without_a_screen(size)
        if self.offered > room:
            candidates = candidates[np.sort(self.rng.choice(self.offered, room, replace=False))]
            if room == 1:
                self.screened = False
        self.candidates = candidates
        self.standings = deal.unranked(len(candidates))
        self.expected = len(candidates) * min(lifetimes, 4 if self.screened else size)

    @property
    def outline(self) -> Outline:
        count = len(self.candidates)
        first = count * (1 if self.screened else self.rounds[0])
        lifetimes = usual_lifetimes(count, self.lifetimes, self.rounds[0], self.screened)
        lifetimes = lifetimes.at_most(self.allowance)
        return Outline(lifetimes, max(first, int(lifetimes.likely / (1 + len(self.rounds)))), count)

    def _room_without_a_screen(self, size: int) -> int:
        """The most candidates that may all live a first round of this size."""
        if self.offered * self.lifetimes <= self.allowance:
            room = self.offered
        else:
            room = max(1, self.allowance // 2 // size)
        return min(room, max(2, MAX_HELD // size))

    def play(self) -> Play[None]:
        yield from self._race()
        yield from self.check_the_dropped()
        self.expected = 0

    def _race(self) -> Play[None]:
        if self.screened:
            alive, results = yield from self._screen()
        else:
            alive = np.arange(len(self.candidates))
            results = yield from self.live(alive, range(self.rounds[0]))
        for done, size in enumerate(self.rounds, 1):
            standings = self.deal.rank(results, self.first)
            self.standings.put(alive, standings)
            self.note_progress(standings.merit.mean[standings.order()])
            order = standings.by_promise()
            alive = alive[order]
            results = results[order]
            if done == len(self.rounds) or len(alive) < 2:
                break
            more = range(size, self.rounds[done])
            close = self._still_in(results, standings.take(order))
            alive = alive[close]
            results = results[close]
            staying = self._affordable(len(alive), len(more), len(self.rounds) - done)
            staying = min(staying, max(2, MAX_HELD // more.stop))
            if staying < 2 and not (staying and self.deal.goal):  # Its measures are still rough.
                break
            alive = alive[:staying]
            results = results[:staying]
            self.expected = self.spent + staying * min(3 * len(more), self.rounds[-1] - size)
            fresh = yield from self.live(alive, more)
            results = np.hstack([results, fresh])

    def _still_in(self, results: Results, standings: Standings) -> Flags:
        """Which candidates are not shown to be out. They come with the most promising first."""
        fitness = fitness_of(results)
        goal = self.deal.goal
        if goal is None:
            return ~self._trail(fitness, standings.merit.mean, 0)
        keeps = np.ones(len(results), bool)
        may_keep = keeps.copy()
        for limit in goal.limits:
            amounts = results[limit.measure]
            mean = standings.measures[limit.measure].mean
            spreads = spread(amounts, self.shares(amounts.shape[1]))
            margin = limit.sign * self.margins.margin(amounts[:BEST_FEW], spreads)
            keeps &= limit.excess(mean + margin) <= 0
            may_keep &= limit.excess(mean - margin) <= 0
        if not may_keep.any():  # The race goes on for the nearest.
            return np.arange(len(results)) < BEST_FEW

        references = np.flatnonzero(keeps)[: REFERENCES if goal.trade_off else 1]
        for reference in references.tolist():
            is_out = self._trail(fitness, standings.merit.mean, reference)
            if goal.trade_off:
                savings = -goal.trade_off.sign * results[goal.trade_off.measure]
                is_dearer = self._trail_in_mean(savings, -standings.costs(), reference)
                is_out &= is_dearer | (savings == savings[reference]).all(axis=1)
            may_keep &= ~is_out
        return may_keep

    def _trail(self, fitness: Floats, merits: Floats, reference: int) -> Flags:
        """Which candidates are shown to be behind this one."""
        if self.deal.merit_is_mean:
            return self._trail_in_mean(fitness, merits, reference)
        found = self.deal.rank(fitness, self.first, 1 - self.risk).merit  # Half at each end.
        return np.asarray(found.high < found.low[reference])

    def _trail_in_mean(self, amounts: Floats, means: Floats, reference: int) -> Flags:
        gaps = means[reference] - means
        return self.margins.trail(amounts, gaps, amounts[reference], best_few(amounts))

    def _affordable(self, wanted: int, each: int, rounds: int) -> int:
        """How many candidates may live `each` more lifetimes, with so many rounds to pay for."""
        left = self.left - self.allowance // 8  # The audit gets that much.
        return min(wanted, max(2, 2 * left // (rounds + 1) // each), self.left // each)

    def _screen(self) -> Play[tuple[Integers, Floats]]:
        """The candidates that last the first round, and their fitness in it."""
        size = self.rounds[0]
        count = len(self.candidates)
        shares = self.shares(size)
        sample = min(SAMPLE, count, max(1, self.left // 8 // size))
        rows = np.sort(self.rng.choice(count, sample, replace=False))
        whole = yield from self.live(rows, range(size))
        self._note_leader(whole, shares)
        alive = np.delete(np.arange(count), rows)
        lived: list[int] = []
        fitness = np.zeros((len(alive), 0))
        decisive = self.margins.decisive(size)[: max(1, self.left // 2 // max(1, len(alive)))]
        stops = screen_stops(size, len(decisive))
        for done, stop in enumerate(stops, 1):
            self.standings.put(rows, self.deal.rank(whole, self.first))  # For `so_far`.
            more = sorted(self.margins.most_telling(whole, decisive, lived)[: stop - len(lived)])
            fresh = yield from self.live(alive, more)
            fitness = np.hstack([fitness, fresh])
            lived += more
            so_far = (fitness * shares[lived]).sum(axis=1)
            self.standings.fitness.n[alive] = stop
            self.standings.fitness.mean[alive] = _predict(so_far, whole, shares, lived)

            order = descending(so_far)
            rest = sorted(set(range(size)) - set(lived))
            few = min(BEST_FEW, self.left // 4 // len(rest)) if rest else len(order)
            ahead, order = np.split(order, [few])
            finished = np.empty((len(ahead), size))
            finished[:, lived] = fitness[ahead]
            finished[:, rest] = yield from self.live(alive[ahead], rest)
            rows = np.append(rows, alive[ahead])
            whole = np.vstack([whole, finished])
            if not rest:
                break

            best = best_few(whole[self._note_leader(whole, shares)])
            if len(best):
                close = self.margins.could_catch_up(fitness[order], so_far[order], best, lived)
                order = order[close]
            later = len(stops) + len(self.rounds) - 1 - done
            staying = self._affordable(len(order), stops[done] - stop, later)
            order = order[: min(staying, MAX_HELD // stops[done])]
            alive = alive[order]
            fitness = fitness[order]
            self.expected = self.spent + len(alive) * 4 + BEST_FEW * self.rounds[-1]
        return rows, whole

    def _note_leader(self, fitness: Floats, shares: Floats) -> Integers:
        means = (fitness * shares).sum(axis=1)
        order = descending(means)
        self.note_progress(means[order])
        return order

    def scores(self) -> Scores:
        found = Scores(self.candidates, self.standings, self.ranking(), self.progress)
        has_lived = self.standings.fitness.n > 0
        if not has_lived.all():
            found = found._replace(
                candidates=self.candidates[has_lived],
                standings=self.standings.take(has_lived),
                ranking=has_lived.cumsum()[found.ranking] - 1,
            )
        return found._replace(skipped=self.offered - len(found.candidates), audit=self.audit)


def _predict(so_far: Floats, whole: Floats, shares: Floats, lived: list[int]) -> Floats:
    """Means over the whole round, from a line fitted to the candidates that lived all of it."""
    known = whole[~np.isnan(whole).any(axis=1)] * shares
    part = known[:, lived].sum(axis=1)
    total = known.sum(axis=1)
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
        description="The chance that one comparison drops a candidate that is as good as the "
        "leader.",
    )

    def begin(self, space: Space, deal: Deal, allowance: int | None) -> Search:
        if not self._is_large(space, deal, allowance):
            return super().begin(space, deal, allowance)
        return LargeRace(space.numbered(MAX_RACED), self.lifetimes, deal, allowance, self.risk)

    def _is_large(self, space: Space, deal: Deal, allowance: int | None) -> bool:
        if space.size <= LARGE or not deal.averages:
            return False
        if allowance is not None and allowance < max(ENOUGH * LARGE, SAMPLE**2 * self.lifetimes):
            return False
        if space.size > MAX_GRID:
            return True
        count = space.size * allowed_share(Shuffled.of(space.numbered(), np.random.default_rng(0)))
        return count > LARGE and (allowance is None or allowance >= ENOUGH * count)

    def among(self, candidates: Floats, deal: Deal, allowance: int | None) -> Search:
        return Race(candidates, self.lifetimes, deal, allowance, self.risk)
