"""A sweep's one table and one plot."""

import re
from typing import Any

import numpy as np
import pandas as pd

from optreward.reports import wording
from optreward.reports.charts import COLOURS, INK, Axis, Chart
from optreward.reports.sheets import Brief, Sheet
from optreward.runs import Run

MAX_PANELS = 12


def _measure(run: Run) -> tuple[str, str]:
    """The column that is compared, and the one that names what each run measured it for."""
    if run.record["identity"]["--command"] == "evolve":
        return "agents", "strategy"
    return "merit" if "merit" in run.sweep else "fitness", "candidate"


def findings(run: Run) -> list[str]:
    runs = wording.count(run.sweep["run"].nunique(), "run")
    command, varied = run.record["identity"]["--command"], " and ".join(run.summary["varied"])
    how = {
        "search": "Each has its own winner, scored on fresh lifetimes.",
        "evaluate": "Each scores the same rewards.",
        "evolve": "Agents are a world's mean number, with 0 after it died out.",
    }
    return [
        f"{runs} of {command}, by {varied}. {how[command]}",
        "Intervals are 95%, each for its own row. Each run has a subfolder, with a report.",
        *wording.caveats([{"warning": row.get("fitness_warning")} for row in run.summary["rows"]]),
    ]


def sheet(run: Run, brief: bool = False) -> Sheet:
    """With the terms, the learner's settings and the ceiling where rows differ, unless `brief`."""
    table = run.sweep.drop(columns="run")
    kept = (*run.summary["varied"], *_measure(run), "worlds", "lasted")
    shown = [
        name
        for name in table.columns
        if re.sub("_(low|high|warning)$", "", name) in kept
        or (table[name].nunique() > 1 and not brief)
    ]
    return Sheet("comparison", "The runs compared", table[shown])


def charts(run: Run) -> list[Chart]:
    """Against the first key, with a panel for each combination of the others."""
    (first, *others), (measure, series) = run.summary["varied"], _measure(run)
    table, found = run.sweep, []
    levels = pd.Index(table[first].unique())
    names = list(map(wording.value, levels)) if levels.dtype.kind not in "if" else []
    table = table.assign(x=levels.get_indexer(pd.Index(table[first])) if names else table[first])
    panels = list(table.groupby(others, sort=False)) if others else [((), table)]
    ends = [0, *table[[f"{measure}_low", measure, f"{measure}_high"]].stack().dropna()]
    for values, panel in panels[:MAX_PANELS]:
        title = ", ".join(f"{k} = {wording.value(v)}" for k, v in zip(others, values, strict=True))
        y = Axis(measure, include=[min(ends), max(ends)])
        chart = Chart(
            title or f"{measure} by {first}", Axis(first, names), y, 460 if others else 920
        )
        lines = panel.sort_values("x", kind="stable").groupby(series, sort=False)
        for colour, (name, own) in zip(COLOURS, lines, strict=False):
            x, label = own["x"].to_numpy(), name if isinstance(name, str) else f"candidate {name!s}"
            intervals = own[[f"{measure}_low", f"{measure}_high"]].to_numpy(float)
            chart.add("strokes", x.repeat(2), intervals, colour)
            if not names:
                chart.add("line", x, own[measure], colour)
            chart.add("dots", x, own[measure], colour, label)
        if measure == "fitness":
            chart.add("dashes", x, np.asarray(own["ceiling"], float), INK, "ceiling")
        found.append(chart)
    return found


def content(run: Run) -> dict[str, Any]:
    page = {"heading": "A sweep of", "findings": findings(run), "rerun": None}
    return {**page, "sheets": sheets(run), "charts": {"comparison": charts(run)}}


def sheets(run: Run) -> list[Sheet]:
    return [sheet(run)]


def brief(run: Run) -> tuple[list[Brief], list[str]]:
    return [sheet(run, brief=True).brief()], findings(run)
