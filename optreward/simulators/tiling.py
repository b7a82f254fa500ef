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
        """The row [sample, tiling] of each tile in which observations [sample, number] lie."""
        scaled = ((observations - self.lows) * self.scales).clip(0, self.tiles)
        places = np.floor(scaled[..., None] + self.offsets) * self.strides[:, None]
        numbers = (self.firsts + places.sum(axis=1)).astype(np.uint64)
        if self.hashed:
            high = streams.mix.py_func(numbers) >> streams.HALF
            numbers = high * np.uint64(self.size) >> streams.HALF
        return np.asarray(numbers, np.int64)


def tiling_of(spaces: Spaces, tilings: int, tiles: int, max_tiles: int) -> Tiling:
    if spaces.categories:
        return _table_of(spaces)
    _check_ranges(spaces)
    lows, highs = spaces.ranges.T
    numbers = len(spaces.names)
    # Shifts by 1, 3, 5, ... steps, since equal ones would generalise along the diagonal.
    offsets = np.outer(2 * np.arange(numbers) + 1, np.arange(tilings)) % tilings / tilings
    all_tiles = tilings * (tiles + 1) ** numbers
    hashed = all_tiles > max_tiles
    if hashed:  # Random strides of 28 bits keep a tile's number exact in a float.
        strides = (streams.keys(0, "tiles", np.arange(numbers + 1)) >> np.uint64(36)).astype(float)
    else:
        strides = np.array([(tiles + 1) ** number for number in range(numbers + 1)], float)
    return Tiling(
        lows=lows,
        scales=tiles / np.where(highs > lows, highs - lows, 1),
        tiles=tiles,
        offsets=offsets,
        strides=strides[:-1],
        firsts=np.arange(tilings) * strides[-1],
        size=min(all_tiles, max_tiles),
        hashed=hashed,
    )


def _table_of(spaces: Spaces) -> Tiling:
    """Categories need only one tiling, with a tile each, which makes it a plain table."""
    return Tiling(
        lows=np.array([spaces.first_category], float),
        scales=np.ones(1),
        tiles=spaces.categories,
        offsets=np.zeros((1, 1)),
        strides=np.ones(1),
        firsts=np.zeros(1),
        size=spaces.categories,
        hashed=False,
    )


def _check_ranges(spaces: Spaces) -> None:
    endless = np.flatnonzero(~np.isfinite(spaces.ranges).all(axis=1))
    if len(endless):
        name = spaces.names[endless[0]]
        raise InputError(
            "This learner lays tiles over the range of each number that the agent sees, and "
            f"{len(endless)} have none, such as {name!r}. Give theirs, as in domain.ranges = "
            f"{{ {name} = [-3, 3] }}, or use another learner."
        )
