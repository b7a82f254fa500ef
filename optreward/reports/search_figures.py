"""The charts of how a search went, and of how fitness depends on each term."""

import math

import numpy as np
import pandas as pd

from optreward.analysis.fitness import landscape
from optreward.reports import facts, wording
from optreward.reports.charts import (
    COLOURS,
    HALF_WIDE,
    INDIGO,
    INK,
    KEPT,
    PINK,
    WIDE,
    Chart,
    ChartAxis,
)
from optreward.runs import StoredRun

MAX_COLUMNS = 24  # terms and settings


def progress(run: StoredRun) -> Chart:
    """The leader's fitness as the search saw it, beside the winner's on fresh lifetimes."""
    if facts.has_trainer(run):
        unit = "lifetimes"
        spent = run.progress["steps"] / run.record["spec"]["lifetime"]["steps"]
    else:
        unit = "millions of steps"
        spent = run.progress["steps"] / 1e6
    x = ChartAxis(f"{unit} spent on choosing", include=[0])
    chart = Chart("The search's progress", x, ChartAxis(facts.ranked_by(run), include=[0]))
    chart.add("line", spent, run.progress["fitness"], INDIGO, "the leader, as it then looked")
    chart.add("specks", spent, run.progress["fitness"], INDIGO)
    confirmed = run.finalists["merit" if "merit" in run.finalists else "mean"]["best"]
    chart.add("dashes", [0, spent.max()], confirmed, KEPT["best"], "the winner, confirmed")
    return chart


def worth(run: StoredRun) -> Chart:
    """What the winner loses with each term moved to its value in each control."""
    summary = run.summary
    tuned = "shifted" if summary["shifted"] else "baseline"
    rows: dict[str, tuple[str, wording.Estimate]] = {}
    for name, term in list(summary["explanation"]["terms"].items())[:MAX_COLUMNS]:
        moves = {}
        if term.get("worth_over_baseline"):
            moves["baseline"] = term["baseline"], term["worth_over_baseline"]
        moves[tuned] = term["moved_to"], term["worth"]
        for control, (moved_to, loss) in moves.items():
            if moved_to != term["value"]:
                heading = f"{name[:24]}: {term['value']:.3g} to {moved_to:.3g}"
                rows.setdefault(heading, (control, loss))
    x = ChartAxis(facts.with_unit(run, "mean fitness lost"), include=[0])
    chart = Chart("", x, ChartAxis(names=list(rows)), width=WIDE, height=50 + 28 * len(rows))
    moved_to_controls = summary["baseline"] and not facts.has_formulas(run)
    for row, (control, loss) in enumerate(rows.values()):
        label = f"to its value in {control}" if moved_to_controls else ""
        chart.add("strokes", [loss["low"], loss["high"]], row, KEPT[control])
        chart.add("dots", loss["mean"], row, KEPT[control], label)
    if chart.marks:
        chart.add("dashes", 0, [-0.5, len(rows) - 0.5], INK)
    return chart


def importance(run: StoredRun) -> list[Chart]:
    """How much the search's models make of each term and setting, for fitness and measures."""
    explanation = run.summary["explanation"]
    by_outcome = {"fitness": explanation.get("importance"), **explanation.get("importance_for", {})}
    charts = []
    for outcome, shares in by_outcome.items():
        if not shares:
            continue
        names = sorted(shares, key=shares.get, reverse=True)[:MAX_COLUMNS]
        x = ChartAxis("% of the modelled variance in which it has a part", include=[0, 100])
        y = ChartAxis(names=[name[:32] for name in names])
        title = f"What matters for {wording.shortened(outcome, 40)}"
        width = WIDE if len(by_outcome) == 1 else HALF_WIDE
        chart = Chart(title, x, y, width=width, height=50 + 28 * len(names))
        for row, name in enumerate(names):
            chart.add("strokes", [0, 100 * shares[name]], row, INDIGO)
            chart.add("dots", 100 * shares[name], row, INDIGO)
        charts.append(chart)
    return charts


def landscapes(run: StoredRun) -> list[Chart]:
    """Fitness against each term and setting that the candidates differ in."""
    candidates: pd.DataFrame = run.candidates
    if run.summary.get("unlisted"):  # Only the best are listed, which would hide the valleys.
        return []
    if facts.has_formulas(run) and candidates["formula"].nunique() > 1:
        return []
    if "merit" in candidates:
        candidates = candidates.assign(mean=candidates["merit"])
    terms = ["states", "edges"] if "machines" in candidates else run.record["terms"]
    columns = [*terms, *facts.varied_settings(run)]
    may_be_unrelated = len(candidates) <= len(COLOURS) or not facts.is_search(run)
    if may_be_unrelated and not _on_a_grid(candidates[columns]):
        return []  # A line through unrelated rewards would say nothing of any one term.

    ends = [0, candidates["mean"].min(), candidates["mean"].max()]
    y = ChartAxis(facts.ranked_by(run), include=[end for end in ends if not pd.isna(end)])
    charts = []
    for column in columns[:MAX_COLUMNS]:
        levels = landscape(candidates, column)
        if len(levels) < 2:
            continue
        x = ChartAxis.at_values(column, levels.index)
        chart = Chart("", x, y, height=220)
        places = np.arange(len(levels)) if x.names else levels.index.to_numpy(float)
        for line, colour in {"best": INDIGO, "median": PINK}.items():
            chart.add("line", places, levels[line], colour, f"{line} candidate")
            chart.add("dots", places, levels[line], colour)
        charts.append(chart)
    return charts


def _on_a_grid(candidates: pd.DataFrame) -> bool:
    """Whether the candidates have every combination of their values."""
    return len(candidates.drop_duplicates()) == math.prod(candidates.nunique(dropna=False).tolist())
