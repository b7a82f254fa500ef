"""The charts of a search or an evaluation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.fitness import by_time, cumulative, landscape, mean_of, strata
from optreward.estimation.samples import shares
from optreward.reports import wording
from optreward.reports.charts import COLOURS, INK, KEPT, Axis, Chart, colours_of
from optreward.runs import StoredRun
from optreward.simulators.histories import TALLIED

MAX_ENVIRONMENTS = 24
MAX_SPECKS = 100  # lifetimes drawn for each environment
MAX_COLUMNS = 24
HISTOGRAM_BINS = 40

Labels = Mapping[Any, str]
"""The finalists to draw, with their names."""


def labels(run: StoredRun) -> dict[Any, str]:
    if "candidates" not in run.summary:
        return {key: key for key in run.finalists.index}
    candidates = run.summary["candidates"]
    return {key: name_of(candidates, key) for key in run.finalists.index}


def name_of(candidates: Sequence[Mapping[str, Any]], place: int) -> str:
    """With its number too, if other candidates have its name."""
    name = candidates[place].get("name")
    shared = sum(each.get("name") == name for each in candidates) > 1
    return (f"{name[:40]} ({place})" if shared else name[:40]) if name else f"candidate {place}"


def coloured(shown: Labels) -> Iterator[tuple[Any, str, str]]:
    """Each finalist with its label and its colour."""
    colours = colours_of(shown.values())
    return ((key, label, colours[label]) for key, label in shown.items())


def in_unit(run: StoredRun, words: str) -> str:
    unit = run.record.get("about", {}).get("unit")
    return f"{words} ({unit})" if unit else words


def means(run: StoredRun) -> Chart:
    """Each finalist's mean and interval, beside the ceiling."""
    names, ceiling = list(labels(run).values()), run.summary["ceiling"]
    rows = Axis(names=names if ceiling is None else [*names, "ceiling"])
    chart = Chart(
        "",
        Axis(in_unit(run, "mean lifetime fitness"), include=[0]),
        rows,
        920,
        50 + 32 * len(rows.names),
    )
    for row, (key, _, colour) in enumerate(coloured(labels(run))):
        each = run.finalists.loc[key]
        sides = row + np.array([-0.3, -0.3, 0.3, 0.3])
        chart.add("area", np.array([0, 1, 1, 0]) * each["mean"], sides, colour)
        chart.add("strokes", [each["low"], each["high"]], row, colour)
        chart.add("dots", each["mean"], row, colour)
    if ceiling is not None:
        chart.add("dashes", ceiling, [-0.5, len(names) + 0.5], INK)
        chart.add("dots", ceiling, len(names), INK)
    return chart


def growth(run: StoredRun, shown: Labels, column: str = "fitness", title: str = "") -> Chart:
    """Fitness, or the count of an event, so far."""
    chart = Chart(title, Axis("learning step", include=[0]), Axis(f"{column} so far", include=[0]))
    for candidate, label, colour in coloured(shown):
        curve = cumulative(run, candidate, column)
        chart.add_estimates(curve["step"], curve, colour, label)
    return chart


def learning(run: StoredRun, shown: Labels) -> Chart:
    """The fitness of an episode while learning. A bin in which none ended keeps the last one's."""
    chart = Chart("", Axis("learning step", include=[0]), Axis("fitness of an episode"), 920)
    for candidate, label, colour in coloured(shown):
        if run.finalists["mean"].isna()[candidate]:
            continue
        (steps, ended), (_, sums) = (by_time(run, candidate, name) for name in TALLIED)
        means = pd.DataFrame(sums / np.where(ended > 0, ended, np.nan), steps).ffill().dropna()
        if len(means):
            chart.add_estimates(means.index, mean_of(run, means).columns(), colour, label)
    return chart


def pace(run: StoredRun, shown: Labels, title: str = "") -> Chart:
    """Each finalist's median pace, between its quartiles."""
    chart = Chart(title, Axis("learning step", include=[0]), Axis("pace", include=[0, 1]))
    for candidate, label, colour in coloured(shown):
        own = run.events[run.events["candidate"] == candidate].groupby("step")["pace"]
        cuts = {"low": 0.25, "mean": 0.5, "high": 0.75}
        curve = pd.DataFrame({name: own.quantile(share) for name, share in cuts.items()})
        chart.add_estimates(curve.index, curve, colour, label)
    return chart


def histogram(run: StoredRun, shown: Labels, title: str = "") -> Chart:
    """The distribution of lifetime fitness, with environments weighted by their probability."""
    chart = Chart(title, Axis("lifetime fitness"), Axis("% of lifetimes", include=[0]))
    lifetimes = run.lifetimes.dropna(subset="fitness")
    if lifetimes.empty:
        return chart
    low, high = lifetimes["fitness"].min(), lifetimes["fitness"].max()
    size = max(abs(low), abs(high))
    if high - low <= 1e-9 * size:  # They are alike but for rounding, and would leave bins no width.
        low, high = low - (size or 1) / 2, high + (size or 1) / 2
    edges = np.linspace(low, high, HISTOGRAM_BINS + 1)
    weights = shares(*strata(run, int(run.finalists["n"].iloc[0])))
    for candidate, label, colour in coloured(shown):
        own = lifetimes[lifetimes["candidate"] == candidate]
        heights = np.histogram(own["fitness"], edges, weights=weights[own["lifetime"]])[0]
        outline = np.pad(heights.repeat(2), 1) * 100
        chart.add("area", edges.repeat(2), outline, colour)
        chart.add("line", edges.repeat(2), outline, colour, label)
    return chart


