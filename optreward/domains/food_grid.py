"""The gridworld of Dubey, Griffiths and Dayan (2022), whose food may move, or throw the agent."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from pydantic import Field

from optreward.domains.grid import MOVES, Cell, Grid, Picture
from optreward.domains.interface import Domain, Outcome, Preset

Places = tuple[Cell, ...]
"""An environment: where the food lies in each phase."""

CORNERS = 4


class FoodGrid(Domain):
    """An agent starts in one corner of a walled grid, and gains by being on the food in another."""

    fitness_unit = "meals"
    actions = ("stay", *MOVES)
    terms = ("food",)
    events = ("meal",)
    meanings = {
        "food": "ending a step on the food",
        "meal": "eating",
        "x": "the agent's column, from 0 at the left",
        "y": "the agent's row, from 0 at the top",
    }
    fitness = {"meal": 1.0}
    fitness_reward = {"food": 1.0}
    defaults = {
        "lifetime": {"steps": 2500},
        "learner": {"alpha": 0.9, "q_noise": 0, "ties": "random"},
    }
    presets = {"food-grid": Preset("An agent looks for food behind walls, and the food may move.")}

    name: str = "food-grid"
    size: int = Field(7, ge=7, le=51, description="The grid's width and height in cells.")
    world: Literal["fixed", "moving", "teleport"] = Field(
        "fixed",
        description='The food is "fixed", or keeps "moving" to another corner, or eating it makes '
        'the agent "teleport" to a random cell.',
    )
    period: int = Field(
        1250, ge=1, description="The steps between moves of the food, of which there are three."
    )

    @cached_property
    def blocked(self) -> set[Cell]:
        """A cross in the middle, and the two ends of its column."""
        middle = math.ceil(self.size / 2)
        arm = math.ceil(middle / 4)
        at = middle - 1
        line = range(at - arm, at + arm + 1)
        cross = {(at, n) for n in line} | {(n, at) for n in line}
        return cross | {(at, 0), (at, self.size - 1)}

    @cached_property
    def grid(self) -> Grid:
        without_walls = Grid(self.size, self.size)
        walls = set()
        for cell in self.blocked:
            for direction in MOVES:
                beside = without_walls.move(cell, direction)
                if beside != cell:
                    walls.add((min(cell, beside), max(cell, beside)))
        return Grid(self.size, self.size, frozenset(walls))

    def phases(self) -> list[int]:
        if self.world == "moving":
            return [self.period * move for move in range(CORNERS)]
        return [0]

    def all_environments(self) -> Iterator[Places]:
        last = self.size - 1
        for x, y in itertools.product(range(2), repeat=2):
            others = [(x, y), (x, last - y), (last - x, last - y)]
            for order in itertools.permutations(others, len(self.phases()) - 1):
                yield (last - x, y), *order

    def starts(self, environment: Places) -> list[Cell]:
        return [(x, self.size - 1 - y) for x in range(2) for y in range(2)]

    def step(self, environment: Places, state: Cell, action: str, phase: int) -> Iterator[Outcome]:
        ((_, cell),) = self.grid.moves(state, action)
        if cell != environment[phase]:
            yield Outcome(1, cell, term={})
            return
        landings = [cell]
        if self.world == "teleport":
            landings = [free for free in self.grid.cells if free not in self.blocked | {cell}]
        for reached in landings:
            yield Outcome(1 / len(landings), reached, ["meal"], "food")

    def variables(self, state: Cell) -> dict[str, float]:
        return {"x": state[0], "y": state[1]}

    def describe(self, environment: Places) -> str:
        return "food at " + ", then ".join(map(str, environment))

    def picture(self, environment: Places) -> Picture:
        if len(environment) == 1:
            return Picture(self.grid, {environment[0]: "food"})
        return Picture(self.grid, {cell: f"food {n}" for n, cell in enumerate(environment, 1)})

    def place(self, observation: Cell) -> tuple[Cell, str]:
        return observation, ""
