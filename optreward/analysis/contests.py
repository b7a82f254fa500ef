"""What the worlds of a contest say about each contender.

If rewards make no difference, founders are interchangeable. A contender's expected share of the
living is then its share of the founders, at any step and also where worlds end early.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from optreward.analysis.means import Sample, outside, p_value, share_of
from optreward.analysis.survival import holm
from optreward.core.arrays import Arrays, Floats, Integers

GROWTH_STEPS = 1000


def _mean(shares: Floats) -> dict[str, float]:
    """The mean over worlds with its interval, which for one world is the whole range."""
    found = Sample.of(shares, 0, 1).mean()
    low, high = np.fmax(found.low[0], 0), np.fmin(found.high[0], 1)
    return {"mean": float(found.mean[0]), "low": float(low), "high": float(high)}


def mean_share(shares: Floats, expected: float) -> tuple[dict[str, float], float]:
    """The mean over worlds with its interval, and the p-value of its being the `expected` one."""
    sample = Sample.of(shares, 0, 1)
    return _mean(shares), p_value(lambda level: outside(sample.mean(level), expected))


def standing(shares: Floats, founders: float) -> dict[str, Any]:
    """How a contender did head to head, from its last share in each world."""
    share, p = mean_share(shares, founders)
    return {"takes_over": share_of(int((shares == 1).sum()), len(shares)), "share": share, "p": p}


def invasion(shares: Floats, founders: float, steps: int) -> dict[str, Any]:
    """The growth of the log odds of its mean share, in `GROWTH_STEPS`. None stands for no bound."""
    share, p = mean_share(shares, founders)
    rates = {
        end: (logit(value) - logit(founders)) * GROWTH_STEPS / steps for end, value in share.items()
    }
    growth = {end: float(rate) if np.isfinite(rate) else None for end, rate in rates.items()}
    return {"growth": growth, "share": share, "p": p}


def _shares_of(results: Arrays) -> Floats:
    """[founding, world, time bin, contender]"""
    return np.asarray(results["alive"] / results["alive"].sum(axis=-1, keepdims=True))


def standings(
    founders: Floats, met: Arrays, invaded: Arrays, rare: float, steps: int
) -> list[dict[str, Any]]:
    """A summary's row for each contender: head to head in `met`, and when rare in `invaded`."""
    last_shares = _shares_of(met)[0, :, -1]
    rows = [
        {"founders": share, **standing(last_shares[:, contender], share)}
        for contender, share in enumerate(founders.tolist())
    ]
    if len(rows) > 2:
        _add_holm(rows)
    else:  # Two contenders have one test between them.
        for row in rows:
            row["p_holm"] = row["p"]
    for contender, row in enumerate(rows):
        row["invasion"] = None
        if rare:
            shares = _shares_of(invaded)[contender, :, -1, contender]
            row["invasion"] = invasion(shares, rare, steps)
    if rare:
        _add_holm([row["invasion"] for row in rows])
    return rows


def _add_holm(tests: list[dict[str, Any]]) -> None:
    corrected = holm(np.array([test["p"] for test in tests]))
    for test, p in zip(tests, corrected.tolist(), strict=True):
        test["p_holm"] = p


def totals(met: Arrays, rare: float, steps: int) -> dict[str, Any]:
    decided = (_shares_of(met)[0, :, -1] == 1).any(axis=1)
    extinct = met["extinct"][0] > 0
    return {
        "worlds": len(decided),
        "decided": int(decided.sum()),
        "extinct": int(extinct.sum()),
        "undecided": int((~decided & ~extinct).sum()),
        "median_steps": float(np.median(met["steps"][0, decided])) if decided.any() else None,
        "diverged": int(met["diverged"].sum()),
        "rare": float(rare),
        "invasion_steps": steps,
    }


def tables(
    names: list[str], founders: Floats, steps: Integers, met: Arrays
) -> dict[str, pd.DataFrame]:
    shares = _shares_of(met)[0]
    course = []
    for contender, name in enumerate(names):
        start = founders[contender]
        course.append({"contender": name, "step": 0, "mean": start, "low": start, "high": start})
        for step, by_world in zip(steps, shares[..., contender].T, strict=True):
            course.append({"contender": name, "step": step, **_mean(by_world)})
    worlds = {
        "world": np.arange(len(shares)).repeat(len(names)),
        "contender": names * len(shares),
        "steps": met["steps"][0].repeat(len(names)),
        "extinct": met["extinct"][0].repeat(len(names)) > 0,
        "alive": met["alive"][0, :, -1].ravel(),
        "share": shares[:, -1].ravel(),
    }
    return {"shares": pd.DataFrame(course), "worlds": pd.DataFrame(worlds)}
