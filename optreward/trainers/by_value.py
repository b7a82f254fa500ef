"""Copies of a function that was given in Python, with what it uses of its module or notebook."""

import dataclasses
import io
import pickle
import sys
import threading
from multiprocessing.reduction import ForkingPickler
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from optreward.core.errors import InputError
from optreward.usercode import user_functions

_PICKLING = threading.Lock()

_copies: dict[tuple[str, str], Any] = {}
"""The functions and classes that arrived in this process, by their modules and names."""


def copied_modules(home: ModuleType | None) -> dict[str, ModuleType]:
    """By name. What a script or a notebook defines always travels as a copy."""
    modules = {"__main__": sys.modules["__main__"]}
    if home:
        modules[home.__name__] = home
    return modules


class _Pickler(user_functions.Pickler):
    def __init__(self, stream: io.BytesIO, home: ModuleType | None) -> None:
        super().__init__(stream)
        self._copied = copied_modules(home)
        self.definitions: list[Any] = []
        """The functions and classes at the top of the copied modules that it has met."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, FunctionType | type):
            module = self._copied.get(item.__module__)
            if module and vars(module).get(item.__qualname__) is item:
                self.definitions.append(item)
        return super().reducer_override(item)


def pickled(value: Any, home: ModuleType | None) -> tuple[bytes, list[ModuleType]]:
    """Its pickle, which does not need the module `home`, and the modules that it does refer to."""
    stream = io.BytesIO()
    pickler = _Pickler(stream, home)
    with _PICKLING:
        newly = home and home.__name__ not in cloudpickle.list_registry_pickle_by_value()
        try:
            if newly:
                cloudpickle.register_pickle_by_value(home)
            pickler.dump(value)
            pickler.dump(list(pickler.definitions))
        except Exception as error:
            raise InputError(
                f"trainer.function cannot be sent to workers: {error}. Make that object inside the "
                'function, or put the function in a file and name it as "train.py:train".'
            ) from None
        finally:
            if newly:
                cloudpickle.unregister_pickle_by_value(home)
    return stream.getvalue(), pickler.modules


def unpickled(content: bytes) -> Any:
    """Its functions and classes can then be handed to child processes, as the originals could."""
    unpickler = pickle.Unpickler(io.BytesIO(content))
    value = unpickler.load()
    for definition in unpickler.load():
        _copies[definition.__module__, definition.__qualname__] = definition
        if definition.__module__ == "__main__":
            setattr(sys.modules["__main__"], definition.__qualname__, definition)
    ForkingPickler.reducer_override = _by_name  # type: ignore[method-assign]
    return value


def _by_name(pickler: Any, item: Any) -> Any:
    """Pickle would look for a copy in its module. A child has the same copies as its parent."""
    if isinstance(item, FunctionType | type):
        name = item.__module__, item.__qualname__
        if _copies.get(name) is item:
            return _copy_named, name
    return NotImplemented


def _copy_named(module: str, name: str) -> Any:
    return _copies[module, name]


def with_entry_point(spec: Any, home: ModuleType | None) -> Any:
    """A Gymnasium spec. If it names a class of a copied module, it holds that class instead."""
    if isinstance(spec.entry_point, str):
        module_name, _, name = spec.entry_point.partition(":")
        module = copied_modules(home).get(module_name)
        if module and hasattr(module, name):
            return dataclasses.replace(spec, entry_point=getattr(module, name))
    return spec
