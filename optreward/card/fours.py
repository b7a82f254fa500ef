"""Four neighbouring numbers of 32 bits, which a card loads or stores in one instruction.

The place must be a multiple of 4, in an array that starts at a multiple of 16 bytes.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

Four: TypeAlias = Any
"""A tuple of four numbers."""

_LANES = [ir.IntType(32)(lane) for lane in range(4)]


def _place(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    numbers = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(array_type.dtype), 4)
    return builder.bitcast(builder.gep(numbers, [at], inbounds=True), vector.as_pointer())


@intrinsic
def load_four(typing: Any, array: Any, at: Any) -> Any:
    four = types.UniTuple(array.dtype, 4)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = builder.load(_place(context, builder, array, *given), align=16)
        numbers = [builder.extract_element(vector, lane) for lane in _LANES]
        return context.make_tuple(builder, four, numbers)

    return four(array, types.int64), emit


@intrinsic
def store_four(typing: Any, array: Any, at: Any, four: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(array.dtype), 4)(ir.Undefined)
        for number, lane in enumerate(_LANES):
            vector = builder.insert_element(vector, builder.extract_value(given[2], number), lane)
        builder.store(vector, _place(context, builder, array, *given[:2]), align=16)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.UniTuple(array.dtype, 4)), emit
