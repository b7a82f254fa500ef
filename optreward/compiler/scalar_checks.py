"""Arithmetic on single numbers as Python does it, or a stop.

Python's whole numbers have no limit, its conversions raise where the processor's give any bits, and
`math` raises where the C library gives nan or inf.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types

from optreward.compiler.emitter import Emitter, Value
from optreward.compiler.stops import Reason

EXACT = 2**53  # Floats hold every whole number up to this.

_WIDE = ir.IntType(128)
_WITH_OVERFLOW = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}


def _widened(emit: Emitter, number: Value) -> Any:
    extend = emit.builder.sext if number.kind.signed else emit.builder.zext
    return extend(number.code, _WIDE)


def require_between(emit: Emitter, number: Value, low: int, high: int, reason: Reason) -> None:
    """Require that a whole number lies in a range."""
    builder = emit.builder
    code, kind = number
    compare = builder.icmp_signed if kind.signed else builder.icmp_unsigned
    if low > kind.minval:
        emit.require(compare(">=", code, code.type(low)), reason)
    if high < kind.maxval:
        emit.require(compare("<=", code, code.type(high)), reason)


def is_finite(emit: Emitter, code: Any) -> Any:
    return emit.builder.fcmp_ordered("<", emit.intrinsic("fabs", code), code.type(math.inf))


def require_in_range(emit: Emitter, number: Value, kind: Any) -> None:
    """Require that a type of whole numbers holds a number, once any fraction is cut off."""
    reason = Reason.OVERFLOW if kind == types.int64 else Reason.NARROW_OVERFLOW
    if isinstance(number.kind, types.Integer):
        require_between(emit, number, kind.minval, kind.maxval, reason)
    elif isinstance(number.kind, types.Float):
        builder = emit.builder
        code = emit.cast(number, types.float64).code
        above = builder.fcmp_ordered(">", code, code.type(kind.minval - 1))
        below = builder.fcmp_ordered("<", code, code.type(kind.maxval + 1))
        with builder.if_then(builder.not_(builder.and_(above, below)), likely=False):
            emit.require(is_finite(emit, code), Reason.DOMAIN)
            emit.require(ir.IntType(1)(0), reason)


def require_kept(emit: Emitter, value: Value, kind: Any, exactly: bool = False) -> None:
    """Require that a cast changes no number. Unless `exactly`, it may round to a float."""
    builder = emit.builder
    if value.kind == kind:
        return
    if isinstance(kind, types.Optional):
        if not isinstance(value.kind, types.Optional):
            require_kept(emit, value, kind.type, exactly)
    elif isinstance(value.kind, types.Optional):
        if isinstance(kind, types.Number):
            require_kept(emit, emit.present(value), kind, exactly)
    elif isinstance(value.kind, types.BaseTuple) and isinstance(kind, types.BaseTuple):
        for item, item_kind in zip(emit.items(value), kind, strict=False):
            require_kept(emit, item, item_kind, exactly)
    elif isinstance(kind, types.Integer):
        require_in_range(emit, value, kind)
        if isinstance(value.kind, types.Float):
            whole = emit.intrinsic("trunc", value.code)
            emit.require(builder.fcmp_ordered("==", whole, value.code), Reason.FRACTION)
    elif exactly and isinstance(kind, types.Float) and isinstance(value.kind, types.Integer):
        require_between(emit, value, -EXACT, EXACT, Reason.INEXACT)


def require_field_holds(emit: Emitter, value: Value, kind: Any) -> None:
    """Require that a field can hold a value, as `Fields` does in Python."""
    builder = emit.builder
    if isinstance(value.kind, types.Float):
        emit.require(is_finite(emit, value.code), Reason.FIELD)
        if isinstance(kind, types.Integer):
            whole = emit.intrinsic("trunc", value.code)
            emit.require(builder.fcmp_ordered("==", whole, value.code), Reason.FIELD)
    if isinstance(kind, types.Integer):
        require_in_range(emit, value, kind)
    elif isinstance(kind, types.Boolean) and not isinstance(value.kind, types.Boolean):
        code = emit.cast(value, types.float64).code
        zero, one = (builder.fcmp_ordered("==", code, code.type(number)) for number in (0, 1))
        emit.require(builder.or_(zero, one), Reason.FIELD)


def require_real(emit: Emitter, result: Value, operands: Sequence[Value]) -> None:
    """The rule of `math`: nan comes only from nan, and inf only from what is not finite."""
    builder = emit.builder
    with builder.if_then(builder.not_(is_finite(emit, result.code)), likely=False):
        is_nan = builder.fcmp_unordered("uno", result.code, result.code)
        excused = ir.IntType(1)(0)
        for code in (operand.code for operand in operands if isinstance(operand.kind, types.Float)):
            was_nan = builder.fcmp_unordered("uno", code, code)
            was_endless = builder.not_(is_finite(emit, code))
            excused = builder.or_(excused, builder.select(is_nan, was_nan, was_endless))
        emit.require(excused, Reason.DOMAIN)


def _without_overflow(emit: Emitter, operation: Any, left: Any, right: Any, kind: Any) -> Any:
    name = f"{'s' if kind.signed else 'u'}{_WITH_OVERFLOW[operation]}_with_overflow"
    pair = getattr(emit.builder, name)(left, right)
    emit.require(emit.builder.not_(emit.builder.extract_value(pair, 1)), Reason.OVERFLOW)
    return emit.builder.extract_value(pair, 0)


def _power_fits(base: int, exponent: int) -> bool:
    """The margin is for the rounding of this estimate."""
    return exponent < EXACT and bool(abs(float(base)) ** exponent < 2.0**63 * (1 - 1e-12))


def _shifted(emit: Emitter, operation: Any, number: Value, count: Value) -> Any:
    """The processor takes the count modulo the width."""
    builder = emit.builder
    kind = number.kind
    require_between(emit, count, 0, 2**64, Reason.DOMAIN)
    steps = _widened(emit, count)
    steps = builder.select(builder.icmp_signed("<", steps, _WIDE(64)), steps, _WIDE(64))
    shift = builder.shl if operation is operator.lshift else builder.ashr
    exact = shift(_widened(emit, number), steps)
    result = Value(builder.trunc(exact, number.code.type), kind)
    emit.require(builder.icmp_signed("==", _widened(emit, result), exact), Reason.OVERFLOW)
    return result.code


def whole_result(emit: Emitter, operation: Any, operands: Sequence[Value], kind: Any) -> Any:
    """Check an operation that gives a whole number. Gives that, or None if Numba's own is right."""
    builder = emit.builder
    for operand in operands:
        require_kept(emit, operand, kind)
    left = emit.cast(operands[0], kind)
    right = emit.cast(operands[-1], kind)
    zero = left.code.type(0)
    if operation in _WITH_OVERFLOW:
        return _without_overflow(emit, operation, left.code, right.code, kind)
    if operation is operator.neg or (operation is abs and kind.signed):
        opposite = _without_overflow(emit, operator.sub, zero, left.code, kind)
        if operation is operator.neg:
            return opposite
    elif operation in (operator.lshift, operator.rshift):
        return _shifted(emit, operation, left, right)
    elif operation in (operator.floordiv, operator.mod, divmod) and kind.signed:
        is_lowest = builder.icmp_signed("==", left.code, zero.type(kind.minval))
        is_opposite = builder.icmp_signed("==", right.code, zero.type(-1))
        emit.require(builder.not_(builder.and_(is_lowest, is_opposite)), Reason.OVERFLOW)
    elif operation is operator.pow:
        if getattr(operands[1].kind, "literal_value", None) == 2:
            return _without_overflow(emit, operator.mul, left.code, left.code, kind)
        require_between(emit, right, 0, 2**64, Reason.NEGATIVE_POWER)
        emit.require_that(_power_fits, Reason.OVERFLOW, left, right)
    return None


def rounded_as_python(emit: Emitter, number: Value, digits: Value, result: Value) -> Any:
    """`round(0.15, 1)` is 0.1, as that float lies below 0.15. Numba sees a tie in 0.15 * 10."""
    builder = emit.builder
    scale = emit.call(lambda digits: 10.0**digits, types.float64, digits)
    scaled = builder.fmul(number.code, scale)
    error = emit.intrinsic("fma", number.code, scale, builder.fneg(scaled))
    half = scale.type(0.5)
    is_tie = builder.fcmp_ordered("==", builder.fsub(scaled, emit.intrinsic("floor", scaled)), half)
    is_off = builder.fcmp_ordered("!=", error, scale.type(0))
    is_exact = builder.fcmp_ordered(">=", scale, scale.type(1))
    nearer = builder.fdiv(builder.fadd(scaled, emit.intrinsic("copysign", half, error)), scale)
    return builder.select(builder.and_(builder.and_(is_tie, is_off), is_exact), nearer, result.code)
