"""The survivors' family trees, coloured by a gene."""

import numpy as np
import pandas as pd

from optreward.analysis.logs import NOBODY
from optreward.reports.charts import GREY, Chart, ChartAxis
from optreward.reports.sheets import Sheet
from optreward.reports.wording import number
from optreward.runs import StoredRun

SHADES = ("#440154", "#3b528b", "#21918c", "#5ec962", "#d4b900")  # after viridis, darker at its end


def _gene(run: StoredRun, trees: pd.DataFrame) -> str | None:
    """The gene that colours the trees: the user's choice, or else the most selected."""
    genes = [name.removeprefix("gene ") for name in trees.columns if name.startswith("gene ")]
    tests = run.summary.get("selection") or {}
    most_selected = sorted(tests, key=lambda gene: (tests[gene]["p"], -abs(tests[gene]["shift"])))
    choices = [run.record["spec"]["colour"], *most_selected, *genes]
    return next((gene for gene in choices if gene in genes), None)


def sheets(run: StoredRun) -> list[Sheet]:
    if not run.has("trees"):
        return []
    note = (
        "The descent of a sample of the survivors through their parents, from the step at which "
        "their lines first part. "
    )
    trees = run.table("trees")
    drawn = trees["log"].nunique()
    if drawn < (lasting := run.record.get("lasting_logs", drawn)):
        note += (
            f"These are {drawn} of the {lasting:,} logs that may have survivors; --strategy and "
            "--replicate choose others. "
        )
    if gene := _gene(run, trees):
        note += (
            f"All trees are coloured by {gene} on one scale, and --colour chooses another gene. A "
            "branch starts in the colour of its ancestor, and ends in that of its descendant. "
        )
    note += "A gene may come from a mate, so it need not follow the tree."
    return [Sheet("trees", "Family trees", pd.DataFrame(), note)]


def charts(run: StoredRun) -> dict[str, list[Chart]]:
    if not run.has("trees"):
        return {}
    trees = run.table("trees")
    treatments = run.record["treatments"]
    gene = _gene(run, trees)
    values: list[float] = trees[f"gene {gene}"].dropna().tolist() if gene else []
    edges = np.linspace(min(values, default=0), max(values, default=0), len(SHADES) + 1)
    drawn = []
    for log, tree in trees.groupby("log"):
        title = f"Log {log!s}"
        if treatments and treatments[log]:
            title += f", {treatments[log]}"
        drawn.append(_chart(title, tree.reset_index(drop=True), gene, edges))
    return {"trees": drawn}


def _heights(parents: list[int], is_tip: list[bool]) -> np.ndarray:
    """Where each node is drawn. Tips are a unit apart, and an ancestor is amid its descendants.

    Children come before their parents.
    """
    tips = np.array(is_tip, float)
    for node, parent in enumerate(parents):
        if parent != NOBODY:
            tips[parent] += tips[node]
    lowest = np.zeros(len(parents) + 1)  # The last is NOBODY's.
    used = np.zeros(len(parents) + 1)
    for node, parent in reversed(list(enumerate(parents))):
        lowest[node] = lowest[parent] + used[parent]
        used[parent] += tips[node]
    return np.asarray(lowest[:-1] + (tips + 1) / 2)


def _chart(title: str, tree: pd.DataFrame, gene: str | None, edges: np.ndarray) -> Chart:
    """`edges` are those of the bands of the gene's values, each of which has a shade."""
    parents = tree["parent"].to_numpy()
    steps = tree["step"].to_numpy()
    heights = _heights(parents.tolist(), tree["is_tip"].tolist())
    shown = parents != NOBODY
    from_root = shown & ~shown[parents]
    if from_root.sum() == 1 and shown.sum() > 1:  # One line runs down from the only founder left.
        shown &= ~from_root
    chart = Chart(title, ChartAxis("step"), ChartAxis("survivors"), height=420)
    # A branch is three strokes: up or down from its ancestor, and then each half of its time.
    starts = steps[parents]
    middles = (starts + steps) / 2
    corners = np.column_stack([starts, starts, starts, middles, middles, steps])
    levels = np.column_stack([heights[parents], *[heights] * 5])
    values = tree[f"gene {gene}"].to_numpy(float) if gene else np.full(len(tree), np.nan)
    if np.isnan(values[shown]).any() or np.isnan(values[parents][shown]).any():
        chart.add("strokes", corners[shown], levels[shown], GREY)
        return chart
    bands = edges[1:-1].searchsorted(values)
    for band, shade in enumerate(SHADES):
        starting = shown & (bands[parents] == band)
        ending = shown & (bands == band)
        chart.add("strokes", corners[starting, :4], levels[starting, :4], shade)
        chart.add("strokes", corners[ending, 4:], levels[ending, 4:], shade)
        chart.legend[f"{number(edges[band])} to {number(edges[band + 1])}"] = shade
    chart.title += f", by {gene}"
    return chart
