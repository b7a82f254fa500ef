"""Running worlds a stretch at a time, and storing each stretch."""

import itertools
from pathlib import Path
from typing import Any

from optreward.ecology import tables
from optreward.ecology.replicates import Replicates, Stretch
from optreward.ecology.setup import SPECIES, Snapshot
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.execution.scheduler import unit_steps
from optreward.reports.wording import count
from optreward.runs.run import holder_of
from optreward.runs.stretches import Stretches

UNITS = 4  # A stretch takes as long as so many of a search's units, since each makes files.
SHOWN_WORLDS = 4
SHOWN_EXTINCTIONS = 40  # on lines of their own; later ones are counted


class Worlds:
    """Keeps as many replicates going as the executor has room for, each a stretch at a time."""

    def __init__(self, replicates: Replicates, run: Path, executor: Executor, meter: Meter) -> None:
        self.replicates, self.folder, self.executor, self.meter = replicates, run, executor, meter
        self.steps = replicates.evolution.steps
        self.going: dict[tuple[str, int], str] = {}
        self.ended: dict[tuple[str, int], dict[str, Any]] = {}
        self.extinctions = 0
        self.announced = 0 if holder_of(run) else SHOWN_EXTINCTIONS
        """A sweep or a paper has many runs, whose status lines count their extinctions."""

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
            if recalled:
                self.meter.advance(skipped=step)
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
        if now["extinct"] and not recalled and self.extinctions <= self.announced:
            self.meter.say(f"{world[0]} {world[1]} died out at step {now['steps']:,}.")
