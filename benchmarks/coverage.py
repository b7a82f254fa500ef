"""How often 95% intervals hold the true mean."""

import numpy as np

import optreward
from benchmarks.measuring import Rows
from optreward.core.estimates import estimate

POOL = 120_000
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
