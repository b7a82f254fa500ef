"""What a run's stored results depend on."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from optreward.core.hashes import file_hash
from optreward.usercode import fingerprints, packages, projects, release_0_2
from optreward.usercode.folders import Scope
from optreward.usercode.journal import state_of

FILE = "dependencies.json"
PULSE = ".pulse"
"""While an attempt goes on, this file holds the time up to which it is known to have lasted."""

MOST_HASHED = 1 << 30  # bytes of a file that is read. A larger one is known by its size and time.
MOST_HASHED_UNREAD = 1 << 23  # The same for a file that only may matter.
AFTER_A_KILL = 1_500_000_000  # nanoseconds, for which trainings may outlast the last pulse


@dataclass(frozen=True)
class UserCode:
    """What is known of an experiment's code before it runs."""

    home: Path | None
    """The folder from which files are named, if the spec says where the code lies."""
    files: Sequence[Path] = ()
    definitions: Mapping[str, str] = field(default_factory=dict)
    """The hashes of what is in no file, by the words that a message uses for it."""
    imports: Sequence[str] = ()
    """The packages that it needs, besides those that its `files` import."""
    uses_folder: bool = False
    """Whether it runs in worker processes, and may read anything in `home` there."""
    unseen: bool = False
    """Whether it is a program whose reads cannot be seen."""
    ignored: Sequence[str] = ()
    """Patterns of the files that the user says do not matter."""
    advice: str = ""
    """What else a refusal says."""


def stamp_of(path: Path) -> str | None:
    """What changes with a file's meaning, or None if there is no such file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            return _by_state(path, MOST_HASHED) or fingerprints.of_file(path)
    return None


def quick_stamp_of(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        return _by_state(path, MOST_HASHED_UNREAD) or file_hash(path)
    return None


def _by_state(path: Path, most: int) -> str | None:
    state = state_of(path)
    if state is None or state.size <= most:
        return None
    return f"{state.size} bytes at {state.changed}"


@dataclass
class Dependencies:
    """Files are named by their paths from `home`, and times are in nanoseconds."""

    home: str = ""
    definitions: dict[str, str] = field(default_factory=dict)
    files: dict[str, str | None] = field(default_factory=dict)
    """The stamp of each that was read. It is None for those that only other machines have."""
    elsewhere: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    """By host, the size and time of those."""
    revised: dict[str, str | None] = field(default_factory=dict)
    """The stamp of each that was there before, and that trainings read and then wrote."""
    sought: dict[str, bool] = field(default_factory=dict)
    """Whether each existed."""
    listed: dict[str, list[str]] = field(default_factory=dict)
    packages: dict[str, list[str]] = field(default_factory=dict)
    """Each one's version, and the folders in which to look for it first."""
    assumed: dict[str, str | None] | None = None
    """The quick stamps of all files in `home`, if some reads could not be seen."""
    whole: bool = True
    """False if `home` was too large to watch or to stamp."""
    outputs: list[str] = field(default_factory=list)
    periods: list[list[int]] = field(default_factory=list)
    """When each attempt began and ended."""
    hashes_only: bool = False
    """Whether they are those of release 0.2.0, which hashed some files and knew of no others."""

    @classmethod
    def of_run(cls, run: Path) -> Self | None:
        if not (run / FILE).exists():
            fields = release_0_2.dependencies_of(run)
            return cls(**fields, hashes_only=True) if fields else None
        try:
            stored = cls(**json.loads((run / FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        with suppress(OSError, ValueError, IndexError):
            stored.periods[-1][1] = int((run / PULSE).read_bytes()) + AFTER_A_KILL
        return stored

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    def path_of(self, name: str, scope: Scope) -> Path:
        """A project that has moved may read a file outside its folder from the old place."""
        path = scope.path_of(name)
        if name.startswith("..") and not os.path.lexists(path):
            return Path(os.path.normpath(Path(self.home, name)))
        return path

    def note_package(self, name: str, folders: Iterable[Path]) -> str | None:
        """Gives a sentence's end if it now has another version than the one that was noted."""
        if name in packages.NOT_THE_USERS:
            return None
        places = list(folders)
        version = packages.version_of(name, places)
        if not version:
            return None
        before = self.packages.setdefault(name, [version, *map(str, places)])[0]
        return None if before == version else new_version(name, before, version)

    def note_imports(self, sources: Iterable[Path]) -> None:
        """A package that a worker had imported already leaves no note in its journal."""
        for source in sources:
            for name in projects.packages_in(source) - self.packages.keys():
                self.note_package(name, [source.parent])


def new_version(package: str, before: str, now: str) -> str:
    return f"the package {package} went from {before} to {now}"


def changed_within(path: Path, periods: Iterable[Sequence[int]]) -> bool:
    state = state_of(path)
    return state is not None and any(began < state.changed < ended for began, ended in periods)
