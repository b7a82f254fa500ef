"""How long worlds last. One that has not died out is censored at its last step."""

import itertools
from statistics import NormalDist
from typing import Any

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
    for strategy, own in replicates.groupby("strategy", sort=False):
        ends, half = np.sort(own["steps"][own["extinct"]]), (len(own) - 1) // 2
        found[str(strategy)] = {
            "replicates": len(own),
            "extinct": len(ends),
            "lasted": share_of(len(own) - len(ends), len(own)),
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
    """Of the beta distribution with this mean and mean square."""
    from scipy.special import betaincinv

    with np.errstate(divide="ignore", invalid="ignore"):
        size = (mean - square) / (square - mean * mean)
        return np.asarray(betaincinv(mean * size, (1 - mean) * size, share))


def curves(worlds: pd.DataFrame) -> pd.DataFrame:
    """Each `group`'s Kaplan-Meier curve."""
    each = {name: kaplan_meier(own) for name, own in worlds.groupby("group", sort=False)}
    return pd.concat(each, names=["group", None]).reset_index("group").reset_index(drop=True)


def medians(worlds: pd.DataFrame) -> pd.DataFrame:
    """For each `group`: where its curve, and each edge of its band, first falls to a half."""
    rows = []
    for group, own in worlds.groupby("group", sort=False):
        shares = kaplan_meier(own)
        halves = {
            name: shares["step"][shares[column] <= 0.5 + 1e-12].min()
            for name, column in _MEDIANS.items()
        }
        counts = {"worlds": len(own), "extinct": int(own["extinct"].sum())}
        rows.append({"group": group, **counts, "longest": own["steps"].max(), **halves})
    return pd.DataFrame(rows).astype(dict.fromkeys(_MEDIANS, "Int64"))


def holm(p: Floats) -> Floats:
    """P-values adjusted so that the chance of any false finding is at most the level."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def comparisons(worlds: pd.DataFrame) -> pd.DataFrame:
    """Each pair of groups. Each test's p-values are adjusted over all the pairs, by Holm."""
    pairs = itertools.combinations(worlds.groupby("group", sort=False), 2)
    rows = [{"first": a, "second": b, **compare(one, other)} for (a, one), (b, other) in pairs]
    table = pd.DataFrame(rows)
    for test in table.filter(regex="_p$"):
        table[f"{str(test).removesuffix('_p')}_holm"] = holm(table[test].to_numpy())
    return table


def compare(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, float]:
    """`outlives` is the chance that a world of the first outlasts one of the second, with ties
    as halves. `hazard_ratio` is the first's risk of dying out over the second's."""
    mann_whitney, share = _ranked(first, second)
    log_rank, ratio = _log_rank(first, second), _hazard_ratio(first, second)
    # An interval and its test rest on different approximations, which few worlds can set at odds.
    if _at_odds(ratio, 1, log_rank):
        reach = abs(np.log(ratio[0])) * Z / _score(log_rank)
        ratio = ratio[0], ratio[0] * np.exp(-reach), ratio[0] * np.exp(reach)
    return {
        **dict(zip(("outlives", "outlives_low", "outlives_high"), share, strict=True)),
        "mann_whitney_p": float(mann_whitney),
        **dict(zip((f"hazard_ratio{end}" for end in ("", "_low", "_high")), ratio, strict=True)),
        "log_rank_p": float(log_rank),
    }


def _at_odds(estimate: tuple[float, float, float], null: float, p: float) -> bool:
    _, low, high = estimate
    return bool(low <= null <= high if p < 1 - LEVEL else null < low or high < null)


def _score(p: float) -> float:
    """The normal deviate that has this two-sided p-value."""
    return -NormalDist().inv_cdf(min(max(p, 1e-300), 0.9) / 2)


def _ranked(first: pd.DataFrame, second: pd.DataFrame) -> tuple[float, tuple[float, float, float]]:
    """Mann and Whitney's p, and the chance to outlive. That has no interval where all worlds tie.

    Where the two are at odds, the one that finds a difference gives way.
    """
    from scipy import stats

    # Ranks need a common end: whatever outlasts the earliest censoring is tied with it.
    both = pd.concat([first, second])
    end = np.min(both["steps"][~both["extinct"].astype(bool)].to_numpy(float), initial=np.inf)
    steps = np.where(both["extinct"] & (both["steps"] <= end), both["steps"], end + 1)
    if np.ptp(steps) == 0:
        return 1.0, (0.5, np.nan, np.nan)
    a, b = np.split(steps, [len(first)])
    ranks = stats.rankdata(steps)
    p = _shuffled(ranks, len(a)) if _are_few(ranks, len(a)) else stats.mannwhitneyu(a, b).pvalue
    found = _outlives(a, b)
    share, low, high = found.mean[0], found.low[0], found.high[0]
    if p < 1 - LEVEL and not outside(found, 0.5) > 0:
        p = p_value(lambda level: outside(_outlives(a, b, level), 0.5))
    elif _at_odds((share, low, high), 0.5, p):
        reach = abs(share - 0.5) * Z / _score(p)  # Miettinen's test-based interval.
        low, high = max(min(low, share - reach), 0), min(max(high, share + reach), 1)
    return float(p), (share, low, high)


def _outlives(a: Floats, b: Floats, level: float = LEVEL) -> Estimates:
    """As in DeLong's method, each group adds the error in its worlds' mean share of wins."""

    def beaten(steps: Floats, others: Floats) -> Estimates:
        places = (np.sort(others).searchsorted(steps, side) for side in ("left", "right"))
        return Sample.of(sum(places) / 2 / len(others), 0, 1).mean(level)

    wins = beaten(a, b)
    lead = difference(wins, beaten(b, a))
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


def _hazard_ratio(first: pd.DataFrame, second: pd.DataFrame) -> tuple[float, float, float]:
    """Cox's, with Breslow's ties and Wald's interval. NaN where it is 0 or infinite."""
    from scipy import optimize

    ends = [own["steps"][own["extinct"].astype(bool)].to_numpy() for own in (first, second)]
    a, b = (
        len(own) - np.sort(own["steps"]).searchsorted(np.append(*ends)) for own in (first, second)
    )

    def chances(log: float) -> Floats:
        """That each extinction falls to the first."""
        return np.asarray(a * np.exp(log) / (a * np.exp(log) + b))

    if not np.count_nonzero(b == 0) < len(ends[0]) < np.count_nonzero(a):
        return np.nan, np.nan, np.nan
    log = optimize.brentq(lambda log: chances(log).sum() - len(ends[0]), -40, 40)
    reach = Z / np.sqrt((chances(log) * (1 - chances(log))).sum())
    return float(np.exp(log)), float(np.exp(log - reach)), float(np.exp(log + reach))
