"""One world of a champion's clones lasted 5,000 steps. Would any founders have done as well?"""

from typing import Any

import pandas as pd

from optreward.analysis.means import percent_of
from optreward.ecology.settings import Ecology
from optreward.estimation.estimates import Estimates
from optreward.papers import worlds
from optreward.papers.claims import MOST, POSITIVE, Claim, Findings
from optreward.papers.lab import Lab
from optreward.reports.charts import COLOURS, Chart, ChartAxis
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

PUBLISHED = [0.037, 0.022, 0.892, 0.324, 0.183, 0.707, 0.480]
USUAL = Ecology().agents
COUNTS = (USUAL // 4, USUAL, USUAL * 4)

_RIVALS = {
    "champion": "The champion's weights outlast random founders",
    "sampled-weights": "So do sampled evolved weights, at every number of founders",
    "sampled-genomes": "So do clones of sampled whole genomes, at every number of founders",
}


def weights_only(genomes: pd.DataFrame) -> pd.DataFrame:
    """Founders of these get random action networks, as the published champion's did."""
    return genomes[[name for name in genomes if not str(name).startswith("action_")]]


def test(lab: Lab, evolved: StoredRun, found: Findings) -> None:
    size = worlds.trial_size(lab)
    sampled = worlds.dealt(lab, worlds.survivors(evolved), size.replicates, each=1)
    treatments: dict[str, tuple[dict[str, Any], pd.DataFrame | None]] = {
        "random": ({}, None),
        "champion": ({"domain.founder_weights": PUBLISHED}, None),
        "sampled-weights": ({}, weights_only(sampled)),
        "sampled-genomes": ({}, sampled),
    }
    runs = {}
    gains = {}
    rows = []
    for count in COUNTS:
        for name, (settings, founders) in treatments.items():
            settings = {**settings, "domain.agents": count}
            runs[name, count] = worlds.trial(lab, f"{name}-{count}", size, settings, founders)
            lasted = 100 * ~runs[name, count].replicates["extinct"]
            random_lasted = 100 * ~runs["random", count].replicates["extinct"]
            sources = None if founders is None else worlds.sources_of(founders)
            treated, control = worlds.samples([lasted, random_lasted], sources, high=100)
            gains[name, count] = treated.minus(control).mean()
            row = {"founders": name, "number": count, "%_lasted": lasted.mean()}
            if name != "random":
                row |= worlds.columns("over_random", gains[name, count])
            rows.append(row)

    how = f"{size} under L for each treatment"
    found.add(
        [runs["champion", USUAL]],
        Claim(
            f"Founders with the champion's weights last {worlds.TRIAL_STEPS:,} steps",
            "one run did; above 50%",
            f"The share of worlds that last. {how}.",
            percent_of(~runs["champion", USUAL].replicates["extinct"]),
            MOST,
            "%",
            _cycles(runs["champion", USUAL], found),
        ),
        needs=[worlds.tried_enough(size, exactly=True)],
        sample="worlds",
    )
    for name, claim in _RIVALS.items():
        counts = [USUAL] if name == "champion" else COUNTS
        measured = Estimates.join(gains[name, count] for count in counts)
        at = f"with {USUAL} founders" if name == "champion" else "at the number where it is lowest"
        measure = f"The share of worlds that last, less that of random founders, {at}. {how}."
        behind = [runs[each, count] for count in counts for each in (name, "random")]
        needs = [worlds.tried_enough(size)]
        if name != "champion":
            needs.append(worlds.evolved_enough(evolved))
        found.add(
            behind,
            Claim(claim, worlds.OPEN, measure, measured, POSITIVE, " points"),
            needs=needs,
            sample="worlds" if name == "champion" else "evolved worlds",
        )
    note = f"{how}. Each sampled world has a genome of its own, from one of "
    note += f"{sampled['source'].nunique()} evolved worlds."
    found.sheets.append(
        Sheet("champion", "Worlds that last, by founders", pd.DataFrame(rows), note)
    )


def _cycles(run: StoredRun, found: Findings) -> str:
    """The populations between which worlds that last move, once they have settled."""
    lasting = run.replicates.query("not extinct")["replicate"]
    if lasting.empty:
        return ""
    series = run.series[run.series["replicate"].isin(lasting)]
    first = series[series["replicate"] == lasting.iloc[0]]
    chart = Chart(
        "The champion's first world that lasted", ChartAxis("step"), ChartAxis("alive", include=[0])
    )
    for column, colour in (("agents", COLOURS[0]), ("carnivores", COLOURS[5])):
        chart.add("line", first["step"], first[column], colour, column)
    found.charts.append(chart)
    settled = series[series["step"] >= series["step"].max() / 5].groupby("replicate")["agents"]
    low = settled.min().median()
    high = settled.max().median()
    return f"those typically range from {low:,.0f} to {high:,.0f} agents (published: 100 to 800)"
