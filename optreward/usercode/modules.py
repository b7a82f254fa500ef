"""Where modules lie, and which are the user's own rather than installed libraries."""

import ast
import functools
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any


def file_of(module: Any) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) else None


def places_of(module: Any) -> list[Path]:
    """A package's folders, or a module's file."""
    folders = getattr(module, "__dict__", {}).get("__path__", ())
    places = list(map(Path, folders))
    if not places and (file := file_of(module)):
        return [file]
    return places


def module_of(item: Any) -> ModuleType | None:
    if isinstance(item, ModuleType):
        return item
    return sys.modules.get(item.__module__) if isinstance(item, FunctionType | type) else None


def is_library(module: Any) -> bool:
    """Python's own, an installed one, or optreward."""
    return module is not None and all(map(is_installed, places_of(module)))


def is_installed(path: Path) -> bool:
    return any(map(path.resolve().is_relative_to, _libraries()))


@functools.cache
def _libraries() -> list[Path]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [
        *site.getsitepackages(),
        site.getusersitepackages(),
        "/dev",
        "/etc",
        "/proc",
        "/sys",
    ]
    if sys.prefix != sys.base_prefix:  # Windows lists a venv's own folder, which may be a project.
        folders = [each for each in folders if each != sys.prefix]
    return [Path(each).resolve() for each in folders] + [Path(__file__).resolve().parent.parent]


def sources_behind(modules: list[ModuleType]) -> Iterator[Path]:
    """The files of these modules and of those that they use, but for installed libraries."""
    return filter(None, map(_source_of, modules_behind(modules)))


def modules_behind(modules: list[ModuleType]) -> Iterator[ModuleType]:
    seen = set()
    waiting = list(modules)
    for module in waiting:
        if not module or id(module) in seen or module.__name__ == "__main__" or is_library(module):
            continue
        seen.add(id(module))
        waiting += filter(None, map(module_of, list(vars(module).values())))
        if file := _source_of(module):
            waiting += filter(None, map(sys.modules.get, _imported_from(file, module)))
        yield module


def _source_of(module: ModuleType) -> Path | None:
    file = file_of(module)
    return file if file and file.suffix == ".py" and file.is_file() else None


def _imported_from(source: Path, module: ModuleType) -> Iterator[str]:
    """The modules from which it takes names: a constant does not say where it came from."""
    with suppress(SyntaxError, ImportError):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                name = "." * node.level + (node.module or "")
                yield importlib.util.resolve_name(name, module.__package__)
