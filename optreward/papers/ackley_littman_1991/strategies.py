"""How long worlds last under each of the five strategies."""

from dataclasses import replace

import pandas as pd

from optreward.analysis import survival
from optreward.analysis.means import interval
from optreward.papers import worlds
from optreward.papers.claims import SAME_SHARE, Claim, Findings, Quantities, Range, Source, ours
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size
from optreward.reports import lineages
from optreward.reports.charts import Chart
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

PUBLISHED_LEARNER = "reinforce"
AS_PUBLISHED = Size(20, worlds.PUBLISHED_STEPS), Size(100, worlds.PUBLISHED_STEPS)
"""By default and in full, as are the next, which are for the other learners."""
UNPUBLISHED = Size(60, 10_000), Size(200, 100_000)
ALIKE_WORLDS = 800  # in full, to show that F and B are alike

PUBLISHED = pd.DataFrame(
    {
        "published_median": [1_000_000, 40_413, 3221, 1746, 1242],
        "published_%_lasted": [83, 37, 33, 2, 23],
    },
    ["ERL", "L", "E", "F", "B"],
)

OUTLIVES = Range(0.5)
ALIKE = Range(0.36, 0.64)  # Less than a medium effect, on Vargha and Delaney's scale.

Pair = tuple[str, str]


def test(learner: str, lab: Lab, found: Findings) -> None:
    quick, full = AS_PUBLISHED if learner == PUBLISHED_LEARNER else UNPUBLISHED
    size = worlds.long_size(lab, quick, full)
    run = _run(lab, f"survival-{learner}", size, learner, list(PUBLISHED.index))
    chart = _describe(run, size, learner, found)

    def source(says: str) -> Source:
        if learner == PUBLISHED_LEARNER:
            return Source(f"As PredPreyGrass measured it, {says}.")
        return ours(f"PredPreyGrass found with {PUBLISHED_LEARNER} that {says}.")

    def outliving(run: StoredRun, says: str, pairs: list[Pair], claimed: Range) -> Claim:
        claim = _outliving(f"{learner}: {says}", source(says), run, pairs, claimed)
        return replace(claim, chart=chart)

    needs = [worlds.long_enough(size, full.steps)]
    rivals = [("ERL", other) for other in "LEFB"]
    found.add(
        [run],
        outliving(run, "ERL outlives each of the others", rivals, OUTLIVES),
        outliving(run, "L outlives E", [("L", "E")], OUTLIVES),
        needs=needs,
        sample="worlds",
    )

    more = worlds.long_size(lab, quick, full._replace(replicates=ALIKE_WORLDS))
    if more != size:
        run = _run(lab, f"survival-{learner}-f-and-b", more, learner, ["F", "B"])
    lasted = 100 * ~run.replicates.pivot(index="replicate", columns="strategy", values="extinct")
    found.add(
        [run],
        outliving(run, "F and B do not differ", [("F", "B")], ALIKE),
        Claim.of_difference(
            f"{learner}: F and B last equally often",
            source("F and B do not differ"),
            "This is the other reading of no difference: the share of F's worlds that last, less "
            f"that of B's. {more} for each strategy.",
            worlds.LASTING,
            dict(zip("FB", worlds.samples([lasted["F"], lasted["B"]], high=100), strict=True)),
            " points",
            SAME_SHARE,
        ),
        needs=needs,
        sample="worlds",
    )


def _run(lab: Lab, name: str, size: Size, learner: str, strategies: list[str]) -> StoredRun:
    settings = {"learner.name": learner, "evolution.strategies": strategies}
    return worlds.long_run(lab, name, size, {**settings, "evolution.lineage": False})


def _ends(run: StoredRun) -> pd.DataFrame:
    return run.replicates.rename(columns={"strategy": "group"})


def _outliving(
    claim: str, source: Source, run: StoredRun, pairs: list[Pair], claimed: Range
) -> Claim:
    evolution = run.record["spec"]["evolution"]
    size = Size(evolution["replicates"], evolution["steps"])
    compared = survival.comparisons(_ends(run)).set_index(["first", "second"]).loc[pairs]
    ends = compared["outlives"], compared["outlives_low"], compared["outlives_high"]
    chances = interval(*ends, size.replicates)
    steps = run.replicates.pivot(index="replicate", columns="strategy", values="steps")
    strategies = list(dict.fromkeys(strategy for pair in pairs for strategy in pair))
    lived = worlds.samples([steps[strategy] for strategy in strategies], high=size.steps)
    note = f"Mann-Whitney p {compared['mann_whitney_holm'].max():.2g} after Holm"
    if len(pairs) > 1:
        note += f"; it is lowest against {pairs[chances.mean.argmin()][1]}"
    return Claim(
        claim,
        source,
        "The chance that a world of the first outlasts one of the second, with ties as halves; of "
        f"several, the lowest. {size} for each strategy.",
        chances,
        claimed,
        "",
        note,
        Quantities.of("mean steps survived", dict(zip(strategies, lived, strict=True))),
    )


def _describe(run: StoredRun, size: Size, learner: str, found: Findings) -> Chart:
    """Add the table of survival, and give its curves."""
    ends = _ends(run)
    table = survival.medians(ends).set_index("group").filter(like="median")
    table.insert(0, "steps_of_a_world", size.steps)
    for name, end in {"": "mean", "_low": "low", "_high": "high"}.items():
        shares = {key: each["lasted"][end] for key, each in run.summary["strategies"].items()}
        table[f"%_lasted{name}"] = 100 * pd.Series(shares)
    note = "Medians are in steps."
    if learner == PUBLISHED_LEARNER and size.steps == worlds.PUBLISHED_STEPS:
        table = table.join(PUBLISHED)
        note += " The published figures are from 100 worlds of the same length."
    title = f"Survival under {learner}, {size}"
    table = table.rename_axis("strategy").reset_index()
    dash = "A dash is beyond the end."
    found.sheets.append(Sheet(f"survival-{learner}", title, table, note, dash=dash))
    return lineages.survival(survival.curves(ends), title)
