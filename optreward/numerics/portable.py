"""Elementary functions of float64 in plain arithmetic, which give the same bits on every machine.

A system's library may round the last bit another way on another processor, and a lifetime would
amplify that. Each function here reduces its argument and sums a Taylor series. It is right to
within a few units in the last place. `exp`, `log` and `tanh` also take vectors, and give in each
lane what they give for a scalar. Any other kind of number is first made a float64.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from optreward.numerics.kernels import Kernel, inlined
from optreward.numerics.streams import HALF, fraction
from optreward.numerics.vectors import (
    Vector,
    cast,
    copysign,
    floor,
    magnitude,
    rint,
    shifted_bits,
    split_exponent,
    where,
)

Real = Vector
"""A float, or a vector of floats."""


def _split(digits: str) -> tuple[float, float, float]:
    """A constant as a sum of three floats. Whole multiples of the first two are exact."""
    exact = Fraction(digits)
    to_30_bits = Fraction(math.floor(exact * 2**30), 2**30)
    to_60_bits = Fraction(math.floor(exact * 2**60), 2**60)
    return float(to_30_bits), float(to_60_bits - to_30_bits), float(exact - to_60_bits)


_QUARTER_TURN = _split("1.57079632679489661923132169163975144209858")
_LOG_2 = _split("0.69314718055994530941723212145817656807550")
_MOST_TURNED = 1e6  # radians, up to which that reduction is exact
_OVERFLOW = 750.0  # e to this power is infinite, and its inverse is 0
_LEAST_NORMAL = 2.0**-1022
_EXPONENT_BIAS = 2.0**52 + 1023  # Added to a whole number, it leaves an exponent in the low bits.

_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(1, 9))
_EXPONENTIAL = tuple(1 / math.factorial(n) for n in range(2, 14))
_AREA = tuple(2 / (2 * n + 1) for n in range(1, 13))


@inlined
def clip(x: Real, low: float, high: float) -> Real:
    """`x` between two bounds, in either precision. NaN stays NaN."""
    above_low = where(x < low, low, x)
    return where(above_low > high, high, above_low)


@inlined
def _series(terms: tuple[float, ...], x: Real) -> Real:
    """The sum of terms[n] * x^n, two terms at a time."""
    square = x * x
    total = terms[-2] + terms[-1] * x
    for n in range(len(terms) - 4, -1, -2):
        total = total * square + (terms[n] + terms[n + 1] * x)
    return total


@inlined
def _shifted_sine(x: float, lead: int) -> Real:
    """The sine of x plus `lead` quarter turns."""
    if not abs(x) < _MOST_TURNED:
        x = np.fmod(x, 2 * math.pi)
        if math.isnan(x):
            return x
    count = rint(x * (1 / (_QUARTER_TURN[0] + _QUARTER_TURN[1])))
    rest = x - count * _QUARTER_TURN[0] - count * _QUARTER_TURN[1] - count * _QUARTER_TURN[2]
    quarters = int(count) + lead
    square = rest * rest
    if quarters & 1:
        height = 1 + square * _series(_COSINE, square)
    else:
        height = rest + rest * square * _series(_SINE, square)
    return -height if quarters & 2 else height


@inlined
def sin(x: float) -> Real:
    return _shifted_sine(np.float64(x), np.int64(0))


@inlined
def cos(x: float) -> Real:
    return _shifted_sine(np.float64(x), np.int64(1))


@inlined
def tan(x: float) -> Real:
    return sin(x) / cos(x)


@inlined
def _reduced_expm1(x: Real, doublings: Real) -> Real:
    """e^x / 2^doublings - 1, where that is near to 0."""
    rest = x - doublings * _LOG_2[0] - doublings * _LOG_2[1] - doublings * _LOG_2[2]
    return rest + rest * rest * _series(_EXPONENTIAL, rest)


@inlined
def exp(x: Real) -> Real:
    exponent = clip(cast(x, np.float64), -_OVERFLOW, _OVERFLOW)
    doublings = rint(exponent * (1 / (_LOG_2[0] + _LOG_2[1])))
    near_one = 1 + _reduced_expm1(exponent, doublings)
    # One power of 2 would be out of range where the result is nearly 0 or nearly infinite.
    half = floor(doublings * 0.5)
    first_scale = shifted_bits(half + _EXPONENT_BIAS, 52)
    second_scale = shifted_bits(doublings - half + _EXPONENT_BIAS, 52)
    return near_one * first_scale * second_scale


@inlined
def tanh(x: Real) -> Real:
    argument = cast(x, np.float64)
    exponent = clip(-2 * magnitude(argument), -80.0, 0.0)
    is_small = exponent > -0.35
    doublings = where(is_small, 0.0, rint(exponent * (1 / (_LOG_2[0] + _LOG_2[1]))))
    reduced = _reduced_expm1(exponent, doublings)
    scale = shifted_bits(doublings + _EXPONENT_BIAS, 52)
    expm1 = where(is_small, reduced, (1 + reduced) * scale - 1)
    return copysign(expm1 / (expm1 + 2), argument)


@inlined
def log(x: Real) -> Real:
    argument = cast(x, np.float64)
    is_denormal = argument < _LEAST_NORMAL
    mantissa, doublings = split_exponent(where(is_denormal, argument * 2.0**54, argument))
    doublings = where(is_denormal, doublings - 54, doublings)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    log_mantissa = 2 * ratio + ratio * square * _series(_AREA, square)
    result = doublings * _LOG_2[0] + (doublings * _LOG_2[1] + log_mantissa)
    result = where(argument < math.inf, result, argument)
    return where(argument > 0, result, where(argument == 0, -math.inf, math.nan))


@inlined
def angle(bits: np.uint64) -> Real:
    """A direction in radians, from the high half of a draw."""
    return (bits >> HALF) * (2 * math.pi * 2.0**-32)


@inlined
def normal(bits: np.uint64) -> Real:
    """A draw as a standard normal, by Box and Muller. For a float32, round it."""
    return math.sqrt(-2 * log(fraction(bits))) * cos(angle(bits))


@Kernel
def _fill_normals(draws: NDArray[np.uint64], out: NDArray[np.float64]) -> None:
    for at in range(len(draws)):
        out[at] = normal(draws[at])


def normals(draws: NDArray[np.uint64]) -> NDArray[np.float64]:
    """`normal` outside a kernel, for an array of draws."""
    out = np.empty(draws.size)
    _fill_normals(np.array(draws, np.uint64).ravel(), out)
    return out.reshape(draws.shape)
