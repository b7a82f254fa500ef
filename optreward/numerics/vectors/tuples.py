"""Keeping a tuple of vectors in an array."""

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
    operation,
)


@operation
def load_vectors(typing: Context, array: Type, at: Type, like: Type) -> Definition:
    """As many vectors as the tuple `like` has items, one after another from `array[at]`."""
    result = types.UniTuple(VectorType(array.dtype), len(like))

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        first = as_vector_pointer(builder, pointer_to(context, builder, array, *given[:2]), WIDTH)
        places = [cgutils.gep(builder, first, number) for number in range(len(like))]
        vectors = [builder.load(place, align=array.dtype.bitwidth // 8) for place in places]
        return context.make_tuple(builder, result, vectors)

    return result(array, types.intp, like), emit
