"""Testing each gene against drift, in each world, in each treatment, and over all of them.

Shifts are averaged over worlds draw by draw. Worlds that start alike get the same draws, as their
real genes did, so their average varies as much as the real one does.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.gene_drop import Dropped, drop
from optreward.analysis.logs import Log
from optreward.analysis.scanner import MAX_THREADS
from optreward.analysis.statistics import stacked
from optreward.analysis.survival import holm
from optreward.core.arrays import Floats
from optreward.estimation.estimates import LEVEL

DRAWS = 999
MAX_DRAWS = 99_999
DRAWS_A_GENE = 50  # so that a corrected p can fall to 0.02
ROUNDING = 1e-9  # A draw so near the real shift, relative to their size, equals it.


def usual_draws(logs: Sequence[Log]) -> int:
    genes = max((len(log.heredity.mutation_sds) for log in logs if log.heredity), default=0)
    return max(DRAWS, DRAWS_A_GENE * genes - 1)


def tested(dropped: Dropped, scores: Floats | None = None) -> dict[str, Any]:
    """Columns with a row for each gene. The p-value is two-sided, and counts the real gene too.

    It compares shifts, or else `scores[gene, real gene and draws]`.
    """
    genes, shifts, nulls = dropped
    sizes = abs(np.column_stack([shifts, nulls]) if scores is None else scores)
    p = (sizes >= sizes[:, :1] - ROUNDING * (1 + sizes[:, :1])).mean(axis=1)
    low, high = np.quantile(nulls, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1)
    return {
        "gene": genes,
        "shift": shifts,
        "drift_from": low,
        "drift_to": high,
        "p": p,
        "p_holm": holm(p),
    }


class _Average:
    """The mean shifts over worlds, of the genes that they all have.

    Where mutations have heavy tails, so have shifts, and one world would decide their mean. The
    test is then of the mean rank that a shift has among those of its own world.
    """

    def __init__(self) -> None:
        self.worlds = 0
        self.is_heavy = False
        self.sums: dict[str, Floats] = {}  # [shift or rank, real gene and draws]

    def add(self, dropped: Dropped, is_heavy: bool) -> None:
        shifts = np.column_stack([dropped.shifts, dropped.nulls])
        ranks = pd.DataFrame(shifts.round(9)).rank(axis=1).to_numpy() - (shifts.shape[1] + 1) / 2
        added = dict(zip(dropped.genes, np.stack([shifts, ranks], axis=1), strict=True))
        if self.worlds:
            self.sums = {gene: self.sums[gene] + added[gene] for gene in self.sums if gene in added}
        else:
            self.sums = added
        self.worlds += 1
        self.is_heavy |= is_heavy

    def table(self) -> pd.DataFrame:
        shifts, ranks = np.stack(list(self.sums.values()), axis=1) / self.worlds
        mean = Dropped(list(self.sums), shifts[:, 0], shifts[:, 1:])
        tests = tested(mean, scores=ranks if self.is_heavy else None)
        return pd.DataFrame(tests).assign(worlds=self.worlds)


def tables(
    logs: Sequence[Log], draws: int, workers: int, done: Callable[[], None]
) -> dict[str, pd.DataFrame]:
    """The tests of the logs that say how their genes are inherited, and that have survivors."""
    able = [(number, log) for number, log in enumerate(logs) if log.heredity]
    pooled = _Average()
    by_treatment: dict[str, _Average] = {}
    by_log = []
    threads = min(workers, MAX_THREADS)
    with ThreadPoolExecutor(threads, "optreward") as pool:
        for first in range(0, len(able), 4 * threads):
            some = able[first : first + 4 * threads]
            found = pool.map(lambda pair: drop(pair[1], draws), some)
            for (number, log), dropped in zip(some, found, strict=True):
                if dropped and log.heredity:
                    for average in (pooled, by_treatment.setdefault(log.treatment, _Average())):
                        average.add(dropped, log.heredity.has_heavy_tails)
                    by_log.append(pd.DataFrame({"log": number, **tested(dropped)}))
                done()
    if not by_log:
        return {}
    apart = {name: average.table() for name, average in by_treatment.items()}
    return {
        "selection": pooled.table(),
        "selection_by_treatment": stacked(apart, ["treatment"]),
        "selection_by_log": pd.concat(by_log, ignore_index=True),
    }
