"""Short hashes of bytes and files. Those of source code ignore its line ends."""

import functools
import hashlib
from pathlib import Path


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def source_hash(source: bytes) -> str:
    return short_hash(source.replace(b"\r\n", b"\n"))


def file_hash(path: Path) -> str:
    if path.suffix == ".py":
        return source_hash(path.read_bytes())
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@functools.cache
def source_digest(*folders: Path) -> str:
    """A hash of the Python source in and below these folders, whatever its line ends."""
    digest = hashlib.sha256()
    for folder in folders:
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]
