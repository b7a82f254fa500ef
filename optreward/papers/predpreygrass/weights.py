"""Evolution weighs health and energy most, yet no weight predicts offspring."""

import math

import numpy as np

from optreward.analysis.statistics import STATISTICS
from optreward.core.estimates import Estimates
from optreward.papers import worlds
from optreward.papers.claims import FAR_MORE, NO_DIFFERENCE, Claim, Findings, Range
from optreward.papers.lab import Lab
from optreward.reports import lineages
from optreward.reports.sheets import Sheet
from optreward.runs import Run

BODILY = ["health_norm", "energy_norm"]
RATIO = Range(2.5 * NO_DIFFERENCE.low, 3 * NO_DIFFERENCE.high)
CORRELATION = 0.007


def test(lab: Lab, evolved: Run, found: Findings) -> None:
    run = worlds.analysed(lab, "analysis", evolved, draws=0)
    channels, lifetimes = run.channels, run.table("logs")["lifetimes"].to_numpy()
    steps = evolved.record["spec"]["evolution"]["steps"]
    how = f"{lifetimes.sum():,} lifetimes in {worlds.Size(len(lifetimes), steps)}"

    sums = run.table("by_log").pivot(index="log", columns="channel", values="mean_abs_weight")
    bodily, others = (
        own.mean(axis=1).to_numpy() * lifetimes for own in (sums[BODILY], sums.drop(columns=BODILY))
    )
    needs = [worlds.evolved_enough(evolved)]
    ratio = worlds.ratio_of(bodily, others)
    measure = f"Their mean absolute weight over that of the five other channels. {how}."
    found.add(
        [run],
        Claim(
            "Health and energy weigh far more than the rest", "above 1.5x", measure, ratio, FAR_MORE
        ),
        Claim("They weigh 2.5 to 3 times as much", "2x to 3.75x", measure, ratio, RATIO),
        needs=needs,
        sample="worlds",
    )

    mean, low, high = (channels[f"corr_offspring{end}"] for end in ("", "_low", "_high"))
    nearest = np.maximum(np.maximum(low, -high), 0)
    found.add(
        [run],
        Claim(
            f"No weight correlates with offspring above {CORRELATION}",
            f"below {CORRELATION}",
            f"The size of each channel's correlation; the largest is shown. {how}.",
            Estimates.between(abs(mean), nearest, np.maximum(high, -low)),
            Range(-math.inf, CORRELATION),
            "",
            str(abs(mean).fillna(0).idxmax()),
        ),
        needs=needs,
        sample="worlds",
    )
    table = channels.filter(regex="|".join(STATISTICS[:3])).reset_index()
    found.sheets.append(Sheet("weights", "Weights and offspring", table, f"{how}."))
    found.charts += lineages.charts(run)["channels"][:2]
