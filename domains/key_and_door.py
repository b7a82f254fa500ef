"""A domain as a user writes one: fetch a key, then reach the door without falling in the pit.

optreward search searches/key-and-door.toml
"""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import Field

from optreward import MOVES, Domain, Grid, Outcome, Picture

Cell = tuple[int, int]

GRID = Grid(7, 5)
START, DOOR, PIT = (0, 2), (6, 2), (3, 2)


class State(NamedTuple):
    cell: Cell
    has_key: bool


class KeyAndDoor(Domain):
    actions = tuple(MOVES)
    terms = ("move", "key", "door", "pit")  # A reward is a value for each of these.
    events = ("escape", "fall")  # These are counted, and `fitness` says what they are worth.
    meanings = {  # Optional: reports then say what these names mean.
        "move": "any other step",
        "key": "picking up the key",
        "door": "leaving by the door",
        "pit": "falling in the pit",
        "escape": "leaving by the door",
        "fall": "falling in the pit",
    }
    fitness = {"escape": 1.0}
    fitness_reward = {"door": 1.0}  # The baseline, which pays what fitness counts.
    defaults = {"lifetime": {"steps": 20_000, "episode": 100}}

    slip: float = Field(0.1, ge=0, le=1, description="the chance of a move in a random direction")

    def all_environments(self) -> dict[Cell, float]:
        """Where the key lies: usually near the start."""
        return {(1, 0): 0.4, (1, 4): 0.4, (6, 0): 0.2}

    def starts(self, environment: Cell) -> list[State]:
        return [State(START, has_key=False)]

    def step(self, environment: Cell, state: State, action: str, phase: int) -> Iterator[Outcome]:
        for chance, cell in GRID.moves(state.cell, action, self.slip):
            finds = cell == environment and not state.has_key
            after = State(cell, state.has_key or finds)
            if cell == PIT:
                yield Outcome(chance, after, ["fall"], "pit", terminal=True)
            elif cell == DOOR and state.has_key:
                yield Outcome(chance, after, ["escape"], "door", terminal=True)
            else:
                yield Outcome(chance, after, term="key" if finds else "move")

    def describe(self, environment: Cell) -> str:
        return f"key at {environment}"

    def picture(self, environment: Cell) -> Picture:  # Optional: with `place`, it draws policies.
        return Picture(GRID, {environment: "key", DOOR: "door", PIT: "pit"})

    def place(self, observation: State) -> tuple[Cell, str]:
        return observation.cell, "with the key" if observation.has_key else "without it"
