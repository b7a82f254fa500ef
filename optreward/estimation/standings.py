"""The order in which their results put candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.estimation.estimates import Estimates, descending
from optreward.estimation.goals import Goal, pareto_layers, spread_along

CAUTION = 1.3
"""The standard errors by which a candidate should keep a limit while it is being chosen. One that
lies exactly on the limit passes about one time in ten."""

Key = tuple[float, ...]
"""What sorts candidates, the best last. DEAP would rank a NaN anywhere, so a key has none."""


class Measured(NamedTuple):
    """Each candidate's mean of a measure, and its standard error. NaN is unknown."""

    mean: Floats
    error: Floats


@dataclass(frozen=True)
class Standings:
    """Candidates' fitness, the *merit* that ranks them, and the measures of any goal.

    Those that keep the limits with caution come first, then those that keep them barely, and then
    the rest from the nearest on. Merit decides among the first.
    """

    fitness: Estimates
    other: Estimates | None = None
    """The merit, where that is not mean fitness."""
    goal: Goal = field(default_factory=Goal)
    measures: Mapping[str, Measured] = field(default_factory=dict)

    @property
    def merit(self) -> Estimates:
        return self.other or self.fitness

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        others = [part.other for part in parts if part.other]
        fitness = Estimates.join(part.fitness for part in parts)
        measures = {
            name: Measured(*np.hstack([part.measures[name] for part in parts]))
            for name in parts[0].measures
        }
        return cls(fitness, Estimates.join(others) if others else None, parts[0].goal, measures)

    def take(self, rows: Any) -> Self:
        other = self.other.take(rows) if self.other else None
        measures = {
            name: Measured(mean[rows], error[rows]) for name, (mean, error) in self.measures.items()
        }
        return type(self)(self.fitness.take(rows), other, self.goal, measures)

    def put(self, rows: Integers, new: Self) -> None:
        for column, values in zip(self._columns(), new._columns(), strict=True):
            column[rows] = values

    def _columns(self) -> list[Any]:
        of_measures = [column for measured in self.measures.values() for column in measured]
        return [*self.fitness, *self.merit, *of_measures]

    def mark_diverged(self, rows: Integers) -> None:
        self.fitness.mean[rows] = np.nan
        self.merit.mean[rows] = np.nan

    def breach(self, errors: float = 0) -> Floats:
        """How far each lies beyond the limits in all, if its means are so many errors worse.

        It is 0 for one that keeps them, and infinite for one whose measure is not known.
        """
        total = np.zeros(len(self.fitness.mean))
        for limit in self.goal.limits:
            mean, error = self.measures[limit.measure]
            total += np.maximum(limit.excess(mean + limit.sign * errors * np.nan_to_num(error)), 0)
        return np.where(np.isnan(total), np.inf, total)

    def order(self, caution: float = CAUTION) -> Integers:
        """The best first, without the diverged. Mean fitness decides between equal merits."""
        order = descending(self.fitness.mean)
        if self.other:
            order = order[descending(self.other.mean[order])]
        if self.goal.limits:
            order = order[np.lexsort((self.breach(caution)[order], self.breach()[order]))]
        return order

    def keys(self) -> list[Key]:
        """They sort as `order` does."""
        columns = np.array(
            [-self.breach(), -self.breach(CAUTION), self.merit.mean, self.fitness.mean]
        )
        columns[:, np.isnan(self.merit.mean)] = -np.inf
        return list(zip(*columns.tolist(), strict=True))

    def costs(self) -> Floats:
        """The measure of the trade-off, of which less is better."""
        assert self.goal.trade_off
        return self.goal.trade_off.sign * self.measures[self.goal.trade_off.measure].mean

    def breeding_keys(self) -> list[Key]:
        """Under a trade-off the layers of the front come in turn, each with its loneliest first."""
        if not self.goal.trade_off:
            return self.keys()
        costs = self.costs()
        gains = self.merit.mean
        layers = np.full(len(gains), np.inf)
        room = np.zeros(len(gains))
        (known,) = np.nonzero((self.breach(CAUTION) == 0) & ~np.isnan(gains + costs))
        layers[known] = pareto_layers(gains[known], costs[known])
        known = known[np.lexsort((costs[known], layers[known]))]
        for members in np.split(known, np.flatnonzero(np.diff(layers[known])) + 1):
            room[members] = _crowding_distances(gains[members], costs[members])
        ranks = zip(self.keys(), layers.tolist(), room.tolist(), strict=True)
        return [(*key[:2], -layer, distance, *key[2:]) for key, layer, distance in ranks]

    def by_promise(self) -> Integers:
        """The order of `breeding_keys`, the best first, without the diverged."""
        order = self.order()
        if not self.goal.trade_off:
            return order
        keys = self.breeding_keys()
        return np.array(sorted(order.tolist(), key=keys.__getitem__, reverse=True), np.int64)

    def front(self, most: int) -> Integers:
        """Of those that keep the limits, at most so many that no other betters in both ways."""
        costs = self.costs()
        (known,) = np.nonzero((self.breach() == 0) & ~np.isnan(self.merit.mean + costs))
        return known[spread_along(self.merit.mean[known], costs[known], most)]


def _crowding_distances(gains: Floats, costs: Floats) -> Floats:
    """How far apart each one's neighbours lie along a front (Deb et al. 2002). Ends have most."""
    distances = np.full(len(gains), np.inf)
    if len(gains) > 2:
        distances[1:-1] = sum((each[2:] - each[:-2]) / np.ptp(each) for each in (gains, costs))
    return distances
