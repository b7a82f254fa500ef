"""What the kernel recorded, as the columns of docs/reference/lineage.md."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from optreward.ecology.layout import CAUSES, NOBODY, SAMPLE
from optreward.ecology.settings import Ecology

Columns = dict[str, Any]

_MAY_BE_NULL = ("parent", "mate", "died", "cause")  # and the means of a series


def _or_null(values: NDArray[Any]) -> pa.Array:
    present = np.packbits(values != NOBODY, bitorder="little")
    buffers = [pa.py_buffer(present), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def labelled(strategy: str, replicate: int, columns: Columns) -> pa.Table:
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
    """Of death, by their numbers."""
    has_more = ecology.foods or ecology.rules is not None
    return [*CAUSES, "rule", *ecology.all_foods] if has_more else CAUSES


def lineage(
    rows: NDArray[Any],
    genomes: NDArray[np.float32],
    from_mate: NDArray[np.bool_],
    genes: Sequence[str],
    now: int,
    causes: Sequence[str] = CAUSES,
) -> Columns:
    """A row for each life, with the first so many genes. Those still alive have lived until now."""
    lives = {name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}
    ended = np.where(lives["died"] == NOBODY, np.int32(now), lives["died"])
    flags = np.packbits(from_mate.T[: len(genes)].copy(), axis=1, bitorder="little")
    return {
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
        **dict(zip(genes, genomes.T[: len(genes)].copy(), strict=True)),
        **{
            f"{gene}_from_mate": pa.Array.from_buffers(
                pa.bool_(), len(rows), [None, pa.py_buffer(bits)]
            )
            for gene, bits in zip(genes, flags, strict=True)
        },
    }


def series(samples: NDArray[Any], means: NDArray[np.float64], genes: Sequence[str]) -> Columns:
    """Counts, and the living agents' mean of each gene, which is null if there are none."""
    extinct = samples["agents"] == 0
    return {
        **{name: samples[name].copy() for name in SAMPLE.names or ()},
        **{gene: pa.array(means[:, at].copy(), mask=extinct) for at, gene in enumerate(genes)},
    }


def measures(ecology: Ecology, stocks: NDArray[np.int64], states: NDArray[Any]) -> Columns:
    """More columns of a series: each food's cells, and the numbers in the world's state."""
    foods = enumerate(ecology.all_foods if len(ecology.all_foods) > 1 else ())
    return {
        **{f"cells_of_{food}": stocks[:, at].copy() for at, food in foods},
        **{f"world_{name}": states[name].copy() for name in states.dtype.names or ()},
    }


def frames(steps: range, grounds: NDArray[np.uint8]) -> Columns:
    return {
        "step": np.array(steps, np.int64),
        "ground": pa.array([ground.tobytes() for ground in grounds], pa.binary()),
    }


def encodings(table: pa.Table) -> dict[str, Any]:
    """Options for Parquet's writer. These took the least time of those that keep files small."""
    whole = [field.name for field in table.schema if pa.types.is_integer(field.type)]
    inherited = [field.name for field in table.schema if field.type == pa.float32()]
    return {
        "compression": "zstd" if "ground" in table.column_names else "none",
        "use_dictionary": ["strategy", "cause", *inherited],
        "column_encoding": dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
        "write_statistics": False,
    }
