"""What an analysis will cost, from the size of its logs and the time that reading some takes."""

import time
from collections.abc import Sequence

from optreward.analysis.logs import Log, as_arrays
from optreward.analysis.scanner import MAX_THREADS
from optreward.analysis.tally import FACTS, TallySettings, tally
from optreward.core.guesses import NOTHING, Guess
from optreward.workflows.dry_run import REPORT, Cost, DryRun

READING = Guess(1, 0.4, 3)
"""These are times over that of reading, as measured in the benchmarks `lineages` and `dropping`."""
ANCESTRY = Guess(4, 1, 12)
A_DRAW = Guess(0.01, 0.002, 0.03)
TABLES = Guess.within(5, 20_000)  # bytes for each log


def of_an_analysis(
    logs: Sequence[Log], settings: TallySettings, draws: int, ancestry: bool, dry: DryRun
) -> Cost:
    rows = [log.lifetimes() for log in logs]
    passes = NOTHING
    for log, lifetimes in zip(logs, rows, strict=True):
        dropping = A_DRAW * draws if log.heredity else NOTHING
        passes += lifetimes * (READING + dropping + (ANCESTRY if ancestry else NOTHING))
    largest = max(zip(rows, logs, strict=True), key=lambda each: each[0].likely, default=None)
    return Cost(
        lifetimes=sum(rows, NOTHING),
        steps=NOTHING,
        core_seconds=passes * (_seconds_a_row(largest[1], settings, dry) if largest else 0),
        disk_bytes=REPORT + TABLES * len(logs),
        most_cores=MAX_THREADS,
        notes=(
            "An analysis simulates nothing, and its lifetimes are the rows of its logs. The time "
            "is from reading some of them.",
        ),
    )


def _seconds_a_row(log: Log, settings: TallySettings, dry: DryRun) -> float:
    took = 0.0
    rows = 0
    for piece in log.pieces([*FACTS, *settings.genes]):
        if not rows:
            tally(settings, as_arrays(piece()))  # It compiles.
        began = time.perf_counter()
        table = piece()
        tally(settings, as_arrays(table))
        took += time.perf_counter() - began
        rows += len(table)
        if took > dry.seconds / 4:
            break
    return took / max(rows, 1)
