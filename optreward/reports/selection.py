"""Selection against drift, and genes between treatments, in words, tables and charts."""

import numpy as np
import pandas as pd

from optreward.analysis.treatments import DIFFERENCE, POWER
from optreward.estimation.estimates import LEVEL
from optreward.reports.charts import BLUE, GREY, INK, RED, Axis, Chart, colours_of
from optreward.reports.sheets import Sheet
from optreward.reports.wording import count, listing, number
from optreward.runs import StoredRun

TREATMENTS_SHOWN = 8
NAMED = 6  # genes in one sentence
ROWS = 400
WORLDS_DRAWN = 100
SIGNIFICANT = round(1 - LEVEL, 10)

BRIEF = {
    "selection": "^(?!worlds)",
    "differences": "first|second|gene|difference|holm|needed",
}
"""The columns of each table that fit a terminal."""


def _by_treatment(run: StoredRun) -> list[tuple[str, pd.DataFrame]]:
    if not run.has("selection_by_treatment"):
        return []
    groups = run.table("selection_by_treatment").groupby("treatment", sort=False)
    return [(str(name), own) for name, own in groups]


def _p(value: float) -> str:
    return f"{value:.2g}"


def _some(parts: list[str]) -> str:
    return listing(parts if len(parts) <= NAMED else [*parts[:NAMED], f"{len(parts) - NAMED} more"])


def lead(run: StoredRun) -> list[str]:
    treatments = _by_treatment(run)
    told = []
    for name, own in treatments[:TREATMENTS_SHOWN]:
        where = f"In the {count(own['worlds'].iloc[0], 'world')} that lasted"
        where += f" under {name}" if len(treatments) > 1 else ""
        moved = own[own["p_holm"] <= SIGNIFICANT].sort_values("shift", key=abs, ascending=False)
        parts = [
            f"{gene} {'rose' if shift > 0 else 'fell'} by {number(abs(shift))}"
            for gene, shift in zip(moved["gene"], moved["shift"], strict=True)
        ]
        if parts:
            told.append(
                f"{where}, {_some(parts)}, which is more than drift explains (corrected p at most "
                f"{_p(moved['p_holm'].max())})."
            )
        else:
            reach = number(own[["drift_from", "drift_to"]].abs().max(axis=1).median())
            told.append(
                f"{where}, no gene moved further than drift explains, allowing for the number of "
                f"genes. Drift alone can move a typical one by about {reach}, so weaker selection "
                "would need more worlds to show."
            )
    return told + between(run)


def between(run: StoredRun) -> list[str]:
    """What differs between treatments."""
    if not run.has("differences"):
        few = "Comparing genes between treatments needs two lasting worlds of each."
        return [few] * run.has("shifts")
    table, size = run.table("differences"), _difference(run)
    differing = table[table["p_holm"] <= SIGNIFICANT].sort_values("p")
    needed = (
        f"Finding a difference of {size:g} in a typical gene would need about "
        f"{int(table['worlds_needed'].median()):,} worlds of each."
    )
    if differing.empty:
        return [f"No gene was shown to evolve differently between the treatments. {needed}"]
    told = []
    for _, own in list(differing.groupby(["first", "second"], sort=False))[:3]:
        parts = [
            f"the shift of {gene} is {number(abs(gap))} {'higher' if gap > 0 else 'lower'}"
            for gene, gap in zip(own["gene"], own["difference"], strict=True)
        ]
        told.append(
            f"Under {own['second'].iloc[0]}, {_some(parts)} than under {own['first'].iloc[0]} "
            f"(corrected p at most {_p(own['p_holm'].max())})."
        )
    return [*told, needed]


def _difference(run: StoredRun) -> float:
    return float(run.record["spec"].get("difference", DIFFERENCE))


def findings(run: StoredRun) -> list[str]:
    """Why there is no test, or a weak one."""
    notes = [
        f"Selection is not tested by gene dropping, because {why}."
        for why in run.record.get("untested", ())
    ]
    draws, tested = run.record["spec"].get("draws"), _by_treatment(run)
    if draws and not tested and not notes and run.summary["by_log"]:
        notes.append("Every world died out, so there are no survivors in whom to test selection.")
    if tested and run.record["by_rank"]:
        notes.append(
            "Where mutations have heavy tails, the band of drift is very wide. There p compares "
            "each world's rank among its draws, so a shift within the band may still be "
            "significant."
        )
    if tested and (genes := max(len(own) for _, own in tested)) / (draws + 1) > SIGNIFICANT:
        notes.append(
            f"With {count(draws, 'draw')} and {genes} genes, no corrected p can reach "
            f"{SIGNIFICANT}. Raise --draws to {round(genes / SIGNIFICANT):,} or more."
        )
    return notes


