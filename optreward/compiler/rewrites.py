"""Changes to a user's function before its types are found, where Numba would find the wrong one."""

import operator
from typing import Any

import numpy as np
from numba.core import ir
from numba.core.dispatcher import Dispatcher
from numba.core.ir_utils import get_definition, guard

from optreward.compiler import array_checks, compilation, substitutes
from optreward.compiler.conversions import (
    as_int64,
    as_operand,
    as_plain_number,
    base_as_float,
    copy_if_array,
)
from optreward.compiler.library import callee_named

_DTYPES = {float: np.float64, int: np.int64, bool: np.bool_}
_JOINS = np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack
_NOT_ON_NUMBERS = operator.is_, operator.is_not, operator.contains


class Body:
    """The new statements of a block."""

    def __init__(self, block: Any) -> None:
        self.scope = block.scope
        self.statements: list[Any] = []

    def assign(self, value: Any, loc: Any) -> Any:
        variable = self.scope.redefine("$checked", loc)
        self.statements.append(ir.Assign(value, variable, loc))
        return variable

    def function(self, function: Any, loc: Any) -> Any:
        return self.assign(ir.Global(function.__name__, function, loc), loc)

    def call(self, function: Any, arguments: list[Any], loc: Any) -> Any:
        return self.assign(ir.Expr.call(self.function(function, loc), arguments, (), loc), loc)


def _constant(function: Any, variable: Any) -> Any:
    found = guard(get_definition, function, variable)
    if getattr(found, "op", None) == "getattr":
        return getattr(_constant(function, found.value), found.attr, None)
    return found.value if isinstance(found, ir.Const | ir.Global | ir.FreeVar) else None


def _is_negative(function: Any, variable: Any) -> bool:
    """Whether it is a negative constant, or is written with a minus."""
    found = guard(get_definition, function, variable)
    number = _constant(function, variable)
    is_negated = getattr(found, "op", None) == "unary" and found.fn is operator.neg
    return is_negated or (isinstance(number, int) and number < 0)


def _as_operands(one: Any, other: Any, body: Body, loc: Any) -> list[Any]:
    return [body.call(as_operand, [one, other], loc), body.call(as_operand, [other, one], loc)]


def _rewrite_operator(function: Any, expression: Any, body: Body) -> None:
    loc = expression.loc
    if expression.fn in (operator.pow, operator.ipow) and _is_negative(function, expression.rhs):
        expression.lhs = body.call(base_as_float, [expression.lhs, expression.rhs], loc)
        expression.static_lhs = ir.UNDEFINED
    may_overlap = expression.op == "inplace_binop" and _constant(function, expression.rhs) is None
    converts = compilation.compilation_of(function).converts_operands
    if converts and expression.fn not in _NOT_ON_NUMBERS:
        expression.lhs, expression.rhs = _as_operands(expression.lhs, expression.rhs, body, loc)
    if may_overlap:
        expression.rhs = body.call(array_checks.apart, [expression.lhs, expression.rhs], loc)


def _list_written(function: Any, variable: Any) -> Any:
    """The expression, if it is a list that is written in place and so has no other use."""
    found = guard(get_definition, function, variable) if variable.is_temp else None
    is_list = getattr(found, "op", None) == "build_list"
    return found if is_list and function._definitions[variable.name] == [found] else None


def _rewrite_dtypes(function: Any, call: Any, body: Body) -> None:
    """Numba does not take `float`, `int` and `bool` for dtypes everywhere."""

    def replaced(variable: Any) -> Any:
        kind = _constant(function, variable)
        is_builtin = isinstance(kind, type) and kind in _DTYPES
        return body.function(_DTYPES[kind], call.loc) if is_builtin else variable

    call.args = [replaced(variable) for variable in call.args]
    call.kws = [(name, replaced(variable)) for name, variable in call.kws]


