"""Cells, walls and moves. A cell is (x, y), from the top left."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

Cell = tuple[int, int]

MOVES: Mapping[str, Cell] = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


@dataclass(frozen=True)
class Grid:
    """A rectangle of cells. A wall is a pair of neighbouring cells, the smaller first."""

    width: int
    height: int
    walls: frozenset[tuple[Cell, Cell]] = frozenset()

    @property
    def cells(self) -> list[Cell]:
        return [(x, y) for y in range(self.height) for x in range(self.width)]

    def move(self, cell: Cell, direction: str) -> Cell:
        """The cell that a move reaches. A blocked move stays put."""
        dx, dy = MOVES[direction]
        target = (cell[0] + dx, cell[1] + dy)
        inside = 0 <= target[0] < self.width and 0 <= target[1] < self.height
        walled = (cell, target) in self.walls or (target, cell) in self.walls
        return target if inside and not walled else cell

    def moves(self, cell: Cell, action: str, slip: float = 0.0) -> Iterator[tuple[float, Cell]]:
        """Where an action leads, with probabilities. A move slips to a random direction."""
        if action not in MOVES:
            yield 1.0, cell
            return
        yield 1 - slip, self.move(cell, action)
        if slip:
            yield from ((slip / len(MOVES), self.move(cell, direction)) for direction in MOVES)


class Picture(NamedTuple):
    """A grid, and the names of the things on it."""

    grid: Grid
    landmarks: Mapping[Cell, str]
