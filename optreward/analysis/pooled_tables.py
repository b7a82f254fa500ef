"""From the logs' tallies to the tables of an analysis."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.logs import Log
from optreward.analysis.means import means_of
from optreward.analysis.moments import Moments, within
from optreward.analysis.statistics import (
    LEAST,
    MOST,
    STATISTICS,
    Treated,
    jackknife,
    joined,
    reasons,
    stacked,
    statistics,
)
from optreward.analysis.tally import Tally
from optreward.core.arrays import Floats

GROUPS = 100  # More starts than this are left out of the jackknife in groups, dealt in turn.
UNNAMED = "other logs"
"""The treatment of logs that do not say theirs."""


def _in_stretch(group: dict[str, Tally], number: int) -> Treated:
    return {
        name: tally.stretches[number] for name, tally in group.items() if number in tally.stretches
    }


class PooledTallies:
    def __init__(self, logs: Sequence[Log]) -> None:
        self.logs = logs
        self.channels = logs[0].channels
        self.genes = logs[0].genes
        self.groups: list[dict[str, Tally]] = [{} for _ in logs[:GROUPS]]
        """Each group's tallies, by treatment. Logs that started alike are in one group."""
        self._starts: dict[Hashable, int] = {}
        self._by_log: list[Floats] = []
        self._sizes: list[tuple[int, int]] = []
        self._drifts: list[Floats] = []
        self._latest = 0  # the lifetimes behind the drifts

    def add(self, tally: Tally) -> None:
        """Add the tally of the next log."""
        number = len(self._sizes)
        whole = tally.whole
        self._sizes.append((whole.n if whole else 0, tally.censored))
        self._by_log.append(self._statistics(whole))
        if tally.founders:
            last = tally.stretches[max(tally.stretches)]
            genes = len(self.genes)
            self._drifts.append(np.array([last.minus(tally.founders)[:genes], last.sd[:genes]]))
            self._latest += last.n
        tally.champions = [{"log": number, **row} for row in tally.champions]
        log = self.logs[number]
        start = self._starts.setdefault(log.start or (number,), len(self._starts))
        self.groups[start % GROUPS].setdefault(log.treatment or UNNAMED, Tally()).add(tally)

    def tables(self) -> dict[str, pd.DataFrame]:
        everyone = Tally()
        tallies = [tally for group in self.groups for tally in group.values()]
        for tally in tallies:
            everyone.add(tally)
        for tally in tallies:
            tally.widen(everyone.width)
        logs = pd.DataFrame(self._sizes, columns=["lifetimes", "censored"]).assign(
            strategy=pd.Series([log.strategy for log in self.logs], dtype=object),
            replicate=[log.replicate for log in self.logs],
            source=[log.source for log in self.logs],
        )
        wholes: list[Treated] = [
            {name: whole for name, tally in group.items() if (whole := tally.whole)}
            for group in self.groups
        ]
        channels = self._estimates(wholes)
        treated = functools.reduce(joined, wholes)
        channels["reason"] = reasons(
            within(treated.values()),
            channels[list(STATISTICS)].to_numpy(),
        )
        by_log = pd.MultiIndex.from_product([logs.index, self.channels], names=["log", "channel"])
        champions = pd.DataFrame(everyone.champions)
        if any(isinstance(row["id"], str) for row in everyone.champions):
            champions["id"] = champions["id"].astype(str)
        return {
            "by_treatment": self._by_treatment(wholes),
            "logs": logs.rename_axis("log").reset_index(),
            "channels": channels,
            "by_log": pd.DataFrame(np.vstack(self._by_log), by_log, STATISTICS).reset_index(),
            "by_stretch": self._by_stretch(everyone),
            "drift": self._drift(),
            "champions": champions,
        }

    def _statistics(self, moments: Moments | None) -> Floats:
        return statistics(moments, len(self.channels))

    def _estimates(self, parts: Sequence[Treated]) -> pd.DataFrame:
        found = np.clip(jackknife(parts, self._statistics), LEAST, MOST)
        columns = {
            name + end: values[:, place]
            for place, name in enumerate(STATISTICS)
            for end, values in zip(("", "_low", "_high"), found, strict=True)
        }
        return pd.DataFrame({"channel": self.channels, **columns})

    def _by_treatment(self, wholes: Sequence[Treated]) -> pd.DataFrame:
        names = dict.fromkeys(log.treatment or UNNAMED for log in self.logs)
        if len(names) < 2:
            return pd.DataFrame()
        tables = {
            name: self._estimates([{name: group[name]} for group in wholes if name in group])
            for name in names
        }
        return stacked(tables, ["treatment"])

    def _by_stretch(self, everyone: Tally) -> pd.DataFrame:
        tables = []
        for number, moments in sorted(everyone.stretches.items()):
            table = self._estimates([_in_stretch(group, number) for group in self.groups])
            table.insert(0, "after", number * everyone.width)
            table.insert(1, "until", (number + 1) * everyone.width)
            table.insert(2, "lifetimes", moments.n)
            tables.append(table.assign(mean_weight=moments.mean[: len(self.channels)]))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def _drift(self) -> pd.DataFrame:
        """How far each gene's mean got from the founders', and its spread at the end, by log."""
        if not self._drifts:
            return pd.DataFrame()
        shifts, spreads = np.transpose(self._drifts, (1, 2, 0))
        measures = {"shift": shifts, "spread": spreads}
        if self.genes != self.channels:
            measures["distance_beyond_neutral"] = abs(shifts) - abs(shifts[-1])
            measures["spread_beyond_neutral"] = spreads - spreads[-1]
        columns: dict[str, Any] = {"gene": self.genes, "logs": len(self._drifts)}
        columns["lifetimes"] = self._latest
        for name, values in measures.items():
            found = means_of(values, low=0 if name == "spread" else -np.inf)
            columns |= {name: found.mean, f"{name}_low": found.low, f"{name}_high": found.high}
        return pd.DataFrame(columns)
