"""Searching where a lifetime is costly: regret beside Optuna's, overhead, and coverage."""

import json
import math
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import optreward
from benchmarks import landscapes
from benchmarks.commands import command
from benchmarks.measuring import Rows
from benchmarks.peers import SEARCHERS
from optreward.execution.quota import usable_cores

SEARCHES = 20
SLOW = {100: 20, 300: 3}
"""The searches of GPSampler on each task, by their trainings."""


def _regret(searcher: str, task: Any, trainings: int, seed: int) -> float:
    return float(task.regret(SEARCHERS[searcher](task, trainings, seed)))


def _compared(pool: ProcessPoolExecutor, tasks: Sequence[Any], trainings: int) -> str:
    """Each searcher's mean regret, with its standard error."""
    found = []
    for name in SEARCHERS:
        seeds = range(SLOW[trainings] if name == "GPSampler" else SEARCHES)  # Tuned from 1000 on.
        asked = [[pool.submit(_regret, name, t, trainings, seed) for seed in seeds] for t in tasks]
        regrets = np.array([[each.result() for each in row] for row in asked])
        error = math.sqrt(regrets.var(axis=1, ddof=1).mean() / regrets.size)
        found.append(f"{name} {regrets.mean():.1%} ± {100 * error:.1f}")
    return "; ".join(found)


def regret() -> Rows:
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        if landscapes.DIERKES.is_file():
            target = "2/3 of the best TPE's, and GPSampler's; aim 1/2 of the best"
            for half, name in enumerate(["that it was tuned on", "held out"]):
                tasks = landscapes.recorded()[half::2]
                yield f"regret on the landscapes {name}", _compared(pool, tasks, 100), target
        for trainings in SLOW:
            for task in landscapes.SIMULATED:
                what = f"regret on {task.name}, {task.scale} scale, {trainings} trainings"
                yield what, _compared(pool, [task], trainings), "the least"


_HILL = """
import random
def train(life):
    return random.gauss(0, 0.1) - sum((value - 0.3) ** 2 for value in life.reward.values())
"""


def overhead() -> Rows:
    """Whole commands, with a trainer that takes no time."""
    Path("hill.py").write_text(_HILL)
    terms = ", ".join(f"{term} = [0, 1]" for term in "abcdef")
    Path("hill.toml").write_text(
        f'trainer.function = "hill.py:train"\nreward.bounds = {{ {terms} }}\n'
    )
    for total in (300, 2000):
        done = command(["search", "hill.toml", "--json"], f"search.total_lifetimes={total}")
        each = 1000 * done.seconds / json.loads(done.output)["lifetimes"]
        measured = f"{each:.0f} ms a lifetime, {done.megabytes:.0f} MB"
        yield f"{total:,} lifetimes, six terms", measured, "50 ms at 300; 1,000 MB at 2,000"


def _skewed(life: Any) -> float:
    """Its mean is 10 times its chance to learn at all, which is highest where x is 0.6."""
    generator = np.random.default_rng([life.seed, int(life.reward["x"] * 1e6)])
    learns = generator.random() < _chance(life.reward["x"], life.learner["top"])
    return float(learns * generator.gamma(4, 2.5))


def _chance(x: float, top: float) -> float:
    return top * math.exp(-8 * (x - 0.6) ** 2)


def winners() -> Rows:
    """Searches of 40 lifetimes, of which 10 confirm the winner."""
    spec = {"trainer": {"function": _skewed}, "reward": {"bounds": {"x": [0, 1]}}}
    for top in (1.0, 0.5):
        covered = 0
        for seed in range(50):
            settings = {"seed": seed, "learner.top": top, "search.total_lifetimes": 40}
            best = optreward.search(spec, settings=settings | {"search.explain": 0}).summary["best"]
            truth, found = 10 * _chance(best["reward"]["x"], top), best["fitness"]
            covered += found["low"] <= truth <= found["high"]
        what = f"a trainer's winner, where at best {top:.0%} of agents learn"
        yield what, f"covered {covered} of 50", "at least 93%"
