"""Compiling a step once, whatever constants it is called with.

Numba compiles a function anew for each constant argument, and so all that it passes them on to.
An inlined step gains nothing by that, since LLVM folds the constants after inlining it.
"""

from collections.abc import Callable
from typing import Any

from numba import types

from optreward.numerics.kernels import inlined


def inlined_for_any_constant(function: Callable[..., Any]) -> Any:
    """`inlined`, for a step that is called with many different constants."""
    step = inlined(function)
    template_for = step.get_call_template

    def template_without_constants(arguments: Any, named: dict[str, Any]) -> Any:
        general = {name: types.unliteral(kind) for name, kind in named.items()}
        return template_for([types.unliteral(kind) for kind in arguments], general)

    step.get_call_template = template_without_constants
    return step
