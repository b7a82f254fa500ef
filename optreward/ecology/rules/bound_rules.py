"""A user's rules at work on one world: compiled, in Python, or both side by side."""

import ctypes
import functools
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numba import types
from numpy.typing import NDArray

from optreward.compiler import copier
from optreward.ecology.rules import comparison, handles, method_calls
from optreward.ecology.rules.compiled_rules import CompiledRules
from optreward.ecology.rules.interface import METHODS
from optreward.numerics.addresses import address_of

_SIGNATURE = types.int64(types.int64, types.int64, types.int64)
_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class BoundRules:
    """Points a world's kernel at the rules, which are compiled when it first takes a step."""

    def __init__(self, rules: CompiledRules, arrays: dict[str, NDArray[Any]]) -> None:
        self._rules = rules
        self._arrays = arrays
        self._error: BaseException | None = None
        # The kernel holds only the addresses of these two, so they must be kept.
        self._table = handles.table_of(arrays)
        self._python_entry: Any = None
        self._hooks = arrays["hooks"][0]
        self._hooks["arrays"] = self._table.ctypes.data
        self._hooks["methods"] = sum(1 << METHODS.index(method) for method in rules.defined)

    def prepare(self) -> None:
        if not self._hooks["address"]:
            self._hooks["address"] = self._compiled_address()

    def _compiled_address(self) -> int:
        rules = self._rules
        dtypes = {name: array.dtype for name, array in self._arrays.items()}
        try:
            callback = copier.compiled(
                method_calls.enter,
                method_calls.perform,
                _SIGNATURE,
                rules.provenance.key.joined(rules.source, list(dtypes.values())),
                rules.code.sites,
                methods=rules.methods,
                arrays_at=handles.opener(tuple(dtypes.items())),
            )
        except Exception as error:
            raise rules.code.not_compiled(error, rules.first_method) from None
        return callback.address

    def interpret(self, compared: bool = False) -> None:
        """From now on, run the methods in Python. Each call may be `compared` with machine code."""
        code = self._rules.code
        names = {**vars(method_calls), "LINKED": SimpleNamespace(methods=code.in_python)}
        perform = FunctionType(method_calls.perform.__code__, names)
        arrays = SimpleNamespace(**self._arrays, views={})
        compiled = _FUNCTION(self._compiled_address()) if compared else None

        def in_python(method: int, first: int) -> None:
            try:
                with np.errstate(divide="raise", invalid="raise", over="ignore"):
                    perform(method, first, arrays)
            except Exception as error:
                raise code.raised(error, METHODS[method]) from None

        def enter(method: int, first: int, table: int) -> int:
            try:
                call = functools.partial(in_python, method, first)
                if compiled is None:
                    call()
                else:
                    compiled_call = functools.partial(compiled, method, first, table)
                    comparison.compare(code, METHODS[method], self._arrays, call, compiled_call)
            except BaseException as error:  # It cannot pass through the kernel, even from Ctrl-C.
                self._error = error
                return 1
            return 0

        self._python_entry = _FUNCTION(enter)
        self._hooks["address"] = address_of(self._python_entry)

    def explain(self, repeat_in_python: Callable[[], None]) -> NoReturn:
        """Raise the error behind a failure. To find it, Python may take the step again."""
        if self._error:
            raise self._error
        status = int(self._hooks["failed"])
        self._rules.code.explain(status, self._rules.first_method, repeat_in_python)
