"""`replay`: a page that plays an agent's lifetime, or one world of an `evolve` run.

Either depends only on its spec, so what the run did not keep is simulated again.
"""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.settings import listed, plain
from optreward.ecology.replicates import Replicates, Stretch
from optreward.execution.progress import Meter
from optreward.execution.scheduler import UNIT_STEPS
from optreward.kinds.capabilities import Evolves
from optreward.kinds.registry import resolve
from optreward.problems.interface import Reply
from optreward.reports import lifetime_replays
from optreward.reports.pages import renew_links
from optreward.reports.replays import page
from optreward.runs import StoredRun, upgrades
from optreward.runs.files import refuse_to_replace, write_whole, writing
from optreward.runs.records import has_worlds
from optreward.spec.reader import dotted
from optreward.spec.trust import StoredSpec
from optreward.workflows import watch
from optreward.workflows.one_candidate import CODE_KEYS

STEPS = 5000
MAX_FRAMES = 100_000
MAX_LIFE_FRAMES = 20_000
MAX_CELLS = 2_000_000_000  # in all the frames

_COUNTS = ["step", "agents", "carnivores", "plants", "births"]
_FEWER = "Use fewer --steps, or a larger --every."


def replay(
    run: StoredRun | str | Path,
    strategy: str | None = None,
    replicate: int | None = None,
    *,
    candidates: Any = None,
    lifetime: int | None = None,
    settings: Mapping[str, Any] | None = None,
    start: int | None = None,
    steps: int | None = None,
    every: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: bool = False,
) -> Path:
    """Write one HTML file that plays a lifetime or a world offline, and return its path.

    Args:
        strategy, replicate: for `evolve`, the world. By default the first strategy's
            longest-lasting.
        candidates: for a search or an evaluation, a name or a number, or a list of them. One is
            shown early beside late, and several side by side. By default the best.
        lifetime: its number. By default a typical one.
        settings: only `domain.name`, `domain.terms` or `domain.rules`, to name the run's code. That
            is needed for a class that no file holds, and for a run that is not your own.
        start, steps, every: the first step shown, the steps that follow, and the steps between
            frames. By default 500 steps of a lifetime; and of a world the frames that the run
            kept, or else the first 5,000 steps.
        out: the file. By default one in the run's folder, which is replaced.
        force: replace `out`.
    """
    run = run if isinstance(run, StoredRun) else StoredRun(run)
    for flag, value, least in (("start", start, 0), ("steps", steps, 1), ("every", every, 1)):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise InputError(f"--{flag} {quote(value)} must be a whole number, {least} or more.")
    changes = dotted(settings)
    if changes.keys() - CODE_KEYS:
        raise InputError(
            "replay shows the run as it was, so its settings may only name code, in domain.name, "
            "domain.terms or domain.rules."
        )
    target = _Target(run, out, force)
    span = _Span(start, steps, every)
    if has_worlds(run.record):
        if candidates is not None or lifetime is not None:
            raise InputError("An evolve run has worlds. Choose one by --strategy and --replicate.")
        return _world(target, strategy, replicate, span, changes, progress)
    if strategy is not None or replicate is not None:
        raise InputError(f"{run.folder} is not an evolve run. Use --candidate and --lifetime.")
    names = [] if candidates is None else listed(plain(candidates))
    return _lifetime(target, names, lifetime, changes, span)


class _Span(NamedTuple):
    """The steps that a user asked to see. None stands for the default."""

    start: int | None
    steps: int | None
    every: int | None


class _Target(NamedTuple):
    """Where the page of a run is to go."""

    run: StoredRun
    out: str | Path | None
    force: bool

    def path(self, *names: Any) -> Path:
        name = "-".join(map(str, ["replay", *names]))
        path = self.run.folder / f"{name}.html" if self.out is None else Path(self.out).expanduser()
        refuse_to_replace([path], self.force or self.out is None)
        return path

    def write(self, path: Path, text: str) -> Path:
        with writing(path):
            write_whole(path, text)
        renew_links(self.run.folder)
        return path.absolute()


