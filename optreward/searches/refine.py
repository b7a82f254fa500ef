"""Improving a reward that already works, with few lifetimes and many terms.

It tries candidates around a *centre*, which starts at the baseline. A model of the results learns
which terms matter, and the centre moves to where that model is confident of a gain. Each trial
changes every term a little, since one result then says something about all of them, and a few terms
a lot, in case nothing is to be gained nearby. The winner is the last centre.

Distances are in *decades*, which for a term on a log scale are factors of ten.
"""

from typing import Literal

import numpy as np
from pydantic import Field

from optreward.core.arrays import Flags, Floats
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Limit
from optreward.rewards.axes import Axis
from optreward.rewards.box import Box
from optreward.rewards.space import Space
from optreward.searches import goal_model
from optreward.searches.acquisition import best_first, condition
from optreward.searches.ascent import Ascent
from optreward.searches.fitness_model import FitnessForecast, FitnessModel
from optreward.searches.goal_model import STATIONS, GoalForecast, GoalModel
from optreward.searches.importance import importance
from optreward.searches.interface import Search, warn_of_unmet_starts
from optreward.searches.sparse_process import DRAWS
from optreward.searches.trials import Appraisal, TrialMethod, TrialSearch

STEP = 0.35  # decades, the standard deviation of a trial about the centre
JUMPS = 0.5  # genes of a trial that are drawn from their whole range, on average
OFFERED = 16  # for each trial that is taken
CURIOSITY = 1.0  # standard deviations by which an offer's prospects are marked up
CAUTION = 1.0  # and those by which a centre's are marked down
STAKE = 1.0  # the score that the centre of trials stands to lose by breaking a limit
TRESPASS = 0.15  # of the penalty beyond a limit, that an offer pays, since both sides teach
PULL = 0.02  # the score that a centre loses for each decade that it lies from the baseline
FEWEST = 6  # results, before which no model is fitted
MODELLED = 300  # results in a model
LAST_DRAWS = 16
USUAL_WIDTH = 2.0  # decades, that a range counts as if it has no log scale
WIDTHS = 1.5, 8.0  # the least and the most that one counts as otherwise


class Refine(TrialMethod):
    weighs_controls = True

    method: str = "refine"
    scale: Literal["log", "linear"] = Field(
        "log", description=TrialMethod.model_fields["scale"].description
    )

    def begin(self, space: Space, deal: Deal, allowance: int | None) -> Search:
        return Refinement(self, space, deal, allowance)


