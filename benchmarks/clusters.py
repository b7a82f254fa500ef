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
from optreward.core.dealing import Deal
from optreward.core.problem import Arrays, Reply, Unit
from optreward.execution import connected, executing, scheduler
from optreward.execution.interface import UNITS_A_WORKER, Executor
from optreward.execution.progress import Meter
from optreward.runs.parts import Parts
from optreward.searches.exhaustive import AVERAGE_FROM, Survey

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
    """A problem that simulates nothing, and returns results of the true size and variety."""

    lanes = 32
    steps = cost = STEPS

    def deal(self, purpose: str) -> Deal:
        return Deal(0, purpose, np.ones(12))

    def blank(self, unit: Unit) -> Arrays:
        shape = (len(unit.candidates), len(unit.lifetimes))
        return {"fitness": np.zeros(shape), "steps": np.zeros(shape, np.int64)}

    def run(self, unit: Unit, steps: int) -> Reply:
        arrays = self.blank(unit)
        luck = np.random.default_rng(unit.lifetimes.start)
        arrays["fitness"][:] = luck.integers(20_000, size=arrays["steps"].shape)
        arrays["steps"][:] = STEPS
        return Reply(STEPS * arrays["steps"].size, arrays)


class _Posing:
    """An executor that claims `CORES` workers, so that the driver cuts and queues as for them."""

    def __init__(self, real: Executor) -> None:
        self.workers, self.room, self.units = CORES, UNITS_A_WORKER * CORES, 0
        self._submit, self.collect, self.close = real.submit, real.collect, real.close

    def submit(self, *work: Any) -> None:
        self.units += 1
        self._submit(*work)


def _feed(real: Executor, candidates: int, lifetimes: int) -> tuple[float, int]:
    """The CPU seconds that the driver's process spends on a survey, and the units that it sends."""
    posing: Any = _Posing(real)
    parts = Parts(Path(mkdtemp(dir=".")))
    survey = Survey(many(candidates, 10), lifetimes, Idle().deal("idle"))
    began = time.process_time()
    scheduler.Scheduler(posing, parts, Meter("", 1, shown=False)).drive(Idle(), survey, "idle")
    parts.flush()
    return time.process_time() - began, posing.units


def capacity() -> Rows:
    """The driver's side of a survey at 320 lifetimes, cut into units as for `CORES` workers."""
    candidates, few = 1_000_000, (AVERAGE_FROM - 1) // 320
    # As if the survey were longer, so that its units have their full size.
    with executing("local", None) as real, patch.object(scheduler, "UNITS_A_ROUND", 0.01):
        _feed(real, 64, 12)
        seconds, units = _feed(real, candidates, 320)
        unaveraged, _ = _feed(real, few, 320)
    work = candidates * 320 * STEPS / SPEED
    what = f"the driver's CPU time for an idle unit that stands for {work / units:.0f} s of work"
    yield what, f"{seconds / units * 1e3:.2f} ms", ""
    yield "the cores that it keeps busy", f"{work / seconds:,.0f}", f"at least {CORES:,}"
    cores = few * 320 * STEPS / SPEED / unaveraged
    yield "the same where every lifetime is returned", f"{cores:,.0f}", ""
