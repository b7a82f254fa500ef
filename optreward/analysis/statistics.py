"""The lineage statistics of some lifetimes, and intervals from the logs that they came from.

Lifetimes in one log are relatives. So an interval is a jackknife that leaves out whole logs.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.moments import Moments, merged, within
from optreward.core.arrays import Floats
from optreward.estimation import intervals
from optreward.estimation.estimates import LEVEL

STATISTICS = ("mean_abs_weight", "corr_offspring", "corr_rate", "ols_offspring", "ols_rate")
LEAST = 0, -1, -1, -np.inf, -np.inf  # that each can be
MOST = np.inf, 1, 1, np.inf, np.inf
COLLINEAR = 1e-10  # An eigenvalue of the weights' correlations below this is rounding.

Treated = Mapping[str, Moments]
"""Some lifetimes, by their treatment."""


def statistics(moments: Moments | None, channels: int) -> Floats:
    """[channel, statistic], NaN where there is none."""
    found = np.full((channels, len(STATISTICS)), np.nan)
    if moments is None:
        return found
    found[:, 0] = moments.sizes[:channels] / moments.n
    sd = moments.sd
    varied = np.flatnonzero(sd[:channels])
    scored = moments.products[varied] / moments.n / sd[varied, None]
    found[varied, 1:3] = np.clip(scored[:, -2:] / np.where(sd[-2:], sd[-2:], np.nan), -1, 1)
    values, vectors = np.linalg.eigh(scored[:, varied] / sd[varied])
    sound = values > COLLINEAR
    fitted = (vectors[:, sound] / values[sound]) @ (vectors[:, sound].T @ scored[:, -2:])
    alone = (vectors[:, ~sound] ** 2).sum(axis=1) < COLLINEAR
    found[varied[alone], 3:] = fitted[alone]
    return found


def reasons(moments: Moments | None, found: Floats) -> list[str | None]:
    """For each channel, why some of its statistics are NaN."""

    def reason(channel: int) -> str | None:
        if moments is None:
            return "there are no lifetimes"
        if not moments.sd[channel]:
            return "the weight is constant"
        faults = np.isnan(found[channel, 1:4])
        why = ("offspring are constant", "the rate is constant", "it is collinear with others")
        return "; ".join(itertools.compress(why, faults)) or None

    return [reason(channel) for channel in range(len(found))]


def stacked(tables: Mapping[Any, pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    """Tables one below another, with their keys as the first columns."""
    whole: pd.DataFrame = pd.concat(tables, names=[*keys, None])
    return whole.reset_index(keys).reset_index(drop=True)


def joined(first: Treated, second: Treated) -> Treated:
    found = dict(first)
    for name, moments in second.items():
        found[name] = merged(found.get(name), moments) or moments
    return found


def jackknife(
    parts: Sequence[Treated], measure: Callable[[Moments | None], Floats]
) -> tuple[Floats, Floats, Floats]:
    """The measure of all the parts together, and the ends of its interval. One part gives NaN.

    It is taken within treatments. Their means differ in weights and in offspring alike, which
    would otherwise pass for a correlation.
    """
    present = [part for part in parts if part]
    nothing: Treated = {}
    before = list(itertools.accumulate(present, joined, initial=nothing))
    whole = measure(within(before[-1].values()))
    n = len(present)
    if n < 2:
        return whole, whole * np.nan, whole * np.nan
    after = list(itertools.accumulate(reversed(present), joined, initial=nothing))
    others = (joined(before[left_out], after[n - 1 - left_out]) for left_out in range(n))
    without = np.array([measure(within(rest.values())) for rest in others])
    sizes = np.array([sum(moments.n for moments in part.values()) for part in present], float)
    below, above = _sides((n - 1) * (without.mean(axis=0) - without), sizes)
    return whole, whole - below, whole + above


def _sides(pulls: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """How far an interval reaches below and above its estimate.

    `pulls[part, ...]` are Tukey's pseudo-values less their mean, and are taken as a sample.
    A few lasting worlds may have nearly all the lifetimes, so the degrees of freedom come from
    Kish's effective number of parts. Parts that all agree give no interval.
    """
    n = len(pulls)
    spread = np.sqrt((pulls**2).sum(axis=0))
    spread = np.where(spread > 0, spread, np.nan)
    skew = ((pulls / spread) ** 3).sum(axis=0)
    freedom = max(sizes.sum() ** 2 / (sizes**2).sum() - 1, 1)
    below, above = intervals.noise(spread / np.sqrt(n * (n - 1)), skew, freedom, LEVEL)
    unmet = intervals.unmet_lifetimes(n, LEVEL) / n
    return (
        intervals.side(below, -unmet * pulls.min(axis=0)),
        intervals.side(above, unmet * pulls.max(axis=0)),
    )
