"""What the kernel recorded, as the columns of docs/reference/lineage.md."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from optreward.core.arrays import Arrays
from optreward.ecology.layout import CAUSES, NOBODY
from optreward.ecology.records import SAMPLE, Records
from optreward.ecology.settings import Ecology

Columns = dict[str, Any]

_MAY_BE_NULL = ("parent", "mate", "died", "cause")  # and the means of a series


def _or_null(values: NDArray[Any]) -> pa.Array:
    present = np.packbits(values != NOBODY, bitorder="little")
    buffers = [pa.py_buffer(present), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def labelled(strategy: str, replicate: int, columns: Columns) -> pa.Table:
    """A table of the columns, after two that name their world."""
    rows = len(next(iter(columns.values())))
    names = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), [strategy], safe=False)
    table = pa.table(
        {"strategy": names, "replicate": np.full(rows, replicate, np.int32), **columns}
    )
    # Parquet writes a column a third faster if it knows that none of it is null.
    fields = [
        field.with_nullable(field.name in _MAY_BE_NULL or field.type == pa.float64())
        for field in table.schema
    ]
    return pa.table(table.columns, schema=pa.schema(fields))


def causes_in(ecology: Ecology) -> Sequence[str]:
    """The causes of death in such a world, in the order of their numbers."""
    if ecology.foods or ecology.rules is not None:
        return [*CAUSES, "rule", *ecology.all_foods]
    return CAUSES


def lineage(
    rows: Records,
    genomes: NDArray[np.float32],
    from_mate: NDArray[np.bool_],
    genes: Sequence[str],
    now: int,
    causes: Sequence[str] = CAUSES,
) -> Columns:
    """A row for each life, with the first so many genes. Those still alive have lived until now."""
    lives = {name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}
    ended = np.where(lives["died"] == NOBODY, np.int32(now), lives["died"])
    columns = {
        "id": lives["id"],
        "parent": _or_null(lives["parent"]),
        "mate": _or_null(lives["mate"]),
        "born": lives["born"],
        "died": _or_null(lives["died"]),
        "offspring": lives["as_parent"] + lives["as_mate"],
        "offspring_as_parent": lives["as_parent"],
        "offspring_as_mate": lives["as_mate"],
        "generation": lives["generation"],
        "lifespan": ended - lives["born"],
        "cause": pa.DictionaryArray.from_arrays(_or_null(lives["cause"]), causes, safe=False),
    }
    columns.update(zip(genes, genomes.T[: len(genes)].copy(), strict=True))
    packed = np.packbits(from_mate.T[: len(genes)].copy(), axis=1, bitorder="little")
    for gene, bits in zip(genes, packed, strict=True):
        buffers = [None, pa.py_buffer(bits)]
        columns[f"{gene}_from_mate"] = pa.Array.from_buffers(pa.bool_(), len(rows), buffers)
    return columns


def series(samples: Records, means: NDArray[np.float64], genes: Sequence[str]) -> Columns:
    """Counts, and the living agents' mean of each gene, which is null if there are none."""
    extinct = samples["agents"] == 0
    return {
        **{name: samples[name].copy() for name in SAMPLE.names or ()},
        **{gene: pa.array(means[:, at].copy(), mask=extinct) for at, gene in enumerate(genes)},
    }


def measures(ecology: Ecology, stocks: NDArray[np.int64], states: Records) -> Columns:
    """More columns of a series: each food's cells, and the numbers in the world's state."""
    columns = {}
    if len(ecology.all_foods) > 1:
        for number, food in enumerate(ecology.all_foods):
            columns[f"cells_of_{food}"] = stocks[:, number].copy()
    for name in states.dtype.names or ():
        columns[f"world_{name}"] = states[name].copy()
    return columns


def frames(steps: range, grounds: NDArray[np.uint8]) -> Columns:
    return {
        "step": np.array(steps, np.int64),
        "ground": pa.array([ground.tobytes() for ground in grounds], pa.binary()),
    }


def _encodings(table: pa.Table) -> dict[str, Any]:
    """Options for Parquet's writer. These took the least time of those that keep files small."""
    whole = [field.name for field in table.schema if pa.types.is_integer(field.type)]
    inherited = [field.name for field in table.schema if field.type == pa.float32()]
    return {
        "compression": "zstd" if "ground" in table.column_names else "none",
        "use_dictionary": ["strategy", "cause", *inherited],
        "column_encoding": dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
        "write_statistics": False,
    }


class ParquetFiles:
    """Parquet files in memory, which grow by a row group at a time."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[pa.BufferOutputStream, pq.ParquetWriter]] = {}

    @property
    def size(self) -> int:
        return sum(sink.tell() for sink, _ in self._open.values())

    def add(self, name: str, table: pa.Table) -> None:
        if name not in self._open:
            sink = pa.BufferOutputStream()
            self._open[name] = sink, pq.ParquetWriter(sink, table.schema, **_encodings(table))
        _, writer = self._open[name]
        if len(table):
            writer.write_table(table)

    def close(self) -> Arrays:
        """The bytes of each file."""
        for _, writer in self._open.values():
            writer.close()
        return {
            name: np.frombuffer(sink.getvalue(), np.uint8) for name, (sink, _) in self._open.items()
        }
