"""Whole commands, from the outside: wall time and peak memory."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.measuring import Rows

SEARCH = ["search", "hungry-thirsty", "--workers", "2", "--json"]
EXHAUSTIVE = [*SEARCH, "--set", "search.method=exhaustive"]
TINY = ["reward.values=[0, 1]", "lifetime.steps=1000", "search.lifetimes=12", "search.confirm=24"]
PAPERS = {"singh-2009": 180, "booth-2023": 180, "ackley-littman-1991": 300, "predpreygrass": 300}
PAPERS |= {"sorg-2010": 180, "toro-icarte-2022": 180, "dubey-2022": 180, "niekum-2010": 180}

PROGRAM = ["--set=search.method=program", "--set=search.founders=64", "--set=lifetime.steps=20000"]
SHARING = Path(__file__).resolve().parent.parent / "domains/sharing.py"
TRAINER = """
trainer = { command = ["echo", "{a}"], baseline = { a = 0 } }
reward.bounds = { a = [0, 1] }
"""

WATCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - began, peak, file=sys.stderr)
"""
"""A child's peak memory starts at its parent's, so the parent has to be a small process."""


class Done(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def command(words: list[str], *settings: str, **env: str) -> Done:
    sets = [word for setting in settings for word in ("--set", setting)]
    program = [sys.executable, "-c", WATCHER, sys.executable, "-m", "optreward", *words, *sets]
    done = subprocess.run(program, capture_output=True, env=os.environ | env)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    seconds, peak = map(float, done.stderr.split()[-2:])
    return Done(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), done.stdout)


def latencies() -> Rows:
    command(SEARCH, *TINY)
    seconds = median(command(["--help"]).seconds for _ in range(5))
    yield "`--help`", f"{seconds:.2f} s", "under 0.5 s"
    seconds = median(command(SEARCH, *TINY).seconds for _ in range(5))
    yield "a tiny search, once compiled", f"{seconds:.1f} s", "under 3 s"
    done = command(SEARCH, OPTREWARD_CACHE="empty")
    yield "`search hungry-thirsty`, compilation included", f"{done.seconds:.0f} s", "under 60 s"
    fitness = json.loads(done.output)["best"]["fitness"]["mean"]
    yield "its winner's fitness", f"{fitness:,.0f}", "at least 8,000"
    done = command(EXHAUSTIVE, OPTREWARD_CACHE="also empty")
    yield "the same, exhaustive", f"{done.seconds:.0f} s", "under 60 s"


def papers() -> Rows:
    for paper, limit in PAPERS.items():
        done = command(["reproduce", paper, "--workers", "2"], OPTREWARD_CACHE=paper)
        what = f"`reproduce {paper}`, compilation included"
        yield what, f"{done.seconds:.0f} s", f"at most {limit} s"


def growth() -> Rows:
    """Each command at a size and at ten times that. Time and memory should grow no faster."""
    hungry = "hungry-thirsty"
    cases = {
        "search": (["search", hungry], "lifetime.steps", 7500),
        "genetic": (["search", hungry, "--set=search.method=genetic"], "search.generations", 3),
        "evaluate": (["evaluate", hungry], "search.lifetimes", 2400),
        "program": (["search", hungry, *PROGRAM], "search.generations", 2),
        "trainer": (["search", "trainer.toml"], "search.total_lifetimes", 100),
        "simulator": (["evaluate", "cart-pole", "--lifetimes=4"], "lifetime.steps", 50_000),
        "evolve": (["evolve"], "evolution.steps", 10_000),
        "rules": (["evolve", f"--set=domain.rules={SHARING}"], "evolution.steps", 5000),
        "contest": (["contest", "--reward=meal=1", "--reward=birth=10"], "evolution.steps", 500),
    }
    Path("trainer.toml").write_text(TRAINER, encoding="utf-8")
    for words, key, size in cases.values():  # So that all is compiled.
        command(words, f"{key}={size}")

    def row(name: str, small: Done, large: Done) -> tuple[str, str, str]:
        both = (f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in (small, large))
        return name, " to ".join(both), "at most 10x"

    for name, (words, key, size) in cases.items():
        pair = (command([*words, "--out", f"{name}-{n}"], f"{key}={n * size}") for n in (1, 10))
        yield row(f"`{name}`, {key} from {size:,}", *pair)
    exports = (["export", f"--format={name}"] for name in ("alife", "newick"))
    for name, *flags in (["analyse"], *exports, ["replay"], ["report"]):
        pair = (command([name, f"evolve-{n}", *flags]) for n in (1, 10))
        yield row(f"`{' '.join([name, *flags])}` of the two `evolve` runs", *pair)


def large_grids() -> Rows:
    """Lifetimes of 100 steps, 12 a candidate."""
    command(SEARCH, *TINY)

    def grid(*sizes: int) -> Done:
        terms = ("hungry_thirsty", "hungry_quenched", "fed_thirsty", "fed_quenched")
        values = [
            f"reward.values.{term}={np.linspace(-1, 1, size).tolist()}"
            for term, size in zip(terms, sizes, strict=True)
        ]
        return command(EXHAUSTIVE, *values, "lifetime.steps=100", "search.lifetimes=12")

    small, large = grid(10, 10, 10, 100), grid(100, 10, 10, 100)
    yield "a million candidates: memory", f"{large.megabytes:.0f} MB", "under 1,000 MB"
    measured = f"{large.seconds / small.seconds:.1f}x ({large.seconds:.0f} s)"
    yield "a million candidates: time over 100,000", measured, "at most 10x"
