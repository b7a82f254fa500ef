"""Evolution weighs health and energy most, yet no weight predicts offspring."""

import math

import numpy as np

from optreward.analysis import means
from optreward.analysis.statistics import STATISTICS
from optreward.core.arrays import Floats
from optreward.estimation.estimates import Estimates
from optreward.papers import worlds
from optreward.papers.claims import FAR_MORE, NO_DIFFERENCE, Claim, Findings, Range
from optreward.papers.lab import Lab
from optreward.reports import lineages
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

BODILY = ["health_norm", "energy_norm"]
RATIO = Range(2.5 * NO_DIFFERENCE.low, 3 * NO_DIFFERENCE.high)
CORRELATION = 0.007


def weighed_ratio(above: Floats, below: Floats, lifetimes: Floats) -> Estimates:
    """The ratio of two means over all lifetimes, from each world's means and its lifetimes."""

    def excess(times: float) -> means.Sample:
        ends = above.min() - times * below.max(), above.max() - times * below.min()
        unmet = lifetimes.max() * np.array(ends)  # The largest world may have had any weights.
        return means.Sample.of(lifetimes * (above - times * below), others=unmet)

    top, bottom = np.mean(lifetimes * np.array([above, below]), axis=1)
    return means.ratio(top, bottom, excess)


def test(lab: Lab, evolved: StoredRun, found: Findings) -> None:
    run = worlds.analysed(lab, "analysis", evolved, draws=0)
    channels = run.channels
    lifetimes = run.table("logs")["lifetimes"].to_numpy()
    steps = evolved.record["spec"]["evolution"]["steps"]
    how = f"{lifetimes.sum():,} lifetimes in {worlds.Size(len(lifetimes), steps)}"

    sums = run.table("by_log").pivot(index="log", columns="channel", values="mean_abs_weight")
    bodily = sums[BODILY].mean(axis=1).to_numpy()
    others = sums.drop(columns=BODILY).mean(axis=1).to_numpy()
    needs = [worlds.evolved_enough(evolved)]
    ratio = weighed_ratio(bodily, others, lifetimes)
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
            means.interval(abs(mean), nearest, np.maximum(high, -low), len(lifetimes)),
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
