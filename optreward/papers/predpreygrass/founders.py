"""Do evolved weights or whole genomes found lasting worlds, with few founders and with many?"""

import pandas as pd

from optreward.analysis.means import Sample
from optreward.ecology.settings import Ecology
from optreward.estimation.estimates import Estimates
from optreward.papers import worlds
from optreward.papers.claims import POSITIVE, Claim, Findings, Quantities, ours
from optreward.papers.lab import Lab
from optreward.papers.predpreygrass import lineages
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

USUAL = Ecology().agents
COUNTS = (USUAL // 4, USUAL, USUAL * 4)

_CLAIMS = {
    "sampled-weights": "Sampled evolved weights outlast random founders, however many they are",
    "sampled-genomes": "So do clones of sampled whole genomes",
}


def test(lab: Lab, found: Findings) -> None:
    evolved = lineages.evolved(lab)
    size = worlds.trial_size(lab)
    sampled = worlds.dealt(lab, worlds.survivors(evolved), size.replicates, each=1)
    sources = worlds.sources_of(sampled)
    how = f"{size} under L for each treatment"
    random = {
        count: worlds.trial(lab, f"random-{count}", size, {"domain.agents": count})
        for count in COUNTS
    }
    rows = []
    treatments = zip(_CLAIMS.items(), (lineages.weights_only(sampled), sampled), strict=True)
    for (name, claim), founders in treatments:
        runs: list[StoredRun] = []
        gains = []
        shares: dict[str, Sample] = {}
        for count in COUNTS:
            run = worlds.trial(lab, f"{name}-{count}", size, {"domain.agents": count}, founders)
            both = run, random[count]
            treated, control = worlds.samples(map(worlds.lasted, both), sources, high=100)
            runs += both
            gains.append(treated.minus(control).mean())
            shares |= {f"{count} such founders": treated, f"{count} random ones": control}
            row = {"founders": name, "number": count, "%_lasted": treated.mean().mean[0]}
            rows.append(row | worlds.columns("over_random", gains[-1]))
        found.add(
            runs,
            Claim(
                claim,
                ours(),
                "The share of worlds that last, less that of random founders, at the number of "
                f"founders where that is lowest. {how}.",
                Estimates.join(gains),
                POSITIVE,
                " points",
                quantities=Quantities.of(worlds.LASTING, shares),
            ),
            needs=[worlds.tried_enough(size), worlds.evolved_enough(evolved)],
            sample="evolved worlds",
        )
    note = f"{how}. Each has a genome of its own, from one of {sources.nunique()} evolved worlds."
    title = "Worlds that last, by the number of founders"
    found.sheets.append(Sheet("founders", title, pd.DataFrame(rows), note))
