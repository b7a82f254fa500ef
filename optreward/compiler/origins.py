"""Which numbers would be Python's own, and which NumPy's. Numba has one type for both.

They differ for bools. `True + True` is 2 and `~True` is -2, while NumPy's bools give True and
False. Numba adds as Python does and inverts as NumPy does, so the other two are refused. To find
them, the sorts of value that each variable may hold are followed through all the user's functions.

They differ beside a float32 too, which stays one with a Python number and not with NumPy's float64.
And a number of a small type, which Numba has widened, must not go on into arithmetic unchecked.
"""

import operator
from collections import defaultdict
from collections.abc import Hashable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import ir

from optreward.compiler import random_stream
from optreward.compiler.array_checks import number_kind
from optreward.compiler.conversions import WIDEN, is_float32
from optreward.compiler.emitter import refusal
from optreward.compiler.library import callee_of
from optreward.compiler.operators import (
    CAN_GROW,
    RETURN,
    CheckedOperation,
    arguments_passed,
    narrow_variables,
    node_of,
    operation_of,
)

# These and `apart` are calls that `rewrites` adds.
_BASE_AS_FLOAT = "base_as_float"
_AS_OPERAND = "as_operand"
_AS_PYTHONS = "as_int64", "as_plain_number"
_GIVE_PYTHONS = {"all", "any", "bool", "float", "int", "isinstance", "len", "ord", "range"}
_VALUES = types.Number, types.Boolean, types.Array, types.BaseTuple, types.UnicodeType, types.Record
_WIDE = types.int64, types.uint64
_OF_PYTHON = operator.not_, operator.is_, operator.is_not, operator.contains


class Sort(NamedTuple):
    """What a number would be in Python."""

    of_numpy: bool
    is_bool: bool = False
    is_small: bool = False
    """Whether NumPy has it as a float32, an int8 or the like."""


class _Flow(Enum):
    COPY = auto()
    COMPUTE = auto()
    MULTIPLY = auto()  # The product of NumPy's bools is a bool.
    VIEW = auto()  # An array is NumPy's, and may show the numbers of a small type.


_PYTHON = "constant", "python"
_NUMPY = "constant", "numpy"
_SMALL = "constant", "small"


def _constant(value: Any) -> list[Hashable]:
    if isinstance(value, tuple):
        return [source for item in value for source in _constant(item)]
    return [_NUMPY if isinstance(value, np.generic | np.ndarray) else _PYTHON]


def _flowed(flow: _Flow, sources: Sequence[set[Sort]]) -> set[Sort]:
    if flow is _Flow.COPY:
        return set().union(*sources)
    if flow is _Flow.VIEW:
        return {
            Sort(of_numpy=True),
            *(sort for source in sources for sort in source if sort.is_small),
        }
    sorts = set()
    if all(any(not sort.of_numpy for sort in source) for source in sources):
        sorts.add(Sort(of_numpy=False))
    if any(sort.of_numpy for source in sources for sort in source):
        is_bool = flow is _Flow.MULTIPLY and _may_be_numpy_bools(sources)
        sorts.add(Sort(of_numpy=True, is_bool=is_bool))
    return sorts


def _may_be_numpy_bools(operands: Sequence[set[Sort]]) -> bool:
    are_bools = all(any(sort.is_bool for sort in operand) for operand in operands)
    return are_bools and any(Sort(of_numpy=True, is_bool=True) in operand for operand in operands)


def _fault(function: Any, operands: Sequence[set[Sort]]) -> str | None:
    if function is operator.invert and Sort(of_numpy=False, is_bool=True) in operands[0]:
        return "In Python, `~` makes a bool -1 or -2. Write `not`, or `~int(...)` if you mean that."
    if function in (operator.add, operator.sub, operator.neg) and _may_be_numpy_bools(operands):
        return (
            "A bool there comes from NumPy, whose bools do not count: True + True is True, and `-` "
            "fails. Put int(...) around it."
        )
    if function == _BASE_AS_FLOAT and any(sort.of_numpy for sort in set().union(*operands)):
        return "NumPy raises no whole number to a negative power. Make the base a float."
    if function == _AS_OPERAND and any(sort.of_numpy for sort in operands[0]):
        return f"It mixes float32 with a number that may be one of NumPy's 64-bit ones. {WIDEN}"
    if function == _SMALL and any(sort.is_small for sort in operands[0]):
        return (
            "A number there may have a small NumPy type, such as float32 or int8, which compiled "
            "code has widened. Put float(...) or int(...) around it where it is read."
        )
    if function in (operator.is_, operator.is_not) and set().union(*operands) - {
        Sort(of_numpy=False, is_bool=True)
    }:
        return "`is` asks whether two values are the same object. Write `==`."
    return None


