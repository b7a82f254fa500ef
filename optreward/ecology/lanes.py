"""Reading and writing a group's cells and bodies, with a lane of a vector for each member.

Nothing checks bounds. These cost more than scalar loads and stores do, so they pay only where much
is then done with the vectors.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from optreward.numerics.vectors import WIDTH, VectorType, pointer_to

_LANE = ir.IntType(32)


def _numbers(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, _LANE(lane)) for lane in range(WIDTH)]


def _pointers(context: Any, builder: Any, kind: Any, given: Any, to: Any, offset: int = 0) -> Any:
    """To a number of the type `to`, so many bytes into each of `array[indices]`."""
    array, indices = given[:2]
    for index in _numbers(builder, indices):
        item = pointer_to(context, builder, kind, array, builder.zext(index, ir.IntType(64)))
        start = builder.gep(builder.bitcast(item, cgutils.voidptr_t), [_LANE(offset)])
        yield builder.bitcast(start, context.get_value_type(to).as_pointer())


def _reader(element: Any, offset: int = 0) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = context.get_value_type(VectorType(element))(ir.Undefined)
        pointers = _pointers(context, builder, signature.args[0], given, element, offset)
        for lane, pointer in enumerate(pointers):
            vector = builder.insert_element(vector, builder.load(pointer, align=1), _LANE(lane))
        return vector

    return emit


def _writer(element: Any, offset: int = 0) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        pointers = list(_pointers(context, builder, signature.args[0], given, element, offset))
        for pointer, number in zip(pointers, _numbers(builder, given[-1]), strict=True):
            builder.store(context.cast(builder, number, signature.args[-1].dtype, element), pointer)

    return emit


@intrinsic
def take(typing: Any, array: Any, indices: Any) -> Any:
    """`array[indices]`."""
    return VectorType(array.dtype)(array, indices), _reader(array.dtype)


@intrinsic(prefer_literal=True)
def take_field(typing: Any, records: Any, indices: Any, name: Any) -> Any:
    """`records[name][indices]`."""
    field = records.dtype.fields[name.literal_value]
    return VectorType(field.type)(records, indices, name), _reader(field.type, field.offset)


@intrinsic(prefer_literal=True)
def place_field(typing: Any, records: Any, indices: Any, name: Any, values: Any) -> Any:
    """`records[name][indices] = values`."""
    field = records.dtype.fields[name.literal_value]
    return types.void(records, indices, name, values), _writer(field.type, field.offset)


@intrinsic
def whole(typing: Any, vector: Any) -> Any:
    """The same floats, which the compiler then stores in one piece, not in halves.

    A load that spans two stores has to wait until both have reached the cache.
    """

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.fadd(given[0], given[0].type([0.0] * WIDTH))

    return vector(vector), emit
