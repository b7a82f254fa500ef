"""Finding the operators in a function whose types are known, and asking NumPy what each gives."""

import inspect
import operator
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import ir
from numba.np.numpy_support import as_dtype

from optreward.compiler.array_checks import number_kind
from optreward.compiler.library import callee_of

CAN_GROW = operator.add, operator.sub, operator.mul, operator.pow, operator.lshift, operator.neg

RETURN = "return"
"""What stands for a function's result, where its parameters have their names."""

_BUILTINS = {"abs": abs, "divmod": divmod, "pow": operator.pow}


class CheckedOperation(NamedTuple):
    function: Any
    """For `a += b`, the function of `a + b`."""
    operands: list[Any]  # variables
    as_written: Any


def operation_of(expression: Any, typemap: Any) -> CheckedOperation | None:
    """The operation of an expression that is an operator, or a call that stands for one."""
    kind = expression.op if isinstance(expression, ir.Expr) else None
    if kind == "unary":
        return CheckedOperation(expression.fn, [expression.value], expression.fn)
    if kind in ("binop", "inplace_binop"):
        function = expression.fn if kind == "binop" else expression.immutable_fn
        return CheckedOperation(function, [expression.lhs, expression.rhs], expression.fn)
    if kind == "call" and expression.args and not expression.vararg:
        callee = callee_of(typemap[expression.func.name])
        if callee.family == "ufunc":
            return CheckedOperation(callee.function, list(expression.args), callee.function)
        if callee.family == "builtins" and callee.name in _BUILTINS:
            return CheckedOperation(
                _BUILTINS[callee.name], list(expression.args), _BUILTINS[callee.name]
            )
    return None


def assignments(function: Any) -> Iterator[Any]:
    """The assignments of a function in Numba's intermediate form."""
    for block in function.blocks.values():
        yield from block.find_insts(ir.Assign)


def node_of(function: Any, variable: Any) -> Hashable:
    """What tells a function's variable from those of all other functions."""
    return function.func_id.unique_id, variable.name


def arguments_passed(callee: Any, call: Any) -> list[tuple[str, Any]]:
    """Each parameter's name, with the variable that a call gives it, or unpacks for it."""
    names = list(inspect.signature(callee).parameters)
    passed = [*zip(names, call.args, strict=False), *call.kws]
    if call.vararg:
        passed += [(name, call.vararg) for name in names[len(call.args) :]]
    return passed


def _sample(kind: Any, narrow: Any) -> Any:
    number = types.unliteral(narrow or number_kind(kind))
    if isinstance(kind, types.Array):
        return np.ones((1,) * kind.ndim, as_dtype(number))
    one = as_dtype(number).type(1)
    return one.item() if number in (types.int64, types.float64, types.boolean) else one


def numpy_gives(operation: CheckedOperation, typemap: Any, narrow: dict[str, Any]) -> Any:
    """The dtype of its result, or None if it is not on numbers. NumPy's refusals pass through."""
    kinds = [typemap[operand.name] for operand in operation.operands]
    for kind in kinds:
        number = kind.dtype if isinstance(kind, types.Array) else kind
        if not isinstance(number, types.Number | types.Boolean):
            return None
    if operation.function is operator.contains:
        return None
    names = (operand.name for operand in operation.operands)
    samples = [_sample(kind, narrow.get(name)) for name, kind in zip(names, kinds, strict=True)]
    with np.errstate(all="ignore"):
        return np.asarray(operation.as_written(*samples)).dtype


def _is_narrow(kind: Any) -> bool:
    return isinstance(kind, types.Integer) and kind.bitwidth < 64


def is_sum(expression: Any, typemap: Any) -> bool:
    """Whether it calls Python's `sum`, which adds NumPy's numbers in their own type."""
    is_call = isinstance(expression, ir.Expr) and expression.op == "call"
    return is_call and callee_of(typemap[expression.func.name])[:2] == ("builtins", "sum")


def _kept_by_call(call: Any, typemap: Any, narrow: dict[str, Any]) -> Any:
    """The type of the numbers that it is given, if NumPy's result keeps that."""
    callee = callee_of(typemap[call.func.name])
    given = call.args
    if callee[:2] == ("numpy", "where"):
        given = given[1:]
    elif not (callee[:2] == ("numpy", "clip") or is_sum(call, typemap)):
        return None
    kinds = {
        narrow.get(variable.name) or number_kind(typemap[variable.name])
        for variable in given
        if variable.name in narrow or types.unliteral(typemap[variable.name]) != types.int64
    }
    return kinds.pop() if len(kinds) == 1 else None


def narrow_variables(function: Any, typemap: Any) -> dict[str, Any]:
    """The variables that have a type such as int8 in NumPy, which Numba widens to 64 bits."""
    narrow: dict[str, Any] = {}
    if not any(_is_narrow(number_kind(kind)) for kind in typemap.values()):
        return narrow
    count = -1
    while count < len(narrow):
        count = len(narrow)
        for statement in assignments(function):
            name = statement.target.name
            if isinstance(number_kind(typemap[name]), types.Integer):
                kind = _type_in_numpy(statement.value, typemap, narrow)
                if _is_narrow(kind):
                    narrow.setdefault(name, kind)
    return narrow


def _type_in_numpy(value: Any, typemap: Any, narrow: dict[str, Any]) -> Any:
    """The type of an expression's numbers, if that follows from the `narrow` variables so far."""
    operation = operation_of(value, typemap)
    if operation:
        dtype = numpy_gives(operation, typemap, narrow)
        return None if dtype is None else getattr(types, dtype.name, None)
    if isinstance(value, ir.Var):
        return narrow.get(value.name) or number_kind(typemap[value.name])
    if isinstance(value, ir.Expr) and value.op in ("getitem", "static_getitem"):
        return narrow.get(value.value.name)
    if isinstance(value, ir.Expr) and value.op == "call":
        return _kept_by_call(value, typemap, narrow)
    return None
