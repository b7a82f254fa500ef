"""How long worlds last. One that has not died out is censored at its last step."""

import itertools
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optreward.analysis.means import Sample, difference, outside, p_value, share_of
from optreward.core.arrays import Floats
from optreward.estimation.estimates import LEVEL, Estimates

Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
FEWEST_UNTIED = 20  # worlds in the smaller group, for a rank test's normal approximation
SHUFFLES = 19_999

_MEDIANS = {"median": "alive", "median_low": "low", "median_high": "high"}


def curve(replicates: pd.DataFrame) -> pd.Series:
    """The share still alive, from step 0 and after each extinction, of worlds run equally long."""
    ends = replicates["steps"][replicates["extinct"]].value_counts().sort_index()
    return pd.concat([pd.Series([1.0]), 1 - ends.cumsum() / len(replicates)])


def by_strategy(replicates: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """`median_steps` is the step by which half the worlds had died out, or None if fewer did."""
    found = {}
    for strategy, worlds in replicates.groupby("strategy", sort=False):
        ends = np.sort(worlds["steps"][worlds["extinct"]])
        half = (len(worlds) - 1) // 2
        found[str(strategy)] = {
            "replicates": len(worlds),
            "extinct": len(ends),
            "lasted": share_of(len(worlds) - len(ends), len(worlds)),
            "median_steps": int(ends[half]) if half < len(ends) else None,
        }
    return found


def _risks(worlds: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """The steps at which worlds end, how many were at risk at each, and how many died out."""
    steps, places, ending = np.unique(worlds["steps"], return_inverse=True, return_counts=True)
    deaths = np.bincount(places, worlds["extinct"].to_numpy(float))
    return steps, ending[::-1].cumsum()[::-1].astype(float), deaths.astype(float)


def kaplan_meier(worlds: pd.DataFrame) -> pd.DataFrame:
    """The share `alive` from each `step` on, in an interval from `low` to `high`.

    The interval is the beta product of Fay, Brittain and Proschan (2013). Until a world is
    censored it is Clopper and Pearson's, so it holds where all worlds last, or none.
    """
    steps, at_risk, deaths = _risks(worlds)
    steps = np.append(0, steps)
    at_risk = np.append(len(worlds), at_risk)
    deaths = np.append(0, deaths)
    left = at_risk - deaths
    # The first two moments of the product of a Beta(left + 1, deaths) for each step.
    mean = np.cumprod((left + 1) / (at_risk + 1))
    square = mean * np.cumprod((left + 2) / (at_risk + 2))
    tail = (1 - LEVEL) / 2
    high = _beta_quantile(mean, square, 1 - tail)
    low = _beta_quantile(mean * left / (left + 1), square * left / (left + 2), tail)
    return pd.DataFrame(
        {
            "step": steps.astype(np.int64),
            "alive": np.cumprod(left / at_risk),
            "low": np.where(left > 0, low, 0),
            "high": np.where(deaths.cumsum() > 0, high, 1),
        }
    )


def _beta_quantile(mean: NDArray[Any], square: NDArray[Any], share: float) -> Floats:
    """A quantile of the beta distribution with this mean and mean square."""
    from scipy.special import betaincinv

    with np.errstate(divide="ignore", invalid="ignore"):
        size = (mean - square) / (square - mean * mean)
        return np.asarray(betaincinv(mean * size, (1 - mean) * size, share))


def curves(worlds: pd.DataFrame) -> pd.DataFrame:
    """Each `group`'s Kaplan-Meier curve."""
    by_group = {
        name: kaplan_meier(members) for name, members in worlds.groupby("group", sort=False)
    }
    return pd.concat(by_group, names=["group", None]).reset_index("group").reset_index(drop=True)


def medians(worlds: pd.DataFrame) -> pd.DataFrame:
    """For each `group`: where its curve, and each edge of its band, first falls to a half."""
    rows = []
    for group, members in worlds.groupby("group", sort=False):
        shares = kaplan_meier(members)
        halves = {
            name: shares["step"][shares[column] <= 0.5 + 1e-12].min()
            for name, column in _MEDIANS.items()
        }
        counts = {"worlds": len(members), "extinct": int(members["extinct"].sum())}
        rows.append({"group": group, **counts, "longest": members["steps"].max(), **halves})
    return pd.DataFrame(rows).astype(dict.fromkeys(_MEDIANS, "Int64"))


def holm(p: Floats) -> Floats:
    """P-values adjusted so that the chance of any false finding is at most the level."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def comparisons(worlds: pd.DataFrame) -> pd.DataFrame:
    """Each pair of groups. Each test's p-values are adjusted over all the pairs, by Holm."""
    pairs = itertools.combinations(worlds.groupby("group", sort=False), 2)
    rows = [
        {"first": first, "second": second, **compare(first_worlds, second_worlds)}
        for (first, first_worlds), (second, second_worlds) in pairs
    ]
    table = pd.DataFrame(rows)
    for test in table.filter(regex="_p$"):
        table[f"{str(test).removesuffix('_p')}_holm"] = holm(table[test].to_numpy())
    return table


class _Estimate(NamedTuple):
    value: float
    low: float
    high: float


def compare(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, float]:
    """Two groups of worlds, compared by their ranks and by their hazards.

    `outlives` is the chance that a world of the first outlasts one of the second, with ties as
    halves. `hazard_ratio` is the first's risk of dying out over the second's.
    """
    mann_whitney_p, outlives = _ranked(first, second)
    log_rank_p = _log_rank(first, second)
    ratio = _hazard_ratio(first, second)
    # An interval and its test rest on different approximations, which few worlds can set at odds.
    if _at_odds(ratio, 1, log_rank_p):
        reach = abs(np.log(ratio.value)) * Z / _score(log_rank_p)
        ratio = ratio._replace(low=ratio.value * np.exp(-reach), high=ratio.value * np.exp(reach))
    return {
        "outlives": outlives.value,
        "outlives_low": outlives.low,
        "outlives_high": outlives.high,
        "mann_whitney_p": mann_whitney_p,
        "hazard_ratio": ratio.value,
        "hazard_ratio_low": ratio.low,
        "hazard_ratio_high": ratio.high,
        "log_rank_p": float(log_rank_p),
    }


def _at_odds(estimate: _Estimate, null: float, p: float) -> bool:
    """Whether an interval and a test disagree about the null value."""
    if p < 1 - LEVEL:
        return bool(estimate.low <= null <= estimate.high)
    return bool(null < estimate.low or estimate.high < null)


def _score(p: float) -> float:
    """The normal deviate that has this two-sided p-value."""
    return -NormalDist().inv_cdf(min(max(p, 1e-300), 0.9) / 2)


def _ranked(first: pd.DataFrame, second: pd.DataFrame) -> tuple[float, _Estimate]:
    """Mann and Whitney's p, and the chance to outlive. That has no interval where all worlds tie.

    Where the two are at odds, the one that finds a difference gives way.
    """
    from scipy import stats

    # Ranks need a common end: whatever outlasts the earliest censoring is tied with it.
    both = pd.concat([first, second])
    end = np.min(both["steps"][~both["extinct"].astype(bool)].to_numpy(float), initial=np.inf)
    steps = np.where(both["extinct"] & (both["steps"] <= end), both["steps"], end + 1)
    if np.ptp(steps) == 0:
        return 1.0, _Estimate(0.5, np.nan, np.nan)
    first_steps, second_steps = np.split(steps, [len(first)])
    ranks = stats.rankdata(steps)
    p = (
        _shuffled(ranks, len(first_steps))
        if _are_few(ranks, len(first_steps))
        else stats.mannwhitneyu(first_steps, second_steps).pvalue
    )
    found = _outlives(first_steps, second_steps)
    share, low, high = found.mean[0], found.low[0], found.high[0]
    if p < 1 - LEVEL and not outside(found, 0.5) > 0:
        p = p_value(lambda level: outside(_outlives(first_steps, second_steps, level), 0.5))
    elif _at_odds(_Estimate(share, low, high), 0.5, p):
        reach = abs(share - 0.5) * Z / _score(p)  # Miettinen's test-based interval.
        low, high = max(min(low, share - reach), 0), min(max(high, share + reach), 1)
    return float(p), _Estimate(share, low, high)


def _outlives(first_steps: Floats, second_steps: Floats, level: float = LEVEL) -> Estimates:
    """As in DeLong's method, each group adds the error in its worlds' mean share of wins."""

    def beaten(steps: Floats, others: Floats) -> Estimates:
        places = (np.sort(others).searchsorted(steps, side) for side in ("left", "right"))
        return Sample.of(sum(places) / 2 / len(others), 0, 1).mean(level)

    wins = beaten(first_steps, second_steps)
    lead = difference(wins, beaten(second_steps, first_steps))
    below, above = lead.mean - lead.low, lead.high - lead.mean
    return Estimates.between(wins.mean, wins.mean - below, wins.mean + above).within(0, 1)


def _log_rank(first: pd.DataFrame, second: pd.DataFrame) -> float:
    from scipy import stats

    both = pd.concat([first, second])
    steps, at_risk, deaths = _risks(both)
    hazard = np.cumsum(deaths / at_risk)[steps.searchsorted(both["steps"])]
    scores = both["extinct"].to_numpy(float) - hazard
    if np.ptp(scores) == 0:
        return 1.0
    if _are_few(scores, len(first)):
        return _shuffled(scores, len(first))
    groups = (
        stats.CensoredData.right_censored(worlds["steps"], ~worlds["extinct"].astype(bool))
        for worlds in (first, second)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.nan_to_num(stats.logrank(*groups).pvalue, nan=1))


def _are_few(scores: Floats, first: int) -> bool:
    """Whether the smaller group is due too few worlds that differ from the commonest end."""
    untied = 1 - np.unique(scores, return_counts=True)[1].max() / len(scores)
    return bool(min(first, len(scores) - first) * untied < FEWEST_UNTIED)


def _shuffled(scores: Floats, first: int) -> float:
    """The two-sided p-value of the sum of the first so many scores, by a permutation test."""
    values, counts = np.unique(scores, return_counts=True)
    dealt = np.random.default_rng(0).multivariate_hypergeometric(counts, first, SHUFFLES, "count")
    excess = dealt @ values - scores[:first].sum()
    rounding = 1e-9 * abs(scores).max()
    tail = min(np.count_nonzero(excess <= rounding), np.count_nonzero(excess >= -rounding))
    return min(1.0, 2 * (tail + 1) / (SHUFFLES + 1))


def _hazard_ratio(first: pd.DataFrame, second: pd.DataFrame) -> _Estimate:
    """Cox's ratio, with Breslow's ties and Wald's interval. NaN where it is 0 or infinite."""
    from scipy import optimize

    first_ends = first["steps"][first["extinct"].astype(bool)].to_numpy()
    second_ends = second["steps"][second["extinct"].astype(bool)].to_numpy()
    extinctions = np.append(first_ends, second_ends)
    first_at_risk = len(first) - np.sort(first["steps"]).searchsorted(extinctions)
    second_at_risk = len(second) - np.sort(second["steps"]).searchsorted(extinctions)

    def chances(log_ratio: float) -> Floats:
        """The chance that each extinction falls to the first group."""
        first_hazard = first_at_risk * np.exp(log_ratio)
        return np.asarray(first_hazard / (first_hazard + second_at_risk))

    if (
        not np.count_nonzero(second_at_risk == 0)
        < len(first_ends)
        < np.count_nonzero(first_at_risk)
    ):
        return _Estimate(np.nan, np.nan, np.nan)
    log = optimize.brentq(lambda log_ratio: chances(log_ratio).sum() - len(first_ends), -40, 40)
    reach = Z / np.sqrt((chances(log) * (1 - chances(log))).sum())
    return _Estimate(float(np.exp(log)), float(np.exp(log - reach)), float(np.exp(log + reach)))
