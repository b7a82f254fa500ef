"""A learned policy on its grid."""

from collections.abc import Mapping
from typing import Any

from optreward.core.sketches import Sketch
from optreward.domains.drawing import CELL, board, centre, draw_walls

ARROWS = {"up": "\N{UPWARDS ARROW}", "down": "\N{DOWNWARDS ARROW}"}
ARROWS |= {"left": "\N{LEFTWARDS ARROW}", "right": "\N{RIGHTWARDS ARROW}"}
FAINTEST, RARE = (
    0.2,
    0.05,
)  # an action's opacity; the share of the busiest cell's time below which it fades


def panels(policy: Mapping[str, Any], colour: str) -> list[Sketch]:
    """A cell is darker the more it is visited, and the action of a rarely visited one is faint."""
    most = max((cell["share"] for own in policy["panels"].values() for cell in own), default=0) or 1
    size, drawn = CELL if max(policy["width"], policy["height"]) <= 24 else 20, []
    for title, cells in policy["panels"].items():
        sketch = board(policy["width"], policy["height"], title, size)
        for cell in cells:
            (x, y), action, share = (
                centre(cell["x"], cell["y"], size),
                cell["action"],
                cell["share"] / most,
            )
            hint = f"{action}; {100 * cell['share']:.1f}% of the time"
            square = x - size / 2 + 0.5, y - size / 2 + 0.5, size - 1, size - 1
            sketch.box(*square, colour, opacity=0.04 + 0.6 * share**0.7, hint=hint)
            opacity = FAINTEST + (1 - FAINTEST) * min(1, share / RARE)
            shown, height = (ARROWS[action], size / 2) if action in ARROWS else (action[:6], 11)
            sketch.text(x, y + 2, shown, size=height, opacity=opacity)
        marks = {(mark["x"], mark["y"]): mark["name"] for mark in policy["landmarks"]}
        draw_walls(sketch, policy["walls"], marks, size)
        drawn.append(sketch)
    return drawn
