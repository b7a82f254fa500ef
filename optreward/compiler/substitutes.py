"""What stands in for some functions of `math` and NumPy, in compiled code and in Python alike."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload

from optreward.numerics import portable
from optreward.numerics.kernels import Kernel

PORTABLE = "sin", "cos", "tan", "tanh", "exp", "log"


def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    """Numba's own takes only arrays."""
    return np.minimum(np.maximum(a, a_min), a_max)


def _argsort(a: Any, kind: str = "stable") -> Any:
    """The order in which NumPy's default leaves ties depends on the processor."""
    return np.argsort(a, kind="mergesort")


def _as_floats(array: Any) -> Any:
    """Contiguous, and with float64 in place of whole numbers."""


@overload(_as_floats)
def _typed_as_floats(array):  # type: ignore[no-untyped-def]
    if isinstance(array.dtype, types.Float | types.Complex):
        return lambda array: np.ascontiguousarray(array)
    return lambda array: array.astype(np.float64)


def _norm_of_order(numbers: Any, ord: Any) -> Any:
    """Numba's own leaves even a plain length to BLAS, whose rounding depends on the processor."""


@overload(_norm_of_order)
def _typed_norm_of_order(numbers, ord):  # type: ignore[no-untyped-def]
    if ord is None or isinstance(ord, types.NoneType | types.Omitted):
        return lambda numbers, ord: np.sqrt((numbers * np.conj(numbers)).real.sum())
    return lambda numbers, ord: np.linalg.norm(numbers, ord)


def _norm(x: Any, ord: Any = None) -> Any:
    """Numba's own reads past the end of a reversed view."""
    return _norm_of_order(_as_floats(np.asarray(x)), ord)


def _edges(numbers: Any, bins: Any, ends: Any) -> Any:
    """The edges of the bins of NumPy's `histogram`."""


def _even_edges(numbers, bins, ends):  # type: ignore[no-untyped-def]
    low, high = float(ends[0]), float(ends[1])
    if bins < 1 or not low <= high:
        raise ValueError
    if low == high:
        low, high = low - 0.5, high + 0.5
    edges = np.arange(bins + 1) * ((high - low) / bins) + low
    edges[-1] = high
    return edges


def _edges_around(numbers, bins, ends):  # type: ignore[no-untyped-def]
    if numbers.size == 0:
        return _edges(numbers, bins, (0, 1))
    return _edges(numbers, bins, (numbers.min(), numbers.max()))


@overload(_edges)
def _typed_edges(numbers, bins, ends):  # type: ignore[no-untyped-def]
    if not isinstance(bins, types.Integer):
        return lambda numbers, bins, ends: np.asarray(bins)
    return _edges_around if isinstance(ends, types.NoneType) else _even_edges


def _histogram(a: Any, bins: Any = 10, range: Any = None) -> Any:
    """Numba's own may put a number that lies at an edge into the other bin."""
    numbers = np.asarray(a)
    return np.histogram(numbers, _edges(numbers, bins, range))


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
    """The substitutes in compiled code, by the function that each replaces."""
    plain = {np.clip: _clip, np.argsort: _argsort, np.linalg.norm: _norm, np.histogram: _histogram}
    found: dict[Any, Any] = {original: numba.njit(ours) for original, ours in plain.items()}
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
    """The substitutes in Python, by the function that each replaces."""
    found: dict[Any, Any] = {np.argsort: functools.partial(np.argsort, kind="stable")}
    for name in PORTABLE:
        kernel = Kernel(getattr(portable, name).py_func)
        for original in (getattr(math, name), getattr(np, name)):
            found[original] = _with_portable_bits(original, kernel)
    return found
