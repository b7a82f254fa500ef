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

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.core.devices import CPU
from optreward.numerics import streams
from optreward.problems.interface import Unit
from optreward.runs.checkpoints import Checkpoints
from optreward.runs.files import HASH, as_parquet, hashed, is_whole, write_whole

MAX_BUFFERED = 32_000_000  # bytes

_INDEX = np.dtype([("key", "u8"), ("part", "i4"), ("row", "i4"), ("first", "i8"), ("count", "i8")])


class Parts:
    def __init__(self, folder: Path, device: str = CPU) -> None:
        """The devices share their results, but neither can go on from the other's checkpoints."""
        self.folder = folder
        of_device = folder if device == CPU else folder / device
        of_device.mkdir(parents=True, exist_ok=True)
        self.checkpoints = Checkpoints(of_device)
        self._paths = [path for path in sorted(folder.glob(f"{HASH}.parquet")) if is_whole(path)]
        listed = [self._index_of(part) for part in range(len(self._paths))]
        index = np.concatenate([np.zeros(0, _INDEX), *listed])
        self._index = index[np.argsort(index["key"], kind="stable")]
        self._keys = self._index["key"].copy()
        self._read = functools.lru_cache(4)(lambda part: _read(self._paths[part]))
        self._buffer: list[tuple[Unit, Arrays]] = []
        self._buffered_bytes = 0
        self._opened_at = self._flushed_at = time.monotonic()
        self._flush_seconds = 0.0  # that the last flush took

    def _index_of(self, part: int) -> NDArray[np.void]:
        table = _read(self._paths[part], ["purpose", "detailed", "candidate", "first", "count"])
        candidates = _flat(table["candidate"]).reshape(len(table), -1)
        rows = np.zeros(len(table), _INDEX)
        rows["key"] = _keys(table["purpose"][0].as_py(), table["detailed"][0].as_py(), candidates)
        rows["part"] = part
        rows["row"] = np.arange(len(table))
        rows["first"] = table["first"]
        rows["count"] = table["count"]
        return rows

    def recall(self, unit: Unit, arrays: Arrays) -> NDArray[np.bool_]:
        """Fill `arrays` with what earlier attempts stored, and say which cells that filled."""
        known = np.zeros((len(unit.candidates), len(unit.lifetimes)), np.bool_)
        if not self._paths:
            return known
        start, stop = unit.lifetimes.start, unit.lifetimes.stop
        asked, found = self._look_up(unit)
        for block in _blocks(found):
            part, first, count = found[["part", "first", "count"]][block[0]].item()
            table = self._read(part).take(found["row"][block])
            rows = asked[block]
            stored = _flat(table["candidate"]).reshape(len(rows), -1)
            if stored.shape[1] != unit.candidates.shape[1]:
                continue
            same = (stored == unit.candidates[rows]).all(axis=1)  # Keys may collide.
            begin, end = max(first, start), min(first + count, stop)
            cells = (rows[same], slice(begin - start, end - start))
            for name, array in arrays.items():
                values = _flat(table[name]).reshape(len(rows), count, *array.shape[2:])
                array[cells] = values[same, begin - first : end - first]
            known[cells] = True
        return known

    def has_some_of(self, unit: Unit) -> bool:
        return bool(self._paths) and len(self._look_up(unit)[0]) > 0

    def _look_up(self, unit: Unit) -> tuple[Integers, NDArray[np.void]]:
        """Rows of a unit, each beside an entry of the index that has some of its lifetimes."""
        keys = _keys(unit.label, unit.detailed, unit.candidates)
        first_match = np.searchsorted(self._keys, keys)
        matches = np.searchsorted(self._keys, keys, side="right") - first_match
        asked = np.repeat(np.arange(len(keys)), matches)
        earlier_matches = matches.cumsum() - matches
        found = self._index[np.arange(len(asked)) + (first_match - earlier_matches)[asked]]
        ends = found["first"] + found["count"]
        overlaps = (found["first"] < unit.lifetimes.stop) & (ends > unit.lifetimes.start)
        return asked[overlaps], found[overlaps]

    def add(self, unit: Unit, arrays: Arrays, part: bytes | None = None) -> None:
        """Keep a unit's results. `part` is what `encoded` makes of them, if that has been done."""
        if part is not None:  # Too many come to wait for the disk. A torn one fails its hash.
            write_whole(self._path(part), part, synced=False)
            return
        self._buffer.append((unit, arrays))
        self._buffered_bytes += unit.candidates.nbytes
        self._buffered_bytes += sum(array.nbytes for array in arrays.values())

    def flush_if_due(self) -> None:
        """A kill loses a second of results, or 5% of a long run, up to a minute."""
        now = time.monotonic()
        patience = min(max(1, (now - self._opened_at) / 20), 60)
        # Checkpoints of very large tables wait longer, so that they take a fifth of the time.
        patience = max(patience, 4 * self._flush_seconds)
        if self._buffered_bytes > MAX_BUFFERED or now - self._flushed_at > patience:
            self.flush()

    def flush(self) -> None:
        began = time.monotonic()
        by_kind = defaultdict(list)
        for unit, arrays in self._buffer:
            by_kind[unit.label, unit.detailed, unit.candidates.shape[1]].append((unit, arrays))
        for results in by_kind.values():
            part = encoded(results)
            write_whole(self._path(part), part)
        self._buffer = []
        self._buffered_bytes = 0
        self.checkpoints.flush()
        self._flushed_at = time.monotonic()
        self._flush_seconds = self._flushed_at - began

    def _path(self, part: bytes) -> Path:
        return self.folder / f"{hashed(part)}.parquet"


def _blocks(entries: NDArray[np.void]) -> list[Integers]:
    """The places of some entries of the index, in groups that share a part and their lifetimes."""
    spans = np.stack([entries["part"], entries["first"], entries["count"]], axis=1)
    order = np.lexsort(spans.T[::-1])
    changes = np.flatnonzero(np.diff(spans[order], axis=0).any(axis=1)) + 1
    return [block for block in np.split(order, changes) if len(block)]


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
    """A hash of each candidate, by which its rows are found."""
    keys = streams.keys(detailed, purpose, np.zeros(len(candidates)))
    for column in candidates.view(np.uint64).T:
        keys = streams.mix.py_func(keys + column)
    return keys
