"""Making vectors, choosing between their lanes, and getting numbers out of them."""

from llvmlite import ir
from numba import types
from numba.core import cgutils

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
    broadcast,
    dtype_of,
    int32,
    operation,
    operation_on_constants,
    pack,
    shuffle,
    with_dtype,
)


@operation
def splat(typing: Context, value: Type) -> Definition:
    """A vector with `value` in every lane."""
    vector = VectorType(types.unliteral(value))

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return broadcast(context, builder, given[0], value, vector)

    return vector(value), emit


@operation
def filled(typing: Context, like: Type, value: Type) -> Definition:
    """A vector like another, with `value` in every lane."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return broadcast(context, builder, given[1], value, like)

    return like(like, value), emit


@operation_on_constants
def zeros(typing: Context, array: Type, width: Type) -> Definition:
    """A vector of so many zeros, of the type of the array's elements. `width` is a constant."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    result = VectorType(array.dtype, width.literal_value)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return context.get_value_type(result)(None)

    return result(array, width), emit


@operation
def members(typing: Context) -> Definition:
    """The number of each lane, as int32."""
    result = VectorType(types.int32)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return context.get_value_type(result)(list(range(WIDTH)))

    return result(), emit


@operation
def vector_of(typing: Context, numbers: Type) -> Definition:
    """A vector from a tuple of `WIDTH` numbers of one type."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return pack(builder, cgutils.unpack_tuple(builder, given[0], WIDTH))

    return VectorType(numbers.dtype)(numbers), emit


@operation
def lane(typing: Context, vector: Type, at: Type) -> Definition:
    """One of a vector's numbers."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return builder.extract_element(*given)

    return vector.dtype(vector, types.intp), emit


@operation
def where(typing: Context, mask: Type, chosen: Type, other: Type) -> Definition:
    """`chosen` in the lanes of `mask`, and `other` in the rest. Any of the three may be a scalar.

    The result has the type of whichever of the last two is a vector, or else that of `other`.
    """
    if isinstance(other, VectorType):
        result = other
    elif isinstance(chosen, VectorType):
        result = chosen
    else:
        result = with_dtype(mask, dtype_of(other))

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        first = broadcast(context, builder, given[1], chosen, result)
        second = broadcast(context, builder, given[2], other, result)
        return builder.select(given[0], first, second)

    return result(mask, chosen, other), emit


@operation
def lanes_of(typing: Context, mask: Type) -> Definition:
    """The lanes in which a comparison held, as the bits of a number."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return builder.bitcast(given[0], ir.IntType(WIDTH))

    return types.uint8(mask), emit


@operation
def total(typing: Context, vector: Type) -> Definition:
    """The sum of a float vector's lanes. Its halves are added, and then the halves of that."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        sums = given[0]
        while sums.type.count > 1:
            half = sums.type.count // 2
            low = shuffle(builder, sums, sums, range(half))
            high = shuffle(builder, sums, sums, range(half, 2 * half))
            sums = builder.fadd(low, high)
        return builder.extract_element(sums, int32(0))

    return vector.dtype(vector), emit


_NEIGHBOURS = (0, 2, 8, 10, 4, 6, 12, 14), (1, 3, 9, 11, 5, 7, 13, 15)
_HALVES = (0, 1, 2, 3, 12, 13, 14, 15), (4, 5, 6, 7, 8, 9, 10, 11)


@operation
def totals(typing: Context, vectors: Type) -> Definition:
    """The sum of each of a tuple of `WIDTH` float32 vectors: of neighbours, then of those sums."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        sums = cgutils.unpack_tuple(builder, given[0], WIDTH)
        # x86's horizontal sum is slow. A fence keeps the compiler from finding a use for it.
        kind = ir.FunctionType(sums[0].type, [sums[0].type])
        fence = cgutils.get_or_insert_function(builder.module, kind, "llvm.arithmetic.fence.v8f32")
        for first_picks, second_picks in (_NEIGHBOURS, _NEIGHBOURS, _HALVES):
            merged = []
            for left, right in zip(sums[::2], sums[1::2], strict=True):
                first = builder.call(fence, [shuffle(builder, left, right, first_picks)])
                second = builder.call(fence, [shuffle(builder, left, right, second_picks)])
                merged.append(builder.fadd(first, second))
            sums = merged
        return sums[0]

    return vectors.dtype(vectors), emit
