"""A model of a goal's measures, as a penalty that a search subtracts from its scores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Flags, Floats
from optreward.estimation.goals import Goal, Limit, spread_along
from optreward.searches.acquisition import best_first
from optreward.searches.importance import importance
from optreward.searches.sparse_process import SparsePosterior, SparseProcess
from optreward.searches.trial_log import Observed

CAUTION = 1.3  # of the model's standard deviations, by which a front keeps the limits
STAKES = 2.0, 6.0
"""The score that a pick stands to lose by breaking a limit, and that of the pick that stands by.
Were they infinite, doubt would favour an agent that does nothing, as that keeps most limits."""
STEEPNESS = 8.0  # the score that is lost for each standard deviation of a measure beyond a limit
SKEWED = 4  # a ratio of the largest amount to the median, from which logarithms are modelled
STATIONS = (1, 0, 0.5, 0.25, 0.75, 0, 0.125, 0.625, 1, 0.375)
"""The places along a trade-off that a search looks at in turn, from the cheapest to the fittest."""
BEYOND = 0.15  # of the front's length, by which the cheapest station lies past the cheapest so far
MOST_ON_A_FRONT = 64


class _MeasureModel(NamedTuple):
    posterior: SparsePosterior
    in_logarithms: bool
    centre: float
    spread: float
    sound: float
    """The share of the trainings that did not collapse. Only those are modelled."""
    rest: float
    """What the others add to a mean."""

    def means(self, points: Floats, errors: float) -> Floats:
        """The mean amount at each point, if that is so many standard deviations higher."""
        mean, sd = self.posterior.forecast(points)
        amounts = self.centre + self.spread * (mean + errors * sd)
        if self.in_logarithms:
            amounts = np.exp(amounts.clip(max=200)) * self._smearing()
        return np.asarray(self.sound * amounts + self.rest)

    def _smearing(self) -> float:
        """The mean of the amounts over the exponential of their mean logarithm (Duan 1983)."""
        return float(np.exp(self.spread * self.posterior.errors.clip(max=3)).mean())

    def chance_of_keeping(self, points: Floats, limit: Limit) -> Floats:
        from scipy.special import ndtr

        bound = (limit.bound - self.rest) / self.sound
        if self.in_logarithms:
            bound = np.log(bound / self._smearing()) if bound > 0 else -np.inf
        mean, sd = self.posterior.forecast(points)
        room = float(bound - self.centre) / self.spread - mean
        return np.asarray(ndtr(limit.sign * room.clip(-1e9, 1e9) / (sd + 1e-9)))

    def beyond(self, points: Floats, limit: Limit, errors: float) -> Floats:
        """How far past the limit each point lies, in spreads of the measure, or else 0."""
        means = self.means(points, limit.sign * errors)
        if self.in_logarithms and limit.bound > 0:
            excess = np.log(means.clip(1e-300) / limit.bound)
        else:
            excess = means - limit.bound
        return np.asarray(np.maximum(limit.sign * excess / self.spread, 0))


class GoalForecast:
    def __init__(self, goal: Goal, models: dict[str, _MeasureModel]) -> None:
        self._goal = goal
        self._models = models

    def penalty(self, points: Floats, errors: float, cap: Limit | None = None) -> Floats:
        """It is 0 at points that keep the limits by so many standard deviations, and any `cap`."""
        total = np.zeros(len(points))
        for limit in self._goal.limits:
            if model := self._models.get(limit.measure):
                total += model.beyond(points, limit, errors)
        if cap:
            total += self._models[cap.measure].beyond(points, cap, 0)
        return STEEPNESS * total

    def importance(
        self, names: Sequence[str], these: Floats, those: Floats
    ) -> dict[str, dict[str, float]]:
        """For each measure, from two independent samples of points."""
        found = {
            measure: importance(names, these, those, partial(model.means, errors=0))
            for measure, model in self._models.items()
        }
        return {measure: shares for measure, shares in found.items() if shares}

    def risk(self, points: Floats) -> Floats:
        """The chance that each point breaks some limit."""
        kept = np.ones(len(points))
        for limit in self._goal.limits:
            if model := self._models.get(limit.measure):
                kept *= model.chance_of_keeping(points, limit)
        return 1 - kept

    def ranking(self, points: Floats, scores: Floats) -> list[int]:
        """The best that keeps the limits, the one that stands by, and then the rest in order."""
        risks = self.risk(points)
        penalties = self.penalty(points, 0).round(8)

        def ordered(stake: float) -> list[int]:
            order = best_first(scores - stake * risks)
            return list(order[np.argsort(penalties[order], kind="stable")].tolist())

        order, safer = map(ordered, STAKES)
        return list(dict.fromkeys([*order[:1], *safer[:1], *order]))

    def front_of(self, candidates: Floats, points: Floats, scores: Floats) -> Floats | None:
        return candidates[self.front(points, scores)] if self._goal.trade_off else None

    def cap(self, points: Floats, scores: Floats, station: float) -> Limit | None:
        """A limit on the measure of any trade-off, at a station along the front of these points."""
        trade_off = self._goal.trade_off
        if not trade_off or trade_off.measure not in self._models or station == 1:
            return None
        front = points[self.front(points, scores)]
        if not len(front):
            return None
        cheapest, fittest = self._models[trade_off.measure].means(front[[0, -1]], 0)
        share = station * (1 + BEYOND) - BEYOND
        return Limit(*trade_off, cheapest + share * (fittest - cheapest))

    def front(self, points: Floats, scores: Floats) -> list[int]:
        """The places of those that keep the limits and that none betters, the cheapest first."""
        trade_off = self._goal.trade_off
        if not trade_off or trade_off.measure not in self._models:
            return []
        (kept,) = np.nonzero((self.penalty(points, CAUTION) == 0) & ~np.isnan(scores))
        costs = trade_off.sign * self._models[trade_off.measure].means(points, 0)
        front = spread_along(scores[kept].round(8), costs[kept], MOST_ON_A_FRONT)
        return list(kept[front].tolist())


class GoalModel:
    def __init__(
        self,
        goal: Goal | None,
        words: Flags,
        place: Callable[[Floats], Floats],
        rng: np.random.Generator,
    ) -> None:
        """`place` gives the coordinates of genes."""
        self._goal = goal or Goal()
        self._place = place
        self._processes = {name: SparseProcess(words, rng) for name in self._goal.measures}

    def fit(self, observed: Observed, draws: int, collapsed: Flags | None = None) -> GoalForecast:
        """A limit is on a mean, so no result counts less for lying far from the others.

        Those that `collapsed` would hide what the terms do, so they count alike at every point.
        """
        models = {}
        for name, process in self._processes.items():
            given = ~np.isnan(observed.measures[name])
            if not given.any():
                continue
            count = given.sum()
            rest = 0.0
            if collapsed is not None and (given & ~collapsed).any():
                rest = float(observed.measures[name][given & collapsed].sum() / count)
                given &= ~collapsed
            amounts = observed.measures[name][given]
            in_logarithms = bool(amounts.min() > 0 and amounts.max() > SKEWED * np.median(amounts))
            values = np.log(amounts) if in_logarithms else amounts
            centre = float(values[0] + (values - values[0]).mean())
            spread = float((values - centre).std()) or 1e-12 * abs(centre) or 1e-300
            points = self._place(observed.genes[given])
            posterior = process.fit(
                points, observed.blocks[given], (values - centre) / spread, draws
            )
            models[name] = _MeasureModel(
                posterior, in_logarithms, centre, spread, len(amounts) / count, rest
            )
        return GoalForecast(self._goal, models)
