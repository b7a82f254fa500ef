"""`replay`: one world of an `evolve` run, as a page that plays it.

A world depends only on its spec, so frames that the run did not keep are simulated again.
"""

from collections.abc import Iterable, Iterator
from numbers import Integral
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from optreward.core.errors import InputError, quote, refuse_past
from optreward.ecology.replicates import Replicates, Stretch
from optreward.execution.progress import Meter
from optreward.execution.scheduler import UNIT_STEPS
from optreward.kinds.capabilities import Evolves
from optreward.kinds.registry import resolve
from optreward.reports.replays import page
from optreward.runs import Run, upgrades
from optreward.runs.files import refuse_to_replace, write_whole, writing
from optreward.runs.run import has_worlds
from optreward.spec.places import refound

STEPS = 5000
MAX_FRAMES = 100_000
MAX_CELLS = 2_000_000_000  # in all the frames


def replay(
    run: Run | str | Path,
    strategy: str | None = None,
    replicate: int | None = None,
    *,
    start: int | None = None,
    steps: int | None = None,
    every: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: bool = False,
) -> Path:
    """Write one HTML file that plays a world offline, and return its path.

    Args:
        strategy, replicate: the world. By default the first strategy's longest-lasting.
        start, steps, every: the first step shown, the steps that follow, and the steps between
            frames. By default the frames that the run kept, or else the first 5,000 steps.
        out: the file. By default one in the run's folder, which is replaced.
        force: replace `out`.
    """
    run = run if isinstance(run, Run) else Run(run)
    if not has_worlds(run.record):
        raise InputError(f"{run.folder} is not an evolve run, so it has no world to replay.")
    evolution, domain = (run.record["spec"][key] for key in ("evolution", "domain"))
    world = max(run.worlds(strategy or evolution["strategies"][0], replicate), key=_steps)
    name = world["strategy"], world["replicate"]
    first, gap = evolution["frames_from"], evolution["frames_every"]
    kept = range(first, min(first + gap * evolution["frames"], _steps(world) + 1), gap)
    shown = _shown(world, kept, start, steps, every)
    mend = "Use fewer --steps, or a larger --every."
    refuse_past(MAX_FRAMES, len(shown) - 1, "The frames", mend)
    refuse_past(MAX_CELLS, len(shown) * domain["width"] * domain["height"], "Their cells", mend)
    path = run.folder / "replay-{}-{}.html".format(*name) if out is None else Path(out).expanduser()
    refuse_to_replace([path], force or out is None)

    with Meter(run.record["title"], shown[-1] or 1, progress) as meter:
        if all(step in kept for step in shown):
            frames: Iterable[pa.Table] = run.parts("frames", *name)
        else:
            frames = _simulated(_again(run, shown), name, shown, meter)
        text = page(run, world, shown, frames)
    with writing(path):
        write_whole(path, text)
    return path.absolute()


def _steps(world: dict[str, Any]) -> int:
    return int(world["steps"])


def _shown(world: dict[str, Any], kept: range, *asked: int | None) -> range:
    for flag, value, least in zip(("start", "steps", "every"), asked, (0, 1, 1), strict=True):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise InputError(f"--{flag} {quote(value)} must be a whole number, {least} or more.")
    if kept and set(asked) == {None}:
        return kept
    start, steps, every = asked[0] or 0, asked[1] or STEPS, asked[2] or 1
    if start > (end := _steps(world)):
        raise InputError(
            f"--start {start:,} is past the limit: {world['strategy']} {world['replicate']} "
            f"ended at step {end:,}."
        )
    return range(start, min(start + steps, end) + 1, min(every, end + 1))


def _again(run: Run, shown: range) -> Replicates:
    """The run's own worlds, set to record only these frames."""
    experiment = resolve(refound(run.record["spec"], run.folder))
    assert isinstance(experiment, Evolves)
    for key, value in {**experiment.identity(), upgrades.KEY: upgrades.RESULTS}.items():
        if value != run.record["identity"].get(key, None if key == upgrades.KEY else value):
            raise InputError(
                f"{run.folder} did not keep these frames, and its {key} has changed since, so "
                "they cannot be simulated again. Evolve again, and replay that run."
            )
    frames = {"frames": len(shown), "frames_from": shown.start, "frames_every": shown.step}
    return experiment.worlds(**frames, lineage=False)


def _simulated(
    replicates: Replicates, world: tuple[str, int], shown: range, meter: Meter
) -> Iterator[pa.Table]:
    meter.begin("simulating again")
    stretch, step, until = Stretch(*world, None, max(shown[-1], 1), True), 0, max(shown[-1], 1)
    while step < until:
        reply = replicates.run(stretch, UNIT_STEPS)
        stretch, step = reply.continuation, step + reply.steps
        meter.advance(reply.steps)
        yield pq.ParquetFile(pa.BufferReader((reply.arrays or {})["frames"])).read()
