"""Gathering the methods of a user's class, with all that they use, apart from its files.

The result is plain Python. It can be run with ordinary errors, hashed, pickled by value and
compiled. Modules, plain classes, dataclasses and `self` become `Constants` that hold only the names
that are used.
"""

import dis
import functools
import linecache
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from numba.core.dispatcher import Dispatcher

from optreward.compiler.constants import Constants, frozen, holds_constants
from optreward.compiler.list_indexes import NO_INDEX
from optreward.core.errors import InputError
from optreward.core.settings import Settings
from optreward.usercode.modules import is_installed

_ATTRIBUTES = "LOAD_ATTR", "LOAD_METHOD"
_INDEXES = "BINARY_SUBSCR", "STORE_SUBSCR"
_RANDOM_MODULES = "random", "_random", "numpy.random", "secrets"
_REFUSED = {
    "STORE_GLOBAL": "Keep what changes in `state`, and not in a global.",
    "IMPORT_NAME": "Move the import to the top of the file.",
    "LOAD_GLOBAL super": "Name the class, as in Parent.step(self, ...).",
}


def place(file: str, line: int | None) -> str:
    """A line of a user's code, as a message shows it."""
    linecache.checkcache(file)
    text = linecache.getline(file, line or 0).strip()
    return f"{Path(file).name}, line {line}" + (f" (`{text}`)" if text else "")


def _uses(code: CodeType) -> Iterator[tuple[dis.Instruction, list[str], bool]]:
    """Each instruction, also of inner functions, with the attributes then taken from its value.

    The last item says whether the result of that is an index.
    """
    steps = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        end = at + 1
        while end < len(steps) and steps[end].opname in _ATTRIBUTES:
            end += 1
        is_index = end < len(steps) and steps[end].opname in _INDEXES
        yield step, [each.argval for each in steps[at + 1 : end]], is_index
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _uses(inner)


class Gathered:
    """Some `methods` of an instance, bound to its constants. Messages call it by `title`."""

    def __init__(self, instance: Settings, methods: Sequence[str], title: str) -> None:
        self.instance = instance
        self.title = title
        self.methods = Constants()
        self.files: set[str] = set()
        self._packages = {kind.__module__.partition(".")[0] for kind in type(instance).__mro__}
        self._packages -= {"builtins", "pydantic"}
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._attributes: dict[str, None] = {}  # The names that the code reads, in order.
        self._holders: list[tuple[Any, Constants]] = []
        for name in methods:
            self._take_from_self(name)

    def _refusal(self, where: str, reason: str) -> InputError:
        return InputError(f"{self.title} cannot be compiled, at {where}. {reason}")

    def _take_from_self(self, name: str) -> None:
        """Gather an attribute of the instance, if it has one. Any variable may be `self`."""
        instance = self.instance
        taken = vars(self.methods)
        declared = name in type(instance).model_fields or not hasattr(Settings, name)
        if name not in taken and name != "name" and declared and hasattr(instance, name):
            taken[name] = None  # A method may call itself.
            taken[name] = self._value(getattr(instance, name), [], f"self.{name}")

    def _take_from_holders(self, where: str) -> None:
        """Plain classes can be passed on too, so each gives all the attributes that are read."""
        for holder, constants in list(self._holders):
            taken = vars(constants)
            for name in list(self._attributes):
                if name not in taken and not name.startswith("__") and hasattr(holder, name):
                    taken[name] = None
                    taken[name] = self._value(getattr(holder, name), [], where)

    def _holder(self, item: Any, where: str) -> Any:
        if id(item) not in self._copies:
            self._copies[id(item)] = item, Constants()
            self._holders.append(self._copies[id(item)])
            self._take_from_holders(where)
        return self._copies[id(item)][1]

    def _default(self, item: Any, where: str) -> Any:
        """Which of a module's names are used is known only where code names the module itself."""
        return item if isinstance(item, ModuleType) else self._value(item, [], where)

    def _refuse_list_as_index(self, item: Any, attributes: list[str], where: str) -> None:
        """A list would be frozen to a tuple. `list_indexes.py` follows those in variables."""
        for name in attributes:
            item = getattr(item, name, None)
        if isinstance(item, list):
            raise self._refusal(where, NO_INDEX)

    def _value(self, item: Any, attributes: list[str], where: str) -> Any:
        home = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", None)
        home = home or type(getattr(item, "__self__", item)).__module__
        if any(f"{home}.".startswith(f"{name}.") for name in _RANDOM_MODULES):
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
        if holds_constants(item):
            return self._holder(item, where)
        if isinstance(item, MethodType) and holds_constants(item.__self__):
            holder = self._holder(item.__self__, where)
            return functools.partial(self._function(item.__func__), holder)
        function = item.py_func if isinstance(item, Dispatcher) else item
        if isinstance(function, FunctionType):
            known = str(function.__module__).partition(".")[0] in self._packages
            if known or not is_installed(Path(function.__code__.co_filename)):
                return self._function(function)
        return frozen(item)

    def _function(self, function: Any) -> FunctionType:
        if id(function) in self._copies:
            return self._copies[id(function)][1]  # type: ignore[no-any-return]
        code = function.__code__
        names: dict[str, Any] = {"__name__": __name__}
        names["__builtins__"] = function.__builtins__  # NumPy imports through its caller's.
        outer = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        cells = {name: CellType() for name in outer}
        copy = FunctionType(code, names, None, None, tuple(cells.values()))
        copy.__qualname__ = f"<{code.co_name}>"
        self._copies[id(function)] = function, copy
        self.files.add(code.co_filename)
        heading = place(code.co_filename, code.co_firstlineno)
        if function.__defaults__:
            copy.__defaults__ = tuple(
                self._default(item, heading) for item in function.__defaults__
            )
        if function.__kwdefaults__:
            defaults = function.__kwdefaults__.items()
            copy.__kwdefaults__ = {name: self._default(item, heading) for name, item in defaults}
        for step, attributes, is_index in _uses(code):
            name = step.argval
            where = functools.partial(place, code.co_filename, _line_of(step))
            if step.opname in _ATTRIBUTES:
                self._take_from_self(name)
                if name not in self._attributes:
                    self._attributes[name] = None
                    self._take_from_holders(where())
                continue
            mend = _REFUSED.get(step.opname) or _REFUSED.get(f"{step.opname} {name}")
            if mend:
                raise self._refusal(where(), mend)
            if step.opname == "LOAD_GLOBAL" and name in function.__globals__:
                item = function.__globals__[name]
                names[name] = self._value(item, attributes, where())
            elif step.opname == "LOAD_DEREF" and name in outer:
                item = outer[name].cell_contents
                cells[name].cell_contents = self._value(item, attributes, where())
            elif step.opname.startswith("LOAD_FAST") and name == "self" and is_index:
                item = self.instance
            else:
                continue
            if is_index:
                self._refuse_list_as_index(item, attributes, where())
        return copy


def _line_of(step: dis.Instruction) -> int | None:
    return step.positions.lineno if step.positions else None
