"""Making machine code once for a user's class, and not again for each level of its calls.

Numba links a function with all that it calls, optimises the whole and makes machine code of it,
and then does all that again for each of the function's callers. Only the outermost function is
ever called by its address, so the others need only be linked.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary, RuntimeLinker
from numba.core.compiler_lock import global_compiler_lock


def recurses(library: Any) -> bool:
    """Such calls go through addresses that Numba fills in as it compiles, and not as it loads."""
    variables = library._final_module.global_variables
    return any(each.name.startswith(RuntimeLinker.PREFIX) for each in variables)


class LinkedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Its functions can be called only by code that links them in."""

    _final_module: Any

    def _optimize_final_module(self) -> None:
        """Keep the functions for callers, and leave only the variables that Numba must find."""
        functions = self._final_module
        if recurses(self):
            super()._optimize_final_module()  # Functions in a circle call each other by address.
            return
        for function in functions.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"
        self._shared_module = functions
        self._final_module = _environments_of(functions)


def _environments_of(module: Any) -> Any:
    """A module with the pointers through which compiled functions reach Python, as in `print`."""
    variables = module.global_variables
    pointers = [str(each) for each in variables if each.linkage == binding.Linkage.common]
    environments = binding.parse_assembly("\n".join(pointers))
    environments.triple = module.triple
    environments.data_layout = module.data_layout
    return environments


def intermediate_form(dispatcher: Any, signature: Any) -> str:
    """LLVM's text of a function with all that it calls. A comment first gives its name there."""
    dispatcher.compile(tuple(signature))
    compiled = dispatcher.overloads[tuple(signature)]
    with global_compiler_lock:
        return f"; {compiled.fndesc.mangled_name}\n{compiled.library._get_module_for_linking()}"
