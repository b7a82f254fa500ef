"""How Numba is made to compile a kernel's many small steps quickly."""

from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core import lowering
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.errors import NumbaError
from numba.core.typed_passes import NativeLowering

from optreward.numerics.linked_library import LinkedLibrary


class _StepLibrary(JITCodeLibrary):  # type: ignore[misc]
    """The code of an inlined step, which is optimised and assembled only as part of a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        """Numba would give the machine code its Python environment through this."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class StepPipeline(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), name)
        return super().define_pipelines()


def for_any_constant(step: Any) -> Any:
    """Numba would compile a step anew for each constant argument, and so all that it calls.

    LLVM folds the constants after inlining anyway. Only a step that needs a constant's value to
    know its types is compiled for it.
    """
    template_for = step.get_call_template

    def template_without_constants(arguments: Any, named: dict[str, Any]) -> Any:
        general = {name: types.unliteral(kind) for name, kind in named.items()}
        try:
            return template_for([types.unliteral(kind) for kind in arguments], general)
        except NumbaError:
            return template_for(arguments, named)

    step.get_call_template = template_without_constants
    return step


class _CompactLowering(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        attributes = self.function.attributes
        attributes.add("optsize")
        if "alwaysinline" not in attributes:
            attributes.add("noinline")


@register_pass(mutates_CFG=True, analysis_only=False)
class _CompactPass(NativeLowering):  # type: ignore[misc]
    _name = "compact_lowering"
    lowering_class = _CompactLowering

    def run_pass(self, state: Any) -> Any:
        state.library = LinkedLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().run_pass(state)


class CompactPipeline(CompilerBase):  # type: ignore[misc]
    """Numba optimises a function again for each level of its callers, and unrolls its loops anew.

    Under this pipeline loops stay as they are written, which suits those that use vectors.
    """

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            (_CompactPass if stage is NativeLowering else stage, name)
            for stage, name in passes.passes
        ]
        passes.finalize()
        return [passes]
