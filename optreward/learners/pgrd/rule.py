"""A planner that adapts its reward by policy gradient (Sorg, Singh and Lewis 2010).

It counts the transitions T between observations. An untried action leads to each of them equally.
At every step it plans afresh, with R = theta . features clipped to [-1, 1]:

    Q_0 = R        Q_d = R + gamma * T max Q_(d-1)        p = softmax(greed * Q_depth[o])

After it has taken a, and met some fitness:

    z = beta * z + grad log p(a)        theta += alpha * fitness * z, clipped alike

The gradient goes along greedy actions, is shared among ties, and ignores the clip. Each function
takes float64, or vectors of them.
"""

import math

from optreward.numerics import portable
from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real
from optreward.numerics.vectors import magnitude, where

TIED = 1e-12
"""Values as near as this to the best share its gradient."""
FAINTEST = 1e-100  # of a chance or of z, so that neither becomes denormal
LEAST_LOGIT = math.log(FAINTEST)


@inlined
def clipped(value: Real) -> Real:
    return portable.clip(value, -1.0, 1.0)


@inlined
def backed_up(reward: Real, gamma: Real, next_value: Real) -> Real:
    """Q at one depth, from the expected value of what follows at the depth below."""
    return reward + gamma * next_value


@inlined
def softmax_weight(q: Real, highest_q: Real, greed: Real) -> Real:
    """An action's chance, before that is divided by the sum over the actions."""
    logit = greed * (q - highest_q)
    return portable.exp(where(logit < LEAST_LOGIT, LEAST_LOGIT, logit))


@inlined
def score(is_taken: Real, chance: Real, greed: Real) -> Real:
    """The derivative of log p(a) by one action's Q."""
    return greed * (where(is_taken, 1.0, 0.0) - chance)


@inlined
def faded(z: Real, beta: Real) -> Real:
    return where(magnitude(z) > FAINTEST, z * beta, 0.0)


@inlined
def adapted(distance: Real, at_birth: Real, rate: Real, z: Real) -> Real:
    """How far a weight is from where it began, after a step at the `rate` alpha * fitness.

    A weight that does not move is not clipped either.
    """
    change = rate * z
    return where(change == 0, distance, clipped(at_birth + distance + change) - at_birth)
