"""`evolve`: worlds in which agents inherit a reward, learn from it, and breed or die."""

import itertools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from optreward.analysis.survival import by_strategy
from optreward.api.driver import unit_steps
from optreward.api.ecology_study import identity_of, warn_of_idle_settings
from optreward.api.founders import pool_of
from optreward.api.running import Options, finish, running
from optreward.api.sources import Source
from optreward.api.spec import EcologySpec, resolve
from optreward.core.errors import InputError, quote
from optreward.ecology import tables
from optreward.ecology.layout import EVENT_REWARDS
from optreward.ecology.replicates import Replicates, Stretch
from optreward.ecology.settings import STRATEGIES
from optreward.ecology.setup import SPECIES, Snapshot
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.reports.wording import count
from optreward.runs import Run
from optreward.runs.stretches import Stretches

UNITS = 4  # A stretch takes as long as so many of a search's units, since each makes files.
SHOWN_WORLDS = 4
SHOWN_EXTINCTIONS = 40  # on lines of their own; later ones are counted


def evolve(
    spec: Source = "ecology",
    *,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Run:
    """Run each of `evolution.strategies` in `evolution.replicates` worlds.

    The same `out` resumes, also with other `evolution.steps` or `evolution.replicates`.
    The arguments are as for `search`.
    """
    options, resolved = Options(out, workers, ray, progress), resolve(spec, settings)
    if not isinstance(resolved, EcologySpec):
        raise InputError(
            f"evolve runs the ecology, but domain.name is {quote(resolved.domain.name)}. Use the "
            "preset 'ecology', or search this domain with search.method = 'genetic'."
        )
    for key, values in resolved.learner.choices().items():
        if len(values) > 1:
            raise InputError(
                f"learner.{key} = {quote(values)} is a list, which only search and evaluate take. "
                "Give evolve one value."
            )
    _warn(resolved)
    evolution, pool = resolved.evolution, pool_of(resolved)
    replicates = Replicates(resolved.top.seed, resolved.domain, evolution, resolved.learner, pool)
    planned = len(evolution.strategies) * evolution.replicates * evolution.steps
    record: dict[str, Any] = {
        "identity": identity_of(resolved, pool),
        "genes": replicates.logged_genes,
    }
    record["tables"] = [*replicates.logs, "survivors"]
    with running("evolve", resolved, record, planned, options) as (folder, executor, meter):
        meter.begin("evolving")
        rows = _Chains(replicates, folder.path, executor, meter).run()
        table = pd.DataFrame(rows)
        folder.write_table("replicates", {str(name): column for name, column in table.items()})
        return finish(folder, {"replicates": rows, "strategies": by_strategy(table)})


def _warn(spec: EcologySpec) -> None:
    warn_of_idle_settings(spec)
    warn, ecology, evolution = logging.getLogger(__name__).warning, spec.domain, spec.evolution
    events = any(getattr(ecology, key) for key in EVENT_REWARDS)
    if not (events or ecology.evaluation):
        warn("domain.evaluation is false and no event is rewarded, so agents are paid nothing.")
    if events and not any(STRATEGIES[name].learns for name in evolution.strategies):
        warn("Agents do not learn under these strategies, so event rewards have no effect.")
    if evolution.frames and evolution.frames_from > evolution.steps:
        warn("evolution.frames_from is past evolution.steps, so no frame will be kept.")


class _Chains:
    """Keeps as many replicates going as the executor has room for, each a stretch at a time."""

    def __init__(self, replicates: Replicates, run: Path, executor: Executor, meter: Meter) -> None:
        self.replicates, self.folder, self.executor, self.meter = replicates, run, executor, meter
        self.steps = replicates.evolution.steps
        self.going: dict[tuple[str, int], str] = {}
        self.ended: dict[tuple[str, int], dict[str, Any]] = {}
        self.extinctions = 0

    def run(self) -> list[dict[str, Any]]:
        """Each replicate's outcome."""
        evolution = self.replicates.evolution
        worlds = list(itertools.product(evolution.strategies, range(evolution.replicates)))
        for world in worlds:
            while len(self.going) >= self.executor.room:
                self._collect()
            files = Stretches(self.folder, *world, self.replicates.logs)
            snapshot = files.latest(self.steps)
            self._go_on(world, files, snapshot, recalled=True)
        while self.going:
            self._collect()
        return [{"strategy": s, "replicate": r, **self.ended[s, r]} for s, r in worlds]

    def _collect(self) -> None:
        for files, reply in self.executor.collect(timeout=0.25):
            strategy, replicate, snapshot, _, _ = reply.continuation
            files.add(self.replicates.outcome(snapshot)["steps"], reply.arrays or {}, snapshot)
            self._go_on((strategy, replicate), files, snapshot)
            self._advance(simulated=reply.steps)

    def _advance(self, simulated: int = 0, skipped: int = 0) -> None:
        shown = itertools.islice(self.going.values(), SHOWN_WORLDS)
        self.meter.detail([f"{len(self.ended):,} ended, {self.extinctions:,} extinct", *shown])
        self.meter.advance(simulated, skipped)

    def _go_on(
        self,
        world: tuple[str, int],
        files: Stretches,
        snapshot: Snapshot | None,
        recalled: bool = False,
    ) -> None:
        name, step = "{} {}".format(*world), 0
        self.going[world] = f"{name}: starting"
        if snapshot:
            now = self.replicates.outcome(snapshot)
            step = now["steps"]
            self.meter.done += step * recalled
            if now["extinct"] or step == self.steps:
                self._end(world, files, snapshot, recalled)
                return
            alive = (count(now[f"{species}s"], species) for species in SPECIES)
            self.going[world] = f"{name}: step {step:,}, {', '.join(alive)}"
        recorded = step >= files.logged
        until = self.steps if recorded else min(self.steps, files.logged)
        stretch, allowance = Stretch(*world, snapshot, until, recorded), unit_steps(self.executor)
        self.executor.submit(self.replicates, stretch, UNITS * allowance, files)

    def _end(
        self, world: tuple[str, int], files: Stretches, snapshot: Snapshot, recalled: bool
    ) -> None:
        for table, columns in self.replicates.ending(snapshot).items():
            files.end(table, tables.labelled(*world, columns))
        del self.going[world]
        self.ended[world] = now = self.replicates.outcome(snapshot)
        self.extinctions += now["extinct"]
        self._advance(skipped=self.steps - now["steps"])
        if now["extinct"] and not recalled and self.extinctions <= SHOWN_EXTINCTIONS:
            self.meter.say(f"{world[0]} {world[1]} died out at step {now['steps']:,}.")
