"""Users' own Python: how a spec names it, and loading it.

A spec names code as `my_file.py:name`. The file is run as a script is, so it can import its
*neighbours*: the modules in its folder, and below. Python keeps one table of modules for the whole
process. So neighbours stand in that table only while their own code runs, under a lock. Then an
edit counts, two folders' modules of one name stay apart, and they pickle by value.
"""

import importlib.util
import runpy
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from optreward.core.errors import InputError
from optreward.core.hashes import source_hash
from optreward.usercode.modules import file_of, is_library, places_of

IN_PYTHON = ", given in Python"
MODULE = "<user's file>"

_LOCK = threading.RLock()


def source_file(name: str) -> Path | None:
    """The file in a name such as `my_file.py:name`."""
    file = name.rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def located(name: Any, home: Path) -> Any:
    """The same name with an absolute path, if it names a file."""
    if isinstance(name, str) and (file := source_file(name)):
        return f"{(home / file.expanduser()).resolve()}:{name.rpartition(':')[2]}"
    return name


def line_of(error: BaseException, file: Path | None) -> str:
    """Where in a user's file an error arose, as the end of a message."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    return f" ({file.name}, line {lines[-1]})" if file and lines else ""


class Neighbours:
    """The modules that one load of a user's code has imported from its folder."""

    def __init__(self, folder: Path) -> None:
        self.paths = [str(folder)]
        """The folder, and what its code has added to `sys.path`."""
        self.modules: dict[str, ModuleType] = {}

    def run(self, key: str, file: Path) -> dict[str, Any]:
        """What the file defines. `key` is the spec's key that names it."""
        if not file.is_file():
            raise InputError(f"{key}: there is no file {file}. Paths start at the spec's folder.")
        try:
            with self.importable():
                importlib.invalidate_caches()
                if file_of(sys.modules.get(file.stem)) == file:
                    return vars(sys.modules[file.stem])
                names = runpy.run_path(str(file), run_name=MODULE)
                if file.stem not in sys.modules:  # Whoever imports it then gets the same classes.
                    module = ModuleType(file.stem)
                    sys.modules[file.stem] = module
                    vars(module).update(names, __name__=file.stem)
                return names
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}".partition("\n")[0]
            if getattr(error, "code", None) == "model-field-missing-annotation":
                cause += " Annotate a setting with its type, and a constant with ClassVar."
            raise InputError(f"{key}: {file} raised {cause}{line_of(error, file)}") from error

    @property
    def sources(self) -> list[Path]:
        return sorted(filter(None, map(file_of, self.modules.values())))

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Meanwhile `import` finds these neighbours, and no others of their names."""
        with self.namesakes_hidden():
            path = sys.path
            bytecode = sys.dont_write_bytecode
            present = set(sys.modules)
            sys.path = [*self.paths, *path]  # A new list: other threads may be going through this.
            sys.modules.update(self.modules)
            sys.dont_write_bytecode = True  # It would miss an edit made within a second.
            try:
                yield
            finally:
                self.paths += [each for each in sys.path if each not in (*path, *self.paths)]
                self.modules = self._take_out(set(sys.modules) - present)
                # Last, as a package without __init__.py finds its folders anew when this changes.
                sys.path = path
                sys.dont_write_bytecode = bytecode

    def _take_out(self, imported: set[str]) -> dict[str, ModuleType]:
        """Remove the neighbours among these from Python's table of modules."""
        tops = {name for name in imported if "." not in name and self._holds(sys.modules[name])}
        names = [name for name in imported if name.partition(".")[0] in tops]
        for module in (sys.modules[name] for name in names):
            if "__path__" in vars(module):  # It may be looked up in its parent's.
                module.__path__ = list(module.__path__)
        return {name: sys.modules.pop(name) for name in names}

    @contextmanager
    def namesakes_hidden(self) -> Iterator[None]:
        """Take the lock, and set aside the caller's own modules that have a neighbour's name."""
        with _LOCK:
            tops = self._top_names()
            names = [name for name in list(sys.modules) if name.partition(".")[0] in tops]
            hidden = {name: sys.modules.pop(name) for name in names}
            try:
                yield
            finally:
                sys.modules.update(hidden)

    def _top_names(self) -> set[str]:
        """The names under which neighbours could be imported, but for those of libraries."""
        folder = Path(self.paths[0])
        tops = {path.stem for path in folder.glob("*.py")} | set(self.modules)
        tops |= {path.parent.name for path in folder.glob("*/__init__.py")}
        bare_folders = {path.name for path in folder.glob("*/")} - tops
        tops |= {name for name in bare_folders if not file_of(sys.modules.get(name))}
        return {name for name in tops if not is_library(sys.modules.get(name))} - {"__main__"}

    def _holds(self, module: ModuleType) -> bool:
        folders = {Path(each).resolve() for each in self.paths}
        lies_here = any(place.resolve().parent in folders for place in places_of(module))
        return lies_here and not is_library(module)


def importable(neighbours: Neighbours | None) -> AbstractContextManager[None]:
    return neighbours.importable() if neighbours else nullcontext()


def identity(name: str) -> str:
    """The same wherever the files lie, and whatever their line ends."""
    file, _, member = name.rpartition(":")
    return f"{Path(file).name}:{member}, hash {source_hash(Path(file).read_bytes())}"


def name_of(function: Any) -> str:
    """How a resolved spec names a function."""
    if isinstance(function, str):
        return function
    return str(getattr(function, "__name__", type(function).__name__)) + IN_PYTHON


def built_in_name(function: Any) -> str | None:
    """`file.py:name` for a function of optreward's own, such as a paper's fitness."""
    if isinstance(function, FunctionType) and str(function.__module__).startswith("optreward."):
        return f"{function.__code__.co_filename}:{function.__name__}"
    return None
