"""The charts that compare the finalists of a search or an evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.fitness import by_time, cumulative, strata
from optreward.estimation.samples import shares
from optreward.reports import facts
from optreward.reports.charts import INK, WIDE, Chart, ChartAxis, colours_of
from optreward.runs import StoredRun
from optreward.simulators.histories import TALLIED

MAX_ENVIRONMENTS = 24
MAX_SPECKS = 1500  # lifetimes drawn for each finalist
MAX_NAME = 40  # characters
HISTOGRAM_BINS = 40
GOLDEN = 0.618034  # Its multiples spread evenly between whole numbers.

Labels = Mapping[Any, str]
"""The finalists to draw, with their names."""


def labels(run: StoredRun) -> dict[Any, str]:
    if facts.is_search(run):
        return {key: key for key in run.finalists.index}
    return {key: name_of(run.summary["candidates"], key) for key in run.finalists.index}


def name_of(candidates: Sequence[Mapping[str, Any]], place: int) -> str:
    """A candidate's name, with its number if it has no name or shares one."""
    name = candidates[place].get("name")
    if not name:
        return f"candidate {place}"
    if sum(candidate.get("name") == name for candidate in candidates) > 1:
        return f"{name[:MAX_NAME]} ({place})"
    return str(name[:MAX_NAME])


def coloured(shown: Labels) -> Iterator[tuple[Any, str, str]]:
    """Each finalist with its label and its colour."""
    colours = colours_of(shown.values())
    return ((key, label, colours[label]) for key, label in shown.items())


def means(run: StoredRun) -> Chart:
    """Each finalist's mean and interval, beside the ceiling."""
    shown = labels(run)
    ceiling = run.summary["ceiling"]
    rows = list(shown.values())
    if ceiling is not None:
        rows.append("ceiling")
    has_bars = not (run.finalists["mean"] < 0).any()  # Below 0, the worse would be the longer.
    x = ChartAxis(facts.with_unit(run, "mean lifetime fitness"), include=[0] if has_bars else [])
    chart = Chart("", x, ChartAxis(names=rows), width=WIDE, height=50 + 32 * len(rows))
    for row, (key, _, colour) in enumerate(coloured(shown)):
        finalist = run.finalists.loc[key]
        if has_bars:
            sides = row + np.array([-0.3, -0.3, 0.3, 0.3])
            chart.add("area", np.array([0, 1, 1, 0]) * finalist["mean"], sides, colour)
        chart.add("strokes", [finalist["low"], finalist["high"]], row, colour)
        chart.add("dots", finalist["mean"], row, colour)
    if ceiling is not None:
        chart.add("dashes", ceiling, [-0.5, len(shown) + 0.5], INK)
        chart.add("dots", ceiling, len(shown), INK)
    return chart


def growth(run: StoredRun, shown: Labels, column: str = "fitness", title: str = "") -> Chart:
    """Fitness, or the count of an event, so far."""
    chart = Chart(
        title, ChartAxis("learning step", include=[0]), ChartAxis(f"{column} so far", include=[0])
    )
    for candidate, label, colour in coloured(shown):
        curve = cumulative(run, candidate, column)
        chart.add_estimates(curve["step"], curve, colour, label)
    return chart


def learning(run: StoredRun, shown: Labels) -> Chart:
    """The fitness of an episode while learning. A bin in which none ended keeps the last one's."""
    x = ChartAxis("learning step", include=[0])
    chart = Chart("", x, ChartAxis("fitness of an episode"), width=WIDE)
    episodes_ended, their_fitness = TALLIED
    for candidate, label, colour in coloured(shown):
        if run.finalists["mean"].isna()[candidate]:
            continue
        steps, ended = by_time(run, candidate, episodes_ended)
        _, sums = by_time(run, candidate, their_fitness)
        fitness = pd.DataFrame(sums / np.where(ended > 0, ended, np.nan), steps).ffill().dropna()
        if len(fitness):
            weights = shares(*strata(run, fitness.shape[1]))
            chart.add_lifetimes(fitness.index, fitness.to_numpy(), weights, colour, label)
    return chart


