"""The speed of formulas, and what a search of formulas finds."""

import time
from functools import partial
from typing import Any

import numpy as np

import optreward
from benchmarks.kernels import ROOT, evaluate, in_yardsticks, many
from benchmarks.measuring import Rows

PRESET = "hungry-thirsty"
FORMULAS = {
    "of the domain alone": ("meal - a * abs(quenched - b) - c * tanh(fed + 1)", "as the table"),
    "of 15 nodes, with `q` and `average`": (
        "meal - a + b * (meal - q) - c * average(meal, 0.01)",
        "at least 3; aim 6",
    ),
    "with two of the learner's values, `tanh` and `previous`": (
        "meal - a + b * tanh(next_value - value) - c * previous(quenched)",
        "",
    ),
    "with counts of visits": ("meal - a + b * novelty * (recency - c)", ""),
}


def speeds() -> Rows:
    table = partial(evaluate, PRESET, many(256, 4), workers=1)
    table(1)
    yield "a weighted sum, 256 candidates", in_yardsticks(partial(table, 24)), ""
    for name, (text, target) in FORMULAS.items():
        settings = {"reward.formula": text, "reward.constants": ["a", "b", "c"]}
        work = partial(evaluate, PRESET, abs(many(256, 3)), workers=1, settings=settings)
        work(1)
        yield f"a formula {name}", in_yardsticks(partial(work, 24)), target


def _search(spec: Any, method: str, seed: int) -> tuple[dict[str, Any], float]:
    began = time.monotonic()
    run = optreward.search(spec, settings={"search.method": method, "seed": seed}, workers=2)
    return run.summary, time.monotonic() - began


def _mean(summary: dict[str, Any], name: str = "best") -> str:
    return f"{summary[name]['fitness']['mean']:,.0f}"


def hungry_thirsty() -> Rows:
    """The best table is the better of the race's winner and the control `weighted`."""
    for seed in range(1, 6):
        found, seconds = _search(PRESET, "program", seed)
        race, _ = _search(PRESET, "race", seed)
        machine, _ = _search(PRESET, "structure", seed)
        table = max(race["best"]["fitness"]["high"], found["weighted"]["fitness"]["high"])
        verdict = "beats" if found["best"]["fitness"]["low"] > table else "does not beat"
        yield (
            f"`program`, seed {seed}: `{found['best']['formula']}`",
            f"{seconds:.0f} s; {_mean(found)} {verdict} race {_mean(race)} and weighted "
            f"{_mean(found, 'weighted')}; structure {_mean(machine)}; "
            f"retuned {_mean(found, 'retuned')}",
            "under 300 s; beats the best table",
        )


def planted_drive() -> Rows:
    """The drive counts as found if the winner reaches 90% of its fitness."""
    spec = {"domain": {"name": f"{ROOT}/domains/homeostat.py:Homeostat"}}
    drive = optreward.evaluate(spec, {"formula": "-abs(energy - 23)"}, lifetimes=2400).best
    found = [_search(spec, "program", seed)[0] for seed in range(1, 11)]
    means = {
        name: [summary[name]["fitness"]["mean"] for summary in found]
        for name in ("best", "weighted", "retuned")
    }
    wins = np.count_nonzero(np.array(means["best"]) >= 0.9 * drive["fitness"]["mean"])
    ranges = "; ".join(f"{name} {min(met):.0f} to {max(met):.0f}" for name, met in means.items())
    yield (
        f"a planted drive worth {drive['fitness']['mean']:.0f}",
        f"{wins} of 10; {ranges}",
        "8 of 10",
    )