def spread(run: StoredRun) -> list[Chart]:
    """For each finalist, a speck for each lifetime, in a row for each environment."""
    environments = run.record["environments"][:MAX_ENVIRONMENTS]
    names = [f"{each['number']} {each['name']}"[:28] for each in environments]
    rows = {each["number"]: row for row, each in enumerate(environments)}
    lifetimes = run.lifetimes.dropna()
    ends = [0, lifetimes["fitness"].min(), lifetimes["fitness"].max()] if len(lifetimes) else []
    charts = []
    for candidate, label, colour in coloured(labels(run)):
        own = lifetimes[lifetimes["candidate"] == candidate]
        places = own["environment"].map(rows)
        x, y = Axis("lifetime fitness", include=ends), Axis(names=names)
        chart = Chart(label, x, y, height=60 + 20 * len(names))
        drawn = own.groupby("environment").cumcount() < MAX_SPECKS
        jitter = own["lifetime"] * 0.618034 % 1 * 0.6 - 0.3
        chart.add("specks", own["fitness"][drawn], (places + jitter)[drawn], colour)
        centres = own["fitness"].groupby(places).mean()
        sides = np.add.outer(centres.index.to_numpy(), [-0.4, 0.4])
        chart.add("strokes", centres.to_numpy().repeat(2), sides, INK)
        charts.append(chart)
    return charts


def progress(run: StoredRun) -> Chart:
    """The leader's fitness as the search saw it, beside the winner's on fresh lifetimes."""
    unit, size = "millions of steps", 1e6
    if run.has("trainings"):
        unit, size = "lifetimes", run.record["spec"]["lifetime"]["steps"]
    spent, x = run.progress["steps"] / size, Axis(f"{unit} spent on choosing", include=[0])
    chart = Chart("The search's progress", x, Axis(wording.ranked_by(run), include=[0]))
    chart.add("line", spent, run.progress["fitness"], COLOURS[7], "the leader, as it then looked")
    chart.add("specks", spent, run.progress["fitness"], COLOURS[7])
    confirmed = run.finalists["merit" if "merit" in run.finalists else "mean"]["best"]
    chart.add("dashes", [0, spent.max()], confirmed, KEPT["best"], "the winner, confirmed")
    return chart


def worth(run: StoredRun) -> Chart:
    """What the winner loses with each term moved to its value in each control."""
    summary, moves = run.summary, dict[str, Any]()
    first = "shifted" if summary["shifted"] else "baseline"
    for term, own in list(summary["explanation"]["terms"].items())[:MAX_COLUMNS]:
        both = {first: (own["moved_to"], own["worth"])}
        if own.get("worth_over_baseline"):
            both = {"baseline": (own["baseline"], own["worth_over_baseline"])} | both
        for control, (to, lost) in both.items():
            if to != own["value"]:
                moves.setdefault(f"{term[:24]}: {own['value']:.3g} to {to:.3g}", (control, lost))
    x = Axis(in_unit(run, "mean fitness lost"), include=[0])
    chart = Chart("", x, Axis(names=list(moves)), 920, 50 + 28 * len(moves))
    for row, (control, lost) in enumerate(moves.values()):
        in_control = summary["baseline"] and not wording.has_formulas(run)
        label = f"to its value in {control}" if in_control else ""
        chart.add("strokes", [lost["low"], lost["high"]], row, KEPT[control])
        chart.add("dots", lost["mean"], row, KEPT[control], label)
    if chart.marks:
        chart.add("dashes", 0, [-0.5, len(moves) - 0.5], INK)
    return chart


def importance(run: StoredRun) -> Chart | None:
    """How much the search's model makes of each term and setting."""
    shares = run.summary["explanation"].get("importance", {})
    names = sorted(shares, key=shares.get, reverse=True)[:MAX_COLUMNS]
    x = Axis("% of the modelled variance in which it has a part", include=[0, 100])
    chart = Chart("", x, Axis(names=[name[:32] for name in names]), 920, 50 + 28 * len(names))
    for row, name in enumerate(names):
        chart.add("strokes", [0, 100 * shares[name]], row, COLOURS[7])
        chart.add("dots", 100 * shares[name], row, COLOURS[7])
    return chart if names else None


def _on_a_grid(candidates: pd.DataFrame) -> bool:
    """Whether they have every combination of their values."""
    return len(candidates.drop_duplicates()) == math.prod(candidates.nunique(dropna=False).tolist())


def landscapes(run: StoredRun) -> list[Chart]:
    """Fitness against each term and setting that the candidates differ in."""
    candidates: pd.DataFrame = run.candidates
    if "merit" in candidates:
        candidates = candidates.assign(mean=candidates["merit"])
    ends = [0, *candidates["mean"].agg(["min", "max"]).dropna()]
    charts = []
    terms = run.record["terms"] if "machines" not in candidates else ["states", "edges"]
    if wording.has_formulas(run) and candidates["formula"].nunique() > 1:
        return []
    columns = [*terms, *wording.varied_settings(run)]
    few = len(candidates) <= len(COLOURS) or "best" not in run.summary
    if few and not _on_a_grid(candidates[columns]):
        return []  # A line through unrelated rewards would say nothing of any one term.
    for column in columns[:MAX_COLUMNS]:
        levels = landscape(candidates, column)
        if len(levels) < 2:
            continue
        names = [
            wording.value(v) if isinstance(v, str | bool) else f"{v:.3g}" for v in levels.index
        ]
        y = Axis(wording.ranked_by(run), include=ends)
        chart = Chart("", Axis(column, names), y, height=220)
        places = np.arange(len(levels))
        for colour, line in ((COLOURS[7], "best"), (COLOURS[4], "median")):
            chart.add("line", places, levels[line], colour, f"{line} candidate")
            chart.add("dots", places, levels[line], colour)
        charts.append(chart)
    return charts
