"""The one compiled function that works out any formula, for many lanes at a time, in float64.

No operation can fail, or give what is not finite. What has no real result is 0: a division by 0,
the log of 0 or less, a root of a negative number. A result beyond `LARGEST` becomes that, and one
nearer to 0 than `SMALLEST` becomes 0. The elementary functions are series in plain arithmetic, so
every processor gives the same bits.
"""

import ctypes
import math
from typing import Any

import numpy as np
from numba import carray, types

from optreward.core.arrays import Floats
from optreward.formulas.registers import LANES, LEARNS, Code
from optreward.formulas.trees import LARGEST, SMALLEST
from optreward.numerics import portable
from optreward.numerics.addresses import pointer
from optreward.numerics.kernels import Callback, called, compact
from optreward.numerics.vectors import (
    Vector,
    filled,
    floor,
    load_like,
    magnitude,
    recast,
    root,
    shifted_bits,
    store,
    where,
    zeros,
)

OPERATIONS = (
    *("+", "-", "*", "/", "//", "%", "**", "min", "max", "<", "<=", ">", ">=", "==", "!="),
    *("and", "or", "not", "negate", "abs", "square", "exp", "log", "sqrt", "tanh", "if"),
    *("average", "copy", "tally", "log10", "sin", "cos"),
)
ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER, POWER, MIN, MAX = range(9)
LESS, AT_MOST, MORE, AT_LEAST, EQUAL, UNEQUAL, AND, OR, NOT = range(9, 18)
NEGATE, ABS, SQUARE, EXP, LOG, SQRT, TANH, IF, AVERAGE, COPY, TALLY = range(18, 29)
LOG10, SIN, COS = range(29, 32)

_LOG_2 = 0.6931471803691238, 1.9082149292705877e-10  # Whole multiples of the first are exact.
_LOG_10 = 2.302585092994046
_ROUNDING = 2.0**-51  # the relative error of a logarithm
_EXPONENTIAL = tuple(1 / math.factorial(n) for n in range(13, 0, -1))
_AREA = tuple(2 / (2 * n + 1) for n in range(11, -1, -1))
_WHOLE = 2.0**52  # A whole number that is added to it lands in the lowest bits.
_WHOLE_BITS, _ONE_BITS, _FRACTION_BITS = 1075 << 52, 1023 << 52, (1 << 52) - 1
_EXACT_POWERS = 6  # bits of a whole exponent that are worked out by multiplying


@compact
def _clipped(x: Vector, low: float, high: float) -> Vector:
    return where(x > high, high, where(x < low, low, x))


@compact
def _series(terms: tuple[float, ...], x: Vector) -> Vector:
    total = filled(x, 0.0)
    for term in terms:
        total = total * x + term
    return total


@compact
def _exp_less_one(x: Vector) -> Vector:
    """With the power of 2 that it was reduced by: e^x is that times one more than the first."""
    x = _clipped(x, -80.0, 80.0)
    doublings = floor(x * (1 / (_LOG_2[0] + _LOG_2[1])) + 0.5)
    rest = x - doublings * _LOG_2[0] - doublings * _LOG_2[1]
    return _series(_EXPONENTIAL, rest) * rest, shifted_bits(doublings + (_WHOLE + 1023), 52)


@compact
def _exp(x: Vector) -> Vector:
    less_one, scale = _exp_less_one(x)
    return (less_one + 1) * scale


@compact
def _tanh(x: Vector) -> Vector:
    less_one, scale = _exp_less_one(x * 2)
    rise = less_one * scale + (scale - 1)
    return rise / (rise + 2)


@compact
def _log(x: Vector) -> Vector:
    bits = recast(where(x > 0, x, filled(x, 1.0)))
    doublings = recast((bits >> 52) | _WHOLE_BITS) - (_WHOLE + 1023)
    fraction = recast((bits & _FRACTION_BITS) | _ONE_BITS)
    high = fraction > math.sqrt(2.0)
    fraction, doublings = where(high, fraction / 2, fraction), where(high, doublings + 1, doublings)
    ratio = (fraction - 1) / (fraction + 1)
    return doublings * _LOG_2[0] + (doublings * _LOG_2[1] + _series(_AREA, ratio * ratio) * ratio)


@called
def _log10(registers: Floats, first: int) -> None:
    """Of a register, in place. That of a power of 10 is whole, as comparisons expect."""
    decades = _log(load_like(zeros(registers, LANES), registers, first)) / _LOG_10
    whole = floor(decades + 0.5)
    is_whole = magnitude(decades - whole) < magnitude(whole) * _ROUNDING
    store(registers, first, where(is_whole, whole, decades))


