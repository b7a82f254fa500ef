"""Foraging (Sorg, Singh and Lewis 2010): a worm waits at the end of one of three corridors."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import Field

from optreward.core.settings import Share
from optreward.domains.grid import MOVES, Cell, Grid, Picture
from optreward.domains.interface import Domain, Outcome, Preset

GRID = Grid(3, 3, frozenset(((x, y), (x, y + 1)) for x in (1, 2) for y in (0, 1)))
ENDS = {(2, 0): "top", (2, 1): "middle", (2, 2): "bottom"}


class State(NamedTuple):
    cell: Cell
    worm: Cell


class Sight(NamedTuple):
    cell: Cell
    worm_here: bool


class Foraging(Domain):
    """An agent hunts a worm at the end of one of three corridors. An eaten worm reappears in
    another."""

    fitness_unit = "worms"
    actions = (*MOVES, "eat")
    terms = ("worm", "constant")
    events = ("meal",)
    meanings = {
        "worm": "eating the worm",
        "constant": "every step",
        "meal": "eating the worm",
    }
    fitness = {"meal": 1.0}
    fitness_reward = {"worm": 1.0}
    defaults = {
        "lifetime": {"steps": 5000},
        "learner": {"name": "pgrd"},
        "search": {"confirm": 240, "explain": 24},
    }
    presets = {"foraging": Preset("A short-sighted planner that adapts its reward hunts a worm.")}

    name: str = "foraging"
    slip: Share = Field(0.1, description="The chance that a move takes a random direction.")
    hidden: bool = Field(False, description="The agent sees only whether the worm is here.")

    def starts(self, environment: None) -> list[State]:
        return [State(cell, worm) for cell in GRID.cells for worm in ENDS]

    def step(self, environment: None, state: State, action: str, phase: int) -> Iterator[Outcome]:
        if action == "eat" and state.cell == state.worm:
            for worm in ENDS:
                if worm != state.worm:
                    yield Outcome(
                        0.5, State(state.cell, worm), ["meal"], {"worm": 1, "constant": 1}
                    )
            return
        for chance, cell in GRID.moves(state.cell, action, self.slip):
            yield Outcome(chance, State(cell, state.worm), term="constant")

    def observe(self, environment: None, state: State) -> State | Sight:
        return Sight(state.cell, state.cell == state.worm) if self.hidden else state

    def site(self, observation: State | Sight) -> Cell:
        return observation.cell

    def picture(self, environment: None) -> Picture:
        return Picture(GRID, {})

    def place(self, observation: State | Sight) -> tuple[Cell, str]:
        if isinstance(observation, Sight):
            return observation.cell, "the worm is " + ("here" if observation.worm_here else "away")
        return observation.cell, f"the worm is at the {ENDS[observation.worm]}"
