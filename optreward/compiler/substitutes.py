"""What stands in for some functions of `math` and NumPy, in compiled code and in Python alike."""

import functools
import math
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

from optreward.core import portable

PORTABLE = "sin", "cos", "tan", "tanh", "exp", "log"


def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    """Numba's own takes only arrays."""
    return np.minimum(np.maximum(a, a_min), a_max)


def _argsort(a: Any, kind: str = "stable") -> Any:
    """The order in which NumPy's default leaves ties depends on the processor."""
    return np.argsort(a, kind="mergesort")


@numba.njit  # type: ignore[untyped-decorator]
def sort_by(items: Any, key: Any, reverse: bool = False) -> None:
    """`list.sort`. Numba's own does not keep ties in their order."""
    sign = -1 if reverse else 1
    pairs = [(key(items[at]), sign * at) for at in range(len(items))]
    pairs.sort(reverse=reverse)
    items[:] = [items[sign * pair[1]] for pair in pairs]


@numba.njit  # type: ignore[untyped-decorator]
def sorted_by(items: Any, key: Any, reverse: bool = False) -> Any:
    listed = list(items)
    sort_by(listed, key, reverse)
    return listed


@functools.cache
def compiled() -> dict[Any, Any]:
    """By the function that each replaces."""
    found: dict[Any, Any] = {np.clip: numba.njit(_clip), np.argsort: numba.njit(_argsort)}
    for name in PORTABLE:
        function = getattr(portable, name)
        found[getattr(math, name)] = function
        found[getattr(np, name)] = numba.vectorize(function.py_func)
    return found


def _with_portable_bits(original: Any, plain: Callable[[float], Any]) -> Callable[..., Any]:
    """The original is called too, for its errors and for the type of its result."""

    def substitute(*numbers: Any, **options: Any) -> Any:
        result = original(*numbers, **options)
        if options or len(numbers) > 1 or np.iscomplexobj(result):
            return result
        with np.errstate(all="ignore"):
            if isinstance(result, np.ndarray):
                return compiled()[original](np.asarray(numbers[0], float))
            number = plain(float(numbers[0]))
        return np.float64(number) if isinstance(result, np.generic) else float(number)

    return substitute


@functools.cache
def interpreted() -> dict[Any, Any]:
    plain = dict(vars(portable))
    for name, item in plain.items():
        if isinstance(item, Dispatcher):
            plain[name] = FunctionType(item.py_func.__code__, plain)
    found: dict[Any, Any] = {np.argsort: functools.partial(np.argsort, kind="stable")}
    for name in PORTABLE:
        for original in (getattr(math, name), getattr(np, name)):
            found[original] = _with_portable_bits(original, plain[name])
    return found
