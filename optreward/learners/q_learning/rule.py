"""Q-learning (Watkins and Dayan 1992). After a move from s to s' by a:

    delta = r + gamma * max Q[s'] - Q[s, a]
    Q[s, a] += alpha * delta

Nothing follows a terminal state, but a time limit still bootstraps. Each function takes the
numbers of one agent, or vectors with those of several. All are float32, except at birth.
"""

from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real


@inlined
def initial_value(q_init: Real, q_noise: Real, uniform: Real) -> Real:
    """Within `q_noise` of `q_init`, by a draw from 0 to 1."""
    return q_init + q_noise * (2 * uniform - 1)


@inlined
def td_error(reward: Real, gamma: Real, next_value: Real, non_terminal: Real, value: Real) -> Real:
    return reward + gamma * next_value * non_terminal - value


@inlined
def updated(value: Real, alpha: Real, delta: Real) -> Real:
    return value + alpha * delta
