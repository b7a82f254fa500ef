"""Reading and writing an array at a different index for each of `WIDTH` lanes.

The gathers and scatters read their indices from memory: scalar loads are faster than extracting
each lane, and on most processors faster than a hardware gather. `take` and its relatives have
their indices in a vector, and pay only where much is then done with the result.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils

from optreward.numerics.vectors.memory import as_vector_pointer, pointer_to
from optreward.numerics.vectors.vector_type import (
    WIDTH,
    Builder,
    Context,
    Definition,
    Signature,
    Type,
    Value,
    Values,
    VectorType,
    int32,
    operation,
    operation_on_constants,
    pack,
    shuffle,
    unpack,
)

QUAD = 4
"""The neighbouring elements that one 16-byte load reads."""


def _indexed(context: Context, builder: Builder, signature: Signature, given: Values) -> Values:
    """Pointers to `array[indices[at + lane]]`, for arguments that start (array, indices, at)."""
    array, indices, at = given[:3]
    first_index = pointer_to(context, builder, signature.args[1], indices, at)
    pointers = []
    for lane in range(WIDTH):
        index = builder.load(builder.gep(first_index, [int32(lane)]))
        pointers.append(pointer_to(context, builder, signature.args[0], array, index))
    return pointers


def _read(builder: Builder, pointers: Values, align: int | None = None) -> Value:
    return pack(builder, [builder.load(pointer, align=align) for pointer in pointers])


@operation
def gather(typing: Context, array: Type, indices: Type, at: Type) -> Definition:
    """`array[indices[at : at + WIDTH]]`."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return _read(builder, _indexed(context, builder, signature, given))

    return VectorType(array.dtype)(array, indices, types.intp), emit


@operation
def scatter(typing: Context, array: Type, indices: Type, at: Type, vector: Type) -> Definition:
    """`array[indices[at : at + WIDTH]] = vector`."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> None:
        for lane, pointer in enumerate(_indexed(context, builder, signature, given)):
            builder.store(builder.extract_element(given[3], int32(lane)), pointer)

    return types.void(array, indices, types.intp, VectorType(array.dtype)), emit


@operation
def increment(typing: Context, array: Type, indices: Type, at: Type) -> Definition:
    """`array[indices[at : at + WIDTH]] += 1`."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> None:
        one = context.get_constant(array.dtype, 1)
        for pointer in _indexed(context, builder, signature, given):
            builder.store(builder.add(builder.load(pointer), one), pointer)

    return types.void(array, indices, types.intp), emit


@operation
def gather_spaced(
    typing: Context, array: Type, indices: Type, at: Type, stride: Type, like: Type
) -> Definition:
    """As many vectors as the tuple `like` has items: the k-th is `array[indices + k * stride]`."""
    result = types.UniTuple(VectorType(array.dtype), len(like))

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        pointers = _indexed(context, builder, signature, given)
        vectors = []
        for _ in range(len(like)):
            vectors.append(_read(builder, pointers))
            pointers = [builder.gep(pointer, [given[3]]) for pointer in pointers]
        return context.make_tuple(builder, result, vectors)

    return result(array, indices, types.intp, types.intp, like), emit


def _transpose_halves(builder: Builder, vectors: Values) -> Values:
    """Turn over the low halves of four vectors as one square, and the high halves as another."""
    a, b, c, d = vectors
    columns = []
    for woven in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
        ab = shuffle(builder, a, b, woven)
        cd = shuffle(builder, c, d, woven)
        for paired in ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]):
            columns.append(shuffle(builder, ab, cd, paired))
    return columns


@operation
def gather_rows(typing: Context, array: Type, indices: Type, at: Type, like: Type) -> Definition:
    """As many vectors as the tuple `like` has items: the k-th gathers `array[indices + k]`.

    Rows are read a `QUAD` at a time and transposed, so pad them to a multiple of that.
    """
    result = types.UniTuple(VectorType(array.dtype), len(like))

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        rows = _indexed(context, builder, signature, given)
        columns = []
        for first in range(0, len(like), QUAD):
            quads = []
            for row in rows:
                source = as_vector_pointer(builder, builder.gep(row, [int32(first)]), QUAD)
                quads.append(builder.load(source, align=4))
            pairs = [shuffle(builder, quads[n], quads[n + QUAD], range(WIDTH)) for n in range(QUAD)]
            columns += _transpose_halves(builder, pairs)
        return context.make_tuple(builder, result, columns[: len(like)])

    return result(array, indices, types.intp, like), emit


@operation
def scatter_rows(
    typing: Context, array: Type, indices: Type, at: Type, vectors: Type
) -> Definition:
    """The reverse of `gather_rows`, for a `QUAD` of vectors."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> None:
        pairs = _transpose_halves(builder, cgutils.unpack_tuple(builder, given[3], QUAD))
        for lane, row in enumerate(_indexed(context, builder, signature, given)):
            half, number = divmod(lane, QUAD)
            pair = pairs[number]
            quad = shuffle(builder, pair, pair, range(half * QUAD, (half + 1) * QUAD))
            builder.store(quad, as_vector_pointer(builder, row, QUAD), align=4)

    return types.void(array, indices, types.intp, vectors), emit


def _inside_items(
    context: Context,
    builder: Builder,
    signature: Signature,
    given: Values,
    dtype: Type,
    offset: int,
) -> Values:
    """Pointers to a number `offset` bytes into each item, for arguments (array, indices, ...)."""
    array, indices = given[:2]
    pointers = []
    for index in unpack(builder, indices):
        unsigned = builder.zext(index, ir.IntType(64))
        item = pointer_to(context, builder, signature.args[0], array, unsigned)
        start = builder.gep(builder.bitcast(item, cgutils.voidptr_t), [int32(offset)])
        pointers.append(builder.bitcast(start, context.get_value_type(dtype).as_pointer()))
    return pointers


@operation
def take(typing: Context, array: Type, indices: Type) -> Definition:
    """`array[indices]`, for a vector of indices."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        pointers = _inside_items(context, builder, signature, given, array.dtype, offset=0)
        return _read(builder, pointers, align=1)

    return VectorType(array.dtype)(array, indices), emit


@operation_on_constants
def take_field(typing: Context, records: Type, indices: Type, name: Type) -> Definition:
    """`records[name][indices]`. The name is a constant."""
    field = records.dtype.fields[name.literal_value]

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        pointers = _inside_items(context, builder, signature, given, field.type, field.offset)
        return _read(builder, pointers, align=1)

    return VectorType(field.type)(records, indices, name), emit


@operation_on_constants
def put_field(
    typing: Context, records: Type, indices: Type, name: Type, values: Type
) -> Definition:
    """`records[name][indices] = values`. The name is a constant."""
    field = records.dtype.fields[name.literal_value]

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> None:
        pointers = _inside_items(context, builder, signature, given, field.type, field.offset)
        for pointer, number in zip(pointers, unpack(builder, given[3]), strict=True):
            builder.store(context.cast(builder, number, values.dtype, field.type), pointer)

    return types.void(records, indices, name, values), emit
