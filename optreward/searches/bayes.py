"""Bayesian optimisation, for few and noisy lifetimes.

A *trial* is one candidate on one block of lifetimes, which up to four share. The first trials are
spread evenly. After each round a Gaussian process is fitted to the results, and picks the next:
half by Thompson sampling, and half by the knowledge gradient. The winner is the tried candidate
that the model thinks best, and so seldom the one with the luckiest result.

No choice depends on how many trials are left, so a search that is given more goes the same way.
"""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from pydantic import Field

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import Standings
from optreward.rewards.box import Box
from optreward.rewards.space import Space
from optreward.searches.acquisition import Shortlist, best_first
from optreward.searches.bounded import Bounded
from optreward.searches.gaussian_process import MetropolisChain, Observations, Posterior
from optreward.searches.interface import MAX_LIFETIMES, Lived, Scores, Search, warn_of_unmet_starts
from optreward.searches.rounds import UNLIMITED, Play, Rounds, round_size

MAX_TRIALS = 10_000
MAX_BATCH = 256
SHARING = 4  # candidates in one block of lifetimes
FIRST = 16  # trials that are spread evenly in the first round
SPREAD = 8  # trials that are spread evenly in all, for each gene
MOST_SPREAD = 48
GROWTH = 50  # a round has at least this part of the trials so far
MODELLED = 300  # results in the model of a round
MODELLED_LAST = 800  # results in the model that picks the winner
LEADERS = 12  # on a shortlist
PROMISING = 40  # on a shortlist, by the model's mean
OTHERS = 100  # on a shortlist near the leaders, and as many anywhere
CAUTION = 0.5  # standard deviations by which the winner's prospects are marked down
FEWEST_FOR_A_QUANTILE = 5

