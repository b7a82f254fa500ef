"""The summary.json of an analysis, from its tables."""

from typing import Any

import pandas as pd

from optreward.analysis.statistics import STATISTICS

Tables = dict[str, pd.DataFrame]
Row = dict[Any, Any]


def summary_of(tables: Tables, censoring: str) -> dict[str, Any]:
    def rows(name: str) -> list[Row]:
        if name not in tables:
            return []
        return tables[name].astype(object).where(tables[name].notna(), None).to_dict("records")

    logs = _logs(rows("logs"), rows("by_log"))
    channels = rows("channels")
    by_treatment: dict[str, Row] = {}
    for row in rows("selection_by_treatment"):
        by_treatment.setdefault(row["treatment"], {})[row["gene"]] = _test(row)
    latest_ancestors = {row["log"]: row for row in rows("common_ancestors")}
    return {
        "selection": {row["gene"]: _test(row) for row in rows("selection")} or None,
        "selection_by_treatment": by_treatment,
        "differences": rows("differences"),
        "lifetimes": sum(log["lifetimes"] for log in logs),
        "censored": sum(log["censored"] for log in logs),
        "censoring": censoring,
        "channels": {row["channel"]: _channel(row) for row in channels},
        "intervals": {row["channel"]: _intervals(row) for row in channels},
        "by_log": logs,
        "by_stretch": _stretches(rows("by_stretch")),
        "drift": rows("drift"),
        "champions": rows("champions"),
        "survival": rows("survival"),
        "comparisons": rows("comparisons"),
        "common_ancestors": list(latest_ancestors.values()),
    }


def _test(row: Row) -> Row:
    return {key: row[key] for key in ("shift", "p", "p_holm", "drift_from", "drift_to", "worlds")}


def _statistics(row: Row) -> Row:
    return {name: row[name] for name in STATISTICS}


def _channel(row: Row) -> Row:
    channel = _statistics(row)
    if row["reason"]:
        channel["reason"] = row["reason"]
    return channel


def _intervals(row: Row) -> Row:
    return {name: {"low": row[f"{name}_low"], "high": row[f"{name}_high"]} for name in STATISTICS}


def _logs(logs: list[Row], by_log: list[Row]) -> list[Row]:
    """Each log with its channels' statistics, and without its path."""
    for log in logs:
        del log["source"]
    for row in by_log:
        logs[row["log"]].setdefault("channels", {})[row["channel"]] = _statistics(row)
    return logs


def _stretches(by_stretch: list[Row]) -> list[Row]:
    stretches: dict[int, Row] = {}
    for row in by_stretch:
        facts = {key: row[key] for key in ("after", "until", "lifetimes")}
        stretch = stretches.setdefault(row["after"], {**facts, "channels": {}})
        stretch["channels"][row["channel"]] = _statistics(row)
    return list(stretches.values())
