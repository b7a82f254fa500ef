"""Tile coding: several grids over the ranges of an observation, each shifted a little."""

from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.core.errors import InputError
from optreward.numerics import streams
from optreward.simulators.dynamics import Spaces


class Tiling(NamedTuple):
    lows: Floats  # [number]
    scales: Floats  # [number] tiles to a unit
    tiles: int  # across a range; what lies outside it counts as at its end
    offsets: Floats  # [number, tiling] as shares of a tile
    strides: Floats  # [number]
    firsts: Floats  # [tiling]
    size: int  # the rows of the table
    hashed: bool  # whether tiles outnumber those, and so share them

    def rows(self, observations: Floats) -> Integers:
        """Those of the tiles [sample, tiling] in which observations [sample, number] lie."""
        scaled = ((observations - self.lows) * self.scales).clip(0, self.tiles)
        places = np.floor(scaled[..., None] + self.offsets) * self.strides[:, None]
        numbers = (self.firsts + places.sum(axis=1)).astype(np.uint64)
        if self.hashed:
            high = streams.mix.py_func(numbers) >> streams.HALF
            numbers = high * np.uint64(self.size) >> streams.HALF
        return np.asarray(numbers, np.int64)


def tiling_of(spaces: Spaces, tilings: int, tiles: int, most: int) -> Tiling:
    """Categories need only one tiling, with a tile each, which makes it a plain table."""
    if count := spaces.categories:
        zero, one = np.zeros(1), np.ones(1)
        return Tiling(zero + spaces.first_category, one, count, zero[None], one, zero, count, False)
    (lows, highs), size = spaces.ranges.T, len(spaces.names)
    if len(endless := np.flatnonzero(~np.isfinite(spaces.ranges).all(axis=1))):
        name = spaces.names[endless[0]]
        raise InputError(
            f"learner.name = 'tile-q' lays tiles over the range of each number that the agent "
            f"sees, and {len(endless)} have none, such as {name!r}. Give theirs, as in "
            f"domain.ranges = {{ {name} = [-3, 3] }}, or use another learner."
        )
    # Shifts by 1, 3, 5, ... steps, since equal ones would generalise along the diagonal.
    offsets = np.outer(2 * np.arange(size) + 1, np.arange(tilings)) % tilings / tilings
    count = tilings * (tiles + 1) ** size
    if count > most:
        strides = (streams.keys(0, "tiles", np.arange(size + 1)) >> np.uint64(36)).astype(float)
    else:
        strides = np.array([(tiles + 1) ** n for n in range(size + 1)], float)
    scales, firsts = (
        tiles / np.where(highs > lows, highs - lows, 1),
        np.arange(tilings) * strides[-1],
    )
    return Tiling(
        lows, scales, tiles, offsets, strides[:-1], firsts, min(count, most), count > most
    )
