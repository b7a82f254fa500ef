"""Small charts as plain data.

`svg.py` draws them for the page, since a plotting library would take longer to import than a small
search takes to run. `plots.py` draws the same charts with matplotlib.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from optreward.core.arrays import Floats
from optreward.reports import wording

COLOURS = ("#0072b2", "#e69f00", "#6b6b6b", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#332288")
"""Okabe and Ito's, which colour-blind readers can tell apart, with a grey and an indigo."""

BLUE, ORANGE, GREY, GREEN, PINK, RED, SKY, INDIGO = COLOURS
KEPT = {
    "best": BLUE,
    "weighted": GREEN,
    "retuned": PINK,
    "shifted": ORANGE,
    "shaped": GREEN,
    "baseline": GREY,
    "fitness-based": GREY,
    "ERL": INDIGO,
    "E": GREEN,
    "L": ORANGE,
    "F": PINK,
    "B": GREY,
    "agents": BLUE,
    "carnivores": RED,
}
"""The things that have one colour on every page."""

INK = "#222222"
WIDE = 920  # pixels, of a chart across the page
HALF_WIDE = 460
NARROW = 340  # pixels, of a chart on a phone
DODGE = 2.5  # pixels between lines that would otherwise coincide
CHARACTER = 7.1  # the width of one, in pixels
SMALLEST = 1e-280
LARGEST = 1e300
"""An axis is no shorter and reaches no further, so that its arithmetic stays within a float."""

LOGARITHMIC_FROM = 10  # a ratio of the largest value that was tried to the smallest
CROWDED = 0.06  # of an axis, between two of those values

MarkKind = Literal["line", "dashes", "area", "dots", "specks", "strokes"]


class Ticks(NamedTuple):
    """The two ends of an axis, and its labels by position."""

    low: float
    high: float
    labels: dict[float, str]


def colours_of(names: Iterable[Any]) -> dict[Any, str]:
    """A colour for each name: the one that is `KEPT` for it, or else the free ones in turn."""
    names = list(dict.fromkeys(names))
    taken = {KEPT[name] for name in names if name in KEPT}
    free = [colour for colour in COLOURS if colour not in taken]
    turns = itertools.cycle(free or COLOURS)
    return {name: KEPT[name] if name in KEPT else next(turns) for name in names}


@dataclass
class ChartAxis:
    label: str = ""
    names: list[str] = field(default_factory=list)
    """Categories, which stand at 0, 1, 2 and so on. Without them the axis is numeric."""
    include: list[float] = field(default_factory=list)
    logarithmic: bool = False
    """Only for the x axis. Values then stand at the logarithm of their sum with `knee`."""
    knee: float = 0
    """If above 0, a logarithmic axis passes through 0, and is about linear within this of it."""
    values: list[float] = field(default_factory=list)
    """Where the ticks of a numeric axis are, if not at round numbers."""

    @classmethod
    def at_values(cls, label: str, levels: Iterable[Any]) -> Self:
        """For the few values that something took. Numbers of many sizes get a log scale."""
        given = list(levels)
        are_numbers = all(isinstance(each, Real) and not isinstance(each, bool) for each in given)
        if not (are_numbers and all(abs(each) <= LARGEST for each in given)):
            return cls(label, names=list(map(wording.value, given)))
        values = sorted(map(float, given))
        sizes = [abs(value) for value in values if value]
        least = max(min(sizes, default=1), SMALLEST)
        are_crowded = min(np.diff(values), default=0) < CROWDED * (values[-1] - values[0])
        if not (are_crowded and max(sizes, default=0) >= LOGARITHMIC_FROM * least):
            return cls(label, values=values)
        knee = least / 2 if values[0] < least else 0
        return cls(f"{label} (log scale)", logarithmic=True, knee=knee, values=values)

    def place_of(self, values: Floats) -> Floats:
        """Where values stand along it. Negative ones mirror the positive ones about 0."""
        if not self.logarithmic:
            return values
        if not self.knee:
            return np.log10(values)
        zero = math.log10(self.knee)
        return np.asarray(zero + np.sign(values) * (np.log10(abs(values) + self.knee) - zero))

    def value_at(self, places: Floats) -> Floats:
        if not self.logarithmic:
            return places
        if not self.knee:
            return np.asarray(10**places)
        zero = math.log10(self.knee)
        return np.asarray(np.sign(places - zero) * (10 ** (zero + abs(places - zero)) - self.knee))

    def labels(self) -> list[str]:
        """Those of its names or its values."""
        short = [
            f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"
            for value in self.values
        ]
        if len(set(short)) < len(short):
            return [f"{value:,.10g}" for value in self.values]
        return self.names or short

    def ticks(self, values: Sequence[float], most: int) -> Ticks:
        """At `most` so many ticks, on an axis that holds these values."""
        if self.names:
            every = math.ceil(len(self.names) / most)
            return Ticks(-0.5, len(self.names) - 0.5, dict(list(enumerate(self.names))[::every]))
        if self.values:
            return self._ticks_at_values(most)
        if self.logarithmic:
            return self._logarithmic_ticks(values, most)
        held = [*values, *self.include]
        low, high = min(held, default=0), max(held, default=1)
        if high - low <= max(1e-9 * abs(high), SMALLEST):
            high = low + (abs(low) if abs(low) > SMALLEST else 1)
        power = 10.0 ** math.floor(math.log10((high - low) / most))
        step = next(power * size for size in (1, 2, 5, 10) if (high - low) / (power * size) <= most)
        multiples = range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)
        places = [multiple * step for multiple in multiples]
        margin = (high - low) * 0.03
        return Ticks(low - margin, high + margin, {place: f"{place:,.10g}" for place in places})

    def _ticks_at_values(self, most: int) -> Ticks:
        """A tick that has no room for its label goes without. Both ends keep theirs."""
        places = self.place_of(np.array(self.values)).tolist()
        span = max(places[-1] - places[0], 1e-9 * abs(places[0]), SMALLEST)
        if len(places) == 1:
            span = abs(places[0]) or 1
        labels = {}
        labelled = -math.inf
        for place, label in zip(places, self.labels(), strict=True):
            room = min(place - labelled, places[-1] - place)
            labels[place] = ""
            if place in (places[0], places[-1]) or room >= span / most:
                labels[place] = label
                labelled = place
        return Ticks(places[0] - 0.04 * span, places[-1] + 0.04 * span, labels)

    def _logarithmic_ticks(self, values: Sequence[float], most: int) -> Ticks:
        high = max(values, default=1)
        low = math.log10(self.knee) if self.knee else min([*values, high - 1])
        high = max(high, low + 0.5)
        powers = range(math.floor(low), math.ceil(high) + 1)
        digits = (1, 3) if 2 * (high - low) < most else (1,)
        numbers = [float(f"{digit}e{power}") for power in powers for digit in digits]
        numbers = [number for number in numbers if number >= 2 * self.knee]
        if self.knee > 0:
            numbers.insert(0, 0.0)
        labels = {math.log10(number + self.knee): f"{number:,.10g}" for number in numbers}
        inside = [place for place in labels if low - 1e-9 <= place <= high + 1e-9]
        every = max(1, math.ceil(len(inside) / most))
        margin = 0.03 * (high - low)
        return Ticks(
            low - margin, high + margin, {place: labels[place] for place in inside[::every]}
        )