@called
def _wave(operation: int, registers: Floats, first: int) -> None:
    """The sine or cosine of a register, in place, with the bits that a simulator gets.

    Idle lanes all hold one number, which is worked out once.
    """
    angle = height = math.nan
    for at in range(first, first + LANES):
        if registers[at] != angle:
            angle = registers[at]
            height = portable.sin(angle) if operation == SIN else portable.cos(angle)
        registers[at] = height


@compact
def _divided(x: Vector, y: Vector) -> Vector:
    return where(y == 0, 0.0, x / y)


@compact
def _power(x: Vector, y: Vector) -> Vector:
    product, factor, left = filled(x, 1.0), magnitude(x), magnitude(y)
    for _ in range(_EXACT_POWERS):
        half = floor(left / 2)
        product = where(half * 2 < left, product * factor, product)
        factor, left = factor * factor, half
    product = where(y < 0, filled(x, 1.0) / product, product)
    whole = floor(y) == y
    size = where(whole & (left == 0), product, _exp(_log(magnitude(x)) * y))
    signed = where(whole, where(floor(y / 2) * 2 == y, size, size * -1), filled(x, 0.0))
    return where(y == 0, 1.0, where(x == 0, 0.0, where(x < 0, signed, size)))


@compact
def _truth(operation: int, x: Vector, y: Vector) -> Vector:
    no, yes = filled(x, 0.0), filled(x, 1.0)
    if operation == LESS:
        return where(x < y, yes, no)
    if operation == AT_MOST:
        return where(x > y, no, yes)
    if operation == MORE:
        return where(x > y, yes, no)
    if operation == AT_LEAST:
        return where(x < y, no, yes)
    if operation == EQUAL:
        return where(x == y, yes, no)
    if operation == UNEQUAL:
        return where(x == y, no, yes)
    if operation == AND:
        return where((x == 0) | (y == 0), no, yes)
    if operation == OR:
        return where((x == 0) & (y == 0), no, yes)
    return where(x == 0, yes, no)


@compact
def _result(operation: int, x: Vector, y: Vector, registers: Floats, third: int) -> Vector:
    if operation == ADD:
        return x + y
    if operation == SUBTRACT:
        return x - y
    if operation == MULTIPLY:
        return x * y
    if operation == DIVIDE:
        return _divided(x, y)
    if operation == QUOTIENT:
        return floor(_divided(x, y))
    if operation == REMAINDER:
        return where(y == 0, 0.0, x - floor(x / y) * y)
    if operation == POWER:
        return _power(x, y)
    if operation == MIN:
        return where(y < x, y, x)
    if operation == MAX:
        return where(y > x, y, x)
    if operation == NEGATE:
        return x * -1
    if operation == ABS:
        return magnitude(x)
    if operation == SQUARE:
        return x * x
    if operation == EXP:
        return _exp(x)
    if operation == LOG:
        return _log(x)
    if operation == SQRT:
        return root(where(x < 0, 0.0, x))
    if operation == TANH:
        return _tanh(x)
    if operation == COPY:
        return x
    if operation in (LOG10, SIN, COS):  # They are called, so that they slow no other operation.
        store(registers, third * LANES, x)
        if operation == LOG10:
            _log10(registers, third * LANES)
        else:
            _wave(operation, registers, third * LANES)
        return load_like(x, registers, third * LANES)
    z = load_like(x, registers, third * LANES)
    if operation == IF:
        return where(x == 0, z, y)
    if operation == AVERAGE:
        return z + (x - z) * _clipped(y, 0.0, 1.0) * load_like(x, registers, LEARNS * LANES)
    if operation == TALLY:
        return z + x * y
    return _truth(operation, x, y)


def _interpret(code_at: int, registers_at: int, length: int, size: int, blocks: int) -> int:
    """For so many blocks of registers, each of `size` numbers. A whole register is one vector."""
    code = carray(pointer(code_at, 0), (length, 5), np.uint32)
    for block in range(blocks):
        own = carray(pointer(registers_at, 8 * block * size), 1, np.float64)
        like = zeros(own, LANES)
        for step in range(length):
            x = load_like(like, own, code[step, 2] * LANES)
            y = load_like(like, own, code[step, 3] * LANES)
            found = _result(np.int64(code[step, 0]), x, y, own, code[step, 4])
            found = where(magnitude(found) < SMALLEST, 0.0, _clipped(found, -LARGEST, LARGEST))
            store(own, code[step, 1] * LANES, found)
    return 0


INTERPRETER = Callback(_interpret, types.int64(*[types.int64] * 5))
_FUNCTION: Any = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)


def interpret(code: Code, registers: Floats) -> None:
    """What `registers.run` does in a kernel, for all of some registers [block, register, lane]."""
    arrays = code.instructions.ctypes.data, registers.ctypes.data
    sizes = len(code.instructions), registers[0].size, len(registers)
    _FUNCTION(INTERPRETER.address)(*arrays, *sizes)
