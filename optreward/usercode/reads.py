"""The files that users' code reads in one of this process's threads.

They are seen by the same audit hook that takes a worker's notes.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from optreward.usercode.startup import sitecustomize


class _Watch(threading.local):
    files: set[Path] | None = None


_watch = _Watch()


@contextmanager
def noting_reads(files: set[Path]) -> Iterator[None]:
    """Meanwhile add to `files` those that this thread reads, but for the files of libraries."""
    _listen()
    before = _watch.files
    _watch.files = files
    try:
        yield
    finally:
        _watch.files = before


@functools.cache
def _listen() -> None:
    """Only once, since an audit hook cannot be taken away again."""
    sitecustomize.listen(_note, is_wanted=lambda: _watch.files is not None)


def _note(kind: str, path: str, state: str = "null") -> None:
    if kind == "read" and _watch.files is not None:
        _watch.files.add(Path(path))
