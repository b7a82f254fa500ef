"""From a simulator's gathered methods to the function that learners call.

When a check fails, the function leaves the status of `compiler/stops.py` in place of the row's
random stream. It has also kept the state from before, from which Python can take the step again.
"""

import sys
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import types

from optreward.compiler import copier, random_stream
from optreward.compiler.cache_key import CacheKey
from optreward.compiler.constants import Constants
from optreward.compiler.memory import array_at, copy_bytes, record_at
from optreward.compiler.methods import Methods
from optreward.compiler.results import are_within, gives_nothing, has_names, holds, write
from optreward.core.arrays import Floats
from optreward.core.settings import MAX_VALUE
from optreward.numerics.addresses import pointer
from optreward.numerics.kernels import Callback, inlined
from optreward.simulators import dynamics
from optreward.simulators.dynamics import DRAW, FAILED, GOES_ON, RESET, STEP, TERMINATED
from optreward.simulators.labels import label_bits

_MOST_OBSERVED = np.float32(MAX_VALUE)
_MOST_FINITE = sys.float_info.max

LINKED: Any = None
"""Each simulator's copy of the next two functions finds its methods and its layout here."""


def _perform(request: int, key: np.uint64, age: int, row: types.voidptr) -> int:
    state = record_at(row, LINKED.state_at, LINKED.state)
    copy_bytes(row, LINKED.state_at + LINKED.state_size, LINKED.state_at, LINKED.state_size)
    turn = age + 1 if request == STEP else age
    random_stream.start(array_at(row, LINKED.stream_at, 1, np.uint64), key, turn)
    random = random_stream.as_random(pointer(row, LINKED.stream_at))

    status = GOES_ON
    if request == DRAW:
        LINKED.methods.draw_environment(state, random)
        return status
    if request == RESET:
        LINKED.methods.reset(state, random)
    else:
        _clear(array_at(row, LINKED.terms_at, LINKED.amounts, np.float64))
        terms = record_at(row, LINKED.terms_at, LINKED.terms)
        events = record_at(row, LINKED.events_at, LINKED.events)
        action = LINKED.action(array_at(row, 0, LINKED.action_size, np.float64))
        if holds(LINKED.methods.step(state, action, terms, events, random)):
            status = TERMINATED
        if LINKED.labels_at:
            bits = label_bits(LINKED.methods.labels(state))
            array_at(row, LINKED.labels_at, 1, np.int64)[0] = bits

    variables = array_at(row, LINKED.variables_at, LINKED.variables, np.float64)
    given = LINKED.methods.variables(state)
    if write(variables, 0, given) != len(variables) or not has_names(given, LINKED.variable_names):
        raise ValueError
    observation = array_at(row, LINKED.observation_at, LINKED.size, np.float32)
    if write(observation, 0, LINKED.methods.observe(state)) != len(observation):
        raise ValueError
    if not (are_within(observation, _MOST_OBSERVED) and are_within(variables, _MOST_FINITE)):
        raise ValueError
    return status


def _enter(
    request: int,
    copy: int,
    key: np.uint64,
    age: int,
    clock: int,
    shared: types.voidptr,
    row: types.voidptr,
) -> int:
    status, stop = LINKED.attempt((request, key, age, row))
    if stop:
        array_at(row, LINKED.stream_at, 1, np.uint64)[0] = stop
        return FAILED
    return status  # type: ignore[no-any-return]


@inlined
def _clear(amounts: Floats) -> None:
    for at in range(len(amounts)):
        amounts[at] = 0


@inlined
def _chosen_action(action: Floats) -> int:
    return int(action[0])


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[untyped-decorator]
def _continuous_action(action: Floats) -> Floats:
    return action.copy()


def compiled(methods: Methods, layout: dict[str, Any], key: CacheKey) -> Callback:
    linked = _linked(methods, layout)
    return copier.compiled(_enter, _perform, dynamics.SIGNATURE, key, methods.sites, **linked)


def for_a_card(methods: Methods, layout: dict[str, Any], key: CacheKey) -> str:
    return copier.for_a_card(_enter, key, partial(_in_intermediate_form, methods, layout, key))


def _in_intermediate_form(methods: Methods, layout: dict[str, Any], key: CacheKey) -> str:
    """Only formulas that a card leaves to the CPU read `variables`, so it is not called here."""
    linked = _linked(methods, layout | {"variables": 0})
    signature = dynamics.SIGNATURE
    return copier.in_intermediate_form(_enter, _perform, signature, key, methods.sites, **linked)


def _linked(methods: Methods, layout: dict[str, Any]) -> dict[str, Any]:
    """A method for whose results the `layout` has no place is left uncalled."""
    called = dict(vars(methods.gathered))
    if not layout["labels_at"]:
        called["labels"] = gives_nothing
    if not layout["variables"]:
        called["variables"] = gives_nothing
    return {
        "methods": Constants(**called),
        "action": _continuous_action if layout["continuous"] else _chosen_action,
        "state_size": layout["state"].itemsize,
        **layout,
    }
