"""The checks that come before a call of a library's function."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from numba import types

from optreward.compiler import array_checks, scalar_checks
from optreward.compiler.emitter import Emitter, Value
from optreward.compiler.library import Callee
from optreward.compiler.stops import Reason

_TO_WHOLE = {"int", "round", "floor", "ceil", "trunc"}
_CONVERTED = {"array": 0, "asarray": 0, "astype": 0, "full": 1, "full_like": 1}
_STORED = {"fill": 1, "fill_diagonal": 1}
"""By function, the place of the argument that is."""
_NEEDS_ITEMS = {"median", "percentile", "quantile", "nanmedian", "nanpercentile", "nanquantile"}

UFUNC_OPERATORS = {
    "power": operator.pow,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
}


def check_elementwise(emit: Emitter, operation: Any, right: Value, result: Any) -> None:
    """For an operator on arrays, or NumPy's function for it."""
    if isinstance(array_checks.number_kind(result), types.Integer):
        if operation is operator.pow:
            array_checks.require_between(emit, right, 0, 2**64, Reason.NEGATIVE_POWER)
        elif operation in (operator.lshift, operator.rshift):
            array_checks.require_between(emit, right, 0, 63, Reason.OVERFLOW)


def _check_ufunc(emit: Emitter, callee: Callee, values: Sequence[Value], result: Any) -> None:
    inputs, outputs = values[: callee.function.nin], values[callee.function.nin :]
    check_elementwise(emit, UFUNC_OPERATORS.get(callee.name), inputs[-1], result)
    if callee.name != "matmul":
        for output in outputs:
            for source in inputs:
                if isinstance(source.kind, types.Array):
                    array_checks.require_broadcasts(emit, source, output)


def _check_numpy(emit: Emitter, name: str, values: Sequence[Value], result: Any) -> None:
    first = values[0]
    if name in _CONVERTED:
        numbers = values[_CONVERTED[name]]
        array_checks.require_convertible(emit, numbers, result.dtype, cut=True)
    elif name in _STORED:
        array_checks.require_convertible(emit, values[_STORED[name]], first.kind.dtype, cut=False)
    elif name in _NEEDS_ITEMS and isinstance(first.kind, types.Array):
        for length in emit.shape(first):
            emit.require(emit.builder.icmp_signed(">", length, length.type(0)), Reason.INDEX)


def check_call(
    emit: Emitter,
    callee: Callee,
    given: Sequence[Value],
    named: Mapping[str, Value],
    result: Any,
) -> None:
    """A method's own object is the first that is `given`."""
    values = [*given, *named.values()]
    if not values:
        return
    if "fill_value" in named:
        values = [values[0], named["fill_value"]]
    name, first = callee.name, values[0]
    items = getattr(first.kind, "dtype", None)
    if callee.family == "ufunc":
        _check_ufunc(emit, callee, values, result)
    elif callee.family == "number":
        array_checks.require_convertible(emit, first, array_checks.number_kind(result), cut=True)
    elif callee.is_of_numpy:
        _check_numpy(emit, name, values, result)
    elif callee.family == "container" and isinstance(first.kind, types.DictType):
        if name in ("get", "pop", "setdefault"):
            scalar_checks.require_kept(emit, values[1], first.kind.key_type)
        if name == "setdefault" and len(values) > 2:
            scalar_checks.require_kept(emit, values[2], first.kind.value_type, exactly=True)
    elif callee.family == "container" and name in ("append", "insert", "add"):
        scalar_checks.require_kept(emit, values[-1], items, exactly=True)
    elif callee.family in ("builtins", "math", "container"):
        if name in _TO_WHOLE and isinstance(result, types.Integer):
            scalar_checks.require_in_range(emit, emit.present(first), types.int64)
        elif name in ("sort", "sorted") and isinstance(items, types.Float):
            emit.require_that(array_checks.have_order, Reason.UNORDERED, first)
        elif name == "sum" and isinstance(items, types.Integer):
            emit.require_that(array_checks.sum_fits, Reason.OVERFLOW, first)
        elif name in ("min", "max"):
            for value in values:
                for item in emit.items(value) if isinstance(value.kind, types.Tuple) else [value]:
                    scalar_checks.require_kept(emit, item, result, exactly=True)
