"""From a simulator's gathered methods to the function that learners call.

When a check fails, the function leaves the status of `compiler/stops.py` in place of the row's
random stream. It has also kept the state from before, from which Python can take the step again.
"""

import sys
from typing import Any

import numba
import numpy as np
from numba import carray

from optreward.compiler import copier, random_stream
from optreward.compiler.cache_key import CacheKey
from optreward.compiler.methods import Methods
from optreward.compiler.results import are_within, has_names, holds, write
from optreward.core.settings import MAX_VALUE
from optreward.numerics.addresses import pointer
from optreward.numerics.kernels import Callback
from optreward.simulators import dynamics
from optreward.simulators.dynamics import DRAW, FAILED, GOES_ON, RESET, STEP, TERMINATED

_MOST_OBSERVED, _MOST_FINITE = np.float32(MAX_VALUE), sys.float_info.max

OWN: Any = None
"""Each simulator's copy of the next two functions finds its methods and layout here."""


def _perform(request: int, key: Any, age: int, row: Any) -> Any:
    states = carray(pointer(row, OWN.state_at), 2, OWN.state)
    states[1] = states[0]
    random_stream.start(
        carray(pointer(row, OWN.stream_at), 1, np.uint64), key, age + (request == STEP)
    )
    state, random, status = states[0], random_stream.as_random(pointer(row, OWN.stream_at)), GOES_ON
    if request == DRAW:
        OWN.methods.draw_environment(state, random)
        return status
    if request == RESET:
        OWN.methods.reset(state, random)
    else:
        amounts = carray(pointer(row, OWN.terms_at), OWN.amounts, np.float64)
        for at in range(OWN.amounts):
            amounts[at] = 0
        terms = carray(pointer(row, OWN.terms_at), 1, OWN.terms)[0]
        events = carray(pointer(row, OWN.events_at), 1, OWN.events)[0]
        action = OWN.action(carray(pointer(row, 0), OWN.action_size, np.float64))
        if holds(OWN.methods.step(state, action, terms, events, random)):
            status = TERMINATED
    variables = carray(pointer(row, OWN.variables_at), OWN.variables, np.float64)
    given = OWN.methods.variables(state)
    if write(variables, 0, given) != OWN.variables or not has_names(given, OWN.variable_names):
        raise ValueError
    observation = carray(pointer(row, OWN.observation_at), OWN.size, np.float32)
    if write(observation, 0, OWN.methods.observe(state)) != OWN.size:
        raise ValueError
    if not (are_within(observation, _MOST_OBSERVED) and are_within(variables, _MOST_FINITE)):
        raise ValueError
    return status


def _enter(request: int, copy: int, key: Any, age: int, clock: int, shared: Any, row: Any) -> Any:
    status, stop = OWN.attempt((request, key, age, row))
    if stop:
        carray(pointer(row, OWN.stream_at), 1, np.uint64)[0] = stop
        return FAILED
    return status


def _chosen(action: Any) -> Any:
    return int(action[0])


def _set(action: Any) -> Any:
    return action.copy()


def compiled(methods: Methods, layout: dict[str, Any], key: CacheKey) -> Callback:
    constants = {**layout, "methods": methods.gathered}
    constants["action"] = numba.njit(_set if layout["continuous"] else _chosen)
    return copier.compiled(_enter, _perform, dynamics.SIGNATURE, key, methods.sites, **constants)
