"""Short vectors as values in Numba code.

A vector holds `WIDTH` numbers, one a lane. Python's arithmetic, bitwise and comparison
operators work lane by lane, and a scalar on the right stands for itself in every lane.
Everything lowers to generic LLVM vectors without fast-math flags, so AVX2, AVX-512 and Arm
give the same bits. Arrays are contiguous and indexed flat. Nothing checks bounds.
A fused multiply-add rounds once, and so it too gives the same bits everywhere.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
QUAD = 4
"""The neighbouring elements that one 16-byte load reads."""

Vector: TypeAlias = Any
"""For annotations: a vector exists only inside compiled code."""


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _lane(number: int) -> Any:
    return ir.IntType(32)(number)


def shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(left, right, order)


def spread(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    if isinstance(kind, VectorType):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(empty, scalar, _lane(0))
    return shuffle(builder, first, empty, [0] * vector.width)


def pointer_to(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _run(builder: Any, pointer: Any, element: Any, length: int) -> Any:
    """View a pointer to one element as a pointer to `length` of them."""
    return builder.bitcast(pointer, ir.VectorType(element, length).as_pointer())


def _targets(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Pointers to `array[indices[at + lane]]`, for arguments that start (array, indices, at).

    Indices come from memory, not from a vector: scalar loads are faster than extracting each
    lane, and on most processors faster than a hardware gather.
    """
    array, indices, at = arguments[:3]
    first = pointer_to(context, builder, signature.args[1], indices, at)
    numbers = (builder.load(builder.gep(first, [_lane(lane)])) for lane in range(WIDTH))
    return [pointer_to(context, builder, signature.args[0], array, number) for number in numbers]


def _read(builder: Any, pointers: list[Any]) -> Any:
    numbers = [builder.load(pointer) for pointer in pointers]
    vector = ir.VectorType(numbers[0].type, WIDTH)(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, _lane(lane))
    return vector


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def typer(left: Any, right: Any) -> Any:
        if isinstance(left, VectorType) and (right == left or isinstance(right, types.Number)):
            return VectorType(types.boolean, left.width) if compares else left
        return None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, other = signature.args
        right = spread(context, builder, arguments[1], other, vector)
        return emit(builder, vector.dtype, arguments[0], right)

    type_callable(function)(lambda context: typer)
    lower_builtin(function, VectorType, VectorType)(lower)
    lower_builtin(function, VectorType, types.Number)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        return getattr(builder, f"f{name}" if dtype in types.real_domain else name)(left, right)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        compare = builder.fcmp_ordered if dtype in types.real_domain else builder.icmp_signed
        return compare(symbol, left, right)

    return emit


for _name in ("add", "sub", "mul", "and_", "or_", "xor"):
    _define(getattr(operator, _name), _arithmetic(_name))
_define(operator.truediv, _arithmetic("div"))
_define(operator.floordiv, _arithmetic("udiv"))  # These three take integers as unsigned.
_define(operator.mod, _arithmetic("urem"))
_define(operator.rshift, _arithmetic("lshr"))
for _name, _symbol in {"eq": "==", "lt": "<", "le": "<=", "gt": ">"}.items():
    _define(getattr(operator, _name), _comparison(_symbol), compares=True)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    vector = VectorType(types.unliteral(value))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return spread(context, builder, arguments[0], value, vector)

    return vector(value), emit


