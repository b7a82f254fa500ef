"""Users' own Python: loading it, noticing when it has changed, and sending it to workers.

A spec names code as `my_file.py:name`. The file is run as a script is, so it can import its
*neighbours*: the modules in its folder, and below. Python keeps one table of modules for the whole
process. So neighbours stand in that table only while their own code runs, under a lock. Then an
edit counts, two folders' modules of one name stay apart, and they pickle by value.

A run may resume only while its stored results are still right. Source files, and the data that code
is seen to read, are hashed. Not everything can be seen, so a few results are also computed again.
Code that is too costly for that, and runs in processes of its own, is a `projects.Project`.
"""

import ast
import functools
import hashlib
import importlib.util
import io
import os
import runpy
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from optreward.core.errors import InputError, quote, suggest
from optreward.core.problem import Problem, Unit

RECOMPUTED = 8  # stored results of each purpose
RECOMPUTED_STEPS = 200_000_000  # or as many as take so long, but at least one

IN_PYTHON = ", given in Python"

_MODULE = "<user's file>"
_LOCK = threading.RLock()
_WATCH = threading.local()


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
                if _file_of(sys.modules.get(file.stem)) == file:
                    return vars(sys.modules[file.stem])
                names = runpy.run_path(str(file), run_name=_MODULE)
                if file.stem not in sys.modules:  # Whoever imports it then gets the same classes.
                    module = sys.modules[file.stem] = ModuleType(file.stem)
                    vars(module).update(names, __name__=file.stem)
                return names
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}".partition("\n")[0]
            if getattr(error, "code", None) == "model-field-missing-annotation":
                cause += " Annotate a setting with its type, and a constant with ClassVar."
            raise InputError(f"{key}: {file} raised {cause}{line_of(error, file)}") from error

    @property
    def sources(self) -> list[Path]:
        return sorted(filter(None, map(_file_of, self.modules.values())))

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Meanwhile `import` finds these neighbours, and no others of their names."""
        with self.namesakes_hidden():
            path, bytecode, present = sys.path, sys.dont_write_bytecode, set(sys.modules)
            sys.path = [*self.paths, *path]  # A new list: other threads may be going through this.
            sys.modules.update(self.modules)
            sys.dont_write_bytecode = True  # It would miss an edit made within a second.
            try:
                yield
            finally:
                self.paths += [each for each in sys.path if each not in (*path, *self.paths)]
                new = set(sys.modules) - present
                tops = {name for name in new if "." not in name and self._holds(sys.modules[name])}
                own = {name: sys.modules[name] for name in new if name.partition(".")[0] in tops}
                for module in own.values():
                    if "__path__" in vars(module):  # It may be looked up in its parent's.
                        module.__path__ = list(module.__path__)
                self.modules = {name: sys.modules.pop(name) for name in own}
                # Last, as a package without __init__.py finds its folders anew when this changes.
                sys.path, sys.dont_write_bytecode = path, bytecode

    @contextmanager
    def namesakes_hidden(self) -> Iterator[None]:
        """Take the lock, and set aside the caller's own modules that have a neighbour's name."""
        with _LOCK:
            folder = Path(self.paths[0])
            tops = {path.stem for path in folder.glob("*.py")} | set(self.modules)
            tops |= {path.parent.name for path in folder.glob("*/__init__.py")}
            bare = {path.name for path in folder.glob("*/")} - tops
            tops |= {name for name in bare if not _file_of(sys.modules.get(name))}
            tops = {name for name in tops if not is_library(sys.modules.get(name))} - {"__main__"}
            names = [name for name in list(sys.modules) if name.partition(".")[0] in tops]
            hidden = {name: sys.modules.pop(name) for name in names}
            try:
                yield
            finally:
                sys.modules.update(hidden)

    def _holds(self, module: ModuleType) -> bool:
        folders = {Path(each).resolve() for each in self.paths}
        own = any(place.resolve().parent in folders for place in _places(module))
        return own and not is_library(module)


def importable(neighbours: Neighbours | None) -> AbstractContextManager[None]:
    return neighbours.importable() if neighbours else nullcontext()


def identity(name: str, neighbours: Iterable[Path] = ()) -> str:
    """The same wherever the files lie, and whatever their line ends."""
    file, _, own = name.rpartition(":")
    sources = b"".join(path.read_bytes() for path in (Path(file), *neighbours))
    return f"{Path(file).name}:{own}, hash {_source_hash(sources)}"


def name_of(function: Any) -> str:
    """How a resolved spec names a function."""
    own = getattr(function, "__name__", type(function).__name__)
    return function if isinstance(function, str) else own + IN_PYTHON


def own_name(function: Any) -> str | None:
    """`file.py:name` for a function of optreward's own, such as a paper's fitness."""
    if isinstance(function, FunctionType) and str(function.__module__).startswith("optreward."):
        return f"{function.__code__.co_filename}:{function.__name__}"
    return None


class Function:
    """A user's function, named by its file or given in Python. It pickles by value."""

    def __init__(self, key: str, given: Any, beside: Neighbours | None = None) -> None:
        """It shares the modules of code that was loaded `beside` it, from the same folder."""
        self.file = source_file(given) if isinstance(given, str) else None
        self._function: Callable[..., Any] = given
        self._neighbours = None
        self.shares_classes = self._imports = False
        """The second says whether it may import a neighbour when it is called."""
        self._read: set[Path] = set()
        if self.file:
            self._neighbours = Neighbours(self.file.parent)
            if beside and beside.paths[0] == str(self.file.parent):
                self._neighbours.paths, self._neighbours.modules = [*beside.paths], beside.modules
                self.shares_classes = True
            with self.watched():
                names = self._neighbours.run(key, self.file)
            if not callable(names.get(wanted := given.rpartition(":")[2])):
                own = [name for name in names if getattr(names[name], "__module__", "") == _MODULE]
                mend = suggest(wanted, own) if own else "Define it there."
                raise InputError(f"{key}: {self.file} has no function {quote(wanted)}. {mend}")
            self._function = names[wanted]
            sources = [path for path in self._neighbours.sources if path != self.file]
            self.identity = identity(given, sources)
            self._read.update(sources)
            self._imports = any(map(_imports_late, [self.file, *sources]))
            if not self._imports:
                self._neighbours.modules = {}  # Workers then get only what the function uses.
        self.name = f"{key} ({name_of(self._function).partition(',')[0]})"
        pickled, _ = self._pickled(self._function)
        if not self.file:
            self.identity = f"{name_of(given)}, hash {short_hash(pickled)}"

    def __call__(self, *arguments: Any) -> Any:
        with importable(self._neighbours if self._imports else None):
            return self._function(*arguments)

    def watched(self) -> AbstractContextManager[None]:
        """Meanwhile the files that this thread reads count as the function's data."""
        return watching(self._read, set())

    def files(self) -> dict[str, str]:
        """The hash of each file that it is seen to depend on, by its path from the function's."""
        modules = [*self._pickled(self._function)[1]]
        modules += self._neighbours.modules.values() if self._neighbours else ()
        home, found = self.file.parent if self.file else Path.cwd(), {}
        for path in sorted({*self._read, *sources_behind(modules)}):
            with suppress(OSError, ValueError):
                if path.is_file():
                    found[Path(os.path.relpath(path, home)).as_posix()] = file_hash(path)
        return found

    def _pickled(self, value: Any) -> tuple[bytes, list[ModuleType]]:
        """With the modules that it refers to."""
        pickler = Pickler(stream := io.BytesIO())
        try:
            with self._neighbours.namesakes_hidden() if self._neighbours else nullcontext():
                pickler.dump(value)
        except Exception as error:
            raise InputError(
                f"{self.name} cannot be sent to workers: {error}. Let it use only plain data."
            ) from None
        return stream.getvalue(), pickler.modules

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (Function,), self._pickled(vars(self))[0]

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.modules: list[ModuleType] = []

    def reducer_override(self, item: Any) -> Any:
        if module := _module_of(item):
            self.modules.append(module)
        if isinstance(item, functools.cached_property):  # In Python 3.11 it holds a lock.
            return functools.cached_property, (item.func,), {"attrname": item.attrname}
        cached = isinstance(item, functools._lru_cache_wrapper)
        if cached and item.__module__ not in sys.modules:  # cloudpickle would go by its name.
            return functools.cache, (item.__wrapped__,)
        return super().reducer_override(item)


