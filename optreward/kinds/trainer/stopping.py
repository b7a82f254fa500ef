"""Which learning curves are hopeless, as judged by those of the lifetimes that have ended."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from optreward.runs.trainings import Record
from optreward.trainers.life import Bar

FEWEST = 12  # lifetimes that must have run to their end
BEST = 1 / 3  # the share of them that set the bar
MOST = 300  # the latest so many count
TELLING = 0.5  # the least rank correlation between the curves at a step and the fitness
CHECKS = (
    0.25,
    0.375,
    0.5,
    0.625,
    0.75,
    0.9,
)  # shares of the last step; from the last, none is stopped

Stopping = tuple[Bar, float]
"""A bar, and the fitness that a lifetime counts as if it falls below that."""

NO_BAR: Stopping = Bar(), np.nan


def bar_of(records: Sequence[Record]) -> Stopping:
    """It lies below the median lifetime, and well below the slowest of those that ended best.

    There is none at a step where being ahead has said little of the end.
    """
    whole = [own for own in records if own["curve"] and not (own["failure"] or own["stopped"])]
    if len(whole) < FEWEST:
        return NO_BAR
    whole = sorted(whole[-MOST:], key=lambda own: -own["fitness"])
    ends = pd.Series([own["fitness"] for own in whole])
    curves = [np.array(own["curve"]) for own in whole]
    steps = np.median([curve[-1, 0] for curve in curves]) * np.array(CHECKS)
    levels = []
    for step in steps[:-1]:
        so_far = pd.Series([curve[curve[:, 0] <= step, 1].max(initial=-np.inf) for curve in curves])
        best, level = so_far[: int(len(whole) * BEST)], -np.inf
        varied = np.isfinite(so_far).all() and min(so_far.nunique(), ends.nunique()) > 1
        if varied and so_far.rank().corr(ends.rank()) >= TELLING:
            level = min(best.min() - best.std(), so_far.median())
        levels.append(float(level))
    return Bar(steps.tolist(), [*levels, -np.inf]), float(ends.quantile(0.25))
