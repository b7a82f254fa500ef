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
from types import SimpleNamespace
from typing import Any

import filelock
import numba
import numpy as np
from numba.core import lowering
from numba.core.caching import IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numba.core.typed_passes import NativeLowering
from numpy.typing import DTypeLike, NDArray

from optreward.core.cache import cache_root
from optreward.core.hashes import short_hash
from optreward.numerics import call_graph

CACHE_LINE = 64  # bytes
LOCK_PATIENCE = 180  # seconds. On a disk without flock, a killed process leaves its lock for good.

# Kernels never allocate, so they need no reference counting, which would stay in the hot loop.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_THIS_FILE = short_hash(Path(__file__).read_text(encoding="utf-8").encode())
_COMPILING = threading.Lock()


class _StepLibrary(JITCodeLibrary):  # type: ignore[misc]
    """The code of an inlined step, which is optimised and assembled only as part of a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        """Numba would give the machine code its Python environment through this."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class _Step(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), name)
        return super().define_pipelines()


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a step of a kernel: compiled, and always inlined into its caller."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, pipeline_class=_Step, **_OPTIONS)(
        function
    )


def shared(function: Callable[..., Any]) -> Any:
    """Mark a step that Python may call too."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)


class _CompactLowering(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        attributes = self.function.attributes
        attributes.add("optsize")
        if "alwaysinline" not in attributes:
            attributes.add("noinline")


@register_pass(mutates_CFG=True, analysis_only=False)
class _CompactPass(NativeLowering):  # type: ignore[misc]
    _name = "compact_lowering"
    lowering_class = _CompactLowering


class _Compact(CompilerBase):  # type: ignore[misc]
    """Numba optimises a function again for each level of its callers, and unrolls its loops anew.

    Under this pipeline loops stay as they are written, which suits those that use vectors.
    """

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            (_CompactPass if stage is NativeLowering else stage, name)
            for stage, name in passes.passes
        ]
        passes.finalize()
        return [passes]


def compact(function: Callable[..., Any]) -> Any:
    """Mark an inlined step whose loops are not to be unrolled, so that it compiles sooner."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _Compact}
    return numba.njit(**options, **_OPTIONS)(function)


def called(function: Callable[..., Any]) -> Any:
    """The same for a long step, which is never inlined."""
    options = {"forceinline": False, "no_cpython_wrapper": True, "pipeline_class": _Compact}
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
        layout = _layout(arguments)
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


def _layout(value: Any) -> Any:
    """All that Numba's type of a value depends on. Finding the type itself takes milliseconds."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    if isinstance(value, np.void):
        return value.dtype
    if isinstance(value, tuple):
        return type(value), *map(_layout, value)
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
    facts: tuple[Any, ...] = version, _THIS_FILE, processor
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
    return dispatcher
