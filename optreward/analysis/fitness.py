"""How fitness grows over a lifetime, and how it varies over the candidates."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optreward.analysis.means import Sample
from optreward.core.arrays import Floats, Integers
from optreward.estimation.estimates import LEVEL, Estimates, bounded
from optreward.estimation.intervals import NOTHING_MET, FitnessBounds
from optreward.estimation.samples import summarised
from optreward.runs import StoredRun

MAX_LEVELS = 16  # a column with more distinct values than this is cut into ranges


def strata(run: StoredRun, lifetimes: int) -> tuple[Integers, Floats]:
    """The environment of each of the finalists' first lifetimes, and the environments' weights."""
    environments = run.record["environments"]
    numbers = pd.Index([environment["number"] for environment in environments])
    dealt = numbers.get_indexer(pd.Index(run.lifetimes["environment"].iloc[:lifetimes]))
    return dealt, np.array([environment["weight"] for environment in environments])


def fitness_range(run: StoredRun) -> FitnessBounds:
    """The range of a lifetime's fitness in each environment, as far as the run knew it."""
    unknown = [[None] * len(run.record["environments"])] * 2
    low, high = np.array(run.record.get("stakes") or unknown, float)
    return FitnessBounds(
        np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    )


def samples_of(
    run: StoredRun, values: ArrayLike, low: float = -np.inf, high: float = np.inf
) -> list[Sample]:
    """Each row of `values[row, lifetime]`, of one quantity in the finalists' first lifetimes."""
    rows = np.atleast_2d(np.asarray(values, float))
    environments, weights = strata(run, rows.shape[1])
    met = NOTHING_MET.including(rows)
    ends = FitnessBounds.between(low, high, len(weights))
    return [Sample(row, ends, met, environments, weights) for row in rows]


def fitness_of(run: StoredRun, candidate: Any) -> Sample:
    (sample,) = samples_of(run, by_lifetime(run, candidate))
    met = sample.met.including(run.lifetimes["fitness"].to_numpy(float))
    return replace(sample, fitness_bounds=fitness_range(run), met=met)


def mean_of(
    run: StoredRun, values: ArrayLike, low: float = -np.inf, high: float = np.inf
) -> Estimates:
    """The mean of each of `samples_of`."""
    rows = np.atleast_2d(np.asarray(values, float))
    if not rows.shape[1]:
        return Estimates.unknown(len(rows))
    ends = FitnessBounds.between(low, high, len(run.record["environments"]))
    return _means(run, rows, ends, others=rows.reshape(1, -1))


def _means(run: StoredRun, rows: Floats, ends: FitnessBounds, others: Floats) -> Estimates:
    """The mean of each row, as `Sample.mean` gives it, but in one pass.

    Where `ends` leave the range open, a row's is that of `others[row or 0, value]`.
    """
    environments, weights = strata(run, rows.shape[1])
    samples = summarised(rows, environments, weights, LEVEL, ends)
    samples = samples._replace(
        least=np.minimum(samples.least, np.fmin.reduce(others, axis=1, initial=np.inf)),
        most=np.maximum(samples.most, np.fmax.reduce(others, axis=1, initial=-np.inf)),
    )
    known = np.array([ends.low.min(), ends.high.max()])
    return bounded(samples, weights, ends, NOTHING_MET.including(known[np.isfinite(known)]))


def ratio_of(run: StoredRun, above: Floats, below: Floats) -> Estimates:
    """The ratio of two mean counts over the same lifetimes."""
    top, bottom = samples_of(run, np.stack([above, below]), low=0)
    return top.over(bottom)


def by_lifetime(run: StoredRun, candidate: Any) -> Floats:
    """A finalist's fitness in each of its lifetimes."""
    lifetimes = run.lifetimes
    return np.asarray(lifetimes["fitness"][lifetimes["candidate"] == candidate], float)


def by_time(run: StoredRun, candidate: Any, column: str = "fitness") -> tuple[Integers, Floats]:
    """The steps that end the time bins, and a finalist's fitness or event by [bin, lifetime]."""
    events = run.events
    steps = events["step"].unique()
    values = events[column].to_numpy(float)[(events["candidate"] == candidate).to_numpy()]
    return steps, values.reshape(-1, len(steps)).T


def cumulative(run: StoredRun, candidate: Any, column: str = "fitness") -> pd.DataFrame:
    """A finalist's fitness, or count of an event, so far: an estimate for each `step`."""
    steps, values = by_time(run, candidate, column)
    so_far = values.cumsum(axis=0)
    # [finalist, lifetime, bin]
    gains = run.events[column].to_numpy(float).reshape(-1, *values.T.shape)
    everyone = gains.cumsum(axis=2)
    # Fitness keeps the sign that all its gains have. Counts of events have only one.
    low = -np.inf if (gains < 0).any() else 0
    high = 0 if low < 0 and not (gains > 0).any() else np.inf
    ends = FitnessBounds.between(low, high, len(run.record["environments"]))
    if column == "fitness" and _adds_up(so_far[-1], by_lifetime(run, candidate)):
        # What only grows, or only falls, stays within the range of a whole life.
        whole = fitness_range(run)
        ends = FitnessBounds(
            whole.low if high == 0 else ends.low, whole.high if low == 0 else ends.high
        )
    found = _means(run, so_far, ends, others=everyone.reshape(-1, len(steps)).T)
    return pd.DataFrame({"step": steps, **found.columns()})


def _adds_up(totals: Floats, fitness: Floats) -> bool:
    """Whether fitness is the sum over the bins. Test episodes and users' functions make it not."""
    return bool(np.allclose(totals, fitness[: len(totals)], equal_nan=True))


def landscape(candidates: pd.DataFrame, column: str) -> pd.DataFrame:
    """The `best` and `median` mean fitness of the candidates at each value of one column."""
    values = candidates[column]
    if values.nunique() > MAX_LEVELS:
        bands = pd.qcut(values, MAX_LEVELS, duplicates="drop")
        values = values.groupby(bands, observed=True).transform("median")
    groups = candidates["mean"].groupby(values)
    return pd.DataFrame({"best": groups.max(), "median": groups.median()})
