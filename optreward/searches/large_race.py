"""A race of a grid that is too large for the driver to look at each candidate.

A sample gives the first *leaders*, which live all the lifetimes. The grid then runs in *waves* of
growing size. In a wave, workers race blocks of candidates against the leaders (`heats.py`), by the
rules of any race, and send back only each block's best. Those that beat the leaders lead the next
wave. Blocks and waves do not depend on the workers, and so neither do the results.

It ends with an audit like that of `audit.py`, whose stretches the workers judge too.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.core.errors import InputError
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import descending
from optreward.estimation.standings import Standings
from optreward.problems.digests import Digest
from optreward.problems.interface import Problem
from optreward.rewards.grid import Grid, Shuffled
from optreward.searches import audit
from optreward.searches.heats import FIELDS, Heats, Spells, as_records, staying, stretch_of
from optreward.searches.interface import Arrived, Audit, Outline, Scores, batches
from optreward.searches.margins import (
    BEST_FEW,
    Margins,
    doubling,
    first_round,
    screen_stops,
    usual_lifetimes,
)
from optreward.searches.rounds import Play, Rounds

LARGE = 1 << 18  # candidates, beyond which a race is run in this way
MAX_RACED = 10**9
BLOCK = 128  # candidates
MOST_BLOCKS = 1 << 20  # beyond which they grow
SAMPLE = 64
LOOKED_AT = 1 << 16  # places, to learn what share of them `reward.order` allows
FIRST_WAVE = 8  # blocks
GROWTH = 32  # of what has been raced, with each wave
USUAL = 5  # lifetimes of a candidate, until a wave has shown how many it takes
LISTED = 1024  # of the blocks' best, that are kept for the table of candidates
RUNNERS_UP = 16  # that live all the lifetimes in the end


def allowed_share(shuffled: Shuffled) -> float:
    """About how much of the grid meets its order."""
    if not shuffled.grid.order:
        return 1.0
    looked_at = min(LOOKED_AT, shuffled.grid.size)
    return len(shuffled.allowed(np.arange(looked_at))) / looked_at


class LargeRace(Rounds):
    stream = "Large race"

    def __init__(
        self, grid: Grid, lifetimes: int, deal: Deal, allowance: int | None, risk: float
    ) -> None:
        super().__init__(deal, allowance)
        self.lifetimes = lifetimes
        self.margins = Margins(deal, 0, risk)
        self.shuffled = Shuffled.of(grid, self.rng)
        self.share = allowed_share(self.shuffled)
        if self.share * LOOKED_AT < SAMPLE:
            raise InputError(
                f"reward.order allows under a thousandth of a grid of {grid.size:,} candidates. "
                "Leave the values that it rules out from reward.values, or search reward.bounds."
            )
        self.block = max(round(BLOCK / self.share), math.ceil(grid.size / MOST_BLOCKS))
        self.blocks = math.ceil(grid.size / self.block)
        self.size = first_round(deal, lifetimes)
        self.each = round(self.block * self.share) * min(USUAL, lifetimes)
        """The lifetimes that a block is expected to take."""
        self.done = 0
        """The blocks that have been raced."""
        self.raced = 0
        self.diverged = 0
        self.best = np.zeros(0, FIELDS)
        """Of the blocks and the sample, those that lasted longest first."""
        self.lived: dict[int, Floats] = {}
        """By place, the fitness of those that the driver has seen in all the lifetimes."""
        self.audit = Audit()
        self._is_racing = False
        self._has_ended = False

    @property
    def planned(self) -> int:
        if self._has_ended:
            return self.spent
        audited = int(self.shuffled.grid.size * self.share * audit.AUDITED_SHARE)
        closing = (audited + 2 * RUNNERS_UP) * self.lifetimes
        return min(self.spent + (self.blocks - self.done) * self.each + closing, self.allowance)

    @property
    def outline(self) -> Outline:
        count = round(self.shuffled.grid.size * self.share)
        lifetimes = usual_lifetimes(count, self.lifetimes, self.size, screened=True)
        most = min(self.allowance, 2 * self.blocks * self._most_of_a_block())
        return Outline(lifetimes.at_most(most), self.blocks * self.each, 4 * self.blocks, True)

    def play(self) -> Play[None]:
        sample = self._sample()
        whole = yield from self.score(self.shuffled.candidates(sample), range(self.size))
        opening = np.zeros(len(sample), FIELDS)
        opening["place"] = sample
        opening["n"] = self.size
        opening["score"] = (whole * self.margins.shares(self.size)).sum(axis=1)
        self.best = _longest_first(opening)
        yield from self._promote(self.best["place"][:BEST_FEW])

        while count := self._next_wave():
            yield from self._wave(count, whole)
            is_last = not self._next_wave()
            yield from self._promote(self.best["place"][: RUNNERS_UP if is_last else BEST_FEW])
        scale = 1
        while (yield from self._is_overturned(scale)):
            scale *= audit.GROWTH
        self._has_ended = True

    def _sample(self) -> Integers:
        looked_at = LOOKED_AT if self.shuffled.grid.order else SAMPLE
        return self.shuffled.allowed(np.arange(looked_at))[:SAMPLE]

    def _stops(self) -> list[int]:
        screen = screen_stops(self.size, len(self.margins.decisive(self.size)))
        return screen + doubling(self.size, self.lifetimes)[1:]

    def _most_of_a_block(self) -> int:
        """Its lifetimes, if as many go on as may."""
        stops = self._stops()
        later = (staying(self.block, stop) * (stop - before) for before, stop in pairwise(stops))
        return self.block * stops[0] + sum(later)

    def _next_wave(self) -> int:
        """Its blocks, which the allowance must pay for whatever becomes of them."""
        kept_back = self.allowance // 8 + RUNNERS_UP * self.lifetimes  # The audit gets an eighth.
        affordable = max(self.left - kept_back, 0) // self._most_of_a_block()
        return min(max(FIRST_WAVE, GROWTH * self.done), self.blocks - self.done, affordable)

    def _wave(self, count: int, sampled: Floats) -> Play[None]:
        leaders = self._leaders()[1][: 4 * BEST_FEW]
        whole = np.vstack([sampled, leaders[:, : self.size]])
        telling = self.margins.most_telling(whole, self.margins.decisive(self.size), [])
        stops = self._stops()
        steps = np.split(np.array([*telling, *range(self.size, self.lifetimes)]), stops[:-1])
        heats = partial(
            Heats,
            shuffled=self.shuffled,
            block=self.block,
            margins=self.margins,
            leaders=leaders,
            order=np.concatenate(list(map(np.sort, steps))).tolist(),
            stops=stops,
            first_round=self.size,
            expected=self.each,
        )
        self._is_racing = True
        records = yield from self._digested(np.arange(self.done, self.done + count), heats)
        self._is_racing = False
        self.done += count
        self.each = max(1, int(records["lifetimes"].mean()))
        self.raced += int(records["raced"].sum())
        self.diverged += int(records["diverged"].sum())
        self.best = _longest_first(np.concatenate([self.best, records]))

    def _digested(self, blocks: Integers, digest: Callable[[Problem], Digest]) -> Play[Any]:
        rows = blocks[:, None].astype(float)
        told = yield [batch._replace(digest=digest) for batch in batches(rows, range(1))]
        records = as_records(np.concatenate(told))
        self.spent += int(records["lifetimes"].sum())
        return records

    def _promote(self, places: Any) -> Play[None]:
        """Have these live all the lifetimes, where the driver sees them."""
        new = [place for place in dict.fromkeys(map(int, places)) if place not in self.lived]
        new = new[: self.left // self.lifetimes]
        candidates = self.shuffled.candidates(np.array(new, np.int64))
        fitness = yield from self.score(candidates, range(self.lifetimes))
        self.lived.update(zip(new, fitness, strict=True))
        self.note_progress(self._leaders()[1][:1] @ self.margins.shares(self.lifetimes))

    def _leaders(self) -> tuple[Integers, Floats]:
        """The places and the fitness of those that have `lived`, the best first."""
        fitness = np.reshape(list(self.lived.values()), (-1, self.lifetimes))
        order = descending((fitness * self.margins.shares(self.lifetimes)).sum(axis=1))
        return np.array(list(self.lived), np.int64)[order], fitness[order]

    def _is_overturned(self, scale: int) -> Play[bool]:
        """Audit some more of the blocks. Gives whether that found a better winner."""
        places, leaders = self._leaders()
        count = min(self.lifetimes, audit.STRETCHES)
        longest = math.ceil(self.lifetimes / count)
        suspects = audit.SUSPECTS * scale
        wanted = count * math.ceil(scale * self.done * audit.AUDITED_SHARE)
        affordable = (self.left - suspects * self.lifetimes) // (self.block * longest)
        blocks = min(wanted, affordable, self.done)
        if blocks < 1 or not len(places):
            return False
        spells = partial(
            Spells,
            shuffled=self.shuffled,
            block=self.block,
            margins=self.margins,
            lifetimes=self.lifetimes,
            count=count,
            expected=max(1, round(self.block * self.share) * self.lifetimes // count),
        )
        first = int(self.rng.integers(self.done - blocks + 1))
        numbers = np.arange(first, first + blocks)
        records = yield from self._digested(numbers, spells)

        parts = leaders[0] * self.margins.shares(self.lifetimes)
        spans = (stretch_of(turn, self.lifetimes, count) for turn in range(count))
        winners = np.array([parts[span.start : span.stop].sum() for span in spans])
        is_suspect = (records["place"] >= 0) & ~np.isin(records["place"], list(self.lived))
        gains = np.where(is_suspect, records["score"] - winners[numbers % count], np.nan)
        yield from self._promote(records["place"][descending(gains)[:suspects]])

        is_overturned = bool(self._leaders()[0][0] != places[0])
        audited = max(self.audit.audited, int(records["raced"].sum()))
        dropped = max(self.raced - len(self.lived), audited)
        self.audit = Audit(dropped, audited, self.audit.overturned + is_overturned)
        return is_overturned

    def so_far(self, arrived: Sequence[Arrived]) -> Scores | None:
        if not self._is_racing:
            return super().so_far([each for each in arrived if each.results.ndim == 2])
        told = [as_records(each.results) for each in (*self.told, *arrived)]
        return self._scores(np.concatenate([np.zeros(0, FIELDS), *told]))

    def scores(self) -> Scores:
        return self._scores(np.zeros(0, FIELDS))

    def _scores(self, more: Any) -> Scores:
        """With `more` blocks, of a wave that has not ended. Only the leaders have intervals."""
        best = _longest_first(np.concatenate([self.best, more]))
        best = best[~np.isin(best["place"], list(self.lived))]
        others = self.deal.unranked(len(best))
        others.fitness.n[:] = best["n"]
        others.fitness.mean[:] = best["score"]
        standings = others
        if self.lived:
            leaders = self.deal.rank(np.array(list(self.lived.values())))
            standings = Standings.join([leaders, others])
        order = standings.order()
        places = np.array([*self.lived, *best["place"]], np.int64)
        raced = max(self.raced + int(more["raced"].sum()), len(places))
        diverged = self.diverged + int(more["diverged"].sum())
        is_whole = self.done == self.blocks
        return Scores(
            self.shuffled.candidates(places),
            standings,
            order[np.argsort(-standings.fitness.n[order], kind="stable")],
            self.progress,
            skipped=0 if is_whole else max(int(self.shuffled.grid.size * self.share) - raced, 0),
            audit=self.audit,
            unlisted=raced - len(places),
            unlisted_diverged=diverged,
        )


def _longest_first(records: Any) -> Any:
    """The best of those that name a candidate, each once."""
    records = records[(records["place"] >= 0) & ~np.isnan(records["score"])]
    records = records[np.lexsort((-records["score"], -records["n"]))[: 2 * LISTED]]
    return records[np.sort(np.unique(records["place"], return_index=True)[1])[:LISTED]]
