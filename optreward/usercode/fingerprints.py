"""Hashes of users' code that ignore comments, layout, line numbers and where the code lies."""

import ast
import functools
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from optreward.core.hashes import file_hash, short_hash

_UNUSED = ("__doc__", "__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__")


def of_file(path: Path) -> str:
    status = path.stat()
    return _of_file(path, status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@functools.lru_cache(4096)
def _of_file(path: Path, *stamps: int) -> str:
    if path.suffix == ".py":
        with suppress(SyntaxError, ValueError, RecursionError):
            return short_hash(ast.unparse(ast.parse(path.read_bytes())).encode(errors="replace"))
    return file_hash(path)


def of_function(function: Any, module: str) -> str:
    """The hash of a function and all that it uses. What other modules hold counts by name alone.

    Its pickle would not do: that holds the name of a notebook's cell, and the order of sets.
    """
    return _Describer(module).hashed(function)


class _Describer:
    def __init__(self, module: str) -> None:
        self.modules = {module, "__main__"}
        self.seen: dict[int, tuple[Any, str]] = {}

    def hashed(self, item: Any) -> str:
        if item is None or isinstance(item, str | int | float | complex):
            return repr(item)
        if isinstance(item, bytes | bytearray):
            return short_hash(bytes(item))
        if id(item) not in self.seen:
            self.seen[id(item)] = item, "itself"
            parts = [self.hashed(part) for part in self._parts(item)]
            if isinstance(item, set | frozenset):
                parts.sort()
            self.seen[id(item)] = item, short_hash(repr([type(item).__name__, parts]).encode())
        return self.seen[id(item)][1]

    def _parts(self, item: Any) -> list[Any]:
        if isinstance(item, list | tuple | set | frozenset):
            return list(item)
        if isinstance(item, dict):
            return list(item.items())
        if isinstance(item, ModuleType) and sys.modules.get(item.__name__) is not item:
            return [{name: value for name, value in vars(item).items() if name[:2] != "__"}]
        if isinstance(item, ModuleType | BuiltinFunctionType):
            return [item.__name__]
        if isinstance(item, CodeType):
            return [item.co_code, item.co_consts, item.co_names, item.co_varnames]
        if isinstance(item, FunctionType | type):
            return self._definition(item)
        if isinstance(item, property):
            return [item.fget, item.fset]
        if isinstance(item, staticmethod | classmethod | functools._lru_cache_wrapper):
            return [item.__wrapped__]
        if type(item).__module__.startswith("numba.") and hasattr(item, "__wrapped__"):
            return [item.__wrapped__]  # Its own pickle holds a random name.
        try:
            reduced = item.__reduce_ex__(4)
        except (TypeError, pickle.PicklingError):
            return []
        if isinstance(reduced, str):
            return [reduced]
        return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]

    def _definition(self, item: Any) -> list[Any]:
        is_elsewhere = item.__module__ in sys.modules and item.__module__ not in self.modules
        if is_elsewhere and "<" not in item.__qualname__:
            return [item.__module__, item.__qualname__]
        if isinstance(item, type):
            members = {name: value for name, value in vars(item).items() if name not in _UNUSED}
            return [item.__bases__, members]
        cells = []
        for cell in item.__closure__ or ():
            with suppress(ValueError):  # It is still empty.
                cells.append(cell.cell_contents)
        names = sorted(_names(item.__code__) & item.__globals__.keys() - {"__file__"})
        used = {name: item.__globals__[name] for name in names}
        return [item.__code__, item.__defaults__, item.__kwdefaults__, cells, used]


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)
