"""What the diagnosis adds to the default `evaluate`."""

import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from unittest.mock import patch

import optreward
from benchmarks.measuring import Rows
from optreward.workflows import diagnose

ROUNDS = 21
LIMITED = """
import runpy, sys
from optreward.workflows import diagnose
diagnose.MAX_DIAGNOSED = int(sys.argv.pop(1))
runpy.run_module("optreward", run_name="__main__")
"""


def _command(spec: str, most_diagnosed: int) -> None:
    words = [sys.executable, "-c", LIMITED, str(most_diagnosed), "evaluate", spec]
    subprocess.run(words, check=True, capture_output=True)


def _call(spec: str, most_diagnosed: int) -> None:
    with patch.object(diagnose, "MAX_DIAGNOSED", most_diagnosed):
        run = optreward.evaluate(spec)
    assert bool(run.summary["candidates"][0]["diagnosis"]) == bool(most_diagnosed)


def _seconds(work: Callable[[str, int], None], spec: str, most_diagnosed: int) -> float:
    began = time.perf_counter()
    work(spec, most_diagnosed)
    return time.perf_counter() - began


def overhead() -> Rows:
    """Runs with and without it take turns. A first round, which may compile, is left out."""
    for way, work in {"as a command": _command, "as a repeated call": _call}.items():
        for spec in ("hungry-thirsty", "boxes-step"):
            _, *rounds = (
                (_seconds(work, spec, diagnose.MAX_DIAGNOSED), _seconds(work, spec, 0))
                for _ in range(1 + ROUNDS)
            )
            added = median(diagnosed / plain for diagnosed, plain in rounds) - 1
            measured = f"{added:+.0%} of {median(plain for _, plain in rounds):.2f} s"
            yield f"the diagnosis in `evaluate {spec}`, {way}", measured, "at most 10%"
