"""Reading and writing neighbouring elements of an array."""

from llvmlite import ir
from numba import types
from numba.core import cgutils

from optreward.numerics.vectors.vector_type import (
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
    shuffle,
)

SQUARE = 16
"""The side of the squares that `transpose` turns."""


def pointer_to(context: Context, builder: Builder, kind: Type, array: Value, at: Value) -> Value:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def as_vector_pointer(builder: Builder, pointer: Value, width: int) -> Value:
    """View a pointer to one element as a pointer to `width` of them."""
    return builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, width).as_pointer())


@operation
def load(typing: Context, array: Type, at: Type) -> Definition:
    """`array[at : at + WIDTH]`."""
    result = VectorType(array.dtype)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        first = pointer_to(context, builder, array, given[0], given[1])
        source = as_vector_pointer(builder, first, result.width)
        return builder.load(source, align=array.dtype.bitwidth // 8)

    return result(array, types.intp), emit


@operation
def load_like(typing: Context, like: Type, array: Type, at: Type) -> Definition:
    """`array[at:]`, as a vector as wide as another."""
    result = VectorType(array.dtype, like.width)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        first = pointer_to(context, builder, array, given[1], given[2])
        source = as_vector_pointer(builder, first, result.width)
        return builder.load(source, align=array.dtype.bitwidth // 8)

    return result(like, array, types.intp), emit


@operation
def store(typing: Context, array: Type, at: Type, vector: Type) -> Definition:
    """`array[at : at + WIDTH] = vector`, or the same for a vector of another width."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> None:
        first = pointer_to(context, builder, array, given[0], given[1])
        target = as_vector_pointer(builder, first, vector.width)
        builder.store(given[2], target, align=array.dtype.bitwidth // 8)

    return types.void(array, types.intp, VectorType(array.dtype, vector.width)), emit


@operation
def unsplit(typing: Context, vector: Type) -> Definition:
    """The same floats, which the compiler then stores in one piece, not in halves.

    A load that spans two stores has to wait until both have reached the cache.
    """

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return builder.fadd(given[0], given[0].type([0.0] * vector.width))

    return vector(vector), emit


@operation
def element(typing: Context, array: Type, at: Type) -> Definition:
    """`array[at]`, without the test for an index that counts from the end."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return builder.load(pointer_to(context, builder, array, given[0], given[1]))

    return array.dtype(array, types.intp), emit


@operation
def word(typing: Context, array: Type, at: Type) -> Definition:
    """Eight bytes as one little-endian uint64."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        first = pointer_to(context, builder, array, given[0], given[1])
        return builder.load(builder.bitcast(first, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.intp), emit


@operation
def prefetch(typing: Context, array: Type, at: Type) -> Definition:
    """Start to bring `array[at]` into the nearest cache."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> None:
        pointer = pointer_to(context, builder, array, given[0], given[1])
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        for_reading = int32(0)
        nearest_cache = int32(3)
        as_data = int32(1)
        operands = [address, for_reading, nearest_cache, as_data]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, operands)

    return types.void(array, types.intp), emit


@operation
def transpose(
    typing: Context,
    source: Type,
    at: Type,
    stride: Type,
    target: Type,
    to: Type,
    target_stride: Type,
) -> Definition:
    """Copy the square of float32 whose rows start at `source[at + row * stride]`, turned over."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> None:
        def rows(kind: Type, array: Value, first: Value, step: Value) -> Values:
            pointers = []
            for row in range(SQUARE):
                start = builder.add(first, builder.mul(step, step.type(row)))
                pointer = pointer_to(context, builder, kind, array, start)
                pointers.append(as_vector_pointer(builder, pointer, SQUARE))
            return pointers

        square = [builder.load(row, align=4) for row in rows(source, *given[:3])]
        for bit in (1, 2, 4, 8):  # Each round trades one bit of the row's number for the column's.
            low = [n - bit + SQUARE if n & bit else n for n in range(SQUARE)]
            high = [n + SQUARE if n & bit else n + bit for n in range(SQUARE)]
            square = [
                shuffle(builder, square[n & ~bit], square[n | bit], high if n & bit else low)
                for n in range(SQUARE)
            ]
        for turned, row in zip(square, rows(target, *given[3:]), strict=True):
            builder.store(turned, row, align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit
