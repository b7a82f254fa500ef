"""Gridworlds in which an agent only walks, and letters on the floor are the labels."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.settings import Share
from optreward.core.texts import content_lines, read_text
from optreward.domains.enumeration import MAX_STATES
from optreward.domains.grid import MOVES, Cell, Grid, Picture
from optreward.domains.interface import Domain, Outcome
from optreward.numerics import streams

MAX_BYTES = 1_000_000

LEARNER = {"alpha": 0.5, "gamma": 0.9, "q_init": 2, "q_noise": 0, "ties": "random"}
EPISODE = 1000


@dataclass(frozen=True, eq=False)
class Map:
    name: str
    grid: Grid
    starts: list[Cell]
    letters: Mapping[Cell, str]

    def __repr__(self) -> str:
        return self.name


def read_map(path: Path) -> Map:
    """X is wall, and borders it. A is a start, a small letter a label, and a space or dot free."""
    text = read_text(path, MAX_BYTES, "map")
    lines = content_lines(text)
    _check_comments(path, text, lines)
    for number, row in lines:
        where = f"{path}, line {number}"
        odd = re.search("[^XAa-z .]", row)
        if odd:
            raise InputError(
                f"{where}: {quote(odd[0])} is not X (wall), A (start), a small letter or a space."
            )
        if len(row) != len(lines[0][1]):
            raise InputError(
                f"{where}: the map is ragged. This row has {len(row)} cells, and the first has "
                f"{len(lines[0][1])}. Make them equal, with X at both ends."
            )
        is_top_or_bottom = number in (lines[0][0], lines[-1][0])
        border = row if is_top_or_bottom else row[0] + row[-1]
        if set(border) != {"X"}:
            raise InputError(f"{where}: the map's border must be X all round.")
    rows = [row[1:-1] for _, row in lines[1:-1]]
    refuse_past(MAX_STATES, sum(map(len, rows)), f"The cells of {path}", "Use a smaller map.")
    cells = {(x, y): mark for y, row in enumerate(rows) for x, mark in enumerate(row)}
    starts = [cell for cell, mark in cells.items() if mark == "A"]
    if not starts:
        raise InputError(f"{path} has no start. Mark one with A. Walls are X; # is a comment.")
    letters = {cell: mark for cell, mark in cells.items() if mark.islower()}
    return Map(path.name, Grid(len(rows[0]), len(rows), _walls(cells)), starts, letters)


def _walls(cells: Mapping[Cell, str]) -> frozenset[tuple[Cell, Cell]]:
    """One lies between each X and each free cell beside it."""
    walls = set()
    for (x, y), mark in cells.items():
        for dx, dy in MOVES.values():
            beside = (x + dx, y + dy)
            if mark == "X" and cells.get(beside, "X") != "X":
                walls.add((min((x, y), beside), max((x, y), beside)))
    return frozenset(walls)


def _check_comments(path: Path, text: str, rows: list[tuple[int, str]]) -> None:
    """Many maps draw walls as #. Refuse a line that would lose cells to a comment."""
    widths = {len(row) for _, row in rows}
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        if "#" in line and len(line) in widths and re.fullmatch("[X#][XAa-z .#]*[X#]", line):
            banner = "X" not in line and not rows[0][0] < number < rows[-1][0]
            if not banner:
                raise InputError(
                    f"{path}, line {number}: # starts a comment, but {quote(line)} looks like a "
                    "row of the map. Write walls as X."
                )


def _is_open(drawn: Map, hazards: str) -> bool:
    """Whether every letter can be reached without stepping on a hazard."""
    reached = list(drawn.starts)
    seen = {*reached, *(cell for cell, letter in drawn.letters.items() if letter in hazards)}
    for cell in reached:
        beside = {drawn.grid.move(cell, way) for way in MOVES} - seen
        reached += beside
        seen |= beside
    return seen >= drawn.letters.keys()


class Walk(Domain):
    """An environment is a map, and a state is a cell."""

    actions = ("up", "right", "down", "left")
    paths: ClassVar = ("maps",)
    hazards: ClassVar[str] = ""
    """Letters that must not bar the way to any other in a generated map."""

    maps: list[str] | None = Field(
        None,
        min_length=1,
        description="Files with text maps, each of which is an environment.",
        examples=[["map.txt"]],
    )
    generated: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Instead, generate this many maps with the letters at random places.",
        examples=[10],
    )
    map_seed: int = Field(0, ge=0, le=2**63 - 1, description="The seed of the generated maps.")
    slip: Share = Field(0.0, description="The chance that a move takes a random direction.")

    def usual(self) -> Map:
        """The map of a spec that neither names nor generates any."""
        raise NotImplementedError

    def scattered(self, like: Map, letters: Iterable[str], number: int) -> Map:
        """The generated map of this number: a grid `like` another, with the letters at random."""
        free = [cell for cell in like.grid.cells if cell not in like.starts]
        key = streams.keys(self.map_seed, "maps", [number])
        letters = list(letters)
        for first in itertools.count(0, len(free)):
            draws = streams.draws(key, np.arange(first, first + len(free)), 0)
            places = (free[at] for at in np.argsort(draws, kind="stable"))
            scattered = dict(zip(places, letters, strict=False))
            drawn = Map(f"generated {number}", like.grid, like.starts, scattered)
            if not self.hazards or _is_open(drawn, self.hazards):
                break
        return drawn

    def all_environments(self) -> list[Map]:
        if self.maps and self.generated:
            raise InputError("domain.maps and domain.generated are both set. Remove one.")
        if self.maps:
            return [read_map(Path(path)) for path in self.maps]
        usual = self.usual()
        if not self.generated:
            return [usual]
        letters = sorted(usual.letters.values())
        return [self.scattered(usual, letters, number) for number in range(self.generated)]

    def starts(self, environment: Map) -> list[Cell]:
        return environment.starts

    def step(self, environment: Map, state: Cell, action: str, phase: int) -> Iterator[Outcome]:
        for chance, cell in environment.grid.moves(state, action, self.slip):
            yield Outcome(chance, cell, labels=environment.letters.get(cell, ""))

    def picture(self, environment: Map) -> Picture:
        return Picture(environment.grid, environment.letters)

    def place(self, observation: Any) -> tuple[Cell, str]:
        return observation, ""
