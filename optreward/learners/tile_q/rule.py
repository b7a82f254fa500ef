"""Watkins's Q(lambda), linear in a tile coding.

Q(s, a) is the sum of a weight w for each tile that s lies in, one in each tiling. After a step,

    e(tile, a) = 1 for the tiles of s, or e + 1 if traces accumulate
    delta = reward + gamma * max Q(s', .) - Q(s, a)
    w += alpha / tilings * delta * e        e *= gamma * lambda

All traces are cleared before an action that is not greedy, and when an episode ends.

A step touches only its own tiles, however many traces there are. The table holds w' and e', where
e = fade * e' and w = w' + credit * e', and only the two numbers `fade` and `credit` change for the
rest. They are *settled* into the table when traces are cleared, or before `fade` costs precision.
Nothing here knows the device: a `Real` is one float64, or a vector of them.
"""

from typing import Any, TypeAlias

import numpy as np

from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real

FAINTEST_FADE = 2.0**-16
FAINTEST_TRACE = 2.0**-30

SETTINGS = np.dtype(
    [
        ("tilings", "i8"),
        ("random_ties", "i8"),
        ("alpha", "f8"),
        ("epsilon", "f8"),
        ("gamma", "f8"),
        ("lam", "f8"),
        ("q_init", "f8"),
        ("q_noise", "f8"),
        ("trace_kept", "f8"),  # 1 if traces accumulate, and 0 if they are replaced
    ]
)
TRACES = np.dtype(
    [
        ("fade", "f8"),
        ("credit", "f8"),
        ("count", "i8"),  # of those that are not 0
    ]
)

TileSettings: TypeAlias = Any
"""One SETTINGS."""
Traces: TypeAlias = Any
"""One TRACES."""


@inlined
def first_weight(settings: TileSettings, uniform: float) -> float:
    noise = settings.q_noise * (2 * uniform - 1)
    return float((settings.q_init + noise) / settings.tilings)


@inlined
def true_weight(stored_weight: Real, stored_trace: Real, credit: float) -> Real:
    return stored_weight + credit * stored_trace


@inlined
def raised_trace(stored_trace: Real, trace_kept: float, fade: float) -> Real:
    """The stored trace of the action taken, in a tile of the state left."""
    return stored_trace * trace_kept + 1 / fade


@inlined
def td_error(reward: float, q_value: float, next_value: float, gamma: float) -> float:
    return reward - q_value + gamma * next_value


@inlined
def learn(traces: Traces, settings: TileSettings, delta: float, goes_on: bool) -> None:
    """Move every weight by its trace, and then let the traces fade, or clear them at an end."""
    traces.credit += settings.alpha / settings.tilings * delta * traces.fade
    if goes_on:
        traces.fade *= settings.gamma * settings.lam
    else:
        traces.fade = 0.0


@inlined
def must_settle(traces: Traces) -> bool:
    return bool(traces.fade <= FAINTEST_FADE)


@inlined
def settled_trace(stored_trace: float, fade: float) -> float:
    trace = stored_trace * fade
    return trace if trace > FAINTEST_TRACE else 0.0
