"""One number of a candidate as a *gene*: a place from 0 to 1 along its range."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from optreward.core.arrays import Floats

Scale = Literal["linear", "log", "horizon"]
"""`log` is signed, and linear close to 0 if the range holds it. `horizon` is the log of 1 - x."""

NEAR_ZERO = 0.003  # as a share of the largest magnitude
BELOW_TYPICAL = 0.2
DIGITS = 4

_POWERS = np.array([float(10**power) for power in range(100)])


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    scale: Scale
    typical: float = 0
    """If not 0, a size that is known to matter. A log scale is then linear only well below it."""

    def _around_zero(self, values: Any) -> Any:
        return 1 - values if self.scale == "horizon" else values

    @cached_property
    def _knee(self) -> float:
        """arcsinh(x / knee) is linear below the knee and a logarithm above it."""
        ends = self._around_zero(np.array([self.low, self.high]))
        one_sign = ends.min() > 0 or ends.max() < 0
        if one_sign:
            return float(abs(ends).min() / 1000)
        return abs(self.typical) * BELOW_TYPICAL or float(abs(ends).max() * NEAR_ZERO) or 1.0

    def _stretch(self, values: Any) -> Any:
        if self.scale == "linear":
            return values
        return np.arcsinh(self._around_zero(values) / self._knee)

    @cached_property
    def _ends(self) -> tuple[float, float]:
        return self._stretch(self.low), self._stretch(self.high)

    @property
    def decades(self) -> float:
        """Its length, if it is not linear."""
        start, end = self._ends
        return float(abs(end - start) / np.log(10))

    def genes(self, values: Floats) -> Floats:
        start, end = self._ends
        return np.asarray((self._stretch(values) - start) / (end - start or 1))

    def values(self, genes: Floats) -> Floats:
        """The values at these places, to a few digits, so that people can read and retype them."""
        start, end = self._ends
        values = start + genes * (end - start)
        if self.scale != "linear":
            values = self._around_zero(np.sinh(values) * self._knee)
        size = np.minimum(abs(self._around_zero(values)), self.high - self.low)
        places = DIGITS - 1 - np.floor(np.log10(np.maximum(size, 1e-40))).astype(int)
        # Powers of ten up to 1e22 are exact, so each result is the float that its digits spell.
        ups = _POWERS[places.clip(0)]
        downs = _POWERS[(-places).clip(0)]
        rounded = np.rint(values * ups / downs) * downs / ups
        return np.asarray(np.clip(rounded, self.low, self.high) + 0.0)


@dataclass(frozen=True)
class Levels:
    """An axis that has only these values, in rising order, each with an equal stretch of it."""

    levels: tuple[float, ...]

    def genes(self, values: Floats) -> Floats:
        places = abs(np.subtract.outer(values, self.levels)).argmin(axis=-1)
        return np.asarray((places + 0.5) / len(self.levels))

    def values(self, genes: Floats) -> Floats:
        places = (genes * len(self.levels)).astype(int).clip(0, len(self.levels) - 1)
        return np.asarray(np.array(self.levels, float)[places])


def neighbours(value: float, scale: Scale) -> list[float]:
    """A setting from 0 to 1, made three times smaller and larger on its scale."""
    moved = (1 - (1 - value) * f if scale == "horizon" else value * f for f in (1 / 3, 3))
    return sorted({min(max(float(f"{each:.6g}"), 0.0), 1.0) for each in moved} - {value})
