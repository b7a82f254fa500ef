"""How long worlds last under each of the five strategies."""

import pandas as pd

from optreward.analysis import survival
from optreward.analysis.means import interval
from optreward.papers import worlds
from optreward.papers.claims import SAME_SHARE, Claim, Findings, Range
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size
from optreward.reports import lineages
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

QUICK = Size(60, 10_000)
AS_PUBLISHED = Size(100, worlds.PUBLISHED_STEPS)  # with reinforce
UNPUBLISHED = Size(200, 100_000)  # with the other learners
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


def test(lab: Lab, learner: str, found: Findings) -> None:
    full = AS_PUBLISHED if learner == "reinforce" else UNPUBLISHED
    size = worlds.long_size(lab, QUICK, full)
    run = _run(lab, f"survival-{learner}", size, learner, list(PUBLISHED.index))
    needs = [worlds.long_enough(size, full.steps)]
    rivals = [("ERL", other) for other in "LEFB"]
    found.add(
        [run],
        _outliving(f"{learner}: ERL outlives each of the others", run, size, rivals, OUTLIVES),
        _outliving(f"{learner}: L outlives E", run, size, [("L", "E")], OUTLIVES),
        needs=needs,
        sample="worlds",
    )
    _describe(run, size, learner, found)

    more = worlds.long_size(lab, QUICK, full._replace(replicates=ALIKE_WORLDS))
    if more != size:
        run = _run(lab, f"survival-{learner}-f-and-b", more, learner, ["F", "B"])
    lasted = 100 * ~run.replicates.pivot(index="replicate", columns="strategy", values="extinct")
    fixed, blind = worlds.samples([lasted["F"], lasted["B"]], high=100)
    found.add(
        [run],
        _outliving(f"{learner}: F and B do not differ", run, more, [("F", "B")], ALIKE),
        Claim(
            f"{learner}: F and B last equally often",
            "within 15 points",
            f"The share of F's worlds that last, less that of B's. {more} for each strategy.",
            fixed.minus(blind).mean(),
            SAME_SHARE,
            " points",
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
    claim: str, run: StoredRun, size: Size, pairs: list[tuple[str, str]], claimed: Range
) -> Claim:
    compared = survival.comparisons(_ends(run)).set_index(["first", "second"]).loc[pairs]
    return Claim(
        claim,
        "above 0.5" if claimed == OUTLIVES else "0.36 to 0.64",
        "The chance that a world of the first outlasts one of the second, with ties as halves; of "
        f"several, the lowest. {size} for each strategy.",
        interval(
            compared["outlives"],
            compared["outlives_low"],
            compared["outlives_high"],
            size.replicates,
        ),
        claimed,
        "",
        f"Mann-Whitney p {compared['mann_whitney_holm'].max():.2g} after Holm",
    )


def _describe(run: StoredRun, size: Size, learner: str, found: Findings) -> None:
    ends = _ends(run)
    table = survival.medians(ends).set_index("group").filter(like="median")
    for name, end in {"": "mean", "_low": "low", "_high": "high"}.items():
        shares = {key: each["lasted"][end] for key, each in run.summary["strategies"].items()}
        table[f"%_lasted{name}"] = 100 * pd.Series(shares)
    if learner == "reinforce":
        table = table.join(PUBLISHED)
    note = "Medians are in steps, and a dash is beyond the end. Published worlds had a million."
    title = f"Survival under {learner}, {size}"
    table = table.rename_axis("strategy").reset_index()
    found.sheets.append(Sheet(f"survival-{learner}", title, table, note))
    found.charts.append(lineages.survival(survival.curves(ends), title))
