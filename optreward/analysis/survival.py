"""How long worlds last. One that has not died out is censored at its last step."""

import itertools
import warnings
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.estimates import LEVEL, Floats

Z = NormalDist().inv_cdf((1 + LEVEL) / 2)

_MEDIANS = {"median": "alive", "median_low": "low", "median_high": "high"}


def wilson(successes: int, trials: int) -> dict[str, float]:
    """A share with its score interval."""
    from scipy import stats  # It takes a second to import, which most commands are spared.

    low, high = stats.binomtest(successes, trials).proportion_ci(LEVEL, "wilson")
    return {"mean": successes / trials, "low": float(low), "high": float(high)}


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
            "lasted": wilson(len(own) - len(ends), len(own)),
            "median_steps": int(ends[half]) if half < len(ends) else None,
        }
    return found


def _censored(worlds: pd.DataFrame) -> Any:
    from scipy import stats

    return stats.CensoredData.right_censored(worlds["steps"], ~worlds["extinct"].astype(bool))


def kaplan_meier(worlds: pd.DataFrame) -> pd.DataFrame:
    """The share `alive` from each `step` on, in its log-log interval from `low` to `high`."""
    from scipy import stats

    survival = stats.ecdf(_censored(worlds)).sf
    with warnings.catch_warnings():  # The interval is undefined where the share is 0 or 1.
        warnings.simplefilter("ignore", RuntimeWarning)
        band = survival.confidence_interval(LEVEL, method="log-log")
    columns = {
        "step": survival.quantiles.astype(np.int64),
        "alive": survival.probabilities,
        "low": band.low.probabilities,
        "high": band.high.probabilities,
    }
    starts = {"step": 0, "alive": 1.0, "low": np.nan, "high": np.nan}
    return pd.DataFrame({name: np.append(starts[name], own) for name, own in columns.items()})


def curves(worlds: pd.DataFrame) -> pd.DataFrame:
    """Each `group`'s Kaplan-Meier curve."""
    each = {name: kaplan_meier(own) for name, own in worlds.groupby("group", sort=False)}
    return pd.concat(each, names=["group", None]).reset_index("group").reset_index(drop=True)


def medians(worlds: pd.DataFrame) -> pd.DataFrame:
    """For each `group`: where its curve, and each edge of its band, first falls to a half."""
    rows = []
    for group, own in worlds.groupby("group", sort=False):
        shares = kaplan_meier(own)
        shares["low"] = shares["low"].where(shares["alive"] > 0, 0)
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
    from scipy import stats

    # Ranks need a common end: whatever outlasts the earliest censoring is tied with it.
    both = pd.concat([first, second])
    end = np.min(both["steps"][~both["extinct"].astype(bool)].to_numpy(float), initial=np.inf)
    a, b = (
        np.where(own["extinct"] & (own["steps"] <= end), own["steps"], end + 1)
        for own in (first, second)
    )
    tied = len(np.unique(np.append(a, b))) == 1
    with np.errstate(invalid="ignore", divide="ignore"):
        log_rank = np.nan_to_num(stats.logrank(_censored(first), _censored(second)).pvalue, nan=1)
    mann_whitney = 1.0 if tied else stats.mannwhitneyu(a, b).pvalue
    share, ratio = _outlives(a, b), _hazard_ratio(first, second)
    # An interval and its test rest on different approximations, which few worlds can set at odds.
    if _at_odds(share, 0.5, mann_whitney):
        reach = abs(share[0] - 0.5) * Z / _score(mann_whitney)  # Miettinen's test-based interval.
        share = share[0], max(share[0] - reach, 0), min(share[0] + reach, 1)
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


def _outlives(a: Floats, b: Floats) -> tuple[float, float, float]:
    """With DeLong's interval, on the logit scale. It has none where all worlds tie."""

    def beaten(own: Floats, others: Floats) -> Floats:
        places = (np.sort(others).searchsorted(own, side) for side in ("left", "right"))
        return np.asarray(sum(places) / 2 / len(others))

    wins, losses = beaten(a, b), beaten(b, a)
    share = float(wins.mean())
    if min(len(a), len(b)) < 2:
        return share, np.nan, np.nan
    if share in (0, 1):  # As sure as so many pairs, all won, can make it.
        ends = wilson(int(share) * (pairs := min(len(a), len(b))), pairs)
        return share, ends["low"], ends["high"]
    error = np.sqrt(wins.var(ddof=1) / len(a) + losses.var(ddof=1) / len(b)) or np.nan
    odds = share / (1 - share) * np.exp(np.array([-Z, Z]) * error / (share * (1 - share)))
    low, high = odds / (1 + odds)
    return share, low, high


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
