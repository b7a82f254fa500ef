"""Files that are either whole or absent."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from optreward.core.errors import InputError, RunError

PENDING = ".pending"  # the suffix of a file that is being written
HASH = "[0-9a-f]" * 20
"""The pattern of what `hashed` gives. Only files named with it are ever replaced or removed."""


def write_whole(path: Path, content: str | bytes, synced: bool = True) -> None:
    with whole(path, synced) as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)


@contextmanager
def whole(path: Path, synced: bool = True) -> Iterator[BinaryIO]:
    """A file that gets its name only once it has all been written, and if `synced`, is on disk."""
    pending = path.with_name(f".{path.name}{PENDING}")
    try:
        pending.unlink(missing_ok=True)  # In another's folder it may be a link to any file.
        with pending.open("wb") as file:
            yield file
            if synced:
                file.flush()
                os.fsync(file.fileno())
        pending.replace(path)
    finally:
        pending.unlink(missing_ok=True)


def hashed(content: bytes) -> str:
    """The end of a part's name, by which `is_whole` checks it. SHA-256 can outlast decoding."""
    return xxhash.xxh3_128_hexdigest(content)[:20]


def is_whole(path: Path) -> bool:
    """Whether a part is as it was written. If not, it is named in a warning and set aside."""
    if path.stem.endswith(hashed(path.read_bytes())):
        return True
    logging.getLogger(__name__).warning("%s is damaged. What it held will be recomputed.", path)
    path.replace(path.with_suffix(".damaged"))
    return False


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False, default=np.generic.item) + "\n"


def as_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.", resumes=True) from error


def refuse_to_replace(paths: Iterable[Path], force: bool) -> None:
    """Check that files can be written at a place that the user named, and replace nothing."""
    for path in paths:
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise InputError(f"{blocker} is a file, not a folder. Choose another --out.")
        if path.is_dir():
            raise InputError(f"{path} is a folder, not a file. Choose another --out.")
        if path.exists() and not force:
            raise InputError(f"{path} exists. Choose another --out, or replace it with --force.")
