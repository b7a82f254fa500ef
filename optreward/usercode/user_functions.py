"""A user's function: sending it to workers, and noticing when it has changed.

A run may resume only while its stored results are still right. Source files, and the data that code
is seen to read, are hashed. Not everything can be seen, so a few results are also computed again.
What code reads in a worker process is seen by `usercode.journal` instead.
"""

import ast
import functools
import io
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from optreward.core.errors import InputError, quote, suggest
from optreward.core.hashes import short_hash
from optreward.usercode.loader import MODULE, Neighbours, importable, name_of, source_file
from optreward.usercode.modules import (
    module_of,
    sources_behind,
)
from optreward.usercode.reads import noting_reads


class UserFunction:
    """A user's function, named by its file or given in Python. It pickles by value."""

    def __init__(self, key: str, given: Any, beside: Neighbours | None = None) -> None:
        """It shares the modules of code that was loaded `beside` it, from the same folder."""
        self.file = source_file(given) if isinstance(given, str) else None
        self.shares_classes = False
        self._function: Callable[..., Any] = given
        self._neighbours: Neighbours | None = None
        self._imports = False
        """Whether it may import a neighbour when it is called."""
        self._read: set[Path] = set()
        if self.file:
            self._load(key, self.file, given.rpartition(":")[2], beside)
        self.name = f"{key} ({name_of(self._function).partition(',')[0]})"
        pickled, _ = self._pickled(self._function)
        self.identity = Path(given).name if self.file else name_of(given)
        """The same wherever its file lies."""
        self.definitions = {} if self.file else {self.name: short_hash(pickled)}
        """The hash of a function that no file holds."""

    def _load(self, key: str, file: Path, wanted: str, beside: Neighbours | None) -> None:
        neighbours = Neighbours(file.parent)
        self._neighbours = neighbours
        if beside and beside.paths[0] == str(file.parent):
            neighbours.paths = list(beside.paths)
            neighbours.modules = beside.modules
            self.shares_classes = True
        with self.watched():
            names = neighbours.run(key, file)
        if not callable(names.get(wanted)):
            defined = [name for name in names if getattr(names[name], "__module__", "") == MODULE]
            mend = suggest(wanted, defined) if defined else "Define it there."
            raise InputError(f"{key}: {file} has no function {quote(wanted)}. {mend}")
        self._function = names[wanted]
        sources = {file, *neighbours.sources}
        self._read.update(sources)
        self._imports = any(map(_imports_late, sources))
        if not self._imports:
            neighbours.modules = {}  # Workers then get only what the function uses.

    def __call__(self, *arguments: Any) -> Any:
        with importable(self._neighbours if self._imports else None):
            return self._function(*arguments)

    def watched(self) -> AbstractContextManager[None]:
        """Meanwhile the files that this thread reads count as the function's data."""
        return noting_reads(self._read)

    @property
    def home(self) -> Path | None:
        return self.file.parent if self.file else None

    def files(self) -> list[Path]:
        """Those that it is seen to depend on."""
        _, modules = self._pickled(self._function)
        if self._neighbours:
            modules += self._neighbours.modules.values()
        return sorted(filter(os.path.isfile, {*self._read, *sources_behind(modules)}))

    def _pickled(self, value: Any) -> tuple[bytes, list[ModuleType]]:
        """With the modules that it refers to."""
        stream = io.BytesIO()
        pickler = Pickler(stream)
        try:
            with self._neighbours.namesakes_hidden() if self._neighbours else nullcontext():
                pickler.dump(value)
        except Exception as error:
            raise InputError(
                f"{self.name} cannot be sent to workers: {error}. Let it use only plain data."
            ) from None
        return stream.getvalue(), pickler.modules

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (UserFunction,), self._pickled(vars(self))[0]

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the modules that a pickle refers to."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.modules: list[ModuleType] = []

    def reducer_override(self, item: Any) -> Any:
        if module := module_of(item):
            self.modules.append(module)
        if isinstance(item, functools.cached_property):  # In Python 3.11 it holds a lock.
            return functools.cached_property, (item.func,), {"attrname": item.attrname}
        cached = isinstance(item, functools._lru_cache_wrapper)
        if cached and item.__module__ not in sys.modules:  # cloudpickle would go by its name.
            return functools.cache, (item.__wrapped__,)
        return super().reducer_override(item)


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
