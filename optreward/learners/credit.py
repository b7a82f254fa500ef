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
    paid, later, *ends = _alike(rewards, next_values, terminated, truncated)
    cut = ends[1] > 0
    cut[..., -1:] = True
    last = td_errors(paid, 0.0, np.where(cut, later, 0), gamma=gamma, terminated=ends[0])
    return _summed(last, gamma, *ends)


def td_errors(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    *,
    gamma: float,
    terminated: ArrayLike = False,
) -> Floats:
    """d = r + gamma V(s') - V(s), where `next_values` are those of the states reached."""
    paid, now, later, ended = _alike(rewards, values, next_values, terminated)
    return np.asarray(paid + _share("gamma", gamma) * np.where(ended, 0, later) - now)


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
    errors = td_errors(rewards, values, next_values, gamma=gamma, terminated=terminated)
    errors, *ends = _alike(errors, terminated, truncated)
    return _summed(errors, gamma * _share("lam", lam), *ends)


def _summed(terms: Floats, discount: float, terminated: Floats, truncated: Floats) -> Floats:
    sums, going_on = terms.copy(), (terminated == 0) & (truncated == 0)
    for step in reversed(range(terms.shape[-1] - 1)):
        sums[..., step] += np.where(going_on[..., step], discount * sums[..., step + 1], 0)
    return sums


def _share(name: str, value: float) -> float:
    if np.ndim(value) or not 0 <= value <= 1:
        raise InputError(
            f"{name} = {quote(value)} is past a limit: it must be one number from 0 to 1."
        )
    return value


def _alike(rewards: ArrayLike, *others: ArrayLike) -> list[Floats]:
    try:
        paid, *arrays = (np.asarray(each, float) for each in (np.atleast_1d(rewards), *others))
    except (TypeError, ValueError) as error:
        raise InputError(f"These must be arrays of numbers: {error}") from None
    if any(each is None for each in (rewards, *others)):
        raise InputError("None is no array. Leave the argument out.")
    if any(array.shape not in ((), paid.shape) for array in arrays):
        raise InputError(
            f"The rewards have the shape {paid.shape}, and the other arrays "
            f"{', '.join(str(array.shape) for array in arrays)}. Give each one number, or one for "
            "each reward."
        )
    return [paid, *(np.broadcast_to(array, paid.shape) for array in arrays)]
