"""Elementary functions in plain arithmetic, so that they give the same bits on every machine.

A system's own library may round the last bit another way on another processor, and a lifetime
would amplify that. Each function here reduces its argument and sums a Taylor series. It is right to
within a few units in the last place.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from optreward.numerics.kernels import inlined
from optreward.numerics.streams import HALF, fraction


def _split(digits: str) -> tuple[float, float, float]:
    """A constant as a sum of three floats. Whole multiples of the first two are exact."""
    first, second = (Fraction(math.floor(Fraction(digits) * 2**n), 2**n) for n in (30, 60))
    return float(first), float(second - first), float(Fraction(digits) - second)


_QUARTER_TURN = _split("1.57079632679489661923132169163975144209858")
_LOG_2 = _split("0.69314718055994530941723212145817656807550")
_MOST_TURNED = 1e6  # radians, up to which that reduction is exact

_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(1, 9))
_EXPONENTIAL = tuple(1 / math.factorial(n) for n in range(2, 14))
_AREA = tuple(2 / (2 * n + 1) for n in range(1, 13))


@inlined
def _series(terms: tuple[float, ...], x: float) -> float:
    """The sum of terms[n] * x^n, two terms at a time."""
    total, square = 0.0, x * x
    for n in range(len(terms) - 2, -1, -2):
        total = total * square + (terms[n] + terms[n + 1] * x)
    return total


@inlined
def _reduced(x: float, unit: tuple[float, float, float]) -> tuple[int, float]:
    """The nearest whole number of units, and the rest."""
    count = np.rint(x * (1 / (unit[0] + unit[1])))
    return int(count), x - count * unit[0] - count * unit[1] - count * unit[2]


@inlined
def _wave(x: float, lead: int) -> Any:
    """The sine of x and so many quarter turns."""
    if not abs(x) < _MOST_TURNED:
        x = np.fmod(x, 2 * math.pi)
        if x != x:
            return x
    quarters, rest = _reduced(x, _QUARTER_TURN)
    square = rest * rest
    if (quarters + lead) & 1:
        height = 1 + square * _series(_COSINE, square)
    else:
        height = rest + rest * square * _series(_SINE, square)
    return -height if (quarters + lead) & 2 else height


@inlined
def sin(x: float) -> Any:
    return _wave(np.float64(x), 0)


@inlined
def cos(x: float) -> Any:
    return _wave(np.float64(x), 1)


@inlined
def tan(x: float) -> Any:
    return sin(x) / cos(x)


@inlined
def _small_exp_less_one(x: float) -> Any:
    return x + x * x * _series(_EXPONENTIAL, x)


@inlined
def exp(x: float) -> Any:
    if not abs(x) < 750:
        return 0.0 if x < 0 else x * math.inf
    doublings, rest = _reduced(np.float64(x), _LOG_2)
    near_one = 1 + _small_exp_less_one(rest)
    if abs(doublings) > 1000:
        return math.ldexp(near_one, doublings)
    return near_one * np.int64(doublings + 1023 << 52).view(np.float64)  # the same, without a call


@inlined
def tanh(x: float) -> Any:
    fall = -2 * abs(np.float64(x))
    less_one = _small_exp_less_one(fall) if fall > -0.35 else exp(fall) - 1
    return math.copysign(less_one / (less_one + 2), x)


@inlined
def log(x: float) -> Any:
    if not 0 < x < math.inf:
        return np.log(np.float64(x))
    mantissa, doublings = math.frexp(np.float64(x))
    if mantissa < math.sqrt(0.5):
        mantissa, doublings = 2 * mantissa, doublings - 1
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    own = 2 * ratio + ratio * square * _series(_AREA, square)
    return doublings * _LOG_2[0] + (doublings * _LOG_2[1] + own)


@inlined
def normal(bits: Any) -> Any:
    """A draw as a standard normal, by Box and Muller."""
    return math.sqrt(-2 * log(fraction(bits))) * cos((bits >> HALF) * (2 * math.pi * 2.0**-32))
