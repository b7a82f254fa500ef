"""Naming treatments, and comparing each gene between them with worlds as the unit.

A *treatment* is all that a world is run under but its seed and replicate. Worlds of different
treatments that share those two start alike, so they are not independent. The standard error of a
difference therefore adds up over *starts*. It is Welch's where no worlds share a start, and that of
the paired t test where all do. Intervals and tests also allow for worlds of a kind that was not
met, whose shift may lie anywhere in the range of the gene's shifts in the treatments compared.
"""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from optreward.analysis.means import Sample, p_value
from optreward.analysis.survival import holm
from optreward.core.arrays import Floats
from optreward.estimation import intervals
from optreward.estimation.estimates import LEVEL

DIFFERENCE = 0.2
POWER = 0.8
ALL_PAIRS = 8  # With more treatments, each is compared with the first.
ROUNDING = 1e-12  # Shifts that differ by no more are alike.

_START = ["seed", "replicate"]


def names_of(conditions: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each run, the settings in which it differs from some other, or "" if all are alike."""
    differences = list(_differences("", list(conditions)))
    return [
        ", ".join(phrases[run] for phrases in differences if phrases[run])
        for run in range(len(conditions))
    ]


def _shown(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value)


def _differences(key: str, values: list[Any]) -> Iterator[list[str]]:
    """For each setting at or within `key` in which the runs differ, a phrase for each run."""
    texts = [json.dumps(value, sort_keys=True) for value in values]
    if len(set(texts)) < 2:
        return
    tables = [value for value in values if isinstance(value, Mapping)]
    if not tables or len(tables) + values.count(None) < len(values):
        yield [f"{key}={_shown(value)}" for value in values]
        return
    if len(tables) < len(values):  # such as a food that only some have
        yield [f"{key} {'absent' if value is None else 'present'}" for value in values]
    for name in dict.fromkeys(name for table in tables for name in table):
        inner = [(tables[0] if value is None else value).get(name) for value in values]
        for words in _differences(f"{key}.{name}".lstrip("."), inner):
            yield ["" if value is None else text for value, text in zip(values, words, strict=True)]


def tables(worlds: pd.DataFrame, difference: float) -> dict[str, pd.DataFrame]:
    """The `shifts` and `differences`, from each world's treatment, seed, replicate and log."""
    if worlds["treatment"].nunique() < 2:
        return {}
    shifts = {}  # [world that lasted, gene]
    sizes = {}
    distinct = worlds.drop_duplicates(["treatment", *_START])
    for name, members in distinct.groupby("treatment", sort=False):
        lasting = members[~members["extinct"]].set_index(_START)["log"]
        sizes[str(name)] = len(members)
        shifts[str(name)] = pd.DataFrame([log.shifts() for log in lasting], lasting.index)
    every = pd.concat(shifts.values())
    rows = []
    for name, by_world in shifts.items():
        for gene in by_world:
            (shift,) = Sample.of(by_world[gene], others=every[gene].to_numpy(float)).mean().rows()
            rows.append(
                {
                    "treatment": name,
                    "gene": gene,
                    "shift": shift["mean"],
                    "shift_low": shift["low"],
                    "shift_high": shift["high"],
                    "worlds": sizes[name],
                    "lasted": len(by_world),
                }
            )
    return {"shifts": pd.DataFrame(rows), "differences": _compared(shifts, sizes, difference)}


def _compared(
    shifts: Mapping[str, pd.DataFrame], sizes: Mapping[str, int], difference: float
) -> pd.DataFrame:
    pairs = list(itertools.combinations(shifts, 2))
    if len(shifts) > ALL_PAIRS:
        pairs = pairs[: len(shifts) - 1]
    rows = []
    for first, second in pairs:
        one, other = shifts[first], shifts[second]
        if min(len(one), len(other)) > 1:
            lasting = min(len(one) / sizes[first], len(other) / sizes[second])
            rows.append(compare(one, other).assign(lasting=lasting, first=first, second=second))
    if not rows:
        return pd.DataFrame()
    table = pd.concat(rows, ignore_index=True)
    level = (1 - LEVEL) / len(table)
    needed = worlds_needed(table["sd"].to_numpy(), table["span"].to_numpy(), difference, level)
    table = table.assign(
        p_holm=holm(table["p"].to_numpy()), worlds_needed=needed / table["lasting"]
    )
    table["worlds_needed"] = np.ceil(table["worlds_needed"].clip(upper=1e15)).astype(np.int64)
    shown = table.columns.drop(["first", "second", "sd", "span", "lasting"])
    return table[["first", "second", *shown]]


class _Gap(NamedTuple):
    """The second treatment's mean shift of one gene less the first's."""

    mean: float
    error: float
    skew: float
    degrees: float
    worlds: tuple[int, int]
    paired: float
    """The share of the worlds that have a twin in the other treatment."""
    below: tuple[float, float]
    """How far the first's mean, and the second's, is from the end of the range that lowers it."""
    above: tuple[float, float]

    @classmethod
    def of(cls, first: "pd.Series[float]", second: "pd.Series[float]") -> Self:
        counts = np.array([len(first), len(second)])
        one, other = (
            (shifts - shifts.mean()) / np.sqrt(len(shifts) * (len(shifts) - 1))
            for shifts in (first, second)
        )
        pulls = other.sub(one, fill_value=0).to_numpy()  # [start]
        error = np.sqrt((pulls**2).sum())
        variances = np.array([(one**2).sum(), (other**2).sum()])
        with np.errstate(divide="ignore", invalid="ignore"):
            welch = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
        least, most = min(first.min(), second.min()), max(first.max(), second.max())
        return cls(
            mean=second.mean() - first.mean(),
            error=error,
            skew=((pulls / error) ** 3).sum() if error else 0,
            degrees=np.fmax(welch * len(pulls) / counts.sum(), counts.min() - 1),
            worlds=(len(first), len(second)),
            paired=(counts.sum() - len(pulls)) / counts.min(),
            below=(most - first.mean(), second.mean() - least),
            above=(first.mean() - least, most - second.mean()),
        )

    def unmet(self, distances: tuple[float, float], shares: Sequence[float]) -> float:
        """Twins miss a kind of start together. Independent worlds seldom both miss one."""
        smaller, larger = np.sort(np.multiply(distances, shares))
        return float(larger + self.paired * smaller)

    def ends(self, level: float) -> tuple[float, float]:
        shares = [intervals.unmet_lifetimes(count, level) / count for count in self.worlds]
        noise = intervals.noise(np.array(self.error), np.array(self.skew), self.degrees, level)
        unmet = [self.unmet(self.below, shares), self.unmet(self.above, shares)]
        below, above = intervals.side(np.array(noise), np.array(unmet))
        return self.mean - below, self.mean + above

    def beyond_zero(self, level: float) -> float:
        low, high = self.ends(level)
        return max(low, -high)

    def row(self) -> dict[str, float]:
        span = max(self.unmet(self.below, (1, 1)), self.unmet(self.above, (1, 1)))
        has_spread = span > ROUNDING
        low, high = self.ends(LEVEL) if has_spread else (np.nan, np.nan)
        return {
            "difference": self.mean,
            "difference_low": low,
            "difference_high": high,
            "p": p_value(self.beyond_zero) if has_spread else 1.0,
            "sd": self.error / np.sqrt(np.mean(1 / np.array(self.worlds))),
            "span": span,
        }


def compare(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """For each gene of both, the second's mean shift less the first's. Rows are worlds, by start.

    `sd` is the standard error that one world of each would give, and `span` how far the
    difference would move if all worlds were of a kind that was not met.
    """
    genes = first.columns.intersection(second.columns, sort=False)
    return pd.DataFrame(
        [{"gene": gene, **_Gap.of(first[gene], second[gene]).row()} for gene in genes]
    )


def worlds_needed(sd: Floats, span: Floats, difference: float, level: float) -> Floats:
    """The worlds of each treatment with which the test finds a difference with chance `POWER`."""

    def enough(worlds: Floats) -> NDArray[np.bool_]:
        error = sd / np.sqrt(worlds)
        unmet = [intervals.unmet_lifetimes(count, 1 - level) / count for count in worlds]
        reach = intervals.side(stdtrit(worlds - 1, 1 - level / 2) * error, span * np.array(unmet))
        return np.asarray(reach + stdtrit(worlds - 1, POWER) * error <= difference)

    low, high = np.ones(len(sd)), np.full(len(sd), 2.0**50)
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        is_enough = enough(middle)
        low = np.where(is_enough, low, middle)
        high = np.where(is_enough, middle, high)
    return high
