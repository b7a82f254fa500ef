"""The vector as one of Numba's types, its operators, and what its other operations are built on."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
"""The lanes of a vector, unless it was made with another width."""

Vector: TypeAlias = Any
"""For annotations: a vector exists only inside compiled code."""

# Numba and llvmlite have no annotations, so these only say what a parameter is.
Context: TypeAlias = Any
Builder: TypeAlias = Any
Type: TypeAlias = Any
"""The Numba type of an argument, which is all that is known while a call is typed."""
Value: TypeAlias = Any
"""A value in LLVM's code."""
Values: TypeAlias = list[Value]
Signature: TypeAlias = Any
Emitter: TypeAlias = Callable[[Context, Builder, Signature, Values], Value]
Definition: TypeAlias = tuple[Signature, Emitter] | None
"""An operation's signature and what writes its code, or None if it does not take these types."""


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Type, width: int = WIDTH) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def has_wide_registers() -> bool:
    """Whether kernels are compiled for AVX-512, whose registers hold 512 floats in all."""
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def operation(define: Callable[..., Definition], prefer_literal: bool = False) -> Any:
    """Numba's `intrinsic`, for an operation on vectors.

    A kernel's cache is named by the file in which each of its intrinsics is defined. So this one
    is defined here, beside the operators, which no bytecode names.
    """

    @functools.wraps(define)
    def define_here(*arguments: Type, **named: Type) -> Definition:
        return define(*arguments, **named)

    return intrinsic(prefer_literal=prefer_literal)(define_here)


def operation_on_constants(define: Callable[..., Definition]) -> Any:
    """An operation that needs the value of a constant argument while it is typed."""
    return operation(define, prefer_literal=True)


def dtype_of(kind: Type) -> Type:
    """The type of a vector's lanes, or a scalar's type."""
    return kind.dtype if isinstance(kind, VectorType) else types.unliteral(kind)


def with_dtype(kind: Type, dtype: Type) -> Type:
    """The type of a vector that is as wide, or of a scalar, for another kind of number."""
    return VectorType(dtype, kind.width) if isinstance(kind, VectorType) else dtype


def int32(number: int) -> Value:
    return ir.IntType(32)(number)


def shuffle(builder: Builder, left: Value, right: Value, picks: Iterable[int]) -> Value:
    """The chosen lanes of two vectors, numbered as if `right` came after `left`."""
    lanes = list(picks)
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(left, right, order)


def pack(builder: Builder, numbers: Values) -> Value:
    vector = ir.VectorType(numbers[0].type, len(numbers))(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, int32(lane))
    return vector


def unpack(builder: Builder, vector: Value) -> Values:
    return [builder.extract_element(vector, int32(lane)) for lane in range(vector.type.count)]


def broadcast(context: Context, builder: Builder, value: Value, kind: Type, to: Type) -> Value:
    """A scalar as the type `to`, in every lane if that has lanes. A vector stays as it is."""
    if isinstance(kind, VectorType):
        return value
    scalar = context.cast(builder, value, kind, dtype_of(to))
    if not isinstance(to, VectorType):
        return scalar
    empty = context.get_value_type(to)(ir.Undefined)
    first = builder.insert_element(empty, scalar, int32(0))
    return shuffle(builder, first, empty, [0] * to.width)


def _common_vector(left: Type, right: Type) -> VectorType | None:
    """The type of both operands, or of one whose partner is a scalar."""
    if isinstance(left, VectorType) and (right == left or isinstance(right, types.Number)):
        return left
    if isinstance(right, VectorType) and isinstance(left, types.Number):
        return right
    return None


def _register(
    function: Any, on_floats: str | None, on_integers: str | None, symbol: str = ""
) -> None:
    """Give an operator the builder's methods of these names. A comparison also has a symbol."""

    def method_for(vector: Type) -> str | None:
        return on_floats if vector.dtype in types.real_domain else on_integers

    def result_type(left: Type, right: Type) -> VectorType | None:
        vector = _common_vector(left, right)
        if vector is None or method_for(vector) is None:
            return None
        return VectorType(types.boolean, vector.width) if symbol else vector

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        vector = _common_vector(*signature.args)
        left = broadcast(context, builder, given[0], signature.args[0], vector)
        right = broadcast(context, builder, given[1], signature.args[1], vector)
        instruction = getattr(builder, str(method_for(vector)))
        return instruction(symbol, left, right) if symbol else instruction(left, right)

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, VectorType, VectorType)(emit)
    lower_builtin(function, VectorType, types.Number)(emit)
    lower_builtin(function, types.Number, VectorType)(emit)


_register(operator.add, "fadd", "add")
_register(operator.iadd, "fadd", "add")
_register(operator.sub, "fsub", "sub")
_register(operator.isub, "fsub", "sub")
_register(operator.mul, "fmul", "mul")
_register(operator.imul, "fmul", "mul")
_register(operator.and_, None, "and_")
_register(operator.or_, None, "or_")
_register(operator.xor, None, "xor")
_register(operator.truediv, "fdiv", None)
# These three take integers as unsigned.
_register(operator.floordiv, None, "udiv")
_register(operator.mod, None, "urem")
_register(operator.rshift, None, "lshr")

_register(operator.eq, "fcmp_ordered", "icmp_signed", "==")
_register(operator.lt, "fcmp_ordered", "icmp_signed", "<")
_register(operator.le, "fcmp_ordered", "icmp_signed", "<=")
_register(operator.gt, "fcmp_ordered", "icmp_signed", ">")
_register(operator.ge, "fcmp_ordered", "icmp_signed", ">=")
