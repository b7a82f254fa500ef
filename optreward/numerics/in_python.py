"""Scalar operations for `compiler/substitutes.py`, which runs `portable.py` without compiling."""

import math
from typing import Any

import numpy as np
from numba.core.extending import _Intrinsic

from optreward.numerics import vectors


class _CallableOperation(_Intrinsic):  # type: ignore[misc]
    def __call__(self, *arguments: Any) -> Any:
        return _IN_PYTHON[self](*arguments)


def _split_exponent(x: float) -> tuple[float, float]:
    mantissa, exponent = math.frexp(x)
    if mantissa < math.sqrt(0.5):
        return 2 * mantissa, exponent - 1.0
    return mantissa, float(exponent)


_IN_PYTHON: dict[Any, Any] = {
    vectors.cast: lambda x, kind: kind(x),
    vectors.where: lambda mask, chosen, other: chosen if mask else other,
    vectors.rint: np.rint,
    vectors.floor: np.floor,
    vectors.magnitude: abs,
    vectors.copysign: math.copysign,
    vectors.shifted_bits: lambda x, places: (np.float64(x).view("u8") << places).view("f8"),
    vectors.split_exponent: lambda x: np.array(_split_exponent(x)),
}
for _operation in _IN_PYTHON:
    _operation.__class__ = _CallableOperation
