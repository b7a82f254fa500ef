"""An analysis in words, tables and charts, the same on the page and in the terminal."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.statistics import STATISTICS
from optreward.processes.outputs import command_line
from optreward.reports import correlations, selection, trees
from optreward.reports.charts import COLOURS, INK, Axis, Chart, colours_of
from optreward.reports.sheets import Brief, Sheet
from optreward.reports.wording import count, listing, number
from optreward.runs import StoredRun

POINTS = 400  # of a survival curve
LOGS_DRAWN = 4
LOGS_LISTED = 100
ANCESTORS_LISTED = 20

_SHEETS = {
    "channels": (
        "Weights and offspring",
        "The rate is offspring over the lifespan, or over 1 if that is 0. The ols columns are "
        "least-squares coefficients on all the z-scored weights. None of this shows cause.",
    ),
    "by_treatment": ("The same in each treatment", ""),
    "drift": (
        "How far each gene moved",
        "For each log, shift is a gene's mean in the last stretch less the founders', and spread "
        "its sd there. Distance is the size of the shift. Any gene bias cancels in the reward, so "
        "what it does is chance, and a gene under selection differs from it. Lifetimes are "
        "those in the last stretches.",
    ),
    "champions": ("The most offspring", "As parent and as mate together."),
    "survival": (
        "Survival",
        "Kaplan-Meier medians, in steps. A dash is beyond the longest world.",
    ),
    "comparisons": (
        "Which outlasts which",
        "Outlives is the chance that a world of the first outlasts one of the second, with ties "
        "as halves. The hazard ratio is the first's risk over the second's. Holm's adjustment "
        "allows for the number of pairs; the intervals do not.",
    ),
    "common_ancestors": (
        "Common ancestors",
        "Of all those alive at each log's last sampled step, through parents, and the time back "
        "to its birth. A dash means that several founders' lines are left.",
    ),
    "descent": ("Lines of descent", "Through parents. Long lines are thinned here."),
    "logs": ("The logs", ""),
}


_BRIEF = {
    "channels": "(?<!_low)(?<!_high)$",
    "survival": ".",
    "comparisons": "first|second|outlives|hazard_ratio$|holm",
    "common_ancestors": ".",
    "descent": "^(log|of|id|name|generation|born|offspring)$",
}
"""The columns of each table that fit a terminal."""


def lead(run: StoredRun) -> list[str]:
    told = [*selection.lead(run), *_untested(run), *_lasting(run), *correlations.lead(run)]
    return told or findings(run)[:1]


def _untested(run: StoredRun) -> list[str]:
    """Where no gene could be dropped."""
    if not run.record.get("untested") or run.has("selection") or not run.has("drift"):
        return []
    shifts = run.table("drift").set_index("gene")["shift"]
    gene = str(shifts.abs().idxmax())
    return [
        f"Since the founders, {gene} has moved furthest, by {number(shifts[gene])}. That may be "
        "drift."
    ]


def _lasting(run: StoredRun) -> list[str]:
    if "survival" not in run.record["written"]:
        return []
    medians = run.table("survival").set_index("group")["median"].astype(float).fillna(np.inf)
    if medians.nunique() < 2:
        return []
    longest = list(map(str, medians.index[medians == medians.max()]))
    shortest = list(map(str, medians.index[medians == medians.min()]))
    told = (
        f"By their medians, worlds last longest under {listing(longest)}, and least under "
        f"{listing(shortest)}."
    )
    extremes = [{first, second} for first in longest for second in shortest]
    tests = [
        pair["log_rank_holm"]
        for pair in run.summary["comparisons"]
        if {pair["first"], pair["second"]} in extremes
    ]
    if not any(p is not None and p < selection.SIGNIFICANT for p in tests):
        told += " That could be chance."
    return [told]


def about(run: StoredRun) -> list[str]:
    return [
        "Each individual in a log inherited its weights, and left some number of offspring. That "
        "number is its fitness here."
    ] * bool(run.summary["by_log"])


def content(run: StoredRun) -> dict[str, Any]:
    page = {"heading": "The lineage of", "findings": [*findings(run), *run.record["cautions"]]}
    rerun = command_line(run.record["rerun"])
    return {**page, "sheets": sheets(run), "charts": charts(run), "rerun": rerun}


def sheets(run: StoredRun) -> list[Sheet]:
    written = (name for name in _SHEETS if name in run.record["written"])
    # Gene dropping is the better test, wherever it can be made.
    kept = (name for name in written if name != "drift" or not run.has("selection"))
    own = [Sheet(name, _SHEETS[name][0], _shown(run, name), _SHEETS[name][1]) for name in kept]
    return [*selection.sheets(run), *trees.sheets(run), *own]


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    columns = _BRIEF | selection.BRIEF
    tables = [own.brief(columns[own.name]) for own in sheets(run) if own.name in columns]
    return tables, [*selection.lead(run), *_untested(run), *findings(run)]


def _shown(run: StoredRun, name: str) -> pd.DataFrame:
    table = run.table(name)
    if name == "channels":
        return table.drop(columns="reason")
    if name == "drift":
        return table.drop(columns=["logs", "spread_low", "spread_high"])
    if name == "comparisons":
        return table.drop(columns=["mann_whitney_p", "log_rank_p"])
    if name == "common_ancestors":
        return table.groupby("log").tail(1).head(LOGS_LISTED)
    if name == "descent":
        lines = [_thinned(own, ANCESTORS_LISTED) for _, own in table.groupby(["log", "of"])]
        columns = ["log", "of", "id", "generation", "born", "offspring", *run.summary["channels"]]
        if "name" in table and (table["name"] != table["id"].astype(str)).any():
            columns.insert(3, "name")
        return pd.concat(lines)[columns]
    return table.head(LOGS_LISTED) if name == "logs" else table


def _thinned(table: pd.DataFrame, rows: int) -> pd.DataFrame:
    return table.iloc[np.unique(np.linspace(0, len(table) - 1, rows).astype(int))]


def findings(run: StoredRun) -> list[str]:
    summary = run.summary
    if not (logs := summary["by_log"]):
        return ["These runs logged no lineage, so there is no test of selection against drift."]
    treated = {
        "include": "They count, with their offspring so far; --censored exclude omits them.",
        "exclude": "They are left out.",
    }
    notes = [
        f"{count(summary['lifetimes'], 'lifetime')} in {count(len(logs), 'log')}.",
        f"Censored, as they had not ended: {summary['censored']:,}. "
        + treated[summary["censoring"]],
        "The report's intervals are 95%, and come from the differences between logs."
        if any(ends["mean_abs_weight"]["low"] is not None for ends in summary["intervals"].values())
        or (len(logs) > 1 and not summary["intervals"])
        else "Intervals need several logs that started differently, since the lifetimes in one are "
        "relatives.",
    ]
    notes += selection.findings(run)
    if run.has("by_treatment") and run.record.get("within_treatments"):
        notes.append(
            "The logs are of several treatments. Correlations and coefficients compare lifetimes "
            "only with others of the same treatment, even where one figure stands for all."
        )
    elif run.has("by_treatment"):
        notes.append(
            "The logs are of several treatments. The first table of weights and offspring pools "
            "them, and the tables that name a treatment keep them apart."
        )
    elif len(strategies := {log["strategy"] for log in logs} - {None}) > 1:
        notes.append(f"{', '.join(sorted(strategies))} are pooled; --strategy keeps one.")
    reasons: dict[str, list[str]] = {}
    for name, channel in summary["channels"].items():
        reasons.setdefault(channel.get("reason", ""), []).append(name)
    return notes + [f"No value for {', '.join(n)}: {why}." for why, n in reasons.items() if why]


def charts(run: StoredRun) -> dict[str, list[Chart]]:
    """By the sheet that they follow."""
    drawers: dict[str, Callable[[], list[Chart]]] = {
        "channels": lambda: _pooled(run) + _over_time(run),
        "survival": lambda: [survival(run.table("survival_curves"))],
        "common_ancestors": lambda: _ancestry(run),
        "descent": lambda: _descent(run),
    }
    own = {name: draw() for name, draw in drawers.items() if name in run.record["written"]}
    return own | selection.charts(run) | trees.charts(run)


def _pooled(run: StoredRun) -> list[Chart]:
    channels, by_log, drawn = run.table("channels"), run.table("by_log"), []
    names, by_log = channels["channel"].tolist(), by_log[by_log["log"] < LOGS_LISTED]
    for name in STATISTICS[:2]:
        axes = Axis(name, include=[0]), Axis(names=names)
        chart = Chart(f"{name}, pooled and by log", *axes, height=70 + 26 * len(names))
        places = by_log["channel"].map(names.index)
        chart.add("specks", by_log[name], places + 0.25, COLOURS[2], "one log")
        ends = channels[[f"{name}_low", f"{name}_high"]].to_numpy(float)
        chart.add("strokes", ends, np.arange(len(names)).repeat(2), COLOURS[0])
        chart.add("dots", channels[name], range(len(names)), COLOURS[0], "pooled")
        drawn.append(chart)
    return drawn


def _over_time(run: StoredRun) -> list[Chart]:
    if "by_stretch" not in run.record["written"]:
        return []
    table, names, drawn = run.table("by_stretch"), list(run.summary["channels"]), []
    for first in range(0, len(names), len(COLOURS)):
        for name in STATISTICS[:2]:
            chart = Chart(f"{name}, by stretch", Axis("step"), Axis(name, include=[0]))
            for colour, channel in zip(COLOURS, names[first:], strict=False):
                own = table[table["channel"] == channel]
                kind = "line" if len(own) > 1 else "dots"
                chart.add(kind, own["until"], own[name], colour, channel)  # type: ignore[arg-type]
            drawn.append(chart)
    return drawn


def survival(curves: pd.DataFrame, title: str = "Kaplan-Meier curves") -> Chart:
    """From step 0 on, steps are on a log scale, as most worlds that die out do so early."""
    y = Axis("% of worlds with agents", include=[0, 100])
    knee = max(1, int(curves["step"][curves["step"] > 0].min()) // 2)
    x = Axis("step (log scale)", logarithmic=True, knee=knee)
    chart = Chart(title, x, y, 920, 320, dodged=True)
    colours = colours_of(curves["group"])
    for group, whole in curves.groupby("group", sort=False):
        own = _thinned(whole, POINTS)
        steps = own["step"].to_numpy().repeat(2)[1:]
        shares = {
            name: 100 * own[column].fillna(own["alive"]).to_numpy().repeat(2)[:-1]
            for name, column in {"mean": "alive", "low": "low", "high": "high"}.items()
        }
        chart.add_estimates(steps, shares, colours[group], str(group))
    return chart


def _ancestry(run: StoredRun) -> list[Chart]:
    ancestors, founders, drawn = run.table("common_ancestors"), run.table("founders"), []
    for log in ancestors.groupby("log")["step"].max().nlargest(LOGS_DRAWN).index:
        own = founders[(founders["log"] == log) & (founders["step"] > 0)]
        shares = own.pivot(index="step", columns="founder", values="share").fillna(0)
        axes = (
            Axis("step (log scale)", logarithmic=True),
            Axis("% of those alive", include=[0, 100]),
        )
        chart = Chart(f"Log {log}: the largest founders' shares", *axes)
        names = dict(zip(own["founder"], own.get("founder_name", own["founder"]), strict=True))
        for colour, founder in zip(COLOURS, shares.max().nlargest(6).index, strict=False):
            chart.add("line", shares.index, 100 * shares[founder], colour, str(names[founder]))
        times = ancestors.loc[ancestors["log"] == log, ["step", "steps_back"]].astype(float)
        axes = Axis("step", include=[0]), Axis("steps back", include=[0])
        back = Chart(f"Log {log}: time to the common ancestor", *axes)
        back.add("dots", times["step"], times["steps_back"], INK)
        drawn += [each for each in (chart, back) if each.marks]
    return drawn


def _descent(run: StoredRun) -> list[Chart]:
    drawn = []
    for (log, agent), whole in run.table("descent").groupby(["log", "of"]):
        chart = Chart(f"Weights on the line of {log}:{agent}", Axis("born"), Axis("weight"))
        line = _thinned(whole, POINTS)
        for colour, channel in zip(COLOURS, run.summary["channels"], strict=False):
            chart.add("line", line["born"], line[channel], colour, channel)
        drawn.append(chart)
    return drawn