_MODELLING = threading.Lock()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Small matrices are far slower on several threads, while workers keep the cores busy."""
    import scipy.linalg  # noqa: F401 - its BLAS must be loaded to be limited
    from threadpoolctl import threadpool_limits

    with _MODELLING, threadpool_limits(1, "blas"):
        yield


def _cautious_prospects(draws: Sequence[Posterior], genes: Floats) -> Floats:
    by_draw = [draw.expected(genes) - CAUTION * draw.sd(genes) for draw in draws]
    return np.asarray(np.mean(by_draw, axis=0))


class Bayes(Bounded):
    method: str = "bayes"
    batch: int = Field(
        4,
        ge=1,
        le=MAX_BATCH,
        description="How many candidates are tried at once. Raise it to keep more workers busy.",
    )
    trials: int = Field(
        200, ge=1, le=MAX_TRIALS, description="The most tries of a candidate, repeats included."
    )
    trial_lifetimes: int | None = Field(
        None,
        ge=1,
        le=MAX_LIFETIMES,
        description="The lifetimes of one try. If unset, 12 to 24, or what the budget pays for.",
        examples=[12],
    )

    def begin(self, space: Space, deal: Deal, allowance: int | None) -> Search:
        return BayesSearch(self, Box(space, self.scale), deal, allowance)


class BayesSearch(Rounds):
    stream = "Trials"

    def __init__(self, method: Bayes, box: Box, deal: Deal, allowance: int | None) -> None:
        super().__init__(deal, allowance)
        self.method = method
        self.box = box
        self.each = self._lifetimes_of_a_trial(method)
        self.limit = min(method.trials, self.allowance // self.each)
        self.chain = MetropolisChain(np.isin(box.names, list(box.space.words)), self.rng)
        self.tried: list[Floats] = []
        self.merits: list[float] = []
        self.blocks: list[int] = []
        """The first lifetime of each trial."""
        self.lived: dict[bytes, list[tuple[range, Floats]]] = defaultdict(list)
        self._given: dict[int, list[Floats]] = {}
        """The candidates that it was told to ask for first, by the first lifetime of the trial."""

    def ask_first_for(self, lived: Sequence[Lived]) -> None:
        candidates = np.array([each.candidate for each in lived])
        nearest = self.box.candidates(self.box.genes(candidates))
        is_inside = np.isclose(candidates, nearest).all(axis=1)
        stride = self.deal.next_start(self.each)
        trials = {
            (lifetime - lifetime % stride, candidate.tobytes()): candidate
            for candidate, lifetime in itertools.compress(lived, is_inside)
        }
        for start, name in sorted(trials):
            self._given.setdefault(start, []).append(trials[start, name])
        self.limit = max(self.limit, len(trials))

    def _lifetimes_of_a_trial(self, method: Bayes) -> int:
        paid = 0 if self.allowance == UNLIMITED else self.allowance // method.trials
        usual = min(
            max(round_size(self.deal), paid), method.lifetimes // 3, self.allowance // FIRST
        )
        each = method.trial_lifetimes or max(usual, 1)
        if not self.deal.averages:
            each = max(each, self.deal.round, FEWEST_FOR_A_QUANTILE)
        return min(each, method.lifetimes, self.allowance)

    @property
    def planned(self) -> int:
        return self.limit * self.each

    def play(self) -> Play[None]:
        if self._given:
            yield from self._try({start: np.array(rows) for start, rows in self._given.items()})
        batch, waiting = self._design()
        while len(self.tried) < self.limit:
            if not len(batch):
                size = max(self.method.batch, len(self.tried) // GROWTH)
                spread = waiting[: size // 2]
                waiting = waiting[size // 2 :]
                with _one_thread():
                    proposed = self._proposed(size - len(spread), exploring=bool(spread))
                batch = [*proposed, *spread]
            fresh = self._fresh(batch)[: self.limit - len(self.tried)]
            if not len(fresh):
                break
            yield from self._try(self._in_blocks(fresh))
            batch = []
        self.limit = len(self.tried)

    def _design(self) -> tuple[list[Floats], list[Floats]]:
        """The candidates that no model picks: those of the first round, and those for later."""
        first_count = max(FIRST, self.method.batch)
        later_count = max(0, min(SPREAD * len(self.box.names), MOST_SPREAD) - first_count)
        first = list(self._spread(first_count))
        later = list(self._spread(later_count))
        starts = self.box.starts()
        if len(starts):
            asked = len(self.box.space.starts)
            warn_of_unmet_starts(self.limit, asked, "search.trials and search.budget")
            first = [*self.box.candidates(starts), *first]
        return self._untried(first), self._untried(later)

    def _untried(self, candidates: list[Floats]) -> list[Floats]:
        return [row for row in candidates if row.tobytes() not in self.lived]

    def _spread(self, count: int) -> Floats:
        """A Latin hypercube of candidates."""
        shape = count, len(self.box.names)
        strata = self.rng.permuted(np.tile(np.arange(count)[:, None], shape[1]), axis=0)
        return self.box.candidates((strata + self.rng.random(shape)) / max(count, 1))

    def _may_live(self, candidate: Floats) -> bool:
        """Whether it has lifetimes left, and has never diverged."""
        trials = self.lived.get(candidate.tobytes(), [])
        if trials and np.isnan(trials[-1][1]).any():
            return False
        return (len(trials) + 1) * self.each <= self.method.lifetimes

    def _fresh(self, candidates: list[Floats]) -> Floats:
        distinct = {row.tobytes(): row for row in candidates}.values()
        return np.array([row for row in distinct if self._may_live(row)])

    def _in_blocks(self, candidates: Floats) -> dict[int, Floats]:
        """Candidates by the first lifetime of the unused block that they are to share."""
        stride = self.deal.next_start(self.each)
        first = self.blocks[-1] + stride if self.blocks else 0
        groups = np.split(candidates, range(SHARING, len(candidates), SHARING))
        return {first + place * stride: rows for place, rows in enumerate(groups)}

    def _try(self, by_start: dict[int, Floats]) -> Play[None]:
        blocks = [(rows, range(start, start + self.each)) for start, rows in by_start.items()]
        results = yield from self.score_together(blocks)
        for (rows, lifetimes), fitness in zip(blocks, results, strict=True):
            self.tried += list(rows)
            self.blocks += [lifetimes.start] * len(rows)
            self.merits += self.deal.rank(fitness, lifetimes.start).merit.mean.tolist()
            for row, row_fitness in zip(rows, fitness, strict=True):
                self.lived[row.tobytes()].append((lifetimes, row_fitness))

    def _results(self, most: int) -> Observations:
        """The latest and a sample of the earlier. One that diverged lies far below the rest."""
        count = len(self.tried)
        merits = np.array(self.merits)
        kept = np.arange(count)
        if count > most:
            earlier = np.linspace(0, count - most // 2 - 1, most // 2).astype(int)
            kept = np.append(earlier, kept[-most // 2 :])
        sound = merits[~np.isnan(merits)]
        if not len(sound):
            sound = np.zeros(1)
        merits = np.nan_to_num(merits, nan=sound.min() - (np.ptp(sound) or 1))
        genes = self.box.genes(np.array(self.tried)[kept])
        return Observations(genes, np.array(self.blocks)[kept], merits[kept])

    def _proposed(self, size: int, exploring: bool) -> list[Floats]:
        results = self._results(MODELLED)
        genes = len(self.box.names)
        rng = self.rng
        sweeps = 0.5 if self.progress else 1.5  # The first draws start far from the posterior.
        steps = int((genes + 4) * sweeps)
        draws = self.chain.draws(results, 4, min(steps, 24))
        prospects = draws[-1].expected(results.genes)
        leaders = results.genes[best_first(prospects)[:LEADERS]]
        self.progress.append((self.spent, float(f"{results.fitness(prospects.max()):.6g}")))

        others = max(OTHERS, size)
        nudges = rng.normal(size=(5 * others, genes))
        nudges *= rng.choice([0.02, 0.06, 0.2], (5 * others, 1))
        near = (leaders[rng.integers(len(leaders), size=len(nudges))] + nudges).clip(0, 1)
        anywhere = rng.random((3 * others, genes))
        points = self.box.repair(np.vstack([near, anywhere]))
        promising = points[best_first(draws[-1].mean(points))[:PROMISING]]
        candidates = self.box.candidates(
            np.vstack([leaders, promising, near[:others], anywhere[:others]])
        )
        candidates = np.array(list({row.tobytes(): row for row in candidates}.values()))

        allowed = np.array([self._may_live(row) for row in candidates])
        shortlist = Shortlist(self.box.genes(candidates), draws, allowed)
        chosen = []
        for turn in range(min(size, shortlist.allowed.sum())):
            if exploring or (len(self.tried) + turn) % 4 < 2:
                worth = shortlist.thompson(rng)
            else:
                worth = shortlist.knowledge_gradient()
            chosen.append(shortlist.take(worth))
        return list(candidates[chosen])

    def scores(self) -> Scores:
        candidates = np.array([np.frombuffer(row) for row in self.lived])
        standings = Standings.join([self._standing(trials) for trials in self.lived.values()])
        genes = self.box.genes(candidates)
        with _one_thread():
            results = self._results(MODELLED_LAST)
            draws = self.chain.draws(results, 8, min(len(self.box.names) + 4, 12))[2:]
            parts = np.array_split(genes, 1 + len(genes) // 2000)
            prospects = np.concatenate([_cautious_prospects(draws, part) for part in parts])
            importance = self._importance(draws[-1])
        ranking = best_first(np.where(np.isnan(standings.fitness.mean), np.nan, prospects))
        last = [(self.spent, float(standings.merit.mean[row])) for row in ranking[:1]]
        return Scores(candidates, standings, ranking, self.progress or last, importance=importance)

    def _standing(self, lived: list[tuple[range, Floats]]) -> Standings:
        dealt = np.concatenate([self.deal.environments(lifetimes) for lifetimes, _ in lived])
        fitness = np.concatenate([scores for _, scores in lived])
        return replace(self.deal, dealt=dealt).rank(fitness[None])

    def _importance(self, model: Posterior) -> dict[str, float] | None:
        """Sobol's total indices of the model's fitness, by Jansen's estimator."""

        def fitness(genes: Floats) -> Floats:
            return model.results.fitness(model.mean(genes))

        points = self.box.candidates(self.rng.random((2048, len(self.box.names))))
        these, those = np.split(self.box.genes(points), 2)
        unmoved = fitness(these)
        shares = {}
        is_flat = not (np.ptp(unmoved) and unmoved.var())
        if len(self.box.names) < 2 or len(self.tried) < FIRST or is_flat:
            return None
        for gene, name in enumerate(self.box.names):
            moved = these.copy()
            moved[:, gene] = those[:, gene]
            index = ((unmoved - fitness(moved)) ** 2).mean() / 2 / unmoved.var()
            shares[name] = round(min(1.0, float(index)), 2)
        return shares
