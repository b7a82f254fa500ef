"""The code that a spec names, where it lies, and a hash by which it is known in another place."""

import hashlib
import importlib.machinery
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from optreward.interop import imported_domain
from optreward.interop.imported_domain import PREFIX
from optreward.usercode import loader
from optreward.usercode.folders import is_run, walk

COMMAND = "trainer.command"
FUNCTION = "trainer.function"
FOLDER = "trainer.folder"
MAX_ENTRIES = 5000  # files and folders that are looked at for a hash
MAX_BYTES = 50_000_000  # that are read for one

_ONLY_READ = "trainer.files", "trainer.ignore"
_PAPERS = Path(__file__).resolve().parents[1] / "papers"
_MODULES = tuple(importlib.machinery.all_suffixes())


def code_in(spec: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted key, each value that names code other than ours.

    Code is told by the form of its name, so a new key that takes such a name needs no line here.
    A trainer's folder counts too, since it decides what a command or an import finds.
    """
    trainer = spec.get("trainer")
    if isinstance(trainer, Mapping) and trainer:
        spec = {**spec, "trainer": {"folder": ".", **trainer}}
    return {
        key: value
        for key, value in _leaves(spec)
        if key in (COMMAND, FOLDER) or (key not in _ONLY_READ and _names_code(value))
    }


def _leaves(table: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{above}{key}.")
        elif value is not None:
            yield f"{above}{key}", value


def _names_code(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_names_code, value.values()))
    if isinstance(value, list):
        return any(map(_names_code, value))
    if not isinstance(value, str):
        return False
    if value.startswith(PREFIX) and ":" in value.removeprefix(PREFIX):
        return True
    if file := loader.source_file(value):
        return not (file.is_relative_to(_PAPERS) and ".." not in file.parts)
    return value.endswith(".py")


def located(key: str, value: Any, home: Path) -> Any:
    """As the kinds will find it, with links followed."""
    if not isinstance(value, str):
        return value
    try:
        if value.startswith(PREFIX):
            return imported_domain.located(value, home)
        if key == FOLDER or value.endswith(".py"):
            return str((home / Path(value).expanduser()).resolve())
        return loader.located(value, home)
    except (OSError, RuntimeError, ValueError):  # It is no path, and the kinds will say so.
        return value


class CodePlace(NamedTuple):
    folder: Path
    name: str
    """What follows the folder, such as `train.py:train`."""


def place_of(key: str, value: Any) -> CodePlace | None:
    """Where some code lies. None if it names no path."""
    if not isinstance(value, str):
        return None
    if key == FOLDER:
        return CodePlace(Path(value), "")
    path = Path(value.removeprefix(PREFIX))
    member = ""
    if not value.endswith(".py"):
        file, _, member = value.removeprefix(PREFIX).rpartition(":")
        path = Path(file)
    return CodePlace(path.parent, f"{path.name}:{member}") if path.is_absolute() else None


def folder_hash(folder: Path, every_file: bool) -> str | None:
    """A hash of what Python could import from a folder, or of `every_file` for a command.

    None if that is too much, or cannot be read.
    """

    def enters(inner: Path) -> bool:
        return (every_file or inner.name.isidentifier()) and not _is_apart(inner)

    digest = hashlib.sha256()
    entries = 0
    size = 0
    try:
        for _, files in walk(folder, enters, must_list=True):
            entries += 1 + len(files)
            if entries > MAX_ENTRIES:
                return None
            for path in files:
                if not (every_file or path.name.endswith(_MODULES)):
                    continue
                size += path.stat().st_size
                if size > MAX_BYTES:
                    return None
                digest.update(os.fsencode(path.relative_to(folder)) + b"\0")
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    except (OSError, ValueError):
        return None
    return digest.hexdigest()


def _is_apart(folder: Path) -> bool:
    """Whether it is a run, a virtual environment or Git's, and cannot stand in for a package."""
    is_marked = is_run(folder) or (folder / "pyvenv.cfg").is_file() or folder.name == ".git"
    return is_marked and not any(folder.glob("__init__.*"))
