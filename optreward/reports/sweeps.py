"""A sweep in words and charts."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from optreward.reports import (
    controls,
    evolution,
    facts,
    own_words,
    selection,
    sweep_tables,
    sweep_winners,
    wording,
)
from optreward.reports.charts import HALF_WIDE, INK, WIDE, Chart, ChartAxis, colours_of
from optreward.reports.sheets import Brief, Sheet
from optreward.reports.sweep_tables import Compared, compared
from optreward.runs import StoredRun

MAX_PANELS = 12


def lead(sweep: StoredRun) -> list[str]:
    told = [
        [_range(sweep)],
        sweep_winners.first_winner(sweep),
        sweep_winners.sentences(sweep),
        _against_controls(sweep),
        selection.between(sweep),
        _learners(sweep),
    ]
    return [" ".join(sentences) for sentences in told if sentences]


def _learners(sweep: StoredRun) -> list[str]:
    runs = sweep_tables.runs_of(sweep).values()
    names = [
        "that of your own trainer" if facts.has_trainer(run) else facts.learner(run.record)
        for run in runs
        if "learner" in run.record["spec"]
    ]
    return [f"The learner is {wording.listing(list(dict.fromkeys(names)), 'or')}."] if names else []


def meanings(sweep: StoredRun) -> dict[str, str]:
    """Of the terms or the genes of its runs."""
    found: dict[str, str] = {}
    for run in sweep_tables.runs_of(sweep).values():
        if run.record["command"] == "evolve":
            found |= evolution.meanings(run)
        else:
            found |= own_words.of_terms(run.record)
    return found


def _range(sweep: StoredRun) -> str:
    """A sentence on how the first row of each run varies over the runs."""
    measure, series = compared(sweep)
    table = sweep_tables.measured(sweep)
    name = table[series].iloc[0]
    rows = table[table[series] == name].dropna(subset=measure)
    if rows.empty:
        return "No run has a result, since the learner diverged in each."
    if name == "best":
        whose = "the winner's"
    elif isinstance(name, str):
        whose = f"{name}'s"
    else:
        whose = "the first reward's"
    what = f"{whose} mean number of agents" if measure == "agents" else f"{whose} {measure}"

    def in_words(row: "pd.Series[Any]") -> str:
        varied = wording.assignments({key: row[key] for key in sweep.summary["varied"]})
        return f"{wording.number(row[measure])} at {' and '.join(varied)}"

    low = rows.iloc[rows[measure].argmin()]
    high = rows.iloc[rows[measure].argmax()]
    if len(rows) > 1 and low[measure] == high[measure]:
        return f"{wording.capitalised(what)} is {wording.number(low[measure])} in every run."
    if not sweep_tables.differ(low, high, measure, len(rows)):
        return (
            f"Whether {what} changes is undecided. It ranges from {in_words(low)} to "
            f"{in_words(high)}, but that could be chance."
        )
    return f"{wording.capitalised(what)} ranges from {in_words(low)} to {in_words(high)}."


def _against_controls(sweep: StoredRun) -> list[str]:
    """What each search says first, once for all the searches that say it."""
    searches = sweep_tables.searches_of(sweep)
    where_said = defaultdict(list)
    for varied, run in searches:
        for verdict in _verdicts(run):
            where_said[verdict].append(" and ".join(wording.assignments(varied)))
    sentences = []
    for verdict, places in where_said.items():
        where = "in every run" if len(places) == len(searches) else f"at {wording.few(places)}"
        sentences.append(f"{verdict} {where}.")
    return sentences


def _verdicts(search: StoredRun) -> list[str]:
    verdicts = []
    if not search.summary.get("feasible", True):
        verdicts.append("No reward was found that keeps the limits")
    if winner := controls.winning(search):
        verdicts.append(f"The search found no better reward than the control {winner}")
    for name, standing in controls.standings(search).items():
        if standing == "behind" and name == controls.RETUNED:
            verdicts.append("Tuning the learner (retuned) gains more than the reward did")
        elif standing == "behind":
            verdicts.append(f"The control {name} beat the winner")
        elif standing == "undecided":
            verdicts.append(f"Whether the winner is better than {name} is undecided")
    if search.summary.get("edges"):
        verdicts.append("The winner is on the edge of the range that was searched")
    return verdicts


def about(sweep: StoredRun) -> list[str]:
    """The first run's sentence on its domain, and that on fitness if all the runs share it."""
    abouts = [facts.about(run) for run in sweep_tables.runs_of(sweep).values()]
    if not abouts:
        return []
    first = abouts[0]
    share_fitness = all(other[-1:] == first[-1:] for other in abouts)
    if share_fitness and compared(sweep).measure != "agents":
        return first
    return first[:1]


