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
from optreward.core.guesses import Guess
from optreward.ecology import layout, tables
from optreward.ecology.genes import law_of
from optreward.ecology.settings import STRATEGIES, Ecology
from optreward.ecology.setup import step_of
from optreward.ecology.world import empty_log
from optreward.numerics import streams
from optreward.runs.records import read_json
from optreward.runs.status import is_finished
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

    @property
    def world(self) -> str:
        """What the run's folder calls its world."""
        return f"{self.strategy}-{self.replicate}"

    def shifts(self) -> dict[str, float]:
        """Each gene's mean over the survivors less that over the founders. It needs no lineage."""
        assert self.heredity
        genes = list(self.heredity.mutation_sds)
        series = stored(self.folder, "series", self.world, self.steps, ended=False)
        founders = read_part(series[0], self.steps, genes)
        survivors = self.living
        if survivors is None:
            paths = stored(self.folder, "survivors", self.world, self.steps)
            survivors = read_part(paths[0], self.steps)
        return {
            gene: pc.mean(survivors[gene]).as_py() - founders[gene][0].as_py() for gene in genes
        }

    def lifetimes(self) -> Guess:
        paths = stored(self.folder, "lineage", self.world, self.steps, ended=self.living is None)
        rows = sum(pq.read_metadata(path).num_rows for path in paths)
        return Guess.exactly(rows + len(self.living or ()))

    def pieces(self, columns: Sequence[str], backwards: bool = False) -> Iterator[Piece]:
        living = self.living
        paths = stored(self.folder, "lineage", self.world, self.steps, ended=living is None)
        pieces: list[Piece] = [partial(self._read, path, columns) for path in paths]
        if living is not None:
            pieces.append(lambda: _censoring(living).select(columns))
        return reversed(pieces) if backwards else iter(pieces)

    def _read(self, path: Path, columns: Sequence[str]) -> pa.Table:
        in_file = [name for name in columns if name != "censored"]
        table = read_part(path, self.steps, in_file or ["id"])
        ended = pa.repeat(path.name.startswith("end"), len(table))
        return table.append_column("censored", ended).select(columns)


@dataclass
class SearchLog(Log):
    """The lineage of a genetic search. Its steps are generations."""

    table: pa.Table
    is_one_piece = True

    def lifetimes(self) -> Guess:
        return Guess.exactly(len(self.table))

    def pieces(self, columns: Sequence[str], backwards: bool = False) -> Iterator[Piece]:
        yield lambda: self.table.select(columns)


def of_evolve(folder: Path, record: dict[str, Any]) -> list[tuple[WorldOutcome, WorldLog]]:
    """Each world with its log, whose pieces can be read only if the run kept its lineage."""
    ecology = Ecology.of_run(record)
    genes = record["genes"]
    nobody = empty_log(0, len(genes))
    columns = ["strategy", "replicate", *tables.lineage(*nobody[:3], genes, 0), "censored"]
    channels = [*ecology.channels, *ecology.extra_genes]
    found = []
    sds = {gene: law_of(ecology, gene)[2] for gene in genes}
    for world, survivors, living in _worlds(folder, record):
        (key,) = streams.keys(record["spec"]["seed"], "dropping", [world.replicate]).tolist()
        heredity = Heredity(
            key=key,
            crossover=ecology.crossover,
            mutation=ecology.mutation if STRATEGIES[world.strategy].evolves else 0,
            degrees=ecology.mutation_df or 0,
            mutation_sds=sds,
            founders=ecology.agents,
            survivors=survivors,
        )
        log = WorldLog(
            source=str(folder),
            strategy=world.strategy,
            replicate=world.replicate,
            channels=channels,
            columns=columns,
            steps=world.steps,
            folder=folder,
            living=living,
            start=key,
            heredity=heredity,
        )
        found.append((world, log))
    return found


def _worlds(
    folder: Path, record: dict[str, Any]
) -> Iterator[tuple[WorldOutcome, int, pa.Table | None]]:
    """Each world, the number of its survivors, and their rows if the run is unfinished."""
    if is_finished(folder):
        for row in read_json(folder / "summary.json")["replicates"]:
            outcome = WorldOutcome(row["strategy"], row["replicate"], row["steps"], row["extinct"])
            yield outcome, row["agents"], None
        return
    evolution = record["spec"]["evolution"]
    causes = tables.causes_in(Ecology.of_run(record))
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
    last = pc.max(table["born"]).as_py()
    ended = table["died"].fill_null(last)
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
        source=str(folder),
        strategy=None,
        replicate=0,
        channels=channels,
        columns=table.column_names,
        steps=last,
        table=table,
        no_heredity=why,
    )


def _censoring(table: pa.Table) -> pa.Table:
    return table.append_column("censored", table["died"].is_null())
