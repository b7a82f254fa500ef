"""Print each measurement beside its target. Give names to run only some. Use an idle machine."""

import os
import platform
import sys
import tempfile
from contextlib import chdir

from benchmarks import (
    card,
    clusters,
    commands,
    coverage,
    diagnosis,
    ecology,
    formulas,
    improving,
    kernels,
    learning,
    lineages,
    long_runs,
    networks,
    searches,
    selection,
    trainers,
)
from optreward.execution.quota import usable_cores

BENCHMARKS = {
    "kernels": kernels.speeds,
    "learners": kernels.learners,
    "generations": kernels.generations,
    "jax": kernels.jax_baseline,
    "machines": kernels.machines,
    "formulas": formulas.speeds,
    "program": formulas.hungry_thirsty,
    "drive": formulas.planted_drive,
    "workers": kernels.scaling,
    "commands": commands.latencies,
    "diagnosis": diagnosis.overhead,
    "papers": commands.papers,
    "growth": commands.growth,
    "grid": commands.large_grids,
    "ecology": ecology.speeds,
    "worlds": ecology.richer_worlds,
    "long": ecology.long_runs,
    "lineages": lineages.speeds,
    "dropping": selection.speed,
    "false-alarms": selection.false_alarms,
    "power": selection.power,
    "ray": clusters.ray_over_threads,
    "driver": clusters.capacity,
    "plans": long_runs.plans,
    "status": long_runs.looking,
    "huge": long_runs.hundred_million,
    "heats": long_runs.safety,
    "coverage": coverage.of_a_mean,
    "shapes": coverage.of_made_up_fitness,
    "weights": coverage.under_unequal_weights,
    "verdicts": coverage.verdicts,
    "gambles": searches.rare_gains,
    "winners": coverage.of_a_winner,
    "searches": searches.efficiency,
    "regret": trainers.regret,
    "improving": improving.regret,
    "limits": improving.under_a_limit,
    "modelling": improving.own_time,
    "busy": improving.busy_workers,
    "overhead": trainers.overhead,
    "confirming": trainers.winners,
    "networks": networks.speeds,
    "compiling": networks.compiling,
    "curves": learning.curves,
    "normalized": learning.normalized,
    "mountain-car": learning.mountain_car,
    "gymnasium": learning.gymnasium_tasks,
    "card": card.speeds,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"Unknown benchmark {unknown.pop()!r}. Choose from: {', '.join(BENCHMARKS)}.")
    print(f"{platform.machine()}, {usable_cores()} cores, Python {platform.python_version()}")
    print("| What | Measured | Target |\n|---|---|---|")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Users' commands start from bytecode.
    for name in names or [name for name in BENCHMARKS if name != "card"]:  # It needs a GPU.
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for row in BENCHMARKS[name]():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
