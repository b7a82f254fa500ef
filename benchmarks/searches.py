"""What each method finds for its cost, against exhaustive search.

These take an hour on two cores, so their runs are kept under runs/benchmarks and resume.
"""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import optreward
from benchmarks.measuring import Rows
from optreward.estimation.estimates import COLUMNS
from optreward.searches.interface import methods

KEPT = Path(__file__).parent.parent / "runs" / "benchmarks"
SEEDS = range(1, 9)  # The methods' constants were chosen on seeds from 1000.
GRID = {"reward.values": [-1, -0.5, -0.1, -0.05, -0.01, 0, 0.1, 0.5, 1]}
LIFETIMES = 320
RANDOM_LIFETIMES = 24
CASES = [
    ("race", None, "98% for 1/50; on Boxes 1/25"),
    ("genetic", 20, "98% for 1/20"),
    ("genetic", 100, "aim 98% for 1/100"),
    ("cma", 20, "98% for 1/20"),
    ("cma", 100, "aim 98% for 1/100"),
]


def _search(preset: str, method: str, seed: int, budget: int | None) -> optreward.Run:
    settings: dict[str, Any] = {"search.method": method, "search.lifetimes": LIFETIMES}
    settings |= {"seed": seed, "search.budget": budget}
    settings |= GRID if methods()[method].reads == "values" else {}
    return optreward.search(
        preset, settings=settings, out=KEPT / f"{preset}-{method}-{budget}-{seed}"
    )


def _truth(preset: str, rewards: Any) -> "pd.Series[float]":
    """Fitness on lifetimes that no search saw, to a standard error of 0.5% or better."""
    table = optreward.evaluate(preset, rewards, lifetimes=4800).candidates
    if ((table["high"] - table["low"]) / 3.92 > 0.005 * table["mean"]).any():
        warnings.warn("A winner's standard error is above 0.5%.", stacklevel=1)
    return table["mean"]


def _best(run: optreward.Run, count: int) -> pd.DataFrame:
    best = run.candidates.nlargest(count, "mean")
    return best.drop(columns=list(COLUMNS))


def efficiency() -> Rows:
    """The exhaustive winner varies with the seed. Its best case, the grid's best, stands for it."""
    for preset in ("hungry-thirsty", "boxes-step"):
        whole = _search(preset, "exhaustive", 0, None)
        again = optreward.evaluate(preset, _best(whole, 32), lifetimes=2400, settings={"seed": 99})
        (top,) = _truth(preset, _best(again, 1))
        cost = whole.summary["steps"]
        steps = whole.record["spec"]["lifetime"]["steps"]
        yield f"{preset}, exhaustive", f"{top:,.1f} for {cost:.3g} steps", ""
        for method, share, target in CASES:
            runs = [_search(preset, method, seed, share and cost // share) for seed in SEEDS]
            spent = np.mean([run.summary["steps"] for run in runs])
            found = _truth(preset, runs) / top
            measured = f"{found.mean():.1%} (worst {found.min():.1%}) for 1/{cost / spent:.0f}"
            if method != "cma":  # Its costs are the genetic algorithm's.
                count = int(spent // steps - 4 * 1200) // RANDOM_LIFETIMES
                picks = [_random(preset, method == "race", count, seed) for seed in SEEDS]
                measured += f"; random search {_truth(preset, picks).mean() / top:.1%}"
            yield f"{preset}, {method}", measured, target


def rare_gains() -> Rows:
    """How often a winner's interval reaches the fitness of the same seed's exhaustive winner."""
    logging.getLogger("optreward.kinds").setLevel(logging.ERROR)  # One term is unpaid on purpose.
    for name, given in {"Lottery": {"search.lifetimes": 2000}, "Goldmine": {}}.items():
        spec = {"domain": {"name": f"{Path(__file__).parent.parent}/tests/gambles.py:{name}"}}
        found = dict.fromkeys(["race", "genetic", "cma"], 0)
        for seed in range(20):
            settings = {**given, "seed": seed, "search.explain": 0}
            best = optreward.search(spec, settings=settings).summary["best"]["fitness"]["mean"]
            for method in found:
                run = optreward.search(spec, settings={**settings, "search.method": method})
                found[method] += run.summary["best"]["fitness"]["high"] >= best
        yield name, ", ".join(f"{method} {n} of 20" for method, n in found.items()), "race 19"


def _random(preset: str, on_grid: bool, count: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    shape = (count, 4 if preset == "hungry-thirsty" else 5)
    rewards = rng.choice(GRID["reward.values"], shape) if on_grid else rng.uniform(-1, 1, shape)
    out = KEPT / f"{preset}-random-{count}-{seed}"
    run = optreward.evaluate(
        preset, rewards, lifetimes=RANDOM_LIFETIMES, settings={"seed": seed}, out=out
    )
    return _best(run, 1)
