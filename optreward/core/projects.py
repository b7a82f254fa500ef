"""The files of a user's program: finding them, and taking them to a machine that lacks them."""

import ast
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from optreward.core import fingerprints
from optreward.core.errors import RunError

MAX_CARRIED = 100_000_000  # bytes, of the smallest files


def imported(names: Iterable[str], folder: Path) -> Iterator[Path]:
    """The files under a folder that importing these dotted names would run."""
    for name in names:
        place = folder
        for part in name.split("."):
            place /= part
            paths = place.parent / f"{part}.py", place / "__init__.py"
            yield from filter(os.path.isfile, paths)


def with_imports(sources: Iterable[Path], folders: Iterable[Path]) -> set[Path]:
    """These files, and all that they import from some folders, also from within functions."""
    found, waiting, roots = set(), list(sources), set(folders)
    while waiting:
        if (source := waiting.pop()) in found:
            continue
        found.add(source)
        for node in _imports(source):
            names = [alias.name for alias in node.names]
            places = roots
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{name}" if node.module else name for name in names]
                places = set(source.parents[node.level - 1 : node.level]) if node.level else roots
            waiting += [path for place in places for path in imported(names, place)]
    return found


def _imports(source: Path) -> list[ast.Import | ast.ImportFrom]:
    if source.suffix == ".py":
        with suppress(SyntaxError, ValueError, OSError):
            nodes = ast.walk(ast.parse(source.read_bytes()))
            return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    return []


def hashes(paths: Iterable[Path], home: Path) -> dict[str, str]:
    """Of those that are files, by their paths from `home`, so that a project can move."""
    found = {}
    for path in sorted(paths):
        with suppress(OSError, ValueError):
            if path.is_file():
                found[Path(os.path.relpath(path, home)).as_posix()] = fingerprints.of_file(path)
    return found


def changed_during_run(name: str) -> RunError:
    return RunError(
        f"{name} was changed during the run. Change it back, or if the edit does not change "
        "results, add --set trainer.same_results=true.",
        resumes=True,
    )


class _Copy(NamedTuple):
    content: bytes
    mode: int


class Project:
    """Files as they were when a run began. Its pickle holds their content."""

    def __init__(self, home: Path, paths: Iterable[Path]) -> None:
        self.home, self._host = home, socket.gethostname()
        paths = sorted(filter(Path.is_file, set(paths)), key=lambda path: path.stat().st_size)
        self.hashes = hashes(paths, home)
        self._copies, room = {}, MAX_CARRIED
        for path in paths:
            if (room := room - path.stat().st_size) >= 0:
                self._copies[path] = _Copy(path.read_bytes(), path.stat().st_mode)
        self._root: Path | None = None

    def settle(self, scratch: Path) -> None:
        """Use the files where they are, or if this machine lacks them, copies in `scratch`."""
        if self._root:
            return
        now = hashes([self.home / name for name in self.hashes], self.home)
        changed = [name for name in now if now[name] != self.hashes[name]]
        if changed and socket.gethostname() == self._host:
            raise changed_during_run(changed[0])
        if now != self.hashes or not self.home.is_dir():
            self._root = scratch
            self.here(self.home).mkdir(parents=True, exist_ok=True)
            for path, copy in self._copies.items():
                self.here(path).parent.mkdir(parents=True, exist_ok=True)
                self.here(path).write_bytes(copy.content)
                self.here(path).chmod(copy.mode)

    def here(self, path: Path) -> Path:
        """Where one of its files, or a folder above one, is on this machine."""
        if not (self._root and path.is_absolute()):
            return path
        own = path == self.home or any(each.is_relative_to(path) for each in self._copies)
        return self._root / path.relative_to(path.anchor) if own else path
