"""The files that a run's spec names, kept so that the project can move, or the run alone."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.core.settings import listed
from optreward.interop.imported_domain import PREFIX
from optreward.runs.records import read_record

KEYS = (
    "name",
    "tasks",
    "terms",
    "machines",
    "founders_from",
    "start",
    "counts",
    "history",
    "function",
    "folder",
    "rules",
)
"""The keys that may name files, besides a domain's own `paths`."""


def _parts(name: str) -> tuple[str, Path, str]:
    """What stands before the path in a name such as `my_file.py:Name`, the path, and the rest."""
    before = PREFIX if name.startswith(PREFIX) else ""
    file, colon, member = name.removeprefix(PREFIX).rpartition(":")
    if before or file.endswith(".py"):
        return before, Path(file), colon + member
    return "", Path(name), ""


def _names(spec: Mapping[str, Any], keys: tuple[str, ...]) -> Iterator[str]:
    for section in ("domain", "reward", "fitness", "trainer", "search"):
        for key in keys:
            names = listed(spec.get(section, {}).get(key))
            yield from (name for name in names if isinstance(name, str))


def relative(spec: Mapping[str, Any], paths: Any, home: Path, run: Path) -> dict[str, str]:
    """The names, from the run's folder, of a resolved spec's files in the same project.

    A project is the working folder, or the smallest that holds both the spec and the file.
    """
    found = {}
    run = run.resolve()
    for name in _names(spec, (*KEYS, *paths)):
        before, path, after = _parts(name)
        with suppress(ValueError):  # They may be on different drives.
            if path.is_absolute():
                roots = Path.cwd(), Path(os.path.commonpath([path.parent, home.resolve()]))
                shared = Path(os.path.commonpath([path, run]))
                if any(shared.is_relative_to(root) and root.parent != root for root in roots):
                    found[name] = f"{before}{Path(os.path.relpath(path, run)).as_posix()}{after}"
    return found


def renamed(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        return {key: renamed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [renamed(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value


def refound(spec: Any, run: Path) -> Any:
    """A run's spec with each file where it is now: moved with the run, or else where it was."""
    names = {}
    with suppress(InputError):
        for absolute, near in read_record(run).get("relative", {}).items():
            before, path, after = _parts(near)
            moved = (run / path).resolve()
            there = moved.exists() or (before and moved.with_suffix(".py").exists())
            names[absolute] = f"{before}{moved}{after}" if there else absolute
            names[near] = names[absolute]
    return renamed(spec, names)
