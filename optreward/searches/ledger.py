"""The results that a search has been told, so that it never asks for one twice."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from optreward.core.estimates import Floats, Integers
from optreward.core.problem import gaps

Block = tuple[Integers, Integers]
"""Some candidates' rows, and some lifetimes in rising order."""


class Ledger:
    def __init__(self) -> None:
        self._blocks: list[tuple[Integers, Integers, Floats]] = []

    def add(self, rows: Integers, lifetimes: Integers, fitness: Floats) -> None:
        order = rows.argsort()
        self._blocks.append((rows[order], lifetimes, fitness[order]))

    def look_up(self, rows: Integers, lifetimes: Integers) -> tuple[Floats, NDArray[np.bool_]]:
        """Fitness [row, lifetime], and which of its cells are known."""
        fitness = np.zeros((len(rows), len(lifetimes)))
        known = np.zeros(fitness.shape, np.bool_)
        for own_rows, own_lifetimes, values in self._blocks:
            across, own_across = _among(lifetimes, own_lifetimes)
            if len(across):
                down, own_down = _among(rows, own_rows)
                fitness[np.ix_(down, across)] = values[np.ix_(own_down, own_across)]
                known[np.ix_(down, across)] = True
        return fitness, known

    def missing(self, rows: Integers, lifetimes: Integers) -> Iterator[Block]:
        """Blocks that cover exactly the cells not known."""
        for missing, columns in gaps(self.look_up(rows, lifetimes)[1]):
            yield rows[missing], lifetimes[columns]


def _among(wanted: Integers, held: Integers) -> tuple[Integers, Integers]:
    """The places in each of the numbers that both have. Those `held` are in rising order."""
    places = held.searchsorted(wanted).clip(max=len(held) - 1)
    found = np.flatnonzero(held[places] == wanted)
    return found, places[found]
