"""Which learning curves are hopeless, as judged by those of the lifetimes that have ended."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from optreward.core.arrays import Floats
from optreward.runs.trainings import Record
from optreward.trainers.life import Bar

FEWEST = 12  # lifetimes that must have run to their end
BEST = 1 / 3  # the share of them that set the bar
MOST = 300  # the latest so many count
TELLING = 0.5  # the least rank correlation between the curves at a step and the fitness
CHECKS = (0.25, 0.375, 0.5, 0.625, 0.75, 0.9)
"""Shares of the last step, at which the bar is set. From the last on, no lifetime is stopped."""


class Stopping(NamedTuple):
    """A bar, with the curves and the fitness of the lifetimes that set it."""

    bar: Bar
    curves: Sequence[Floats]
    ends: Floats
    lowest: float = -np.inf
    """The least fitness that the spec allows."""

    def forecast(self, curve: Sequence[tuple[float, float]]) -> float:
        """The fitness that a lifetime counts as, if it was stopped at the end of this curve.

        It is read off a line through the others' ends against their best points by that step. Only
        the better lifetimes end, so any average of theirs would flatter a candidate that collapses.
        """
        step = curve[-1][0]
        best = max(fitness for _, fitness in curve)
        so_far = _best_so_far(self.curves, step)
        variance = so_far.var(ddof=1)
        slope = np.cov(so_far, self.ends)[0, 1] / variance if variance else 0
        expected = self.ends.mean() + max(slope, 0) * (best - so_far.mean())
        clipped = np.clip(expected, min(best, self.ends.min()), np.quantile(self.ends, 0.25))
        return max(float(clipped), self.lowest)


NO_BAR = Stopping(Bar(), [], np.zeros(0))


def _best_so_far(curves: Sequence[Floats], step: float) -> Floats:
    return np.array([curve[curve[:, 0] <= step, 1].max(initial=-np.inf) for curve in curves])


def stopping_of(records: Sequence[Record]) -> Stopping:
    """The bar lies below the median lifetime, and well below the slowest of those that ended best.

    There is none at a step where being ahead has said little of the end.
    """
    whole = [each for each in records if each["curve"] and not (each["failure"] or each["stopped"])]
    if len(whole) < FEWEST:
        return NO_BAR
    whole = sorted(whole[-MOST:], key=lambda record: -record["fitness"])
    ends = pd.Series([record["fitness"] for record in whole])
    curves = [np.array(record["curve"]) for record in whole]
    steps = np.median([curve[-1, 0] for curve in curves]) * np.array(CHECKS)
    levels = []
    for step in steps[:-1]:
        so_far = pd.Series(_best_so_far(curves, step))
        best = so_far[: int(len(whole) * BEST)]
        level = -np.inf
        varied = np.isfinite(so_far).all() and min(so_far.nunique(), ends.nunique()) > 1
        if varied and so_far.rank().corr(ends.rank()) >= TELLING:
            # Once a search has closed in, the best differ by noise alone, and so may the median.
            margin = max(best.std(), so_far.std() / 2)
            level = min(best.min() - margin, so_far.median())
        levels.append(float(level))
    return Stopping(Bar(steps.tolist(), [*levels, -np.inf]), curves, ends.to_numpy())
