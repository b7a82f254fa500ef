"""One sweep of backward induction. It is compiled, because a diagnosis takes thousands."""

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.numerics.kernels import Kernel


@Kernel
def sweep(
    moves: tuple[Integers, Integers, Floats],
    gains: Floats,
    later: Floats,
    first_state: Integers,
    mark: Floats,
    values: Floats,
) -> tuple[float, float, float]:
    """Fill `values` with the worth of each state's best action, given the `later` values.

    `moves` is a matrix in compressed rows, with a row for each [action, state]. Gives the most by
    which a state's gain on `mark` departs from that of its environment's first, the largest such
    gain, and the largest value.
    """
    first_move, targets, chances = moves
    uneven = size = largest = 0.0
    values[:] = -np.inf
    for first_row in range(0, len(gains), len(values)):
        for state in range(len(values)):
            row = np.uint64(first_row + state)  # Unsigned indices need no wrapping.
            next_row = row + np.uint64(1)
            worth = 0.0
            for move in range(np.uint64(first_move[row]), np.uint64(first_move[next_row])):
                worth += chances[move] * later[np.uint64(targets[move])]
            values[state] = max(values[state], worth + gains[row])
    for environment in range(len(first_state) - 1):
        first = first_state[environment]
        rate = values[first] - mark[first]
        for state in range(first, first_state[environment + 1]):
            gained = values[state] - mark[state]
            uneven = max(uneven, abs(gained - rate))
            size = max(size, abs(gained))
            largest = max(largest, abs(values[state]))
    return uneven, size, largest
