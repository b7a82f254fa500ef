"""The four rooms of Singh, Lewis and Barto (2009), with something in two of the corners."""

import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar, Literal

from pydantic import Field

from optreward.core.settings import Share
from optreward.domains.grid import Cell, Grid, Picture
from optreward.domains.interface import Domain

Corners = tuple[Cell, Cell]

_WALLED_ROWS = {4: (1, 3), 6: (1, 2, 3, 5)}


class FourRooms(Domain):
    """An environment is an ordered pair of different corners, all 12 equally likely."""

    landmarks: ClassVar[tuple[str, str]]

    size: Literal[4, 6] = Field(6, description="The grid's width and height in cells: 4 or 6.")
    slip: Share = Field(0.0, description="The chance that a move takes a random direction.")

    @cached_property
    def grid(self) -> Grid:
        half = self.size // 2
        across = {((x, half - 1), (x, half)) for x in range(self.size - 1)}
        upright = {((half - 1, y), (half, y)) for y in _WALLED_ROWS[self.size]}
        return Grid(self.size, self.size, frozenset(across | upright))

    def all_environments(self) -> Iterable[Corners]:
        ends = (0, self.size - 1)
        return itertools.permutations([(x, y) for y in ends for x in ends], 2)

    def describe(self, environment: Corners) -> str:
        corners = [("S" if y else "N") + ("E" if x else "W") for x, y in environment]
        named = zip(self.landmarks, corners, strict=True)
        return ", ".join(f"{landmark} {corner}" for landmark, corner in named)

    def picture(self, environment: Corners) -> Picture:
        return Picture(self.grid, dict(zip(environment, self.landmarks, strict=True)))
