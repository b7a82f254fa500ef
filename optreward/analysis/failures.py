"""Where among the values of terms and settings trainings failed more often than chance allows.

If failures have nothing to do with the values, the number of them among any n of the trainings is
hypergeometric. Each test here asks that of several sets of trainings, and is corrected for their
number by Bonferroni's rule.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optreward.core.arrays import Flags, Floats, Integers

RISK = 0.02  # of finding a pattern in failures that came by chance
CUTS = 6  # the most places at which a column's values are cut, from each side
MOST_CONDITIONS = 3
NEIGHBOURHOODS = (4, 8, 16, 32, 64)  # candidates


class FailureCondition(NamedTuple):
    """A column lies from `low` to `high`, or is that `word`."""

    column: str
    low: float = -np.inf
    high: float = np.inf
    word: str | None = None

    def holds(self, values: pd.DataFrame) -> Flags:
        column = values[self.column].to_numpy()
        if self.word is not None:
            return np.asarray(column.astype(str) == self.word)
        return np.asarray((self.low <= column) & (column <= self.high))


def failed_for_all(seeds: ArrayLike, failed: Flags) -> Flags:
    """The trainings on seeds that several candidates had, and on which all of those failed."""
    by_seed = pd.Series(failed).groupby(np.asarray(seeds))
    return np.asarray(by_seed.transform("all") & (by_seed.transform("size") > 1))


def independent(seeds: ArrayLike, failed: Flags) -> Flags:
    """The trainings to test. A seed that failed for all counts as one failure."""
    repeated = pd.Series(np.asarray(seeds)).duplicated().to_numpy()
    return np.asarray(~(failed_for_all(seeds, failed) & repeated))


def shared_values(values: pd.DataFrame, failed: Flags) -> list[FailureCondition]:
    """What the failed rows of `values` have in common. Each condition narrows those before it."""
    found: list[FailureCondition] = []
    while len(found) < MOST_CONDITIONS:
        condition, chance = strongest(values, failed)
        if not condition or chance > RISK:
            break
        found.append(condition)
        inside = condition.holds(values)
        values = values[inside].drop(columns=condition.column)
        failed = failed[inside]
    return found


def strongest(values: pd.DataFrame, failed: Flags) -> tuple[FailureCondition | None, float]:
    """The condition that goes most with failing, and the chance of finding one as strong."""
    if not failed.any():
        return None, 1.0
    conditions = [condition for name in values for condition in _conditions(values[name], failed)]
    if not conditions:
        return None, 1.0
    meeting = [condition.holds(values) for condition in conditions]
    chances = _chance_of_as_many(
        [failed[rows].sum() for rows in meeting],
        [rows.sum() for rows in meeting],
        failed.sum(),
        len(failed),
    )
    return conditions[chances.argmin()], float(chances.min() * len(conditions))


def meets(values: pd.DataFrame, conditions: list[FailureCondition]) -> Flags:
    """The rows for which all the conditions hold, or none if there are no conditions."""
    if not conditions:
        return np.zeros(len(values), bool)
    return np.asarray(np.all([condition.holds(values) for condition in conditions], axis=0))


def _conditions(column: pd.Series, failed: Flags) -> Iterator[FailureCondition]:
    """Cuts lie at fixed ranks among the failures, so each has an order statistic's exact test."""
    name = str(column.name)
    if column.nunique() < 2:
        return
    if not pd.api.types.is_numeric_dtype(column):
        yield from (FailureCondition(name, word=word) for word in sorted(set(column.astype(str))))
        return
    ordered = np.sort(column.to_numpy(float)[failed])
    left_out = np.unique(np.linspace(0, 0.75 * (len(ordered) - 1), CUTS).astype(int))
    for count in left_out:
        yield FailureCondition(name, low=ordered[count])
        yield FailureCondition(name, high=ordered[-1 - count])
    for count in left_out[:2]:
        yield FailureCondition(name, ordered[count], ordered[-1 - count])


def nearest(candidates: Floats) -> Integers:
    """For each of some distinct candidates, the others from the nearest on, by ranks of values."""
    from scipy.spatial import KDTree
    from scipy.stats import rankdata

    ranks = rankdata(candidates, axis=0)
    count = min(len(candidates), max(NEIGHBOURHOODS) + 1)
    return np.asarray(KDTree(ranks).query(ranks, list(range(1, count + 1)))[1][:, 1:])


def among_failures(neighbours: Integers, failed: Integers, tried: Integers) -> Flags:
    """The candidates whose `nearest` neighbours failed more often than those farther off."""
    sizes = [size for size in NEIGHBOURHOODS if size <= neighbours.shape[1]]
    found = np.zeros(len(neighbours), bool)
    for size in sizes:
        near = neighbours[:, :size]
        chances = _chance_of_as_many(
            failed[near].sum(axis=1),
            tried[near].sum(axis=1),
            failed.sum() - failed,
            tried.sum() - tried,
        )
        found |= chances * len(sizes) <= RISK
    return found


def _chance_of_as_many(
    failed: ArrayLike, tried: ArrayLike, all_failed: ArrayLike, all_tried: ArrayLike
) -> Floats:
    from scipy.stats import hypergeom

    chances = hypergeom.sf(np.asarray(failed) - 1, all_tried, all_failed, tried)
    return np.asarray(np.nan_to_num(chances, nan=1.0))
