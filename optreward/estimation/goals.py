"""What a search is to respect besides fitness: limits on measures, and a trade-off against one.

A *measure* is any other number of a lifetime. Limits and trade-offs are about its mean.
"""

import bisect
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers

FITNESS = "fitness"
PREFIX = "measure_"
"""Before a measure's name in a table, since a term may have the same name."""

Results = NDArray[Any]
"""What a search is told, [candidate, lifetime]. It is plain fitness, or under a goal records with
a field for fitness and one for each of the goal's measures."""

_COMPARISON = re.compile(r"(<=|>=|<|>|\N{LESS-THAN OR EQUAL TO}|\N{GREATER-THAN OR EQUAL TO})")


def fitness_of(results: Results) -> Floats:
    return np.asarray(results[FITNESS]) if results.dtype.names else results


class Limit(NamedTuple):
    measure: str
    sign: int
    """1 for an upper limit, and -1 for a lower one."""
    bound: float
    is_strict: bool = False

    def __str__(self) -> str:
        comparison = ("<" if self.sign > 0 else ">") + ("" if self.is_strict else "=")
        return f"{self.measure} {comparison} {self.bound:.12g}"

    def excess(self, amounts: Any) -> Any:
        """How far they lie beyond it, as a share of its size. It is kept up to 0."""
        beyond = self.sign * (amounts - self.bound) / (abs(self.bound) or 1)
        return np.nextafter(beyond, np.inf) if self.is_strict else beyond


def parse_limits(text: str) -> list[Limit]:
    """The one limit of "energy <= 180" or "180 >= energy", or the two of "1 <= speed <= 2"."""
    parts = [part.strip() for part in _COMPARISON.split(text.replace("\N{MINUS SIGN}", "-"))]
    limits = []
    for left, comparison, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        sign = 1 if comparison[0] in "<\N{LESS-THAN OR EQUAL TO}" else -1
        if _number(left) is not None:
            left, right = right, left
            sign = -sign
        bound = _number(right)
        if bound is None or not left or _number(left) is not None or "=" in left:
            break
        limits.append(Limit(left, sign, bound, is_strict=comparison in "<>"))
    if len(limits) != len(parts) // 2 or len({limit.measure for limit in limits}) != 1:
        raise ValueError(
            f"{text!r} should be a measure, <= or >=, and a number with a point and no unit, as "
            'in "energy <= 180". Give each limit as an item of its own'
        )
    return limits


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


class TradeOff(NamedTuple):
    measure: str
    sign: int
    """1 if low is good, and -1 if high is."""

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip().replace("\N{MINUS SIGN}", "-")
        return cls(text.removeprefix("-").strip(), -1 if text.startswith("-") else 1)


@dataclass(frozen=True)
class Goal:
    limits: tuple[Limit, ...] = ()
    trade_off: TradeOff | None = None

    @property
    def measures(self) -> tuple[str, ...]:
        names = [limit.measure for limit in self.limits]
        if self.trade_off:
            names.append(self.trade_off.measure)
        return tuple(dict.fromkeys(names))

    @property
    def record(self) -> np.dtype[np.void]:
        return np.dtype([(name, float) for name in (FITNESS, *self.measures)])

    def results(self, fitness: Floats, measures: Mapping[str, Floats]) -> Results:
        """A measure that is not among these is NaN."""
        results = np.empty(fitness.shape, self.record)
        results[FITNESS] = fitness
        for name in self.measures:
            results[name] = measures.get(name, np.nan)
        return results


def goal_of(subject_to: Iterable[str] | None, trade_off: str | None) -> Goal:
    """From the spec's two keys."""
    limits = tuple(limit for text in subject_to or () for limit in parse_limits(text))
    return Goal(limits, TradeOff.parse(trade_off) if trade_off else None)


def pareto_layers(gains: Floats, costs: Floats) -> Integers:
    """0 for those that no other betters in both, 1 for those that only they better, and so on.

    Of several that are equal in both, only the first is in the front layer.
    """
    layers = np.zeros(len(gains), np.int64)
    records: list[float] = []  # For each layer, less its highest gain so far. They rise.
    for place in np.lexsort((-gains, costs)).tolist():
        layers[place] = layer = bisect.bisect_right(records, -gains[place])
        records[layer : layer + 1] = [-gains[place]]
    return layers


def spread_along(gains: Floats, costs: Floats, most: int) -> Integers:
    """At most so many places of the front, about evenly spaced, from the lowest cost up."""
    (front,) = np.nonzero(pareto_layers(gains, costs) == 0)
    front = front[np.argsort(costs[front], kind="stable")]
    if len(front) <= most:
        return front
    # Along a front both rise, so their sum says how far along a place is.
    along = sum((each[front] - each[front[0]]) / np.ptp(each[front]) for each in (gains, costs))
    chosen = [0, len(front) - 1]
    while len(chosen) < most:
        chosen.append(
            int(abs(np.subtract.outer(along, np.take(along, chosen))).min(axis=1).argmax())
        )
    return front[sorted(chosen)]
