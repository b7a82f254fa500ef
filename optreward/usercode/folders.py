"""The files of a user's folder that may matter to results."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

MAX_FILES = 100_000
MAX_FOLDERS = 8000  # Linux lets a user watch at least 8,192.

RUN = "run.json"

_KEPT_BY_TOOLS = {".git", ".hg", ".svn", ".jj", "__pycache__", ".ipynb_checkpoints", ".DS_Store"}
_MARKS = RUN, "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"
"""Each marks a folder as a run's, as an installation of packages, or as a tool's cache."""
_JOB_LOGS = "slurm-*.out", "nohup.out"


def walk(
    top: Path, enters: Callable[[Path], bool], must_list: bool = False
) -> Iterator[tuple[Path, list[Path]]]:
    """`top` and each folder below that it `enters`, nearest first, each with its files in order.

    A link counts as what it leads to. A folder that cannot be listed is empty, unless `must_list`.
    """
    waiting = deque([top])
    while waiting:
        folder = waiting.popleft()
        files = []
        # Unlike those of `Path`, these functions do not raise where access is denied.
        for path in sorted(folder.iterdir()) if must_list else _children(folder):
            if os.path.isfile(path):  # noqa: PTH113
                files.append(path)
            elif os.path.isdir(path) and enters(path):  # noqa: PTH112
                waiting.append(path)
        yield folder, files


def is_run(folder: Path) -> bool:
    return os.path.isfile(folder / RUN)  # noqa: PTH113


@dataclass
class Contents:
    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    runs: list[Path] = field(default_factory=list)
    whole: bool = True
    """False if the folder is too large, and only what lies nearest to its top is here."""


@dataclass
class Scope:
    """Tells a project's files from the rest."""

    home: Path
    patterns: Sequence[str] = ()
    """Of what the user says does not matter, from `home`."""
    left_out: set[Path] = field(default_factory=set)
    """Files and whole folders: the spec, job logs, and what trainings wrote."""

    def name_of(self, path: Path) -> str:
        """From `home`, so that a project can move."""
        with suppress(ValueError):  # It is on another drive.
            path = Path(os.path.relpath(path, self.home))
        return path.as_posix()

    def path_of(self, name: str) -> Path:
        return Path(os.path.normpath(self.home / name))

    def has(self, path: Path) -> bool:
        return not any(map(self._leaves_out, self._with_parents(path)))

    def is_ignored(self, path: Path) -> bool:
        return any(map(self._matches_a_pattern, self._with_parents(path)))

    def _with_parents(self, path: Path) -> list[Path]:
        return [place for place in (path, *path.parents) if not self.home.is_relative_to(place)]

    def _leaves_out(self, path: Path) -> bool:
        if path in self.left_out or path.name in _KEPT_BY_TOOLS:
            return True
        is_a_log = any(fnmatch(path.name, pattern) for pattern in _JOB_LOGS)
        return is_a_log or self._matches_a_pattern(path)

    def _matches_a_pattern(self, path: Path) -> bool:
        return any(
            fnmatch(self.name_of(path), self.name_of(self.home / Path(pattern).expanduser()))
            for pattern in self.patterns
        )

    def entries(self, folder: Path) -> list[Path]:
        """What lies directly in a folder. A folder of nothing but runs is not the project's."""
        return [
            path
            for path in _children(folder)
            if not (self._leaves_out(path) or _is_marked(path) or _holds_only_runs(path))
        ]

    def contents(self, top: Path | None = None, most_folders: int | None = None) -> Contents:
        """All that lies under `home` or another `top`, also through links, nearest first."""
        top = top or self.home
        found = Contents()
        met = {top.resolve()}

        def enters(folder: Path) -> bool:
            if is_run(folder):
                found.runs.append(folder)
                return False
            return not (self._leaves_out(folder) or _is_marked(folder) or _leads_up(folder, met))

        for folder, files in walk(top, enters):
            if len(found.files) > MAX_FILES or len(found.folders) == (most_folders or MAX_FOLDERS):
                found.whole = False
                break
            found.folders.append(folder)
            found.files += [path for path in files if not self._leaves_out(path)]
        return found


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _is_marked(path: Path) -> bool:
    return any(os.path.lexists(path / mark) for mark in _MARKS)


def _holds_only_runs(path: Path) -> bool:
    children = _children(path)
    return bool(children) and all(map(is_run, children))


def _leads_up(path: Path, met: set[Path]) -> bool:
    """Whether it is a link to a folder that was met before, or to one above those."""
    if not os.path.islink(path):  # noqa: PTH114
        return False
    target = Path(os.path.realpath(path))
    if any(place.is_relative_to(target) for place in met) or path.parent.is_relative_to(target):
        return True
    met.add(target)
    return False
