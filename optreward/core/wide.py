"""Vectors of any width, with the arithmetic that matrices need. The rest is in `vectors.py`.

A fused multiply-add rounds once, and so gives the same bits on every processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from optreward.core.vectors import VectorType, pointer_to, shuffle, spread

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
