"""Whether a fork of a process that has loaded a trainer is as good as loading it afresh.

A fork copies memory. It has none of its parent's threads and children, and it shares open files,
shared memory and temporary files with the forks that come after it.
"""

import gc
import os
import random
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from optreward.usercode.modules import is_library

PROCESS = Path("/proc/self")

DISPENSABLE_THREADS = {"jemalloc_bg_thd"}
"""Arrow's allocator starts one when pandas is imported, and does without it after a fork."""
STATELESS_FILES = {"/dev/null", "/dev/random", "/dev/urandom"}
DRAWN_SEED = 2**96  # NumPy draws 128 bits for a generator that is given no seed.


class Origin:
    """A process as it was before it loaded the trainer."""

    def __init__(self) -> None:
        self._possible = sys.platform == "linux" and PROCESS.is_dir()
        self._temporary: list[str] = []
        self._made: set[Path] = set()
        self._loading = True
        if self._possible:
            self._files = _open_files()
            sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._loading:
            return
        if event in ("tempfile.mkdtemp", "tempfile.mkstemp"):
            self._temporary.append(arguments[0])
        elif event == "os.mkdir" or (event == "open" and arguments[2] & os.O_CREAT):
            name = arguments[0]
            if not isinstance(name, int):
                self._made.add(Path(os.fsdecode(name)).absolute())

    def made_by_loading(self) -> list[Path]:
        """Files and folders. Once a lifetime has removed one, the trainer must be loaded again."""
        self._loading = False
        return list(filter(os.path.exists, self._made))

    def can_fork(self, function: Any = None) -> bool:
        """With the trainer's `function`, its variables are looked at too."""
        return self._possible and not (
            psutil.Process().children()
            or not all(map(_is_shareable, _open_files().items() - self._files.items()))
            or _has_shared_memory()
            or any(map(os.path.exists, self._temporary))
            or _has_threads()
            or _holds_unseeded_generator(function)
        )


def _open_files() -> dict[int, str]:
    found = {}
    for link in (PROCESS / "fd").iterdir():
        with suppress(FileNotFoundError):  # The one through which they were listed.
            found[int(link.name)] = str(link.readlink())
    return found


def _is_shareable(opened: tuple[int, str]) -> bool:
    """A file that is only appended to, such as a log, has no position that forks would share."""
    import fcntl

    descriptor, name = opened
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    return name in STATELESS_FILES or bool(flags & os.O_APPEND and flags & os.O_WRONLY)


def _has_shared_memory() -> bool:
    mappings = (PROCESS / "maps").read_bytes().splitlines()
    return any(line.split()[1] in (b"rw-s", b"rwxs") for line in mappings)


def _has_threads() -> bool:
    """Some libraries, such as OpenBLAS, end their threads before a fork. So one is tried first."""
    if len(_threads()) > 1:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
            if child == 0:
                os._exit(0)
        os.waitpid(child, 0)
    return len(_threads()) > 1


def _threads() -> list[str]:
    names = []
    for thread in (PROCESS / "task").iterdir():
        with suppress(OSError):
            names.append((thread / "comm").read_text(errors="replace").strip())
    return [name for name in names if name not in DISPENSABLE_THREADS]


def _holds_unseeded_generator(function: Any) -> bool:
    """In the user's own variables. Every fork would draw the same numbers from it."""
    modules = {id(getattr(each, "__dict__", each)): each for each in list(sys.modules.values())}
    # The global generators are seeded for each lifetime.
    numpys = np.random.get_bit_generator()  # type: ignore[attr-defined]
    seen = {id(numpys), *map(id, gc.get_referents(random.seed))}
    waiting = [function]
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if is_library(modules.get(id(item))):  # The item is that library's variables.
            continue
        if type(item) is random.Random:  # It does not say whether it was seeded.
            return True
        if issubclass(type(item), np.random.BitGenerator):
            entropy = getattr(item.seed_seq, "entropy", 0)
            if isinstance(entropy, int) and entropy > DRAWN_SEED:
                return True
        waiting += filter(gc.is_tracked, gc.get_referents(item))
    return False
