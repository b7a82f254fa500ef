"""The checks that NumPy makes on arrays and Numba leaves out."""

# ruff: noqa: SIM110, since Numba has no generator expressions

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable

from optreward.compiler import scalar_checks
from optreward.compiler.emitter import Emitter, Value
from optreward.compiler.stops import Reason

_FLOAT_LIMIT = 2.0**63


def number_kind(kind: Any) -> Any:
    """The type of the numbers in an array or in nested lists."""
    while isinstance(kind, types.Array | types.List | types.UniTuple):
        kind = kind.dtype
    return kind


def _are_between(numbers: Any, low: int, high: int) -> bool:
    for number in np.asarray(numbers).flat:
        if not low <= number <= high:
            return False
    return True


def _can_be_cut(numbers: Any) -> bool:
    for number in np.asarray(numbers).flat:
        if not abs(number) < _FLOAT_LIMIT:
            return False
    return True


def _are_whole(numbers: Any) -> bool:
    for number in np.asarray(numbers).flat:
        if number != np.trunc(number):
            return False
    return True


def have_order(numbers: Any) -> bool:
    for number in np.asarray(numbers).flat:
        if number != number:
            return False
    return True


def sum_fits(numbers: Any) -> bool:
    total = 0.0
    for number in numbers:
        total += number
    return abs(total) < _FLOAT_LIMIT * (1 - 1e-9)


def _word(emit: Emitter, number: int) -> Value:
    return Value(emit.context.get_constant(types.int64, number), types.int64)


def require_between(emit: Emitter, numbers: Value, low: int, high: int, reason: Reason) -> None:
    """Require that one whole number, or each in an array, lies in a range."""
    if isinstance(numbers.kind, types.Integer):
        scalar_checks.require_between(emit, numbers, low, high, reason)
    elif isinstance(number_kind(numbers.kind), types.Number):
        ends = _word(emit, low), _word(emit, min(high, types.int64.maxval))
        emit.require_that(_are_between, reason, numbers, *ends)


def require_convertible(emit: Emitter, numbers: Value, kind: Any, cut: bool) -> None:
    """Require that an array of `kind` can take these. Only if they are `cut` may fractions go."""
    if not isinstance(kind, types.Integer):
        return
    numbers = emit.present(numbers)
    source = number_kind(numbers.kind)
    if isinstance(source, types.BaseTuple) and isinstance(numbers.kind, types.BaseTuple):
        for item in emit.items(numbers):
            require_convertible(emit, item, kind, cut)
    elif isinstance(numbers.kind, types.Number):
        check = scalar_checks.require_in_range if cut else scalar_checks.require_kept
        check(emit, numbers, kind)
    elif isinstance(source, types.Float):
        emit.require_that(_can_be_cut, Reason.DOMAIN, numbers)
        if not cut:
            emit.require_that(_are_whole, Reason.FRACTION, numbers)
        if kind != types.int64:
            require_between(emit, numbers, kind.minval, kind.maxval, Reason.NARROW_OVERFLOW)
    elif kind != types.int64 and not isinstance(numbers.kind, types.Array):
        # Only between arrays does NumPy wrap whole numbers around.
        require_between(emit, numbers, kind.minval, kind.maxval, Reason.NARROW_OVERFLOW)


def require_indexes(emit: Emitter, index: Value, length: Any) -> None:
    """Require that a whole number, or each in an array, is an index on an axis."""
    builder = emit.builder
    low = builder.neg(length)
    high = builder.sub(length, length.type(1))
    if isinstance(index.kind, types.Integer):
        scalar_checks.require_in_range(emit, index, types.int64)
        code = emit.cast(index, types.int64).code
        within = builder.icmp_signed(">=", code, low), builder.icmp_signed("<=", code, high)
        emit.require(builder.and_(*within), Reason.INDEX)
    else:
        ends = Value(low, types.int64), Value(high, types.int64)
        emit.require_that(_are_between, Reason.INDEX, index, *ends)


def _axes_taken(kind: Any) -> int:
    if isinstance(kind, types.Array) and isinstance(kind.dtype, types.Boolean):
        return int(kind.ndim)
    return 0 if isinstance(kind, types.NoneType | types.EllipsisType) else 1


