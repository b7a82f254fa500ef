"""A machine as a diagram: its states in columns, by their distance from the initial one."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from optreward.core.sketches import Point, Sketch
from optreward.reports.charts import CHARACTER
from optreward.reports.wording import listing, shortened

MAX_EDGES = 40  # that a diagram can hold
MAX_FORMULA = 22  # characters
RADIUS = 15
LINE = 14
MARGIN = 24
ARROW = "#555555"
STATE = "#e3f0f8"


def key(machines: Iterable[Mapping[str, Any]], meanings: Mapping[str, str], stepped: bool) -> str:
    """What the letters and signs on these machines' arrows stand for."""
    letters = set()
    for machine in machines:
        for _, _, condition, _ in machine["edges"]:
            letters.update(re.findall(r"\b[a-z]\b", condition))
    known = [f"{letter} is {meanings[letter]}" for letter in sorted(letters) if letter in meanings]
    if stepped:
        sentences = ["A letter holds when the state after a step has that label."]
    else:
        sentences = ["A letter holds when a step reaches its thing."]
    if known:
        sentences.append(f"Here {listing(known)}.")
    sentences.append('The sign ! means "not", & means "and", and | means "or".')
    return " ".join(sentences)


def diagram(machine: Mapping[str, Any], title: str) -> Sketch | None:
    """A drawing of a machine, or None if it is too large."""
    if not 0 < len(machine["edges"]) <= MAX_EDGES:
        return None
    labels: dict[tuple[int, int], list[str]] = defaultdict(list)
    for source, target, condition, pay in machine["edges"]:
        labels[source, target].append(f"{shortened(condition, MAX_FORMULA)}: {pay[:MAX_FORMULA]}")

    columns = _columns(machine, list(labels))
    widest = CHARACTER * max(len(text) for texts in labels.values() for text in texts)
    loops = [len(texts) for (source, target), texts in labels.items() if source == target]
    across = widest + 4 * RADIUS
    down = 7 * RADIUS + LINE * max(loops, default=0)
    height = down * max(map(len, columns))
    if len(columns) > 2:  # Arrows that skip a column bend further.
        height += MARGIN
    places = {}
    for column, states in enumerate(columns):
        for row, state in enumerate(states):
            x = MARGIN + widest / 2 + column * across
            y = height / 2 + (row - (len(states) - 1) / 2) * down
            places[state] = x, y

    sketch = Sketch(round(2 * MARGIN + widest + across * (len(columns) - 1)), round(height), title)
    x, y = places[machine["initial"]]
    _arrow(sketch, [(x - 38, y), (x - RADIUS - 1, y)])
    label_places = {}
    for source, target in labels:
        two_way = (target, source) in labels
        label_places[source, target] = _edge(
            sketch, places[source], places[target], across, two_way
        )
    for state, place in places.items():
        _state(sketch, place, state, is_terminal=state in machine["terminal"])
    for pair, place in label_places.items():
        _labels(sketch, place, labels[pair])
    return sketch


def _state(sketch: Sketch, place: Point, state: int, is_terminal: bool) -> None:
    x, y = place
    rings = [RADIUS, RADIUS - 3] if is_terminal else [RADIUS]
    for radius in rings:
        sketch.disc(x, y, radius, "blue")
        sketch.disc(x, y, radius - 1, STATE)
    sketch.text(x, y, state)


def _labels(sketch: Sketch, place: Point, texts: list[str]) -> None:
    """Write an arrow's labels one above another, with the last at `place`."""
    x, bottom = place
    for line, text in enumerate(reversed(texts)):
        width = 0.85 * CHARACTER * len(text)
        y = bottom - LINE * line
        sketch.box(x - width / 2, y - 6, width, 12, "white", opacity=0.85)
        sketch.text(x, y, text)


def _columns(machine: Mapping[str, Any], pairs: list[tuple[int, int]]) -> list[list[int]]:
    """The states by their distance from the initial one, then terminal and unreachable ones."""
    columns = [[machine["initial"]]]
    seen = {machine["initial"], *machine["terminal"]}
    while later := sorted({target for source, target in pairs if source in columns[-1]} - seen):
        columns.append(later)
        seen.update(later)
    states = {state for pair in pairs for state in pair}.union(machine["terminal"])
    if rest := states.difference(*columns):
        columns.append(sorted(rest))
    return columns


def _edge(sketch: Sketch, start: Point, end: Point, across: float, two_way: bool) -> Point:
    """Draw an arrow that bends round others and round states. Gives where its last label stands."""
    x, y = start
    dx, dy = end[0] - x, end[1] - y
    if start == end:
        _arrow(sketch, [(x - 8, y - 13), (x - 22, y - 39), (x + 22, y - 39), (x + 9, y - 14)])
        return x, y - 42
    length = math.hypot(dx, dy)
    bend = 0
    if two_way or dx == 0:
        bend += 3 * RADIUS
    if abs(dx) > 1.5 * across:
        bend += 5 * RADIUS
    via = np.array([x + dx / 2 - dy / length * bend, y + dy / 2 + dx / length * bend])
    first, last = (tip + (via - tip) * (RADIUS + 1) / math.dist(tip, via) for tip in (start, end))
    _arrow(sketch, [first, via, last])
    return (x + dx / 2 + via[0]) / 2, (y + dy / 2 + via[1]) / 2 - 8


def _arrow(sketch: Sketch, controls: list[Any]) -> None:
    """Draw an arrow along the Bezier curve that has these control points."""
    along = np.linspace(0, 1, 17)[:, None, None]
    points = np.array(controls, float)[None]
    while points.shape[1] > 1:
        points = (1 - along) * points[:, :-1] + along * points[:, 1:]
    sketch.line(points[:, 0].tolist(), ARROW, 1)
    tip = points[-1, 0]
    back = points[-2, 0] - tip
    back *= 8 / (np.hypot(*back) or 1)
    aside = np.array([back[1], -back[0]]) / 2
    sketch.polygon([tip, tip + back + aside, tip + back - aside], ARROW)
