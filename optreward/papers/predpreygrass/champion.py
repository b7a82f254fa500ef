"""One world of a champion's clones lasted 5,000 steps. Would any founders have done as well?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.means import Sample, percent_of
from optreward.papers import worlds
from optreward.papers.claims import MOST, Claim, Findings, Quantities, Source, about, ours
from optreward.papers.lab import Lab
from optreward.papers.worlds import Size
from optreward.reports.charts import KEPT, Chart, ChartAxis
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

PUBLISHED = [0.037, 0.022, 0.892, 0.324, 0.183, 0.707, 0.480]
CYCLE = {"min": ("low", "fewest", 100), "max": ("high", "most", 800)}
"""The populations between which the published world moved."""
SETTLED = 1 / 5  # of a world's length
ROWS = 10  # of the table of populations, after the founders'
SPECIES = ("agents", "carnivores")
RANDOM = "random founders"
ONE_RUN = "It founded one world with the champion's weights, under L, and had no control."


def trial_size(lab: Lab) -> Size:
    return worlds.trial_size(lab, quick=160)


def at_random(lab: Lab) -> StoredRun:
    return worlds.trial(lab, "random", trial_size(lab), {})


def test(lab: Lab, found: Findings) -> None:
    size = trial_size(lab)
    heirs = worlds.trial(lab, "champion", size, {"domain.founder_weights": PUBLISHED})
    runs = {"the champion's weights": heirs, RANDOM: at_random(lab)}
    how = f"{size} under L for each treatment"
    chart = _first_lasting(heirs)
    shares = {name: percent_of(~run.replicates["extinct"]) for name, run in runs.items()}
    exactly = [worlds.tried_enough(size, exactly=True)]
    found.add(
        [heirs],
        Claim(
            f"Founders with the champion's weights last {worlds.TRIAL_STEPS:,} steps",
            Source(f"{ONE_RUN} That world lasted."),
            f"The share of worlds that last. {how}.",
            percent_of(~heirs.replicates["extinct"]),
            MOST,
            "%",
            quantities=Quantities(worlds.LASTING, shares),
        ),
        needs=exactly,
        sample="worlds",
    )
    found.add([heirs], *_cycles(runs, size, chart), needs=exactly, sample="lasting worlds")
    lasted = worlds.samples(map(worlds.lasted, runs.values()), high=100)
    found.add(
        runs.values(),
        Claim.of_difference(
            "The champion's weights outlast random founders",
            ours(ONE_RUN),
            f"The share of worlds that last, less that of random founders. {how}.",
            worlds.LASTING,
            dict(zip(runs, lasted, strict=True)),
            " points",
        ),
        needs=[worlds.tried_enough(size)],
        sample="worlds",
    )
    rows = [{"founders": name, **row} for name, run in runs.items() for row in populations(run)]
    note = (
        f"{how}. Agents and carnivores are means over the worlds that still have agents. The last "
        "two columns are those of one world, the first that lasted, as the source had one."
    )
    title = "The founder experiment: populations by step"
    found.sheets.append(Sheet("populations", title, pd.DataFrame(rows), note))


def _lasting_series(run: StoredRun) -> pd.DataFrame:
    lasting = run.replicates.query("not extinct")["replicate"]
    return run.series[run.series["replicate"].isin(lasting)]


def _one_world(run: StoredRun) -> pd.DataFrame:
    series = _lasting_series(run)
    first: pd.DataFrame = series[series["replicate"] == series["replicate"].min()]
    return first.set_index("step")


def populations(run: StoredRun) -> Iterator[dict[str, Any]]:
    """A row for each tenth of the worlds' length."""
    evolution = run.record["spec"]["evolution"]
    logged = np.arange(0, evolution["steps"] + 1, evolution["series_every"])
    one = _one_world(run)
    for step in np.unique(logged[np.linspace(0, len(logged) - 1, ROWS + 1).astype(int)]):
        alive = run.series[(run.series["step"] == step) & (run.series["agents"] > 0)]
        row: dict[str, Any] = {"step": int(step), "worlds_with_agents": len(alive)}
        for species in SPECIES:
            row |= worlds.columns(species, Sample.of(alive[species], low=0).mean())
        yield row | {f"{species}_in_one_world": one[species].get(step) for species in SPECIES}


def _first_lasting(run: StoredRun) -> Chart | None:
    one = _one_world(run)
    if one.empty:
        return None
    title = "The champion's first world that lasted"
    chart = Chart(title, ChartAxis("step"), ChartAxis("alive", include=[0]))
    for species in SPECIES:
        chart.add("line", one.index, one[species], KEPT[species], species)
    return chart


def _cycles(runs: dict[str, StoredRun], size: Size, chart: Chart | None) -> Iterator[Claim]:
    """The populations between which worlds that last move, once they have settled."""
    settled = {
        name: _lasting_series(run).query(f"step >= {size.steps * SETTLED}").groupby("replicate")
        for name, run in runs.items()
    }
    for end, (turn, extreme, figure) in CYCLE.items():
        samples = {
            name: Sample.of(each["agents"].agg(end), low=0) for name, each in settled.items()
        }
        measured = next(iter(samples.values())).mean()
        yield Claim(
            f"In those that last, a {turn} of about {figure} agents is not unusual",
            Source(f"{ONE_RUN} Its population cycled.", f"about {figure} agents at the {extreme}"),
            f"The mean of a lasting world's {extreme} agents, after its first fifth. {size}. The "
            "source had one world, so the range is 15%, or twice one world's sd if that is wider.",
            measured,
            about(figure, measured.sd[0]),
            " agents",
            quantities=Quantities.of(f"a lasting world's {extreme} agents", samples),
            chart=chart,
        )
