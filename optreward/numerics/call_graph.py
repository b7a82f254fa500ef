"""A hash of all the code and constants that a compiled function can reach.

It follows the names in each function's bytecode. So an edit recompiles only the kernels that use
what was edited, and a new comment recompiles none.
"""

import hashlib
import inspect
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

_LIBRARIES = ("builtins", "llvmlite", "math", "numba", "numpy", "operator", "typing")
"""Their versions name the cache, so their functions need not be followed."""


def digest(function: Any, signature: Any) -> str:
    """Of a function, all that it uses, and the layout of the types that it is compiled for."""
    graph = _CallGraph()
    graph.visit(function)
    graph.visit(signature)
    return hashlib.sha256("\n".join(graph.facts).encode()).hexdigest()


def _is_library(module: str | None) -> bool:
    return (module or "").lstrip("_").partition(".")[0] in _LIBRARIES


def _nested(code: CodeType) -> list[CodeType]:
    """The code, and that of the functions and comprehensions in it."""
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [code, *(found for each in inner for found in _nested(each))]


class _CallGraph:
    def __init__(self) -> None:
        self.facts: list[str] = []
        self._followed: set[Any] = set()

    def visit(self, item: Any) -> None:
        if isinstance(item, Dispatcher):
            pipeline = vars(item)["_compiler"].pipeline_class
            self.facts.append(f"{sorted(item.targetoptions.items())} {pipeline.__name__}")
            self.visit(item.py_func)
        elif isinstance(item, _Intrinsic):
            self._whole_file(item._defn)  # It also registers the operators of its types.
            self.visit(item._defn)
        elif isinstance(item, FunctionType) and not _is_library(item.__module__):
            self._function(item)
        elif isinstance(item, types.Type):
            self._numba_type(item)
        elif isinstance(item, type):
            self.facts.append(f"{item.__module__}.{item.__name__}{getattr(item, '_fields', '')}")
        elif isinstance(item, np.ndarray):
            self.facts.append(f"{item.dtype} {item.shape} {item.tobytes().hex()}")
        elif isinstance(item, dict):
            self.visit(list(item.items()))
        elif isinstance(item, tuple | list):
            self.facts.append(f"{type(item).__name__} of {len(item)}")
            for member in item:
                self.visit(member)
        elif isinstance(item, set | frozenset):
            self.visit(sorted(item, key=repr))
        elif isinstance(item, ModuleType) or callable(item):
            self.facts.append(getattr(item, "__name__", type(item).__name__))
        else:
            self.facts.append(repr(item))

    def _function(self, function: FunctionType) -> None:
        self.facts.append(f"{function.__module__}.{function.__qualname__}")
        if function in self._followed:
            return
        self._followed.add(function)
        names: dict[str, None] = {}
        for code in _nested(function.__code__):
            arguments = code.co_varnames[: code.co_argcount]
            self.facts.append(f"{code.co_code.hex()} {code.co_names} {arguments}")
            self.visit([value for value in code.co_consts if not isinstance(value, CodeType)])
            names |= dict.fromkeys(code.co_names)
        self.visit(function.__defaults__)
        self.visit(vars(function).get("compiled_form"))  # Its overload, which no name leads to.
        self.visit([cell.cell_contents for cell in function.__closure__ or ()])
        self._named_in(function.__globals__, list(names), [])

    def _named_in(self, namespace: dict[str, Any], names: list[str], path: list[Any]) -> None:
        """Bytecode lists globals and attributes together, so each name is tried as either."""
        for name in names:
            if name not in namespace:
                continue
            item = namespace[name]
            self.visit(item)
            if isinstance(item, ModuleType) and not _is_library(item.__name__) and item not in path:
                self._named_in(vars(item), names, [*path, item])

    def _whole_file(self, function: FunctionType) -> None:
        if not _is_library(function.__module__) and function.__module__ not in self._followed:
            self._followed.add(function.__module__)
            self.facts.append(Path(inspect.getfile(function)).read_text(encoding="utf-8"))

    def _numba_type(self, kind: Any) -> None:
        """Numba's own name for a record or a named tuple leaves out some of its layout."""
        if isinstance(kind, types.BaseTuple):
            self.visit(getattr(kind, "instance_class", None))
            self.visit(kind.types)
        elif isinstance(kind, types.Array):
            self.facts.append(f"{kind.ndim} {kind.layout} {kind.mutable} {kind.aligned}")
            self.visit(kind.dtype)
        elif isinstance(kind, types.Record):
            self.facts.append(f"{kind.dtype.fields} {kind.size} {kind.aligned}")
        else:
            self.facts.append(str(kind))
