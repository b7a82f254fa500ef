"""Running worlds a stretch at a time, and storing each stretch."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from optreward.ecology import tables
from optreward.ecology.replicates import Replicates, Stretch
from optreward.ecology.setup import SPECIES, Snapshot
from optreward.execution.dispatcher import Dispatcher, Work
from optreward.execution.interface import Executor
from optreward.execution.progress import Meter
from optreward.execution.scheduler import unit_steps
from optreward.problems.interface import Reply
from optreward.reports.wording import count
from optreward.runs.records import holder_of
from optreward.runs.status import with_state
from optreward.runs.stretches import Stretches

UNITS = 4  # A stretch takes as long as so many of a search's units, since each makes files.
SHOWN_WORLDS = 4
SHOWN_EXTINCTIONS = 40  # on lines of their own; later ones are counted


class _Replicate(NamedTuple):
    strategy: str
    number: int

    def __str__(self) -> str:
        return f"{self.strategy} {self.number}"


class EvolvingWorlds:
    """Keeps as many replicates going as the executor has room for, each a stretch at a time."""

    def __init__(self, replicates: Replicates, run: Path, executor: Executor, meter: Meter) -> None:
        self.replicates = replicates
        self.folder = run
        self.executor = executor
        self.meter = meter
        self.steps = replicates.evolution.steps
        self.going: dict[_Replicate, str] = {}
        """The line of progress of each."""
        self.outcomes: dict[_Replicate, dict[str, Any]] = {}
        self.latest: dict[_Replicate, dict[str, Any]] = {}
        """How each world that has begun stands."""
        self.extinctions = 0
        self.announced = 0 if holder_of(run) else SHOWN_EXTINCTIONS
        """A sweep or a paper has many runs, whose status lines count their extinctions."""

    def run(self) -> list[dict[str, Any]]:
        """Each replicate's outcome."""
        evolution = self.replicates.evolution
        worlds = [
            _Replicate(strategy, number)
            for strategy in evolution.strategies
            for number in range(evolution.replicates)
        ]
        Dispatcher(self.executor, self._show_progress).run(self._first_stretches(worlds))
        return [
            {"strategy": world.strategy, "replicate": world.number, **self.outcomes[world]}
            for world in worlds
        ]

    def so_far(self) -> dict[str, Any]:
        """For the run's status."""
        worlds = [
            {"strategy": world.strategy, "replicate": world.number}
            | with_state(outcome, has_ended=world in self.outcomes)
            for world, outcome in sorted(self.latest.items())
        ]
        return {"worlds": worlds}

    def _first_stretches(self, worlds: list[_Replicate]) -> Iterator[Work]:
        """Each world goes on from where an earlier attempt left it."""
        for world in worlds:
            files = Stretches(self.folder, world.strategy, world.number, self.replicates.logs)
            snapshot = files.latest(self.steps)
            if snapshot:
                self.meter.advance(skipped=self.replicates.outcome(snapshot)["steps"])
            if work := self._next_stretch(world, files, snapshot):
                yield work

    def _on_reply(self, world: _Replicate, files: Stretches, reply: Reply) -> Work | None:
        snapshot = reply.continuation.snapshot
        outcome = self.replicates.outcome(snapshot)
        files.add(outcome["steps"], reply.arrays or {}, snapshot)
        following = self._next_stretch(world, files, snapshot)
        self._show_progress(simulated=reply.steps)
        if outcome["extinct"] and self.extinctions <= self.announced:
            self.meter.say(f"{world} died out at step {outcome['steps']:,}.")
        return following

    def _next_stretch(
        self, world: _Replicate, files: Stretches, snapshot: Snapshot | None
    ) -> Work | None:
        """None once the world has ended."""
        step = 0
        self.going[world] = f"{world}: starting"
        if snapshot:
            outcome = self.replicates.outcome(snapshot)
            self.latest[world] = outcome
            step = outcome["steps"]
            if outcome["extinct"] or step == self.steps:
                self._end(world, files, snapshot)
                return None
            alive = (count(outcome[f"{species}s"], species) for species in SPECIES)
            self.going[world] = f"{world}: step {step:,}, {', '.join(alive)}"
        recorded = step >= files.logged
        until = self.steps if recorded else min(self.steps, files.logged)
        return Work(
            runner=self.replicates,
            unit=Stretch(world.strategy, world.number, snapshot, until, recorded),
            steps=UNITS * unit_steps(self.executor),
            on_reply=functools.partial(self._on_reply, world, files),
        )

    def _end(self, world: _Replicate, files: Stretches, snapshot: Snapshot) -> None:
        for table, columns in self.replicates.ending(snapshot).items():
            files.end(table, tables.labelled(world.strategy, world.number, columns))
        del self.going[world]
        outcome = self.replicates.outcome(snapshot)
        self.outcomes[world] = outcome
        if outcome["extinct"]:
            self.extinctions += 1
        self._show_progress(skipped=self.steps - outcome["steps"])

    def _show_progress(self, simulated: int = 0, skipped: int = 0) -> None:
        shown = itertools.islice(self.going.values(), SHOWN_WORLDS)
        self.meter.detail([f"{len(self.outcomes):,} ended, {self.extinctions:,} extinct", *shown])
        self.meter.advance(simulated, skipped)
