"""Selection against drift, and genes between treatments, in words, tables and charts."""

import numpy as np
import pandas as pd

from optreward.analysis.treatments import DIFFERENCE, POWER
from optreward.estimation.estimates import LEVEL
from optreward.reports import own_words
from optreward.reports.charts import BLUE, GREY, INK, RED, WIDE, Chart, ChartAxis, colours_of
from optreward.reports.sheets import P_VALUES, Sheet
from optreward.reports.wording import count, listing, number
from optreward.runs import StoredRun

TREATMENTS_SHOWN = 8
PAIRS_TOLD = 3  # of treatments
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
    """Each treatment, with a row for the test of each of its genes."""
    if not run.has("selection_by_treatment"):
        return []
    groups = run.table("selection_by_treatment").groupby("treatment", sort=False)
    return [(str(name), tests) for name, tests in groups]


def _some(phrases: list[str]) -> str:
    if len(phrases) <= NAMED:
        return listing(phrases)
    return listing([*phrases[:NAMED], f"{len(phrases) - NAMED} more"])


def lead(run: StoredRun) -> list[str]:
    treatments = _by_treatment(run)
    sentences = []
    for name, tests in treatments[:TREATMENTS_SHOWN]:
        where = f"In the {count(tests['worlds'].iloc[0], 'world')} that lasted"
        if len(treatments) > 1:
            where += f" under {name}"
        sentences.append(f"{where}, {_beyond_drift(tests, own_words.meanings(run.record))}")
    return sentences + between(run)


def _beyond_drift(tests: pd.DataFrame, meanings: dict[str, str]) -> str:
    """The end of a sentence on the genes that moved further than drift explains."""
    moved = tests[tests["p_holm"] <= SIGNIFICANT].sort_values("shift", key=abs, ascending=False)
    if moved.empty:
        reach = number(tests[["drift_from", "drift_to"]].abs().max(axis=1).median())
        return (
            "no gene moved further than drift explains, allowing for the number of genes. Drift "
            f"alone can move a typical one by about {reach}, so weaker selection would need more "
            "worlds to show."
        )
    shifts = [
        f"{gene} {'rose' if shift > 0 else 'fell'} by {number(abs(shift))}"
        for gene, shift in zip(moved["gene"], moved["shift"], strict=True)
    ]
    sentence = (
        f"{_some(shifts)}, which is more than drift explains (corrected p at most "
        f"{moved['p_holm'].max():.2g})."
    )
    furthest = moved["gene"].iloc[0]
    if furthest in meanings:
        sentence += f" The gene {furthest} stands for {meanings[furthest]}."
    return sentence


def between(run: StoredRun) -> list[str]:
    """What differs between treatments."""
    if not run.has("differences"):
        if run.has("shifts"):
            return ["Comparing genes between treatments needs two lasting worlds of each."]
        return []
    table = run.table("differences")
    differing = table[table["p_holm"] <= SIGNIFICANT].sort_values("p")
    needed = (
        f"Finding a difference of {_difference(run):g} in a typical gene would need about "
        f"{int(table['worlds_needed'].median()):,} worlds of each."
    )
    if differing.empty:
        return [f"No gene was shown to evolve differently between the treatments. {needed}"]
    sentences = []
    pairs = list(differing.groupby(["first", "second"], sort=False))
    for (first, second), genes in pairs[:PAIRS_TOLD]:
        gaps = [
            f"the shift of {gene} is {number(abs(gap))} {'higher' if gap > 0 else 'lower'}"
            for gene, gap in zip(genes["gene"], genes["difference"], strict=True)
        ]
        sentences.append(
            f"Under {second}, {_some(gaps)} than under {first} (corrected p at most "
            f"{genes['p_holm'].max():.2g})."
        )
    return [*sentences, needed]


def _difference(run: StoredRun) -> float:
    return float(run.record["spec"].get("difference", DIFFERENCE))


def findings(run: StoredRun) -> list[str]:
    """Why there is no test, or a weak one."""
    notes = [
        f"Selection is not tested by gene dropping, because {why}."
        for why in run.record.get("untested", ())
    ]
    draws = run.record["spec"].get("draws")
    treatments = _by_treatment(run)
    if not treatments:
        if draws and not notes and run.summary["by_log"]:
            return ["Every world died out, so there are no survivors in whom to test selection."]
        return notes
    if run.record["by_rank"]:
        notes.append(
            "Where mutations have heavy tails, the band of drift is very wide. There p compares "
            "each world's rank among its draws, so a shift within the band may still be "
            "significant."
        )
    genes = max(len(tests) for _, tests in treatments)
    if genes / (draws + 1) > SIGNIFICANT:
        notes.append(
            f"With {count(draws, 'draw')} and {genes} genes, no corrected p can reach "
            f"{SIGNIFICANT}. Raise --draws to {round(genes / SIGNIFICANT):,} or more."
        )
    return notes


def sheets(run: StoredRun) -> list[Sheet]:
    found = []
    if treatments := _by_treatment(run):
        table = pd.concat(tests for _, tests in treatments)
        note = (
            "A gene's shift is its mean over the survivors less that over the founders, averaged "
            f"over the worlds that lasted. {run.record['spec']['draws']:,} imaginary genes, which "
            "have no effect, were sent down the same pedigrees with the same crossover and "
            f"mutation. {LEVEL:.0%} of their shifts lie within the band of drift. The p-value is "
            "the share that moved as far either way, and Holm's correction allows for the number "
            "of genes."
        )
        if len(treatments) == 1:
            table = table.drop(columns="treatment")
        found.append(
            Sheet("selection", "Selection against drift", table.head(ROWS), note, headings=P_VALUES)
        )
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
    return [Sheet("differences", "Genes between treatments", table, note, headings=P_VALUES)]


def charts(run: StoredRun) -> dict[str, list[Chart]]:
    """The charts, by the sheet that they follow."""
    drawn = {}
    if run.has("differences"):
        drawn["differences"] = [_shifts(run.table("shifts"))]
    treatments = _by_treatment(run)
    for name, tests in treatments[:TREATMENTS_SHOWN]:
        by_log = run.table("selection_by_log")
        if run.record["treatments"]:
            by_log = by_log[np.array(run.record["treatments"])[by_log["log"]] == name]
        title = f"Shifts under {name}" if len(treatments) > 1 else "Shifts against drift"
        drawn.setdefault("selection", []).append(_against_drift(title, tests, by_log))
    return drawn


def _against_drift(title: str, tested: pd.DataFrame, by_log: pd.DataFrame) -> Chart:
    genes = tested["gene"].tolist()
    places = np.arange(len(tested))
    chart = Chart(
        title, ChartAxis("shift", include=[0]), ChartAxis(names=genes), height=70 + 26 * len(genes)
    )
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
    treatments = list(shifts.groupby("treatment", sort=False))[:TREATMENTS_SHOWN]
    genes = list(shifts["gene"].unique())
    colours = colours_of(name for name, _ in treatments)
    x = ChartAxis("mean shift, with its 95% interval", include=[0])
    height = 70 + (14 + 8 * len(treatments)) * len(genes)
    chart = Chart("Shifts by treatment", x, ChartAxis(names=genes), width=WIDE, height=height)
    for order, (name, rows) in enumerate(treatments):
        aside = 0.7 * ((order + 0.5) / len(treatments) - 0.5)
        places = rows["gene"].map(genes.index).to_numpy() + aside
        ends = rows[["shift_low", "shift_high"]].to_numpy(float)
        chart.add("strokes", ends, places.repeat(2), colours[name])
        chart.add("dots", rows["shift"], places, colours[name], str(name))
    return chart
