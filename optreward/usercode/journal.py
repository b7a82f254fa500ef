"""What a worker process and its descendants used, from the notes of `startup/sitecustomize.py`."""

import json
import os
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

State = tuple[int, int]
"""A file's size, and the time of its last change in nanoseconds."""

STARTUP = Path(__file__).with_name("startup")


def state_of(path: Path) -> State | None:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns


@dataclass
class Usage:
    """What one unit of work was seen to do with files."""

    host: str = field(default_factory=socket.gethostname)
    read: dict[Path, State] = field(default_factory=dict)
    """Each file, as it was when it was read."""
    handed: dict[Path, State] = field(default_factory=dict)
    """Those that went to code whose reads and writes cannot be seen, and came back unchanged."""
    altered: set[Path] = field(default_factory=set)
    """Those that came back changed."""
    written: set[Path] = field(default_factory=set)
    listed: set[Path] = field(default_factory=set)
    sought: set[Path] = field(default_factory=set)
    """Those of which it asked whether they exist, or which it failed to open."""
    packages: dict[str, Path] = field(default_factory=dict)
    """By the name under which each was imported, the folder in which it is installed."""
    unseen: bool = False
    """Whether the user's code started a program that takes no notes."""


class Journal:
    """It lies in a worker's scratch folder, and stays readable when that has been removed."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._path = scratch / "journal"
        self._file = self._path.open("w+b")

    def environment(self, usual: Mapping[str, str]) -> dict[str, str]:
        """The variables under which a Python process takes notes."""
        folders = [str(STARTUP), *filter(None, [usual.get("PYTHONPATH")])]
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
                _add(usage, kind, Path(name), state and (state[0], state[1]))
        return usage

    def _whole_lines(self) -> list[bytes]:
        """A child that lives on may be in the middle of one."""
        *lines, unfinished = self._file.read().split(b"\n")
        self._file.seek(-len(unfinished), os.SEEK_CUR)
        return lines

    def close(self) -> None:
        self._file.close()


def _add(usage: Usage, kind: str, path: Path, state: State | None) -> None:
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
