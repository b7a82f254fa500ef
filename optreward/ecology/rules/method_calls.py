"""Running one method of a user's rules for all its agents. The same source is compiled, and is run
in Python to name the line of a fault.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.compiler import random_stream
from optreward.compiler.python_copy import flattened
from optreward.compiler.results import holds, write
from optreward.core.errors import quote
from optreward.core.settings import MAX_VALUE
from optreward.ecology.layout import (
    ALIVE,
    EACH_STEP,
    FIRST_METHOD,
    ON_ACT,
    ON_BIRTH,
    ON_DEATH,
    SENSE,
    WANTS_CHILD,
    WORLD_RULES,
    Key,
)
from optreward.ecology.rules.handles import WorldArrays, compiled_as
from optreward.ecology.rules.views import AgentView, WorldView
from optreward.numerics.addresses import pointer
from optreward.numerics.streams import draw, draws

LINKED: Any = None
"""Each copy of `enter` and `perform` finds the user's methods here."""


def _compiled_random(arrays: WorldArrays, key: Key, step: int, slot: int) -> Any:
    arrays.stream[0] = draw(key, step, slot)
    return random_stream.as_random(pointer(arrays.stream.ctypes.data, 0))


@compiled_as(_compiled_random)
def _random(arrays: WorldArrays, key: Key, step: int, slot: int) -> Any:
    return random_stream.Random(draws(key, step, slot))


def _compiled_sensed(senses: NDArray[np.float32], given: Any) -> None:
    if write(senses, 0, given) != len(senses):
        raise ValueError
    for number in senses:
        if not abs(number) <= MAX_VALUE:
            raise ValueError


@compiled_as(_compiled_sensed)
def _sensed(senses: NDArray[np.float32], given: Any) -> None:
    numbers = flattened("sense", given)
    if len(numbers) != len(senses) or not (np.abs(numbers) <= MAX_VALUE).all():
        raise ValueError(
            f"sense gave {quote(given)}. It must give a finite number for each of its "
            f"{len(senses)} channel(s)"
        )
    senses[:] = numbers


@compiled_as(lambda given: holds(given))
def _wanted(given: Any) -> Any:
    if not (given is None or isinstance(given, bool | np.bool_)):
        raise TypeError(f"wants_child gave {quote(given)}. It must give True or False")
    return bool(given)


def perform(method: int, first: int, arrays: WorldArrays) -> None:
    """Run a method, by its number, for the agents listed from the `first` on."""
    world = WorldView(arrays, 0)
    step = arrays.tally[0]["step"]
    if method == EACH_STEP:
        random = _random(arrays, arrays.settings[0]["key"], step, WORLD_RULES)
        LINKED.methods.each_step(world, random)
        return
    slots = arrays.order if method == ON_ACT else arrays.slots
    channels = len(arrays.senses) // len(arrays.slots)
    for slot in slots[first : arrays.census[0]["listed"]]:
        agent = AgentView(arrays, slot)
        body = arrays.bodies[slot]
        deeds = arrays.deeds[slot]
        random = _random(arrays, body["key"], step, FIRST_METHOD + method)
        if method == ON_DEATH:
            if body["cause"] != ALIVE and not deeds["mourned"]:
                deeds["mourned"] = True
                LINKED.methods.on_death(agent, world, random)
        elif method == ON_BIRTH:
            LINKED.methods.on_birth(agent, AgentView(arrays, deeds["parent"]), world, random)
        elif not agent.alive:
            deeds["wants_child"] = False
        elif method == ON_ACT:
            LINKED.methods.on_act(agent, world, random)
        elif method == WANTS_CHILD:
            deeds["wants_child"] = _wanted(LINKED.methods.wants_child(agent, world, random))
        elif method == SENSE:
            senses = arrays.senses[slot * channels : (slot + 1) * channels]
            _sensed(senses, LINKED.methods.sense(agent, world, random))


def enter(method: int, first: int, table: int) -> int:
    """What the kernel calls. It gives 0, or the status of `compiler/stops.py`."""
    return LINKED.attempt((method, first, LINKED.arrays_at(table)))[1]  # type: ignore[no-any-return]
