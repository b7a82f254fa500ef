"""When a candidate in a race is shown to be behind.

With w each lifetime's weight in the mean, a candidate x is dropped when it trails a reference by

    sum(w * (reference - x)) > z * spread * sqrt(sum(w^2))

where z is the normal quantile for `risk`, and `spread` is the sd of a difference in one lifetime:
that between two of the best few, or the candidate's own if that is larger.

In a *screen*, candidates live the first round's most telling lifetimes first. The left side then
sums only what a candidate has lived, so it goes only if matching the reference from then on could
not save it.
"""

from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from optreward.core.arrays import Flags, Floats
from optreward.core.guesses import Guess
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import descending
from optreward.searches.rounds import noise, round_size

BEST_FEW = 8
FIRST_ROUND = 1 / 25  # of the lifetimes, at least
DECISIVE = 1 / 20  # of all that is at stake, in an environment that a screen starts with

SCREENED = 5  # the lifetimes of a candidate in a screen, as a rule
STAYERS = 40
STAYING = 1 / 50
"""A race usually costs as if so many, and this share of the candidates, lived every lifetime."""


def first_round(deal: Deal, lifetimes: int) -> int:
    """The lifetimes of a race's first round, if the budget allows."""
    wanted = max(round_size(deal), deal.round, int(lifetimes * FIRST_ROUND))
    return min(lifetimes, max(round_size(deal), wanted - wanted % deal.round))


def doubling(first: int, last: int) -> list[int]:
    """The lifetimes that have been lived by the end of each round."""
    rounds = [first]
    while rounds[-1] < last:
        rounds.append(min(2 * rounds[-1], last))
    return rounds


def screen_stops(size: int, decisive: int) -> list[int]:
    """The same for each step of a screen, in a first round of this size."""
    wanted = [1, 2, 3, 5, 8] + [12 * 2**power for power in range(size.bit_length())]
    return sorted({min(max(stop, decisive), size) for stop in wanted})


def usual_lifetimes(candidates: int, lifetimes: int, size: int, screened: bool) -> Guess:
    """Of a race whose first round has this size. If no candidate ever trails, all live them all."""
    first = min(SCREENED, size) if screened else size
    stayers = min(candidates, STAYERS + candidates * STAYING)
    likely = candidates * first + stayers * (lifetimes - first)
    return Guess(likely, candidates * (1 if screened else size), candidates * lifetimes)


@dataclass(frozen=True)
class Margins:
    """Lifetimes count from `first`. `best` has the results of the best few, in a whole round."""

    deal: Deal
    first: int
    risk: float
    _shares: dict[int, Floats] = field(default_factory=dict, repr=False)

    def shares(self, lifetimes: int) -> Floats:
        if lifetimes not in self._shares:
            self._shares[lifetimes] = self.deal.shares(range(self.first, self.first + lifetimes))
        return self._shares[lifetimes]

    def margin(self, best: Floats, spreads: Floats) -> Floats:
        """How far candidates may trail, if their differences from the best have these sds."""
        spread = np.maximum(np.sqrt(2) * noise(best), spreads)
        z = NormalDist().inv_cdf(1 - self.risk)
        return np.asarray(z * spread * np.sqrt((self.shares(best.shape[1]) ** 2).sum()))

    def trail(self, amounts: Floats, gaps: Floats, reference: Floats, best: Floats) -> Flags:
        """Which candidates are shown to be behind a reference, whose mean leads by the `gaps`."""
        spreads = spread(amounts - reference, self.shares(len(reference)))
        return np.asarray(gaps > self.margin(best, spreads))

    def could_catch_up(
        self, fitness: Floats, so_far: Floats, best: Floats, lived: list[int]
    ) -> Flags:
        """Which candidates, in the lifetimes `lived`, are within reach of the mean of the best."""
        reference = best.mean(axis=0)[lived]
        shares = self.shares(best.shape[1])[lived]
        # The reference's own ups and downs are no sign that a candidate could catch up.
        spreads = np.minimum(spread(fitness, shares), spread(fitness - reference, shares))
        return np.asarray((reference * shares).sum() - so_far <= self.margin(best, spreads))

    def decisive(self, size: int) -> list[int]:
        """A lifetime of the first round for each environment with far more at stake than others."""
        if not self.deal.fitness_bounds:
            return []
        spans = self.deal.fitness_bounds.high - self.deal.fitness_bounds.low
        weighted = spans * self.deal.weights
        rich = (spans > 2 * spans.min()) & (weighted >= DECISIVE * weighted.sum())
        dealt = self.deal.environments(range(self.first, self.first + size))
        met, firsts = np.unique(dealt, return_index=True)
        order = descending(weighted[met])
        return list(firsts[order][rich[met][order]].tolist())

    def most_telling(self, whole: Floats, decisive: list[int], lived: list[int]) -> list[int]:
        """The other lifetimes of a round, from those that most separate who has lived it whole."""
        telling = np.nan_to_num(whole).std(axis=0) * self.shares(whole.shape[1])
        telling[decisive] = np.inf
        telling[lived] = np.nan
        return list(descending(telling).tolist())


def spread(values: Floats, shares: Floats) -> Floats:
    """The sd of each row, as it bears on a sum with these shares. One value gives 0."""
    centred = values - (values * shares).sum(axis=1, keepdims=True) / shares.sum()
    squares = ((centred * shares) ** 2).sum(axis=1) / (shares**2).sum()
    return np.asarray(np.sqrt(squares * len(shares) / max(1, len(shares) - 1)))


def best_few(fitness: Floats) -> Floats:
    """The first few different rows. Rewards under which agents act alike would hide the noise."""
    different: dict[bytes, int] = {}
    for place, row in enumerate(fitness):
        different.setdefault((row + 0.0).tobytes(), place)
        if len(different) == BEST_FEW:
            break
    return fitness[list(different.values())]
