"""The files of a user's program: finding them, and taking them to a machine that lacks them."""

import ast
import os
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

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
    found = set()
    waiting = list(sources)
    roots = set(folders)
    while waiting:
        source = waiting.pop()
        if source in found:
            continue
        found.add(source)
        for node in _imports(source):
            names = [alias.name for alias in node.names]
            places = roots
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{name}" if node.module else name for name in names]
                if node.level:
                    places = set(source.parents[node.level - 1 : node.level])
            waiting += [path for place in places for path in imported(names, place)]
    return found


def _imports(source: Path) -> list[ast.Import | ast.ImportFrom]:
    if source.suffix == ".py":
        with suppress(SyntaxError, ValueError, OSError):
            nodes = ast.walk(ast.parse(source.read_bytes()))
            return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    return []


def packages_in(source: Path) -> set[str]:
    """The first part of each absolute name that a file imports."""
    names = []
    for node in _imports(source):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


class _Copy(NamedTuple):
    content: bytes
    mode: int


class Project:
    """Files as they were when a run began. Its pickle holds their content."""

    def __init__(self, home: Path, paths: Iterable[Path]) -> None:
        self.home = home
        self._host = socket.gethostname()
        self._made = time.time()
        paths = sorted(filter(Path.is_file, set(paths)), key=lambda path: path.stat().st_size)
        self.paths = paths
        self._sizes = {path: path.stat().st_size for path in paths}
        self._copies = {}
        room = MAX_CARRIED
        for path in paths:
            room -= self._sizes[path]
            if room >= 0:
                self._copies[path] = _Copy(path.read_bytes(), path.stat().st_mode)
        self._root: Path | None = None

    def settle(self, scratch: Path) -> None:
        """Use the files where they are, or if this machine lacks them, copies in `scratch`."""
        if self._root or (socket.gethostname() == self._host and self.home.is_dir()):
            return
        if not (self.home.is_dir() and all(map(self._is_here, self.paths))):
            self._root = scratch
            self.here(self.home).mkdir(parents=True, exist_ok=True)
            for path, copy in self._copies.items():
                self.here(path).parent.mkdir(parents=True, exist_ok=True)
                self.here(path).write_bytes(copy.content)
                self.here(path).chmod(copy.mode)

    def _is_here(self, path: Path) -> bool:
        """One that changed since the run began is on a shared disk, and the driver judges it."""
        if not path.is_file():
            return False
        if path.stat().st_mtime > self._made:
            return True
        if copy := self._copies.get(path):
            return path.read_bytes() == copy.content
        return path.stat().st_size == self._sizes[path]

    def here(self, path: Path) -> Path:
        """Where one of its files, or a folder above one, is on this machine."""
        if not (self._root and path.is_absolute()):
            return path
        is_copied = path == self.home or any(each.is_relative_to(path) for each in self._copies)
        return self._root / path.relative_to(path.anchor) if is_copied else path
