"""The code that a spec names, where it lies, and a hash by which it is known in another place."""

import hashlib
import importlib.machinery
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from optreward.interop import imported_domain
from optreward.interop.imported_domain import PREFIX
from optreward.usercode import loader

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
    if isinstance(trainer := spec.get("trainer"), Mapping) and trainer:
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
    if isinstance(value, Mapping | list):
        return any(map(_names_code, value.values() if isinstance(value, Mapping) else value))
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


def place_of(key: str, value: Any) -> tuple[Path, str] | None:
    """The folder in which some code lies, and the rest of its name. None if it names no path."""
    if not isinstance(value, str):
        return None
    if key == FOLDER:
        return Path(value), ""
    path = Path(value.removeprefix(PREFIX))
    member = ""
    if not value.endswith(".py"):
        file, _, member = value.removeprefix(PREFIX).rpartition(":")
        path = Path(file)
    return (path.parent, f"{path.name}:{member}") if path.is_absolute() else None


def folder_hash(folder: Path, every_file: bool) -> str | None:
    """Of all that Python could import from a folder, or of `every_file`, as a command may run any.

    None if that is too much, or cannot be read.
    """
    digest = hashlib.sha256()
    size = 0
    try:
        for count, path in enumerate(_entries(folder, every_file)):
            if count > MAX_ENTRIES:
                return None
            if (every_file or path.name.endswith(_MODULES)) and path.is_file():
                size += path.stat().st_size
                if size > MAX_BYTES:
                    return None
                digest.update(os.fsencode(path.relative_to(folder)) + b"\0")
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    except (OSError, ValueError):
        return None
    return digest.hexdigest()


def _entries(folder: Path, every_file: bool) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif (every_file or path.name.isidentifier()) and not _is_apart(path):
            yield path
            yield from _entries(path, every_file)


def _is_apart(folder: Path) -> bool:
    """Whether it is a run, a virtual environment or Git's, and cannot stand in for a package."""
    marked = any((folder / name).is_file() for name in ("run.json", "pyvenv.cfg"))
    return (marked or folder.name == ".git") and not any(folder.glob("__init__.*"))
