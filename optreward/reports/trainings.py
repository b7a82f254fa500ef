"""What a report shows of a trainer's lifetimes: their curves and failures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from optreward.estimation.samples import MAX_AMOUNT
from optreward.reports import facts, wording
from optreward.reports.charts import WIDE, Chart, ChartAxis, colours_of
from optreward.reports.failures import failure_findings
from optreward.reports.figures import Labels
from optreward.runs import StoredRun

MAX_CAUSES = 10
MAX_SINGLE = 12  # lifetimes of one finalist that are drawn on their own
POINTS = 100


def findings(run: StoredRun) -> list[str]:
    summary = run.summary
    notes = failure_findings(run)[1:] + _short_curves(run)
    if unused := run.record.get("unused_trainings"):
        notes.append(
            f"The folder also holds {wording.count(unused, 'training')} that this result does not "
            "use or count, such as those that confirmed an earlier winner."
        )
    luckiest = run.trainings[run.trainings["purpose"] == "choose"]["fitness"].max()
    expected_at_most = summary["best"]["fitness"]["high"] if facts.is_search(run) else None
    if expected_at_most is not None and luckiest > expected_at_most and not facts.goal(run).limits:
        notes.append(
            f"The best single lifetime while choosing scored {wording.number(luckiest)}. Do not "
            "expect that on retraining: expect the winner's fitness on fresh lifetimes."
        )
    if summary.get("evidence"):
        notes.append(
            f"The search also learned from {wording.count(summary['evidence'], 'earlier training')}"
            ". They had no part in confirming the winner."
        )
    if summary["stopped"]:
        hopeless = wording.count(summary["stopped"], "hopeless lifetime")
        notes.append(f"While choosing, it stopped {hopeless} early.")
    if facts.is_search(run) and not summary["baseline"]:
        missing = "baseline" if summary["gain_over"] else "control"
        notes.append(
            f"There is no {missing}. Set trainer.baseline to the reward that is to be beaten."
        )
    return notes


def _short_curves(run: StoredRun) -> list[str]:
    """A script may end early on purpose, so that alone is no failure."""
    whole = run.trainings.index[(run.trainings["failure"] == "") & ~run.trainings["stopped"]]
    ends = run.curves[run.curves["training"].isin(whole)].groupby("training")["step"].max()
    usual = ends.quantile(0.75, interpolation="higher") if len(ends) else 0
    short = ends[ends < usual / 2]
    if short.empty:
        return []
    log = run.trainings["log"].iloc[short.index[0]]
    return [
        f"{wording.count(len(short), 'training')} ended well before step {wording.number(usual)}, "
        f"which others reached, such as {log} at step {wording.number(short.iloc[0])}. They count "
        "with their last results. If they broke down, have the trainer fail when that happens."
    ]


def of_finalists(run: StoredRun) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Each finalist, with its rows of the table of trainings."""
    dealt = run.lifetimes.groupby("candidate", sort=False)["training"]
    return ((name, run.trainings.iloc[rows.to_numpy()]) for name, rows in dealt)


def curves(run: StoredRun, labels: Labels) -> Chart | None:
    """Each finalist's mean, over the steps that all its lifetimes reached, and some of those."""
    y = ChartAxis("fitness, as the trainer reported it")
    chart = Chart("", ChartAxis("step", include=[0]), y, width=WIDE)
    colours = colours_of(labels.values())
    reported = run.curves[run.curves["fitness"].abs() < MAX_AMOUNT]
    for name, trainings in of_finalists(run):
        colour = colours[labels[name]]
        finished = trainings.index[trainings["failure"] == ""]
        points = reported[reported["training"].isin(finished)]
        lines = [line for _, line in points.groupby("training")]
        if not lines:
            continue

        for line in lines[:MAX_SINGLE]:
            shown = line.iloc[:: max(1, len(line) // POINTS)]
            chart.add("specks", shown["step"], shown["fitness"], colour)
        first = max(line["step"].min() for line in lines)
        last = min(line["step"].max() for line in lines)
        if first <= last:
            steps = np.unique(np.linspace(first, last, POINTS))
            values = np.array([np.interp(steps, line["step"], line["fitness"]) for line in lines])
            chart.add_lifetimes(steps, values.T, None, colour, labels[name])
    return chart if chart.marks else None


def failures(run: StoredRun) -> list[dict[str, Any]]:
    """The commonest causes, each with the first lifetime that it ended."""
    failed = run.trainings[run.trainings["failure"] != ""]
    columns = facts.searched_columns(run)
    if facts.has_formulas(run):
        columns.insert(0, "formula")
    causes = []
    for cause, count in failed["failure"].value_counts().head(MAX_CAUSES).items():
        first = failed[failed["failure"] == cause].iloc[0]
        given = first[columns].dropna()  # A formula need not have every constant.
        values = ", ".join(wording.assignments(given.to_dict()))
        causes.append({**first, "cause": cause, "count": count, "values": values})
    return causes


def content(run: StoredRun, labels: Labels) -> dict[str, Any]:
    return {"curves": curves(run, labels), "failures": failures(run)}
