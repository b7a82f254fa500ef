"""What each operation of formulas computes, written once for every kind of number.

As they stand, these functions take Python's floats. `for_numbers` makes them take arrays, or the
interpreter's vectors, by putting another module in the place of `xp`. So they use only Python's
operators, the primitives of `xp` and each other, and they choose with `xp.where`, never with `if`.

No operation can fail. What has no real result is 0: a division by 0, the log of 0 or less, a root
of a negative number. Whoever runs an operation passes its result through `limited`.
"""

import dis
import functools
import math
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, TypeAlias

from optreward.formulas import floats as xp

Real: TypeAlias = Any
"""A float64, an array of them, or a vector of them."""
Arithmetic: TypeAlias = Callable[..., Real]

LARGEST = 1e30
SMALLEST = 1e-30
"""The sizes between which the result of an operation lies, unless it is 0."""

_LOG_10 = math.log(10)
_ROUNDING = 2.0**-51  # the relative error of a logarithm
_UNDERFLOWN = 1e-300  # It stands for a product that was too small to hold.
_EXACT_POWERS = 6  # bits of a whole exponent that are worked out by multiplying


@functools.cache
def for_numbers(
    function: Arithmetic,
    primitives: ModuleType,
    compiled: Callable[[Arithmetic], Arithmetic] | None = None,
) -> Arithmetic:
    """A copy of the function, and of those that it calls, which has `primitives` for its `xp`."""
    namespace = dict(function.__globals__)
    bytecode = dis.get_instructions(function)
    for name in {step.argval for step in bytecode if step.opname == "LOAD_GLOBAL"}:
        if namespace.get(name) is xp:
            namespace[name] = primitives
        elif isinstance(namespace.get(name), FunctionType):
            namespace[name] = for_numbers(namespace[name], primitives, compiled)
    copy = FunctionType(function.__code__, namespace)
    return compiled(copy) if compiled else copy


def limited(x: Real) -> Real:
    return xp.where(xp.fabs(x) < SMALLEST, 0.0, xp.clip(x, -LARGEST, LARGEST))


def add(x: Real, y: Real) -> Real:
    return x + y


def subtract(x: Real, y: Real) -> Real:
    return x - y


def multiply(x: Real, y: Real) -> Real:
    return x * y


def divide(x: Real, y: Real) -> Real:
    return xp.where(y == 0, 0.0, x / xp.where(y == 0, 1.0, y))


def floor_divide(x: Real, y: Real) -> Real:
    return xp.floor(divide(x, y))


def remainder(x: Real, y: Real) -> Real:
    return xp.where(y == 0, 0.0, x - floor_divide(x, y) * y)


def power(x: Real, y: Real) -> Real:
    """A small whole exponent is worked out by squaring, so that 3 ** 3 is exactly 27."""
    product = xp.full_like(x, 1.0)
    factor = xp.fabs(x)
    bits_left = xp.fabs(y)
    for _ in range(_EXACT_POWERS):
        half = xp.floor(bits_left / 2)
        product = xp.where(half * 2 < bits_left, product * factor, product)
        factor = factor * factor
        bits_left = half
    inverse = 1.0 / xp.where(product == 0, _UNDERFLOWN, product)
    is_whole = xp.floor(y) == y
    by_squaring = xp.where(y < 0, inverse, product)
    size = xp.where(is_whole & (bits_left == 0), by_squaring, exp(log(xp.fabs(x)) * y))
    is_even = xp.floor(y / 2) * 2 == y
    of_negative = xp.where(is_whole, xp.where(is_even, size, negate(size)), 0.0)
    return xp.where(y == 0, 1.0, xp.where(x == 0, 0.0, xp.where(x < 0, of_negative, size)))


def negate(x: Real) -> Real:
    return x * -1


def square(x: Real) -> Real:
    return x * x


def absolute(x: Real) -> Real:
    return xp.fabs(x)


def minimum(x: Real, y: Real) -> Real:
    return xp.where(y < x, y, x)


def maximum(x: Real, y: Real) -> Real:
    return xp.where(y > x, y, x)


def clip(x: Real, low: Real, high: Real) -> Real:
    return minimum(maximum(x, low), high)


def exp(x: Real) -> Real:
    return xp.exp(x)


def log(x: Real) -> Real:
    return xp.log(xp.where(x > 0, x, 1.0))


def log10(x: Real) -> Real:
    """That of a power of 10 is whole, as comparisons expect."""
    decades = log(x) / _LOG_10
    whole = xp.floor(decades + 0.5)
    return xp.where(xp.fabs(decades - whole) < xp.fabs(whole) * _ROUNDING, whole, decades)


def sqrt(x: Real) -> Real:
    return xp.sqrt(xp.where(x < 0, 0.0, x))


def sin(x: Real) -> Real:
    return xp.sin(x)


def cos(x: Real) -> Real:
    return xp.cos(x)


def tanh(x: Real) -> Real:
    return xp.tanh(x)


def less(x: Real, y: Real) -> Real:
    return xp.where(x < y, 1.0, 0.0)


def at_most(x: Real, y: Real) -> Real:
    return xp.where(x > y, 0.0, 1.0)


def greater(x: Real, y: Real) -> Real:
    return xp.where(x > y, 1.0, 0.0)


def at_least(x: Real, y: Real) -> Real:
    return xp.where(x < y, 0.0, 1.0)


def equal(x: Real, y: Real) -> Real:
    return xp.where(x == y, 1.0, 0.0)


def unequal(x: Real, y: Real) -> Real:
    return xp.where(x == y, 0.0, 1.0)


def both(x: Real, y: Real) -> Real:
    return xp.where((x == 0) | (y == 0), 0.0, 1.0)


def either(x: Real, y: Real) -> Real:
    return xp.where((x == 0) & (y == 0), 0.0, 1.0)


def denial(x: Real) -> Real:
    return xp.where(x == 0, 1.0, 0.0)


def choice(condition: Real, chosen: Real, other: Real) -> Real:
    return xp.where(condition == 0, other, chosen)


def average(x: Real, rate: Real, so_far: Real, learns: Real) -> Real:
    return so_far + (x - so_far) * xp.clip(rate, 0.0, 1.0) * learns


# What no formula names, but its assignments use.


def copy(x: Real) -> Real:
    return x


def tally(total: Real, amount: Real, counts: Real) -> Real:
    return total + amount * counts


def add_product(total: Real, x: Real, y: Real) -> Real:
    return total + limited(x * y)


def surprise(reward: Real, later: Real, q: Real, reward_scale: Real) -> Real:
    """The size of the TD error, in the learner's units."""
    return xp.fabs(reward + later - q) * reward_scale


def recency(gap: Real) -> Real:
    return 1.0 - divide(xp.full_like(gap, 1.0), gap)


def novelty(visits: Real) -> Real:
    return 1.0 / xp.sqrt(1.0 + visits)
