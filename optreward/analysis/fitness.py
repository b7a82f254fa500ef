"""How fitness grows over a lifetime, and how it varies over the candidates."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optreward.core.estimates import Estimates, Floats, Integers, estimate
from optreward.runs import Run

MAX_LEVELS = 16  # a column with more distinct values than this is cut into ranges


def strata(run: Run, lifetimes: int) -> tuple[Integers, Floats]:
    """The environment of each of the finalists' first lifetimes, and the environments' weights."""
    environments = run.record["environments"]
    numbers = pd.Index([each["number"] for each in environments])
    dealt = numbers.get_indexer(pd.Index(run.lifetimes["environment"].iloc[:lifetimes]))
    return dealt, np.array([each["weight"] for each in environments])


def mean_of(run: Run, values: ArrayLike) -> Estimates:
    """Estimates from any `values[row, lifetime]` of the finalists' lifetimes."""
    rows = np.atleast_2d(np.asarray(values, float))
    return estimate(rows, *strata(run, rows.shape[1]))


def ratio_of(run: Run, above: Floats, below: Floats) -> Estimates:
    """The ratio of two means over the same lifetimes, by the delta method on its logarithm."""
    top, bottom = mean_of(run, np.stack([above, below])).mean
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        log = mean_of(run, above / top - below / bottom)
        ratio = np.array([top / bottom])
        low, high = ratio * np.exp(log.low), ratio * np.exp(log.high)
    return log._replace(mean=ratio, sd=np.array([np.nan]), low=low, high=high)


def by_lifetime(run: Run, candidate: Any) -> Floats:
    """A finalist's fitness in each of its lifetimes."""
    lifetimes = run.lifetimes
    return np.asarray(lifetimes["fitness"][lifetimes["candidate"] == candidate], float)


def by_time(run: Run, candidate: Any, column: str = "fitness") -> tuple[Integers, Floats]:
    """The steps that end the time bins, and a finalist's fitness or event by [bin, lifetime]."""
    events = run.events
    steps = events["step"].unique()
    values = events[column].to_numpy(float)[(events["candidate"] == candidate).to_numpy()]
    return steps, values.reshape(-1, len(steps)).T


def cumulative(run: Run, candidate: Any, column: str = "fitness") -> pd.DataFrame:
    """A finalist's fitness, or count of an event, so far: an estimate for each `step`."""
    steps, values = by_time(run, candidate, column)
    found = mean_of(run, values.cumsum(axis=0))
    # Fitness keeps the sign that all its gains have. Counts of events have only one.
    found = found.within(-np.inf if (values < 0).any() else 0, np.inf if (values > 0).any() else 0)
    return pd.DataFrame({"step": steps, **found.columns()})


def landscape(candidates: pd.DataFrame, column: str) -> pd.DataFrame:
    """The `best` and `median` mean fitness of the candidates at each value of one column."""
    values = candidates[column]
    if values.nunique() > MAX_LEVELS:
        bands = pd.qcut(values, MAX_LEVELS, duplicates="drop")
        values = values.groupby(bands, observed=True).transform("median")
    groups = candidates["mean"].groupby(values)
    return pd.DataFrame({"best": groups.max(), "median": groups.median()})
