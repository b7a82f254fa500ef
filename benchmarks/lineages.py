"""Rows a second through `analyse`, beside merely reading them; and its peak memory."""

import json
import math
import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

import optreward
from benchmarks.commands import command
from benchmarks.measuring import Rows, rate
from optreward.analysis.tally import FACTS

ROUNDS = 5
WORLDS = {"learner.name": "reinforce", "evolution.replicates": 3, "evolution.steps": 1_000_000}
PUBLISHED = 161_000_000  # lifetimes in PredPreyGrass's study


def analysed(path: Path) -> int:
    return int(optreward.analyse(path, draws=0, workers=1).summary["lifetimes"])


def read_parquet(run: Path, genes: list[str]) -> int:
    columns = [*(name for name in FACTS if name != "censored"), *genes]
    paths = run.glob("lineage/*/*.parquet")
    return sum(len(pq.ParquetFile(path).read(columns, use_threads=False)) for path in paths)


def read_csv(path: Path) -> int:
    return sum(map(len, pyarrow.csv.open_csv(path, pyarrow.csv.ReadOptions(use_threads=False))))


def beside(ours: Callable[[], int], reading: Callable[[], int]) -> str:
    """In CPU time: the fastest round of each, taken in turns."""
    rates = [[rate(work, time.process_time) for work in (ours, reading)] for _ in range(ROUNDS)]
    analysis, alone = (max(each) / 1e6 for each in zip(*rates, strict=True))
    return f"{analysis:.3g}M rows/s, {analysis / alone:.2f} of the {alone:.3g}M of reading alone"


def memory(source: Path, lifetimes: int, *flags: str) -> str:
    """Of analysing a tenth of the published size and all of it, as hard links to the source."""
    found: list[str] = []
    for size in (PUBLISHED / 10, PUBLISHED):
        (many := Path("many")).mkdir()
        for copy in range(math.ceil(size / lifetimes) if found else round(size / lifetimes) or 1):
            shutil.copytree(source, many / str(copy), copy_function=os.link)
        done = command(["analyse", str(many), "--json", "--workers", "2", "--draws=0", *flags])
        rows = json.loads(done.output)["lifetimes"]
        found.append(f"{rows / 1e6:.0f}M rows: {done.megabytes:.0f} MB, {done.seconds:.0f} s")
        shutil.rmtree(many)
    return "; ".join(found)


def speeds() -> Rows:
    run = optreward.evolve(settings=WORLDS, out="evolved")
    (log,) = optreward.export(run, "predpreygrass", replicate=0, out="exported")
    parquet = partial(read_parquet, run.folder, [*optreward.Lineage(run).channels, "bias"])
    measured = beside(partial(analysed, run.folder), parquet)
    yield "`analyse`, Parquet, a core", measured, "10M rows/s, or 0.5 of reading"
    measured = beside(partial(analysed, log), partial(read_csv, log))
    yield "`analyse`, CSV, a core", measured, "0.5 of reading"
    flat, lifetimes = "under 1,000 MB, for both alike", analysed(run.folder)
    yield "Parquet on two cores", memory(run.folder, lifetimes), flat
    yield "the same with `--ancestry`", memory(run.folder, lifetimes, "--ancestry"), flat
    yield "CSV on two cores", memory(log.parent, read_csv(log)), flat