def pace(run: StoredRun, shown: Labels, title: str = "") -> Chart:
    """Each finalist's median pace, between its quartiles."""
    chart = Chart(title, ChartAxis("learning step", include=[0]), ChartAxis("pace", include=[0, 1]))
    quartiles = {"low": 0.25, "mean": 0.5, "high": 0.75}
    for candidate, label, colour in coloured(shown):
        paces = run.events[run.events["candidate"] == candidate].groupby("step")["pace"]
        curve = pd.DataFrame({name: paces.quantile(share) for name, share in quartiles.items()})
        chart.add_estimates(curve.index, curve, colour, label)
    return chart


def histogram(run: StoredRun, shown: Labels, title: str = "") -> Chart:
    """The distribution of lifetime fitness, with environments weighted by their probability."""
    chart = Chart(title, ChartAxis("lifetime fitness"), ChartAxis("% of lifetimes", include=[0]))
    scored = run.lifetimes.dropna(subset="fitness")
    if scored.empty:
        return chart
    low, high = scored["fitness"].min(), scored["fitness"].max()
    size = max(abs(low), abs(high))
    if high - low <= 1e-9 * size:  # They are alike but for rounding, and would leave bins no width.
        margin = size / 2 if size else 0.5
        low, high = low - margin, high + margin
    edges = np.linspace(low, high, HISTOGRAM_BINS + 1)
    weights = shares(*strata(run, int(run.finalists["n"].iloc[0])))
    for candidate, label, colour in coloured(shown):
        lives = scored[scored["candidate"] == candidate]
        heights, _ = np.histogram(lives["fitness"], edges, weights=weights[lives["lifetime"]])
        outline = np.pad(heights.repeat(2), 1) * 100
        chart.add("area", edges.repeat(2), outline, colour)
        chart.add("line", edges.repeat(2), outline, colour, label)
    return chart


def thins_specks(run: StoredRun) -> bool:
    return bool(run.finalists["n"].max() > MAX_SPECKS)


def _spanning(lives: pd.DataFrame) -> "pd.Series[bool]":
    """About `MAX_SPECKS` lifetimes at even ranks, with each environment's worst and best."""
    by_environment = lives.groupby("environment")["fitness"]
    ranks = by_environment.rank(method="first") - 1
    every = -(-len(lives) // MAX_SPECKS) or 1
    return (ranks % every == 0) | (ranks == by_environment.transform("size") - 1)


def spread(run: StoredRun) -> list[Chart]:
    """For each finalist, a speck for each lifetime, in a row for each environment."""
    environments = run.record["environments"][:MAX_ENVIRONMENTS]
    names = [f"{each['number']} {each['name']}"[:28] for each in environments]
    row_of = {environment["number"]: row for row, environment in enumerate(environments)}
    scored = run.lifetimes.dropna(subset="fitness")
    ends = [scored["fitness"].min(), scored["fitness"].max()] if len(scored) else []
    charts = []
    for candidate, label, colour in coloured(labels(run)):
        lives = scored[scored["candidate"] == candidate]
        rows = lives["environment"].map(row_of)
        x = ChartAxis("lifetime fitness", include=ends)
        chart = Chart(label, x, ChartAxis(names=names), height=60 + 20 * len(names))
        drawn = _spanning(lives)
        jitter = lives["lifetime"] * GOLDEN % 1 * 0.6 - 0.3
        chart.add("specks", lives["fitness"][drawn], (rows + jitter)[drawn], colour)
        centres = lives["fitness"].groupby(rows).mean()
        sides = np.add.outer(centres.index.to_numpy(), [-0.4, 0.4])
        chart.add("strokes", centres.to_numpy().repeat(2), sides, INK)
        charts.append(chart)
    return charts
