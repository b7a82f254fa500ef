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

from optreward.analysis.logs import Log, Piece
from optreward.core.errors import InputError
from optreward.ecology import layout, tables
from optreward.ecology.settings import Ecology
from optreward.ecology.setup import step_of
from optreward.ecology.world import empty_log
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

    def pieces(self, columns: Sequence[str], backwards: bool = False) -> Iterator[Piece]:
        yield lambda: self.table.select(columns)


def of_evolve(folder: Path, record: dict[str, Any]) -> tuple[list[WorldOutcome], list[Log]]:
    ecology, genes = Ecology.parse("domain", record["spec"]["domain"]), record["genes"]
    nobody = empty_log(0, len(genes))
    columns = ["strategy", "replicate", *tables.lineage(*nobody[:3], genes, 0), "censored"]
    worlds, logs = [], list[Log]()
    for world, living in _worlds(folder, record):
        worlds.append(world)
        facts = str(folder), world.strategy, world.replicate, ecology.channels, columns
        if "lineage" in record["tables"]:
            logs.append(WorldLog(*facts, world.steps, folder, living))
    return worlds, logs


def _worlds(folder: Path, record: dict[str, Any]) -> Iterator[tuple[WorldOutcome, pa.Table | None]]:
    if (folder / "summary.json").is_file():
        for each in read_json(folder / "summary.json")["replicates"]:
            yield WorldOutcome(*(each[key] for key in WorldOutcome._fields)), None
        return
    evolution = record["spec"]["evolution"]
    for strategy, number in itertools.product(
        evolution["strategies"], range(evolution["replicates"])
    ):
        world = str(strategy), number
        if state := latest_state(folder, "{}-{}".format(*world), evolution["steps"]):
            rows, genomes, from_mate = (state[f"agent {key}"] for key in layout.Lives._fields[:3])
            living = tables.lineage(rows, genomes, from_mate, record["genes"], step_of(state))
            yield (
                WorldOutcome(*world, step_of(state), not len(rows)),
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
    return SearchLog(str(folder), None, 0, channels, table.column_names, last, table)


def _censoring(table: pa.Table) -> pa.Table:
    return table.append_column("censored", table["died"].is_null())
