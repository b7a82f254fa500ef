"""Small charts as plain data, and their geometry on the page.

The page draws them as inline SVG, since a plotting library would take longer to import than a small
search takes to run. `plots.py` draws the same charts with matplotlib.
"""

import itertools
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

COLOURS = ("#0072b2", "#e69f00", "#6b6b6b", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#332288")
"""Okabe and Ito's, which colour-blind readers can tell apart, with a grey and an indigo."""

BLUE, ORANGE, GREY, GREEN, PINK, RED, SKY, INDIGO = COLOURS
KEPT = {
    **{"best": BLUE, "shifted": ORANGE, "shaped": GREEN, "baseline": GREY, "fitness-based": GREY},
    **{"weighted": GREEN, "retuned": PINK},
    **{"ERL": INDIGO, "E": GREEN, "L": ORANGE, "F": PINK, "B": GREY},
    **{"agents": BLUE, "carnivores": RED},
}
"""The things that have one colour on every page."""

INK = "#222222"
NARROW = 340  # pixels, of a chart on a phone
DODGE = 2.5  # pixels between lines that would otherwise coincide
CHARACTER = 7.1  # the width of one, in pixels
SMALLEST = 1e-280
LARGEST = 1e300
"""An axis is no shorter and reaches no further, so that its arithmetic stays within a float."""

Kind = Literal["line", "dashes", "area", "dots", "specks", "strokes"]


def colours_of(names: Iterable[Any]) -> dict[Any, str]:
    """Those that have no colour of their own take the others in turn."""
    names = list(dict.fromkeys(names))
    free = itertools.cycle([c for c in COLOURS if c not in map(KEPT.get, names)] or COLOURS)
    return {name: KEPT.get(name) or next(free) for name in names}


@dataclass
class Axis:
    label: str = ""
    names: list[str] = field(default_factory=list)
    """Categories, which stand at 0, 1, 2 and so on. Without them the axis is numeric."""
    include: list[float] = field(default_factory=list)
    logarithmic: bool = False
    """Only for the x axis. Values then stand at the logarithm of their sum with `knee`."""
    knee: float = 0
    """If above 0, a logarithmic axis starts at 0, and is about linear up to this."""

    def ticks(self, values: Sequence[float], most: int) -> tuple[float, float, dict[float, str]]:
        """The two ends, and the labels by position."""
        if self.names:
            every = math.ceil(len(self.names) / most)
            return -0.5, len(self.names) - 0.5, dict(list(enumerate(self.names))[::every])
        if self.logarithmic:
            return self._logarithmic_ticks(values, most)
        low, high = (
            min([*values, *self.include], default=0),
            max([*values, *self.include], default=1),
        )
        if high - low <= max(1e-9 * abs(high), SMALLEST):
            high = low + (abs(low) if abs(low) > SMALLEST else 1)
        power = 10.0 ** math.floor(math.log10((high - low) / most))
        step = next(power * size for size in (1, 2, 5, 10) if (high - low) / (power * size) <= most)
        places = [
            n * step for n in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)
        ]
        margin = (high - low) * 0.03
        return low - margin, high + margin, {place: f"{place:,.10g}" for place in places}

    def _logarithmic_ticks(
        self, values: Sequence[float], most: int
    ) -> tuple[float, float, dict[float, str]]:
        high = max(values, default=1)
        low = math.log10(self.knee) if self.knee else min([*values, high - 1])
        high = max(high, low + 0.5)
        powers = range(math.floor(low), math.ceil(high) + 1)
        digits = (1, 3) if 2 * (high - low) < most else (1,)
        marks = [float(f"{digit}e{power}") for power in powers for digit in digits]
        marks = [mark for mark in marks if mark >= 2 * self.knee]
        if self.knee > 0:
            marks.insert(0, 0.0)
        places = {math.log10(mark + self.knee): f"{mark:,.10g}" for mark in marks}
        inside = [each for each in places.items() if low - 1e-9 <= each[0] <= high + 1e-9]
        margin = 0.03 * (high - low)
        return low - margin, high + margin, dict(inside[:: math.ceil(len(inside) / most) or 1])


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    width: int = 460
    height: int = 280
    marks: list[dict[str, Any]] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    dodged: bool = False
    """Whether its lines often coincide, and so are drawn a little apart."""

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "x": Axis(**data["x"]), "y": Axis(**data["y"])})

    def add(self, kind: Kind, x: ArrayLike, y: ArrayLike, colour: str, label: str = "") -> None:
        """Add points, leaving out those that no axis holds. `strokes` joins them in pairs."""
        points = np.stack(np.broadcast_arrays(np.ravel(x), np.ravel(y)), axis=1).astype(float)
        if self.x.logarithmic:
            points[:, 0] = np.log10(points[:, 0] + self.x.knee)
        shown = (abs(points) <= LARGEST).all(axis=1)
        if kind == "strokes":
            shown = shown.reshape(-1, 2).all(axis=1).repeat(2)
        if shown.any():
            self.marks.append({"kind": kind, "colour": colour, "points": points[shown].tolist()})
            self.legend.update({label: colour} if label else {})

    def add_estimates(self, x: ArrayLike, estimates: Any, colour: str, label: str = "") -> None:
        """A line of means in the band of their intervals, from columns mean, low and high."""
        x, low, high = np.asarray(x), np.asarray(estimates["low"]), np.asarray(estimates["high"])
        self.add("area", np.append(x, x[::-1]), np.append(low, high[::-1]), colour)
        self.add("line", x, estimates["mean"], colour, label)

    def narrow(self) -> Self:
        """The same for a phone, on which a wide chart's text would shrink."""
        return replace(
            self, width=NARROW, height=self.height if self.y.names else min(self.height, 250)
        )

    def shifts(self) -> list[float]:
        """The pixels by which each mark is drawn higher, so that no line hides another."""
        lines = [at for at, mark in enumerate(self.marks) if mark["kind"] == "line"]
        shifts = [0.0] * len(self.marks)
        for at in lines:
            alike = [
                n
                for n in lines
                if self.dodged or self.marks[n]["points"] == self.marks[at]["points"]
            ]
            shifts[at] = DODGE * ((len(alike) - 1) / 2 - alike.index(at))
        return shifts

    def geometry(self) -> dict[str, Any]:
        """Everything that the template draws, in pixels."""
        points = [np.reshape(mark["points"], (-1, 2)) for mark in self.marks]
        ends = [end(own, axis=0) for own in points if len(own) for end in (np.min, np.max)]
        xs, ys = np.reshape(ends, (-1, 2)).T.tolist()
        bottom, top = self.height - 42, 8
        y0, y1, y_ticks = self.y.ticks(ys, len(self.y.names) or 6)
        room = int(0.45 * self.width / CHARACTER)
        lines = {
            y: textwrap.wrap(text, room, max_lines=2, placeholder="...")
            for y, text in y_ticks.items()
        }
        longest = max((len(line) for own in lines.values() for line in own), default=0)
        left = (26 if self.y.label else 10) + CHARACTER * longest
        right = self.width - 22
        widest = max(map(len, self.x.names), default=9) * CHARACTER + 3
        x0, x1, x_ticks = self.x.ticks(xs, max(2, int((right - left) / widest)))
        if self.y.names:
            y0, y1 = y1, y0  # Categories read downwards.

        def across(x: Any) -> Any:
            return np.round(left + (x - x0) / (x1 - x0) * (right - left), 1).tolist()

        def down(y: Any) -> Any:
            return np.round(bottom + (y - y0) / (y1 - y0) * (top - bottom), 1).tolist()

        return {
            "left": left,
            "right": right,
            "top": top,
            "bottom": bottom,
            "x_ticks": [(across(x), text) for x, text in x_ticks.items()],
            "y_ticks": [(down(y), own) for y, own in lines.items()],
            "marks": [
                {
                    **mark,
                    "path": _path(
                        mark["kind"], list(zip(across(own[:, 0]), down(own[:, 1]), strict=True))
                    ),
                    "shift": shift,
                }
                for mark, own, shift in zip(self.marks, points, self.shifts(), strict=True)
            ],
        }


def _path(kind: Kind, points: list[tuple[float, float]]) -> str:
    if kind in ("dots", "specks"):
        return "".join(f"M{x} {y}h0" for x, y in points)
    stride = 2 if kind == "strokes" else len(points)
    return "".join(f"{'L' if n % stride else 'M'}{x} {y}" for n, (x, y) in enumerate(points))
