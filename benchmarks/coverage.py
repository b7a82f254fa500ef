"""How often 95% intervals hold the true mean."""

from typing import Any

import numpy as np

import optreward
from benchmarks.measuring import Rows
from optreward.core.estimates import estimate
from optreward.searches.interface import methods

POOL = 120_000
SEARCHES = 200
SAMPLES = 10_000


def of_a_mean() -> Rows:
    """Samples are drawn from a large pool of lifetimes, whose mean stands for the truth."""
    rewards = {"fitness-based": (0, 0, 1, 1), "published": (-0.05, -0.01, 1, 0.5)}
    lifetimes = optreward.evaluate("hungry-thirsty", rewards.values(), lifetimes=POOL).lifetimes
    luck = np.random.default_rng(0)
    for name, (_, own) in zip(rewards, lifetimes.groupby("candidate"), strict=True):
        pools = np.array([group for _, group in own.groupby("environment")["fitness"]])
        shares = []
        for size in (12, 24, 48, 120, 1200):
            dealt = np.arange(size) % len(pools)
            samples = pools[dealt, luck.integers(pools.shape[1], size=(SAMPLES, size))]
            found = estimate(samples, dealt, np.ones(len(pools)))
            shares.append(((found.low <= pools.mean()) & (pools.mean() <= found.high)).mean())
        what = f"coverage, {name} reward, at 12, 24, 48, 120 and 1,200 lifetimes"
        yield what, ", ".join(f"{share:.1%}" for share in shares), "about 95%"


def of_a_winner() -> Rows:
    """Small searches, whose winners are then scored on 40 times as many other lifetimes."""
    small = {"domain.size": 4, "lifetime.steps": 3000, "search.lifetimes": 24}
    small |= {"search.confirm": 240, "search.explain": 0}
    for method, kind in methods().items():
        own: dict[str, Any] = {"search.generations": 4}
        own = {"reward.values": [-0.1, -0.01, 0.1, 1]} if kind.reads == "values" else own
        covered = 0
        for seed in range(SEARCHES):
            settings = {**small, **own, "search.method": method, "seed": seed}
            run = optreward.search("hungry-thirsty", settings=settings)
            if kind.needs_machines:
                settings["reward.machines"] = str(run.folder / "best-*.txt")
            truth = optreward.evaluate("hungry-thirsty", run, lifetimes=9600, settings=settings)
            claimed = run.summary["best"]["fitness"]
            covered += claimed["low"] <= truth.candidates["mean"][0] <= claimed["high"]
        yield f"coverage, the winner of {method}", f"{covered} of {SEARCHES}", "about 95%"
