"""The logs in a run folder, finished or not."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from optreward.analysis.logs import Heredity, Log, Piece
from optreward.core.errors import InputError
from optreward.ecology import layout, tables
from optreward.ecology.genes import law_of
from optreward.ecology.settings import STRATEGIES, Ecology
from optreward.ecology.setup import step_of
from optreward.ecology.world import empty_log
from optreward.numerics import streams
from optreward.runs.run import read_json
from optreward.runs.stretches import latest_state, read_part, stored


class WorldOutcome(NamedTuple):
    """How far a world got."""

    strategy: str
    replicate: int
    steps: int
    extinct: bool


@dataclass
class WorldLog(Log):
    steps: int
    folder: Path
    living: pa.Table | None
    """If the run is unfinished, the rows of those alive after `steps`."""

    def shifts(self) -> dict[str, float]:
        """Each gene's mean over the survivors less that over the founders. It needs no lineage."""
        assert self.heredity
        genes, world = list(self.heredity.mutation_sds), f"{self.strategy}-{self.replicate}"
        series = stored(self.folder, "series", world, self.steps, ended=False)
        founders, survivors = read_part(series[0], self.steps, genes), self.living
        if survivors is None:
            survivors = read_part(
                stored(self.folder, "survivors", world, self.steps)[0], self.steps
            )
        return {
            gene: pc.mean(survivors[gene]).as_py() - founders[gene][0].as_py() for gene in genes
        }

    def pieces(self, columns: Sequence[str], backwards: bool = False) -> Iterator[Piece]:
        world, living = f"{self.strategy}-{self.replicate}", self.living
        paths = stored(self.folder, "lineage", world, self.steps, ended=living is None)
        pieces: list[Piece] = [partial(self._read, path, columns) for path in paths]
        if living is not None:
            pieces.append(lambda: _censoring(living).select(columns))
        return reversed(pieces) if backwards else iter(pieces)

    def _read(self, path: Path, columns: Sequence[str]) -> pa.Table:
        table = read_part(path, self.steps, [c for c in columns if c != "censored"] or ["id"])
        ended = pa.repeat(path.name.startswith("end"), len(table))
        return table.append_column("censored", ended).select(columns)


@dataclass
class SearchLog(Log):
    """Its steps are generations."""

    table: pa.Table
    is_one_piece = True

    def pieces(self, columns: Sequence[str], backwards: bool = False) -> Iterator[Piece]:
        yield lambda: self.table.select(columns)


def of_evolve(folder: Path, record: dict[str, Any]) -> list[tuple[WorldOutcome, WorldLog]]:
    """A log's pieces can be read only if the run kept its lineage."""
    ecology, genes = Ecology.of_run(record), record["genes"]
    nobody = empty_log(0, len(genes))
    columns = ["strategy", "replicate", *tables.lineage(*nobody[:3], genes, 0), "censored"]
    weights, found = [*ecology.channels, *ecology.own_genes], []
    sds = {gene: law_of(ecology, gene)[2] for gene in genes}
    for world, survivors, living in _worlds(folder, record):
        (key,) = streams.keys(record["spec"]["seed"], "dropping", [world.replicate]).tolist()
        mutation = ecology.mutation * STRATEGIES[world.strategy].evolves
        law = ecology.crossover, mutation, ecology.mutation_df or 0, sds
        heredity = Heredity(key, *law, ecology.agents, survivors)
        facts = str(folder), world.strategy, world.replicate, weights, columns
        log = WorldLog(*facts, world.steps, folder, living, start=key, heredity=heredity)
        found.append((world, log))
    return found


def _worlds(
    folder: Path, record: dict[str, Any]
) -> Iterator[tuple[WorldOutcome, int, pa.Table | None]]:
    if (folder / "summary.json").is_file():
        for each in read_json(folder / "summary.json")["replicates"]:
            yield WorldOutcome(*(each[key] for key in WorldOutcome._fields)), each["agents"], None
        return
    evolution, causes = record["spec"]["evolution"], tables.causes_in(Ecology.of_run(record))
    for strategy, number in itertools.product(
        evolution["strategies"], range(evolution["replicates"])
    ):
        world = str(strategy), number
        if state := latest_state(folder, "{}-{}".format(*world), evolution["steps"]):
            rows, genomes, from_mate = (state[f"agent {key}"] for key in layout.Lives._fields[:3])
            living = tables.lineage(
                rows, genomes, from_mate, record["genes"], step_of(state), causes
            )
            yield (
                WorldOutcome(*world, step_of(state), not len(rows)),
                len(rows),
                tables.labelled(*world, living),
            )


def of_search(folder: Path) -> Log:
    path = folder / "lineage.parquet"
    try:
        table = pq.ParquetFile(pa.BufferReader(path.read_bytes())).read()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} ({error}). Repeat the run's command.") from None
    channels = [
        field.name
        for field in table.schema
        if f"{field.name}_from_mate" in table.column_names and pa.types.is_floating(field.type)
    ]
    ended = table["died"].fill_null(last := pc.max(table["born"]).as_py())
    table = table.append_column("lifespan", pc.subtract(ended, table["born"]))
    generations = [0] * len(table)
    for child, parent in enumerate(table["parent"].to_pylist()):
        generations[child] = 0 if parent is None else generations[parent] + 1
    table = _censoring(table.append_column("generation", pa.array(generations, pa.int64())))
    why = (
        "a search keeps its genes within bounds, so how far one mutates depends on where it is, "
        "and no neutral gene would be like it"
    )
    return SearchLog(
        str(folder), None, 0, channels, table.column_names, last, table, no_heredity=why
    )


def _censoring(table: pa.Table) -> pa.Table:
    return table.append_column("censored", table["died"].is_null())
