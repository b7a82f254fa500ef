"""The primitives of `arithmetic.py` for a whole register, with the same bits on every processor."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from optreward.formulas.registers import LANES
from optreward.numerics import portable
from optreward.numerics.kernels import called, inlined
from optreward.numerics.portable import clip, exp, log, tanh
from optreward.numerics.vectors import Vector, floor, where
from optreward.numerics.vectors import filled as full_like
from optreward.numerics.vectors import magnitude as fabs
from optreward.numerics.vectors import root as sqrt

__all__ = [
    "clip",
    "cos",
    "exp",
    "fabs",
    "floor",
    "full_like",
    "log",
    "sin",
    "sqrt",
    "tanh",
    "where",
]


@intrinsic  # type: ignore[untyped-decorator]
def _to_memory(typing: Any, vector: Any) -> Any:
    """A pointer to a copy of the vector's numbers, which lasts until the caller returns."""
    numbers = types.CPointer(vector.dtype)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        copy = cgutils.alloca_once_value(builder, given[0])
        return builder.bitcast(copy, context.get_value_type(numbers))

    return numbers(vector), emit


@intrinsic  # type: ignore[untyped-decorator]
def _from_memory(typing: Any, like: Any, numbers: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(builder.bitcast(given[1], given[0].type.as_pointer()))

    return like(like, numbers), emit


@called
def _wave(angles: Vector, is_sine: np.bool_) -> Vector:
    """Lane by lane. Idle lanes all hold one number, which is worked out once."""
    numbers = _to_memory(angles)
    angle = height = math.nan
    for lane in range(LANES):
        if numbers[lane] != angle:
            angle = numbers[lane]
            height = portable.sin(angle) if is_sine else portable.cos(angle)
        numbers[lane] = height
    return _from_memory(angles, numbers)


@inlined
def sin(x: Vector) -> Vector:
    return _wave(x, np.bool_(True))


@inlined
def cos(x: Vector) -> Vector:
    return _wave(x, np.bool_(False))