def _rewrite_arrays(function: Any, callee: Any, call: Any, body: Body) -> None:
    """Numba joins only a tuple of arrays, and its `np.array` takes no array."""
    first = call.args[0]
    loc = call.loc
    written = _list_written(function, first)
    if callee is np.array and written is None:
        call.func = body.function(np.asarray, loc)
        call.args[0] = body.call(copy_if_array, [first], loc)
    elif any(callee is join for join in _JOINS):
        if written is not None:
            written.op = "build_tuple"
        parts = guard(get_definition, function, first) if first.is_temp else None
        is_tuple = getattr(parts, "op", None) == "build_tuple"
        if parts is not None and is_tuple and function._definitions[first.name] == [parts]:
            arrays = [body.call(np.asarray, [part], loc) for part in parts.items]
            if callee is np.hstack:
                arrays = [body.call(np.atleast_1d, [array], loc) for array in arrays]
            call.args[0] = body.assign(ir.Expr.build_tuple(arrays, loc), loc)


def _convert_operands(callee: Any, call: Any, body: Body) -> None:
    family, name, _ = callee_named(callee)
    arguments = call.args
    loc = call.loc
    is_operator = (family == "ufunc" and callee.nin == 2) or callee is pow or callee is divmod
    if family == "math":
        call.args = [body.call(as_plain_number, [each], loc) for each in arguments]
    elif is_operator and len(arguments) >= 2:
        arguments[:2] = _as_operands(arguments[0], arguments[1], body, loc)
    elif (family, name) == ("numpy", "where") and len(arguments) == 3:
        arguments[1:] = _as_operands(arguments[1], arguments[2], body, loc)
    elif (family, name) == ("numpy", "clip"):
        arguments[1:] = [body.call(as_operand, [end, arguments[0]], loc) for end in arguments[1:]]


def _rewrite_call(function: Any, statement: Any, body: Body) -> None:
    call = statement.value
    loc = statement.loc
    callee = _constant(function, call.func)
    method = getattr(guard(get_definition, function, call.func), "attr", None)
    call.args = list(call.args)
    if callee_named(callee).is_of_numpy or method == "astype":
        _rewrite_dtypes(function, call, body)
        if call.args:
            _rewrite_arrays(function, callee, call, body)
    if (callee is float or callee is int) and len(call.args) == 1:
        call.args = [body.call(as_plain_number, call.args, loc)]
    if callee is int:  # Numba's keeps a type such as uint8.
        number = body.assign(call, loc)
        statement.value = ir.Expr.call(body.function(as_int64, loc), [number], (), loc)
    elif callee is pow and len(call.args) == 2 and _is_negative(function, call.args[1]):
        call.args = [body.call(base_as_float, call.args, loc), call.args[1]]
    elif "key" in dict(call.kws):
        if callee is sorted:
            call.func = body.function(substitutes.sorted_by, loc)
        elif method == "sort":
            call.args = [get_definition(function, call.func).value, *call.args]
            call.func = body.function(substitutes.sort_by, loc)
    if compilation.compilation_of(function).converts_operands:
        _convert_operands(callee, call, body)


def _is_unchecked(value: Any) -> bool:
    """Numba makes a plain function of a lambda that is passed on."""
    if not isinstance(value, Dispatcher):
        return False
    is_users = compilation.GLOBAL in value.py_func.__globals__
    return is_users and not value.targetoptions.get("boundscheck")


def rewrite(function: Any) -> None:
    """Make all these changes to a function in Numba's intermediate form."""
    for block in function.blocks.values():
        body = Body(block)
        for statement in block.body:
            value = statement.value if isinstance(statement, ir.Assign) else None
            if isinstance(value, ir.Global) and _is_unchecked(value.value):
                value.value = compilation.compilation_of(function).jitted(value.value.py_func)
            elif isinstance(value, ir.Expr) and value.op in ("binop", "inplace_binop"):
                _rewrite_operator(function, value, body)
            elif isinstance(value, ir.Expr) and value.op == "call":
                _rewrite_call(function, statement, body)
            body.statements.append(statement)
        block.body = body.statements
