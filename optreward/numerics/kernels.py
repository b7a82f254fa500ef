"""Compiling kernels, and keeping the result between processes.

Numba's own cache misses a change in a callee in another file, and its writers race when one
index serves several signatures or processors. So each compiled kernel gets a folder of its own,
named by a hash of all that the machine code depends on: see `call_graph.py`.
"""

import hashlib
import logging
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import numba
import numpy as np
from numba.core.caching import IndexDataCacheFile
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numpy.typing import DTypeLike, NDArray

from optreward.core.cache import cache_root
from optreward.core.hashes import source_hash
from optreward.numerics import call_graph
from optreward.numerics.linked_library import recurses
from optreward.numerics.pipelines import (
    CompactPipeline,
    StepPipeline,
    for_any_constant,
)

CACHE_LINE = 64  # bytes
LOCK_PATIENCE = 180  # seconds. On a disk without flock, a killed process leaves its lock for good.

# Kernels never allocate, so they need no reference counting, which would stay in the hot loop.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_HOW_COMPILED = [
    source_hash(Path(__file__).with_name(name).read_bytes())
    for name in ("kernels.py", "pipelines.py", "linked_library.py")
]
_COMPILING = threading.Lock()


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a step of a kernel: compiled, and always inlined into its caller."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": StepPipeline}
    return for_any_constant(numba.njit(**options, **_OPTIONS)(function))


def shared(function: Callable[..., Any]) -> Any:
    """Mark a step that Python may call too."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)


def compact(function: Callable[..., Any]) -> Any:
    """Mark an inlined step whose loops are not to be unrolled, so that it compiles sooner."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": CompactPipeline}
    return for_any_constant(numba.njit(**options, **_OPTIONS)(function))


def called(function: Callable[..., Any]) -> Any:
    """The same for a long step, which is never inlined."""
    options = {"forceinline": False, "no_cpython_wrapper": True, "pipeline_class": CompactPipeline}
    return numba.njit(**options, **_OPTIONS)(function)


def aligned_zeros(length: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that vector loads do not straddle two."""
    size = length * np.dtype(dtype).itemsize
    block = np.zeros(size + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + size].view(dtype)


class Kernel:
    """A function that compiles on its first call and runs without the GIL."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._compiled: dict[tuple[Any, ...], Any] = {}
        self._code: dict[Any, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self.typed_for(*arguments)(*arguments)

    def typed_for(self, *arguments: Any) -> Callable[..., Any]:
        """The machine code for arguments of these types. It does not check that it gets them."""
        layout = layout_of(arguments)
        if layout not in self._code:
            signature = tuple(map(numba.typeof, arguments))
            with _COMPILING:
                if signature not in self._compiled:
                    self._compiled[signature] = self._compile(signature)
            self._code[layout] = self._compiled[signature].get_overload(signature)
        return self._code[layout]

    def _compile(self, signature: tuple[Any, ...]) -> Any:
        jit = numba.njit(nogil=True, **_OPTIONS)
        return _cached(
            lambda: jit(self.function), signature, call_graph.digest(self.function, signature)
        )


def layout_of(value: Any) -> Any:
    """All that Numba's type of a value depends on. Finding the type itself takes milliseconds."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    if isinstance(value, np.void):
        return value.dtype
    if isinstance(value, tuple):
        return type(value), *map(layout_of, value)
    if value is None or isinstance(value, int | float | np.number | np.bool_):
        return type(value)
    return numba.typeof(value)


class Callback:
    """Machine code that kernels call by its `address`, so that each is compiled without the other.

    Its cache follows what it calls, as a kernel's does. Code that users wrote has a `version` that
    names its cache instead, or None if no name could be sure, and then it has no cache.
    """

    def __init__(
        self, function: Callable[..., Any], signature: Any, version: str | None = ""
    ) -> None:
        self.function, self.signature, self.version = function, signature, version
        self._compiled: Any = None

    @property
    def address(self) -> int:
        with _COMPILING:
            if self._compiled is None:
                self._compiled = self._compile()
        (result,) = self._compiled.overloads.values()
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))

    def _compile(self) -> Any:
        jit = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=False)
        if self.version is None:
            dispatcher = jit(self.function)
            dispatcher.compile(self.signature)
            return dispatcher
        version = self.version or call_graph.digest(self.function, tuple(self.signature.args))
        return _cached(lambda: jit(self.function), self.signature, version)


def _cached(dispatcher: Callable[[], Any], signature: Any, version: str) -> Any:
    """A new dispatcher, compiled for the signature or loaded from the folder of this version."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    facts: tuple[Any, ...] = version, _HOW_COMPILED, processor
    facts += numba.__version__, np.__version__, sys.version
    facts += numba.config.BOUNDSCHECK, numba.config.OPT  # Environment variables set these.
    folder = Path(cache_root(), hashlib.sha256(repr(facts).encode()).hexdigest()[:20])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        compiled = _cached_in(folder, dispatcher())
        # A node's other workers wait, then load what the first one compiled.
        with filelock.FileLock(folder / "lock", timeout=LOCK_PATIENCE):
            try:
                compiled.compile(signature)
            except NumbaError:
                raise
            except Exception:  # A damaged cache fails in as many ways as unpickling can.
                compiled.recompile()  # It empties the cache's index, and removes no file.
                compiled.compile(signature)
    except NumbaError:
        raise
    except Exception as error:
        compiled = dispatcher()
        compiled.compile(signature)
        logging.getLogger(__name__).warning(
            "The kernel was compiled afresh, as its cache is unusable (%s). "
            "OPTREWARD_CACHE names the folder for it.",
            error,
        )
    return compiled


def _cached_in(folder: Path, dispatcher: Any) -> Any:
    before = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = before
    # Numba's own index would be void once the kernel's file had moved or had another line added.
    dispatcher._cache._cache_file = IndexDataCacheFile(str(folder), "kernel", source_stamp=None)
    save = dispatcher._cache.save_overload

    def save_what_can_be_loaded(signature: Any, compiled: Any) -> None:
        if not recurses(compiled.library):
            save(signature, compiled)

    dispatcher._cache.save_overload = save_what_can_be_loaded
    return dispatcher
