"""The name under which a user's machine code is kept between processes.

It is a hash of all that the compiler is given. Only the sorts of value that are listed here can be
described in full. If code uses any other, or if someone has taught Numba something new, then it is
compiled again in each process.
"""

import enum
import functools
import importlib
import secrets
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import imputils
from numba.core.typing import templates

from optreward.compiler import gatherer
from optreward.compiler.constants import Constants, ListOfIntegers
from optreward.core.hashes import short_hash

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range)
_LIBRARIES = "builtins", "math", "cmath", "operator", "_operator", "numpy", "numba"
"""The libraries whose versions name every cache, so that a function's name says it all."""
_OF_CODE = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_exceptiontable"),
)


class CacheKey(NamedTuple):
    digest: str
    is_sure: bool
    """If not, the digest is one that no other code has had or will have."""

    def joined(self, *layout: Any) -> "CacheKey":
        """With more that goes into the machine code."""
        more = cache_key(layout)
        digest = short_hash(f"{self.digest} {more.digest}".encode())
        return CacheKey(digest, self.is_sure and more.is_sure)


class _Unknown(Exception):
    """A value is of no sort that can be described in full."""


def cache_key(gathered: Any) -> CacheKey:
    try:
        return CacheKey(short_hash(repr(_Describer().described(gathered)).encode()), True)
    except (_Unknown, RecursionError):
        return CacheKey(secrets.token_hex(8), False)


def numba_is_extended() -> bool:
    """Whether code besides Numba's and ours has told it how to type or compile something."""
    modules = filter(None, (getattr(function, "__module__", None) for function in _extensions()))
    return not all(module.partition(".")[0] in ("numba", "optreward") for module in modules)


def _extensions() -> Iterator[Any]:
    """The functions behind every `overload` and every rule of lowering."""
    typing = templates.builtin_registry
    lowering = imputils.builtin_registry
    of_globals = (each for _, kind in typing.globals for each in getattr(kind, "templates", ()))
    for template in (*typing.functions, *typing.attributes, *of_globals):
        yield getattr(template, "_overload_func", None)
    for name in ("functions", "getattrs", "setattrs", "casts", "constants"):
        for implementation, *_ in getattr(lowering, name):
            yield implementation


class _Describer:
    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}

    def described(self, item: Any) -> Any:
        """In nested lists of text and numbers."""
        if type(item) in _PLAIN:
            return repr(item)
        if isinstance(item, Constants | FunctionType):  # These may refer to themselves.
            if id(item) in self._numbers:
                return self._numbers[id(item)]
            self._numbers[id(item)] = len(self._numbers)
        if isinstance(item, frozenset | set):
            return [type(item).__name__, sorted(repr(self.described(each)) for each in item)]
        return [type(item).__name__, *map(self.described, _parts(item))]


def _parts(item: Any) -> list[Any]:
    if type(item) in (tuple, list, ListOfIntegers):
        return list(item)
    if type(item) is dict:
        return list(item.items())
    if type(item) is slice:
        return [item.start, item.stop, item.step]
    if isinstance(item, CodeType):
        return [getattr(item, name) for name in _OF_CODE]
    if isinstance(item, Constants):
        return [vars(item)]
    if type(item) is functools.partial:
        return [item.func, item.args, item.keywords]
    if isinstance(item, FunctionType) and item.__module__ == gatherer.__name__:
        used = {name: value for name, value in item.__globals__.items() if name[:2] != "__"}
        cells = [cell.cell_contents for cell in item.__closure__ or ()]
        return [item.__code__, item.__defaults__, item.__kwdefaults__, used, cells]
    if isinstance(item, enum.Enum):
        return [type(item), item.name, item.value]
    if isinstance(item, enum.EnumType):
        members: Any = item.__members__
        return [issubclass(item, int), {name: each.value for name, each in members.items()}]
    if isinstance(item, tuple) and hasattr(item, "_fields"):
        return [type(item), *item]
    if isinstance(item, type) and issubclass(item, tuple) and hasattr(item, "_fields"):
        return [item._fields, getattr(item, "_field_defaults", None)]
    if isinstance(item, np.dtype):
        return [repr(item), item.itemsize]
    if (type(item) is np.ndarray or isinstance(item, np.generic)) and not item.dtype.hasobject:
        return [item.dtype, item.shape, item.flags.f_contiguous, short_hash(item.tobytes())]
    if isinstance(item, numba.types.Number | numba.types.Boolean):
        return [item.name]
    return [_name_in_library(item)]


def _name_in_library(item: Any) -> str:
    home = "numpy" if isinstance(item, np.ufunc) else str(getattr(item, "__module__", ""))
    name = getattr(item, "__name__", "")
    is_library = home.partition(".")[0] in _LIBRARIES
    if not (is_library and getattr(importlib.import_module(home), name, None) is item):
        raise _Unknown
    # A function that a user has put in a library's place says where it really lies.
    if (
        isinstance(item, FunctionType)
        and item.__globals__["__name__"].partition(".")[0] not in _LIBRARIES
    ):
        raise _Unknown
    return f"{home}.{name}"
