"""Ray against threads, and what the driver can feed."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.kernels import evaluate, many
from benchmarks.measuring import Rows, rate
from optreward.core.arrays import Arrays
from optreward.estimation.deals import Deal
from optreward.execution import connected, executing, scheduler
from optreward.execution.interface import UNITS_A_WORKER, Executor
from optreward.execution.progress import Meter
from optreward.numerics import streams
from optreward.problems.interface import Reply, Unit
from optreward.rewards.grid import Grid
from optreward.runs.parts import Parts
from optreward.searches.exhaustive import AVERAGE_FROM, Survey
from optreward.searches.interface import Search
from optreward.searches.large_race import LargeRace
from optreward.searches.race import RISK

CORES = 10_000
STEPS = 75_000
SPEED = 250e6  # steps a second on one core


def ray_over_threads() -> Rows:
    work = partial(evaluate, "hungry-thirsty", many(1536, 4), 48)
    with connected("local", None):
        for ray in ("local", None):
            evaluate("hungry-thirsty", many(256, 4), 12, ray=ray)
        rates = [[rate(partial(work, ray=ray)) for ray in ("local", None)] for _ in range(3)]
    on_ray, on_threads = np.max(rates, axis=0)
    yield "Ray over threads, start-up apart", f"{on_ray / on_threads:.0%}", "at least 90%"


@dataclass(frozen=True)
class Idle:
    """A problem that simulates nothing, and returns noisy results around one hill."""

    lanes = 32
    steps = cost = STEPS

    def deal(self, purpose: str) -> Deal:
        return Deal(0, purpose, np.ones(12))

    def blank(self, unit: Unit) -> Arrays:
        shape = (len(unit.candidates), len(unit.lifetimes))
        return {"fitness": np.zeros(shape), "steps": np.zeros(shape, np.int64)}

    def run(self, unit: Unit, steps: int) -> Reply:
        arrays = self.blank(unit)
        candidates = unit.candidates
        keys = streams.keys(0, "idle", (candidates * 1e6 * np.arange(1, 11)).sum(axis=1) % 2**40)
        draws = streams.draws(keys[:, None], np.array(unit.lifetimes), 0) / 2**64
        means = 8000 * np.exp(-3 * ((candidates[:, :4] - 0.3) ** 2).sum(axis=1, keepdims=True))
        arrays["fitness"][:] = np.rint(2 * means * draws)
        arrays["steps"][:] = STEPS
        return Reply(STEPS * arrays["steps"].size, arrays)


class _Posing:
    """An executor that claims `CORES` workers, so that the driver cuts and queues as for them."""

    def __init__(self, real: Executor) -> None:
        self.workers = CORES
        self.room = UNITS_A_WORKER * CORES
        self.units = 0
        self._submit = real.submit
        self.collect = real.collect
        self.close = real.close

    def submit(self, *work: Any) -> None:
        self.units += 1
        self._submit(*work)


def _feed(real: Executor, search: Search) -> tuple[float, float, int]:
    """The CPU seconds of the driver's process, those of the work that it sends, and its units."""
    posing: Any = _Posing(real)
    parts = Parts(Path(mkdtemp(dir=".")))
    driver = scheduler.Scheduler(posing, parts, Meter("", 1, shown=False))
    began = time.process_time()
    driver.drive(Idle(), search, "idle")
    parts.flush()
    return time.process_time() - began, driver.steps / SPEED, posing.units


def capacity() -> Rows:
    """The driver's side of searches at 320 lifetimes, cut into units as for `CORES` workers."""
    deal = Idle().deal("idle")
    target = f"at least {CORES:,}"
    values = [np.linspace(-1, 1, 10).tolist()] * 6
    numbered = Grid([[term] for term in range(6)], values, np.full((1, 10), 0.1))
    grid = numbered.candidates(np.arange(numbered.size))
    few = grid[:: len(grid) * 320 // AVERAGE_FROM + 1]
    searches: dict[str, Search] = {
        "an exhaustive search of a million candidates": Survey(grid, 320, deal),
        "one that stores every lifetime": Survey(few, 320, deal),
        "a race of a million candidates": LargeRace(numbered, 320, deal, None, RISK),
    }
    # As if every round were longer, so that its units have their full size.
    with executing("local", None) as real, patch.object(scheduler, "UNIT_OVERHEAD", 10**12):
        _feed(real, Survey(few[:512], 320, deal))
        for name, search in searches.items():
            seconds, work, units = _feed(real, search)
            sent = f"{units:,} units, {seconds / units * 1e3:.2g} ms each"
            yield f"the cores kept busy by {name}", f"{work / seconds:,.0f} ({sent})", target
