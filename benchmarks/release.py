"""This code beside release 0.1.0, which is taken from git. Each runs in a process of its own."""

import io
import json
import os
import subprocess
import sys
import tarfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.ecology import USUAL
from benchmarks.kernels import ROOT, many
from benchmarks.measuring import Rows

COMMIT = "78b20d0"
ROUNDS = 7

_SERVE = """
import json, shutil, sys, time
import optreward

for line in sys.stdin:
    command, arguments, options = json.loads(line)
    began = time.process_time()
    run = getattr(optreward, command)(*arguments, **options, out="run", workers=1)
    seconds = time.process_time() - began
    found = run.replicates["agent_steps"] if command == "evolve" else run.candidates["mean"]
    shutil.rmtree("run")
    print(json.dumps([seconds, found.tolist()]), flush=True)
"""


def _ask(process: Any, job: Any) -> Any:
    print(json.dumps(job), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def speeds() -> Rows:
    """In CPU time: the median over rounds taken in turns, after one that compiles."""
    archive = subprocess.check_output(["git", "archive", COMMIT, "optreward"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall("release", filter="data")
    jobs: dict[str, tuple[Any, str]] = {
        f"{preset}, {count:,} candidates": (
            ("evaluate", [preset, many(count, terms).tolist()], {"lifetimes": 48}),
            "at least 1.25x; aim 1.6x",
        )
        for preset, count, terms in (("hungry-thirsty", 1024, 4), ("boxes-step", 8192, 5))
    }
    for learner in ("q-learning", "reinforce"):
        settings = {**USUAL, "learner.name": learner}
        jobs[f"the ecology, {learner}"] = ("evolve", [], {"settings": settings}), "at least 1.15x"
    with ExitStack() as stack:
        both = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-c", _SERVE],
                    env=os.environ | {"PYTHONPATH": str(source)},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for source in (ROOT, Path("release").resolve())
        ]
        for name, (job, target) in jobs.items():
            _, *rounds = ([_ask(process, job) for process in both] for _ in range(1 + ROUNDS))
            ratio = median(before[0] / now[0] for now, before in rounds)
            same = all(now[1] == before[1] for now, before in rounds)
            yield name, f"{ratio:.2f}x, with {'the same' if same else 'OTHER'} results", target
