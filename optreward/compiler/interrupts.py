"""Letting Ctrl-C stop a loop in compiled code, and Python's limit stop a recursion.

Python runs signal handlers only between its own instructions. So a thread keeps a clock in memory,
which every loop of a user's reads once a round. A function that has run for a whole tick calls
Python, which runs the handlers. Ordinary steps are far shorter, and never do.
"""

import ctypes
import functools
import os
import sys
import threading
import time
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils

TICK = 0.1  # seconds
MAX_DEPTH = 5000  # calls, for which any thread's stack has room

_NOW, _DEADLINE, _CHECK, _KEEP, _DEPTH_KEY, _DEPTH_LIMIT = range(6)
_WORDS = np.zeros(6, np.int64)
_SYMBOL = "optreward_interrupts"
_WORD = ir.IntType(64)


class _OfThread(threading.local):
    pending: BaseException | None = None
    stopped: threading.Event | None = None


_thread = _OfThread()


def stop_with(event: threading.Event) -> None:
    """Signals reach only the main thread. Loops in the calling thread end once `event` is set."""
    _thread.stopped = event


def raise_pending() -> None:
    """Raise what interrupted compiled code in this thread, if anything did."""
    error = _thread.pending
    _thread.pending = None
    if error is not None:
        raise error


def check() -> None:
    """Raise if this thread is to stop."""
    if _thread.pending is not None:
        raise _thread.pending
    if _thread.stopped is not None and _thread.stopped.is_set():
        raise KeyboardInterrupt


def _keep(error: BaseException) -> None:
    _thread.pending = error
    _WORDS[_DEADLINE] = 0  # A kernel may first step its other copies, which are not to wait too.


def _tick() -> None:
    _WORDS[_DEADLINE] = _WORDS[_NOW] + 3
    _WORDS[_NOW] += 1
    _WORDS[_DEPTH_LIMIT] = min(sys.getrecursionlimit(), MAX_DEPTH)


def _keep_time() -> None:
    while True:
        time.sleep(TICK)
        _tick()


def _start_clock() -> None:
    _tick()
    threading.Thread(target=_keep_time, name="optreward-clock", daemon=True).start()


@functools.cache
def prepare() -> None:
    """Call this before a user's machine code is made or loaded."""
    key = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))()
    ctypes.pythonapi.PyThread_tss_create(ctypes.c_void_p(key))
    _WORDS[[_CHECK, _KEEP, _DEPTH_KEY]] = id(check), id(_keep), key
    binding.add_symbol(_SYMBOL, _WORDS.ctypes.data)
    _start_clock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_start_clock)


def _read(builder: Any, word: int) -> Any:
    words = builder.module.globals.get(_SYMBOL)
    if words is None:
        words = ir.GlobalVariable(builder.module, ir.ArrayType(_WORD, len(_WORDS)), _SYMBOL)
    return builder.load_atomic(cgutils.gep_inbounds(builder, words, 0, word), "monotonic", 8)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def deadline(builder: Any) -> Any:
    """The time at which a function that starts now is to call Python."""
    return _read(builder, _DEADLINE)


def is_past(builder: Any, time: Any) -> Any:
    return builder.icmp_signed(">=", _read(builder, _NOW), time)


def is_interrupted(context: Any, builder: Any) -> Any:
    """Call Python, and keep any exception that it raises for `raise_pending`."""
    name = f"{_SYMBOL}_ask"
    if name not in builder.module.globals:
        function = ir.Function(builder.module, ir.FunctionType(ir.IntType(1), []), name)
        function.linkage = "internal"
        function.attributes.add("noinline")
        function.attributes.add("cold")
        _ask_python(context, ir.IRBuilder(function.append_basic_block()))
    return builder.call(builder.module.globals[name], [])


def _ask_python(context: Any, builder: Any) -> None:
    python = context.get_python_api(builder)
    asked, keep = (builder.inttoptr(_read(builder, word), python.pyobj) for word in (_CHECK, _KEEP))
    lock = python.gil_ensure()
    answer = python.call_function_objargs(asked, [])
    raised = cgutils.is_null(builder, answer)
    with builder.if_then(raised):
        slots = [cgutils.alloca_once(builder, python.pyobj) for _ in range(3)]
        python.err_fetch(*slots)
        _call(builder, "PyErr_NormalizeException", ir.VoidType(), *slots)
        python.decref(python.call_function_objargs(keep, [builder.load(slots[1])]))
        python.err_clear()
        for slot in slots:
            python.decref(builder.load(slot))
    python.decref(answer)
    python.gil_release(lock)
    builder.ret(raised)


def depth(builder: Any) -> Any:
    """The number of recursive calls that are under way in this thread."""
    return _call(builder, "PyThread_tss_get", _WORD, _read(builder, _DEPTH_KEY))


def set_depth(builder: Any, calls: Any) -> None:
    _call(builder, "PyThread_tss_set", ir.IntType(32), _read(builder, _DEPTH_KEY), calls)


def depth_limit(builder: Any) -> Any:
    return _read(builder, _DEPTH_LIMIT)
