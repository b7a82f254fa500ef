"""Does the most prolific agent of a world found better worlds than others do?

The source tried one such agent's weights, once. Here each of many worlds gives one. It is set
against random founders, and against an ordinary agent of its own world and time. To found a world
with an agent may mean with its weights, as the source did, or with its whole genome.
"""

from typing import Any

import numpy as np
import pandas as pd

from optreward.analysis.discovery import find
from optreward.analysis.logs import Log
from optreward.papers import worlds
from optreward.papers.claims import Claim, Findings, Length, ours
from optreward.papers.lab import Lab
from optreward.papers.predpreygrass import champion, lineages
from optreward.papers.worlds import Size
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun

QUICK, FULL = Size(48, 20_000), Size(240, 20_000)
"""Of the worlds that log whole genomes, which at the published length would fill a disk."""
ORDINARY = "ordinary agents of the same worlds"
OPEN = "The source leaves open whether its champion was better than any other agent."


def most_prolific(log: Log, genes: list[str]) -> pd.DataFrame:
    """The first agent with the most offspring, and then the one logged next to it.

    That one died at about the same step, and was picked without regard to its offspring.
    """
    most = [
        np.max(piece()["offspring"].to_numpy(), initial=-1) for piece in log.pieces(["offspring"])
    ]
    table = list(log.pieces(["offspring", *genes]))[int(np.argmax(most))]()
    row = int(table["offspring"].to_numpy().argmax())
    agents: pd.DataFrame = table.take([row, (row + 1) % len(table)]).to_pandas()
    return agents


def _agents(run: StoredRun) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The champions of the worlds that lasted, and their ordinary neighbours."""
    logs = find(run).logs
    lasting = worlds.survivors(run)["replicate"].unique()
    pairs = pd.concat(
        most_prolific(logs[number], run.record["genes"]).assign(replicate=number)
        for number in lasting
    )
    return pairs.iloc[::2], pairs.iloc[1::2]


def test(lab: Lab, found: Findings) -> None:
    evolved = lineages.evolved(lab)
    size = worlds.long_size(lab, QUICK, FULL)
    whole = worlds.long_run(lab, "whole-genomes", size, {"evolution.action_genes": True})
    rows = _test_founders(lab, "weights", evolved, worlds.evolved_enough(evolved), found)
    long_enough = Length("evolved worlds", size.steps, FULL.steps)
    rows += _test_founders(lab, "genomes", whole, long_enough, found)
    note = (
        f"{champion.trial_size(lab)} under L for each row. All the founders of a world are copies "
        "of one agent. With its weights alone, they get random action networks. The weights and "
        "the whole genomes come from worlds of different lengths, so compare rows only within each."
    )
    title = "Worlds founded by the most prolific agents"
    found.sheets.append(Sheet("prolific", title, pd.DataFrame(rows), note))


def _test_founders(
    lab: Lab, inherited: str, evolved: StoredRun, length: Length, found: Findings
) -> list[dict[str, Any]]:
    """Add the claims about the champions' weights or genomes, and give a table's rows."""
    size = champion.trial_size(lab)
    champions, ordinary = _agents(evolved)
    theirs = "the most prolific agents"
    runs = {}
    offspring = {}
    for name, label, agents in (("prolific", theirs, champions), ("ordinary", ORDINARY, ordinary)):
        founders = worlds.dealt(lab, agents.drop(columns="offspring"), size.replicates, each=1)
        runs[label] = worlds.trial(lab, f"{name}-{inherited}", size, {}, founders)
        offspring[label] = agents["offspring"].mean()
    runs[champion.RANDOM] = champion.at_random(lab)
    sources = worlds.sources_of(founders)
    lasted = worlds.samples(map(worlds.lasted, runs.values()), sources, high=100)
    shares = dict(zip(runs, lasted, strict=True))
    what = "weights" if inherited == "weights" else "whole genomes"
    for rival in (champion.RANDOM, ORDINARY):
        found.add(
            [runs[theirs], runs[rival]],
            Claim.of_difference(
                f"The most prolific agents' {what} outlast {rival}",
                ours(OPEN),
                f"The share of worlds that last, less that of {rival}. Each of {len(champions)} "
                f"evolved worlds gave one agent, with {offspring[theirs]:.0f} offspring on "
                f"average. {size} under L for each treatment.",
                worlds.LASTING,
                {name: shares[name] for name in (theirs, rival)},
                " points",
            ),
            needs=[length, worlds.tried_enough(size)],
            sample="evolved worlds",
        )
    populations = worlds.samples(map(worlds.population, runs.values()), sources)
    return [
        {"inherited": what, "evolved_for_steps": length.steps}
        | {"founders": name, "their_offspring": offspring.get(name)}
        | worlds.columns("%_lasted", shares[name].mean())
        | worlds.columns("mean_population", population.mean())
        for name, population in zip(runs, populations, strict=True)
    ]
