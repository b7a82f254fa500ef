"""Naming treatments, and comparing each gene between them with worlds as the unit.

A *treatment* is all that a world is run under but its seed and replicate. Worlds of different
treatments that share those two start alike, so they are not independent. The standard error of a
difference therefore adds up over *starts*. It is Welch's where no worlds share a start, and that of
the paired t test where all do.
"""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from optreward.analysis.statistics import t_interval
from optreward.analysis.survival import holm
from optreward.core.estimates import LEVEL

DIFFERENCE = 0.2
POWER = 0.8
ALL_PAIRS = 8  # With more treatments, each is compared with the first.

_START = ["seed", "replicate"]


def names_of(conditions: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each run, the settings in which it differs from some other. Those are "" if none does."""
    words = list(zip(*_differences("", list(conditions)), strict=True))
    return [", ".join(filter(None, own)) for own in words] or [""] * len(conditions)


def _differences(key: str, values: list[Any]) -> Iterator[list[str]]:
    texts = [json.dumps(value, sort_keys=True) for value in values]
    if len(set(texts)) < 2:
        return
    tables = [value for value in values if isinstance(value, Mapping)]
    if not tables or len(tables) + values.count(None) < len(values):
        shown = (
            "none" if v is None else v if isinstance(v, str) else json.dumps(v) for v in values
        )
        yield [f"{key}={text}" for text in shown]
        return
    if len(tables) < len(values):  # such as a food that only some have
        yield [f"{key} {'absent' if value is None else 'present'}" for value in values]
    for name in dict.fromkeys(name for table in tables for name in table):
        inner = [(tables[0] if value is None else value).get(name) for value in values]
        for words in _differences(f"{key}.{name}".lstrip("."), inner):
            yield ["" if value is None else text for value, text in zip(values, words, strict=True)]


def tables(worlds: pd.DataFrame, difference: float) -> dict[str, pd.DataFrame]:
    """From each world's treatment, seed, replicate and log. There are none for one treatment."""
    if worlds["treatment"].nunique() < 2:
        return {}
    shifts, sizes = {}, {}
    for name, own in worlds.drop_duplicates(["treatment", *_START]).groupby(
        "treatment", sort=False
    ):
        lasting = own[~own["extinct"]].set_index(_START)["log"]
        sizes[str(name)] = len(own)
        shifts[str(name)] = pd.DataFrame([log.shifts() for log in lasting], lasting.index)
    rows = []
    for name, own in shifts.items():
        for gene, found in zip(
            own, t_interval(own.to_numpy().T).rows() if len(own) else (), strict=True
        ):
            ends = {"shift": found["mean"], "shift_low": found["low"], "shift_high": found["high"]}
            rows.append(
                {"treatment": name, "gene": gene, **ends, "worlds": sizes[name], "lasted": len(own)}
            )
    return {"shifts": pd.DataFrame(rows), "differences": _compared(shifts, sizes, difference)}


def _compared(
    shifts: Mapping[str, pd.DataFrame], sizes: Mapping[str, int], difference: float
) -> pd.DataFrame:
    pairs = list(itertools.combinations(shifts, 2))
    rows = []
    for first, second in pairs if len(shifts) <= ALL_PAIRS else pairs[: len(shifts) - 1]:
        one, other = shifts[first], shifts[second]
        if min(len(one), len(other)) > 1:
            lasting = min(len(one) / sizes[first], len(other) / sizes[second])
            own = compare(one, other).assign(lasting=lasting)
            rows.append(own.assign(first=first, second=second))
    if not rows:
        return pd.DataFrame()
    table = pd.concat(rows, ignore_index=True)
    needed = worlds_needed(table["sd"].to_numpy(), difference, (1 - LEVEL) / len(table))
    table = table.assign(
        p_holm=holm(table["p"].to_numpy()), worlds_needed=needed / table["lasting"]
    )
    table["worlds_needed"] = np.ceil(table["worlds_needed"].clip(upper=1e15)).astype(np.int64)
    return table[["first", "second", *table.columns.drop(["first", "second", "sd", "lasting"])]]


def compare(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """For each gene of both, the second's mean shift less the first's. Rows are worlds, by start.

    `sd` is the standard error that one world of each would give.
    """
    genes = first.columns.intersection(second.columns, sort=False)
    counts = np.array([len(first), len(second)])
    one, other = (
        (own[genes] - own[genes].mean()) / np.sqrt(len(own) * (len(own) - 1))
        for own in (first, second)
    )
    error = np.sqrt((other.sub(one, fill_value=0)[genes] ** 2).sum().to_numpy())
    variances = np.array([(one**2).sum(), (other**2).sum()])
    mean = (second[genes].mean() - first[genes].mean()).to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        welch = variances.sum(axis=0) ** 2 / (variances**2 / (counts[:, None] - 1)).sum(axis=0)
        starts = len(first.index.union(second.index))
        degrees = np.fmax(welch * starts / counts.sum(), counts.min() - 1)
        p = np.where(abs(mean) > 1e-12, 2 * stdtr(degrees, -abs(mean) / error), 1)
    reach = stdtrit(degrees, (1 + LEVEL) / 2) * error
    ends = {"difference": mean, "difference_low": mean - reach, "difference_high": mean + reach}
    return pd.DataFrame({"gene": genes, **ends, "p": p, "sd": error / np.sqrt((1 / counts).mean())})


def worlds_needed(sd: Any, difference: float, level: float) -> Any:
    """Of each treatment, for a two-sided t test to find a difference with the chance `POWER`."""

    def enough(worlds: Any) -> Any:
        quantiles = stdtrit(worlds - 1, 1 - level / 2) + stdtrit(worlds - 1, POWER)
        return worlds >= (quantiles * sd / difference) ** 2

    low, high = np.ones(len(sd)), np.full(len(sd), 2.0**50)
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        low, high = np.where(enough(middle), [low, middle], [middle, high])
    return high
