"""Refusing what would not mean in compiled code what it means in Python, once types are known."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks, compute_live_map, compute_use_defs

from optreward.compiler import operators
from optreward.compiler.array_checks import number_kind
from optreward.compiler.conversions import WIDEN
from optreward.compiler.emitter import refusal
from optreward.compiler.faults import CHANGES_CONSTANT
from optreward.compiler.library import callee_of
from optreward.compiler.substitutes import PORTABLE

_NUMBERS = types.Number, types.Boolean, types.IntEnumMember
_IGNORE_ORDER = {"all", "any", "bool", "len", "max", "min", "set", "sorted", "sum"}
_MAY_WIDEN = {"array", "asarray", "astype", "full", "full_like", "empty_like", "ones_like"}
_MAY_WIDEN |= {"zeros_like", "interp", "min", "max"}
"""NumPy's give float64 for float32 where Numba's do. `origins` follows Python's min and max."""
_UNORDERED = "A set has another order in compiled code than in Python. Put sorted(...) around it."


def _check_call(call: Any, typemap: Any) -> None:
    function = typemap[call.func.name]
    callee = callee_of(function)
    kinds = [typemap[variable.name] for variable in call.args]
    has_floats = any(isinstance(number_kind(kind), types.Float) for kind in kinds)
    if callee.family == "unknown" or (callee[:2] == ("ufunc", "fmod") and not has_floats):
        sentence = f"Numba's `{callee.name}` is not known to give what Python's does."
        raise refusal(f"{sentence} Write it another way, such as with a loop.", call.loc)
    if callee.name == "fill_diagonal" and kinds and not getattr(kinds[0], "mutable", True):
        raise refusal(CHANGES_CONSTANT, call.loc)
    builtin = callee.name if callee.family == "builtins" else None
    if builtin in ("isinstance", "type") and isinstance(kinds[0], types.Number):
        sentence = "In compiled code, a variable that may hold a float always holds one."
        raise refusal(f"{sentence} Test the number's value, and not its type.", call.loc)
    if builtin == "range" and has_floats:
        raise refusal("`range` takes no floats. Use `//` or int(...).", call.loc)
    if any(isinstance(kind, types.Set) for kind in kinds):
        is_of_user = callee.family == "compiled" and callee.name != "sorted_by"
        is_of_set = isinstance(getattr(function, "this", None), types.Set)
        if not (is_of_user or is_of_set or builtin in _IGNORE_ORDER):
            raise refusal(_UNORDERED, call.loc)


def _has_float32(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_has_float32, kind))
    return bool(number_kind(getattr(kind, "type", kind)) == types.float32)


def _has_float64_array(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_has_float64_array, kind))
    return isinstance(kind, types.Array) and kind.dtype == types.float64


def _check_precision_of_call(call: Any, result: Any, typemap: Any) -> None:
    function = typemap[call.func.name]
    callee = callee_of(function)
    kinds = [typemap[variable.name] for variable in (*call.args, *dict(call.kws).values())]
    kinds.append(getattr(function, "this", None))
    if not any(map(_has_float32, kinds)):
        return
    is_widened = number_kind(result) == types.float64 and not any(map(_has_float64_array, kinds))
    computes = callee.family in ("numpy", "numpy.linalg", "array") or callee.name == "sum"
    is_converted = callee.name in _MAY_WIDEN or callee.name in ("item", *PORTABLE)
    if (
        callee.family == "math"
        or callee.name == "histogram"
        or (is_widened and computes and not is_converted)
    ):
        sentence = f"Compiled, `{callee.name}` has another precision for float32 than in Python."
        raise refusal(f"{sentence} {WIDEN}", call.loc)


def _check_precision(statement: Any, operation: operators.CheckedOperation, typemap: Any) -> None:
    """Refuse the mixtures of precision that `as_operand` has not made right."""
    kinds = [typemap[operand.name] for operand in operation.operands]
    result = number_kind(typemap[statement.target.name])
    if any(map(_has_float32, kinds)) and not any(map(_has_float64_array, kinds)):
        is_mixed = any(number_kind(kind) == types.float64 for kind in kinds)
        are_whole = any(number_kind(kind) == types.int64 for kind in kinds)
        has_array = any(isinstance(k, types.Array) and not _has_float32(k) for k in kinds)
        if is_mixed or (result == types.float64 and not (are_whole and has_array)):
            sentence = "NumPy works this out in float32, and compiled code would not."
            raise refusal(f"{sentence} {WIDEN}", statement.loc)
    elif isinstance(operation.function, np.ufunc) and isinstance(result, types.Float):
        wanted = _numpy_gives(statement, operation, typemap)
        if wanted is not None and wanted.kind == "f" and wanted.itemsize < 8:
            sentence = f"NumPy works this out in {wanted}, since its input has a small type."
            raise refusal(f"{sentence} Use float(...) or .astype(float) on that.", statement.loc)


