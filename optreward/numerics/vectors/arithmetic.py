"""Arithmetic beyond the operators, and conversions. Each takes a vector or a scalar alike."""

import math
from typing import Any

import numpy as np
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
    broadcast,
    dtype_of,
    operation,
    with_dtype,
)


def _call_llvm(builder: Builder, name: str, operands: list[Value]) -> Value:
    """One of LLVM's functions of floats, whose operands and result have one type."""
    kind = operands[0].type
    if isinstance(kind, ir.VectorType):
        suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    else:
        suffix = kind.intrinsic_name
    signature = ir.FunctionType(kind, [kind] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, operands)


def _lanewise(name: str) -> Any:
    def lanewise(typing: Context, x: Type) -> Definition:
        def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
            return _call_llvm(builder, name, given)

        return x(x), emit

    return operation(lanewise)


root = _lanewise("sqrt")
floor = _lanewise("floor")
rint = _lanewise("rint")
magnitude = _lanewise("fabs")


@operation
def copysign(typing: Context, size: Type, sign: Type) -> Definition:
    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return _call_llvm(builder, "copysign", given)

    return size(size, size), emit


@operation
def fma(typing: Context, x: Type, factor: Type, addend: Type) -> Definition:
    """`x * factor + addend`, rounded once, in the type of `x`. The last two may be scalars."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        second = broadcast(context, builder, given[1], factor, x)
        third = broadcast(context, builder, given[2], addend, x)
        return _call_llvm(builder, "fma", [given[0], second, third])

    return x(x, factor, addend), emit


def _convert(context: Context, builder: Builder, value: Value, kind: Type, to: Type) -> Value:
    before = dtype_of(kind)
    after = dtype_of(to)
    if before == after:
        return value
    if to == after:
        return context.cast(builder, value, kind, to)
    widens = after.bitwidth > before.bitwidth
    if before in types.real_domain and after in types.real_domain:
        instruction = builder.fpext if widens else builder.fptrunc
    elif before in types.real_domain:
        instruction = builder.fptosi
    elif after in types.real_domain:
        instruction = builder.sitofp
    elif widens:
        instruction = builder.sext if before.signed else builder.zext
    else:
        instruction = builder.trunc
    return instruction(value, context.get_value_type(to))


@operation
def cast(typing: Context, x: Type, kind: Type) -> Definition:
    """Each number as one of a NumPy type. Between floats and integers, those count as signed."""
    result = with_dtype(x, kind.dtype)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return _convert(context, builder, given[0], x, result)

    return result(x, kind), emit


@operation
def narrow(typing: Context, x: Type) -> Definition:
    """The low halves of 64-bit integers, as int32."""
    result = with_dtype(x, types.int32)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return _convert(context, builder, given[0], x, result)

    return result(x), emit


@operation
def converted(typing: Context, x: Type) -> Definition:
    """The same numbers: as float64 if they are float32, and the other way round."""
    result = with_dtype(x, types.float64 if dtype_of(x) == types.float32 else types.float32)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return _convert(context, builder, given[0], x, result)

    return result(x), emit


def _integers_like(kind: Type) -> Type:
    return with_dtype(kind, types.Integer.from_bitwidth(dtype_of(kind).bitwidth))


@operation
def recast(typing: Context, x: Type) -> Definition:
    """The same bits: as integers if they are floats, and the other way round."""
    if dtype_of(x) in types.real_domain:
        result = _integers_like(x)
    else:
        result = with_dtype(x, types.float64 if dtype_of(x).bitwidth == 64 else types.float32)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return builder.bitcast(given[0], context.get_value_type(result))

    return result(x), emit


@operation
def shifted_bits(typing: Context, x: Type, places: Type) -> Definition:
    """The floats whose bits are those of `x`, moved left by so many places."""
    integers = _integers_like(x)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        bits = builder.bitcast(given[0], context.get_value_type(integers))
        moved = builder.shl(bits, broadcast(context, builder, given[1], places, integers))
        return builder.bitcast(moved, given[0].type)

    return x(x, places), emit


@operation
def split_exponent(typing: Context, x: Type) -> Definition:
    """The floats (m, n) with x = m 2^n, for a whole n, and m from sqrt(1/2) up to sqrt(2).

    `x` must be positive, finite and not denormal.
    """
    integers = _integers_like(x)
    root_half = np.array(math.sqrt(0.5), dtype_of(x).name)
    root_half_bits = int(root_half.view(dtype_of(integers).name))
    fraction_bits = int(np.finfo(root_half.dtype).nmant)
    result = types.UniTuple(x, 2)

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        def constant(number: int) -> Value:
            return broadcast(context, builder, ir.IntType(64)(number), types.int64, integers)

        bits = builder.bitcast(given[0], context.get_value_type(integers))
        power = builder.ashr(builder.sub(bits, constant(root_half_bits)), constant(fraction_bits))
        mantissa_bits = builder.sub(bits, builder.shl(power, constant(fraction_bits)))
        mantissa = builder.bitcast(mantissa_bits, given[0].type)
        # AVX2 converts only 32-bit integers to floats.
        short = with_dtype(x, types.int32)
        power = _convert(context, builder, power, integers, short)
        exponent = _convert(context, builder, power, short, x)
        return context.make_tuple(builder, result, [mantissa, exponent])

    return result(x), emit
