"""How often 95% intervals hold the true mean, and how often a search's verdicts are wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import optreward
from benchmarks.measuring import Rows
from optreward.core.arrays import Floats
from optreward.estimation.deals import Deal
from optreward.estimation.estimates import Estimates
from optreward.estimation.intervals import FitnessBounds
from optreward.kinds.registry import resolve
from optreward.searches.interface import methods

POOL = 120_000
SEARCHES = 100
SAMPLES = 10_000
SIZES = 10, 24, 120, 1200
TARGET = "at least 93%"


def _held(found: Estimates, truth: float) -> float:
    return float(((found.low <= truth) & (truth <= found.high)).mean())


def _listed(shares: list[float]) -> str:
    return ", ".join(f"{share:.1%}" for share in shares)


def of_a_mean() -> Rows:
    """Samples are drawn from a large pool of lifetimes, whose mean stands for the truth."""
    rewards = {
        "fitness-based": (0, 0, 1, 1),
        "published": (-0.05, -0.01, 1, 0.5),
        "thirst fined": (-1, 0, 1, 1),
    }
    lifetimes = optreward.evaluate("hungry-thirsty", rewards.values(), lifetimes=POOL).lifetimes
    rng = np.random.default_rng(0)
    deal = resolve("hungry-thirsty").deal("benchmark")
    for name, (_, lived) in zip(rewards, lifetimes.groupby("candidate"), strict=True):
        pools = np.array([group for _, group in lived.groupby("environment")["fitness"]])
        shares = []
        for size in SIZES:
            dealt = deal.environments(range(size))
            samples = pools[dealt, rng.integers(pools.shape[1], size=(SAMPLES, size))]
            shares.append(_held(deal.estimate(samples), pools.mean()))
        yield f"coverage, {name} reward, at {SIZES} lifetimes", _listed(shares), TARGET


def _shapes(rng: np.random.Generator, size: int) -> dict[str, list[Floats]]:
    """Pools of made-up lifetimes. A sample of this size meets their rare kind 1 to 20 times."""
    chances = np.minimum(0.5, np.array([1, 2, 3, 4, 6, 9, 20]) / size)
    rare = [rng.random(POOL) < chance for chance in chances]
    return {
        "rare success": [1.0 * met for met in rare],
        "two modes": [rng.normal(size=POOL) + gap * met for met in rare for gap in (5, 30)],
        "log-normal": [rng.lognormal(0, sigma, POOL) for sigma in (0.5, 1, 1.5, 2)],
        "a rare long run": [
            rng.poisson(2, POOL) + met * rng.integers(1000, size=POOL) * 1.0 for met in rare
        ],
    }


def of_made_up_fitness() -> Rows:
    """The worst case of each shape, and of its difference from a reward that scores half."""
    rng = np.random.default_rng(0)
    worst = dict[str, list[float]]()
    for size in SIZES:
        for name, pools in _shapes(rng, size).items():
            means = []
            gains = []
            for pool in pools:
                deal = Deal(0, "benchmark", np.ones(1)).having_met(pool)
                first, second = rng.choice(pool, (2, SAMPLES, size))
                second *= rng.random(second.shape) < 0.5
                means.append(_held(deal.estimate(first), pool.mean()))
                gains.append(_held(deal.having_met(0).gain(first - second), pool.mean() / 2))
            worst.setdefault(name, []).append(min(means))
            worst.setdefault(f"{name}, differences", []).append(min(gains))
    for name, shares in worst.items():
        yield f"coverage, {name}, at {SIZES} lifetimes", _listed(shares), TARGET

    alone = Deal(0, "benchmark", np.ones(1))
    shares = []
    widths = []
    for size in SIZES:
        shares.append(_held(alone.estimate(rng.lognormal(size=(SAMPLES, size))), np.exp(0.5)))
        others = rng.normal(size=(100, 100))
        samples = rng.normal(size=(100, 100, size))
        found = Estimates.join(
            alone.having_met(a).estimate(b) for a, b in zip(others, samples, strict=True)
        )
        plain = 2 * stats.t.ppf(0.975, size - 1) * found.sd.mean() / np.sqrt(size)
        widths.append(f"{(found.high - found.low).mean() / plain:.2f}")
    yield "coverage, log-normal with no other lifetimes met", _listed(shares), ""
    yield "width over the t interval's, normal, 100 others met", ", ".join(widths), "1.5 at 10"


def under_unequal_weights() -> Rows:
    """Made-up lifetimes of 20 steps, each a win with a chance that depends on the environment."""
    rng = np.random.default_rng(0)
    for size in SIZES:
        cases = []
        for count in (2, 10, 100, 5000):
            for weights in _weights(count, rng):
                cases += [_covered(weights, *wins, size, rng) for wins in _wins(weights, rng)]
        yield f"the worst of {len(cases)} cases at {size:,} lifetimes", f"{min(cases):.1%}", TARGET


def _weights(count: int, rng: np.random.Generator) -> list[Floats]:
    ranks = np.arange(1.0, count + 1)
    shapes = [1 / ranks**2, 1 / ranks, 0.5 ** ranks.clip(max=900), rng.lognormal(0, 3, count)]
    shapes += [np.where(ranks == 1, 100.0 * count, 1), np.where(ranks == 1, 0.001, 1)]
    return [weights / weights.sum() for weights in shapes]


def _wins(weights: Floats, rng: np.random.Generator) -> list[tuple[Floats, Floats]]:
    """Pairs of a win's chance and its worth, by environment."""
    heavier = (weights[:, None] < weights) @ weights
    ones = np.ones(len(weights))
    chances = [np.where(heavier == 0, 0.5, 0.1), np.where(heavier > 0.97, 0.9, 0.1)]
    chances += [rng.random(len(weights)), 0.002 * ones]
    rich = np.where(np.arange(len(weights)) == weights.argmin(), 5000.0, 1)
    return [*((chance, ones) for chance in chances), (0.1 * ones, rich)]