def require_within(emit: Emitter, array: Value, index: Value) -> None:
    """Numba's own check covers only an index of plain numbers."""
    parts = emit.items(index) if isinstance(index.kind, types.BaseTuple) else [index]
    parts = [emit.present(part) for part in parts]
    if len(parts) == array.kind.ndim and all(isinstance(p.kind, types.Integer) for p in parts):
        return
    shape = emit.shape(array)
    axis = 0
    for part in parts:
        if isinstance(part.kind, types.EllipsisType):
            axis += len(shape) - sum(_axes_taken(other.kind) for other in parts)
        elif isinstance(part.kind, types.Array) and isinstance(part.kind.dtype, types.Boolean):
            for length, wanted in zip(emit.shape(part), shape[axis:], strict=False):
                emit.require(emit.builder.icmp_signed("==", length, wanted), Reason.INDEX)
        elif isinstance(number_kind(part.kind), types.Integer):
            require_indexes(emit, part, shape[axis])
        axis += _axes_taken(part.kind)


def flat_index(emit: Emitter, flat: Value, index: Value) -> Value:
    """An index of `array.flat`, checked and counted from the start."""
    builder = emit.builder
    size = emit.context.get_function(len, types.intp(flat.kind))(builder, [flat.code])
    require_indexes(emit, index, size)
    code = emit.cast(index, types.int64).code
    is_from_end = builder.icmp_signed("<", code, code.type(0))
    return Value(builder.select(is_from_end, builder.add(code, size), code), types.int64)


def require_broadcasts(emit: Emitter, source: Value, target: Value) -> None:
    builder = emit.builder
    shape = emit.shape(source)
    wanted = emit.shape(target)
    for length, room in zip(reversed(shape), reversed(wanted), strict=False):
        is_one = builder.icmp_signed("==", length, length.type(1))
        emit.require(builder.or_(is_one, builder.icmp_signed("==", length, room)), Reason.INDEX)


def _fill(array: Any, numbers: Any) -> None:
    array[:] = numbers


def _fill_from_sequence(array: Any, numbers: Any) -> None:
    array[:] = np.array(numbers)


def fill(emit: Emitter, array: Value, numbers: Value) -> None:
    """Assign to a field that is an array."""
    require_convertible(emit, numbers, array.kind.dtype, cut=False)
    is_sequence = isinstance(numbers.kind, types.List | types.BaseTuple)
    emit.call(_fill_from_sequence if is_sequence else _fill, types.none, array, numbers)


@register_jitable  # type: ignore[untyped-decorator]
def _extent(array: Any) -> tuple[int, int]:
    low = high = np.int64(array.ctypes.data)
    for axis in range(array.ndim):
        span = (array.shape[axis] - 1) * array.strides[axis]
        low += min(span, 0)
        high += max(span, 0)
    return low, high + array.itemsize  # type: ignore[return-value]


@register_jitable  # type: ignore[untyped-decorator]
def _may_overlap(one: Any, other: Any) -> Any:
    start, end = _extent(one)
    other_start, other_end = _extent(other)
    return other_start < end and start < other_end


def is_same_or_apart(one: Any, other: Any) -> Any:
    is_same = one.ctypes.data == other.ctypes.data and one.strides == other.strides
    return (is_same and one.shape == other.shape) or not _may_overlap(one, other)


def _apart(target: Any, source: Any) -> Any:
    return source.copy() if _may_overlap(target, source) else source


@intrinsic  # type: ignore[untyped-decorator]
def apart(typing: Any, target: Any, source: Any) -> Any:
    """The source, or a copy if it may overlap the target, as NumPy makes for `a[1:] += a[:-1]`."""
    are_arrays = isinstance(target, types.Array) and isinstance(source, types.Array)
    result = source
    if are_arrays:
        layout = "C" if source.layout == "C" else "A"
        result = types.Array(source.dtype, source.ndim, layout, readonly=not source.mutable)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        if are_arrays:
            values = Value(given[0], target), Value(given[1], source)
            return Emitter(context, builder).call(_apart, result, *values)
        context.nrt.incref(builder, source, given[1])
        return given[1]

    return result(target, source), emit
