"""From a simulator's gathered methods to the function that learners call.

Every index is checked, so a fault cannot spoil memory. The function then only says that it failed.
It has kept the state from before, from which Python takes the step again to name the line.
"""

from typing import Any

import numba
import numpy as np
from numba import carray

from optreward.compiler import copying, luck
from optreward.compiler.gathering import Constants
from optreward.compiler.results import holds, write
from optreward.core import dynamics
from optreward.core.dynamics import DRAW, FAILED, GOES_ON, RESET, STEP, TERMINATED, pointer
from optreward.core.kernels import Callback

OWN: Any = None
"""Each simulator's copy of the next two functions finds its methods and layout here."""


def _perform(request: int, key: Any, age: int, row: Any) -> Any:
    states = carray(pointer(row, OWN.state_at), 2, OWN.state)
    states[1] = states[0]
    luck.start(carray(pointer(row, OWN.stream_at), 1, np.uint64), key, age + (request == STEP))
    state, random, status = states[0], luck.as_random(pointer(row, OWN.stream_at)), GOES_ON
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
        if write(variables, 0, OWN.methods.variables(state)) != OWN.variables:
            return FAILED
    observation = carray(pointer(row, OWN.observation_at), OWN.size, np.float32)
    return status if write(observation, 0, OWN.methods.observe(state)) == OWN.size else FAILED


def _enter(request: int, copy: int, key: Any, age: int, clock: int, shared: Any, row: Any) -> Any:
    try:
        return OWN.perform(request, key, age, row)
    except Exception:
        return FAILED


def _chosen(action: Any) -> Any:
    return int(action[0])


def _set(action: Any) -> Any:
    return action.copy()


def compiled(methods: Constants, layout: dict[str, Any], version: str) -> Callback:
    own = {**layout, "methods": methods}
    own["action"] = numba.njit(_set if layout["continuous"] else _chosen)
    return copying.compiled(_enter, _perform, dynamics.SIGNATURE, version, **own)
