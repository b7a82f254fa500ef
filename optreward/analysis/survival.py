"""How long worlds last. All of a run's worlds that last are censored at the same step."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.estimates import LEVEL


def wilson(successes: int, trials: int) -> dict[str, float]:
    """A share with its score interval."""
    z, share = NormalDist().inv_cdf((1 + LEVEL) / 2), successes / trials
    centre = successes + z * z / 2
    reach = z * (successes * (1 - share) + z * z / 4) ** 0.5
    low, high = ((centre + sign * reach) / (trials + z * z) for sign in (-1, 1))
    return {"mean": share, "low": low * (share > 0), "high": high if share < 1 else 1.0}


def curve(replicates: pd.DataFrame) -> pd.Series:
    """The share of worlds still alive, from step 0 and after each extinction."""
    ends = replicates["steps"][replicates["extinct"]].value_counts().sort_index()
    return pd.concat([pd.Series([1.0]), 1 - ends.cumsum() / len(replicates)])


def by_strategy(replicates: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """`median_steps` is the step by which half the worlds had died out, or None if fewer did."""
    found = {}
    for strategy, own in replicates.groupby("strategy", sort=False):
        ends, half = np.sort(own["steps"][own["extinct"]]), (len(own) - 1) // 2
        found[str(strategy)] = {
            "replicates": len(own),
            "extinct": len(ends),
            "lasted": wilson(len(own) - len(ends), len(own)),
            "median_steps": int(ends[half]) if half < len(ends) else None,
        }
    return found
