"""Learners that use each step for every state of their machines (Toro Icarte et al. 2022).

Q has a *column* for each thing that is learned, over the domain's own observations. After a move
from s to s' by a, all columns c learn at once, each by the rule of Q-learning:

    Q[s, a, c] += alpha * (pay[c] + gamma * max Q[s', :, follows[c]] - Q[s, a, c])

In CRM a column is a machine's state, and `follows` the state that it would have gone to. In HRM it
is an option, which follows itself until its state changes. A controller then learns from the
k steps of the option c that it chose in s:

    W[s, c] += alpha * (sum gamma^i r_i + gamma^k * max W[s', options there] - W[s, c])

Each function takes float32, or vectors of them.
"""

from optreward.learners.q_learning import rule as q_learning
from optreward.numerics.denormals import TINY, flushed
from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real

OPTION_BONUS = 1.0
"""What an option is paid for taking its edge, on top of the machine's pay."""


@inlined
def updated_column(
    value: Real, alpha: Real, reward: Real, gamma: Real, next_value: Real, non_terminal: Real
) -> Real:
    """`non_terminal` is 0 where no column follows."""
    delta = q_learning.td_error(reward, gamma, next_value, non_terminal, value)
    return flushed(q_learning.updated(value, alpha, delta), TINY)


@inlined
def extended(option_return: Real, discount: Real, reward: Real, gamma: Real) -> tuple[Real, Real]:
    """An option's return and its gamma^k, after one more step. They start at 0 and 1."""
    return option_return + discount * reward, discount * gamma


@inlined
def updated_controller(
    value: Real, alpha: Real, option_return: Real, discount: Real, next_value: Real
) -> Real:
    delta = option_return + discount * next_value - value
    return q_learning.updated(value, alpha, delta)
