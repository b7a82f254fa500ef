"""Calls that `rewrites` adds, which give a value the type that Python and NumPy would give it."""

import enum
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from optreward.compiler.array_checks import number_kind
from optreward.compiler.emitter import Emitter, Value

WIDEN = "Convert the float32 first, with float(...) or .astype(float)."


def _cast_first(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    value = Value(given[0], signature.args[0])
    context.nrt.incref(builder, value.kind, value.code)
    emit = Emitter(context, builder)
    if isinstance(value.kind, types.IntEnumMember):
        value = emit.present(value)
    return emit.cast(value, signature.return_type).code


@intrinsic  # type: ignore[untyped-decorator]
def as_int64(typing: Any, number: Any) -> Any:
    return types.int64(number), _cast_first


@intrinsic  # type: ignore[untyped-decorator]
def present(typing: Any, optional: Any) -> Any:
    """What a value that may be None holds."""
    return optional.type(optional), _cast_first


@intrinsic  # type: ignore[untyped-decorator]
def base_as_float(typing: Any, base: Any, exponent: Any) -> Any:
    """In Python, a negative power of a whole number is a float."""
    are_whole = all(isinstance(kind, types.Integer | types.Boolean) for kind in (base, exponent))
    return (types.float64 if are_whole else base)(base, exponent), _cast_first


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def as_plain_number(typing: Any, number: Any) -> Any:
    """For `float` and `math`, which in Numba keep float32, and take no bool and no IntEnum."""
    kind = number
    if number == types.float32:
        kind = types.float64
    elif isinstance(number, types.Boolean | types.IntEnumMember):
        kind = types.int64
    return kind(number), _cast_first


@intrinsic  # type: ignore[untyped-decorator]
def as_operand(typing: Any, value: Any, other: Any) -> Any:
    """An IntEnum's member is its number, and NumPy makes a Python number float32 beside one."""
    kind = value
    if isinstance(value, types.IntEnumMember):
        kind = types.int64
    elif value in (types.float64, types.int64, types.boolean) and is_float32(other):
        kind = types.float32
    return kind(value, other), _cast_first


def is_float32(kind: Any) -> bool:
    """Whether it is such a number, or an array of them."""
    return isinstance(kind, types.Array | types.Float) and number_kind(kind) == types.float32


def calls_for_operands(constant: Any) -> bool:
    """Whether code that uses it may need `as_operand`, which other code compiles faster without."""
    if isinstance(constant, tuple):
        return any(map(calls_for_operands, constant))
    if isinstance(constant, np.ndarray | np.generic):
        constant = constant.dtype
    if isinstance(constant, np.dtype):
        constant = constant.type
    kind = constant if isinstance(constant, type) else type(constant)
    return issubclass(kind, enum.IntEnum | np.float32)


def _copy(array: Any) -> Any:
    return array.copy()


@intrinsic  # type: ignore[untyped-decorator]
def copy_if_array(typing: Any, numbers: Any) -> Any:
    if not isinstance(numbers, types.Array):
        return numbers(numbers), _cast_first

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        array = Value(given[0], numbers)
        return Emitter(context, builder).call(_copy, signature.return_type, array)

    return types.Array(numbers.dtype, numbers.ndim, "C")(numbers), emit
