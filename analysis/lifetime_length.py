"""Does the best reward depend on how long an agent lives? One search for each length.

python analysis/lifetime_length.py 10000 30000 75000
"""

import sys

import pandas as pd

import optreward

GRID = {
    "reward.values": [-0.1, -0.05, -0.01, 0, 0.5, 1],
    "reward.tie": [["fed_thirsty", "fed_quenched"]],
}


def main(lengths: list[int]) -> None:
    winners = {}
    for steps in lengths:
        run = optreward.search("hungry-thirsty", settings={**GRID, "lifetime.steps": steps})
        fitness = run.finalists["mean"]
        winners[steps] = {**run.summary["best"]["reward"], **fitness.round(1).to_dict()}
    print(pd.DataFrame(winners).T.rename_axis("steps").to_string())


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [10_000, 30_000, 75_000])
