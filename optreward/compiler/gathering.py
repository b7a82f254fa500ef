"""Gathering the methods of a user's class, with all that they use, apart from its files.

The result is plain Python. It can be run with ordinary errors, hashed, pickled by value and
compiled. Modules and `self` become `Constants` that hold only the names that are used.
"""

import dis
import functools
import linecache
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numba.core.dispatcher import Dispatcher

from optreward.core.errors import InputError
from optreward.core.modules import is_installed
from optreward.core.settings import Settings

_ATTRIBUTES = "LOAD_ATTR", "LOAD_METHOD"
_DICE = "random", "_random", "numpy.random", "secrets"
_REFUSED = {
    "STORE_GLOBAL": "Keep what changes in `state`, and not in a global.",
    "IMPORT_NAME": "Move the import to the top of the file.",
    "LOAD_GLOBAL super": "Name the class, as in Parent.step(self, ...).",
}


class Constants(SimpleNamespace):
    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"compiled code cannot change `{name}`. Keep what changes in `state`")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"there is no setting, constant or method `{name}`")


def place(file: str, line: int | None) -> str:
    """A line of a user's code, as a message shows it."""
    linecache.checkcache(file)
    text = linecache.getline(file, line or 0).strip()
    return f"{Path(file).name}, line {line}" + (f" (`{text}`)" if text else "")


def _uses(code: CodeType) -> Iterator[tuple[dis.Instruction, list[str]]]:
    """Each instruction, also of inner functions, with the attributes then taken from its value."""
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        end = at + 1
        while end < len(steps) and steps[end].opname in _ATTRIBUTES:
            end += 1
        yield step, [each.argval for each in steps[at + 1 : end]]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _uses(inner)


def _frozen(value: Any) -> Any:
    """Numba takes arrays and tuples as constants, but no lists."""
    if isinstance(value, list):
        value = tuple(map(_frozen, value))
        if {type(item) for item in value} == {int, float}:
            value = tuple(map(float, value))
    elif isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return value


class Gathered:
    """`methods` has those of an instance, bound to its constants. Messages call it by `title`."""

    def __init__(self, instance: Settings, methods: Sequence[str], title: str) -> None:
        self.instance, self.methods, self.title = instance, Constants(), title
        self.files: set[str] = set()
        self._packages = {kind.__module__.partition(".")[0] for kind in type(instance).__mro__}
        self._packages -= {"builtins", "pydantic"}
        self._copies: dict[int, tuple[Any, Any]] = {}
        for name in methods:
            self._take_from_self(name)

    def _refusal(self, where: str, reason: str) -> InputError:
        return InputError(f"{self.title} cannot be compiled, at {where}. {reason}")

    def _take_from_self(self, name: str) -> None:
        """If it has such an attribute. Any variable may be `self`, since it can be passed on."""
        instance, own = self.instance, vars(self.methods)
        declared = name in type(instance).model_fields or not hasattr(Settings, name)
        if name not in own and name != "name" and declared and hasattr(instance, name):
            own[name] = None  # A method may call itself.
            own[name] = self._value(getattr(instance, name), [], f"self.{name}")

    def _value(self, item: Any, attributes: list[str], where: str) -> Any:
        home = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
        home = home or type(getattr(item, "__self__", item)).__module__
        if any(f"{home}.".startswith(f"{name}.") for name in _DICE):
            raise self._refusal(
                where,
                "That randomness does not follow the run's seed. Draw from the argument `random`, "
                "as in random.uniform(0, 1), and pass it on to your own functions.",
            )
        if isinstance(item, ModuleType) or (isinstance(item, type) and issubclass(item, Settings)):
            _, names = self._copies.setdefault(id(item), (item, Constants()))
            if attributes and hasattr(item, attributes[0]):
                inner = getattr(item, attributes[0])
                vars(names)[attributes[0]] = self._value(inner, attributes[1:], where)
            return names
        if isinstance(item, MethodType) and item.__self__ is self.instance:
            return functools.partial(self._function(item.__func__), self.methods)
        function = item.py_func if isinstance(item, Dispatcher) else item
        if isinstance(function, FunctionType):
            known = str(function.__module__).partition(".")[0] in self._packages
            if known or not is_installed(Path(function.__code__.co_filename)):
                return self._function(function)
        return _frozen(item)

    def _function(self, function: Any) -> FunctionType:
        if id(function) in self._copies:
            return self._copies[id(function)][1]  # type: ignore[no-any-return]
        code, names = function.__code__, {"__name__": __name__}
        names["__builtins__"] = function.__builtins__  # NumPy imports through its caller's.
        outer = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        cells = {name: CellType() for name in outer}
        copy = FunctionType(code, names, None, function.__defaults__, tuple(cells.values()))
        copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, f"<{code.co_name}>"
        self._copies[id(function)] = function, copy
        self.files.add(code.co_filename)
        for step, attributes in _uses(code):
            name, line = step.argval, step.positions and step.positions.lineno
            if step.opname in _ATTRIBUTES:
                self._take_from_self(name)
            elif mend := _REFUSED.get(step.opname) or _REFUSED.get(f"{step.opname} {name}"):
                raise self._refusal(place(code.co_filename, line), mend)
            elif step.opname == "LOAD_GLOBAL" and name in function.__globals__:
                where = place(code.co_filename, line)
                names[name] = self._value(function.__globals__[name], attributes, where)
            elif step.opname == "LOAD_DEREF" and name in outer:
                where = place(code.co_filename, line)
                cells[name].cell_contents = self._value(
                    outer[name].cell_contents, attributes, where
                )
        return copy
