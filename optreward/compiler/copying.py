"""From gathered methods to machine code that kernels call. Every index in it is checked."""

import functools
import inspect
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaWarning

from optreward.compiler import gathering
from optreward.compiler.gathering import Constants
from optreward.core import portable
from optreward.core.kernels import Callback, source_digest


def _clip(x: Any, low: Any, high: Any) -> Any:
    """Numba's own takes only arrays."""
    return np.minimum(np.maximum(x, low), high)


@functools.cache
def _substitutes() -> dict[int, Any]:
    found = {id(np.clip): numba.njit(_clip)}
    for name in ("sin", "cos", "tan", "tanh", "exp", "log"):
        found[id(getattr(math, name))] = own = getattr(portable, name)
        found[id(getattr(np, name))] = numba.vectorize(own.py_func)
    return found


class _Compiler:
    """Makes a copy of gathered code in which each function is Numba's, and `Constants` modules."""

    def __init__(self, version: str) -> None:
        self.version, self._copies = version, dict(_substitutes())

    def value(self, item: Any) -> Any:
        if id(item) in self._copies:
            return self._copies[id(item)]
        if isinstance(item, Constants):
            module = self._copies[id(item)] = ModuleType("constants")
            vars(module).update({name: self.value(own) for name, own in vars(item).items()})
        elif isinstance(item, functools.partial):
            self._bind(item)
        elif isinstance(item, FunctionType) and item.__module__ == gathering.__name__:
            self._copy(item)
        return self._copies.get(id(item), item)

    def jitted(self, function: Any) -> Any:
        return numba.njit(boundscheck=True, no_cpython_wrapper=True)(self.named(function))

    def named(self, function: Any) -> Any:
        """Machine code is linked by name, also that which other processes have cached."""
        function.__qualname__ = f"{function.__name__}_{len(self._copies)}_{self.version}"
        function.__module__ = __name__
        return function

    def _copy(self, function: FunctionType) -> None:
        outer = function.__closure__ or ()
        cells, names = tuple(CellType(None) for _ in outer), {"__name__": __name__}
        copy = FunctionType(function.__code__, names, None, function.__defaults__, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        self._copies[id(function)] = self.jitted(copy)
        own = {name: item for name, item in function.__globals__.items() if name[:2] != "__"}
        names |= {name: self.value(item) for name, item in own.items()}
        for cell, source in zip(cells, outer, strict=True):
            cell.cell_contents = self.value(source.cell_contents)

    def _bind(self, bound: functools.partial[Any]) -> None:
        """Numba has no `partial`, so this writes a function with the same parameters."""
        parameters = ", ".join(list(inspect.signature(bound.func).parameters)[1:])
        names: dict[str, Any] = {"__name__": __name__}
        function = eval(f"lambda {parameters}: _method(_self, {parameters})", names)
        function.__defaults__ = bound.func.__defaults__
        self._copies[id(bound)] = self.jitted(function)
        names |= {"_method": self.value(bound.func), "_self": self.value(*bound.args)}


def compiled(
    enter: Callable[..., Any], perform: Callable[..., Any], signature: Any, version: str, **own: Any
) -> Callback:
    """Copies of two functions, which find `perform` and all that is their `own` in the global OWN.

    Numba's errors pass through. `version` must follow all that is given here.
    """
    version += source_digest(Path(__file__).parent)
    compiler, module = _Compiler(version), ModuleType("own")
    enter, perform = (
        FunctionType(function.__code__, {**function.__globals__, "OWN": module})
        for function in (enter, perform)
    )
    vars(module).update({name: compiler.value(item) for name, item in own.items()})
    vars(module)["perform"] = compiler.jitted(perform)
    callback = Callback(compiler.named(enter), signature, version)
    with warnings.catch_warnings(action="ignore", category=NumbaWarning):
        assert callback.address
    return callback
