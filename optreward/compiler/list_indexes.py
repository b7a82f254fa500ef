"""Refusing a constant list of whole numbers as an array's index, by whatever way it gets there.

Such a list is compiled as a tuple. But `grid[[0, 1]]` is two rows, and `grid[(0, 1)]` is one cell.
So each variable gets the *depths* at which it may hold such a list: 0 if it is one, 1 if its items
are, and so on. They are followed through all the user's functions.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from numba import types
from numba.core import ir

from optreward.compiler.constants import ListOfIntegers
from optreward.compiler.emitter import refusal
from optreward.compiler.library import callee_of
from optreward.compiler.operators import RETURN, arguments_passed, node_of

NO_INDEX = "A list cannot be an index. Make it with np.array([...])."

_DEEPEST = 8
_CHANGES = {
    "binop": 0,
    "cast": 0,
    "exhaust_iter": 0,
    "getiter": 0,
    "iternext": 0,
    "pair_first": -1,
    "build_list": 1,
    "build_tuple": 1,
}
"""By Numba's name for an expression, how much deeper it holds what its operands hold."""
_CHANGES_OF_ITEMS = {"zip": 1, "enumerate": 1, "list": 0, "sorted": 0, "tuple": 0, "iter": 0}
"""The same for the builtins that take a sequence apart, and so pass on only its items."""


class _Flow(NamedTuple):
    source: Hashable
    target: Hashable
    change: int = 0
    least_depth: int = 0


def _depths_in(constant: Any) -> set[int]:
    if isinstance(constant, ListOfIntegers):
        return {0}
    if isinstance(constant, tuple):
        return {depth + 1 for item in constant for depth in _depths_in(item)}
    return set()


class ListIndexes:
    def __init__(self) -> None:
        self._depths: dict[Hashable, set[int]] = defaultdict(set)
        self._flows: list[_Flow] = []
        self._indexes: list[tuple[Hashable, Any]] = []

    def add(self, function: Any, typemap: Any) -> None:
        """Take note of a function in Numba's intermediate form."""
        for block in function.blocks.values():
            for statement in block.body:
                if isinstance(statement, ir.Assign):
                    target = node_of(function, statement.target)
                    self._depths[target] |= _depths_in(_constant(statement, typemap))
                    self._flows += _flows_of(function, typemap, statement.value, target)
                elif isinstance(statement, ir.Return):
                    result = function.func_id.func, RETURN
                    self._flows.append(_Flow(node_of(function, statement.value), result))
                array, index = _indexing(statement)
                if index is not None and isinstance(typemap[array.name], types.Array):
                    self._indexes.append((node_of(function, index), statement.loc))

    def refuse(self) -> None:
        """Call this when all functions have been added."""
        has_grown = any(self._depths.values())
        while has_grown:
            has_grown = False
            for source, target, change, least_depth in self._flows:
                depths = {depth + change for depth in self._depths[source] if depth >= least_depth}
                new = {depth for depth in depths if 0 <= depth <= _DEEPEST} - self._depths[target]
                self._depths[target] |= new
                has_grown |= bool(new)
        for index, loc in self._indexes:
            if 0 in self._depths[index]:
                raise refusal(NO_INDEX, loc)


def _constant(assignment: Any, typemap: Any) -> Any:
    """The value, if it is a global, a module's attribute or a default argument."""
    value = assignment.value
    if isinstance(value, ir.Global | ir.FreeVar | ir.Const):
        return value.value
    if isinstance(value, ir.Arg):
        kind = typemap[f"arg.{value.name}"]
        return kind.value if isinstance(kind, types.Omitted) else None
    if isinstance(value, ir.Expr) and value.op == "getattr":
        owner = typemap[value.value.name]
        return getattr(owner.pymod, value.attr) if isinstance(owner, types.Module) else None
    return None


def _indexing(statement: Any) -> tuple[Any, Any]:
    """The variables of what a statement indexes and of the index, or None twice."""
    if isinstance(statement, ir.SetItem):
        return statement.target, statement.index
    if isinstance(statement, ir.StaticSetItem):
        return statement.target, statement.index_var
    value = statement.value if isinstance(statement, ir.Assign) else None
    if isinstance(value, ir.Expr) and value.op == "getitem":
        return value.value, value.index
    if isinstance(value, ir.Expr) and value.op == "static_getitem":
        return value.value, value.index_var
    return None, None


def _flows_of(function: Any, typemap: Any, value: Any, target: Hashable) -> Iterator[_Flow]:
    if isinstance(value, ir.Var):
        yield _Flow(node_of(function, value), target)
    elif isinstance(value, ir.Arg):
        yield _Flow((function.func_id.func, value.name), target)
    elif not isinstance(value, ir.Expr):
        return
    elif value.op == "call":
        yield from _flows_of_call(function, typemap, value, target)
    elif value.op in ("getitem", "static_getitem"):
        if value.op == "getitem":
            is_slice = isinstance(typemap[value.index.name], types.SliceType)
        else:
            is_slice = isinstance(value.index, slice)
        yield _Flow(node_of(function, value.value), target, 0 if is_slice else -1)
    elif value.op == "getattr" and isinstance(typemap[value.value.name], types.BaseNamedTuple):
        yield _Flow(node_of(function, value.value), target, -1)
    elif value.op in _CHANGES:
        for operand in value.list_vars():
            yield _Flow(node_of(function, operand), target, _CHANGES[value.op])


def _flows_of_call(function: Any, typemap: Any, call: Any, target: Hashable) -> Iterator[_Flow]:
    callee = callee_of(typemap[call.func.name])
    if callee.family == "compiled" and callee.function:
        for name, variable in arguments_passed(callee.function, call):
            change = -1 if variable is call.vararg else 0
            yield _Flow(node_of(function, variable), (callee.function, name), change)
        yield _Flow((callee.function, RETURN), target)
        return
    for variable in call.args:
        argument = node_of(function, variable)
        if callee.family == "builtins" and callee.name in _CHANGES_OF_ITEMS:
            yield _Flow(argument, target, _CHANGES_OF_ITEMS[callee.name], least_depth=1)
        elif callee.name in ("choice", "next"):
            yield _Flow(argument, target, -1)
