"""Views of raw memory in compiled code. They do what `numba.carray` does, and compile at once."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

_BYTES = ir.IntType(8).as_pointer()


def _moved(builder: Any, address: Any, offset: Any) -> Any:
    """A pointer to bytes, from a pointer or a whole number."""
    if isinstance(address.type, ir.IntType):
        address = builder.inttoptr(address, _BYTES)
    return builder.gep(address, [offset])


@intrinsic  # type: ignore[untyped-decorator]
def array_at(typing: Any, address: Any, offset: Any, length: Any, dtype: Any) -> Any:
    """The flat array that starts `offset` bytes after an address."""
    array_type = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        item_type = context.get_data_type(array_type.dtype)
        item_size = context.get_constant(types.intp, context.get_abi_sizeof(item_type))
        start = builder.bitcast(_moved(builder, *arguments[:2]), item_type.as_pointer())
        shape = [arguments[2]]
        populate_array(array, start, shape, strides=[item_size], itemsize=item_size, meminfo=None)
        return array._getvalue()

    return array_type(address, types.int64, types.int64, dtype), emit


@intrinsic  # type: ignore[untyped-decorator]
def record_at(typing: Any, address: Any, offset: Any, dtype: Any) -> Any:
    """The record that starts `offset` bytes after an address."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _moved(builder, *arguments[:2])
        return builder.bitcast(start, context.get_value_type(dtype.dtype))

    return dtype.dtype(address, types.int64, dtype), emit


@intrinsic  # type: ignore[untyped-decorator]
def copy_bytes(typing: Any, address: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy so many bytes from one offset after an address to another."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base, target_offset, source_offset, size = arguments
        target_start = _moved(builder, base, target_offset)
        source_start = _moved(builder, base, source_offset)
        cgutils.raw_memcpy(builder, target_start, source_start, size, 1)
        return context.get_dummy_value()

    return types.none(address, types.int64, types.int64, types.int64), emit
