"""The charts of an analysis of lineages."""

import numpy as np
import pandas as pd

from optreward.analysis.statistics import STATISTICS
from optreward.reports import selection, trees
from optreward.reports.charts import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    WIDE,
    Chart,
    ChartAxis,
    MarkKind,
    colours_of,
)
from optreward.runs import StoredRun

POINTS = 400  # of a line
LOGS_DRAWN = 4  # in charts of their own
LOGS_AS_SPECKS = 100
FOUNDERS_DRAWN = 6
STATISTICS_DRAWN = STATISTICS[:2]


def charts(run: StoredRun) -> dict[str, list[Chart]]:
    """The charts, by the sheet that they follow."""
    written = run.record["written"]
    drawn = {}
    if "channels" in written:
        drawn["channels"] = _pooled(run) + _over_time(run)
    if "survival" in written:
        drawn["survival"] = [survival(run.table("survival_curves"))]
    if "common_ancestors" in written:
        drawn["common_ancestors"] = _ancestry(run)
    if "descent" in written:
        drawn["descent"] = _descent(run)
    return drawn | selection.charts(run) | trees.charts(run)


def thinned(table: pd.DataFrame, rows: int) -> pd.DataFrame:
    """At most so many rows, evenly spread, with the first and the last."""
    return table.iloc[np.unique(np.linspace(0, len(table) - 1, rows).astype(int))]


def _pooled(run: StoredRun) -> list[Chart]:
    channels = run.table("channels")
    names = channels["channel"].tolist()
    by_log = run.table("by_log")
    by_log = by_log[by_log["log"] < LOGS_AS_SPECKS]
    rows = np.arange(len(names))
    drawn = []
    for statistic in STATISTICS_DRAWN:
        title = f"{statistic}, pooled and by log"
        x = ChartAxis(statistic, include=[0])
        chart = Chart(title, x, ChartAxis(names=names), height=70 + 26 * len(names))
        places = by_log["channel"].map(names.index)
        chart.add("specks", by_log[statistic], places + 0.25, GREY, "one log")
        ends = channels[[f"{statistic}_low", f"{statistic}_high"]].to_numpy(float)
        chart.add("strokes", ends, rows.repeat(2), BLUE)
        chart.add("dots", channels[statistic], rows, BLUE, "pooled")
        drawn.append(chart)
    return drawn


def _over_time(run: StoredRun) -> list[Chart]:
    if "by_stretch" not in run.record["written"]:
        return []
    table = run.table("by_stretch")
    channels = list(run.summary["channels"])
    drawn = []
    for first in range(0, len(channels), len(COLOURS)):
        for statistic in STATISTICS_DRAWN:
            chart = Chart(
                f"{statistic}, by stretch", ChartAxis("step"), ChartAxis(statistic, include=[0])
            )
            for colour, channel in zip(COLOURS, channels[first:], strict=False):
                stretches = table[table["channel"] == channel]
                kind: MarkKind = "line" if len(stretches) > 1 else "dots"
                chart.add(kind, stretches["until"], stretches[statistic], colour, channel)
            drawn.append(chart)
    return drawn


def survival(curves: pd.DataFrame, title: str = "Kaplan-Meier curves") -> Chart:
    """Each group's survival. Steps are on a log scale, as most worlds that die out do so early."""
    knee = max(1, int(curves["step"][curves["step"] > 0].min()) // 2)
    x = ChartAxis("step (log scale)", logarithmic=True, knee=knee)
    y = ChartAxis("% of worlds with agents", include=[0, 100])
    chart = Chart(title, x, y, width=WIDE, height=320, dodged=True)
    colours = colours_of(curves["group"])
    for group, whole_curve in curves.groupby("group", sort=False):
        curve = thinned(whole_curve, POINTS)
        steps = curve["step"].to_numpy().repeat(2)[1:]
        shares = {
            name: 100 * curve[column].fillna(curve["alive"]).to_numpy().repeat(2)[:-1]
            for name, column in {"mean": "alive", "low": "low", "high": "high"}.items()
        }
        chart.add_estimates(steps, shares, colours[group], str(group))
    return chart


def _ancestry(run: StoredRun) -> list[Chart]:
    ancestors = run.table("common_ancestors")
    founders = run.table("founders")
    drawn = []
    for log in ancestors.groupby("log")["step"].max().nlargest(LOGS_DRAWN).index:
        drawn.append(_founders(log, founders[(founders["log"] == log) & (founders["step"] > 0)]))
        drawn.append(_common_ancestor(log, ancestors[ancestors["log"] == log]))
    return [chart for chart in drawn if chart.marks]


def _founders(log: int, founders: pd.DataFrame) -> Chart:
    x = ChartAxis("step (log scale)", logarithmic=True)
    y = ChartAxis("% of those alive", include=[0, 100])
    chart = Chart(f"Log {log}: the largest founders' shares", x, y)
    shares = founders.pivot(index="step", columns="founder", values="share").fillna(0)
    name_column = "founder_name" if "founder_name" in founders else "founder"
    names = dict(zip(founders["founder"], founders[name_column], strict=True))
    largest = shares.max().nlargest(FOUNDERS_DRAWN).index
    for colour, founder in zip(COLOURS, largest, strict=False):
        chart.add("line", shares.index, 100 * shares[founder], colour, str(names[founder]))
    return chart


def _common_ancestor(log: int, ancestors: pd.DataFrame) -> Chart:
    title = f"Log {log}: time to the common ancestor"
    chart = Chart(title, ChartAxis("step", include=[0]), ChartAxis("steps back", include=[0]))
    chart.add("dots", ancestors["step"].astype(float), ancestors["steps_back"].astype(float), INK)
    return chart


def _descent(run: StoredRun) -> list[Chart]:
    drawn = []
    for (log, agent), whole_line in run.table("descent").groupby(["log", "of"]):
        chart = Chart(
            f"Weights on the line of {log}:{agent}", ChartAxis("born"), ChartAxis("weight")
        )
        line = thinned(whole_line, POINTS)
        for colour, channel in zip(COLOURS, run.summary["channels"], strict=False):
            chart.add("line", line["born"], line[channel], colour, channel)
        drawn.append(chart)
    return drawn
