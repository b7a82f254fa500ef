"""The results that a search has been told, so that it never asks for one twice."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from optreward.core.arrays import Integers
from optreward.estimation.goals import Results
from optreward.problems.interface import gaps

Block = tuple[Integers, Integers]
"""Some candidates' rows, and some lifetimes in rising order."""


class _Held(NamedTuple):
    """A block with its results [row, lifetime], and its first and last lifetime."""

    rows: Integers
    lifetimes: Integers
    results: Results
    first: int
    last: int


class Ledger:
    def __init__(self, result_type: DTypeLike = float) -> None:
        self._result_type = result_type
        self._blocks: list[_Held] = []

    def add(self, rows: Integers, lifetimes: Integers, results: Results) -> None:
        self._blocks.append(_Held(rows, lifetimes, results, int(lifetimes[0]), int(lifetimes[-1])))

    def look_up(self, rows: Integers, lifetimes: Integers) -> Results:
        """[row, lifetime], with 0 where they are not known."""
        results = np.zeros((len(rows), len(lifetimes)), self._result_type)
        for cells, values, held in self._overlaps(rows, lifetimes):
            results[cells] = values[held]
        return results

    def missing(self, rows: Integers, lifetimes: Integers) -> Iterator[Block]:
        """Blocks that cover exactly the cells not known."""
        known = np.zeros((len(rows), len(lifetimes)), np.bool_)
        for cells, _, _ in self._overlaps(rows, lifetimes):
            known[cells] = True
        for missing, columns in gaps(known):
            yield rows[missing], lifetimes[columns]

    def _overlaps(self, rows: Integers, lifetimes: Integers) -> Iterator[tuple[Any, Results, Any]]:
        """For each block that has some of these cells: their places, it, and their places in it."""
        if not len(lifetimes):
            return
        first = int(lifetimes[0])
        last = int(lifetimes[-1])
        blocks = [block for block in self._blocks if block.first <= last and block.last >= first]
        if not blocks:
            return
        places = np.full(rows.max(initial=0) + 2, -1, np.int32)
        places[rows] = np.arange(len(rows))
        for block in blocks:
            down = places.take(block.rows, mode="clip")
            held_down = np.flatnonzero(down >= 0)
            if not len(held_down):
                continue
            across, held_across = _among(lifetimes, block.lifetimes)
            if len(across):
                yield _cells(down[held_down], across), block.results, _cells(held_down, held_across)


def _cells(rows: Any, columns: Integers) -> Any:
    """An index for these rows and rising columns. A slice of columns is copied far faster."""
    if columns[-1] - columns[0] == len(columns) - 1:
        return rows, slice(columns[0], columns[-1] + 1)
    return np.ix_(rows, columns)


def _among(wanted: Integers, held: Integers) -> tuple[Integers, Integers]:
    """The places in each of the numbers that both have. Those `held` are in rising order."""
    places = held.searchsorted(wanted)
    found = np.flatnonzero(held.take(places, mode="clip") == wanted)
    return found, places[found]
