"""What the worlds of a contest say about each contender.

If rewards make no difference, founders are interchangeable. A contender's expected share of the
living is then its share of the founders, at any step and also where worlds end early.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, stdtr, stdtrit

from optreward.analysis.survival import holm, wilson
from optreward.core.estimates import LEVEL, Floats, Integers
from optreward.core.problem import Arrays

GROWTH_STEPS = 1000


def mean_share(shares: Floats, expected: float) -> tuple[dict[str, float], float]:
    """The mean over worlds with its interval, and the p-value of its being the `expected` one.

    Shares are often 0 or 1, and skewed. So this is Wilson's interval and the score test, with as
    many coin tosses as would vary as much (Korn and Graubard's effective sample size). A few
    worlds may miss a rare contender's wins, and vary too little. So they are taken to vary at least
    as much as the `expected` mean implies: E[(s - m)^2] = m (1 - m) - E[s (1 - s)].
    """
    worlds, mean, variance = len(shares), float(shares.mean()), float(shares.var())
    tosses = worlds * mean * (1 - mean) / variance if variance > 1e-20 else worlds
    if (spread := expected * (1 - expected) - np.mean(shares * (1 - shares))) > 0:
        tosses = min(tosses, worlds * expected * (1 - expected) / spread)
    degrees = max(worlds - 1, 1)
    score = abs(mean - expected) / np.sqrt(expected * (1 - expected) / tosses)
    pull = stdtrit(degrees, (1 + LEVEL) / 2) ** 2 / tosses
    reach = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
    low, high = np.clip((mean + pull / 2 + np.array([-reach, reach])) / (1 + pull), 0, 1).tolist()
    ends = {"low": low if mean > 0 else 0.0, "high": high if mean < 1 else 1.0}
    return {"mean": mean, **ends}, float(2 * stdtr(degrees, -score))


def standing(shares: Floats, founders: float) -> dict[str, Any]:
    """From a contender's last share in each world."""
    share, p = mean_share(shares, founders)
    return {"takes_over": wilson(int((shares == 1).sum()), len(shares)), "share": share, "p": p}


def invasion(shares: Floats, founders: float, steps: int) -> dict[str, Any]:
    """The growth of the log odds of its mean share, in `GROWTH_STEPS`. None stands for no bound."""
    share, p = mean_share(shares, founders)
    rates = {
        end: (logit(own) - logit(founders)) * GROWTH_STEPS / steps for end, own in share.items()
    }
    growth = {end: float(rate) if np.isfinite(rate) else None for end, rate in rates.items()}
    return {"growth": growth, "share": share, "p": p}


def _shares_of(results: Arrays) -> Floats:
    """[founding, world, time bin, contender]"""
    return np.asarray(results["alive"] / results["alive"].sum(axis=-1, keepdims=True))


def standings(
    founders: Floats, met: Arrays, invaded: Arrays, rare: float, steps: int
) -> list[dict[str, Any]]:
    last = _shares_of(met)[0, :, -1]
    rows = [
        {"founders": own, **standing(last[:, at], own)} for at, own in enumerate(founders.tolist())
    ]
    p = np.array([row["p"] for row in rows])
    for at, corrected in enumerate(holm(p) if len(rows) > 2 else p):  # Two have one test.
        rows[at]["p_holm"] = float(corrected)
        rows[at]["invasion"] = (
            invasion(_shares_of(invaded)[at, :, -1, at], rare, steps) if rare else None
        )
    if rare:
        for row, corrected in zip(
            rows, holm(np.array([row["invasion"]["p"] for row in rows])), strict=True
        ):
            row["invasion"]["p_holm"] = float(corrected)
    return rows


def totals(met: Arrays, rare: float, steps: int) -> dict[str, Any]:
    decided, extinct = (_shares_of(met)[0, :, -1] == 1).any(axis=1), met["extinct"][0] > 0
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
    for at, name in enumerate(names):
        course.append(
            {"contender": name, "step": 0, **dict.fromkeys(("mean", "low", "high"), founders[at])}
        )
        for step, own in zip(steps, shares[..., at].T, strict=True):
            course.append({"contender": name, "step": step, **mean_share(own, founders[at])[0]})
    worlds = {
        "world": np.arange(len(shares)).repeat(len(names)),
        "contender": names * len(shares),
        "steps": met["steps"][0].repeat(len(names)),
        "extinct": met["extinct"][0].repeat(len(names)) > 0,
        "alive": met["alive"][0, :, -1].ravel(),
        "share": shares[:, -1].ravel(),
    }
    return {"shares": pd.DataFrame(course), "worlds": pd.DataFrame(worlds)}
