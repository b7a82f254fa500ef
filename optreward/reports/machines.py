"""A machine as a diagram: its states in columns, by their distance from the initial one."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from optreward.core.sketches import Point, Sketch
from optreward.reports.charts import CHARACTER
from optreward.reports.wording import listing

MAX_EDGES = 40  # that a diagram can hold
MAX_FORMULA = 22  # characters
RADIUS, LINE, MARGIN = 15, 14, 24
ARROW, STATE = "#555555", "#e3f0f8"


def key(machines: Iterable[Mapping[str, Any]], meanings: Mapping[str, str]) -> str:
    """What the letters and signs on these machines' arrows stand for."""
    letters = {
        c for own in machines for edge in own["edges"] for c in re.findall(r"\b[a-z]\b", edge[2])
    }
    known = [f"{letter} is {meanings[letter]}" for letter in sorted(letters) if letter in meanings]
    told = f"Here {listing(known)}. " if known else ""
    signs = 'The sign ! means "not", & means "and", and | means "or".'
    return f"A letter holds when a step reaches its thing. {told}{signs}"


def diagram(machine: Mapping[str, Any], title: str) -> Sketch | None:
    """None if the machine is too large."""
    if not 0 < len(machine["edges"]) <= MAX_EDGES:
        return None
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
    sketch = Sketch(round(2 * MARGIN + widest + across * (len(columns) - 1)), round(height), title)
    x, y = places[machine["initial"]]
    _arrow(sketch, [(x - 38, y), (x - RADIUS - 1, y)])
    spots = {
        pair: _edge(sketch, places[pair[0]], places[pair[1]], across, pair[::-1] in labels)
        for pair in labels
    }
    for name, (x, y) in places.items():
        for radius in (RADIUS, RADIUS - 3)[: 1 + (name in machine["terminal"])]:
            sketch.disc(x, y, radius, "blue")
            sketch.disc(x, y, radius - 1, STATE)
        sketch.text(x, y, name)
    for pair, (x, y) in spots.items():
        for above, text in enumerate(reversed(labels[pair])):
            wide, line = 0.85 * CHARACTER * len(text), y - LINE * above
            sketch.box(x - wide / 2, line - 6, wide, 12, "white", opacity=0.85)
            sketch.text(x, line, text)
    return sketch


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


def _edge(sketch: Sketch, start: Point, end: Point, across: float, two_way: bool) -> Point:
    """Draw an arrow that bends round others and round states. Gives where its last label stands."""
    (x, y), (dx, dy) = start, (end[0] - start[0], end[1] - start[1])
    if start == end:
        _arrow(sketch, [(x - 8, y - 13), (x - 22, y - 39), (x + 22, y - 39), (x + 9, y - 14)])
        return x, y - 42
    length = math.hypot(dx, dy)
    bend = 3 * RADIUS * (two_way or not dx) + 5 * RADIUS * (abs(dx) > 1.5 * across)
    via = np.array([x + dx / 2 - dy / length * bend, y + dy / 2 + dx / length * bend])
    first, last = (tip + (via - tip) * (RADIUS + 1) / math.dist(tip, via) for tip in (start, end))
    _arrow(sketch, [first, via, last])
    return (x + dx / 2 + via[0]) / 2, (y + dy / 2 + via[1]) / 2 - 8


def _arrow(sketch: Sketch, controls: list[Any]) -> None:
    """Along a Bezier curve."""
    along, points = np.linspace(0, 1, 17)[:, None, None], np.array(controls, float)[None]
    while points.shape[1] > 1:
        points = (1 - along) * points[:, :-1] + along * points[:, 1:]
    sketch.line(points[:, 0].tolist(), ARROW, 1)
    tip, back = points[-1, 0], points[-2, 0] - points[-1, 0]
    back *= 8 / (np.hypot(*back) or 1)
    aside = np.array([back[1], -back[0]]) / 2
    sketch.polygon([tip, tip + back + aside, tip + back - aside], ARROW)
