"""A learned policy on its grid."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from optreward.core.sketches import Sketch
from optreward.domains.drawing import CELL, board, centre, draw_walls

ARROWS = {
    "up": "\N{UPWARDS ARROW}",
    "down": "\N{DOWNWARDS ARROW}",
    "left": "\N{LEFTWARDS ARROW}",
    "right": "\N{RIGHTWARDS ARROW}",
}
FAINTEST = 0.2  # an action's least opacity
RARE = 0.05  # of the busiest cell's time. Below that, a cell's action fades.
LARGE_GRID = 24  # cells along a side, beyond which they are drawn smaller
SMALL_CELL = 20  # pixels


def panels(policy: Mapping[str, Any], colour: str) -> list[Sketch]:
    """A cell is darker the more it is visited, and the action of a rarely visited one is faint."""
    shares = [cell["share"] for cells in policy["panels"].values() for cell in cells]
    busiest = max(shares) if any(shares) else 1
    size = CELL if max(policy["width"], policy["height"]) <= LARGE_GRID else SMALL_CELL
    landmarks = {(mark["x"], mark["y"]): mark["name"] for mark in policy["landmarks"]}
    sketches = []
    for title, cells in policy["panels"].items():
        sketch = board(policy["width"], policy["height"], title, size)
        for cell in cells:
            _draw_cell(sketch, cell, cell["share"] / busiest, size, colour)
        draw_walls(sketch, policy["walls"], landmarks, size)
        sketches.append(sketch)
    return sketches


def whereabouts(policy: Mapping[str, Any], colour: str) -> Sketch:
    """All the panels in one, without their actions."""
    shares: dict[tuple[int, int], float] = defaultdict(float)
    for cells in policy["panels"].values():
        for cell in cells:
            shares[cell["x"], cell["y"]] += cell["share"]
    merged = [{"x": x, "y": y, "action": "", "share": share} for (x, y), share in shares.items()]
    (sketch,) = panels({**policy, "panels": {"": merged}}, colour)
    return sketch


def undrawn(policy: Mapping[str, Any]) -> float:
    """The share of its time that the agent spends in states for which its domain has no place."""
    return float(1 - sum(cell["share"] for cells in policy["panels"].values() for cell in cells))


def _draw_cell(
    sketch: Sketch, cell: Mapping[str, Any], visits: float, size: int, colour: str
) -> None:
    """`visits` is the time spent in the cell, over that in the busiest one."""
    x, y = centre(cell["x"], cell["y"], size)
    action = cell["action"]
    sketch.box(
        x - size / 2 + 0.5,
        y - size / 2 + 0.5,
        width=size - 1,
        height=size - 1,
        colour=colour,
        opacity=0.04 + 0.6 * visits**0.7,
        hint=f"{action}; {100 * cell['share']:.1f}% of the time".removeprefix("; "),
    )
    opacity = FAINTEST + (1 - FAINTEST) * min(1, visits / RARE)
    if action in ARROWS:
        sketch.text(x, y + 2, ARROWS[action], size=size / 2, opacity=opacity)
    elif action:
        sketch.text(x, y + 2, action[:6], size=11, opacity=opacity)
