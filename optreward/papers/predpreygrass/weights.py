"""Evolution weighs health and energy most, yet no weight predicts offspring."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from optreward.analysis.means import Sample, interval, ratio
from optreward.analysis.statistics import STATISTICS
from optreward.core.arrays import Floats
from optreward.estimation.estimates import Estimates
from optreward.papers import worlds
from optreward.papers.claims import (
    FAR_MORE,
    NO_DIFFERENCE,
    Claim,
    Findings,
    Quantities,
    Range,
    Source,
)
from optreward.papers.lab import Lab
from optreward.papers.predpreygrass import lineages
from optreward.reports.charts import Chart
from optreward.reports.lineages import charts as analysis_charts
from optreward.reports.sheets import Sheet

BODILY = ["health_norm", "energy_norm"]
RATIO = Range(2.5 * NO_DIFFERENCE.low, 3 * NO_DIFFERENCE.high)
CORRELATION = 0.007


def weighed_ratio(above: Floats, below: Floats, lifetimes: Floats) -> Estimates:
    """The ratio of two means over all lifetimes, from each world's means and its lifetimes."""

    def excess(times: float) -> Sample:
        ends = above.min() - times * below.max(), above.max() - times * below.min()
        unmet = lifetimes.max() * np.array(ends)  # The largest world may have had any weights.
        return Sample.of(lifetimes * (above - times * below), others=unmet)

    top, bottom = np.mean(lifetimes * np.array([above, below]), axis=1)
    return ratio(top, bottom, excess)


def weighed_mean(values: Floats, lifetimes: Floats) -> Estimates:
    """A mean over all lifetimes, from each world's."""
    return weighed_ratio(values, np.ones(len(values)), lifetimes)


def test(lab: Lab, found: Findings) -> None:
    evolved = lineages.evolved(lab)
    run = worlds.analysed(lab, "analysis", evolved, draws=0)
    channels = run.channels
    lifetimes = run.table("logs")["lifetimes"].to_numpy()
    steps = evolved.record["spec"]["evolution"]["steps"]
    how = f"{lifetimes.sum():,} lifetimes in {worlds.Size(len(lifetimes), steps)}"
    of_sizes, of_correlations = analysis_charts(run)["channels"][:2]
    sizes = run.table("by_log").pivot(index="log", columns="channel", values="mean_abs_weight")
    claims = [
        *_sizes(sizes, lifetimes, how, of_sizes),
        _correlations(channels, len(lifetimes), how, of_correlations),
    ]
    found.add([run], *claims, needs=[worlds.evolved_enough(evolved)], sample="worlds")
    table = channels.filter(regex="|".join(STATISTICS[:3])).reset_index()
    found.sheets.append(Sheet("weights", "Weights and offspring", table, f"{how}."))


def _sizes(sizes: pd.DataFrame, lifetimes: Floats, how: str, chart: Chart) -> Iterator[Claim]:
    """`sizes` has each world's mean absolute weight of each channel."""
    others = sizes.drop(columns=BODILY).mean(axis=1).to_numpy()
    together = {"health and energy": sizes[BODILY].mean(axis=1).to_numpy()}
    apart = {channel: sizes[channel].to_numpy() for channel in BODILY}
    says = "Health and energy have much larger mean absolute weights than the other channels."
    published = Source(says, "2.5 to 3 times as large")
    measure = "Their mean absolute weight over that of the five other channels."
    each = "This is the other reading: the same ratio for each of the two. The worse one is shown."
    for claim, source, words, bodily, claimed in (
        (
            "Health and energy weigh far more than the rest",
            Source(says),
            measure,
            together,
            FAR_MORE,
        ),
        ("They weigh 2.5 to 3 times as much", published, measure, together, RATIO),
        ("Each of the two weighs 2.5 to 3 times as much", published, each, apart, RATIO),
    ):
        ratios = Estimates.join(weighed_ratio(size, others, lifetimes) for size in bodily.values())
        compared = bodily | {"the five other channels": others}
        means = {name: weighed_mean(size, lifetimes) for name, size in compared.items()}
        quantities = Quantities("mean absolute weight", means)
        yield Claim(claim, source, f"{words} {how}.", ratios, claimed, "x", "", quantities, chart)


def _correlations(channels: pd.DataFrame, logs: int, how: str, chart: Chart) -> Claim:
    mean, low, high = (channels[f"corr_offspring{end}"] for end in ("", "_low", "_high"))
    nearest = np.maximum(np.maximum(low, -high), 0)
    signed = interval(mean, low, high, logs)
    return Claim(
        f"No weight correlates with offspring above {CORRELATION}",
        Source("No channel's weight goes with the number of offspring.", f"at most {CORRELATION}"),
        f"The size of each channel's correlation; the largest is shown. {how}.",
        interval(abs(mean), nearest, np.maximum(high, -low), logs),
        Range(-math.inf, CORRELATION),
        "",
        str(abs(mean).fillna(0).idxmax()),
        Quantities(
            "correlation with offspring",
            {str(channel): signed.take([row]) for row, channel in enumerate(channels.index)},
        ),
        chart,
    )