@intrinsic
def members(typing: Any) -> Any:
    """Each lane's own number, as int32."""
    result = VectorType(types.int32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(result)(list(range(WIDTH)))

    return result(), emit


@intrinsic
def narrow(typing: Any, vector: Any) -> Any:
    """The low halves of 64-bit integers, as int32."""
    result = VectorType(types.int32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.trunc(arguments[0], context.get_value_type(result))

    return result(vector), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` (a vector or a scalar) in the lanes of `mask`, and `other` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = spread(context, builder, arguments[1], chosen, other)
        return builder.select(arguments[0], first, arguments[2])

    return other(mask, chosen, other), emit


@intrinsic
def lanes_of(typing: Any, mask: Any) -> Any:
    """The lanes in which a comparison held, as the bits of a number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(WIDTH))

    return types.uint8(mask), emit


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """`array[at : at + WIDTH]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = pointer_to(context, builder, array, *arguments)
        element = context.get_value_type(array.dtype)
        return builder.load(_run(builder, pointer, element, WIDTH), align=array.dtype.bitwidth // 8)

    return VectorType(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """`array[at : at + WIDTH] = vector`, or the same for a vector of another width."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = pointer_to(context, builder, array, *arguments[:2])
        element = context.get_value_type(array.dtype)
        whole = _run(builder, pointer, element, vector.width)
        builder.store(arguments[2], whole, align=array.dtype.bitwidth // 8)

    return types.void(array, types.intp, VectorType(array.dtype, vector.width)), emit


@intrinsic
def gather(typing: Any, array: Any, indices: Any, at: Any) -> Any:
    """`array[indices[at : at + WIDTH]]`."""
    result = VectorType(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _read(builder, _targets(context, builder, signature, arguments))

    return result(array, indices, types.intp), emit


@intrinsic
def scatter(typing: Any, array: Any, indices: Any, at: Any, vector: Any) -> Any:
    """`array[indices[at : at + WIDTH]] = vector`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for lane, pointer in enumerate(_targets(context, builder, signature, arguments)):
            builder.store(builder.extract_element(arguments[3], _lane(lane)), pointer)

    return types.void(array, indices, types.intp, VectorType(array.dtype)), emit


@intrinsic
def increment(typing: Any, array: Any, indices: Any, at: Any) -> Any:
    """`array[indices[at : at + WIDTH]] += 1`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        one = context.get_constant(array.dtype, 1)
        for pointer in _targets(context, builder, signature, arguments):
            builder.store(builder.add(builder.load(pointer), one), pointer)

    return types.void(array, indices, types.intp), emit


@intrinsic
def gather_spaced(typing: Any, array: Any, indices: Any, at: Any, stride: Any, like: Any) -> Any:
    """As many vectors as the tuple `like` has items: the k-th is `array[indices + k * stride]`."""
    result = types.UniTuple(VectorType(array.dtype), len(like))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers, vectors = _targets(context, builder, signature, arguments), []
        for _ in range(len(like)):
            vectors.append(_read(builder, pointers))
            pointers = [builder.gep(pointer, [arguments[3]]) for pointer in pointers]
        return context.make_tuple(builder, result, vectors)

    return result(array, indices, types.intp, types.intp, like), emit


def _transpose(builder: Any, quads: list[Any]) -> list[Any]:
    """Turn a quad for each lane into a vector for each of the four positions."""
    joined = (shuffle(builder, quads[i], quads[i + 4], list(range(8))) for i in range(4))
    return _transpose_halves(builder, *joined)


def _transpose_halves(builder: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """The four low halves as one square, and the four high halves as another."""
    columns = []
    for woven in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
        ab, cd = shuffle(builder, a, b, woven), shuffle(builder, c, d, woven)
        for paired in ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]):
            columns.append(shuffle(builder, ab, cd, paired))
    return columns


@intrinsic
def gather_rows(typing: Any, array: Any, indices: Any, at: Any, like: Any) -> Any:
    """As many vectors as the tuple `like` has items: the k-th gathers `array[indices + k]`.

    Rows are read a `QUAD` at a time and transposed, so pad them to a multiple of that.
    """
    result = types.UniTuple(VectorType(array.dtype), len(like))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = context.get_value_type(array.dtype)
        rows = _targets(context, builder, signature, arguments)
        columns = []
        for first in range(0, len(like), QUAD):
            starts = [
                _run(builder, builder.gep(row, [_lane(first)]), element, QUAD) for row in rows
            ]
            columns += _transpose(builder, [builder.load(start, align=4) for start in starts])
        return context.make_tuple(builder, result, columns[: len(like)])

    return result(array, indices, types.intp, like), emit


@intrinsic
def scatter_rows(typing: Any, array: Any, indices: Any, at: Any, vectors: Any) -> Any:
    """The reverse of `gather_rows`, for a `QUAD` of vectors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        element = context.get_value_type(array.dtype)
        a, b, c, d = (builder.extract_value(arguments[3], at) for at in range(QUAD))
        pairs = _transpose_halves(builder, a, b, c, d)
        for lane, row in enumerate(_targets(context, builder, signature, arguments)):
            half = list(range(lane // QUAD * QUAD, (lane // QUAD + 1) * QUAD))
            quad = shuffle(builder, pairs[lane % QUAD], pairs[lane % QUAD], half)
            builder.store(quad, _run(builder, row, element, QUAD), align=4)

    return types.void(array, indices, types.intp, vectors), emit


@intrinsic
def vector_of(typing: Any, numbers: Any) -> Any:
    """A vector from a tuple of `WIDTH` numbers of one type."""
    result = VectorType(numbers.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(result)(ir.Undefined)
        for at in range(WIDTH):
            number = builder.extract_value(arguments[0], at)
            vector = builder.insert_element(vector, number, _lane(at))
        return vector

    return result(numbers), emit


@intrinsic
def lane(typing: Any, vector: Any, at: Any) -> Any:
    """One of a vector's numbers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, types.intp), emit


@intrinsic
def cast(typing: Any, vector: Any, kind: Any) -> Any:
    """Each integer as a number of another NumPy type. Those that become floats must be signed."""
    result = VectorType(kind.dtype, vector.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        before, after, to = vector.dtype, kind.dtype, context.get_value_type(result)
        if after in types.real_domain:
            return builder.sitofp(arguments[0], to)
        if after.bitwidth <= before.bitwidth:
            return builder.trunc(arguments[0], to)
        return (builder.sext if before.signed else builder.zext)(arguments[0], to)

    return result(vector, kind), emit


@intrinsic
def totals(typing: Any, vectors: Any) -> Any:
    """The sum of each of a tuple of `WIDTH` float vectors: of neighbours, then of those sums."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = [builder.extract_value(arguments[0], at) for at in range(WIDTH)]
        # x86's own horizontal sum is slow. A fence keeps the compiler from finding a use for it.
        kind = ir.FunctionType(sums[0].type, [sums[0].type])
        fence = cgutils.get_or_insert_function(builder.module, kind, "llvm.arithmetic.fence.v8f32")
        neighbours = ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])
        halves = ([0, 1, 2, 3, 12, 13, 14, 15], [4, 5, 6, 7, 8, 9, 10, 11])
        for sides in (neighbours, neighbours, halves):
            sums = [
                builder.fadd(
                    *(builder.call(fence, [shuffle(builder, left, right, side)]) for side in sides)
                )
                for left, right in zip(sums[::2], sums[1::2], strict=True)
            ]
        return sums[0]

    return vectors.dtype(vectors), emit


@intrinsic
def shifted_bits(typing: Any, vector: Any, places: Any) -> Any:
    """The floats whose bits are those of each lane, moved left by so many places."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = VectorType(types.Integer.from_bitwidth(vector.dtype.bitwidth), vector.width)
        bits = builder.bitcast(arguments[0], context.get_value_type(whole))
        moved = builder.shl(bits, spread(context, builder, arguments[1], places, whole))
        return builder.bitcast(moved, arguments[0].type)

    return vector(vector, places), emit


@intrinsic
def word(typing: Any, array: Any, at: Any) -> Any:
    """Eight bytes as one little-endian uint64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = pointer_to(context, builder, array, *arguments)
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.intp), emit


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start to bring `array[at]` into the nearest cache."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        address = builder.bitcast(pointer_to(context, builder, array, *given), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[ir.IntType(32)] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _lane(0), _lane(3), _lane(1)])

    return types.void(array, types.intp), emit


# Vectors of any width, with the arithmetic that matrices need.

SQUARE = 16
"""The side of the squares that `transpose` turns."""


def has_wide_registers() -> bool:
    """Whether kernels are compiled for AVX-512, whose registers hold 512 floats in all."""
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    bits = 32 if kind.element == ir.FloatType() else 64
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    full = f"llvm.{name}.v{kind.count}f{bits}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full), vectors)


def _lanewise(name: str) -> Any:
    def typer(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _call(builder, name, *arguments)

        return vector(vector), emit

    return intrinsic(typer)


root, floor, magnitude = _lanewise("sqrt"), _lanewise("floor"), _lanewise("fabs")


@intrinsic(prefer_literal=True)
def zeros(typing: Any, array: Any, width: Any) -> Any:
    """A vector of so many zeros, of the type of the array's elements. `width` is a constant."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    result = VectorType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(result)(None)

    return result(array, width), emit


@intrinsic
def filled(typing: Any, like: Any, value: Any) -> Any:
    """A vector like another, with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return spread(context, builder, arguments[1], value, like)

    return like(like, value), emit


@intrinsic
def load_like(typing: Any, like: Any, array: Any, at: Any) -> Any:
    """`array[at:]`, as a vector as wide as another."""
    result = VectorType(array.dtype, like.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = pointer_to(context, builder, array, *arguments[1:])
        whole = builder.bitcast(pointer, context.get_value_type(result).as_pointer())
        return builder.load(whole, align=array.dtype.bitwidth // 8)

    return result(like, array, types.intp), emit


@intrinsic
def element(typing: Any, array: Any, at: Any) -> Any:
    """`array[at]`, without the test for an index that counts from the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(pointer_to(context, builder, array, *arguments))

    return array.dtype(array, types.intp), emit


@intrinsic
def fma(typing: Any, vector: Any, factor: Any, addend: Any) -> Any:
    """`vector * factor + addend`, rounded once. The last two may be scalars."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return _call(builder, "fma", *(spread(context, builder, *pair, vector) for pair in pairs))

    return vector(vector, factor, addend), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes. Its halves are added, and then the halves of that."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, width = arguments[0], vector.width
        while width := width // 2:
            halves = (list(range(first, first + width)) for first in (0, width))
            sums = builder.fadd(*(shuffle(builder, sums, sums, half) for half in halves))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@intrinsic
def recast(typing: Any, vector: Any) -> Any:
    """The same bits: as integers if they are floats, and the other way round."""
    other = getattr(
        types, f"{'int' if vector.dtype in types.real_domain else 'float'}{vector.dtype.bitwidth}"
    )
    result = VectorType(other, vector.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector), emit


@intrinsic
def converted(typing: Any, vector: Any) -> Any:
    """The same numbers: as float64 if they are float32, and the other way round."""
    widens = vector.dtype == types.float32
    result = VectorType(types.float64 if widens else types.float32, vector.width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convert = builder.fpext if widens else builder.fptrunc
        return convert(arguments[0], context.get_value_type(result))

    return result(vector), emit


@intrinsic
def transpose(
    typing: Any, source: Any, at: Any, stride: Any, target: Any, to: Any, target_stride: Any
) -> Any:
    """Copy the square of floats whose rows start at `source[at + row * stride]`, turned over."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        whole = ir.VectorType(ir.FloatType(), SQUARE).as_pointer()

        def rows(kind: Any, array: Any, first: Any, step: Any) -> list[Any]:
            starts = (builder.add(first, builder.mul(step, step.type(n))) for n in range(SQUARE))
            places = (pointer_to(context, builder, kind, array, start) for start in starts)
            return [builder.bitcast(place, whole) for place in places]

        square = [builder.load(row, align=4) for row in rows(source, *arguments[:3])]
        for bit in (1, 2, 4, 8):  # Each round trades one bit of the row's number for the column's.
            low = [n - bit + SQUARE if n & bit else n for n in range(SQUARE)]
            high = [n + SQUARE if n & bit else n + bit for n in range(SQUARE)]
            square = [
                shuffle(builder, square[n & ~bit], square[n | bit], high if n & bit else low)
                for n in range(SQUARE)
            ]
        for turned, row in zip(square, rows(target, *arguments[3:]), strict=True):
            builder.store(turned, row, align=4)

    place = types.intp, types.intp
    return types.void(source, *place, target, *place), emit
