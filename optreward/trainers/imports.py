"""Imports that every lifetime would make, made once before they are forked."""

import dis
import functools
import importlib
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from optreward.usercode.modules import is_installed, is_library

_BESIDE_IMPORTS = {
    *("RESUME", "NOP", "EXTENDED_ARG", "MAKE_CELL", "COPY_FREE_VARS", "SETUP_ANNOTATIONS"),
    *("IMPORT_FROM", "POP_TOP", "SWAP", "STORE_FAST", "STORE_NAME", "STORE_DEREF"),
}
"""The instructions that only bind names."""
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT"}

_ON_FIRST_USE = {
    "gymnasium": "optreward.interop.rewarded",
    "torch": "torch._dynamo",  # The first optimiser imports it, which takes a second.
}


def import_ahead(function: Any) -> None:
    """The libraries that a function imports before it does anything else.

    Any other statement might prepare for an import, as by setting an environment variable.
    """
    while isinstance(function, functools.partial):
        function = function.func
    if code := getattr(function, "__code__", None):
        with suppress(Exception):  # Each lifetime then meets that error itself.
            _import_opening(code)


def _import_opening(code: CodeType) -> None:
    constants = []
    for instruction in dis.get_instructions(code):
        if instruction.opname in _CONSTANTS:
            constants.append(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            level, names = constants[-2:]
            if level or not _import_library(instruction.argval, names):
                return
        elif instruction.opname not in _BESIDE_IMPORTS:
            return


def _import_library(name: str, names: Sequence[str] | None) -> bool:
    """Whether it is one. A user's module must run in the lifetime, but its opening need not."""
    top = name.partition(".")[0]
    if top in sys.modules:
        if not is_library(sys.modules[top]):
            return False
    elif spec := PathFinder.find_spec(top):
        place = spec.origin or next(iter(spec.submodule_search_locations or ()))
        if not is_installed(Path(place)):
            if isinstance(spec.loader, SourceFileLoader) and (code := spec.loader.get_code(top)):
                _import_opening(code)
            return False
    elif top not in sys.builtin_module_names:
        return False
    __import__(name, fromlist=names or ())
    return True


def warm_up_libraries() -> None:
    """Do what those that are loaded would put off until their first use."""
    for library, late in _ON_FIRST_USE.items():
        if library in sys.modules:
            with suppress(Exception):
                importlib.import_module(late)
    if registry := sys.modules.get("numba.core.registry"):
        with suppress(Exception):
            registry.cpu_target.target_context.refresh()
