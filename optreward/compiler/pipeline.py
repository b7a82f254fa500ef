"""The pipeline after which a user's function gives what Python gives, or stops with its line.

The passes work on Numba's intermediate form, which comes from bytecode, so no source is needed.
"""

import operator
import traceback
from typing import Any

from numba import types
from numba.core import ir, ir_utils, typed_passes, untyped_passes
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import NumbaError, TypingError

from optreward.compiler import compilation, operators, refusals, rewrites, unbound
from optreward.compiler.lowering import CheckedLowering
from optreward.numerics.linked_library import LinkedLibrary


class _Pass(FunctionPass):  # type: ignore[misc]
    def __init__(self) -> None:  # Numba declares it abstract.
        super().__init__()


@register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(_Pass):
    _name = "optreward_rewrite"

    def run_pass(self, state: Any) -> bool:
        for change in (unbound.guard_reads, rewrites.rewrite):
            change(state.func_ir)
            state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=False, analysis_only=True)
class _Refuse(_Pass):
    _name = "optreward_refuse"

    def run_pass(self, state: Any) -> bool:
        refusals.refuse_differences(state.func_ir, state.typemap)
        shared = compilation.compilation_of(state.func_ir)
        shared.origins.add(state.func_ir, state.typemap)
        shared.list_indexes.add(state.func_ir, state.typemap)
        return False


@register_pass(mutates_CFG=True, analysis_only=False)
class _FuseFloats(typed_passes.NopythonRewrites):  # type: ignore[misc]
    """Numba fuses operators on arrays into one loop, by its own rules for whole numbers."""

    _name = "optreward_fuse_floats"

    def run_pass(self, state: Any) -> bool:
        for statement in operators.assignments(state.func_ir):
            kind = state.typemap[statement.target.name]
            operation = operators.operation_of(statement.value, state.typemap)
            if operation and isinstance(kind, types.Array):
                adds_bools = operation.function is operator.add and kind.dtype == types.boolean
                if adds_bools or isinstance(kind.dtype, types.Integer):
                    return False
        return bool(super().run_pass(state))


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lower(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "optreward_lower"
    lowering_class = CheckedLowering

    def run_pass(self, state: Any) -> bool:
        _link_only(state)
        return bool(super().run_pass(state))


@register_pass(mutates_CFG=True, analysis_only=False)
class _LowerUnchecked(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "optreward_lower_unchecked"

    def run_pass(self, state: Any) -> bool:
        _link_only(state)
        return bool(super().run_pass(state))


def _link_only(state: Any) -> None:
    state.library = LinkedLibrary(state.targetctx.codegen(), state.func_id.func_qualname)


class Unchecked(CompilerBase):  # type: ignore[misc]
    """The pipeline of our own function that calls the user's."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        replaced = {typed_passes.NativeLowering: _LowerUnchecked}
        passes.passes = [(replaced.get(step, step), name) for step, name in passes.passes]
        passes.finalize()
        return [passes]


class Checked(CompilerBase):  # type: ignore[misc]
    """The pipeline of a user's functions."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        replaced = {typed_passes.NopythonRewrites: _FuseFloats, typed_passes.NativeLowering: _Lower}
        passes.passes = [(replaced.get(step, step), name) for step, name in passes.passes]
        passes.add_pass_after(_Rewrite, untyped_passes.MakeFunctionToJitFunction)
        passes.add_pass_after(_Refuse, typed_passes.PreLowerStripPhis)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        """Numba gives a line only with errors of its own classes."""
        try:
            return super().compile_extra(function)
        except Exception as error:
            loc = getattr(error, "loc", None)
            if isinstance(error, NumbaError) and loc is not None and loc.line:
                raise
            code = function.__code__
            line = _line_at_work(error, code.co_filename) or code.co_firstlineno
            raise TypingError(f'{error}\nFile "{code.co_filename}", line {line}') from error


def _line_at_work(error: Exception, file: str) -> int | None:
    """The objects with which Numba types and lowers a statement keep its place, as `loc`."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        loc = getattr(frame.f_locals.get("self"), "loc", None)
        if isinstance(loc, ir.Loc) and loc.filename == file:
            return int(loc.line)
    return None