@dataclass
class Chart:
    title: str
    x: ChartAxis
    y: ChartAxis
    width: int = HALF_WIDE
    height: int = 280
    marks: list[dict[str, Any]] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    dodged: bool = False
    """Whether its lines often coincide, and so are drawn a little apart."""

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "x": ChartAxis(**data["x"]), "y": ChartAxis(**data["y"])})

    def add(self, kind: MarkKind, x: ArrayLike, y: ArrayLike, colour: str, label: str = "") -> None:
        """Add points, leaving out those that no axis holds. `strokes` joins them in pairs."""
        x, y = np.ravel(x), np.ravel(y)
        points = np.empty((np.broadcast(x, y).size, 2))
        points[:, 0] = x
        points[:, 1] = y
        points[:, 0] = self.x.place_of(points[:, 0])
        shown = (abs(points) <= LARGEST).all(axis=1)
        if kind == "strokes":
            shown = shown.reshape(-1, 2).all(axis=1).repeat(2)
        if shown.any():
            self.marks.append({"kind": kind, "colour": colour, "points": points[shown].tolist()})
            if label:
                self.legend[label] = colour

    def add_estimates(self, x: ArrayLike, estimates: Any, colour: str, label: str = "") -> None:
        """A line of means in the band of their intervals, from columns mean, low and high."""
        x = np.asarray(x)
        low, high = np.asarray(estimates["low"]), np.asarray(estimates["high"])
        self.add("area", np.append(x, x[::-1]), np.append(low, high[::-1]), colour)
        self.add("line", x, estimates["mean"], colour, label)

    def add_lifetimes(
        self, x: ArrayLike, values: Floats, weights: Floats | None, colour: str, label: str = ""
    ) -> None:
        """The mean of `values[x, lifetime]`, in a band that holds the middle 90% of them.

        The band is no interval of the mean, which could reach past any score that is possible.
        """
        low, high = np.quantile(values, [0.05, 0.95], axis=1)
        mean = np.average(values, axis=1, weights=weights)
        self.add_estimates(x, {"mean": mean, "low": low, "high": high}, colour, label)

    def narrow(self) -> Self:
        """The same chart for a phone, on which a wide one's text would shrink."""
        height = self.height if self.y.names else min(self.height, 250)
        return replace(self, width=NARROW, height=height)

    def shifts(self) -> list[float]:
        """The pixels by which each mark is drawn higher, so that no line hides another."""
        lines = {
            place: mark["points"] for place, mark in enumerate(self.marks) if mark["kind"] == "line"
        }
        shifts = [0.0] * len(self.marks)
        for place, points in lines.items():
            alike = [other for other in lines if self.dodged or lines[other] == points]
            shifts[place] = DODGE * ((len(alike) - 1) / 2 - alike.index(place))
        return shifts
