"""What a report shows of a trainer's lifetimes: their curves, other numbers and failures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.means import Sample, means_of
from optreward.reports import wording
from optreward.reports.charts import Axis, Chart, colours_of
from optreward.reports.failures import failure_findings
from optreward.reports.figures import Labels
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

MAX_CAUSES = 10
MAX_NUMBERS = 12
MAX_SINGLE = 12  # lifetimes of one finalist that are drawn on their own
POINTS = 100
MAX_SIZE = 1e90  # of a curve's point or another number, as of fitness: its cube must be finite


def findings(run: StoredRun) -> list[str]:
    summary = run.summary
    notes = failure_findings(run)
    luckiest = run.trainings[run.trainings["purpose"] == "choose"]["fitness"].max()
    if "best" in summary and luckiest > (summary["best"]["fitness"]["high"] or np.inf):
        notes.append(
            f"The best single lifetime while choosing scored {wording.number(luckiest)}. Do not "
            "expect that on retraining: expect the winner's fitness on fresh lifetimes."
        )
    if summary["stopped"]:
        hopeless = wording.count(summary["stopped"], "hopeless lifetime")
        notes.append(f"While choosing, it stopped {hopeless} early.")
    if "best" in summary and not summary["baseline"]:
        notes.append(
            "There is no control. Set trainer.baseline to the reward that is to be beaten."
        )
    return notes


def _lifetimes(run: StoredRun) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Each finalist, with its rows of the table of trainings."""
    dealt = run.lifetimes.groupby("candidate", sort=False)["training"]
    return ((name, run.trainings.iloc[own.to_numpy()]) for name, own in dealt)


def curves(run: StoredRun, labels: Labels) -> Chart | None:
    """Each finalist's mean, over the steps that all its lifetimes reached, and some of those."""
    chart = Chart("", Axis("step", include=[0]), Axis("fitness, as the trainer reported it"), 920)
    colours = colours_of(labels.values())
    reported = run.curves[run.curves["fitness"].abs() < MAX_SIZE]
    for name, own in _lifetimes(run):
        colour = colours[labels[name]]
        points = reported[reported["training"].isin(own.index[own["failure"] == ""])]
        lines = [line for _, line in points.groupby("training")]
        if not lines:
            continue
        first, last = (
            max(line["step"].min() for line in lines),
            min(line["step"].max() for line in lines),
        )
        steps = np.unique(np.linspace(first, last, POINTS)) if first <= last else np.zeros(0)
        values = np.array([np.interp(steps, line["step"], line["fitness"]) for line in lines])
        for line in lines[:MAX_SINGLE]:
            shown = line.iloc[:: max(1, len(line) // POINTS)]
            chart.add("specks", shown["step"], shown["fitness"], colour)
        if len(steps):
            means = means_of(values.T, others=reported["fitness"])
            chart.add_estimates(steps, means.columns(), colour, labels[name])
    return chart if chart.marks else None


def numbers(run: StoredRun) -> Sheet | None:
    """The finalists' means of the other numbers that the trainer returned, and of its time."""
    rows = []
    for name, own in _lifetimes(run):
        row = {"candidate": name}
        for column in run.record["numbers"][:MAX_NUMBERS]:
            values = own[column].dropna().to_numpy(float)
            others = run.trainings[column]
            if len(values) and others.abs().max() >= MAX_SIZE:  # It gets no interval.
                mean = float((values / (2 * len(values))).sum()) * 2
                row |= {column: mean, f"{column}_low": None, f"{column}_high": None}
            elif len(values):
                (found,) = Sample.of(values, others=others).mean().rows()
                row |= {column: found["mean"]} | {
                    f"{column}_{e}": found[e] for e in ("low", "high")
                }
        rows.append(row)
    note = "These are means, with 95% intervals, over the lifetimes that gave them."
    table = pd.DataFrame(rows)
    return (
        Sheet("numbers", "The trainer's other numbers", table, note) if table.shape[1] > 1 else None
    )


def failures(run: StoredRun) -> list[dict[str, Any]]:
    """The commonest causes, each with the first lifetime that it ended."""
    failed = run.trainings[run.trainings["failure"] != ""]
    columns = [*run.record["terms"], *wording.varied_settings(run)]
    found = []
    for cause, count in failed["failure"].value_counts().head(MAX_CAUSES).items():
        first = failed[failed["failure"] == cause].iloc[0]
        values = ", ".join(f"{name} = {wording.value(first[name])}" for name in columns)
        found.append({**first, "cause": cause, "count": count, "values": values})
    return found


def content(run: StoredRun, labels: Labels) -> dict[str, Any]:
    return {"curves": curves(run, labels), "numbers": numbers(run), "failures": failures(run)}
