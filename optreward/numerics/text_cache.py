"""Keeping code that is text, such as PTX, between processes."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import filelock
import llvmlite
import numba
import numpy as np

from optreward.core.cache import cache_root
from optreward.core.hashes import short_hash
from optreward.numerics.kernels import LOCK_PATIENCE


def kept(version: str, make: Callable[[], str]) -> str:
    """A text that is slow to make, from the cache if it can be. `version` names all that it needs.

    The file ends with the hash of the text, so a damaged or half-written one is made again.
    """
    tools = numba.__version__, llvmlite.__version__, np.__version__, sys.version
    folder = Path(cache_root(), hashlib.sha256(repr((version, tools)).encode()).hexdigest()[:20])
    path = folder / "code.txt"
    text = None
    with suppress(OSError, filelock.Timeout):
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / "lock", timeout=LOCK_PATIENCE):
            stored, _, check = (path.read_bytes() if path.exists() else b"").rpartition(b"\n")
            if check == short_hash(stored).encode():
                return stored.decode()
            text = make()
            path.write_bytes(f"{text}\n{short_hash(text.encode())}".encode())
    return make() if text is None else text