def findings(sweep: StoredRun) -> list[str]:
    command = sweep.record["identity"]["--command"]
    varied = sweep.summary["varied"]
    if command == "search":
        how = "Each has its own winner, scored on fresh lifetimes."
    elif command == "evolve":
        how = (
            "Agents are a world's mean number, with 0 after it died out. To test each gene "
            "against drift as well, run `optreward analyse` on this folder."
        )
    elif "reward.formula" in varied:
        how = "Each scores its own formula."
    else:
        how = "Each scores the same rewards."
    runs = wording.count(sweep.sweep["run"].nunique(), "run")
    return [
        f"{runs} of {command}, by {' and '.join(varied)}. {how}",
        "Intervals are 95%, each for its own row. Each run has a subfolder, with a report.",
    ]


def _charts(sweep: StoredRun, table: pd.DataFrame, columns: Compared) -> list[Chart]:
    """A measure against the first key, with a panel for each combination of the others."""
    first_key, *other_keys = sweep.summary["varied"]
    measure, series = columns
    x = ChartAxis.at_values(first_key, sweep.sweep[first_key].unique().tolist())
    if x.names:
        places = {name: place for place, name in enumerate(x.names)}
        table = table.assign(x=table[first_key].map(wording.value).map(places))
    else:
        table = table.assign(x=table[first_key])
    ends = [0, *table[[f"{measure}_low", measure, f"{measure}_high"]].stack().dropna()]
    y = ChartAxis("fitness lost" if measure == "worth" else measure, include=[min(ends), max(ends)])
    colours = colours_of(table[series])
    if not other_keys:
        chart = Chart(f"{measure} by {first_key}", x, y, width=WIDE)
        return [_with_series(chart, table, columns, colours)]
    charts = []
    for values, panel in list(table.groupby(other_keys, sort=False))[:MAX_PANELS]:
        title = ", ".join(wording.assignments(dict(zip(other_keys, values, strict=True))))
        charts.append(_with_series(Chart(title, x, y, width=HALF_WIDE), panel, columns, colours))
    return charts


def _with_series(
    chart: Chart, panel: pd.DataFrame, columns: Compared, colours: dict[Any, str]
) -> Chart:
    measure, series = columns
    groups = list(panel.sort_values("x", kind="stable").groupby(series, sort=False))
    for name, rows in groups:
        x = rows["x"].to_numpy()
        means = rows[measure].to_numpy(float)
        intervals = rows[[f"{measure}_low", f"{measure}_high"]].to_numpy(float)
        label = name if isinstance(name, str) else f"candidate {name!s}"
        chart.add("strokes", x.repeat(2), intervals, colours[name])
        if not chart.x.names:
            chart.add("line", x, means, colours[name])
        chart.add("dots", x, means, colours[name], label)
    if measure == "fitness":
        _, rows = groups[-1]  # Every series has its run's ceiling.
        chart.add("dashes", rows["x"], np.asarray(rows["ceiling"], float), INK, "ceiling")
    return chart


def content(sweep: StoredRun) -> dict[str, Any]:
    sheets = sweep_tables.sheets(sweep)
    charts = {"comparison": _charts(sweep, sweep.sweep, compared(sweep))}
    worth = sweep_tables.worth(sweep)
    if len(worth):
        note = "The fitness that each winner loses when one term takes its value in the baseline."
        sheets.append(Sheet("worth", "What each term is worth", pd.DataFrame(), note))
        charts["worth"] = _charts(sweep, worth, Compared("worth", "term"))
    return {
        "heading": "A sweep of",
        "findings": findings(sweep),
        "sheets": sheets,
        "charts": charts | selection.charts(sweep),
        "rerun": None,
    }


def brief(sweep: StoredRun) -> tuple[list[Brief], list[str]]:
    table = sweep_tables.comparison(sweep, brief=True)
    return [table.brief()], findings(sweep)
