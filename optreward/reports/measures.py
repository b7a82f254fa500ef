"""What a report shows of the measures: their means, and each of them against fitness."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from optreward.estimation.deals import Deal
from optreward.estimation.goals import PREFIX
from optreward.estimation.intervals import NOTHING_MET
from optreward.reports import facts, figures, trainings, wording
from optreward.reports.charts import INDIGO, INK, RED, SKY, Chart, ChartAxis
from optreward.reports.sheets import Sheet
from optreward.reports.wording import Estimate
from optreward.runs import StoredRun

MAX_MEASURES = 12  # on a page, besides those of the goal
MAX_SPECKS = 600
UNKNOWN: Estimate = {"mean": None, "low": None, "high": None}

Measures = Mapping[str, Estimate]


def of_finalists(run: StoredRun) -> dict[Any, Measures]:
    described = run.summary if facts.is_search(run) else run.summary["candidates"]
    rows = {key: described[key] for key in run.finalists.index}
    if facts.has_trainer(run) and not any("measures" in row for row in rows.values()):
        return _from_trainings(run)
    return {key: row.get("measures", {}) for key, row in rows.items()}


def _from_trainings(run: StoredRun) -> dict[Any, Measures]:
    """The summaries of releases up to 0.2 hold no measures."""
    deal = Deal(0, "", np.ones(1))
    found: dict[Any, Measures] = {}
    for key, lived in trainings.of_finalists(run):
        found[key] = {
            name: deal.estimate_measure(
                lived[name].to_numpy(float)[None], NOTHING_MET.including(run.trainings[name])
            ).rows()[0]
            for name in run.record["numbers"]
        }
    return found


def _names(run: StoredRun, measures: Mapping[Any, Measures]) -> list[str]:
    """Those of the goal come first."""
    given = (name for each in measures.values() for name in each if each[name]["mean"] is not None)
    return list(dict.fromkeys([*facts.goal(run).measures, *given]))


def in_words(estimate: Estimate | None) -> str:
    return wording.with_interval(estimate) if estimate and estimate["mean"] is not None else "-"


def rows_of_the_goal(run: StoredRun) -> dict[str, list[str]]:
    """For a table with a column for each finalist."""
    measures = of_finalists(run).values()
    rows = {
        f"mean {name}": [in_words(each.get(name)) for each in measures]
        for name in facts.goal(run).measures
    }
    if "feasible" in run.finalists:
        rows["keeps the limits"] = ["yes" if kept else "no" for kept in run.finalists["feasible"]]
    return rows


def sheet(run: StoredRun) -> Sheet | None:
    """A row for each finalist and measure."""
    measures = of_finalists(run)
    rows = [
        {"candidate": key, "measure": name, "mean": each[name]["mean"]}
        | {f"mean_{end}": each[name][end] for end in ("low", "high")}
        | {"lifetimes": each[name]["n"]}
        for name in _names(run, measures)
        for key, each in measures.items()
        if name in each
    ]
    return Sheet("measures", "Measures", pd.DataFrame(rows)) if rows else None


def front_sheet(run: StoredRun) -> Sheet | None:
    trade_off = facts.goal(run).trade_off
    if not (trade_off and run.summary.get("front")):
        return None
    varied = facts.varied_settings(run)
    rows = []
    for place, candidate in enumerate(run.summary["front"], 1):
        row: dict[str, Any] = {"place": place}
        estimates = {
            f"mean_{trade_off.measure}": candidate["measures"][trade_off.measure],
            "fitness": candidate["fitness"],
        }
        for name, estimate in estimates.items():
            row[name] = estimate["mean"]
            row |= {f"{name}_{end}": estimate[end] for end in ("low", "high")}
        row |= {key: candidate[key] for key in ("formula", "machines") if key in candidate}
        terms = {} if "machines" in candidate else candidate["reward"]  # Their text has them.
        values = terms | {key: candidate["learner"][key] for key in varied}
        rows.append(row | {name: value for name, value in values.items() if name not in row})
    note = (
        "All lived the same fresh lifetimes, and each mean has its 95% interval. Neighbours whose "
        "intervals overlap may truly lie the other way round."
    )
    title = f"The front of fitness against {trade_off.measure}"
    return Sheet("trade_off", title, pd.DataFrame(rows), note)


def _against_fitness(run: StoredRun, name: str, measures: Mapping[Any, Measures]) -> Chart:
    goal = facts.goal(run)
    y = ChartAxis(facts.with_unit(run, "mean fitness"))
    chart = Chart("", ChartAxis(f"mean {wording.shortened(name, 40)}"), y)
    if PREFIX + name in run.candidates:
        tried = run.candidates.iloc[:: -(-len(run.candidates) // MAX_SPECKS)]
        chart.add("specks", tried[PREFIX + name], tried["mean"], SKY, "tried")
    if goal.trade_off and goal.trade_off.measure == name and run.summary.get("front"):
        front = run.summary["front"]
        amounts = [candidate["measures"][name]["mean"] for candidate in front]
        fitness = [candidate["fitness"]["mean"] for candidate in front]
        chart.add("line", amounts, fitness, INDIGO, "the front")
        for candidate in front:
            _add_cross(chart, candidate["measures"][name], candidate["fitness"], INDIGO, "")
    for candidate in run.summary.get("rejected", ()):
        measure = candidate["measures"].get(name, UNKNOWN)
        _add_cross(chart, measure, candidate["fitness"], RED, "broke a limit")
    for key, label, colour in figures.coloured(figures.labels(run)):
        fitness_estimate = run.finalists.loc[key].to_dict()
        _add_cross(chart, measures[key].get(name, UNKNOWN), fitness_estimate, colour, label)

    heights = [height for mark in chart.marks for _, height in mark["points"]]
    for limit in goal.limits:
        if limit.measure == name and heights:
            chart.add("dashes", limit.bound, [min(heights), max(heights)], INK, "limit")
    return chart


def _varies(run: StoredRun, name: str, measures: Mapping[Any, Measures]) -> bool:
    """Whether a chart of it against fitness would show anything."""
    if name in facts.goal(run).measures:
        return True
    means = {each.get(name, UNKNOWN)["mean"] for each in measures.values()}
    differs = len(means) > 1 or PREFIX + name in run.candidates
    return differs and run.lifetimes["fitness"].nunique() > 1


def _add_cross(chart: Chart, measure: Estimate, fitness: Estimate, colour: str, label: str) -> None:
    """A dot for the two means, and a stroke for each interval."""
    x, left, right = np.array([measure[key] for key in ("mean", "low", "high")], float)
    y, bottom, top = np.array([fitness[key] for key in ("mean", "low", "high")], float)
    chart.add("strokes", [left, right, x, x], [y, y, bottom, top], colour)
    chart.add("dots", x, y, colour, label)


def content(run: StoredRun) -> dict[str, Any]:
    measures = of_finalists(run)
    names = _names(run, measures)
    shown = names[: len(facts.goal(run).measures) + MAX_MEASURES]
    return {
        "of_the_goal": rows_of_the_goal(run),
        "rows": [
            (name, [in_words(each.get(name)) for each in measures.values()]) for name in shown
        ],
        "has_specks": any(PREFIX + name in run.candidates for name in shown),
        "thins_specks": len(run.candidates) > MAX_SPECKS,
        "left_out": len(names) - len(shown),
        "charts": [
            _against_fitness(run, name, measures) for name in shown if _varies(run, name, measures)
        ],
        "front": front_sheet(run),
    }
