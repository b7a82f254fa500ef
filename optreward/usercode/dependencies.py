"""What a run's stored results depend on, and which of it has changed since."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from optreward.core.hashes import file_hash
from optreward.usercode import fingerprints, packages, projects, release_0_2
from optreward.usercode.folders import MAX_FILES, MAX_FOLDERS, RUN, Contents, Scope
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
    return "{} bytes at {}".format(*state) if state and state[0] > most else None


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
        if not (version := packages.version_of(name, places)):
            return None
        before = self.packages.setdefault(name, [version, *map(str, places)])[0]
        return None if before == version else _new_version(name, before, version)

    def note_imports(self, sources: Iterable[Path]) -> None:
        """A package that a worker had imported already leaves no note in its journal."""
        for source in sources:
            for name in projects.packages_in(source) - self.packages.keys():
                self.note_package(name, [source.parent])


class Comparison:
    """Of a run's dependencies with what is there now."""

    def __init__(self, then: Dependencies, code: UserCode, scope: Scope, run: Path) -> None:
        self.then, self.code, self.scope, self.run = then, code, scope, run

    def changes(self) -> list[str]:
        """Each as the end of a sentence, such as "data.csv changed"."""
        found = [*self._files(), *self._folders(), *self._packages(), *self._definitions()]
        if self.then.hashes_only and self.code.unseen:
            found += self._touched_files()
        return list(dict.fromkeys(found))

    def _definitions(self) -> Iterator[str]:
        for name, now in self.code.definitions.items():
            if self.then.definitions.get(name, now) != now:
                yield f"{name} changed"

    def _packages(self) -> Iterator[str]:
        for name, (before, *folders) in self.then.packages.items():
            now = packages.version_of(name, list(map(Path, folders)))
            if now and now != before:
                yield _new_version(name, before, now)

    def _files(self) -> Iterator[str]:
        then = self.then
        for name, before in then.files.items():
            path = then.path_of(name, self.scope)
            if not (before and self.scope.has(path)):
                continue
            now = stamp_of(path)
            if now and then.hashes_only:  # However large it is.
                now = fingerprints.of_file(path)
            if now != before:
                yield f"{name} changed" if now else f"{name} was deleted"
        for name, before in then.revised.items():
            path = then.path_of(name, self.scope)
            is_changed = not self.scope.is_ignored(path) and stamp_of(path) != before
            if is_changed and not self._is_an_output(path):
                yield f"{name} changed"
        began = then.periods[-1][0] if then.periods else 0
        for path in self.code.files:  # The user may have named more that were there all along.
            name = self.scope.name_of(path)
            if name not in then.files and path.stat().st_ctime_ns > began:
                yield from self._added(path)
        for name, existed in then.sought.items():
            path = then.path_of(name, self.scope)
            if os.path.exists(path) and not existed:  # noqa: PTH110
                yield from self._added(path)
            elif existed and self.scope.has(path) and not os.path.exists(path):  # noqa: PTH110
                yield f"{name} was deleted"

    def _folders(self) -> Iterator[str]:
        then = self.then
        for name, before in then.listed.items():
            folder = then.path_of(name, self.scope)
            if self.scope.has(folder):
                yield from self._entries(
                    [folder / each for each in before], self.scope.entries(folder)
                )
        if then.assumed is None and then.whole:
            return
        contents = self._contents
        if not (then.whole and contents.whole):
            yield (
                f"any file in {self.scope.home} may have changed, since it has more than "
                f"{MAX_FILES:,} files or {MAX_FOLDERS:,} folders to check"
            )
        elif then.assumed is not None:
            yield from self._entries(map(self.scope.path_of, then.assumed), contents.files)
            for path in contents.files:
                name = self.scope.name_of(path)
                if name not in then.assumed or name in then.files:
                    continue
                is_output = changed_within(path, then.periods)
                if not is_output and quick_stamp_of(path) != then.assumed[name]:
                    yield f"{name} changed"

    def _touched_files(self) -> Iterator[str]:
        """Of the files that have no hash, only their times can tell."""
        began = self.then.periods[-1][0]
        for path in self._contents.files:
            name = self.scope.name_of(path)
            state = state_of(path)
            is_newer = state is not None and state[1] > began
            if is_newer and name not in self.then.files and not self._is_an_output(path):
                yield f"{name} was written"

    def _entries(self, before: Iterable[Path], now: Sequence[Path]) -> Iterator[str]:
        known = set(before)
        for path in sorted(known - set(now)):
            if self.scope.has(path) and not os.path.lexists(path):
                yield f"{self.scope.name_of(path)} was deleted"
        for path in now:
            if path not in known:
                yield from self._added(path)

    def _added(self, path: Path) -> Iterator[str]:
        if self.scope.has(path) and not self._is_an_output(path):
            yield f"{self.scope.name_of(path)} was added"

    def _is_an_output(self, path: Path) -> bool:
        """What changed while this run or another was training is taken for one."""
        return changed_within(path, self.then.periods) or changed_within(
            path, self._periods_of_other_runs
        )

    @cached_property
    def _contents(self) -> Contents:
        return self.scope.contents()

    @cached_property
    def _periods_of_other_runs(self) -> list[list[int]]:
        runs = {*self.run.parent.iterdir(), *self._contents.runs}
        runs |= {file.parent for run in runs for file in run.glob(f"*/{RUN}")}
        others = filter(None, map(Dependencies.of_run, runs))
        return [period for other in others for period in other.periods]


def _new_version(package: str, before: str, now: str) -> str:
    return f"the package {package} went from {before} to {now}"


def changed_within(path: Path, periods: Iterable[Sequence[int]]) -> bool:
    state = state_of(path)
    return state is not None and any(began < state[1] < ended for began, ended in periods)
