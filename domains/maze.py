"""A domain drawn as text, whose reward is a weighted sum of features.

optreward search searches/maze.toml
"""

from collections.abc import Iterator

from optreward import MOVES, Domain, Grid, Outcome, Picture

Cell = tuple[int, int]

MAP = ["S.#.....#..", "..#.###.#.#", "..#.#...#..", "..#.#.###.#", "....#.....G"]

MARKS = {(x, y): mark for y, row in enumerate(MAP) for x, mark in enumerate(row)}
GRID = Grid(len(MAP[0]), len(MAP))
START = next(cell for cell in MARKS if MARKS[cell] == "S")
GOAL = next(cell for cell in MARKS if MARKS[cell] == "G")


def distance(cell: Cell) -> int:
    return abs(cell[0] - GOAL[0]) + abs(cell[1] - GOAL[1])


class Maze(Domain):
    actions = tuple(MOVES)
    terms = ("goal", "bump", "nearer")
    events = ("arrival",)
    meanings = {
        "goal": "reaching the goal",
        "bump": "walking into a wall",
        "nearer": "coming a cell nearer to the goal",
        "arrival": "reaching the goal",
    }
    fitness = {"arrival": 1.0}
    fitness_reward = {"goal": 1.0}
    defaults = {"lifetime": {"steps": 20_000, "episode": 200}}

    def starts(self, environment: None) -> list[Cell]:
        return [START]

    def step(self, environment: None, state: Cell, action: str, phase: int) -> Iterator[Outcome]:
        target = GRID.move(state, action)
        cell = state if MARKS[target] == "#" else target
        arrives = cell == GOAL
        # Each term's value is multiplied by its amount here.
        features = {
            "goal": arrives,
            "bump": cell == state,
            "nearer": distance(state) - distance(cell),
        }
        events = ["arrival"] if arrives else []
        yield Outcome(1, cell, events, features, terminal=arrives)

    def picture(self, environment: None) -> Picture:
        return Picture(GRID, {cell: mark for cell, mark in MARKS.items() if mark != "."})

    def place(self, observation: Cell) -> tuple[Cell, str]:
        return observation, ""
