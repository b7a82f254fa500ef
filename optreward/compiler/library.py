"""The functions and methods that compiled code may call, beside the user's own.

Each is listed because Numba's version gives what Python's does, to rounding, given the checks in
`call_checks.py`. All others are refused, also those that a later Numba learns.
"""

import builtins
import cmath
import functools
import heapq
import math
import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types

from optreward.compiler import substitutes

_BUILTINS = """
abs all any bool chr complex dict divmod enumerate filter float getattr hasattr int isinstance iter
len list map max min next ord pow print range repr round set slice sorted str sum tuple type zip
"""
_MATH = """
acos acosh asin asinh atan atan2 atanh ceil copysign cosh degrees erf erfc exp2 expm1 fabs floor
frexp gamma gcd hypot isfinite isinf isnan ldexp lgamma log10 log1p log2 nextafter pow radians sinh
sqrt trunc
"""
_NUMPY = """
all allclose amax amin angle any append arange argmax argmin argwhere around array array_equal
array_split asarray ascontiguousarray asfortranarray atleast_1d atleast_2d atleast_3d average
bartlett bincount blackman broadcast_arrays broadcast_shapes broadcast_to column_stack concatenate
convolve copy corrcoef correlate count_nonzero cov cross cumprod cumsum delete diag diagflat diff
digitize dot dsplit dstack dtype ediff1d empty empty_like expand_dims extract eye fill_diagonal
finfo flatnonzero flip fliplr flipud full full_like geomspace hamming hanning histogram hsplit
hstack identity iinfo imag indices insert interp intersect1d isclose isin isneginf isposinf isscalar
kaiser kron linspace logspace max mean median min moveaxis nan_to_num nanargmax nanargmin nancumprod
nancumsum nanmax nanmean nanmedian nanmin nanpercentile nanprod nanquantile nanstd nansum nanvar
ndenumerate ndindex nditer nonzero ones ones_like outer percentile prod ptp quantile ravel real
repeat reshape resize roll roots rot90 round searchsorted select setdiff1d setxor1d shape sinc size
sort split stack std sum swapaxes take trace transpose trapezoid tri tril tril_indices trim_zeros
triu triu_indices union1d unique unwrap vander var vdot vsplit vstack where zeros zeros_like
"""
_LINEAR_ALGEBRA = """
cholesky cond det eig eigh eigvals eigvalsh inv lstsq matrix_power matrix_rank norm pinv qr slogdet
solve svd
"""
_MODULES = (
    (builtins, _BUILTINS),
    (math, _MATH),
    (cmath, "isfinite isinf isnan phase polar rect exp sqrt"),
    (heapq, "heapify heappop heappush heappushpop heapreplace"),
    (operator, "contains eq ge gt le lt ne not_ truth"),
    (np, _NUMPY),
    (np.linalg, _LINEAR_ALGEBRA),
)
_ARRAY_METHODS = """
all any argmax argmin argsort astype clip conj conjugate copy cumprod cumsum dot fill flatten item
max mean min nonzero prod ravel repeat reshape round sort std sum take transpose var view
"""


class Callee(NamedTuple):
    """What a call calls."""

    family: str
    """A module's name, or: ufunc, number, array, container, method, compiled or unknown."""
    name: str
    function: Any = None

    @property
    def is_of_numpy(self) -> bool:
        return self.family in ("numpy", "numpy.linalg", "ufunc", "number", "array")


@functools.cache
def _listed() -> dict[int, Callee]:
    found = {}
    for module, names in _MODULES:
        for name in names.split():
            found[id(getattr(module, name))] = Callee(module.__name__, name)
    for original, substitute in substitutes.compiled().items():
        family = "math" if getattr(math, original.__name__, None) is original else "numpy"
        found[id(substitute)] = Callee(family, original.__name__)
    return found


def _method(kind: Any) -> Callee:
    key = kind.typing_key
    name = key[-1] if isinstance(key, tuple) else str(key).rpartition(".")[2]
    if isinstance(kind.this, types.Array):
        return Callee("array" if name in _ARRAY_METHODS.split() else "unknown", name)
    if isinstance(kind.this, types.Set) and name == "pop":
        return Callee("unknown", name)
    if isinstance(kind.this, types.Container | types.DictType):
        return Callee("container", name)
    is_of_ufunc = isinstance(kind.this, types.Function)
    return Callee("unknown" if is_of_ufunc else "method", name)


def callee_named(function: Any) -> Callee:
    """The callee for a function, before types are known. Only a library's is not unknown."""
    if isinstance(function, np.ufunc):
        return Callee("ufunc", function.__name__, function)
    return _listed().get(id(function), Callee("unknown", ""))


def callee_of(kind: Any) -> Callee:
    """The callee for Numba's type of what is called."""
    if isinstance(kind, types.BoundFunction):
        return _method(kind)
    if isinstance(kind, types.NumberClass):
        return Callee("number", str(kind.dtype))
    if isinstance(kind, types.RecursiveCall):
        kind = kind.dispatcher_type
    if isinstance(kind, types.Dispatcher):
        function = kind.dispatcher.py_func
        return _listed().get(id(kind.dispatcher), Callee("compiled", function.__name__, function))
    if not isinstance(kind, types.Function):
        return Callee("compiled", str(kind))  # a named tuple, an exception, a class of Numba's
    function = kind.typing_key
    name = getattr(function, "__name__", str(function))
    if id(function) in _listed():
        return _listed()[id(function)]
    if isinstance(function, np.ufunc):
        return Callee("ufunc", name, function)
    # Python runs the same machine code for what is made with Numba's own decorators.
    homes = (str(getattr(item, "__module__", "")) for item in (function, type(function)))
    return Callee("compiled" if any(h.startswith("numba.") for h in homes) else "unknown", name)
