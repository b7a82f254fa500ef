"""Office (Toro Icarte et al. 2022): fetch things through twelve rooms, and break no decoration."""

from optreward.domains.grid import Cell, Grid
from optreward.domains.interface import Preset
from optreward.domains.maps import EPISODE, LEARNER, Map, Walk
from optreward.machines.recipes import visiting

WIDTH, HEIGHT, ROOM = 12, 9, 3

# As published, with y upward.
START = (2, 1)
THINGS = {
    "a": [(1, 1)],
    "b": [(1, 7)],
    "c": [(10, 7)],
    "d": [(10, 1)],
    "e": [(7, 4)],
    "f": [(8, 2), (3, 6)],
    "g": [(4, 4)],
    "n": [(4, 1), (7, 1), (4, 7), (7, 7), (1, 4), (10, 4)],
}
SIDE_DOORS = (1, 7)  # their y, in every wall
DOORS_ABOVE = {2: (1, 10), 5: (1, 4, 7, 10)}  # their x, by the y below the wall


def _flipped(x: int, y: int) -> Cell:
    return x, HEIGHT - 1 - y


class Office(Walk):
    """An agent runs errands through twelve rooms, and must not step on a decoration."""

    label_meanings = {
        "a": "corner room A",
        "b": "corner room B",
        "c": "corner room C",
        "d": "corner room D",
        "e": "mail",
        "f": "coffee",
        "g": "the office",
        "n": "a decoration",
    }
    hazards = "n"
    built_in_tasks = {
        "coffee": visiting(["f"], "g", failed_by="n"),
        "mail": visiting(["e"], "g", failed_by="n"),
        "both": visiting(["e", "f"], "g", failed_by="n"),
        "patrol": visiting(["abcd"], failed_by="n"),
    }
    defaults = {"lifetime": {"steps": 100_000, "episode": EPISODE}, "learner": LEARNER}
    presets = {"office": Preset("Four errands in turn, each a reward machine.", method="genetic")}

    name: str = "office"

    def usual(self) -> Map:
        upright = {
            (_flipped(x - 1, y), _flipped(x, y))
            for x in range(ROOM, WIDTH, ROOM)
            for y in range(HEIGHT)
            if y not in SIDE_DOORS
        }
        across = {
            (_flipped(x, y + 1), _flipped(x, y))
            for y, doors in DOORS_ABOVE.items()
            for x in range(WIDTH)
            if x not in doors
        }
        letters = {_flipped(*cell): letter for letter, cells in THINGS.items() for cell in cells}
        grid = Grid(WIDTH, HEIGHT, frozenset(upright | across))
        return Map("the office", grid, [_flipped(*START)], letters)
