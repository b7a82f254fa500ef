"""The sites at which visits are counted, in a world that is only stepped.

An observation of whole numbers is a site of its own. Any other lies in a cell of an even grid over
its ranges, and a number outside its range counts as at the end of it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optreward.core.arrays import Floats
from optreward.simulators.dynamics import Spaces

CELLS = 10  # across each range, unless the grid would then be too large
MAX_CELLS = 1_000_000  # in all. With more, nearly every step would reach a new one.


class SiteGrid(NamedTuple):
    """Along each [number], the cell is floor((x - low) / width), from the first to the last."""

    lows: Floats
    widths: Floats
    first_cells: Floats
    last_cells: Floats

    @property
    def size(self) -> float:
        """The number of cells, which may be infinite."""
        return float(math.prod((self.last_cells - self.first_cells + 1).tolist()))

    def cell(self, observation: ArrayLike) -> tuple[int, ...]:
        numbers = np.asarray(observation, np.float32).ravel()[: len(self.lows)]
        cells = np.floor((numbers - self.lows) / self.widths)
        return tuple(map(int, cells.clip(self.first_cells, self.last_cells)))


def why_uncountable(spaces: Spaces) -> str | None:
    """The reason why the observations have no sites, if they have none."""
    seen = spaces.without_machine or spaces
    if seen.categories or seen.whole_numbers:
        return None
    endless = np.flatnonzero(~np.isfinite(seen.ranges).all(axis=1))
    if len(endless):
        name = seen.names[endless[0]]
        return (
            "visits are counted on a grid over the range of each number that the agent sees, and "
            f"{len(endless)} have none, such as {name!r}. Give theirs, as in domain.ranges = "
            f"{{ {name} = [-3, 3] }}"
        )
    if _cells_across(len(seen.names)) < 2:
        return (
            f"visits are counted on a grid of at most {MAX_CELLS:,} cells, and the agent sees "
            f"{len(seen.names)} numbers, which is too many to halve each. Let it see fewer, or use "
            "surprise, which needs no counts"
        )
    return None


def grid_of(spaces: Spaces) -> SiteGrid:
    """For observations that can be counted. The state of a machine is no part of a site."""
    seen = spaces.without_machine or spaces
    zeros = np.zeros(len(seen.names))
    if seen.categories:
        machine_states = spaces.categories // seen.categories
        lows = zeros + spaces.first_category
        return SiteGrid(lows, zeros + machine_states, zeros, zeros + seen.categories - 1)
    lows, highs = seen.ranges.T
    if seen.whole_numbers:
        return SiteGrid(zeros, zeros + 1, np.floor(lows), np.ceil(highs))
    cells = _cells_across(len(seen.names))
    widths = np.where(highs > lows, highs - lows, 1) / cells
    return SiteGrid(lows, widths, zeros, zeros + cells - 1)


def _cells_across(numbers: int) -> int:
    return next(cells for cells in range(CELLS, 0, -1) if cells**numbers <= MAX_CELLS)
