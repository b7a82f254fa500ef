"""Where everything on a chart stands in pixels, for templates/drawings.html."""

import textwrap
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.sketches import Shape
from optreward.reports.charts import CHARACTER, Chart, MarkKind, Ticks

TOP = 8
RIGHT_MARGIN = 22
BOTTOM_MARGIN = 42  # pixels


class Geometry(NamedTuple):
    left: float
    right: float
    top: float
    bottom: float
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, list[str]]]
    """Each has the lines of its label."""
    marks: list[dict[str, Any]]
    """The chart's marks, each with its `path` and its `shift`."""


def geometry(chart: Chart) -> Geometry:
    coordinates = [np.array(mark["points"], float).reshape(-1, 2) for mark in chart.marks]
    xs, ys = _extremes(coordinates)

    y = chart.y.ticks(ys, len(chart.y.names) or 6)
    if chart.y.names:
        y = y._replace(low=y.high, high=y.low)  # Categories read downwards.
    room = int(0.45 * chart.width / CHARACTER)
    y_labels = {place: _wrapped(label, room) for place, label in y.labels.items()}
    longest = max((len(line) for lines in y_labels.values() for line in lines), default=0)
    left = (26 if chart.y.label else 10) + CHARACTER * longest
    right = chart.width - RIGHT_MARGIN
    bottom = chart.height - BOTTOM_MARGIN

    widest = max(map(len, chart.x.labels()), default=9) * CHARACTER + 3
    x = chart.x.ticks(xs, max(2, int((right - left) / widest)))

    marks = []
    for mark, xy, shift in zip(chart.marks, coordinates, chart.shifts(), strict=True):
        across = _pixels(xy[:, 0], x, left, right)
        down = _pixels(xy[:, 1], y, bottom, TOP)
        marks.append({**mark, "path": _path(mark["kind"], across, down), "shift": shift})
    x_places = _pixels(np.array(list(x.labels)), x, left, right)
    y_places = _pixels(np.array(list(y.labels)), y, bottom, TOP)
    x_ticks = list(zip(x_places, x.labels.values(), strict=True))
    y_ticks = list(zip(y_places, y_labels.values(), strict=True))
    return Geometry(left, right, TOP, bottom, x_ticks, y_ticks, marks)


def _extremes(coordinates: list[Floats]) -> tuple[list[float], list[float]]:
    """The least and the greatest x, and the same of y, if there are any points."""
    if not any(map(len, coordinates)):
        return [], []
    every = np.concatenate(coordinates)
    xs, ys = np.stack([every.min(axis=0), every.max(axis=0)], axis=1).tolist()
    return xs, ys


def _wrapped(label: str, room: int) -> list[str]:
    if len(label) <= room and label.split() == [label]:  # Most are numbers, and wrapping is slow.
        return [label]
    return textwrap.wrap(label, room, max_lines=2, placeholder="...")


def _pixels(values: Floats, axis: Ticks, start: float, end: float) -> list[float]:
    """Where values lie on an axis that runs from the pixel `start` to `end`."""
    pixels = start + (values - axis.low) / (axis.high - axis.low) * (end - start)
    return list(pixels.round(1).tolist())


def _path(kind: MarkKind, xs: list[float], ys: list[float]) -> str:
    places = [f"{x} {y}" for x, y in zip(xs, ys, strict=True)]
    if kind in ("dots", "specks"):
        return "".join(f"M{place}h0" for place in places)
    if kind == "strokes":
        pairs = zip(places[::2], places[1::2], strict=True)
        return "".join(f"M{start}L{end}" for start, end in pairs)
    return "M" + "L".join(places)


def points(shape: Shape) -> str:
    """The corners of a sketch's polygon or line."""
    return " ".join(f"{x},{y}" for x, y in shape.points)


def legend(chart: Chart) -> list[tuple[float, int, str, str]]:
    """Each entry's x, line, label and colour, for a chart that stands alone in a file."""
    entries = []
    x = 0.0
    line = 0
    for label, colour in chart.legend.items():
        width = 28 + CHARACTER * len(label)
        if x and x + width > chart.width:
            x = 0.0
            line += 1
        entries.append((round(x, 1), line, label, colour))
        x += width
    return entries