class Refinement(TrialSearch):
    stream = "Refinement"

    def __init__(self, method: Refine, space: Space, deal: Deal, allowance: int | None) -> None:
        """The plainest of the space's starts and controls is its baseline."""
        baseline = space.firsts[-1] if len(space.firsts) else None
        box = Box(space, method.scale, baseline)
        super().__init__(method, box, deal, allowance)
        self.widths = np.array([_width(axis) for axis in box.axes])
        starts = box.starts()
        self.anchor = starts[-1] if len(starts) else np.full(len(box.names), 0.5)
        self.starts = box.candidates(starts) if len(starts) else box.candidates(self.anchor[None])
        if len(starts):
            self.starts = np.where(box.holds(space.firsts)[:, None], space.firsts, self.starts)
        self.ascent = Ascent(box, self.anchor, self.widths)
        self.fitness_model = FitnessModel(box.words, self.place, self.rng)
        self.goal_model = GoalModel(deal.goal, box.words, self.place, self.rng)

    def place(self, genes: Floats) -> Floats:
        """Their coordinates, in decades from the baseline."""
        return np.asarray((genes - self.anchor) * self.widths)

    def choose(self, size: int) -> list[Floats]:
        if not self.proposed:
            warn_of_unmet_starts(self.limit, len(self.box.space.starts), "search.total_lifetimes")
        is_new = self.is_new(list(self.starts))
        chosen = list(self.starts[is_new][:size])
        size -= len(chosen)
        if not size:
            return chosen
        if len(self.log) < FEWEST:
            offers = self._offers(self.anchor, 4 * size)
            return chosen + list(offers[:size])

        fitness, goal = self._fit(DRAWS)
        tried = self.log.observed(MODELLED).genes.clip(0, 1)
        station = STATIONS[self.proposed // self.method.batch % len(STATIONS)]
        cap = goal.cap(self.place(tried), fitness.cautious(self.place(tried), CAUTION), station)
        centre = self._centre(tried, fitness, goal, STAKE, cap)
        if cap is None:  # Otherwise the centre is one for a cheaper part of the front.
            self.progress.append((self.spent, fitness.in_units(self.place(centre[None]))))
        return chosen + self._taken(self._offers(centre, OFFERED * size), size, fitness, goal, cap)

    def _fit(self, draws: int) -> tuple[FitnessForecast, GoalForecast]:
        observed = self.log.observed(MODELLED)
        fitness = self.fitness_model.fit(observed, draws)
        return fitness, self.goal_model.fit(observed, draws, fitness.collapsed)

    def _offers(self, centre: Floats, count: int) -> Floats:
        """Different candidates around it, each of which may still be tried."""
        shape = count, len(centre)
        genes = centre + self.rng.standard_normal(shape) * STEP / self.widths
        jumps = self.rng.random(shape) < np.where(self.is_open, 0.25, JUMPS / max(len(centre), 4))
        genes = np.where(jumps, self.rng.random(shape), genes).clip(0, 1)
        distinct = {row.tobytes(): row for row in self.box.candidates(genes)}
        rows = np.array(list(distinct.values()))
        return rows[self.may_live(rows)]

    @property
    def is_open(self) -> Flags:
        """The genes of whose scale the baseline says nothing: terms at 0, and choices."""
        zero = self.starts[-1][[self.box.space.columns.index(name) for name in self.box.names]] == 0
        return np.asarray(zero | [not isinstance(axis, Axis) for axis in self.box.axes])

    def _taken(
        self,
        offers: Floats,
        size: int,
        fitness: FitnessForecast,
        goal: GoalForecast,
        cap: Limit | None,
    ) -> list[Floats]:
        """Those that promise or would teach most, given the results that are on their way."""
        if not len(offers):
            return []
        pending = self.pending_candidates()[-MODELLED:]
        points = self.place(self.box.genes(np.vstack([pending, offers])))
        scores = fitness.cautious(points, 0) - TRESPASS * goal.penalty(points, 0, cap)
        scores[: len(pending)] = np.nan
        covariance = fitness.posterior.covariance(points)
        for place in range(len(pending)):
            condition(covariance, place, fitness.posterior.noise)
        taken = []
        for _ in range(min(size, len(offers))):
            place = int(best_first(scores + CURIOSITY * np.sqrt(covariance.diagonal().clip(0)))[0])
            taken.append(offers[place - len(pending)])
            scores[place] = np.nan
            condition(covariance, place, fitness.posterior.noise)
        return taken

    def _centre(
        self,
        tried: Floats,
        fitness: FitnessForecast,
        goal: GoalForecast,
        stake: float,
        cap: Limit | None,
    ) -> Floats:
        """The genes that are worth most, if breaking a limit would lose this `stake`."""

        def worth(genes: Floats) -> Floats:
            points = self.place(genes)
            losses = goal.penalty(points, 0, cap) + stake * goal.risk(points)
            return self._scores(fitness, points) - losses

        return self.ascent.top(tried, worth, fitness.posterior.ridges)

    def _scores(self, fitness: FitnessForecast, points: Floats) -> Floats:
        strayed = np.where(self.box.words, points != 0, abs(points)).sum(axis=1)
        return np.asarray(fitness.cautious(points, CAUTION) - PULL * strayed)

    def appraise(self) -> Appraisal:
        fitness, goal = self._fit(LAST_DRAWS)
        tried = self.log.observed(MODELLED).genes.clip(0, 1)
        points = self.place(tried)
        stake, higher_stake = goal_model.STAKES
        aims: list[tuple[float, Limit | None]] = []
        stations = [1.0]
        if self.deal.goal and self.deal.goal.limits:
            aims.append((higher_stake, None))
        if self.deal.goal and self.deal.goal.trade_off:
            stations = np.linspace(0, 1, 9).tolist()
        scores = fitness.cautious(points, CAUTION)
        aims += [(stake, goal.cap(points, scores, station)) for station in stations]
        centres = [self._centre(tried, fitness, goal, *aim) for aim in aims]
        candidates = self.log.candidates
        suggested = self._with_exact_baseline(self.box.candidates(np.array(centres)))
        untried = {row.tobytes(): row for row in suggested if not self.log.has(row)}
        candidates = np.vstack([candidates, *untried.values()])

        genes = self.box.genes(candidates)
        points = self.place(genes)
        scores = self._scores(fitness, points)
        shares = None
        of_measures = {}
        if len(self.log) >= 2 * FEWEST:
            these, those = map(self.place, self._pairs(tried))
            shares = importance(self.box.names, these, those, lambda at: fitness.cautious(at, 0))
            of_measures = goal.importance(self.box.names, these, those)
        return Appraisal(
            candidates,
            goal.ranking(points, scores),
            goal.front_of(candidates, points, scores),
            shares,
            of_measures,
        )

    def _pairs(self, tried: Floats) -> tuple[Floats, Floats]:
        """Two samples of the region that was tried, in which genes are independent."""
        places = self.rng.integers(len(tried), size=(2, 96, tried.shape[1]))
        these, those = tried[places, np.arange(tried.shape[1])]
        return these, those

    def _with_exact_baseline(self, candidates: Floats) -> Floats:
        """A term that has not moved keeps all its digits."""
        rounded = self.box.candidates(self.anchor[None])
        return np.where(candidates == rounded, self.starts[-1], candidates)


def _width(axis: object) -> float:
    if isinstance(axis, Axis) and axis.scale != "linear":
        return float(np.clip(axis.decades, *WIDTHS))
    return USUAL_WIDTH
