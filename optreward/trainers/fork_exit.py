"""Ending a fork as a script ends, but for taking its libraries apart.

That would copy all their memory first, which with PyTorch takes a third of a second.
"""

import atexit
import ctypes
import gc
import io
import os
import sys
import threading
from contextlib import suppress
from typing import Any

from optreward.usercode.modules import is_library

_LAYERS = (io.RawIOBase, io.BufferedWriter, io.BufferedRandom, io.BufferedIOBase, io.IOBase)
"""The kinds of file object, from the disk upwards."""


class Ending:
    """Make it just before forking."""

    def __init__(self) -> None:
        gc.collect()
        self._inherited = _with_finalizers()
        self._libc = ctypes.PyDLL(None)
        gc.freeze()  # A fork's collections then pass over all that it inherits.

    def end(self) -> None:
        """The first two calls are Python's own first steps, which `multiprocessing` borrows too."""
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        gc.collect()
        for item in sorted([*self._inherited, *_with_finalizers()], key=_depth):
            with suppress(Exception):
                item.__del__()
        if "torch" in sys.modules:  # Its destructors in C++ alone would take a tenth of a second.
            self._libc.fflush(None)
            os._exit(0)
        self._libc.exit(0)


def _with_finalizers() -> list[Any]:
    """Files, and the objects of the user's classes and of Python's that have `__del__`."""
    objects = gc.get_objects()
    classes = {id(kind): kind for kind in map(type, objects)}
    chosen = {key for key, kind in classes.items() if _is_finalized(kind)}
    return [item for item in objects if id(type(item)) in chosen]


def _is_finalized(kind: type) -> bool:
    if not any("__del__" in vars(base) for base in kind.__mro__):
        return False
    module = str(kind.__module__)
    return (
        issubclass(kind, io.IOBase)
        or module.partition(".")[0] in sys.stdlib_module_names
        or not is_library(sys.modules.get(module))
    )


def _depth(item: Any) -> int:
    """What may still write to another file comes before that one."""
    for height, layer in enumerate(_LAYERS):
        if isinstance(item, layer):
            return -height
    return -len(_LAYERS)
