"""Plans against their runs, `status` of a large run, and the race of a very large grid."""

import json
import logging
import shutil
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np

import optreward
from benchmarks import searches
from benchmarks.commands import command
from benchmarks.measuring import Rows
from optreward.runs import status
from optreward.runs.trainings import Trainings, stored
from optreward.searches import race
from optreward.searches.large_race import LARGE

PARTS = 10_000


def _cpu_seconds() -> float:
    import resource

    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def plans() -> Rows:
    """Each figure is the plan's over the run's."""
    cases = [("search", preset) for preset in optreward.show().index] + [("evolve", "ecology")]
    for verb, preset in cases:
        command([verb, preset, "--dry-run"])
        planned = command([verb, preset, "--dry-run", "--json"])
        plan = json.loads(planned.output)
        before = _cpu_seconds()
        summary = json.loads(command([verb, preset, "--json", "--out", "run"]).output)
        actual = {
            "steps": summary.get("steps") or sum(each["steps"] for each in summary["replicates"]),
            "core_seconds": _cpu_seconds() - before,
            "disk_bytes": sum(path.stat().st_size for path in Path("run").rglob("*.*")),
        }
        shutil.rmtree("run")
        cells = []
        for name, amount in actual.items():
            low, high = plan["ranges"][name]
            outside = "" if low <= amount <= high else ", outside its range"
            cells.append(f"{name} {plan[name] / amount:.2f} (of {amount:.3g}{outside})")
        measured = f"{'; '.join(cells)}; in {planned.seconds:.1f} s"
        yield f"the plan of `{verb} {preset}`", measured, "steps 0.5 to 2, in under 10 s"


def looking() -> Rows:
    """A trainer's run is the worst case, since `status` reads each part if nothing is writing."""
    Path("one.toml").write_text('trainer.command = ["echo", "{a}"]\nreward.bounds.a = [0, 1]\n')
    command(["search", "one.toml", "--out", "run"], "search.total_lifetimes=30")
    run = Path("run")
    record = stored(run)[0]
    store = Trainings(run)
    for number in range(PARTS):
        store.add(record | {"key": str(number), "reward": {"a": number / PARTS}})
    (run / "summary.json").unlink()
    assert optreward.status(run)["leaders"] and not status.is_finished(run)
    seconds = median(command(["status", "run"]).seconds for _ in range(3))
    yield f"`status` of a run with {PARTS:,} parts", f"{seconds:.1f} s", "under 2 s"


def hundred_million() -> Rows:
    """Its lifetimes are as short as can be. Two threads in the driver's process do the work."""
    values = np.linspace(-1, 1, 100).round(3).tolist()
    settings = [
        f"reward.values={values}",
        "lifetime.steps=20",
        "domain.size=4",
        "search.method=race",
    ]
    done = command(["search", "hungry-thirsty", "--json"], *settings, "search.lifetimes=12")
    searched = json.loads(done.output)["searched"]
    measured = f"{done.megabytes:,.0f} MB, {done.seconds:.0f} s"
    yield f"a whole race of {searched:,} candidates", measured, "under 2,000 MB"


def safety() -> Rows:
    """The races of the benchmarks `searches` and `gambles`, in the way of a very large grid."""
    logging.getLogger("optreward.kinds").setLevel(logging.ERROR)  # One term is unpaid on purpose.
    gambles = f"{Path(__file__).parent.parent}/tests/gambles.py"
    usual = searches.GRID | {"search.lifetimes": searches.LIFETIMES}
    cases: dict[str, tuple[Any, dict[str, Any]]] = {
        "hungry-thirsty": ("hungry-thirsty", usual),
        "boxes-step": ("boxes-step", usual),
        "Lottery": (
            {"domain": {"name": f"{gambles}:Lottery"}},
            {"reward.values": np.linspace(-1, 1, 17).tolist(), "search.lifetimes": 2000},
        ),
        "Goldmine": (
            {"domain": {"name": f"{gambles}:Goldmine"}},
            {"reward.values": np.linspace(-1, 1, 65).tolist()},
        ),
    }
    for name, (spec, given) in cases.items():
        runs: dict[bool, list[optreward.Run]] = {False: [], True: []}
        for is_large, found in runs.items():
            for seed in searches.SEEDS:
                settings = given | {"seed": seed, "search.method": "race", "search.explain": 0}
                with patch.object(race, "LARGE", 256 if is_large else LARGE):
                    found.append(optreward.search(spec, settings=settings))
        fitness = {key: [run.best["fitness"]["mean"] for run in runs[key]] for key in runs}
        steps = {key: sum(run.summary["steps"] for run in runs[key]) for key in runs}
        ratios = np.divide(fitness[True], fitness[False])
        measured = (
            f"fitness {ratios.mean():.1%} (worst seed {ratios.min():.1%}), "
            f"steps {steps[True] / steps[False]:.0%}"
        )
        yield f"{name}: the large race over the usual one", measured, "no less fit"
