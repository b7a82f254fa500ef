"""A domain's states, as instances of the classes that a fitness function knows.

A domain's file is loaded afresh. A function that imports that file has classes of its own by the
same names, and no state would equal an instance of those.
"""

import dis
import io
import pickle
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.errors import InputError
from optreward.usercode.loader import Neighbours
from optreward.usercode.modules import file_of, is_library, module_of, sources_behind
from optreward.usercode.user_functions import Pickler, UserFunction


def rebuilt(states: NDArray[Any], function: UserFunction, beside: Neighbours) -> NDArray[Any]:
    """The states as they are, unless the function has namesakes of their classes."""
    stream = io.BytesIO()
    packer = _Packer(stream)
    packer.dump(list(states))
    fresh = [item for item in packer.code if isinstance(item, type) and _is_users(item)]
    if not fresh:
        return states
    reached = _reached_by(function)
    late = sorted(set(beside.modules).intersection(_imported_by(reached)))
    if late:
        raise InputError(
            f"{function.name} imports {late[0]} only when it is called, so no state would equal "
            "an instance of the classes that it gets. Import it at the top of the file."
        )
    # A module may hold instances without naming their classes, as after `from rooms import GOALS`.
    behind = set(sources_behind([module for module in map(module_of, reached) if module]))
    imported = [sys.modules.get(name) for name in beside.modules]
    held = [item for each in imported if file_of(each) in behind for item in vars(each).values()]
    known = {item.__qualname__: item for item in (*reached, *held) if isinstance(item, type)}
    code = [known.get(item.__qualname__, item) if item in fresh else item for item in packer.code]
    if code == packer.code:
        return states
    return np.fromiter(_Unpacker(stream.getvalue(), code).load(), object)


def _is_users(item: Any) -> bool:
    """A notebook's module has no file, which is also so of Python's built-in ones."""
    module = module_of(item)
    return not is_library(module) or module is sys.modules["__main__"]


def _reached_by(function: UserFunction) -> list[Any]:
    """The user's classes and functions that it refers to, or that lie in the modules it uses."""
    finder = _Finder(io.BytesIO())
    finder.dump(vars(function))
    found: dict[int, Any] = {}
    waiting = finder.met
    for item in waiting:
        if id(item) in found or not _is_users(item):
            continue
        found[id(item)] = item
        if isinstance(item, ModuleType | type):
            waiting += filter(_is_code, list(vars(item).values()))
        else:
            used = [item.__globals__.get(name) for name in _names_in(item.__code__)]
            wrapped = [getattr(each, "__wrapped__", None) for each in used]
            waiting += filter(_is_code, [*used, *wrapped, *map(type, used)])
    return list(found.values())


def _is_code(item: Any) -> bool:
    return isinstance(item, ModuleType | FunctionType | type)


def _bodies(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _bodies(constant)


def _names_in(code: CodeType) -> list[str]:
    return [name for body in _bodies(code) for name in body.co_names]


def _imported_by(reached: list[Any]) -> Iterator[str]:
    for item in reached:
        if not isinstance(item, FunctionType):
            continue
        for body in _bodies(item.__code__):
            for instruction in dis.get_instructions(body):
                if instruction.opname == "IMPORT_NAME":
                    yield instruction.argval


class _Finder(Pickler):
    """A pickler that lists the classes, functions and modules that it meets."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.met: list[Any] = []

    def reducer_override(self, item: Any) -> Any:
        if _is_code(item):
            self.met.append(item)
        return super().reducer_override(item)


class _Packer(pickle.Pickler):
    """A pickler that sets classes and functions aside, so that others can take their places."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.code: list[Any] = []

    def persistent_id(self, item: Any) -> int | None:
        if not _is_code(item):
            return None
        if item not in self.code:
            self.code.append(item)
        return self.code.index(item)


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, code: list[Any]) -> None:
        super().__init__(io.BytesIO(packed))
        self.code = code

    def persistent_load(self, number: int) -> Any:
        return self.code[number]
