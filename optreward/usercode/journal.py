"""What a worker process and its descendants used, from the notes of `startup/sitecustomize.py`."""

import json
import os
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

STARTUP = Path(__file__).with_name("startup")


class FileState(NamedTuple):
    size: int
    changed: int
    """The time of its last change, in nanoseconds."""


def state_of(path: Path) -> FileState | None:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return FileState(found.st_size, found.st_mtime_ns)


@dataclass
class Usage:
    """What one unit of work was seen to do with files."""

    host: str = field(default_factory=socket.gethostname)
    read: dict[Path, FileState] = field(default_factory=dict)
    """Each file, as it was when it was read."""
    handed: dict[Path, FileState] = field(default_factory=dict)
    """The files that went to code whose use of them cannot be seen, and came back unchanged."""
    altered: set[Path] = field(default_factory=set)
    """The files that came back changed from such code."""
    written: set[Path] = field(default_factory=set)
    listed: set[Path] = field(default_factory=set)
    sought: set[Path] = field(default_factory=set)
    """The paths of which it asked whether they exist, or which it failed to open."""
    packages: dict[str, Path] = field(default_factory=dict)
    """By the name under which each was imported, the folder in which it is installed."""
    unseen: bool = False
    """Whether the user's code started a program that takes no notes."""


class Journal:
    """The file of notes in a worker's scratch folder. It stays readable once that is removed."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._path = scratch / "journal"
        self._file = self._path.open("w+b")

    def environment(self, usual: Mapping[str, str]) -> dict[str, str]:
        """The variables under which a Python process takes notes."""
        folders = [str(STARTUP)]
        if usual.get("PYTHONPATH"):
            folders.append(usual["PYTHONPATH"])
        return {
            "OPTREWARD_JOURNAL": str(self._path),
            "OPTREWARD_STARTUP": str(STARTUP),
            "PYTHONPATH": os.pathsep.join(folders),
        }

    def taken(self, private: Collection[Path] = ()) -> Usage:
        """The notes since the last call, but for those on files in some `private` folders."""
        usage = Usage()
        folders = [self._scratch, *private]
        folders += [folder.resolve() for folder in folders]
        for line in dict.fromkeys(self._whole_lines()):
            kind, name, state = json.loads(line)
            if not any(map(Path(name).is_relative_to, folders)):
                _add(usage, kind, Path(name), FileState(*state) if state else None)
        return usage

    def _whole_lines(self) -> list[bytes]:
        """A child that lives on may be in the middle of one."""
        *lines, unfinished = self._file.read().split(b"\n")
        self._file.seek(-len(unfinished), os.SEEK_CUR)
        return lines

    def close(self) -> None:
        self._file.close()


def _add(usage: Usage, kind: str, path: Path, state: FileState | None) -> None:
    if kind == "package":
        usage.packages[path.name] = path.parent
    elif kind == "unseen":
        usage.unseen = True
    elif kind == "written":
        usage.written.add(path)
    elif kind == "listed":
        usage.listed.add(path)
    elif kind == "sought" or state is None:
        usage.sought.add(path)
    elif kind == "read":
        usage.read.setdefault(path, state)
    elif state_of(path) == state:
        usage.handed[path] = state
    else:
        usage.altered.add(path)
