"""Agent-steps a second through `evolve`, with all its overheads but compilation."""

import json
import shutil
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import optreward
from benchmarks import textbook
from benchmarks.commands import command
from benchmarks.measuring import Rows, rate

ROUNDS = 7
USUAL = {"evolution.replicates": 4, "evolution.steps": 40_000}
LARGE = {
    "evolution.replicates": 1,
    "evolution.steps": 12_000,
    **dict.fromkeys(("domain.width", "domain.height"), 300),
    **dict.fromkeys(("domain.agent_limit", "domain.carnivore_limit"), 20_000),
    **{"domain.agents": 540, "domain.carnivores": 45},
}
EXAMPLES = Path(__file__).resolve().parent.parent / "domains"
FOODS = {
    "berry": {"energy": 5, "cover": 0.05, "peak": 0.5},
    "poison": {"energy": -1, "harm": 1, "cover": 0.02},
}
SEASONAL = {
    "domain.season": 500,
    "domain.foods.plant.seasonality": 0.5,
    "domain.evolved_rewards": ["plant", *FOODS, "move"],
}
RICHER: dict[str, dict[str, Any]] = {
    "three foods of three looks, seasons and evolved rewards": {"domain.foods": FOODS, **SEASONAL},
    "the same with one look": {
        "domain.foods": {name: {**food, "look": "plant"} for name, food in FOODS.items()},
        **SEASONAL,
    },
    **{f"`{name}`": {"domain.rules": EXAMPLES / name} for name in ("sharing.py", "hazard.py")},
}


def evolve(settings: Mapping[str, Any]) -> int:
    worlds = optreward.evolve(settings=settings, out="run", workers=1).replicates
    shutil.rmtree("run")
    return int(worlds["agent_steps"].sum())


def speeds() -> Rows:
    """In CPU time, over rounds taken in turns, since a shared machine's speed drifts."""
    textbook.work(1)
    evolve({"evolution.steps": 1})
    for learner in ("q-learning", "reinforce"):
        usual = {**USUAL, "learner.name": learner}
        turns: list[Callable[[], int]] = [
            partial(evolve, usual),
            partial(evolve, {**usual, "evolution.lineage": False}),
            partial(evolve, {**usual, **LARGE}),
            textbook.work,
        ]
        costs = [[1 / rate(work, time.process_time) for work in turns] for _ in range(ROUNDS)]
        logged, unlogged, large, yardstick = (ROUNDS / sum(c) for c in zip(*costs, strict=True))
        both = f"{logged / 1e6:.1f}M and {yardstick / 1e6:.1f}M steps/s"
        measured = f"{logged / yardstick:.2f} yardsticks ({both})"
        yield f"ecology, `{learner}`, logging on", measured, "at least 0.75; aim 1.5"
        yield "logging's share of that", f"{1 - logged / unlogged:.0%}", "at most 15%"
        yield "a 300x300 world's speed over that", f"{large / logged:.2f}", "at least 0.5"


def richer_worlds() -> Rows:
    """Each over the usual world's speed, in the same rounds."""
    for settings in RICHER.values():
        evolve({**settings, "evolution.steps": 1})
    for learner in ("q-learning", "reinforce"):
        usual = {**USUAL, "evolution.steps": 20_000, "learner.name": learner}
        turns = [partial(evolve, {**usual, **richer}) for richer in ({}, *RICHER.values())]
        rounds = np.array(
            [[rate(work, time.process_time) for work in turns] for _ in range(ROUNDS)]
        )
        for name, share in zip(
            RICHER, np.median(rounds[:, 1:] / rounds[:, :1], axis=0), strict=True
        ):
            yield f"{name}, `{learner}`", f"{share:.0%}", "50%" if ".py" in name else "80%"


def long_runs() -> Rows:
    evolve({"evolution.steps": 1})
    for steps in (100_000, 1_000_000):
        settings = ("learner.name=reinforce", "evolution.replicates=1", f"evolution.steps={steps}")
        done = command(["evolve", "ecology", "--json"], *settings)
        (world,) = json.loads(done.output)["replicates"]
        what = f"one world of {world['steps']:,} steps, with {world['births']:,} births logged"
        yield what, f"{done.megabytes:.0f} MB, {done.seconds:.0f} s", "under 500 MB, for both alike"
    done = command(["search", "ecology", "--workers", "2"])
    yield "`search ecology`", f"{done.seconds:.0f} s", "a few minutes"
