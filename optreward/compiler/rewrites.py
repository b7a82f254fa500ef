"""Changes to a user's function before its types are found, where Numba would find the wrong one."""

import operator
from typing import Any

from numba import types
from numba.core import ir
from numba.core.dispatcher import Dispatcher
from numba.core.ir_utils import get_definition, guard
from numba.extending import intrinsic

from optreward.compiler import array_checks, compilation, substitutes
from optreward.compiler.emitter import Emitter, Value


def _cast_first(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    value = Value(given[0], signature.args[0])
    context.nrt.incref(builder, value.kind, value.code)
    return Emitter(context, builder).cast(value, signature.return_type).code


@intrinsic  # type: ignore[untyped-decorator]
def as_int64(typing: Any, number: Any) -> Any:
    return types.int64(number), _cast_first


@intrinsic  # type: ignore[untyped-decorator]
def base_as_float(typing: Any, base: Any, exponent: Any) -> Any:
    """In Python, a negative power of a whole number is a float."""
    are_whole = all(isinstance(kind, types.Integer | types.Boolean) for kind in (base, exponent))
    return (types.float64 if are_whole else base)(base, exponent), _cast_first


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
    found, number = guard(get_definition, function, variable), _constant(function, variable)
    is_negated = getattr(found, "op", None) == "unary" and found.fn is operator.neg
    return is_negated or (isinstance(number, int) and number < 0)


def _rewrite_operator(function: Any, expression: Any, body: Body) -> None:
    loc = expression.loc
    if expression.fn in (operator.pow, operator.ipow) and _is_negative(function, expression.rhs):
        expression.lhs = body.call(base_as_float, [expression.lhs, expression.rhs], loc)
        expression.static_lhs = ir.UNDEFINED
    if expression.op == "inplace_binop" and _constant(function, expression.rhs) is None:
        expression.rhs = body.call(array_checks.apart, [expression.lhs, expression.rhs], loc)


def _rewrite_call(function: Any, statement: Any, body: Body) -> None:
    call, loc = statement.value, statement.loc
    callee = _constant(function, call.func)
    if callee is int:  # Numba's keeps a type such as uint8.
        number = body.assign(call, loc)
        statement.value = ir.Expr.call(body.function(as_int64, loc), [number], (), loc)
    elif callee is pow and len(call.args) == 2 and _is_negative(function, call.args[1]):
        call.args = [body.call(base_as_float, call.args, loc), call.args[1]]
    elif "key" in dict(call.kws):
        method = guard(get_definition, function, call.func)
        if callee is sorted:
            call.func = body.function(substitutes.sorted_by, loc)
        elif getattr(method, "op", None) == "getattr" and method.attr == "sort":
            call.func = body.function(substitutes.sort_by, loc)
            call.args = [method.value, *call.args]


def _is_unchecked(value: Any) -> bool:
    """Numba makes a plain function of a lambda that is passed on."""
    if not isinstance(value, Dispatcher):
        return False
    return compilation.GLOBAL in value.py_func.__globals__ and not value.targetoptions.get(
        "boundscheck"
    )


def rewrite(function: Any) -> None:
    """For a function in Numba's intermediate form."""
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
