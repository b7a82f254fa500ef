"""The checks around an operator, by the types of its operands."""

import operator
from collections.abc import Sequence
from typing import Any

from numba import types
from numba.core import cgutils

from optreward.compiler import array_checks, scalar_checks
from optreward.compiler.emitter import Emitter, Value
from optreward.compiler.operators import CheckedOperation
from optreward.compiler.stops import Reason

_NUMBERS = types.Integer, types.Float, types.Boolean
_COMPARISONS = operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge
_SAMENESS = {
    operator.is_: (lambda one, other: one is other, False),
    operator.is_not: (lambda one, other: one is other, True),
    operator.eq: (lambda one, other: one == other, False),
    operator.ne: (lambda one, other: one == other, True),
}
"""For each operator a test, and whether it is negated."""


def check_elementwise(
    emit: Emitter, operation: Any, operands: Sequence[Value], result: Any
) -> None:
    """The checks for an operator on arrays, or NumPy's function for it."""
    if isinstance(array_checks.number_kind(result), types.Integer):
        left, right = operands[0], operands[-1]
        if operation in (operator.floordiv, operator.mod, divmod):  # The lowest by -1 is a crash.
            array_checks.require_between(emit, left, 1 - 2**63, 2**64, Reason.OVERFLOW)
        elif operation is operator.pow:
            array_checks.require_between(emit, right, 0, 2**64, Reason.NEGATIVE_POWER)
        elif operation in (operator.lshift, operator.rshift):
            array_checks.require_between(emit, right, 0, 63, Reason.OVERFLOW)


def check_whole_powers(emit: Emitter, powers: Value) -> None:
    """Require that whole powers are exact. Numba works those of arrays out in floats."""
    if isinstance(array_checks.number_kind(powers.kind), types.Integer):
        most = scalar_checks.EXACT - 1
        array_checks.require_between(emit, powers, -most, most, Reason.INEXACT)


def check_power(emit: Emitter, result: Value, operands: Sequence[Value]) -> None:
    """The checks of a power, after Numba has worked it out."""
    if isinstance(result.kind, types.Float):
        scalar_checks.require_real(emit, result, [emit.present(each) for each in operands])
    elif isinstance(result.kind, types.Array):
        check_whole_powers(emit, result)


def _are_same(emit: Emitter, function: Any, values: Sequence[Value]) -> Value:
    """Compare values that may be None. Numba's `is` gives False for them, and its `==` raises."""
    builder = emit.builder
    present = []
    held = []
    for value in values:
        if isinstance(value.kind, types.Optional):
            fields = emit.context.make_helper(builder, value.kind, value.code)
            present.append(cgutils.as_bool_bit(builder, fields.valid))
            held.append(Value(fields.data, value.kind.type))
        else:
            present.append(cgutils.true_bit)
            held.append(value)
    test, is_negated = _SAMENESS[function]
    slot = cgutils.alloca_once_value(builder, builder.icmp_unsigned("==", *present))
    with builder.if_then(builder.and_(*present)):
        builder.store(emit.call(test, types.boolean, *held), slot)
    same = builder.load(slot)
    return Value(builder.not_(same) if is_negated else same, types.boolean)


def _check_arithmetic(
    emit: Emitter, operation: CheckedOperation, operands: Sequence[Value], result: Any
) -> Value | None:
    function = operation.function
    number = array_checks.number_kind(result)
    if isinstance(result, types.Array):
        check_elementwise(emit, function, operands, result)
        is_in_place = operation.as_written is not function
        if is_in_place and all(isinstance(each.kind, types.Array) for each in operands):
            array_checks.require_broadcasts(emit, operands[1], operands[0])
    elif isinstance(result, types.List):
        if function is operator.add:
            array_checks.require_convertible(emit, operands[1], result.dtype, cut=False)
    elif isinstance(number, types.Integer) and all(isinstance(o.kind, _NUMBERS) for o in operands):
        code = scalar_checks.whole_result(emit, function, operands, number)
        return None if code is None else Value(code, result)
    return None


def checked(
    emit: Emitter, operation: CheckedOperation, values: Sequence[Value], signature: Any
) -> Value | None:
    """Make the checks that come first. Gives the result too, unless Numba's own will be right."""
    function = operation.function
    kinds = [value.kind for value in values]
    may_be_none = any(isinstance(kind, types.Optional) for kind in kinds)
    gives_bool = isinstance(signature.return_type, types.Boolean)
    if function in _SAMENESS and gives_bool and may_be_none and types.none not in kinds:
        return _are_same(emit, function, values)
    if function is operator.contains:
        is_dict = isinstance(kinds[0], types.DictType)
        wanted = kinds[0].key_type if is_dict else signature.args[1]
        scalar_checks.require_kept(emit, values[1], wanted, exactly=True)
    elif function in _COMPARISONS:
        for value, wanted in zip(values, signature.args, strict=True):
            scalar_checks.require_kept(emit, value, wanted, exactly=True)
    elif function not in (operator.is_, operator.is_not, operator.not_):
        operands = [emit.present(value) for value in values]
        return _check_arithmetic(emit, operation, operands, signature.return_type)
    return None
