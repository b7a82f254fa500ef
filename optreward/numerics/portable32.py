"""Elementary functions of float32, for networks and policies, the same bits on every machine.

Each takes a float32 or a vector of them. They give up the last bit and the far ends of the range
for speed: `portable.py` has those, in float64.
"""

import math

import numpy as np

from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real, clip
from optreward.numerics.vectors import fma, shifted_bits, split_exponent

_ONE = np.float32(1)
_LOG_2 = math.log(2)
_LOG_2_HIGH = 355 / 512  # Its whole multiples are exact.
_LOG_2_LOW = _LOG_2 - _LOG_2_HIGH
_ROUNDER = np.float32(1.5 * 2**23 + 127)  # Adding it leaves a whole exponent in the low bits.

_TANH_END = 7.0  # Up to here the ratio of these polynomials is a minimax fit.
_TANH_NUMERATOR = 0.123217059, 0.00229267544, 3.99374471e-06
_TANH_DENOMINATOR = 0.456543681, 0.0211498827, 0.000143936772


@inlined
def exp(x: Real) -> Real:
    """e^x within a relative 3e-7, from e^-80 to e^80, beyond which it is constant."""
    exponent = clip(x, -80.0, 80.0)
    rounded = fma(exponent, 1 / _LOG_2, _ROUNDER)
    doublings = rounded - _ROUNDER
    rest = fma(doublings, -_LOG_2_LOW, fma(doublings, -_LOG_2_HIGH, exponent))
    series = fma(rest, 1 / 720, 1 / 120)
    series = fma(series, rest, 1 / 24)
    series = fma(series, rest, 1 / 6)
    series = fma(series, rest, 1 / 2)
    series = fma(series, rest, 1.0)
    series = fma(series, rest, 1.0)
    return series * shifted_bits(rounded, 23)


@inlined
def log(x: Real) -> Real:
    """The logarithm within a relative 3e-7, for finite numbers from 2^-126 up."""
    mantissa, doublings = split_exponent(x)
    ratio = (mantissa - _ONE) / (mantissa + _ONE)
    square = ratio * ratio
    series = fma(square, 2 / 9, 2 / 7)
    series = fma(series, square, 2 / 5)
    series = fma(series, square, 2 / 3)
    series = fma(series, square, 2.0)
    return fma(doublings, _LOG_2, series * ratio)


@inlined
def tanh_as_fraction(x: Real) -> tuple[Real, Real]:
    """Its numerator, and its denominator, which is from 1 to 100."""
    argument = clip(x, -_TANH_END, _TANH_END)
    square = argument * argument
    a, b, c = _TANH_NUMERATOR
    numerator = fma(fma(fma(square, c, b), square, a), square, 1.0)
    a, b, c = _TANH_DENOMINATOR
    denominator = fma(fma(fma(square, c, b), square, a), square, 1.0)
    return argument * numerator, denominator


@inlined
def tanh(x: Real) -> Real:
    """The hyperbolic tangent within 1.5e-6, and never beyond 1."""
    numerator, denominator = tanh_as_fraction(x)
    return numerator / denominator
