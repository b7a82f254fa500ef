"""How often 95% intervals hold the true mean."""

from typing import Any

import numpy as np

import optreward
from benchmarks.measuring import Rows
from optreward.core.dealing import Deal
from optreward.core.estimates import Estimates, Floats, Stakes, estimate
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


def under_unequal_weights() -> Rows:
    """Made-up lifetimes of 20 steps, each a win with a chance that depends on the environment."""
    luck = np.random.default_rng(0)
    for size in (24, 120, 1200):
        cases = []
        for count in (2, 10, 100, 5000):
            for weights in _weights(count, luck):
                cases += [_covered(weights, *own, size, luck) for own in _wins(weights, luck)]
        covered, warned, either = np.transpose(cases)
        quiet = covered[warned < 0.5]
        measured = (
            f"covered or warned: at least {either.min():.1%}; warned: {warned.mean():.0%}; covered "
            f"in the {len(quiet)} cases mostly without a warning: at least {quiet.min():.1%}"
        )
        yield f"{len(cases)} cases at {size:,} lifetimes", measured, "90%"


def _weights(count: int, luck: np.random.Generator) -> list[Floats]:
    ranks = np.arange(1.0, count + 1)
    shapes = [1 / ranks**2, 1 / ranks, 0.5 ** ranks.clip(max=900), luck.lognormal(0, 3, count)]
    shapes += [np.where(ranks == 1, 100.0 * count, 1), np.where(ranks == 1, 0.001, 1)]
    return [weights / weights.sum() for weights in shapes]


def _wins(weights: Floats, luck: np.random.Generator) -> list[tuple[Floats, Floats]]:
    """Pairs of a win's chance and its worth, by environment."""
    heavier, ones = (weights[:, None] < weights) @ weights, np.ones(len(weights))
    chances = [np.where(heavier == 0, 0.5, 0.1), np.where(heavier > 0.97, 0.9, 0.1)]
    chances += [luck.random(len(weights)), 0.002 * ones]
    rich = np.where(np.arange(len(weights)) == weights.argmin(), 5000.0, 1)
    return [*((chance, ones) for chance in chances), (0.1 * ones, rich)]


def _covered(
    weights: Floats, chance: Floats, worth: Floats, size: int, luck: np.random.Generator
) -> list[float]:
    """The shares of 2,000 samples that are covered, that have a warning, and either."""
    parts = []
    for seed in range(100):
        deal = Deal(seed, "benchmark", weights, stakes=Stakes(0 * worth, 20 * worth, worth))
        dealt = deal.environments(range(size))
        parts.append(deal.estimate(luck.binomial(20, chance[dealt], (20, size)) * worth[dealt]))
    found, truth = Estimates.join(parts), 20 * (weights * chance * worth).sum()
    covered, warned = (found.low <= truth) & (truth <= found.high), found.warning > 0
    return [covered.mean(), warned.mean(), (covered | warned).mean()]


def of_a_winner() -> Rows:
    """Small searches, whose winners are then scored on 40 times as many other lifetimes."""
    small = {"domain.size": 4, "lifetime.steps": 3000, "search.lifetimes": 24}
    small |= {"search.confirm": 240, "search.explain": 0}
    for method, kind in methods().items():
        own: dict[str, Any] = (
            {"search.trials": 24} if method == "bayes" else {"search.generations": 4}
        )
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
