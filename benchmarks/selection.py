"""Gene dropping and contests: speed, false alarms, and the power to find a planted cause.

Each rate comes from random groups of many worlds. Any one group is a fair sample of worlds.
"""

import json
import shutil
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

import optreward
from benchmarks.commands import command
from benchmarks.measuring import Rows, rate
from optreward.analysis import contests
from optreward.analysis.discovery import find
from optreward.analysis.gene_drop import Dropped, drop
from optreward.analysis.selection import tested

GROUPS = 4000
NEUTRAL_WORLDS, CONTEST_WORLDS, POISONED_WORLDS = 2000, 4000, 128
POISON: dict[str, Any] = {"domain.foods": {"poison": {"energy": 0, "harm": 10, "cover": 0.02}}}
GENTLE = {
    **dict.fromkeys(("domain.carnivores", "domain.carnivore_every"), 0),
    **{"domain.wall_damage": 0, "domain.agent_damage": 0, "domain.agents": 240},
}
"""Poison is then the only thing that wounds."""
RARE_POISON: dict[str, Any] = {
    "domain.foods": {"poison": {"energy": 0, "harm": 10, "cover": 0.004}}
}


def speed() -> Rows:
    def dropped(log: Any, lifetimes: int) -> int:
        assert drop(log, 255)
        return lifetimes

    for steps in (4000, 100_000, 1_000_000):
        settings = {"evolution.replicates": 1, "evolution.steps": steps}
        run = optreward.evolve(settings=settings, out=f"world-{steps}")
        (log,), lifetimes = find(run).logs, int(run.replicates["births"].sum()) + 60
        best = max(rate(partial(dropped, log, lifetimes), time.process_time) for _ in range(3))
        done = command(["analyse", str(run.folder), "--draws", "255", "--json"])
        assert json.loads(done.output)["selection"]
        measured = f"{best / 1e6:.1f}M lifetimes/s; `analyse` takes {done.megabytes:.0f} MB"
        yield f"255 draws in a log of {lifetimes:,} lifetimes", measured, "0.5M; memory alike"


def _dropped(settings: Mapping[str, Any], worlds: int, steps: int) -> list[Dropped | None]:
    sized = {"evolution.replicates": worlds, "evolution.steps": steps, **settings}
    found = [drop(log, 999) for log in find(optreward.evolve(settings=sized, out="run")).logs]
    shutil.rmtree("run")
    return found


def _groups(worlds: int, size: int) -> Any:
    dice = np.random.default_rng(0)
    return (dice.choice(worlds, size, replace=False) for _ in range(GROUPS))


def _tests(worlds: Sequence[Dropped | None], size: int) -> list[dict[str, Any] | None]:
    """None for a group whose worlds all died out."""
    found: list[dict[str, Any] | None] = []
    for group in _groups(len(worlds), size):
        lasting = [world for at in group if (world := worlds[at])]
        means = (np.mean([world[part] for world in lasting], axis=0) for part in (1, 2))
        found.append(tested(Dropped(lasting[0].genes, *means)) if lasting else None)
    return found


def false_alarms() -> Rows:
    for strategy, what, genes in (("ERL", "`bias`", slice(7, 8)), ("B", "all genes", slice(8))):
        worlds = _dropped({"evolution.strategies": strategy}, NEUTRAL_WORLDS, 2000)
        rates = []
        for size in (1, 4, 16):
            p = np.array([test["p"][genes] for test in _tests(worlds, size) if test])
            rates.append(f"{(p <= 0.05).mean():.1%}")
        yield f"{what} under {strategy}, from 1, 4 and 16 worlds", ", ".join(rates), "3% to 7%"
    for shares in ([1, 1], [1, 9]):
        settings = {"evolution.steps": 2000}
        equals = [{"health_norm": 1, "meal": 1}] * 2
        run = optreward.contest(
            "ecology", equals, shares=shares, rare=0, worlds=CONTEST_WORLDS, settings=settings
        )
        last, rates = run.table("worlds")["share"].to_numpy()[::2], []
        for size in (20, 50, 200):
            found = [
                contests.mean_share(last[g], shares[0] / sum(shares))[1]
                for g in _groups(len(last), size)
            ]
            rates.append(f"{np.mean(np.less_equal(found, 0.05)):.1%}")
        what = "equal rewards in shares of {} to {}, from 20, 50 and 200 worlds".format(*shares)
        yield what, ", ".join(rates), "3% to 7%"


def power() -> Rows:
    """A poison is found if the weight of its sight in some direction falls, at a corrected 5%."""
    for name, settings in {
        "a gentle world": POISON | GENTLE,
        "the usual world": RARE_POISON,
    }.items():
        for steps in (500, 2000, 5000):
            worlds, rates = _dropped(settings, POISONED_WORLDS, steps), []
            for size in (2, 4, 8, 16, 32):
                found = [
                    test
                    and any(
                        gene.endswith("poison") and shift < 0 and p <= 0.05
                        for gene, shift, p in zip(
                            test["gene"], test["shift"], test["p_holm"], strict=True
                        )
                    )
                    for test in _tests(worlds, size)
                ]
                rates.append(f"{np.mean(list(map(bool, found))):.0%}")
            lasted = sum(map(bool, worlds)) / len(worlds)
            what = f"{name}, {steps:,} steps ({lasted:.0%} last), from 2, 4, 8, 16 and 32 worlds"
            yield what, ", ".join(rates), "80% from 16"
