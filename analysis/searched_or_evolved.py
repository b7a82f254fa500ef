"""Does a searched reward beat the ones that evolution finds? Each founds fresh worlds.

python analysis/searched_or_evolved.py [FOLDER]
"""

import sys
from pathlib import Path

import pandas as pd

import optreward
from optreward.analysis.means import Sample

WORLDS = 48
EVOLUTION = {"evolution.steps": 200_000, "evolution.replicates": 4, "evolution.lineage": False}
BIRTH_ONLY = [0] * 7 + [10, 0, 0, 0]


def main(folder: Path) -> None:
    searched = optreward.search("ecology", out=folder / "searched", progress=True)
    evolved = optreward.evolve(settings=EVOLUTION, out=folder / "evolved", progress=True)
    rewards = [searched, BIRTH_ONLY, evolved]
    weights = optreward.evaluate("ecology", rewards, lifetimes=WORLDS, out=folder / "weights")
    # An evaluation evolves together with its action network, so try whole genomes too.
    genomes = {"domain.founders_from": evolved.folder, "evolution.replicates": WORLDS, "seed": 1}
    heirs = optreward.evolve(settings=genomes, out=folder / "genomes")

    births = weights.lifetimes.pivot(index="lifetime", columns="candidate", values="fitness")
    names = {0: "searched", 1: "birth-only"}
    births = births.rename(columns=lambda n: names.get(n, f"evolved weights {n - 1}"))
    births["evolved genomes"] = heirs.replicates["births"]
    samples = {name: Sample.of(births[name], low=0, others=births) for name in births}
    rows = {"searched": {"births": births["searched"].mean()}}
    for name in births.columns.drop("searched"):
        lead = samples["searched"].minus(samples[name]).mean()
        rows[name] = {
            "births": births[name].mean(),
            "searched leads by": lead.low[0],
            "to": lead.high[0],
        }
    print(pd.DataFrame(rows).T.round().to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/searched-or-evolved"))
