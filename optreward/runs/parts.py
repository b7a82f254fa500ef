"""The results of single lifetimes, kept so that none is simulated twice.

A part is a Parquet file named by the hash of its bytes. A row is one candidate in a range of
lifetimes: `purpose`, `detailed`, `candidate`, `first`, `count`, and a flat list for each result.
Rows are found by what they hold, not by when they were asked for, so a resumed run may split
its work differently.
"""

import functools
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats
from optreward.numerics import streams
from optreward.problems.interface import Unit
from optreward.runs.checkpoints import Checkpoints
from optreward.runs.files import HASH, as_parquet, hashed, is_whole, write_whole

MAX_BUFFERED = 32_000_000  # bytes

_INDEX = np.dtype([("key", "u8"), ("part", "i4"), ("row", "i4"), ("first", "i8"), ("count", "i8")])


class Parts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.checkpoints = Checkpoints(folder)
        self._paths = [path for path in sorted(folder.glob(f"{HASH}.parquet")) if is_whole(path)]
        index = np.concatenate([np.zeros(0, _INDEX), *map(self._list, range(len(self._paths)))])
        self._index = index[np.argsort(index["key"], kind="stable")]
        self._keys = self._index["key"].copy()
        self._read = functools.lru_cache(4)(lambda part: _read(self._paths[part]))
        self._buffer: list[tuple[Unit, Arrays]] = []
        self._buffered = 0
        self._opened = self._written = time.monotonic()
        self._writing = 0.0  # the seconds that the last flush took

    def _list(self, part: int) -> NDArray[np.void]:
        table = _read(self._paths[part], ["purpose", "detailed", "candidate", "first", "count"])
        kind = (table["purpose"][0].as_py(), table["detailed"][0].as_py())
        rows = np.zeros(len(table), _INDEX)
        rows["key"] = _keys(*kind, _flat(table["candidate"]).reshape(len(table), -1))
        rows["part"], rows["row"] = part, np.arange(len(table))
        rows["first"], rows["count"] = table["first"], table["count"]
        return rows

    def recall(self, unit: Unit, arrays: Arrays) -> NDArray[np.bool_]:
        """Fill `arrays` with what earlier attempts stored, and say which cells that filled."""
        known = np.zeros((len(unit.candidates), len(unit.lifetimes)), np.bool_)
        if not self._paths:
            return known
        keys = _keys(unit.label, unit.detailed, unit.candidates)
        low = np.searchsorted(self._keys, keys)
        matches = np.searchsorted(self._keys, keys, side="right") - low
        asked = np.repeat(np.arange(len(keys)), matches)
        found = self._index[np.arange(len(asked)) + (low + matches - matches.cumsum())[asked]]
        start, stop = unit.lifetimes.start, unit.lifetimes.stop
        useful = (found["first"] < stop) & (found["first"] + found["count"] > start)
        asked, found = asked[useful], found[useful]
        blocks = np.stack([found["part"], found["first"], found["count"]], axis=1)
        order = np.lexsort(blocks.T[::-1])
        changes = np.flatnonzero(np.diff(blocks[order], axis=0).any(axis=1)) + 1
        for block in filter(len, np.split(order, changes)):
            part, first, count = blocks[block[0]]
            table, rows = self._read(part).take(found["row"][block]), asked[block]
            stored = _flat(table["candidate"]).reshape(len(rows), -1)
            stored = np.pad(
                stored, [(0, 0), (0, max(0, unit.candidates.shape[1] - stored.shape[1]))]
            )
            same = (stored[:, : unit.candidates.shape[1]] == unit.candidates[rows]).all(
                axis=1
            )  # Keys may collide.
            begin, end = max(first, start), min(first + count, stop)
            cells = (rows[same], slice(begin - start, end - start))
            for name, array in arrays.items():
                values = _flat(table[name]).reshape(len(rows), count, *array.shape[2:])
                array[cells] = values[same, begin - first : end - first]
            known[cells] = True
        return known

    def add(self, unit: Unit, arrays: Arrays, part: bytes | None = None) -> None:
        """`part` is what `encoded` makes of them, if that has been done."""
        if part is not None:  # Too many come to wait for the disk. A torn one fails its hash.
            write_whole(self._path(part), part, synced=False)
            return
        self._buffer.append((unit, arrays))
        self._buffered += unit.candidates.nbytes + sum(array.nbytes for array in arrays.values())

    def flush_if_due(self) -> None:
        """A kill loses a second of results, or 5% of a long run, up to a minute."""
        now = time.monotonic()
        # Checkpoints of very large tables wait longer, so that they take a fifth of the time.
        patience = max(min(max(1, (now - self._opened) / 20), 60), 4 * self._writing)
        if self._buffered > MAX_BUFFERED or now - self._written > patience:
            self.flush()

    def flush(self) -> None:
        began, by_kind = time.monotonic(), defaultdict(list)
        for unit, arrays in self._buffer:
            by_kind[unit.label, unit.detailed, unit.candidates.shape[1]].append((unit, arrays))
        for results in by_kind.values():
            part = encoded(results)
            write_whole(self._path(part), part)
        self._buffer, self._buffered = [], 0
        self.checkpoints.flush()
        self._written = time.monotonic()
        self._writing = self._written - began

    def _path(self, part: bytes) -> Path:
        return self.folder / f"{hashed(part)}.parquet"


def encoded(results: list[tuple[Unit, Arrays]]) -> bytes:
    """The part that holds these results, all of one kind."""
    return as_parquet(_table(results))


def _table(results: list[tuple[Unit, Arrays]]) -> pa.Table:
    units = [unit for unit, _ in results]
    rows = [len(unit.candidates) for unit in units]

    def lists(blocks: list[NDArray[Any]]) -> pa.Array:
        sizes = np.repeat([block[0].size for block in blocks], rows)
        flat = np.concatenate([block.ravel() for block in blocks])
        return pa.LargeListArray.from_arrays(np.append(0, sizes.cumsum()), flat)

    return pa.table(
        {
            "purpose": pa.repeat(units[0].label, sum(rows)),
            "detailed": pa.repeat(units[0].detailed, sum(rows)),
            "candidate": lists([unit.candidates for unit in units]),
            "first": np.repeat([unit.lifetimes.start for unit in units], rows),
            "count": np.repeat([len(unit.lifetimes) for unit in units], rows),
            **{name: lists([arrays[name] for _, arrays in results]) for name in results[0][1]},
        }
    )


def _read(path: Path, columns: list[str] | None = None) -> pa.Table:
    with path.open("rb") as file:
        return pq.ParquetFile(file).read(columns).combine_chunks()


def _flat(lists: pa.ChunkedArray) -> NDArray[Any]:
    return np.asarray(lists.combine_chunks().flatten())


def _keys(purpose: str, detailed: bool, candidates: Floats) -> NDArray[np.uint64]:
    """Zeros do not count, so a row still matches once a column has been added that is 0 for it."""
    keys = streams.keys(detailed, purpose, np.zeros(len(candidates)))
    for place, column in enumerate(candidates.view(np.uint64).T):
        keys = np.where(column, streams.mix.py_func(keys + column + np.uint64(place)), keys)
    return keys
