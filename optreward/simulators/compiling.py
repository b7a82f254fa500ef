"""From a simulator's gathered methods to the function that learners call.

Every index is checked, so a fault cannot spoil memory. The function then only says that it failed.
It has kept the state from before, from which Python takes the step again to name the line.
"""

import functools
import inspect
import math
import warnings
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import carray, types
from numba.core.errors import NumbaWarning
from numba.extending import overload

from optreward.core import dynamics, portable
from optreward.core.dynamics import DRAW, FAILED, GOES_ON, RESET, STEP, TERMINATED, pointer
from optreward.core.kernels import Callback
from optreward.simulators import gathering, luck
from optreward.simulators.gathering import Constants

OWN: Any = None
"""Each simulator's copy of the next two functions finds its methods and layout here."""


def _perform(request: int, key: Any, age: int, row: Any) -> Any:
    states = carray(pointer(row, OWN.state_at), 2, OWN.state)
    states[1] = states[0]
    luck.start(carray(pointer(row, OWN.stream_at), 1, np.uint64), key, age + (request == STEP))
    state, random, status = states[0], luck.as_random(pointer(row, OWN.stream_at)), GOES_ON
    if request == DRAW:
        OWN.methods.draw_environment(state, random)
        return status
    if request == RESET:
        OWN.methods.reset(state, random)
    else:
        amounts = carray(pointer(row, OWN.terms_at), OWN.amounts, np.float64)
        for at in range(OWN.amounts):
            amounts[at] = 0
        terms = carray(pointer(row, OWN.terms_at), 1, OWN.terms)[0]
        events = carray(pointer(row, OWN.events_at), 1, OWN.events)[0]
        action = OWN.action(carray(pointer(row, 0), OWN.action_size, np.float64))
        if _holds(OWN.methods.step(state, action, terms, events, random)):
            status = TERMINATED
        variables = carray(pointer(row, OWN.variables_at), OWN.variables, np.float64)
        if _write(variables, 0, OWN.methods.variables(state)) != OWN.variables:
            return FAILED
    observation = carray(pointer(row, OWN.observation_at), OWN.size, np.float32)
    return status if _write(observation, 0, OWN.methods.observe(state)) == OWN.size else FAILED


def _enter(request: int, copy: int, key: Any, age: int, clock: int, shared: Any, row: Any) -> Any:
    try:
        return OWN.perform(request, key, age, row)
    except Exception:
        return FAILED


def _chosen(action: Any) -> Any:
    return int(action[0])


def _set(action: Any) -> Any:
    return action.copy()


def _holds(ended: Any) -> Any:
    """Whether what `step` gave is true. It may give nothing."""


@overload(_holds)
def _typed_holds(ended):  # type: ignore[no-untyped-def]
    if isinstance(ended, types.NoneType):
        return lambda ended: False
    return lambda ended: ended is not None and ended != 0


def _write(out: Any, at: int, seen: Any) -> Any:
    """Put an observation's numbers from `out[at]` on, and give where they end."""


def _write_number(out, at, seen):  # type: ignore[no-untyped-def]
    if at < len(out):
        out[at] = seen
    return at + 1


def _write_items(out, at, seen):  # type: ignore[no-untyped-def]
    for item in seen:
        at = _write(out, at, item)
    return at


def _write_unlike_items(out, at, seen):  # type: ignore[no-untyped-def]
    half = _write(out, at, seen[0])
    return _write(out, half, seen[1:])


def _write_array(out, at, seen):  # type: ignore[no-untyped-def]
    for item in seen.flat:
        at = _write(out, at, item)
    return at


@overload(_write)
def _typed_write(out, at, seen):  # type: ignore[no-untyped-def]
    if isinstance(seen, types.NoneType):
        return lambda out, at, seen: at
    if isinstance(seen, types.DictType | types.LiteralStrKeyDict):
        return lambda out, at, seen: _write(out, at, seen.values())
    if isinstance(seen, types.Array):
        return _write_array
    if isinstance(
        seen, types.UniTuple | types.NamedUniTuple | types.List | types.DictValuesIterableType
    ):
        return _write_items
    if isinstance(seen, types.BaseTuple):
        return _write_unlike_items
    return _write_number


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
            module = self._copies[id(item)] = ModuleType("simulator")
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


def compiled(methods: Constants, layout: dict[str, Any], version: str) -> Callback:
    """Numba's errors pass through. `version` must follow all the rest."""
    compiler, own = _Compiler(version), ModuleType("simulator")
    perform, enter = (
        FunctionType(function.__code__, {**globals(), "OWN": own})
        for function in (_perform, _enter)
    )
    vars(own).update(layout, methods=compiler.value(methods), perform=compiler.jitted(perform))
    vars(own)["action"] = numba.njit(_set if layout["continuous"] else _chosen)
    callback = Callback(compiler.named(enter), dynamics.SIGNATURE, version)
    with warnings.catch_warnings(action="ignore", category=NumbaWarning):
        assert callback.address
    return callback
