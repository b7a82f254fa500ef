"""Which weights does evolution make large, and do they go with more offspring?

python analysis/weights_and_offspring.py RUN_OR_CSV...
"""

import sys

import numpy as np
import pandas as pd

import optreward

EDGES = np.linspace(-2, 2, 9)


def main(paths: list[str]) -> None:
    channels = optreward.analyse(paths, progress=True).channels
    print(channels.filter(regex="mean_abs_weight|corr_offspring").round(4).to_string())

    # A correlation misses a best value in the middle. Bin the heaviest weight, a batch at a time.
    heaviest = str(channels["mean_abs_weight"].idxmax())
    totals = np.zeros((2, len(EDGES) + 1))
    for batch in optreward.Lineage(paths).batches([heaviest, "offspring"]):
        bins = EDGES.searchsorted(batch[heaviest])
        totals[0] += np.bincount(bins, minlength=len(EDGES) + 1)
        totals[1] += np.bincount(bins, batch["offspring"], minlength=len(EDGES) + 1)
    table = pd.DataFrame({f"{heaviest} up to": [*EDGES, np.inf], "lifetimes": totals[0]})
    table["mean offspring"] = totals[1] / np.maximum(totals[0], 1)
    print(table.query("lifetimes > 0").astype({"lifetimes": int}).to_string(index=False))


if __name__ == "__main__":
    main(sys.argv[1:])
