"""From the logs' tallies to the tables of an analysis."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.logs import Log
from optreward.analysis.moments import Moments, merged
from optreward.analysis.statistics import (
    LEAST,
    MOST,
    STATISTICS,
    jackknife,
    reasons,
    stacked,
    statistics,
    t_interval,
)
from optreward.analysis.tally import Tally
from optreward.core.estimates import Floats

GROUPS = 100  # More logs than this are left out of the jackknife in groups, dealt in turn.


class Pool:
    def __init__(self, logs: Sequence[Log]) -> None:
        self.logs, self.channels, self.genes = logs, logs[0].channels, logs[0].genes
        self.groups = [Tally() for _ in logs[:GROUPS]]
        self._by_log: list[Floats] = []
        self._sizes: list[tuple[int, int]] = []
        self._drifts: list[Floats] = []
        self._treated: dict[str, list[Moments | None]] = {}  # in groups, as all logs are
        self._counts = Counter[str]()
        self._latest = 0  # the lifetimes behind the drifts

    def add(self, tally: Tally) -> None:
        """The next log's."""
        number, whole = len(self._sizes), tally.whole
        self._sizes.append((whole.n if whole else 0, tally.censored))
        self._by_log.append(self._statistics(whole))
        name = self.logs[number].treatment or "other logs"
        own, at = self._treated.setdefault(name, [None] * GROUPS), self._counts[name] % GROUPS
        own[at] = merged(own[at], whole)
        self._counts[name] += 1
        if tally.founders:
            last, genes = tally.stretches[max(tally.stretches)], len(self.genes)
            self._drifts.append(np.array([last.minus(tally.founders)[:genes], last.sd[:genes]]))
            self._latest += last.n
        tally.champions = [{"log": number, **row} for row in tally.champions]
        self.groups[number % GROUPS].add(tally)

    def tables(self) -> dict[str, pd.DataFrame]:
        everyone = Tally()
        for group in self.groups:
            everyone.add(group)
        for group in self.groups:
            group.widen(everyone.width)
        logs = pd.DataFrame(self._sizes, columns=["lifetimes", "censored"]).assign(
            strategy=pd.Series([log.strategy for log in self.logs], dtype=object),
            replicate=[log.replicate for log in self.logs],
            source=[log.source for log in self.logs],
        )
        channels = self._estimates([group.whole for group in self.groups])
        channels["reason"] = reasons(everyone.whole, channels[list(STATISTICS)].to_numpy())
        by_log = pd.MultiIndex.from_product([logs.index, self.channels], names=["log", "channel"])
        champions = pd.DataFrame(everyone.champions)
        if any(isinstance(row["id"], str) for row in everyone.champions):
            champions["id"] = champions["id"].astype(str)
        return {
            "by_treatment": self._by_treatment(),
            "logs": logs.rename_axis("log").reset_index(),
            "channels": channels,
            "by_log": pd.DataFrame(np.vstack(self._by_log), by_log, STATISTICS).reset_index(),
            "by_stretch": self._by_stretch(everyone),
            "drift": self._drift(),
            "champions": champions,
        }

    def _statistics(self, moments: Moments | None) -> Floats:
        return statistics(moments, len(self.channels))

    def _estimates(self, parts: Sequence[Moments | None]) -> pd.DataFrame:
        found = np.clip(jackknife(parts, self._statistics), LEAST, MOST)
        columns = {
            name + end: values[:, at]
            for at, name in enumerate(STATISTICS)
            for end, values in zip(("", "_low", "_high"), found, strict=True)
        }
        return pd.DataFrame({"channel": self.channels, **columns})

    def _by_treatment(self) -> pd.DataFrame:
        if len(self._treated) < 2:
            return pd.DataFrame()
        tables = {name: self._estimates(parts) for name, parts in self._treated.items()}
        return stacked(tables, ["treatment"])

    def _by_stretch(self, everyone: Tally) -> pd.DataFrame:
        tables = []
        for number, moments in sorted(everyone.stretches.items()):
            table = self._estimates([group.stretches.get(number) for group in self.groups])
            facts = {"after": number * everyone.width, "until": (number + 1) * everyone.width}
            for place, (name, value) in enumerate({**facts, "lifetimes": moments.n}.items()):
                table.insert(place, name, value)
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
            found = t_interval(values).within(0 if name == "spread" else -np.inf)
            columns |= {name: found.mean, f"{name}_low": found.low, f"{name}_high": found.high}
        return pd.DataFrame(columns)
