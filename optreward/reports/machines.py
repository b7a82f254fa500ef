"""A machine as a diagram: its states in columns, by their distance from the initial one."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from optreward.reports.charts import CHARACTER

MAX_EDGES = 40  # that a diagram can hold
MAX_FORMULA = 22  # characters
RADIUS, LINE, MARGIN = 15, 14, 24


def diagram(machine: Mapping[str, Any], title: str) -> dict[str, Any]:
    """What the template draws. `states` is empty if the machine is too large."""
    drawn = {"title": title, "text": machine["text"], "states": [], "arrows": []}
    if len(machine["edges"]) > MAX_EDGES:
        return drawn
    labels = defaultdict(list)
    for source, target, formula, pays in machine["edges"]:
        short = formula if len(formula) <= MAX_FORMULA else f"{formula[: MAX_FORMULA - 3]}..."
        labels[source, target].append(f"{short}: {pays[:MAX_FORMULA]}")
    columns = _columns(machine, list(labels))
    widest = CHARACTER * max(len(text) for texts in labels.values() for text in texts)
    loops = max((len(texts) for (a, b), texts in labels.items() if a == b), default=0)
    across, down = widest + 4 * RADIUS, 7 * RADIUS + LINE * loops
    height = down * max(map(len, columns)) + MARGIN * (len(columns) > 2)
    places = {
        state: (MARGIN + widest / 2 + x * across, height / 2 + (y - (len(own) - 1) / 2) * down)
        for x, own in enumerate(columns)
        for y, state in enumerate(own)
    }
    states = [
        {"name": name, "x": round(x), "y": round(y), "terminal": name in machine["terminal"]}
        for name, (x, y) in places.items()
    ]
    arrows = [
        _arrow(places[a], places[b], across, (b, a) in labels) | {"labels": texts}
        for (a, b), texts in labels.items()
    ]
    width = round(2 * MARGIN + widest + across * (len(columns) - 1))
    return drawn | {"states": states, "arrows": arrows, "width": width, "height": round(height)}


def _columns(machine: Mapping[str, Any], pairs: list[tuple[int, int]]) -> list[list[int]]:
    """Terminal and unreachable states come last."""
    columns, seen = [[machine["initial"]]], {machine["initial"], *machine["terminal"]}
    while later := sorted({b for a, b in pairs if a in columns[-1]} - seen):
        columns.append(later)
        seen.update(later)
    rest = {state for pair in pairs for state in pair}.union(machine["terminal"]).difference(
        *columns
    )
    return [*columns, sorted(rest)] if rest else columns


def _arrow(
    start: tuple[float, float], end: tuple[float, float], across: float, two_way: bool
) -> dict[str, Any]:
    """Its path, and where its last label stands. It bends round other arrows and states."""
    (x, y), (dx, dy) = start, (end[0] - start[0], end[1] - start[1])
    if start == end:
        path = f"M{x - 8:.0f} {y - 13:.0f}c-14 -26 30 -26 17 -1"
        return {"path": path, "x": round(x), "y": round(y - 38)}
    length = math.hypot(dx, dy)
    bend = 3 * RADIUS * (two_way or not dx) + 5 * RADIUS * (abs(dx) > 1.5 * across)
    via = x + dx / 2 - dy / length * bend, y + dy / 2 + dx / length * bend
    tips = [
        [a + (b - a) * (RADIUS + 1) / math.dist(tip, via) for a, b in zip(tip, via, strict=True)]
        for tip in (start, end)
    ]
    path = "M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.0f} {:.0f}".format(*tips[0], *via, *tips[1])
    middle = (x + dx / 2 + via[0]) / 2, (y + dy / 2 + via[1]) / 2
    return {"path": path, "x": round(middle[0]), "y": round(middle[1] - 4)}
