"""How long worlds last under each of the five strategies."""

import pandas as pd

from optreward.analysis import survival
from optreward.core.estimates import Estimates
from optreward.papers import worlds
from optreward.papers.claims import SAME_SHARE, Claim, Findings, Range
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size
from optreward.reports import lineages
from optreward.reports.sheets import Sheet

QUICK, FULL = Size(60, 10_000), Size(100, 1_000_000)

PUBLISHED = pd.DataFrame(
    {
        "published_median": [1_000_000, 40_413, 3221, 1746, 1242],
        "published_%_lasted": [83, 37, 33, 2, 23],
    },
    ["ERL", "L", "E", "F", "B"],
)

OUTLIVES = Range(0.5)
ALIKE = Range(0.36, 0.64)  # Less than a medium effect, on Vargha and Delaney's scale.
CLAIMS = [
    ("ERL outlives each of the others", [("ERL", other) for other in "LEFB"], OUTLIVES),
    ("L outlives E", [("L", "E")], OUTLIVES),
    ("F and B do not differ", [("F", "B")], ALIKE),
]


def test(lab: Lab, learner: str, found: Findings) -> None:
    size = worlds.long_size(lab, QUICK, FULL)
    settings = {
        "learner.name": learner,
        "evolution.strategies": list(PUBLISHED.index),
        "evolution.lineage": False,
    }
    run = worlds.long_run(lab, f"survival-{learner}", size, settings)
    ends = run.replicates.rename(columns={"strategy": "group"})
    pairs = survival.comparisons(ends).set_index(["first", "second"])
    for claim, which, claimed in CLAIMS:
        own = pairs.loc[which]
        found.add(
            [run],
            Claim(
                f"{learner}: {claim}",
                "above 0.5" if claimed == OUTLIVES else "0.36 to 0.64",
                "The chance that a world of the first outlasts one of the second, with ties as "
                f"halves; of several, the lowest. {size} for each strategy.",
                Estimates.between(own["outlives"], own["outlives_low"], own["outlives_high"]),
                claimed,
                "",
                f"Mann-Whitney p {own['mann_whitney_holm'].max():.2g} after Holm",
            ),
        )

    lasted = 100 * ~ends.pivot(index="replicate", columns="group", values="extinct")
    found.add(
        [run],
        Claim(
            f"{learner}: F and B last equally often",
            "within 15 points",
            f"The share of F's worlds that last, less that of B's. {size} for each strategy.",
            worlds.mean_of(lasted["F"] - lasted["B"]).within(-100, 100),
            SAME_SHARE,
            " points",
        ),
    )

    table = survival.medians(ends).set_index("group").filter(like="median")
    for name, end in {"": "mean", "_low": "low", "_high": "high"}.items():
        shares = {key: each["lasted"][end] for key, each in run.summary["strategies"].items()}
        table[f"%_lasted{name}"] = 100 * pd.Series(shares)
    table = table.join(PUBLISHED) if learner == "reinforce" else table
    note = "Medians are in steps, and a dash is beyond the end. Published worlds had a million."
    title = f"Survival under {learner}, {size}"
    table = table.rename_axis("strategy").reset_index()
    found.sheets.append(Sheet(f"survival-{learner}", title, table, note))
    found.charts.append(lineages.survival(survival.curves(ends), title))
