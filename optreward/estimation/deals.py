"""Which environment each lifetime gets, and how candidates that lived those lifetimes rank."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optreward.core.arrays import Floats, Integers
from optreward.estimation.estimates import LEVEL, Estimates, bounded, estimate
from optreward.estimation.goals import Goal, Results, fitness_of
from optreward.estimation.intervals import NOTHING_MET, FitnessBounds, Met
from optreward.estimation.samples import MAX_AMOUNT, Samples, shares, summarised
from optreward.estimation.standings import Measured, Standings
from optreward.estimation.strata import strata_of
from optreward.numerics import streams

_HALF_MOST = np.finfo(float).max / 2


@dataclass(frozen=True)
class Deal:
    """The lifetimes of one purpose, in rounds that each meet every environment.

    With equal weights a round is a seeded shuffle. `strata.py` deals unequal ones. An estimate
    needs lifetimes that start at 0, or where `next_start` says.
    """

    seed: int
    purpose: str
    weights: Floats
    fitness_bounds: FitnessBounds | None = field(default=None, kw_only=True)
    met: Met = field(default=NOTHING_MET, kw_only=True)
    """What other lifetimes of the run scored. It stands in for an end that is not known."""

    dealt: Integers | None = field(default=None, kw_only=True)
    """If set, the environments of lifetimes that were gathered from here and there."""

    goal: Goal | None = field(default=None, kw_only=True)

    merit_is_mean: ClassVar[bool] = True

    @property
    def averages(self) -> bool:
        """Whether candidates are ranked by their mean fitness alone."""
        return self.merit_is_mean and self.goal is None

    @property
    def round(self) -> int:
        """The lifetimes of a round."""
        strata = strata_of(self.weights)
        return strata.round if strata else len(self.weights)

    def alone(self, environment: int) -> "Deal":
        """The deal of the lifetimes that one environment got."""
        fitness_bounds = self.fitness_bounds.of(environment) if self.fitness_bounds else None
        return Deal(
            self.seed, self.purpose, np.ones(1), fitness_bounds=fitness_bounds, met=self.met
        )

    def having_met(self, fitness: ArrayLike) -> Self:
        return replace(self, met=self.met.including(fitness))

    def next_start(self, used: int) -> int:
        """Where a fresh sample may start, once so many lifetimes are used."""
        if not strata_of(self.weights):
            return used
        return self._in_whole_rounds(used)

    def _in_whole_rounds(self, lifetimes: int) -> int:
        return lifetimes + (-lifetimes) % self.round

    def environments(self, lifetimes: range) -> Integers:
        if self.dealt is not None:
            return self.dealt[lifetimes.start : lifetimes.stop]
        if len(self.weights) == 1:
            return np.zeros(len(lifetimes), np.int64)
        places, wanted = self._rounds(lifetimes)
        return self._dealt(places).ravel()[wanted]

    def keys(self, lifetimes: range) -> NDArray[np.uint64]:
        """Each lifetime's random key. An environment gets that of its place in a shuffled round.

        So whole rounds that meet each environment once are the same whatever the weights.
        """
        if not strata_of(self.weights):
            return streams.keys(self.seed, self.purpose, np.arange(lifetimes.start, lifetimes.stop))
        places, wanted = self._rounds(lifetimes)
        numbers = np.empty_like(places)
        by_environment = self._dealt(places).argsort(kind="stable")
        np.put_along_axis(numbers, by_environment, self._shuffled(places).argsort(), axis=1)
        return streams.keys(self.seed, self.purpose, (numbers + places[:, :1]).ravel()[wanted])

    def _rounds(self, lifetimes: range) -> tuple[Integers, slice]:
        """The numbers [round, lifetime] of the rounds that hold these, and where they lie."""
        size = self.round
        first = lifetimes.start - lifetimes.start % size
        places = np.arange(first, self._in_whole_rounds(lifetimes.stop)).reshape(-1, size)
        return places, slice(lifetimes.start - first, lifetimes.stop - first)

    def _shuffled(self, places: Integers) -> Integers:
        return streams.keys(self.seed, f"{self.purpose}/deal", places).argsort(kind="stable")

    def _dealt(self, places: Integers) -> Integers:
        strata = strata_of(self.weights)
        if not strata:
            return self._shuffled(places)
        bits = streams.keys(self.seed, f"{self.purpose}/strata", places[:, : strata.size - 1])
        return strata.deal((bits >> np.uint64(11)) * 2.0**-53)

    def shares(self, lifetimes: range) -> Floats:
        """What each of these lifetimes weighs in a mean over them."""
        return shares(self.environments(lifetimes), self.weights)

    def rank(self, results: Results, first: int = 0, level: float = LEVEL) -> Standings:
        """The goal counts only if the results hold its measures."""
        standings = self.by_merit(fitness_of(results), first, level)
        if self.goal is None or not results.dtype.names:
            return standings
        measures = {name: self._measured(results[name], first) for name in self.goal.measures}
        return replace(standings, goal=self.goal, measures=measures)

    def by_merit(self, fitness: Floats, first: int, level: float) -> Standings:
        return Standings(self.estimate(fitness, first, level))

    def unranked(self, count: int) -> Standings:
        """The standings of so many candidates that have not lived yet."""
        other = None if self.merit_is_mean else Estimates.unknown(count)
        goal = self.goal or Goal()
        measures = {name: Measured(*np.full((2, count), np.nan)) for name in goal.measures}
        return Standings(Estimates.unknown(count), other, goal, measures)

    def _measured(self, amounts: Floats, first: int) -> Measured:
        samples = self._samples_of_measure(amounts.clip(-MAX_AMOUNT, MAX_AMOUNT), first)
        return Measured(samples.mean, samples.error.copy())

    def estimate_measure(self, amounts: Floats, met: Met) -> Estimates:
        """As `estimate`, for a measure of which the run has `met` this range.

        One that is ever huge gets no interval, and a mean that cannot overflow.
        """
        if max(-met.least, met.most) < MAX_AMOUNT:
            return bounded(self._samples_of_measure(amounts, 0), self.weights, None, met)
        counts = (~np.isnan(amounts)).sum(axis=1)
        halves = np.nansum(amounts / (2 * counts.clip(1))[:, None], axis=1)
        means = np.where(counts, 2 * halves.clip(-_HALF_MOST, _HALF_MOST), np.nan)
        return Estimates.unknown(len(amounts))._replace(mean=means, n=counts)

    def _samples_of_measure(self, amounts: Floats, first: int) -> Samples:
        """With one environment, a lifetime that gave no such number is left out."""
        dealt = self.environments(range(first, first + amounts.shape[1]))
        samples = summarised(amounts, dealt, self.weights, LEVEL, None)
        given = ~np.isnan(amounts)
        partial = np.flatnonzero(given.any(axis=1) & ~given.all(axis=1))
        if len(self.weights) > 1 or not len(partial):
            return samples
        columns = np.array(samples)
        for row in partial:
            kept = amounts[row, given[row]]
            sample = summarised(kept[None], dealt[: len(kept)], self.weights, LEVEL, None)
            columns[:, row] = np.ravel(sample)
        return Samples(*columns)

    def estimate(self, fitness: Floats, first: int = 0, level: float = LEVEL) -> Estimates:
        """Estimates from `fitness[candidate, lifetime]`, whose lifetimes count from `first`."""
        return self.bounded(self.samples(fitness, first, level))

    def samples(self, fitness: Floats, first: int = 0, level: float = LEVEL) -> Samples:
        """The first half of `estimate`, for lifetimes that cannot be kept until the run ends."""
        dealt = self.environments(range(first, first + fitness.shape[1]))
        return summarised(fitness, dealt, self.weights, level, self.fitness_bounds)

    def bounded(self, samples: Samples) -> Estimates:
        return bounded(samples, self.weights, self.fitness_bounds, self.met)

    def gain(self, differences: Floats, level: float = LEVEL) -> Estimates:
        """Estimates from differences in fitness [pair of candidates, lifetime].

        The deal must have met the lifetimes of both, unless the bounds of fitness are known.
        """
        dealt = self.environments(range(differences.shape[1]))
        return estimate(differences, dealt, self.weights, level, *self._of_differences())

    def _of_differences(self) -> tuple[FitnessBounds | None, Met]:
        if not self.fitness_bounds:
            return None, self.met.of_differences()
        known = [
            end
            for end in (self.fitness_bounds.low.min(), self.fitness_bounds.high.max())
            if np.isfinite(end)
        ]
        return self.fitness_bounds.of_differences(), self.met.including(known).of_differences()


def typical(fitness: Floats, environments: Integers) -> int:
    """A lifetime of `fitness[candidate, lifetime]` in which each candidate does about as usual.

    It lies in the environment where the first candidate's mean is the median one. Within that, the
    candidates are as near as can be to their medians, and the first counts as much as the rest.
    """
    fitness = np.nan_to_num(fitness)
    means = np.bincount(environments, fitness[0]) / np.bincount(environments).clip(1)
    middle = np.argsort(means[environments], kind="stable")[len(environments) // 2]
    (lifetimes,) = np.nonzero(environments == environments[middle])
    lived = fitness[:, lifetimes]
    scales = np.ptp(lived, axis=1, keepdims=True)
    distances = abs(lived - np.median(lived, axis=1, keepdims=True)) / np.where(scales, scales, 1)
    total = max(0, len(lived) - 2) * distances[0] + distances.sum(axis=0)
    return int(lifetimes[total.argmin()])
