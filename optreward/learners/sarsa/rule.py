"""SARSA(lambda) (Sutton and Barto 2018, chapter 12).

The next action a' is chosen first, and then every value with an eligibility trace z learns:

    delta = r + gamma * Q[s', a'] - Q[s, a]
    Q += alpha * delta * z

So the TD error is Q-learning's, with Q[s', a'] as the next value. Taking an action sets its trace
to 1, or adds 1. Traces fade by gamma * lambda a step, and are dropped below `FAINTEST` and when a
return ends. Each function takes the float32 of one agent, or vectors with those of several.
"""

import math

import numpy as np

from optreward.numerics.denormals import TINY, flushed
from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real
from optreward.numerics.vectors import where

FAINTEST = np.float32(1e-4)


@inlined
def step_size(alpha: Real, delta: Real) -> Real:
    """How far a value moves whose trace is 1."""
    return flushed(alpha * delta, TINY)


@inlined
def updated(value: Real, step: Real, trace: Real) -> Real:
    """A value without a trace stays as it is, even if the step has overflowed."""
    return value + where(trace > 0, trace * step, np.float32(0))


@inlined
def renewed(trace: Real, accumulates: Real) -> Real:
    """The trace of the action just taken. `accumulates` is 1, or 0 for replacing traces."""
    return trace * accumulates + np.float32(1)


@inlined
def faded(trace: Real, gamma_lambda: Real) -> Real:
    next_trace = trace * gamma_lambda
    return where(next_trace < FAINTEST, 0, next_trace)


def longest_trace(gamma_lambda: float) -> int:
    """The most steps for which a trace lasts, even one that has accumulated."""
    if gamma_lambda > 0.9999:
        return 1 << 40
    steps = math.log(FAINTEST * (1 - gamma_lambda)) / math.log(max(gamma_lambda, 1e-9))
    return 2 + int(1.01 * steps)
