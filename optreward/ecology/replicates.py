"""Long runs as chains of units. Each takes a world's snapshot, and returns the next with its logs.

The worker encodes the logs as Parquet, so the driver has only to write the bytes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Integers
from optreward.ecology import records, tables
from optreward.ecology.genes import Genes, GenomePool
from optreward.ecology.layout import AGENTS, CARNIVORES, Chronicle, Lives
from optreward.ecology.learners import EcologyLearner
from optreward.ecology.rules.compiled_rules import CompiledRules
from optreward.ecology.settings import Ecology, Evolution
from optreward.ecology.setup import SPECIES, Snapshot, WorldSetup, diverged, step_of, stock_of
from optreward.ecology.world import EcologyWorld, empty_chronicle, empty_log
from optreward.numerics import streams
from optreward.problems.interface import Reply

PURPOSE = "evolve"
LOG_ROWS = 1 << 15  # a row group
SAMPLES = 1 << 12
FRAME_BYTES = 4_000_000
UNIT_BYTES = 8_000_000  # A unit ends once it has encoded so many.

LINEAGES = ("lineage", "carnivore_lineage")  # the tables of the SPECIES


class Stretch(NamedTuple):
    """A unit: go on from `snapshot`, or from the start, towards step `until`."""

    strategy: str
    replicate: int
    snapshot: Snapshot | None
    until: int
    recorded: bool


@dataclass(frozen=True)
class Replicates:
    """The worlds of an `evolve` run. Its units are `Stretch`es."""

    seed: int
    ecology: Ecology
    evolution: Evolution
    learner: EcologyLearner
    pool: GenomePool | None
    rules: CompiledRules | None = None

    @cached_property
    def genes(self) -> Genes:
        return Genes.of(self.ecology, type(self.learner))

    @property
    def logged_genes(self) -> list[str]:
        if self.evolution.action_genes:
            return self.genes.names
        return self.genes.names_before_actions

    @property
    def logs(self) -> list[str]:
        """The tables that each recorded stretch has a part of."""
        logs = ["series"]
        if self.evolution.lineage:
            logs.append("lineage")
            if self.ecology.adaptive_carnivores:
                logs.append("carnivore_lineage")
        if self.evolution.frames:
            logs.append("frames")
        return logs

    @property
    def _logged_state(self) -> np.dtype[Any]:
        return self.rules.logged_state if self.rules else np.dtype([])

    def setup(self, strategy: str, replicate: int, purpose: str = PURPOSE) -> WorldSetup:
        (key,) = streams.keys(self.seed, purpose, [replicate]).tolist()
        return WorldSetup(
            ecology=self.ecology,
            strategy=strategy,
            learner=type(self.learner),
            learner_settings={name: value for name, (value,) in self.learner.choices().items()},
            key=key,
            pool=None if self.pool is None else self.pool.of(replicate),
            rules=self.rules,
        )

    def run(self, unit: Stretch, steps: int) -> Reply:
        """The reply's arrays are the bytes of Parquet files. It always has the next snapshot."""
        world = EcologyWorld(self.setup(unit.strategy, unit.replicate), unit.snapshot)
        first_step = world.step
        files = tables.ParquetFiles()
        if unit.recorded:
            world.logs = self._log_for(world, AGENTS), self._log_for(world, CARNIVORES)
            world.chronicle = self._chronicle_from(first_step)
        while steps > 0 and files.size < UNIT_BYTES and not world.has_ended(unit.until):
            steps = world.advance(unit.until, steps)
            if unit.recorded:
                for name, columns in self._drain(world):
                    files.add(name, tables.labelled(unit.strategy, unit.replicate, columns))
        continuation = unit._replace(snapshot=world.snapshot())
        return Reply(world.step - first_step, files.close(), continuation)

    def _log_for(self, world: EcologyWorld, kind: int) -> Lives:
        rows = 0
        if LINEAGES[kind] in self.logs:
            rows = LOG_ROWS + 2 * len(world.species[kind].slots)
        return empty_log(rows, len(self.logged_genes))

    def _chronicle_from(self, step: int) -> Chronicle:
        evolution = self.evolution
        height = self.ecology.height
        width = self.ecology.width
        frames_taken = 0
        if step > 0 and step >= evolution.frames_from:
            frames_taken = 1 + (step - evolution.frames_from) // evolution.frames_every
        room = 0
        if frames_taken < evolution.frames:
            room = 2 + FRAME_BYTES // (height * width)
        chronicle = empty_chronicle(
            samples=SAMPLES,
            genes=len(self.logged_genes),
            foods=len(self.ecology.all_foods),
            state_size=self._logged_state.itemsize,
            frames_shape=(room, height, width),
        )
        recording = chronicle.recording
        recording["series_every"] = evolution.series_every
        recording["frames_every"] = evolution.frames_every
        recording["next_frame"] = evolution.frames_from + frames_taken * evolution.frames_every
        recording["frames_end"] = evolution.frames_from + evolution.frames * evolution.frames_every
        return chronicle

    def _drain(self, world: EcologyWorld) -> Iterator[tuple[str, tables.Columns]]:
        """Empty the world's buffers, and give each table's new rows."""
        genes = self.logged_genes
        causes = tables.causes_in(self.ecology)
        for name, log in zip(LINEAGES, world.logs, strict=True):
            if name in self.logs:
                dead = slice(log.written[0])
                lives = log.rows[dead], log.genomes[dead], log.from_mate[dead]
                yield name, tables.lineage(*lives, genes, world.step, causes)
                log.written[0] = 0

        chronicle = world.chronicle
        recording = chronicle.recording
        taken = slice(recording["samples"])
        series = tables.series(chronicle.samples[taken], chronicle.means[taken], genes)
        yield "series", series | self._measures(chronicle.stocks[taken], chronicle.states[taken])
        recording["samples"] = 0

        if "frames" in self.logs:
            count = recording["frames"]
            every = recording["frames_every"]
            steps = range(recording["next_frame"] - count * every, recording["next_frame"], every)
            yield "frames", tables.frames(steps, chronicle.frames[:count])
        recording["frames"] = 0

    def _measures(self, stocks: Integers, states: NDArray[np.uint8]) -> tables.Columns:
        """`states[sample, byte]` may have more bytes than are logged."""
        logged = np.zeros(len(stocks), self._logged_state)
        if logged.itemsize:
            logged = states[:, : logged.itemsize].copy().view(logged.dtype)[:, 0]
        return tables.measures(self.ecology, stocks, logged)

    def ending(self, snapshot: Snapshot) -> dict[str, tables.Columns]:
        """The rows that hold only because a run ends here: the living, and a last sample."""
        ending = {"survivors": self._living(snapshot, "agent", self.genes.names)}
        for species, name in zip(SPECIES, LINEAGES, strict=True):
            if name in self.logs:
                ending[name] = self._living(snapshot, species, self.logged_genes)
        ending["series"] = self._last_sample(snapshot)
        return ending

    def _living(self, snapshot: Snapshot, species: str, genes: list[str]) -> tables.Columns:
        return tables.lineage(
            snapshot[f"{species} rows"],
            snapshot[f"{species} genomes"],
            snapshot[f"{species} from_mate"],
            genes,
            now=step_of(snapshot),
            causes=tables.causes_in(self.ecology),
        )

    def _last_sample(self, snapshot: Snapshot) -> tables.Columns:
        """The run's last sample, or no row if the kernel took it: when due, or at extinction."""
        step = step_of(snapshot)
        outcome = self.outcome(snapshot)
        is_taken = outcome["extinct"] or step % self.evolution.series_every == 0
        rows = 0 if is_taken else 1
        sample = np.array([records.record_of(records.SAMPLE, {**outcome, "step": step})])
        # A running sum adds in the kernel's order.
        means = snapshot["agent genomes"].cumsum(axis=0, dtype=float)[-1:] / outcome["agents"]
        states = snapshot.get("state", np.zeros(0, np.uint8))[None]
        stocks = stock_of(snapshot, len(self.ecology.all_foods))[None]
        series = tables.series(sample[:rows], means[:rows], self.logged_genes)
        return series | self._measures(stocks[:rows], states[:rows])

    @staticmethod
    def outcome(snapshot: Snapshot) -> dict[str, Any]:
        """How a replicate stands, as a summary holds it."""
        (tally,) = snapshot["tally"]
        (agents,) = snapshot["agent census"]
        (carnivores,) = snapshot["carnivore census"]
        return {
            "steps": int(tally["step"]),
            "extinct": not agents["alive"],
            "agents": int(agents["alive"]),
            "carnivores": int(carnivores["alive"]),
            "plants": int(tally["plants"]),
            "trees": int(tally["trees"]),
            "births": int(agents["births"]),
            "agent_steps": int(agents["steps"]),
            "full_steps": int(tally["full_steps"]),
            "agent_limit_steps": int(agents["limit_steps"]),
            "carnivore_limit_steps": int(carnivores["limit_steps"]),
            "diverged": diverged(snapshot),
        }
