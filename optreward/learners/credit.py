"""Returns, TD errors and generalised advantages, for arrays whose last axis is time.

`terminated` marks the steps that reach a terminal state, after which nothing is worth anything.
`truncated` marks those that a time limit ends: a sum stops there too, but still bootstraps from
that step's next value. The last step counts as truncated.
"""

import numpy as np
from numpy.typing import ArrayLike

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote


def returns(
    rewards: ArrayLike,
    *,
    gamma: float,
    next_values: ArrayLike = 0.0,
    terminated: ArrayLike = False,
    truncated: ArrayLike = False,
) -> Floats:
    """G = r + gamma G'. Only the `next_values` of truncated steps are used."""
    reward, next_value, is_terminal, is_truncated = _alike(
        rewards, next_values, terminated, truncated
    )
    bootstraps = is_truncated > 0
    bootstraps[..., -1:] = True
    next_value = np.where(bootstraps, next_value, 0)
    terms = td_errors(reward, 0.0, next_value, gamma=gamma, terminated=is_terminal)
    return _discounted_sums(terms, gamma, is_terminal, is_truncated)


def td_errors(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    *,
    gamma: float,
    terminated: ArrayLike = False,
) -> Floats:
    """d = r + gamma V(s') - V(s), where `next_values` are those of the states reached."""
    reward, value, next_value, is_terminal = _alike(rewards, values, next_values, terminated)
    _check_share("gamma", gamma)
    return np.asarray(reward + gamma * np.where(is_terminal, 0, next_value) - value)


def gae(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    *,
    gamma: float,
    lam: float,
    terminated: ArrayLike = False,
    truncated: ArrayLike = False,
) -> Floats:
    """A = d + gamma lam A'. With `lam` 0 that is the TD error, and with 1 the return less V."""
    deltas = td_errors(rewards, values, next_values, gamma=gamma, terminated=terminated)
    deltas, is_terminal, is_truncated = _alike(deltas, terminated, truncated)
    _check_share("lam", lam)
    return _discounted_sums(deltas, gamma * lam, is_terminal, is_truncated)


def _discounted_sums(
    terms: Floats, discount: float, terminated: Floats, truncated: Floats
) -> Floats:
    """From each step to the end of its episode."""
    sums = terms.copy()
    goes_on = (terminated == 0) & (truncated == 0)
    for step in reversed(range(terms.shape[-1] - 1)):
        sums[..., step] += np.where(goes_on[..., step], discount * sums[..., step + 1], 0)
    return sums


def _check_share(name: str, value: float) -> None:
    if np.ndim(value) or not 0 <= value <= 1:
        raise InputError(
            f"{name} = {quote(value)} is past a limit: it must be one number from 0 to 1."
        )


def _alike(rewards: ArrayLike, *others: ArrayLike) -> list[Floats]:
    """All the arguments as floats, in the shape of the rewards."""
    try:
        reward = np.asarray(np.atleast_1d(rewards), float)
        arrays = [np.asarray(other, float) for other in others]
    except (TypeError, ValueError) as error:
        raise InputError(f"These must be arrays of numbers: {error}") from None
    if rewards is None or any(other is None for other in others):
        raise InputError("None is no array. Leave the argument out.")
    if any(array.shape not in ((), reward.shape) for array in arrays):
        raise InputError(
            f"The rewards have the shape {reward.shape}, and the other arrays "
            f"{', '.join(str(array.shape) for array in arrays)}. Give each one number, or one for "
            "each reward."
        )
    return [reward, *(np.broadcast_to(array, reward.shape) for array in arrays)]
