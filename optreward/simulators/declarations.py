"""Checking the actions and observations that a simulator declares."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from optreward.compiler.declarations import Declarations, are_names
from optreward.core.arrays import Floats
from optreward.core.errors import refuse_past
from optreward.simulators.dynamics import MAX_ACTIONS, MAX_NUMBERS, Spaces
from optreward.simulators.interface import Simulator


def of(simulator: Simulator) -> Declarations:
    return Declarations(simulator, f"Simulator {type(simulator).__name__}")


def _is_pair_of_numbers(ends: object) -> bool:
    if not isinstance(ends, tuple | list):
        return False
    return len(ends) == 2 and all(isinstance(end, Real) for end in ends)


def _ranges(simulator: Simulator, what: str) -> Floats:
    given = getattr(simulator, what)
    paired = isinstance(given, Mapping) and all(map(_is_pair_of_numbers, given.values()))
    if not (paired and are_names(given) and all(low < high for low, high in given.values())):
        raise of(simulator).refusal(what, 'a lowest and a highest for each name: {"x": (-1, 1)}')
    return np.array(list(given.values()), float)


def spaces_of(simulator: Simulator, size: int) -> Spaces:
    """What a simulator's agents see and do, if its observations have so many numbers."""
    actions = of(simulator).value("actions")
    if not (are_names(actions) and actions):
        raise of(simulator).refusal(
            "actions", 'names, as in ("left", "right"), or {"push": (-1, 1)}'
        )
    refuse_past(MAX_ACTIONS, len(actions), "The actions of a simulator", "Declare fewer.")
    refuse_past(MAX_NUMBERS, size, "The numbers of an observation", "Use a trainer for images.")
    limits = _ranges(simulator, "actions") if isinstance(actions, Mapping) else None
    if simulator.observations is None:
        endless = np.tile([-np.inf, np.inf], (size, 1))
        return Spaces([f"observation_{at}" for at in range(size)], endless, list(actions), limits)
    ranges = _ranges(simulator, "observations")
    return Spaces(list(simulator.observations), ranges, list(actions), limits)
