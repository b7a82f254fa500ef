"""A drawing as plain shapes, for a page, a replay, a figure or an array of pixels."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.errors import InputError, quote, refuse_past, suggest

Point = tuple[float, float]
ShapeKind = Literal["polygon", "line", "disc", "text"]

SIDE = 360  # pixels, of the longer side of a view
MAX_SHAPES = 100_000

NAMED = {
    "black": "#222222",
    "grey": "#888888",
    "silver": "#e4e4e4",
    "white": "#ffffff",
    "blue": "#0072b2",
    "sky": "#56b4e9",
    "green": "#009e73",
    "yellow": "#f0e442",
    "orange": "#e69f00",
    "red": "#d55e00",
    "pink": "#cc79a7",
    "brown": "#8a5a3c",
}


class Shape(NamedTuple):
    """One shape of a sketch, in pixels, with y downward."""

    kind: ShapeKind
    points: tuple[Point, ...]
    size: float  # a line's width, a disc's radius or the height of text
    colour: str
    opacity: float = 1
    text: str = ""  # for other shapes, what a page shows under the pointer


@dataclass
class Sketch:
    """Something to draw on. Places are in pixels with y downward, until `view` is called."""

    width: float = SIDE
    height: float = SIDE
    title: str = ""
    shapes: list[Shape] = field(default_factory=list)
    _origin: Point = (0, 0)
    _scale: Point = (1, 1)

    def view(self, left: float, bottom: float, right: float, top: float) -> None:
        """Say which part of your own coordinates is shown."""
        across = right - left
        up = top - bottom
        if not (across and up and math.isfinite(across * up)):
            raise InputError("A sketch's view needs a finite width and height.")
        scale = SIDE / max(abs(across), abs(up))
        self.width = abs(across) * scale
        self.height = abs(up) * scale
        self._origin = left, top
        self._scale = math.copysign(scale, across), -math.copysign(scale, up)

    def _add(
        self,
        kind: ShapeKind,
        points: Sequence[Point],
        size: float,
        colour: str,
        opacity: float = 1,
        text: str = "",
    ) -> None:
        refuse_past(MAX_SHAPES, len(self.shapes) + 1, "The shapes of a sketch", "Draw fewer.")
        colour = NAMED.get(colour, colour)
        if not re.fullmatch("#[0-9a-fA-F]{6}", colour):
            raise InputError(
                f"Unknown colour {quote(colour)}. {suggest(colour, NAMED)} Or #rrggbb."
            )
        left, top = self._origin
        across, down = self._scale
        pixels = tuple(
            (float(round((x - left) * across, 1)), float(round((y - top) * down, 1)))
            for x, y in points
        )
        if math.isfinite(size + sum(map(sum, pixels))):
            self.shapes.append(Shape(kind, pixels, round(float(size), 1), colour, opacity, text))

    def polygon(
        self, points: Sequence[Point], colour: str = "black", opacity: float = 1, hint: str = ""
    ) -> None:
        """A filled polygon. A page shows its `hint` under the pointer."""
        self._add("polygon", points, 0, colour, round(opacity, 2), hint)

    def box(
        self, x: float, y: float, width: float, height: float, colour: str = "black", **more: Any
    ) -> None:
        """A filled rectangle, from its corner with the lowest x and y."""
        corners = (x, y), (x + width, y), (x + width, y + height), (x, y + height)
        self.polygon(corners, colour, **more)

    def line(self, points: Sequence[Point], colour: str = "black", thickness: float = 2) -> None:
        """A line through some points. Its thickness is in pixels."""
        self._add("line", points, thickness, colour)

    def disc(self, x: float, y: float, radius: float, colour: str = "black") -> None:
        """A filled circle."""
        self._add("disc", [(x, y)], abs(radius * self._scale[0]), colour)

    def text(
        self,
        x: float,
        y: float,
        text: object,
        colour: str = "black",
        size: float = 12,
        opacity: float = 1,
    ) -> None:
        """Text, centred on a point. Its size is in pixels."""
        self._add("text", [(x, y)], size, colour, round(opacity, 2), str(text))


def as_pixels(sketch: Sketch) -> NDArray[np.uint8]:
    """[y, x, red or green or blue], without any text."""
    image = np.full((math.ceil(sketch.height), math.ceil(sketch.width), 3), 255.0)
    for shape in sketch.shapes:
        if shape.kind == "text" or not shape.points:
            continue
        points = np.array(shape.points)
        ends = np.floor(points.min(0) - shape.size), np.ceil(points.max(0) + shape.size)
        (left, top), (right, bottom) = np.clip(ends, 0, image.shape[1::-1]).astype(int)
        y, x = np.mgrid[top:bottom, left:right] + 0.5
        rgb = np.frombuffer(bytes.fromhex(shape.colour[1:]), np.uint8)
        part = image[top:bottom, left:right]
        part += (_covered(shape, x, y) * shape.opacity)[..., None] * (rgb - part)
    return image.round().astype(np.uint8)


def _covered(shape: Shape, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
    covered = np.zeros(x.shape, np.bool_)
    points = shape.points
    if shape.kind == "polygon":  # Where a ray crosses an odd number of sides.
        for (x0, y0), (x1, y1) in itertools.pairwise([*points, points[0]]):
            covered ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0 or 1))
        return covered
    reach = shape.size if shape.kind == "disc" else max(shape.size, 1) / 2
    for (x0, y0), (x1, y1) in itertools.pairwise([points[0], *points]):
        dx = x1 - x0
        dy = y1 - y0
        along = (((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy or 1)).clip(0, 1)
        covered |= np.hypot(x - x0 - along * dx, y - y0 - along * dy) <= reach
    return covered