def changed_file(before: dict[str, str], now: dict[str, str]) -> str | None:
    """Of two results of `Function.files`. One that was read from a cache may be in only one."""
    return next((name for name in now if before.get(name, now[name]) != now[name]), None)


def check_recalled(
    name: str, problem: Problem, unit: Unit, fitness: NDArray[Any], known: NDArray[np.bool_]
) -> None:
    """Live a few of the `known` cells of a unit again, from the least fit to the fittest."""
    cells = np.argwhere(known)
    _, different = np.unique(fitness[known].reshape(len(cells), -1)[:, 0], return_index=True)
    count = min(RECOMPUTED, max(1, RECOMPUTED_STEPS // problem.cost))
    spread = different[::-1][np.linspace(0, len(different) - 1, count).astype(int)]
    for row, column in cells[list(dict.fromkeys([*spread, *range(len(cells))[:count]]))[:count]]:
        part = unit.part(np.array([row]), range(column, column + 1))
        while (reply := problem.run(part, RECOMPUTED_STEPS)).arrays is None:
            part = reply.continuation
        now, then = np.ravel(reply.arrays["fitness"])[0], np.ravel(fitness[row, column])[0]
        if not np.isclose(now, then, rtol=1e-12, atol=0, equal_nan=True):
            raise InputError(
                f"A lifetime that --out holds had the fitness {then:.12g}, and now has {now:.12g}. "
                f"So {name}, or something that it uses, has changed or is random. The stored "
                "results were left as they are. Choose another --out."
            )


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _source_hash(source: bytes) -> str:
    return short_hash(source.replace(b"\r\n", b"\n"))


def file_hash(path: Path) -> str:
    if path.suffix == ".py":
        return _source_hash(path.read_bytes())
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _imports_late(source: Path) -> bool:
    """Whether any function in a file imports something."""
    if source.suffix != ".py":
        return False
    return any(
        isinstance(node, ast.Import | ast.ImportFrom)
        or getattr(node, "id", getattr(node, "attr", "")) in ("import_module", "__import__")
        for function in ast.walk(ast.parse(source.read_bytes()))
        if isinstance(function, ast.FunctionDef | ast.Lambda)
        for node in ast.walk(function)
    )


def _module_of(item: Any) -> ModuleType | None:
    if isinstance(item, ModuleType):
        return item
    return sys.modules.get(item.__module__) if isinstance(item, FunctionType | type) else None


def sources_behind(modules: list[ModuleType]) -> Iterator[Path]:
    """The files of these modules and of those that they use, but for installed libraries."""
    seen = set()
    for module in modules:
        if (
            module
            and id(module) not in seen
            and module.__name__ != "__main__"
            and not is_library(module)
        ):
            seen.add(id(module))
            modules += filter(None, map(_module_of, list(vars(module).values())))
            if (file := _file_of(module)) and file.suffix == ".py" and file.is_file():
                modules += filter(None, map(sys.modules.get, _imported_from(file, module)))
                yield file


def _imported_from(source: Path, module: ModuleType) -> Iterator[str]:
    """The modules from which it takes names: a constant does not say where it came from."""
    with suppress(SyntaxError, ImportError):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                name = "." * node.level + (node.module or "")
                yield importlib.util.resolve_name(name, module.__package__)


def _file_of(module: Any) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) else None


def _places(module: Any) -> list[Path]:
    """A package's folders, or a module's file."""
    folders = getattr(module, "__dict__", {}).get("__path__", ())
    return list(map(Path, folders)) or list(filter(None, [_file_of(module)]))


def is_library(module: Any) -> bool:
    """Python's own, an installed one, or optreward."""
    return module is not None and all(map(is_installed, _places(module)))


@functools.cache
def _libraries() -> list[Path]:
    own = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    own += [*site.getsitepackages(), site.getusersitepackages(), "/dev", "/etc", "/proc", "/sys"]
    if sys.prefix != sys.base_prefix:  # Windows lists a venv's own folder, which may be a project.
        own = [each for each in own if each != sys.prefix]
    return [Path(each).resolve() for each in own] + [Path(__file__).resolve().parent.parent]


def is_installed(path: Path) -> bool:
    return any(map(path.resolve().is_relative_to, _libraries()))


@contextmanager
def watching(read: set[Path], written: set[Path]) -> Iterator[None]:
    """Meanwhile add to these the files that this thread opens, but for those of libraries."""
    _watch_files()
    before, _WATCH.files = getattr(_WATCH, "files", None), (read, written)
    try:
        yield
    finally:
        _WATCH.files = before


@functools.cache
def _watch_files() -> None:
    """Python reports each file that is opened. Such a hook cannot be taken away again."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (files := getattr(_WATCH, "files", None)) is not None:
            name, _, flags = arguments
            if isinstance(name, str | bytes | os.PathLike):
                path = Path(os.fsdecode(name)).absolute()
                if not (path.suffix == ".pyc" or is_installed(path) or _library_is_loading()):
                    files[bool(flags & (os.O_WRONLY | os.O_RDWR))].add(path)

    sys.addaudithook(hook)


def _library_is_loading() -> bool:
    """Libraries read their settings and caches as they are imported, which is nobody's data."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not Function.__call__.__code__:
        if frame.f_code.co_name == "<module>":
            return is_installed(Path(frame.f_code.co_filename))
        frame = frame.f_back
    return False