def _check_equality(comparison: Any, typemap: Any) -> None:
    kinds = [typemap[variable.name] for variable in (comparison.lhs, comparison.rhs)]
    has_text = any(isinstance(kind, types.UnicodeType | types.StringLiteral) for kind in kinds)
    if has_text and any(isinstance(kind, types.Number) for kind in kinds):
        sentence = "It compares a number with text. An action, a food or a cause is a number."
        raise refusal(sentence, comparison.loc)


def _numpy_gives(statement: Any, operation: operators.CheckedOperation, typemap: Any) -> Any:
    try:
        return operators.numpy_gives(operation, typemap, {})
    except (TypeError, ValueError) as error:
        raise refusal(f"NumPy refuses it: {str(error).rstrip('.')}.", statement.loc) from None


def _check_store(statement: Any, typemap: Any) -> None:
    record = typemap[statement.target.name]
    kind = typemap[statement.value.name]
    if isinstance(record, types.Record) and statement.attr in record.fields:
        is_number = isinstance(getattr(kind, "type", kind), _NUMBERS)
        if not (is_number or isinstance(record.typeof(statement.attr), types.Array)):
            raise refusal(f"`{statement.attr}` holds one number, and not that.", statement.loc)


def _check_item_store(statement: Any, typemap: Any) -> None:
    """Numba does not see that these parts of a constant are constant."""
    target = typemap[statement.target.name]
    constants = [k for k in typemap.values() if isinstance(k, types.Array) and not k.mutable]
    is_flat = isinstance(target, types.NumpyFlatType) and not target.array_type.mutable
    is_record = isinstance(target, types.Record) and any(k.dtype == target for k in constants)
    if is_flat or is_record:
        raise refusal(CHANGES_CONSTANT, statement.loc)


def _field_viewed(function: Any, name: str) -> Any:
    """The expression that reads an attribute, if that is all that the variable ever holds."""
    definitions = function._definitions.get(name, [])
    if len(definitions) != 1:
        return None
    if isinstance(definitions[0], ir.Var):
        return _field_viewed(function, definitions[0].name)
    return definitions[0] if getattr(definitions[0], "op", None) == "getattr" else None


def _check_kept_views(function: Any, typemap: Any) -> None:
    """In `old = state.pos; state.pos = new`, Python's objects leave `old` as it was."""
    blocks = function.blocks
    uses = compute_use_defs(blocks)
    graph = compute_cfg_from_blocks(blocks)
    live_at_start = compute_live_map(graph, blocks, uses.usemap, uses.defmap)
    for label, block in blocks.items():
        live = {name for after, _ in graph.successors(label) for name in live_at_start[after]}
        for statement in reversed(block.body):
            if isinstance(statement, ir.SetAttr) and not _is_in_place(function, statement):
                for name in live - {statement.value.name}:
                    read = _field_viewed(function, name)
                    if (
                        read is not None
                        and isinstance(typemap[name], types.NestedArray)
                        and (read.value.name, read.attr) == (statement.target.name, statement.attr)
                    ):
                        raise refusal(
                            f"This writes into the array `{read.attr}`, which was read on line "
                            f"{read.loc.line} and is still in use. Add .copy() where it is read.",
                            statement.loc,
                        )
            live |= {variable.name for variable in statement.list_vars()}
            if isinstance(statement, ir.Assign):
                live.discard(statement.target.name)


def _is_in_place(function: Any, store: Any) -> bool:
    definitions = function._definitions.get(store.value.name, [])
    return any(getattr(definition, "op", None) == "inplace_binop" for definition in definitions)


def refuse_differences(function: Any, typemap: Any) -> None:
    """Raise for the first difference in a function in Numba's intermediate form."""
    for block in function.blocks.values():
        for statement in block.find_insts(ir.SetAttr):
            _check_store(statement, typemap)
        for statement in block.find_insts((ir.SetItem, ir.StaticSetItem)):
            _check_item_store(statement, typemap)
    for statement in operators.assignments(function):
        value = statement.value
        if not isinstance(value, ir.Expr):
            continue
        if value.op == "call":
            _check_call(value, typemap)
        elif value.op == "binop" and value.fn in (operator.eq, operator.ne):
            _check_equality(value, typemap)
        is_iterated = value.op in ("getiter", "exhaust_iter")
        if is_iterated and isinstance(typemap[value.value.name], types.Set):
            raise refusal(_UNORDERED, value.loc)
        operation = operators.operation_of(value, typemap)
        if operation and isinstance(typemap[statement.target.name], types.Array):
            _numpy_gives(statement, operation, typemap)
        if operation:
            _check_precision(statement, operation, typemap)
        elif value.op == "call":
            _check_precision_of_call(value, typemap[statement.target.name], typemap)
    if any(isinstance(kind, types.NestedArray) for kind in typemap.values()):
        _check_kept_views(function, typemap)
