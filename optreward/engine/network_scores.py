"""The score "episodes" for an agent that learns in several copies of its environment."""

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers
from optreward.domains import returns


def shares(
    last: NDArray[np.bool_], terminated: NDArray[np.bool_], limit: int, ends: Integers, copies: int
) -> Floats:
    """`returns.shares`, where the copies take their steps in turn and each copy counts alike.

    `terminated` marks the steps with which the environment itself ended an episode.
    """
    step_shares = np.zeros(len(last))
    for copy in range(min(copies, len(last))):
        steps = slice(copy, None, copies)
        last_in_copy = last[steps].copy()
        last_in_copy[-1] = True  # Life cuts its last episode.
        ends_in_copy = (ends - copy + copies - 1) // copies
        in_copy = returns.shares(last_in_copy, terminated[steps], limit, ends_in_copy)
        step_shares[steps] = in_copy / copies
    return step_shares
