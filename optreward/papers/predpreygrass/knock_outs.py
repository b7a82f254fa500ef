"""Which weights matter? Found worlds with evolved genomes, with one weight zeroed.

Any change may harm an evolved genome, so each knock-out has a control: a change of the same
length in a random direction.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from optreward.analysis.means import interval
from optreward.ecology.settings import Ecology
from optreward.estimation.estimates import LEVEL
from optreward.estimation.intervals import at_level
from optreward.papers import worlds
from optreward.papers.claims import POSITIVE, Claim, Findings, Quantities, ours
from optreward.papers.lab import Lab
from optreward.papers.predpreygrass import lineages
from optreward.papers.predpreygrass.weights import BODILY
from optreward.papers.worlds import Size
from optreward.reports.charts import COLOURS, Chart, ChartAxis
from optreward.reports.sheets import Sheet

POWER = 0.8
CHANNELS = Ecology().channels

_EFFECTS = {"loss": "than intact", "beyond_random": "than after a random change of that length"}
_CONTROLS = {"loss": "intact", "beyond_random": "after a random change of that length"}


def effects(
    lab: Lab,
    founders: pd.DataFrame,
    size: Size,
    channels: Sequence[str] = CHANNELS,
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The mean population that each knock-out loses, with intervals that hold for all together.

    `detectable` is the loss that this study would have found four times in five.
    """

    def population(name: str, genomes: pd.DataFrame) -> "pd.Series[float]":
        return worlds.population(worlds.trial(lab, name, size, settings or {}, genomes))

    intact = population("intact", founders)
    sources = worlds.sources_of(founders)
    level = at_level(LEVEL, len(channels))
    freedom = sources.nunique() - 1
    rows = []
    for channel in channels:
        zeroed = population(f"without-{channel}", founders.assign(**{channel: 0.0}))
        moved = population(f"control-{channel}", randomly_changed(lab, founders, channel))
        row = {"channel": channel, "mean_abs_weight": float(founders[channel].abs().mean())}
        for name, others in zip(_EFFECTS, (intact, moved), strict=True):
            control, treated = worlds.samples([others, zeroed], sources)
            found = control.minus(treated).mean(level)
            margin = stdtrit(freedom, POWER) * found.sd[0] / np.sqrt(freedom + 1)
            row |= worlds.columns(name, found)
            row[f"detectable_{name}"] = found.mean[0] - found.low[0] + margin
        rows.append(row)
    return pd.DataFrame(rows).assign(intact=intact.groupby(sources).mean().mean())


def randomly_changed(lab: Lab, founders: pd.DataFrame, channel: str) -> pd.DataFrame:
    """A world's founders share a direction, as they do in a knock-out."""
    world = founders["replicate"].to_numpy()
    ways = worlds.generator_for(lab, channel).normal(size=(world.max() + 1, len(CHANNELS)))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    changed = founders.copy()
    changed[CHANNELS] = founders[CHANNELS] + ways[world] * founders[[channel]].abs().to_numpy()
    return changed


def test(lab: Lab, found: Findings) -> None:
    evolved = lineages.evolved(lab)
    size = worlds.trial_size(lab)
    founders = worlds.dealt(lab, worlds.survivors(evolved), size.replicates, each=60)
    table = effects(lab, founders, size)
    sources = founders["source"].nunique()
    how = (
        f"{size} under L for each treatment, founded from {sources} evolved "
        f"worlds. Intact, they average {table['intact'][0]:,.0f} agents. Intervals hold for all "
        "seven channels together"
    )
    title = "Knock-outs: the mean population lost"
    chart = _chart(title, table)
    for row in table[table["channel"].isin(BODILY)].to_dict("records"):
        for name, words in _EFFECTS.items():
            other = "intact" if name == "loss" else f"control-{row['channel']}"
            runs = {_CONTROLS[name]: other, "with it zeroed": f"without-{row['channel']}"}
            populations = (worlds.population(lab.stored(run)) for run in runs.values())
            samples = worlds.samples(populations, worlds.sources_of(founders))
            found.add(
                runs.values(),
                Claim(
                    f"With {row['channel']} zeroed, worlds do worse {words}",
                    ours("The source notes that a large weight is no evidence that it matters."),
                    f"The mean population lost. {how}.",
                    interval(row[name], row[f"{name}_low"], row[f"{name}_high"], sources),
                    POSITIVE,
                    " agents",
                    f"{row[f'detectable_{name}']:.3g} was detectable",
                    Quantities.of("mean population", dict(zip(runs, samples, strict=True))),
                    chart,
                ),
                needs=[worlds.evolved_enough(evolved), worlds.tried_enough(size)],
                sample="evolved worlds",
            )
    note = f"{how}. A detectable effect would have been found four times in five."
    found.sheets.append(Sheet("knock-outs", title, table.drop(columns="intact"), note))


def _chart(title: str, table: pd.DataFrame) -> Chart:
    chart = Chart(title, ChartAxis("agents", include=[0]), ChartAxis(names=CHANNELS), height=320)
    for (name, words), colour, shift in zip(_EFFECTS.items(), COLOURS, (-0.15, 0.15), strict=False):
        places = np.arange(len(table)) + shift
        chart.add("strokes", table[[f"{name}_low", f"{name}_high"]], places.repeat(2), colour)
        chart.add("dots", table[name], places, colour, f"worse {words}")
    chart.add("dashes", 0, [-0.5, len(table) - 0.5], COLOURS[2])
    return chart
