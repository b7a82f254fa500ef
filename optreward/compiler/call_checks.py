"""The checks that come before a call of a library's function."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numba import types

from optreward.compiler import array_checks, scalar_checks
from optreward.compiler.emitter import Emitter, Value
from optreward.compiler.library import Callee
from optreward.compiler.operator_checks import check_elementwise
from optreward.compiler.stops import Reason

_TO_WHOLE = {"int", "round", "floor", "ceil", "trunc"}
_CONVERTED = {"array": 0, "asarray": 0, "astype": 0, "full": 1, "full_like": 1}
"""By function, the place of the argument that it converts."""
_READ_ALL = {"all", "any", "list", "max", "min", "set", "sorted", "sum"}
_LONGEST_RANGE = 10**9
_STORED = {"fill", "fill_diagonal"}
_NEEDS_ITEMS = {"median", "percentile", "quantile", "nanmedian", "nanpercentile", "nanquantile"}
_NEEDS_ORDER = {"median", "digitize", "interp", "intersect1d", "isin", "ptp"}
_NEEDS_ORDER |= {"setdiff1d", "setxor1d", "union1d", "unique"}
_NEEDS_FINITE = {"arange", "geomspace", "linspace", "logspace"}

_UFUNC_OPERATORS = {
    "divmod": divmod,
    "floor_divide": divmod,
    "remainder": divmod,
    "power": operator.pow,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
}


def _check_ufunc(emit: Emitter, callee: Callee, values: Sequence[Value], result: Any) -> None:
    inputs = values[: callee.function.nin]
    outputs = values[callee.function.nin :]
    check_elementwise(emit, _UFUNC_OPERATORS.get(callee.name), inputs, result)
    if callee.name != "matmul":
        for output in outputs:
            for source in inputs:
                if isinstance(source.kind, types.Array):
                    array_checks.require_broadcasts(emit, source, output)
                    emit.require_that(array_checks.is_same_or_apart, Reason.OVERLAP, source, output)


def _length(array: Any, axis: int) -> Any:
    return array.shape[axis]


def _size(numbers: Any) -> Any:
    return np.asarray(numbers).size


def _are_alike(one: Any, other: Any) -> Any:
    return np.asarray(one).shape == np.asarray(other).shape


def _are_finite(numbers: Any) -> Any:
    return np.isfinite(np.asarray(numbers)).all()


def _are_different(numbers: Any) -> Any:
    ordered = np.sort(numbers)
    return (ordered[:-1] < ordered[1:]).all()


def _check_numpy(
    emit: Emitter, name: str, given: Sequence[Value], named: Mapping[str, Value], result: Any
) -> None:
    def argument(place: int, *names: str) -> Value:
        if place < len(given):
            return given[place]
        return next((named[key] for key in names if key in named), Value(None, types.none))

    first = argument(0, "a", "object")
    if name == "take" and argument(2, "axis").kind != types.none:
        length = emit.call(_length, types.intp, first, argument(2, "axis"))
        array_checks.require_indexes(emit, argument(1, "indices"), length)
    elif name in _CONVERTED:
        numbers = argument(_CONVERTED[name], "fill_value", "a", "object")
        array_checks.require_convertible(emit, numbers, result.dtype, cut=True)
    elif name in _STORED:
        array_checks.require_convertible(emit, argument(1, "val"), first.kind.dtype, cut=False)
    elif name in _NEEDS_ITEMS and isinstance(first.kind, types.Array):
        for length in emit.shape(first):
            emit.require(emit.builder.icmp_signed(">", length, length.type(0)), Reason.INDEX)
    elif name == "delete" and isinstance(argument(1, "obj").kind, types.Array | types.List):
        size = emit.call(_size, types.intp, argument(0, "arr"))
        array_checks.require_indexes(emit, argument(1, "obj"), size)
    elif name == "average" and argument(2, "weights").kind != types.none:
        emit.require_that(_are_alike, Reason.INDEX, first, argument(2, "weights"))
    elif name == "histogram" and isinstance(array_checks.number_kind(first.kind), types.Float):
        emit.require_that(_are_finite, Reason.DOMAIN, first)
    elif name == "bincount":
        array_checks.require_between(emit, first, 0, 2**62, Reason.DOMAIN)
    for value in (*given, *named.values()):
        if name in _NEEDS_FINITE and isinstance(value.kind, types.Float):
            emit.require(scalar_checks.is_finite(emit, value.code), Reason.DOMAIN)
        elif name in _NEEDS_ORDER and isinstance(array_checks.number_kind(value.kind), types.Float):
            emit.require_that(array_checks.have_order, Reason.UNORDERED, value)


def _is_short(numbers: Any) -> Any:
    return len(numbers) <= _LONGEST_RANGE


def _check_python(emit: Emitter, name: str, values: Sequence[Value], result: Any) -> None:
    """The checks for the builtins, `math`, and the methods of lists, sets and dicts."""
    first = values[0]
    is_sequence = isinstance(first.kind, types.Array | types.List | types.UniTuple)
    items = array_checks.number_kind(first.kind) if is_sequence else None
    if isinstance(first.kind, types.RangeType) and name in _READ_ALL:
        emit.require_that(_is_short, Reason.LONG_RANGE, first)
        if name == "sum":
            emit.require_that(array_checks.sum_fits, Reason.OVERFLOW, first)
    if name in _TO_WHOLE:
        if isinstance(result, types.Integer):
            scalar_checks.require_in_range(emit, emit.present(first), types.int64)
        if name != "int":  # Numba takes a whole number through a float.
            scalar_checks.require_kept(emit, first, types.float64, exactly=True)
    elif name == "enumerate" and len(values) > 1:
        array_checks.require_between(emit, values[1], -(2**63), 2**62, Reason.OVERFLOW)
    elif name == "gcd":
        for value in values:
            array_checks.require_between(emit, value, 1 - 2**63, 2**63, Reason.OVERFLOW)
    elif name in ("min", "max"):
        for value in emit.items(first) if isinstance(first.kind, types.Tuple) else values:
            scalar_checks.require_kept(emit, value, result, exactly=True)
    elif name in ("sort", "sorted") and isinstance(getattr(first.kind, "dtype", 0), types.Float):
        if is_sequence:
            emit.require_that(array_checks.have_order, Reason.UNORDERED, first)
    elif name == "sum" and isinstance(items, types.Integer) and isinstance(result, types.Integer):
        emit.require_that(array_checks.sum_fits, Reason.OVERFLOW, first)
    elif name in ("append", "insert", "add"):
        scalar_checks.require_kept(emit, values[-1], first.kind.dtype, exactly=True)
    elif name in ("get", "pop", "setdefault") and isinstance(first.kind, types.DictType):
        scalar_checks.require_kept(emit, values[1], first.kind.key_type)
        if name == "setdefault" and len(values) > 2:
            scalar_checks.require_kept(emit, values[2], first.kind.value_type, exactly=True)


def check_call(
    emit: Emitter, callee: Callee, given: Sequence[Value], named: Mapping[str, Value], result: Any
) -> None:
    """The checks before any call. A method's object is the first that is `given`."""
    values = [*given, *named.values()]
    if not values:
        return
    if callee.family == "ufunc":
        _check_ufunc(emit, callee, values, result)
    elif callee.family == "number":
        array_checks.require_convertible(
            emit, values[0], array_checks.number_kind(result), cut=True
        )
    elif callee[:2] == ("array", "argsort"):
        if not any(getattr(value.kind, "literal_value", None) == "mergesort" for value in values):
            emit.require_that(_are_different, Reason.TIES, values[0])
    elif callee.is_of_numpy:
        _check_numpy(emit, callee.name, given, named, result)
    else:
        _check_python(emit, callee.name, values, result)
