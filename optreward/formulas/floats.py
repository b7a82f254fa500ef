"""The primitives of `arithmetic.py` for one Python float. None of them raises an error.

`arrays.py` has the same names for NumPy's arrays, and `vectors.py` for the interpreter's lanes.
"""

import math

_LARGEST_EXPONENT = 700.0  # Python raises an error where e to a power overflows.


def where(condition: bool, chosen: float, other: float) -> float:
    return chosen if condition else other


def full_like(like: float, value: float) -> float:
    return value


def clip(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


def floor(x: float) -> float:
    return float(math.floor(x)) if math.isfinite(x) else x


def exp(x: float) -> float:
    return math.exp(min(x, _LARGEST_EXPONENT))


def sin(x: float) -> float:
    return math.sin(x) if math.isfinite(x) else math.nan


def cos(x: float) -> float:
    return math.cos(x) if math.isfinite(x) else math.nan


fabs = math.fabs
tanh = math.tanh
sqrt = math.sqrt  # It is given no negative number,
log = math.log  # and this only positive ones.
