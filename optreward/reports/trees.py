"""The survivors' family trees, coloured by a gene."""

import numpy as np
import pandas as pd

from optreward.analysis.logs import NOBODY
from optreward.reports.charts import GREY, Axis, Chart
from optreward.reports.sheets import Sheet
from optreward.reports.wording import number
from optreward.runs import StoredRun

SHADES = ("#440154", "#3b528b", "#21918c", "#5ec962", "#d4b900")  # after viridis, darker at its end


def _gene(run: StoredRun, trees: pd.DataFrame) -> str | None:
    genes = [name.removeprefix("gene ") for name in trees if str(name).startswith("gene ")]  # type: ignore[attr-defined]
    tested = (run.summary.get("selection") or {}).items()
    ranked = [
        gene for gene, _ in sorted(tested, key=lambda own: (own[1]["p"], -abs(own[1]["shift"])))
    ]
    return next((g for g in [run.record["spec"]["colour"], *ranked, *genes] if g in genes), None)


def sheets(run: StoredRun) -> list[Sheet]:
    if not run.has("trees"):
        return []
    gene = _gene(run, run.table("trees"))
    note = (
        "The descent of a sample of the survivors through their parents, from the step at which "
        "their lines first part. "
        + (
            f"A branch has the colour of {gene} at its later end; --colour chooses another gene. "
            if gene
            else ""
        )
        + "A gene may come from a mate, so it need not follow the tree."
    )
    return [Sheet("trees", "Family trees", pd.DataFrame(), note)]


def charts(run: StoredRun) -> dict[str, list[Chart]]:
    if not run.has("trees"):
        return {}
    trees, names = run.table("trees"), run.record["treatments"]
    gene, drawn = _gene(run, trees), []
    for log, tree in trees.groupby("log"):
        title = ", ".join(filter(None, [f"Log {log!s}", names[log] if names else ""]))
        drawn.append(_chart(title, tree.reset_index(drop=True), gene))
    return {"trees": drawn}


def _heights(parents: list[int], is_tip: list[bool]) -> np.ndarray:
    """Tips are a unit apart, and an ancestor is in the middle of its own. Children come first."""
    tips = np.array(is_tip, float)
    for node, parent in enumerate(parents):
        if parent != NOBODY:
            tips[parent] += tips[node]
    lowest, used = np.zeros(len(parents) + 1), np.zeros(len(parents) + 1)  # The last is NOBODY's.
    for node, parent in reversed(list(enumerate(parents))):
        lowest[node] = lowest[parent] + used[parent]
        used[parent] += tips[node]
    return np.asarray(lowest[:-1] + (tips + 1) / 2)


def _chart(title: str, tree: pd.DataFrame, gene: str | None) -> Chart:
    parents, steps = tree["parent"].to_numpy(), tree["step"].to_numpy()
    heights, shown = _heights(parents.tolist(), tree["is_tip"].tolist()), parents != NOBODY
    from_root = shown & ~shown[parents]
    if from_root.sum() == 1 and shown.sum() > 1:  # One line runs down from the only founder left.
        shown &= ~from_root
    chart = Chart(title, Axis("step"), Axis("survivors"), height=420)
    corners = np.column_stack([steps[parents]] * 3 + [steps])
    levels = np.column_stack([heights[parents]] + [heights] * 3)
    values = tree[f"gene {gene}"].to_numpy(float) if gene else np.full(len(tree), np.nan)
    if np.isnan(values[shown]).any():
        chart.add("strokes", corners[shown], levels[shown], GREY)
        return chart
    edges = np.linspace(values[shown].min(), values[shown].max(), len(SHADES) + 1)
    bands = edges[1:-1].searchsorted(values)
    for band, shade in enumerate(SHADES):
        own, label = shown & (bands == band), f"{number(edges[band])} to {number(edges[band + 1])}"
        chart.add("strokes", corners[own], levels[own], shade, label)
    chart.title += f", by {gene}"
    return chart
