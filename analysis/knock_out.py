"""Does a weight matter? Found the same worlds with evolved genomes, with and without it.

python analysis/knock_out.py EVOLVE_RUN CHANNEL...
"""

import sys

import optreward
from optreward.analysis.means import Sample

STEPS, WORLDS_EACH = 5000, 4


def main(folder: str, *channels: str) -> None:
    evolved = optreward.load(folder)
    spec = evolved.record["spec"]
    strategy = spec["evolution"]["strategies"][0]
    sources = evolved.table("survivors", strategy)["replicate"].nunique()
    settings = {
        "seed": spec["seed"] + 1,
        "domain.founders_from": folder,
        "domain.founders_apart": True,
        "evolution.strategies": "L",
        "evolution.replicates": sources * WORLDS_EACH,
        "evolution.steps": STEPS,
        "evolution.lineage": False,
    }
    populations = {}
    for channel in ("intact", *channels):
        zeroed = {"domain.founder_weights": {channel: 0}} if channel in channels else {}
        worlds = optreward.evolve(spec, settings=settings | zeroed, progress=True).replicates
        # Worlds founded from one source are relatives, so they count as one sample.
        by_source = worlds["agent_steps"].groupby(worlds["replicate"] % sources)
        populations[channel] = by_source.mean() / STEPS
    print(f"Intact: {populations['intact'].mean():.0f} agents, from {sources} evolved worlds")
    met = list(populations.values())
    samples = {name: Sample.of(agents, low=0, others=met) for name, agents in populations.items()}
    for channel in channels:
        loss = samples["intact"].minus(samples[channel]).mean()
        ends = f"{loss.low[0]:.0f} to {loss.high[0]:.0f}" if sources > 1 else "no interval"
        print(f"Without {channel}: {loss.mean[0]:.0f} fewer ({ends})")


if __name__ == "__main__":
    main(*sys.argv[1:])
