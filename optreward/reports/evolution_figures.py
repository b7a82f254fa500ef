"""The charts of an `evolve` run."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from optreward.analysis.survival import curve
from optreward.reports.charts import COLOURS, INK, KEPT, WIDE, Chart, ChartAxis, colours_of
from optreward.runs import StoredRun

WORLDS_DRAWN = 2  # for each strategy
WORLDS_AVERAGED = 16
GENES_A_CHART = 5
POINTS = 500  # of a line
CYCLE_STEPS = 10_000  # Longer runs are drawn in outline, and their last steps in full.

POPULATIONS = {name: KEPT[name] for name in ("agents", "carnivores")}


class StrategyCharts(NamedTuple):
    populations: list[Chart]
    weights: list[Chart]
    averaged: int  # worlds


def survival(run: StoredRun) -> Chart:
    steps = run.record["spec"]["evolution"]["steps"]
    y = ChartAxis("% of worlds with agents", include=[0, 100])
    chart = Chart("", ChartAxis("step", include=[0, steps]), y, width=WIDE, height=300, dodged=True)
    for strategy, colour in colours_of(run.summary["strategies"]).items():
        shares = curve(run.replicates[run.replicates["strategy"] == strategy])
        shares = shares.iloc[np.unique(np.linspace(0, len(shares) - 1, POINTS).astype(int))]
        corners = np.append(shares.index.to_numpy().repeat(2)[1:], steps)
        chart.add("line", corners, 100 * shares.to_numpy().repeat(2), colour, strategy)
    return chart


def of_strategy(run: StoredRun, strategy: str) -> StrategyCharts:
    """Series are read a part at a time and thinned, so memory does not grow with the run."""
    worlds = run.replicates[run.replicates["strategy"] == strategy].head(WORLDS_AVERAGED)
    by_length = worlds.sort_values("steps", ascending=False, kind="stable")
    drawn = set(by_length["replicate"].head(WORLDS_DRAWN))
    longest = worlds["steps"].max()
    outlines = []
    populations = []
    for replicate, steps in zip(worlds["replicate"], worlds["steps"], strict=True):
        outline = _thinned(run, strategy, replicate, 0, longest)
        outlines.append(outline)
        if replicate not in drawn:
            continue
        title = f"{strategy} {replicate}"
        if steps > CYCLE_STEPS:
            ending = _thinned(run, strategy, replicate, steps - CYCLE_STEPS, steps)
            populations.append(_populations(title, outline))
            populations.append(_populations(f"{title}, its last steps", ending))
        else:
            populations.append(_populations(title, _thinned(run, strategy, replicate, 0, steps)))
    return StrategyCharts(populations, _weights(run, pd.concat(outlines)), len(worlds))


def _thinned(run: StoredRun, strategy: str, replicate: int, first: int, last: int) -> pd.DataFrame:
    """About `POINTS` rows of a world's series between two steps, and its very last."""
    every = run.record["spec"]["evolution"]["series_every"]
    stride = every * max(1, (last - first) // every // POINTS)
    kept = []
    for part in run.parts("series", strategy, replicate):
        steps = part["step"].to_numpy()
        ending = (steps == last) | (part["agents"].to_numpy() == 0)
        kept.append(part.filter((steps >= first) & ((steps % stride == 0) | ending)))
    frame: pd.DataFrame = pa.concat_tables(kept).to_pandas()
    return frame


def _populations(title: str, series: pd.DataFrame) -> Chart:
    chart = Chart(title, ChartAxis("step"), ChartAxis("alive", include=[0]), height=220)
    for column, colour in POPULATIONS.items():
        chart.add("line", series["step"], series[column], colour, column)
    return chart


def _grouped(genes: list[str]) -> list[list[str]]:
    """Genes that share a chart. Those for seeing one thing in four directions stay together."""
    by_thing_seen: dict[str, list[str]] = {}
    others = []
    for gene in genes:
        if gene.startswith("visual_"):
            by_thing_seen.setdefault(gene[len("visual_N") :], []).append(gene)
        elif gene != "bias":
            others.append(gene)
    starts = range(0, len(others), GENES_A_CHART)
    return [others[start : start + GENES_A_CHART] for start in starts] + [*by_thing_seen.values()]


def _weights(run: StoredRun, series: pd.DataFrame) -> list[Chart]:
    """The evaluation's genes, a few to a chart, each beside the neutral bias."""
    genes = [gene for gene in run.record["genes"] if not gene.startswith("action_")]
    means = series[genes].groupby(series["step"]).mean()

    ends = [0, *means.stack().agg(["min", "max"]).dropna()]
    charts = []
    for group in _grouped(genes):
        chart = Chart("", ChartAxis("step"), ChartAxis("mean weight", include=ends), height=240)
        for gene, colour in zip(group, COLOURS, strict=False):
            chart.add("line", means.index, means[gene], colour, gene)
        chart.add("dashes", means.index, means["bias"], INK, "bias (neutral)")
        charts.append(chart)
    return charts