def _covered(
    weights: Floats, chance: Floats, worth: Floats, size: int, rng: np.random.Generator
) -> float:
    """The share of 2,000 samples."""
    parts = []
    for seed in range(100):
        deal = Deal(seed, "benchmark", weights, fitness_bounds=FitnessBounds(0 * worth, 20 * worth))
        dealt = deal.environments(range(size))
        parts.append(deal.estimate(rng.binomial(20, chance[dealt], (20, size)) * worth[dealt]))
    return _held(Estimates.join(parts), 20 * (weights * chance * worth).sum())


def of_a_winner() -> Rows:
    """Small searches, whose winners are then scored on 40 times as many other lifetimes."""
    small = {"domain.size": 4, "lifetime.steps": 3000, "search.lifetimes": 24}
    small |= {"search.confirm": 240, "search.explain": 0}
    for method, kind in methods().items():
        effort: dict[str, Any] = {"search.generations": 4}
        if method == "bayes":
            effort = {"search.trials": 24}
        elif kind.reads == "values":
            effort = {"reward.values": [-0.1, -0.01, 0.1, 1]}
        covered = 0
        for seed in range(SEARCHES):
            settings = {**small, **effort, "search.method": method, "seed": seed}
            run = optreward.search("hungry-thirsty", settings=settings)
            if kind.needs_machines:
                settings["reward.machines"] = str(run.folder / "best-*.txt")
            truth = optreward.evaluate("hungry-thirsty", run, lifetimes=9600, settings=settings)
            claimed = run.summary["best"]["fitness"]
            covered += claimed["low"] <= truth.candidates["mean"][0] <= claimed["high"]
        yield f"coverage, the winner of {method}", f"{covered} of {SEARCHES}", TARGET


def _hill(reward: dict[str, float]) -> float:
    """The baseline has 78. One more term lifts that to 100, and all others harm."""
    top = dict.fromkeys(reward, 0.0) | {"own": 1, "t0": 0.5}
    steepness = dict.fromkeys(reward, 0.5) | {"own": 1, "t0": 1}
    return float(100 * np.exp(-sum(steepness[t] * (reward[t] - top[t]) ** 2 for t in reward)))


def _noisy(truth: Callable[[dict[str, float]], float]) -> Callable[[optreward.Life], float]:
    def train(life: optreward.Life) -> float:
        values = (int((value + 2) * 1e6) for value in life.reward.values())
        return float(truth(life.reward) + 5 * np.random.default_rng([life.seed, *values]).normal())

    return train


class Coin(optreward.Domain):
    """Either action wins half of the time, so that none of its 24 terms matters."""

    actions = ("heads", "tails")
    terms = ("win", *(f"t{state}" for state in range(23)))
    events = ("win",)
    fitness = fitness_reward = {"win": 1}

    def starts(self, environment: Any) -> list[int]:
        return [0]

    def step(self, environment: Any, state: Any, action: str, phase: int) -> Any:
        term = {f"t{state}": action == "heads"}
        won = optreward.Outcome(0.5, (state + 1) % 23, ["win"], term | {"win": 1})
        lost = optreward.Outcome(0.5, (state + 1) % 23, term=term)
        return [won, lost] if action == "heads" else [lost, won]


def verdicts() -> Rows:
    for terms in (6, 12, 24):
        bounds = {"own": [0, 2]} | {f"t{term}": [-1, 1] for term in range(terms - 1)}
        spec = {"trainer": {"function": _noisy(_hill), "baseline": {"own": 1}}}
        runs = (
            optreward.search(spec, settings={"reward.bounds": bounds, "seed": seed})
            for seed in range(12)
        )
        found = [_hill(run.best["reward"]) for run in runs]
        what = f"the true fitness of 12 winners at {terms} terms, where the baseline has 77.9"
        yield what, f"{np.mean(found):.1f}, at worst {min(found):.1f}", "within noise (sd 5)"
    false = 0
    for seed in range(100):
        run = optreward.search(Coin, settings={"lifetime.steps": 500, "seed": seed})
        false += any(term["matters"] for term in run.summary["explanation"]["terms"].values())
    yield "a term said to matter where none of 24 does", f"{false} of 100 searches", "at most 7"
