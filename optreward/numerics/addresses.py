"""Calling machine code, and reading memory, by address in a kernel."""

import ctypes
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def address_of(function: Any) -> int:
    """Of a `FUNCTION`, for as long as that is kept."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """In a kernel, call the function at an address with a tuple of 64-bit integers."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        words = [builder.extract_value(given[1], at) for at in range(len(arguments))]
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * len(words))
        return builder.call(builder.inttoptr(given[0], kind.as_pointer()), words)

    return types.int64(types.int64, arguments), emit


@intrinsic
def pointer(typing: Any, address: Any, offset: Any) -> Any:
    """An address or a pointer, moved on by so many bytes, as `numba.carray` takes it."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        start = builder.ptrtoint(given[0], given[1].type) if address == types.voidptr else given[0]
        return builder.inttoptr(builder.add(start, given[1]), ir.IntType(8).as_pointer())

    return types.voidptr(address, types.int64), emit


@intrinsic
def number_at(typing: Any, address: Any, kind: Any) -> Any:
    """In a kernel, the number of a NumPy type at an address, as a float64."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        place = builder.inttoptr(given[0], context.get_value_type(kind.dtype).as_pointer())
        return context.cast(builder, builder.load(place), kind.dtype, types.float64)

    return types.float64(types.int64, kind), emit