def sheets(run: StoredRun) -> list[Sheet]:
    found = []
    if treatments := _by_treatment(run):
        table = pd.concat(own for _, own in treatments)
        note = (
            "A gene's shift is its mean over the survivors less that over the founders, averaged "
            f"over the worlds that lasted. {run.record['spec']['draws']:,} imaginary genes, which "
            "have no effect, were sent down the same pedigrees with the same crossover and "
            f"mutation. {LEVEL:.0%} of their shifts lie within the band of drift. The p is the "
            "share that moved as far either way, and Holm's correction allows for the number of "
            "genes."
        )
        table = table if len(treatments) > 1 else table.drop(columns="treatment")
        found.append(Sheet("selection", "Selection against drift", table.head(ROWS), note))
    return found + sheets_between(run)


def sheets_between(run: StoredRun) -> list[Sheet]:
    if not run.has("differences"):
        return []
    table = run.table("differences")
    note = (
        "A difference is the second treatment's mean shift of a gene less the first's, from the "
        "founders to the survivors. Each world that lasted counts once. Holm's correction allows "
        "for all the rows; the intervals do not. Worlds needed is how many of each treatment would "
        f"find a difference of {_difference(run):g} with a chance of {POWER:.0%}, after that "
        "correction and allowing for those that die out. The surest differences come first."
    )
    table = table.sort_values("p", kind="stable").head(ROWS)
    return [Sheet("differences", "Genes between treatments", table, note)]


def charts(run: StoredRun) -> dict[str, list[Chart]]:
    """By the sheet that they follow."""
    drawn = {"differences": [_shifts(run.table("shifts"))]} if run.has("differences") else {}
    treatments = _by_treatment(run)
    for name, own in treatments[:TREATMENTS_SHOWN]:
        by_log, names = run.table("selection_by_log"), np.array(run.record["treatments"])
        by_log = by_log[names[by_log["log"]] == name] if len(names) else by_log
        title = f"Shifts under {name}" if len(treatments) > 1 else "Shifts against drift"
        drawn.setdefault("selection", []).append(_against_drift(title, own, by_log))
    return drawn


def _against_drift(title: str, tested: pd.DataFrame, by_log: pd.DataFrame) -> Chart:
    genes, places = tested["gene"].tolist(), np.arange(len(tested))
    chart = Chart(title, Axis("shift", include=[0]), Axis(names=genes), height=70 + 26 * len(genes))
    for place, low, high in zip(places, tested["drift_from"], tested["drift_to"], strict=True):
        across = place + 0.3 * np.array([-1, -1, 1, 1])
        chart.add("area", [low, high, high, low], across, BLUE, "drift")
    worlds = by_log[by_log["gene"].isin(genes)].head(WORLDS_DRAWN * len(genes))
    chart.add("specks", worlds["shift"], worlds["gene"].map(genes.index) + 0.35, GREY, "one world")
    moved = (tested["p_holm"] <= SIGNIFICANT).to_numpy()
    chart.add("dots", tested["shift"][moved], places[moved], RED, "mean, selected")
    chart.add("dots", tested["shift"][~moved], places[~moved], INK, "mean, not shown to be")
    return chart


def _shifts(shifts: pd.DataFrame) -> Chart:
    groups = list(shifts.groupby("treatment", sort=False))[:TREATMENTS_SHOWN]
    genes, colours = list(shifts["gene"].unique()), colours_of(name for name, _ in groups)
    axes = Axis("mean shift, with its 95% interval", include=[0]), Axis(names=genes)
    chart = Chart("Shifts by treatment", *axes, 920, 70 + (14 + 8 * len(groups)) * len(genes))
    for at, (name, own) in enumerate(groups):
        places = own["gene"].map(genes.index).to_numpy() + 0.7 * ((at + 0.5) / len(groups) - 0.5)
        ends = own[["shift_low", "shift_high"]].to_numpy(float)
        chart.add("strokes", ends, places.repeat(2), colours[name])
        chart.add("dots", own["shift"], places, colours[name], str(name))
    return chart
