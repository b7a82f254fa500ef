"""Turning a user's function into machine code, with a check around each operation that needs one.

Every operator, call, index, store and cast passes through here, whether or not a trial reaches it.
"""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir, lowering
from numba.core.analysis import compute_cfg_from_blocks

from optreward.compiler import (
    array_checks,
    call_checks,
    interrupts,
    operator_checks,
    operators,
    scalar_checks,
)
from optreward.compiler.compilation import compilation_of
from optreward.compiler.emitter import Emitter, SitedBuilder, Value, with_our_convention
from optreward.compiler.library import callee_of
from optreward.compiler.stops import Reason


class CheckedLowering(lowering.Lower):  # type: ignore[misc]
    """Numba's lowering of one function, with the checks added."""

    context: Any

    def init(self) -> None:
        super().init()
        self.context = with_our_convention(self.context)
        self.compilation = compilation_of(self.func_ir)
        self.narrow = operators.narrow_variables(self.func_ir, self.fndesc.typemap)
        headers = compute_cfg_from_blocks(self.func_ir.blocks).loops()
        self.loop_headers = [self.func_ir.blocks[label] for label in headers]
        kinds = self.fndesc.typemap.values()
        self.recurses = any(isinstance(kind, types.RecursiveCall) for kind in kinds)
        self.compilation.recurses |= self.recurses

    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.builder = SitedBuilder(self.entry_block)
        self.call_helper = self.call_conv.init_call_helper(self.builder)
        self.emit = Emitter(self.context, self.builder)

    def pre_lower(self) -> None:
        super().pre_lower()
        if self.loop_headers or self.recurses:
            deadline = interrupts.deadline(self.builder)
            self.deadline = cgutils.alloca_once_value(self.builder, deadline)
        if self.recurses:
            self.depth = interrupts.depth(self.builder)

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        self.builder.has_try = hasattr(self.builder, "_in_try_block")
        if any(block is header for header in self.loop_headers):
            self._allow_interrupt()

    def _allow_interrupt(self) -> None:
        builder = self.builder
        with cgutils.if_unlikely(builder, interrupts.is_past(builder, builder.load(self.deadline))):
            goes_on = builder.not_(interrupts.is_interrupted(self.context, builder))
            self.emit.require(goes_on, Reason.INTERRUPTED)
            builder.store(interrupts.deadline(builder), self.deadline)

    def _lower_call_RecursiveCall(self, *call: Any) -> Any:
        builder = self.builder
        has_room = builder.icmp_signed("<", self.depth, interrupts.depth_limit(builder))
        self.emit.require(has_room, Reason.RECURSION)
        interrupts.set_depth(builder, builder.add(self.depth, self.depth.type(1)))
        result = super()._lower_call_RecursiveCall(*call)
        interrupts.set_depth(builder, self.depth)
        self._allow_interrupt()
        return result

    def _value(self, variable: Any) -> Value:
        return Value(self.loadvar(variable.name), self.typeof(variable.name))

    def _present(self, variable: Any) -> Value:
        return self.emit.present(self._value(variable))

    def lower_inst(self, statement: Any) -> None:
        self.builder.site = self.compilation.sites.site((self.loc.filename, self.loc.line))
        if isinstance(statement, ir.SetAttr):
            if self._set_field(statement):
                return
        elif isinstance(statement, ir.SetItem | ir.StaticSetItem):
            index = statement.index if isinstance(statement, ir.SetItem) else statement.index_var
            if index is not None and self._set_item(statement, index):
                return
        super().lower_inst(statement)

    def _set_field(self, statement: Any) -> bool:
        """Check an assignment to an attribute. Gives whether that has also made it."""
        target = self._present(statement.target)
        if not isinstance(target.kind, types.Record):
            return False
        kind = target.kind.typeof(statement.attr)
        value = self._present(statement.value)
        if not isinstance(kind, types.Array):
            scalar_checks.require_field_holds(self.emit, value, kind)
            return False
        read = self.context.get_getattr(target.kind, statement.attr)
        field = read(self.context, self.builder, target.kind, target.code, statement.attr)
        array_checks.fill(self.emit, Value(field, kind), value)
        return True

    def _set_item(self, statement: Any, index_variable: Any) -> bool:
        """The same for an assignment to an item."""
        emit = self.emit
        target = self._present(statement.target)
        index = self._value(index_variable)
        value = self._value(statement.value)
        if isinstance(target.kind, types.Array):
            array_checks.require_within(emit, target, index)
            array_checks.require_convertible(emit, value, target.kind.dtype, cut=False)
        elif isinstance(target.kind, types.NumpyFlatType):
            kind = target.kind.array_type.dtype
            array_checks.require_convertible(emit, value, kind, cut=False)
            values = target, array_checks.flat_index(emit, target, index), emit.cast(value, kind)
            self._apply(operator.setitem, types.none, *values)
            return True
        elif isinstance(target.kind, types.DictType):
            scalar_checks.require_kept(emit, index, target.kind.key_type, exactly=True)
            scalar_checks.require_kept(emit, value, target.kind.value_type, exactly=True)
        elif isinstance(target.kind, types.List) and isinstance(index.kind, types.SliceType):
            array_checks.require_convertible(emit, value, target.kind.dtype, cut=False)
        elif isinstance(target.kind, types.List):
            scalar_checks.require_kept(emit, value, target.kind.dtype, exactly=True)
        return False

    def _apply(self, function: Any, result: Any, *values: Value) -> Any:
        signature = result(*(value.kind for value in values))
        implementation = self.context.get_function(function, signature)
        return implementation(self.builder, [value.code for value in values])

    def lower_assign(self, kind: Any, statement: Any) -> Any:
        source = statement.value
        if isinstance(source, ir.Var):
            scalar_checks.require_kept(self.emit, self._value(source), kind, exactly=True)
        result = super().lower_assign(kind, statement)
        narrow = self.narrow.get(statement.target.name)
        if narrow and self._can_outgrow(source, kind):
            number = Value(result, kind)
            array_checks.require_between(
                self.emit, number, narrow.minval, narrow.maxval, Reason.NARROW_OVERFLOW
            )
        return result

    def _can_outgrow(self, expression: Any, kind: Any) -> bool:
        operation = operators.operation_of(expression, self.fndesc.typemap)
        if operation:
            return operation.function in operators.CAN_GROW or isinstance(kind, types.Array)
        return operators.is_sum(expression, self.fndesc.typemap)

    def _cast_var(self, variable: Any, kind: Any) -> Any:
        """Numba casts an argument to whatever a function takes, even a float to a whole number."""
        if isinstance(variable, ir.Var):
            scalar_checks.require_kept(self.emit, self._value(variable), kind)
        return super()._cast_var(variable, kind)

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        operation = operators.operation_of(expression, self.fndesc.typemap)
        if operation:
            return self._operation(kind, expression, operation)
        if expression.op == "call":
            return self._call(kind, expression)
        if expression.op in ("getitem", "static_getitem"):
            return self._item(kind, expression)
        for variable, merged in _merged(expression, kind):
            scalar_checks.require_kept(self.emit, self._value(variable), merged, exactly=True)
        return super().lower_expr(kind, expression)

    def _item(self, kind: Any, expression: Any) -> Any:
        variable = expression.index if expression.op == "getitem" else expression.index_var
        if variable is not None:
            emit = self.emit
            target = self._present(expression.value)
            index = self._value(variable)
            if isinstance(target.kind, types.Array):
                array_checks.require_within(emit, target, index)
            elif isinstance(target.kind, types.DictType):
                scalar_checks.require_kept(emit, index, target.kind.key_type)
            elif isinstance(target.kind, types.NumpyFlatType):
                number = target.kind.array_type.dtype
                index = array_checks.flat_index(emit, target, index)
                code = self._apply(operator.getitem, number, target, index)
                return emit.cast(Value(code, number), kind).code
        return super().lower_expr(kind, expression)

    def _operation(self, kind: Any, expression: Any, operation: operators.CheckedOperation) -> Any:
        if isinstance(operation.function, np.ufunc):
            return self._call(kind, expression)
        values = [self._value(operand) for operand in operation.operands]
        signature = self.fndesc.calltypes[expression]
        result = operator_checks.checked(self.emit, operation, values, signature)
        if result is not None:
            return self.emit.cast(result, kind).code
        code = super().lower_expr(kind, expression)
        if operation.function is operator.pow:
            operator_checks.check_power(self.emit, Value(code, kind), values)
        return code

    def _call(self, kind: Any, expression: Any) -> Any:
        emit = self.emit
        function = self._value(expression.func)
        callee = callee_of(function.kind)
        if callee.family in ("compiled", "method"):
            return super().lower_expr(kind, expression)
        given = [self._value(variable) for variable in expression.args]
        if expression.vararg:
            given += emit.items(self._value(expression.vararg))
        if isinstance(function.kind, types.BoundFunction):
            given.insert(0, Value(function.code, function.kind.this))
        named = {name: self._value(variable) for name, variable in expression.kws}
        result = self.fndesc.calltypes[expression].return_type
        call_checks.check_call(emit, callee, given, named, result)
        code = super().lower_expr(kind, expression)
        if callee.family == "math" and isinstance(kind, types.Float):
            scalar_checks.require_real(emit, Value(code, kind), [emit.present(v) for v in given])
        elif callee[:2] == ("ufunc", "power"):
            operator_checks.check_whole_powers(emit, Value(code, kind))
        elif callee[:2] == ("builtins", "round") and kind == types.float64 == given[0].kind:
            origins = self.compilation.origins
            if not (expression.args and origins.is_of_numpy(self.func_ir, expression.args[0])):
                digits = [*given, *named.values()][1]
                return scalar_checks.rounded_as_python(emit, given[0], digits, Value(code, kind))
        return code


def _merged(expression: Any, kind: Any) -> list[tuple[Any, Any]]:
    """The variables that an expression brings to a common type, each with that type."""
    if expression.op == "cast":
        return [(expression.value, kind)]
    if expression.op == "build_tuple":
        return list(zip(expression.items, kind, strict=True))
    if expression.op in ("build_list", "build_set") and not isinstance(kind, types.LiteralList):
        return [(item, kind.dtype) for item in expression.items]
    if expression.op == "build_map" and isinstance(kind, types.DictType):
        keys = [(key, kind.key_type) for key, _ in expression.items]
        return keys + [(value, kind.value_type) for _, value in expression.items]
    return []
