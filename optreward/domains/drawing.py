"""A policy or a state placed on its domain's grid, as plain data for a report."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote
from optreward.core.sketches import SIDE, Sketch
from optreward.domains.grid import Cell, Picture
from optreward.domains.interface import Domain
from optreward.domains.tables import TERMINAL, Tables

CELL, MIN_CELL, MARGIN = 36, 4, 2  # pixels
HORIZON = 500  # steps over which a policy is followed
MAX_PLACES = 10_000  # observations that a page can show


def check_drawing(domain: Domain, environment: Any, observations: Iterable[Any]) -> None:
    """Find what would stop a drawing now, and not at the end of a run."""
    picture = domain.picture(environment)
    if picture is None:
        return
    if not isinstance(picture, Picture):
        raise InputError(f"picture() gave {quote(picture)}, not a Picture.")
    for observation in observations:
        place = domain.place(observation)
        match place:
            case None | ((_, _), str()):
                pass
            case _:
                raise InputError(f"place() gave {quote(place)}, not ((x, y), panel title) or None.")


def draw_policy(
    domain: Domain,
    tables: Tables,
    environment: int,
    policy: NDArray[np.uint8],
    epsilon: float,
    origin: int,
    placing: Callable[[Any], tuple[Cell, str] | None] | None = None,
) -> dict[str, Any] | None:
    """The greedy action and the share of time in each cell of each panel; None without a grid."""
    number, key = list(tables.environments.items())[environment]
    picture = domain.picture(key)
    observations = tables.observations[environment]
    if picture is None or len(observations) > MAX_PLACES:
        return None
    shares = occupancy(tables, environment, policy, epsilon, origin)
    # By panel and by cell, the time spent on each action.
    panels: dict[str, dict[Cell, dict[str, float]]] = defaultdict(dict)
    for observation, action, share in zip(observations, policy, shares, strict=False):
        place = placing(observation) if placing else domain.place(observation)
        if place:
            (x, y), panel = place
            times = panels[panel].setdefault((x, y), defaultdict(float))
            times[domain.actions[action]] += share
    return {
        "environment": number,
        "width": picture.grid.width,
        "height": picture.grid.height,
        "walls": sorted(picture.grid.walls),
        "landmarks": [{"x": x, "y": y, "name": name} for (x, y), name in picture.landmarks.items()],
        "panels": {title: _cells(panels[title]) for title in sorted(panels, key=_naturally)},
    }


def _cells(panel: Mapping[Cell, Mapping[str, float]]) -> list[dict[str, Any]]:
    """Observations that share a cell add up their time, and it shows their commonest action."""
    cells = []
    for (x, y), times in panel.items():
        action = max(times, key=times.__getitem__)
        cells.append({"x": x, "y": y, "action": action, "share": round(sum(times.values()), 5)})
    return cells


def board(width: int, height: int, title: str = "", cell: float = CELL) -> Sketch:
    """A sketch for a grid, with a margin for its border."""
    return Sketch(width * cell + 2 * MARGIN, height * cell + 2 * MARGIN, title)


def centre(x: float, y: float, cell: float = CELL) -> tuple[float, float]:
    return MARGIN + (x + 0.5) * cell, MARGIN + (y + 0.5) * cell


def draw_walls(sketch: Sketch, walls: Iterable[Any], marks: Mapping[Any, str], cell: float) -> None:
    """The border, the walls between pairs of cells, and the names of some cells."""
    right, bottom = sketch.width - MARGIN, sketch.height - MARGIN
    corners = [(MARGIN, MARGIN), (right, MARGIN), (right, bottom), (MARGIN, bottom)]
    sketch.line([*corners, corners[0]], thickness=3)
    for a, b in walls:
        x, y = max(a[0], b[0]) - 0.5, max(a[1], b[1]) - 0.5
        end = (x + 1, y) if a[0] == b[0] else (x, y + 1)
        sketch.line([centre(x, y, cell), centre(*end, cell)], thickness=3)
    raised = 0.3 if cell == CELL else 0  # A full-sized cell has room for the agent below a name.
    for (x, y), name in marks.items():
        sketch.text(*centre(x, y - raised, cell), name, "#a01800", 10)


class Stage:
    """A grid with its walls and landmarks, on which an agent is drawn."""

    def __init__(self, picture: Picture) -> None:
        width, height = picture.grid.width, picture.grid.height
        self._cell = max(MIN_CELL, min(CELL, 2 * SIDE // max(width, height)))
        self._empty = board(width, height, "", self._cell)
        draw_walls(self._empty, sorted(picture.grid.walls), picture.landmarks, self._cell)

    def with_agent(self, cells: Iterable[Cell], title: str, is_sure: bool = True) -> Sketch:
        sketch = Sketch(self._empty.width, self._empty.height, title)
        for cell in cells:
            sketch.disc(*centre(*cell, self._cell), 0.3 * self._cell, "blue" if is_sure else "grey")
        sketch.shapes += self._empty.shapes
        return sketch


def sketch_state(domain: Domain, environment: Any, state: Any) -> Sketch:
    """The agent on its grid, if there is one. The title says the rest of the state."""
    picture = domain.picture(environment)
    if not picture:
        return Sketch(height=1, title=quote(state))
    place = domain.place(domain.observe(environment, state))
    if not place:
        return Stage(picture).with_agent([], quote(state))
    cell, title = place
    return Stage(picture).with_agent([cell], title)


def occupancy(
    tables: Tables, environment: int, policy: NDArray[np.uint8], epsilon: float, origin: int
) -> Floats:
    """The share of `HORIZON` steps that a frozen policy spends on each observation.

    It sets out, in the last phase, from the state `origin`, or from a start if that is TERMINAL.
    """
    first, last = tables.first_state[environment : environment + 2]
    shape = (tables.states, len(tables.phases), tables.actions)
    state, phase, action = np.unravel_index(tables.choices(), shape)
    ours = (first <= state) & (state < last) & (phase == len(tables.phases) - 1)
    state = state[ours]
    successor = tables.successor[ours]
    greedy = action[ours] == policy[tables.observation[state]]
    flow = tables.probability[ours] * (epsilon / tables.actions + (1 - epsilon) * greedy)
    size = last - first
    target = np.where(successor == TERMINAL, size, successor - first)
    starts = slice(*tables.first_start[:: tables.turns][environment : environment + 2])
    chances = tables.start_probability[starts] / tables.turns
    start = np.bincount(tables.start_state[starts] - first, chances, size)
    now = start
    if origin != TERMINAL:
        now = (np.arange(first, last) == origin).astype(float)
    total = np.zeros(size)
    for _ in range(HORIZON):
        total += now
        moved = np.bincount(target, flow * now[state - first], size + 1)
        now = moved[:size] + moved[size] * start
    return np.bincount(tables.observation[first:last], total / HORIZON).astype(float)


def _naturally(title: str) -> str:
    """Sorts "charge 2" before "charge 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), title)
