"""Bayesian optimisation over all that lies between the bounds.

The first trials are spread evenly. After that a Gaussian process is fitted to the results, and
picks each batch: half by Thompson sampling, and half by the knowledge gradient. The winner is the
tried candidate that the model thinks best, and so seldom the one with the luckiest result.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.rewards.box import Box
from optreward.rewards.space import Space
from optreward.searches.acquisition import Shortlist, best_first
from optreward.searches.gaussian_process import MetropolisChain, Observations, Posterior
from optreward.searches.goal_model import STATIONS, GoalModel
from optreward.searches.importance import importance
from optreward.searches.interface import Search, warn_of_unmet_starts
from optreward.searches.sparse_process import DRAWS
from optreward.searches.trial_log import Observed
from optreward.searches.trials import Appraisal, TrialMethod, TrialSearch

FIRST = 16  # trials that are spread evenly at the start
SPREAD = 8  # trials that are spread evenly in all, for each gene
MOST_SPREAD = 48
MODELLED = 300  # results in the model of a batch
MODELLED_LAST = 800  # results in the model that picks the winner
LEADERS = 12  # on a shortlist
PROMISING = 40  # on a shortlist, by the model's mean
OTHERS = 100  # on a shortlist near the leaders, and as many anywhere
CAUTION = 0.5  # standard deviations by which the winner's prospects are marked down
WIDTH = 3  # of the cube, in the coordinates of the goal's model


def _cautious_prospects(draws: Sequence[Posterior], genes: Floats) -> Floats:
    by_draw = [draw.expected(genes) - CAUTION * draw.sd(genes) for draw in draws]
    return np.asarray(np.mean(by_draw, axis=0))


def _place(genes: Floats) -> Floats:
    return WIDTH * genes


def _observations(observed: Observed) -> Observations:
    return Observations(observed.genes, observed.blocks, observed.with_a_floor())


class Bayes(TrialMethod):
    method: str = "bayes"

    def begin(self, space: Space, deal: Deal, allowance: int | None) -> Search:
        return BayesSearch(self, Box(space, self.scale), deal, allowance)


class BayesSearch(TrialSearch):
    stream = "Trials"

    def __init__(self, method: Bayes, box: Box, deal: Deal, allowance: int | None) -> None:
        super().__init__(method, box, deal, allowance)
        self.chain = MetropolisChain(box.words, self.rng)
        self.goal_model = GoalModel(deal.goal, box.words, _place, self.rng)
        first_count = max(FIRST, method.batch)
        later_count = max(0, min(SPREAD * len(box.names), MOST_SPREAD) - first_count)
        spread = [*self._spread(first_count), *self._spread(later_count)]
        spread = spread[min(self.log.evidence, len(spread)) :]  # Evidence takes their place.
        first_count = max(0, first_count - self.log.evidence)
        starts = list(box.candidates(box.starts())) if len(box.starts()) else []
        self.first = starts + spread[:first_count]
        self.later = spread[first_count:]
        """Candidates that no model picks. They take half of each batch after the `first`."""

    def _spread(self, count: int) -> Floats:
        """A Latin hypercube of candidates."""
        shape = count, len(self.box.names)
        strata = self.rng.permuted(np.tile(np.arange(count)[:, None], shape[1]), axis=0)
        return self.box.candidates((strata + self.rng.random(shape)) / max(count, 1))

    def _untried(self, candidates: list[Floats]) -> list[Floats]:
        distinct = list({row.tobytes(): row for row in candidates}.values())
        return list(itertools.compress(distinct, self.is_new(distinct)))

    def batch_size(self) -> int:
        """Without a lag, workers are kept busy by taking the `first` together."""
        first = 0 if self.method.lag else len(self._untried(self.first))
        return first or super().batch_size()

    def choose(self, size: int) -> list[Floats]:
        if not self.proposed:
            asked = len(self.box.space.starts)
            warn_of_unmet_starts(self.limit, asked, "search.trials and search.budget")
        first = self._untried(self.first)[:size]
        size -= len(first)
        later = self._untried(self.later)
        if not (size and len(self.log)):
            return first + [*later, *self._spread(size)][:size]
        spread = later[: (size + self.proposed % 2) // 2]
        return first + self._modelled(size - len(spread), exploring=bool(spread)) + spread

    def _modelled(self, size: int, exploring: bool) -> list[Floats]:
        if not size:
            return []
        observed = self.log.observed(MODELLED)
        results = _observations(observed)
        genes = len(self.box.names)
        rng = self.rng
        sweeps = 0.5 if self.progress else 1.5  # The first draws start far from the posterior.
        steps = int((genes + 4) * sweeps)
        draws = self.chain.draws(results, 4, min(steps, 24))
        prospects = draws[-1].expected(results.genes)

        goal = self.goal_model.fit(observed, DRAWS)
        station = STATIONS[self.proposed // self.method.batch % len(STATIONS)]
        cap = goal.cap(_place(results.genes), prospects, station)
        errors = (1, 0, -1, 0.5)[self.proposed // self.method.batch % 4]  # Some batches are bold.

        def penalties(genes: Floats) -> Floats:
            return goal.penalty(_place(genes), errors, cap)

        order = best_first(prospects - penalties(results.genes))
        leaders = results.genes[order[:LEADERS]].clip(0, 1)
        leader = best_first(prospects - goal.penalty(_place(results.genes), 0, None))[0]
        self.progress.append((self.spent, float(f"{results.fitness(prospects[leader]):.6g}")))

        others = max(OTHERS, size)
        nudges = rng.normal(size=(5 * others, genes))
        nudges *= rng.choice([0.02, 0.06, 0.2], (5 * others, 1))
        near = (leaders[rng.integers(len(leaders), size=len(nudges))] + nudges).clip(0, 1)
        anywhere = rng.random((3 * others, genes))
        points = self.box.repair(np.vstack([near, anywhere]))
        promising = points[best_first(draws[-1].mean(points) - penalties(points))[:PROMISING]]
        offers = self.box.candidates(
            np.vstack([leaders, promising, near[:others], anywhere[:others]])
        )
        pending = self.pending_candidates()[-MODELLED:]
        by_name = {row.tobytes(): row for row in [*pending, *offers]}
        candidates = np.array(list(by_name.values()))

        placed = self.box.genes(candidates)
        shortlist = Shortlist(placed, draws, self.may_live(candidates), penalties(placed))
        for row in pending:
            shortlist.expect(list(by_name).index(row.tobytes()))
        chosen = []
        for turn in range(min(size, shortlist.allowed.sum())):
            if exploring or (self.proposed + turn) % 4 < 2:
                worth = shortlist.thompson(rng)
            else:
                worth = shortlist.knowledge_gradient()
            chosen.append(shortlist.take(worth))
        return list(candidates[chosen])

    def appraise(self) -> Appraisal:
        candidates = self.log.candidates
        genes = self.box.genes(candidates)
        results = _observations(self.log.observed(MODELLED_LAST))
        warming = 2 if self.progress else 8
        draws = self.chain.draws(results, warming + 6, min(len(self.box.names) + 4, 12))[warming:]
        parts = np.array_split(genes, 1 + len(genes) // 2000)
        prospects = np.concatenate([_cautious_prospects(draws, part) for part in parts])
        goal = self.goal_model.fit(self.log.observed(MODELLED), 2 * DRAWS)
        ranking = goal.ranking(_place(genes), prospects)
        front = goal.front_of(candidates, _place(genes), prospects)
        if len(self.log) < FIRST:
            return Appraisal(candidates, ranking, front, None, {})
        names = self.box.names
        points = self.box.candidates(self.rng.random((2048, len(names))))
        these, those = np.split(self.box.genes(points), 2)
        model = draws[-1]
        shares = importance(names, these, those, lambda at: model.results.fitness(model.mean(at)))
        of_measures = goal.importance(names, _place(these[:128]), _place(those[:128]))
        return Appraisal(candidates, ranking, front, shares, of_measures)
