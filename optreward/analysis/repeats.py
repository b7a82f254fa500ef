"""Finding the histories that were given more than once, so that each counts once.

A world is fixed by its settings and seed. A file says nothing of those, so it is told by its lives:
a copy has the same ones, however it was saved, and an earlier snapshot has those that had ended.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from optreward.analysis.logs import Log, as_arrays
from optreward.core.arrays import Floats

HEAD = 20_000  # lives, among which a log's landmark is sought
LANDMARK = 100  # Worlds that start alike have parted by this death.
ROUNDING = 1e-4  # of a gene's size: what saving it with fewer digits may do

_WORLD = ["conditions", "seed", "strategy", "replicate"]
_FACTS = ["born", "lifespan", "offspring", "censored"]


def repeated_worlds(worlds: pd.DataFrame, with_lineage: Sequence[bool]) -> "pd.Series[bool]":
    """Mark all rows of each world but one: one with a lineage if any, and with the most steps."""
    ranked = worlds.assign(with_lineage=with_lineage).sort_values(
        ["with_lineage", "steps"], ascending=False, kind="stable"
    )
    return ranked.duplicated(_WORLD).reindex(worlds.index).astype(bool)


def copies(logs: Sequence[Log]) -> dict[int, int]:
    """For the number of each log that another one holds, that other's.

    Only logs with the same landmark are read to their ends.
    """
    if len(logs) < 2 or all(log.heredity for log in logs):
        return {}
    suspects = defaultdict(list)
    for number, log in enumerate(logs):
        if landmark := _landmark(log):
            suspects[landmark].append(number)
    found: dict[int, int] = {}
    for numbers in suspects.values():
        if len(numbers) > 1 and not all(logs[number].heredity for number in numbers):
            found |= _copies_among({number: logs[number] for number in numbers})
    return found


def _tables(log: Log) -> Iterator[pa.Table]:
    return filter(len, (piece() for piece in log.pieces([*_FACTS, *log.genes])))


def _landmark(log: Log) -> tuple[str, ...]:
    """One early life, to three digits."""
    head = []
    lives = 0
    for table in _tables(log):
        head.append(table)
        lives += len(table)
        if lives >= HEAD:
            break
    if not head:
        return ()
    rows = as_arrays(pa.concat_tables(head))
    columns = [rows["censored"], rows["born"] + rows["lifespan"], rows["born"]]
    columns += [rows[gene] for gene in log.genes]
    life = np.lexsort(columns[::-1])[:LANDMARK][-1]
    return tuple(f"{float(column[life]):.3g}" for column in columns)


class _Extent(NamedTuple):
    last_step: float
    lives: int


def _extent(log: Log) -> _Extent:
    last_step = 0.0
    lives = 0
    for rows in map(as_arrays, _tables(log)):
        last_step = max(last_step, float((rows["born"] + rows["lifespan"]).max()))
        lives += len(rows["born"])
    return _Extent(last_step, lives)


@dataclass
class _Checksum:
    """A sum over lives in any order. Each has a weight, from 1 to 2, that hashes its facts."""

    weights: float = 0.0
    genes: Any = 0.0
    """The sum of each gene times the weights."""
    squares: Any = 0.0

    def add(self, weights: Floats, genes: Floats) -> None:
        self.weights += float(weights.sum())
        self.genes += genes @ weights
        self.squares += (genes**2).sum(axis=1)

    def equals(self, other: "_Checksum") -> bool:
        near = abs(self.genes - other.genes) <= ROUNDING * np.sqrt(self.squares)
        return self.weights == other.weights > 0 and bool(np.all(near))


def _checksums(log: Log, steps: set[float]) -> dict[float | None, _Checksum]:
    """The checksum of the lives that ended before each step, and under None that of all lives."""
    found = {step: _Checksum() for step in (None, *steps)}
    for rows in map(as_arrays, _tables(log)):
        facts = pd.DataFrame({name: rows[name].astype(float) for name in _FACTS})
        hashes = pd.util.hash_pandas_object(facts, index=False).to_numpy()
        weights = 1 + hashes % 2**16 / 2**16  # Sums of these are exact.
        genes = np.array([rows[gene] for gene in log.genes], float).reshape(-1, len(weights))
        found[None].add(weights, genes)
        for step in steps:
            ended = ~rows["censored"] & (rows["born"] + rows["lifespan"] < step)
            found[step].add(weights[ended], genes[:, ended])
    return found


def _copies_among(logs: Mapping[int, Log]) -> dict[int, int]:
    """As `copies`. The longest log is kept, and of equals the one that says the most."""
    extents = {number: _extent(log) for number, log in logs.items()}
    steps = {extent.last_step for extent in extents.values()}
    sums = {number: _checksums(log, steps) for number, log in logs.items()}

    def worth(number: int) -> tuple[_Extent, bool, bool]:
        return extents[number], bool(logs[number].heredity), "parent" in logs[number].columns

    def is_held(number: int, by: int) -> bool:
        if logs[number].heredity and logs[by].heredity:  # Their settings differ.
            return False
        part = None if extents[number] == extents[by] else extents[number].last_step
        return sums[number][part].equals(sums[by][part])

    kept: list[int] = []
    found = {}
    for number in sorted(logs, key=worth, reverse=True):
        holder = next((other for other in kept if is_held(number, other)), None)
        if holder is None:
            kept.append(number)
        else:
            found[number] = holder
    return found
