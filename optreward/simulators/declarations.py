"""Checking what a simulator declares."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from optreward.core.dynamics import MAX_ACTIONS, MAX_NUMBERS, Spaces
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.estimates import Floats
from optreward.simulators.interface import Simulator

MAX_STATE = 1_000_000  # numbers
MAX_NAMES = 1000  # of terms, or of events

_TYPES = {float: "f8", int: "i8", bool: "?"}


def _declared(simulator: Simulator, what: str) -> Any:
    try:
        return getattr(simulator, what)
    except AttributeError as error:
        own = type(simulator).__name__
        if hasattr(type(simulator), what):
            raise InputError(f"Simulator {own}: `{what}` raised {error!r}.") from None
        raise InputError(f"Simulator {own} does not declare `{what}`.") from None


def _refusal(simulator: Simulator, what: str, wanted: str) -> InputError:
    given = quote(getattr(simulator, what))
    return InputError(f"Simulator {type(simulator).__name__}: {what} = {given} must be {wanted}.")


def _are_names(names: Any) -> bool:
    listed = isinstance(names, list | tuple | Mapping) and all(isinstance(n, str) for n in names)
    return listed and len(set(names)) == len(names)


def names_of(simulator: Simulator, what: str) -> list[str]:
    """Its terms or its events."""
    names = _declared(simulator, what)
    if not _are_names(names) or isinstance(names, Mapping) or not all(map(str.isidentifier, names)):
        raise _refusal(simulator, what, 'different names without spaces, as in ("own", "speed")')
    refuse_past(MAX_NAMES, len(names), f"The {what} of a simulator", "Declare fewer.")
    return list(names)


def state_of(simulator: Simulator) -> np.dtype[Any]:
    declared, fields = _declared(simulator, "state"), []
    wanted = 'a type for each name, as in {"x": float, "cells": (int, 7, 7), "open": bool}'
    if not (declared and isinstance(declared, Mapping) and _are_names(declared)):
        raise _refusal(simulator, "state", wanted)
    for name, own in declared.items():
        kind, *shape = own if isinstance(own, tuple | list) and own else [own]
        sized = all(isinstance(size, Integral) and int(size) > 0 for size in shape)
        if not (name.isidentifier() and sized and any(kind is each for each in _TYPES)):
            raise _refusal(simulator, "state", wanted)
        if shape and kind is bool:
            raise _refusal(simulator, "state", f"free of arrays of bool: let {name!r} hold int")
        fields.append((name, _TYPES[kind], tuple(map(int, shape))))
    size = sum(math.prod(shape) for *_, shape in fields)
    refuse_past(MAX_STATE, size, "The numbers of a simulator's state", "Use smaller arrays.")
    return np.dtype(fields, align=True)


def _ranges(simulator: Simulator, what: str) -> Floats:
    given = getattr(simulator, what)
    paired = isinstance(given, Mapping) and all(
        isinstance(ends, tuple | list) and [isinstance(end, Real) for end in ends] == [True] * 2
        for ends in given.values()
    )
    if not (paired and _are_names(given) and all(low < high for low, high in given.values())):
        raise _refusal(simulator, what, 'a lowest and a highest for each name: {"x": (-1, 1)}')
    return np.array(list(given.values()), float)


def spaces_of(simulator: Simulator, size: int) -> Spaces:
    """For observations of so many numbers."""
    actions = _declared(simulator, "actions")
    if not (_are_names(actions) and actions):
        raise _refusal(simulator, "actions", 'names, as in ("left", "right"), or {"push": (-1, 1)}')
    refuse_past(MAX_ACTIONS, len(actions), "The actions of a simulator", "Declare fewer.")
    refuse_past(MAX_NUMBERS, size, "The numbers of an observation", "Use a trainer for images.")
    limits = _ranges(simulator, "actions") if isinstance(actions, Mapping) else None
    if simulator.observations is None:
        endless = np.tile([-np.inf, np.inf], (size, 1))
        return Spaces([f"observation_{at}" for at in range(size)], endless, list(actions), limits)
    ranges = _ranges(simulator, "observations")
    return Spaces(list(simulator.observations), ranges, list(actions), limits)