class Origins:
    """A node is a variable of one function, a function's parameter or result, or a constant."""

    def __init__(self) -> None:
        self._flows: list[tuple[Hashable, _Flow, list[Hashable], bool]] = []
        self._parameters: set[Hashable] = set()
        self._operations: list[tuple[Any, list[Hashable], Any]] = []

    def add(self, function: Any, typemap: Any) -> None:
        """Take note of a function in Numba's intermediate form."""
        narrow = narrow_variables(function, typemap)
        for block in function.blocks.values():
            for statement in block.body:
                if isinstance(statement, ir.Assign):
                    self._add_assignment(function, typemap, statement)
                    self._add_small(function, typemap, statement, narrow)
                elif isinstance(statement, ir.Return):
                    self._copy((function.func_id.func, RETURN), _nodes(function, statement.value))
                elif isinstance(statement, ir.SetItem | ir.StaticSetItem):
                    target, value = _nodes(function, statement.target, statement.value)
                    if not isinstance(typemap[statement.target.name], types.Array):
                        self._copy(target, [value])

    def _copy(self, target: Hashable, sources: list[Hashable]) -> None:
        self._flows.append((target, _Flow.COPY, sources, False))

    def _add_assignment(self, function: Any, typemap: Any, statement: Any) -> None:
        value = statement.value
        kind = typemap[statement.target.name]
        flow = _Flow.COPY
        operation = operation_of(value, typemap)
        if operation:
            flow, sources = self._operation(function, typemap, operation, statement.loc)
        elif isinstance(value, ir.Var):
            sources = _nodes(function, value)
        elif isinstance(value, ir.Arg):
            sources = [(function.func_id.func, value.name)]
            self._parameters.update(sources)
        elif not isinstance(value, ir.Expr):
            sources = _constant(getattr(value, "value", None))
        elif value.op == "call":
            flow, sources = self._call(function, typemap, value)
        elif value.op == "getattr":
            sources = _attribute(function, typemap[value.value.name], value, kind)
        elif value.op in ("getitem", "static_getitem"):
            sources = _nodes(function, value.value)
        else:
            sources = _nodes(function, *value.list_vars())
        if isinstance(kind, types.Array):
            is_view = flow is _Flow.COPY and isinstance(kind.dtype, types.Integer)
            flow = _Flow.VIEW
            if not is_view:
                sources = []
        target = node_of(function, statement.target)
        self._flows.append((target, flow, sources, isinstance(kind, types.Boolean)))

    def _add_small(self, function: Any, typemap: Any, statement: Any, narrow: Any) -> None:
        """Within a function, lowering checks the whole numbers that are `narrow`."""
        kind = typemap[statement.target.name]
        is_narrow = statement.target.name in narrow
        if kind == types.float32 or (is_narrow and number_kind(kind) in _WIDE):
            self._copy(node_of(function, statement.target), [_SMALL])
        operation = operation_of(statement.value, typemap)
        if operation is None:
            return
        can_grow = operation.function in CAN_GROW and number_kind(kind) in _WIDE and not is_narrow
        for operand in operation.operands:
            is_widened = number_kind(typemap[operand.name]) in _WIDE and operand.name not in narrow
            if (can_grow and is_widened) or typemap[operand.name] == types.float64:
                self._operations.append((_SMALL, _nodes(function, operand), statement.loc))

    def _operation(
        self, function: Any, typemap: Any, operation: CheckedOperation, loc: Any
    ) -> tuple[_Flow, list[Hashable]]:
        sources = _nodes(function, *operation.operands)
        kinds = [typemap[operand.name] for operand in operation.operands]
        held = [kind.type if isinstance(kind, types.Optional) else kind for kind in kinds]
        is_identity = operation.function in (operator.is_, operator.is_not)
        of_interest = _VALUES if is_identity else (types.Number, types.Boolean)
        if all(isinstance(kind, of_interest) for kind in held):
            self._operations.append((operation.function, sources, loc))
        if isinstance(operation.function, np.ufunc):
            return _Flow.COPY, [_NUMPY]
        if operation.function in _OF_PYTHON:
            return _Flow.COPY, [_PYTHON]
        if any(isinstance(kind, types.List | types.BaseTuple) for kind in kinds):
            joins = operation.function in (operator.add, operator.mul)
            return _Flow.COPY, (sources if joins else [_PYTHON])
        keeps_bools = operation.function in (operator.mul, abs)
        return (_Flow.MULTIPLY if keeps_bools else _Flow.COMPUTE), sources

    def _call(self, function: Any, typemap: Any, call: Any) -> tuple[_Flow, list[Hashable]]:
        kind = typemap[call.func.name]
        callee = callee_of(kind)
        given = _nodes(function, *(v for v in call.list_vars() if v is not call.func))
        if callee.name == _BASE_AS_FLOAT:
            if all(isinstance(typemap[variable.name], types.Integer) for variable in call.args):
                self._operations.append((_BASE_AS_FLOAT, given, call.loc))
            return _Flow.COPY, given[:1]
        if callee.name == _AS_OPERAND and not callee.function:
            value, other = (typemap[variable.name] for variable in call.args)
            if is_float32(other) and value in (types.float64, types.int64):
                self._operations.append((_AS_OPERAND, given, call.loc))
            return _Flow.COPY, given[:1]
        if callee.name in _AS_PYTHONS and not callee.function:
            return _Flow.COPY, [_PYTHON]
        if callee.name == "apart" and not callee.function:
            return _Flow.COPY, given[1:]
        if callee.family == "compiled" and callee.function:
            for name, variable in arguments_passed(callee.function, call):
                self._copy((callee.function, name), _nodes(function, variable))
            return _Flow.COPY, [(callee.function, RETURN)]
        if callee.is_of_numpy:
            return _Flow.COPY, [_PYTHON if callee.name in ("item", "shape", "size") else _NUMPY]
        if callee.family == "container":
            for definition in function._definitions[call.func.name]:
                if getattr(definition, "op", None) == "getattr":
                    self._copy(node_of(function, definition.value), given)
            return _Flow.COPY, _nodes(function, call.func)
        if callee.family == "method" and kind.this == random_stream.RANDOM:
            return (_Flow.COPY if callee.name == "choice" else _Flow.COMPUTE), given
        if callee.family in ("math", "method") or callee.name in _GIVE_PYTHONS:
            return _Flow.COPY, [_PYTHON]
        if callee.name == "enumerate":
            return _Flow.COPY, [_PYTHON, *given]
        if callee.name == "round" and len(given) == 1:
            return _Flow.COPY, [_PYTHON]
        return (_Flow.COMPUTE if callee.name in ("sum", "round") else _Flow.COPY), given

    def _solved(self) -> dict[Hashable, set[Sort]]:
        sorts: dict[Hashable, set[Sort]] = defaultdict(set)
        sorts[_NUMPY].add(Sort(of_numpy=True))
        sorts[_SMALL].add(Sort(of_numpy=True, is_small=True))
        never_passed = self._parameters - {target for target, *_ in self._flows}
        for node in (_PYTHON, *never_passed):
            sorts[node].add(Sort(of_numpy=False))
        has_grown = True
        while has_grown:
            has_grown = False
            for target, flow, sources, is_bool in self._flows:
                found = _flowed(flow, [sorts[source] for source in sources])
                if is_bool:
                    found = {Sort(sort.of_numpy, is_bool=True) for sort in found}
                has_grown |= not found <= sorts[target]
                sorts[target] |= found
        return sorts

    def is_of_numpy(self, function: Any, variable: Any) -> bool:
        """Whether a variable is sure to be NumPy's, before the function's callers are known."""
        sorts = self._solved()[node_of(function, variable)]
        return {sort.of_numpy for sort in sorts} == {True}

    def refuse_differences(self) -> None:
        """Call this when all functions have been added."""
        sorts = self._solved()
        for function, operands, loc in self._operations:
            fault = _fault(function, [sorts[operand] for operand in operands])
            if fault:
                raise refusal(fault, loc)


def _nodes(function: Any, *variables: Any) -> list[Hashable]:
    return [node_of(function, variable) for variable in variables]


def _attribute(function: Any, owner: Any, read: Any, kind: Any) -> list[Hashable]:
    if isinstance(owner, types.Module):
        return _constant(getattr(owner.pymod, read.attr))
    passes_on = isinstance(kind, types.BoundFunction | types.NumpyFlatType)
    if passes_on or isinstance(owner, types.BaseTuple):
        return _nodes(function, read.value)
    return [_PYTHON]
