"""Checking the names and the state that a user's class declares."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from optreward.core.errors import InputError, quote, refuse_past

MAX_STATE = 1_000_000  # numbers
MAX_NAMES = 1000  # of one kind

_TYPES = {float: "f8", int: "i8", bool: "?"}


def are_names(names: Any) -> bool:
    listed = isinstance(names, list | tuple | Mapping) and all(isinstance(n, str) for n in names)
    return listed and len(set(names)) == len(names)


class Declarations(NamedTuple):
    """The attributes of a user's class, each checked as it is read."""

    instance: Any
    title: str
    """What messages call the class."""

    def value(self, what: str) -> Any:
        try:
            return getattr(self.instance, what)
        except AttributeError as error:
            if hasattr(type(self.instance), what):
                raise InputError(f"{self.title}: `{what}` raised {error!r}.") from None
            raise InputError(f"{self.title} does not declare `{what}`.") from None

    def refusal(self, what: str, wanted: str) -> InputError:
        return InputError(f"{self.title}: {what} = {quote(self.value(what))} must be {wanted}.")

    def names(self, what: str, most: int = MAX_NAMES) -> list[str]:
        names = self.value(what)
        if isinstance(names, str):
            raise self.refusal(what, f"a tuple. One name needs a comma after it: ({names!r},)")
        if (
            not are_names(names)
            or isinstance(names, Mapping)
            or not all(map(str.isidentifier, names))
        ):
            raise self.refusal(what, 'different names without spaces, as in ("own", "speed")')
        refuse_past(most, len(names), f"{self.title}: its {what}", "Declare fewer.")
        return list(names)

    def state(self, what: str, most: int = MAX_STATE, needed: bool = True) -> np.dtype[Any]:
        declared = self.value(what)
        fields = []
        wanted = 'a type for each name, as in {"x": float, "cells": (int, 7, 7), "open": bool}'
        if not (isinstance(declared, Mapping) and are_names(declared)) or (needed and not declared):
            raise self.refusal(what, wanted)
        for name, field in declared.items():
            kind = field
            shape: list[Any] = []
            if isinstance(field, tuple | list) and field:
                kind, *shape = field
            sized = all(isinstance(size, Integral) and int(size) > 0 for size in shape)
            if not (name.isidentifier() and sized and any(kind is each for each in _TYPES)):
                raise self.refusal(what, wanted)
            if shape and kind is bool:
                raise self.refusal(what, f"free of arrays of bool: let {name!r} hold int")
            fields.append((name, _TYPES[kind], tuple(map(int, shape))))
        size = sum(math.prod(shape) for *_, shape in fields)
        refuse_past(most, size, f"{self.title}: the numbers of its {what}", "Use smaller arrays.")
        return np.dtype(fields, align=True)