def _lifetime(
    target: _Target,
    candidates: list[Any],
    lifetime: int | None,
    settings: Mapping[str, Any],
    span: _Span,
) -> Path:
    steps = int(span.steps or watch.STEPS)
    every = int(span.every or 1)
    refuse_past(MAX_LIFE_FRAMES, steps // every, "The frames", _FEWER)
    keys, lifetime = watch.chosen(target.run, candidates, lifetime)
    path = target.path(*keys, "lifetime", lifetime)
    panels = watch.panels(target.run, keys, int(lifetime), settings, span.start, steps, every)
    run = target.run
    text = lifetime_replays.page(run.folder, run.record, lifetime, panels, every, path)
    return target.write(path, text)


def _world(
    target: _Target,
    strategy: str | None,
    replicate: int | None,
    span: _Span,
    settings: Mapping[str, Any],
    progress: bool,
) -> Path:
    run = target.run
    evolution = run.record["spec"]["evolution"]
    domain = run.record["spec"]["domain"]
    world = max(run.worlds(strategy or evolution["strategies"][0], replicate), key=_steps)
    name = world["strategy"], world["replicate"]
    first = evolution["frames_from"]
    gap = evolution["frames_every"]
    kept = range(first, min(first + gap * evolution["frames"], _steps(world) + 1), gap)
    shown = _shown(world, kept, span)
    refuse_past(MAX_FRAMES, len(shown) - 1, "The frames", _FEWER)
    refuse_past(MAX_CELLS, len(shown) * domain["width"] * domain["height"], "Their cells", _FEWER)
    path = target.path(*name)

    with Meter(run.record["title"], shown[-1] or 1, progress) as meter:
        if all(step in kept for step in shown):
            frames: Iterable[pa.Table] = run.parts("frames", *name)
        else:
            frames = _simulated(run, _worlds_again(run, shown, settings), name, shown, meter)
        text = page(run, world, shown, frames, path)
    return target.write(path, text)


def _steps(world: dict[str, Any]) -> int:
    return int(world["steps"])


def _shown(world: dict[str, Any], kept: range, span: _Span) -> range:
    """The steps of a world's frames. By default they are those that its run `kept`."""
    if kept and span == _Span(None, None, None):
        return kept
    start = span.start or 0
    steps = span.steps or STEPS
    every = span.every or 1
    end = _steps(world)
    if start > end:
        raise InputError(
            f"--start {start:,} is past the limit: {world['strategy']} {world['replicate']} "
            f"ended at step {end:,}."
        )
    return range(start, min(start + steps, end) + 1, min(every, end + 1))


def _worlds_again(run: StoredRun, shown: range, settings: Mapping[str, Any]) -> Replicates:
    """The run's own worlds, set to record only these frames."""
    experiment = resolve(StoredSpec(run), settings)
    assert isinstance(experiment, Evolves)
    then = run.record["identity"]
    changed = [key for key, value in experiment.identity().items() if value != then.get(key, value)]
    if not upgrades.has_same_worlds(then):
        changed.append(upgrades.KEY)
    if changed:
        raise InputError(
            f"{run.folder} did not keep these frames, and its {changed[0]} has changed since, so "
            "they cannot be simulated again. Evolve again, and replay that run."
        )
    frames = {"frames": len(shown), "frames_from": shown.start, "frames_every": shown.step}
    return experiment.worlds(**frames, lineage=False)


def _simulated(
    run: StoredRun, replicates: Replicates, world: tuple[str, int], shown: range, meter: Meter
) -> Iterator[pa.Table]:
    meter.begin("simulating again")
    until = max(shown[-1], 1)
    stretch = Stretch(*world, None, until, True)
    step = 0
    stored = pa.concat_tables(part.select(_COUNTS) for part in run.parts("series", *world))
    while step < until:
        reply = replicates.run(stretch, UNIT_STEPS)
        stretch = reply.continuation
        step += reply.steps
        meter.advance(reply.steps)
        if not _agree(_table(reply, "series").select(_COUNTS), stored):
            raise InputError(
                f"{run.folder} did not keep these frames, and its world now goes another way than "
                "under the release and the rules that made it. Evolve again, and replay that run."
            )
        yield _table(reply, "frames")


def _table(reply: Reply, name: str) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader((reply.arrays or {})[name])).read()


def _agree(series: pa.Table, stored: pa.Table) -> bool:
    """Whether two series have the same counts, at the steps that both have."""
    both = series.to_pandas().merge(stored.to_pandas(), on="step", suffixes=("", "_stored"))
    return all((both[name] == both[f"{name}_stored"]).all() for name in _COUNTS[1:])
