"""Long runs as chains of units. Each takes a world's snapshot, and returns the next with its logs.

The worker encodes the logs as Parquet, so the driver has only to write the bytes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from optreward.core.arrays import Arrays
from optreward.ecology import layout, tables
from optreward.ecology.genes import Genes, Pool
from optreward.ecology.learners import Learner
from optreward.ecology.rules.compiled_rules import CompiledRules
from optreward.ecology.settings import Ecology, Evolution
from optreward.ecology.setup import Setup, Snapshot, diverged, step_of, stock_of
from optreward.ecology.world import World, empty_chronicle, empty_log
from optreward.numerics import streams
from optreward.problems.interface import Reply

PURPOSE = "evolve"
LOG_ROWS = 1 << 15  # a row group
SAMPLES = 1 << 12
FRAME_BYTES = 4_000_000
UNIT_BYTES = 8_000_000  # A unit ends once it has encoded so many.

LINEAGES = {"agent": "lineage", "carnivore": "carnivore_lineage"}


class Stretch(NamedTuple):
    """A unit: go on from `snapshot`, or from the start, towards step `until`."""

    strategy: str
    replicate: int
    snapshot: Snapshot | None
    until: int
    recorded: bool


@dataclass(frozen=True)
class Replicates:
    seed: int
    ecology: Ecology
    evolution: Evolution
    learner: Learner
    pool: Pool | None
    program: CompiledRules | None = None

    @cached_property
    def genes(self) -> Genes:
        return Genes.of(self.ecology, type(self.learner))

    @property
    def logged_genes(self) -> list[str]:
        return self.genes.names[
            : None if self.evolution.action_genes else self.genes.before_actions
        ]

    @property
    def logs(self) -> list[str]:
        """The tables that each recorded stretch has a part of."""
        lineages = list(LINEAGES.values())[: 1 + self.ecology.adaptive_carnivores]
        return ["series", *lineages * self.evolution.lineage, *["frames"][: self.evolution.frames]]

    @property
    def _logged_state(self) -> np.dtype[Any]:
        return self.program.logged_state if self.program else np.dtype([])

    def _measures(self, stocks: Any, states: Any) -> tables.Columns:
        """`states[sample, byte]` may have more bytes than are logged."""
        logged = np.zeros(len(stocks), self._logged_state)
        if logged.itemsize:
            logged = states[:, : logged.itemsize].copy().view(logged.dtype)[:, 0]
        return tables.measures(self.ecology, stocks, logged)

    def setup(self, strategy: str, replicate: int, purpose: str = PURPOSE) -> Setup:
        (key,) = streams.keys(self.seed, purpose, [replicate]).tolist()
        settings = {name: value for name, (value,) in self.learner.choices().items()}
        genomes = None if self.pool is None else self.pool.of(replicate)
        return Setup(
            self.ecology, strategy, type(self.learner), settings, key, genomes, self.program
        )

    def run(self, unit: Stretch, steps: int) -> Reply:
        """The reply's arrays are the bytes of Parquet files. It always has the next snapshot."""
        world = World(self.setup(unit.strategy, unit.replicate), unit.snapshot)
        first, files = world.step, _Files()
        if unit.recorded:
            self._give_room(world)
        while steps > 0 and files.size < UNIT_BYTES and not world.has_ended(unit.until):
            steps = world.advance(unit.until, steps)
            if unit.recorded:
                for name, columns in self._drain(world):
                    files.add(name, tables.labelled(unit.strategy, unit.replicate, columns))
        return Reply(world.step - first, files.close(), unit._replace(snapshot=world.snapshot()))

    def _give_room(self, world: World) -> None:
        evolution, genes = self.evolution, len(self.logged_genes)
        agents, carnivores = (
            empty_log((LOG_ROWS + 2 * len(species.slots)) * (name in self.logs), genes)
            for name, species in zip(LINEAGES.values(), world.both, strict=True)
        )
        world.logs = agents, carnivores
        every, start = evolution.frames_every, evolution.frames_from
        passed = max(0, (world.step - start) // every + 1) if world.step else 0
        height, width = self.ecology.height, self.ecology.width
        room = 2 + FRAME_BYTES // (height * width) if passed < evolution.frames else 0
        world.chronicle = empty_chronicle(
            SAMPLES,
            genes,
            len(self.ecology.all_foods),
            self._logged_state.itemsize,
            (room, height, width),
        )
        recording = world.chronicle.recording
        recording["series_every"], recording["frames_every"] = evolution.series_every, every
        recording["next_frame"] = start + passed * every
        recording["frames_end"] = start + evolution.frames * every

    def _drain(self, world: World) -> Iterator[tuple[str, tables.Columns]]:
        """Empty the world's buffers."""
        genes, (recording, samples, means, stocks, states, grounds) = (
            self.logged_genes,
            world.chronicle,
        )
        for name, log in zip(LINEAGES.values(), world.logs, strict=True):
            if name in self.logs:
                dead = slice(log.written[0])
                lives = log.rows[dead], log.genomes[dead], log.from_mate[dead]
                yield (
                    name,
                    tables.lineage(*lives, genes, world.step, tables.causes_in(self.ecology)),
                )
                log.written[0] = 0
        taken = recording["samples"]
        series = tables.series(samples[:taken], means[:taken], genes)
        yield "series", series | self._measures(stocks[:taken], states[:taken])
        if "frames" in self.logs:
            taken, every, end = recording[["frames", "frames_every", "next_frame"]]
            yield "frames", tables.frames(range(end - taken * every, end, every), grounds[:taken])
        recording["samples"] = recording["frames"] = 0

    def ending(self, snapshot: Snapshot) -> dict[str, tables.Columns]:
        """The rows that hold only because a run ends here: the living, and a last sample."""

        def living(species: str, genes: list[str]) -> tables.Columns:
            rows, genomes, from_mate = (
                snapshot[f"{species} {key}"] for key in ("rows", "genomes", "from_mate")
            )
            return tables.lineage(
                rows, genomes, from_mate, genes, step, tables.causes_in(self.ecology)
            )

        step, genes, outcome = step_of(snapshot), self.logged_genes, self.outcome(snapshot)
        ending = {"survivors": living("agent", self.genes.names)}
        ending |= {name: living(s, genes) for s, name in LINEAGES.items() if name in self.logs}
        counts = {**outcome, "step": step}
        sample = np.array([tuple(map(counts.get, layout.SAMPLE.names or ()))], layout.SAMPLE)
        means = snapshot["agent genomes"].cumsum(axis=0, dtype=float)[-1:] / outcome["agents"]
        rows = len(means) if step % self.evolution.series_every else 0  # else the kernel took it
        ending["series"] = tables.series(sample[:rows], means[:rows], genes)
        states = snapshot.get("state", np.zeros(0, np.uint8))[None]
        stocks = stock_of(snapshot, len(self.ecology.all_foods))[None]
        ending["series"] |= self._measures(stocks[:rows], states[:rows])
        return ending

    @staticmethod
    def outcome(snapshot: Snapshot) -> dict[str, Any]:
        """How a replicate stands, as a summary holds it."""
        keys = ("tally", "agent census", "carnivore census")
        tally, agents, carnivores = (
            dict(zip(snapshot[key].dtype.names or (), snapshot[key].item(), strict=True))
            for key in keys
        )
        return {
            "steps": tally["step"],
            "extinct": not agents["alive"],
            "agents": agents["alive"],
            "carnivores": carnivores["alive"],
            "plants": tally["plants"],
            "trees": tally["trees"],
            "births": agents["births"],
            "agent_steps": agents["steps"],
            "full_steps": tally["full_steps"],
            "agent_limit_steps": agents["limit_steps"],
            "carnivore_limit_steps": carnivores["limit_steps"],
            "diverged": diverged(snapshot),
        }


class _Files:
    """Parquet files in memory, which grow by a row group at a time."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[pa.BufferOutputStream, pq.ParquetWriter]] = {}

    @property
    def size(self) -> int:
        return sum(sink.tell() for sink, _ in self._open.values())

    def add(self, name: str, table: pa.Table) -> None:
        if name not in self._open:
            sink = pa.BufferOutputStream()
            self._open[name] = sink, pq.ParquetWriter(sink, table.schema, **tables.encodings(table))
        if len(table):
            self._open[name][1].write_table(table)

    def close(self) -> Arrays:
        for _, writer in self._open.values():
            writer.close()
        return {
            name: np.frombuffer(sink.getvalue(), np.uint8) for name, (sink, _) in self._open.items()
        }
