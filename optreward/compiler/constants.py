"""What compiled code reads from outside its functions, in forms that it cannot change."""

import dataclasses
import sys
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numba.extending import typeof_impl

from optreward.usercode.modules import file_of, is_installed

_HEAP_TYPE = 1 << 9  # The flag of a class that was made by a `class` statement.


class Constants(SimpleNamespace):
    """What stands for a module, a plain class or `self`: the attributes that the code uses."""

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"compiled code cannot change `{name}`. Keep what changes in `state`")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"there is no setting, constant or method `{name}`")

    def __call__(self, *given: Any, **named: Any) -> NoReturn:
        raise TypeError("compiled code cannot make an object. Make it outside, or use a NamedTuple")


class ListOfIntegers(tuple[int, ...]):
    """A tuple that the user wrote as a list. As an array's index it would mean something else."""


@typeof_impl.register(ListOfIntegers)  # type: ignore[untyped-decorator]
def _type_of_list(numbers: ListOfIntegers, context: Any) -> Any:
    return typeof_impl(tuple(numbers), context)


def frozen(value: Any) -> Any:
    """Numba takes arrays and tuples as constants, but no lists. It loses writes to them."""
    if isinstance(value, list):
        items = tuple(map(frozen, value))
        if {type(item) for item in items} == {int, float}:
            return tuple(map(float, items))
        if items and all(isinstance(item, int | np.integer) for item in items):
            return ListOfIntegers(items)
        return items
    if type(value) is tuple:
        return tuple(map(frozen, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(frozen, value))
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return value


def holds_constants(item: Any) -> bool:
    """Whether it is a plain class of the user's, a dataclass's instance or a `SimpleNamespace`."""
    if not isinstance(item, type):
        return dataclasses.is_dataclass(item) or type(item) is SimpleNamespace
    if type(item) is not type or not all(base.__flags__ & _HEAP_TYPE for base in item.mro()[:-1]):
        return False
    file = file_of(sys.modules.get(item.__module__))
    return bool(item.__flags__ & _HEAP_TYPE) and not (file and is_installed(file))
