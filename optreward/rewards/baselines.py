"""The rewards that a winner has to beat."""

from collections.abc import Mapping, Sequence

import numpy as np

from optreward.core.arrays import Floats

_SIZES = [*(float(f"{digit}e{power}") for power in range(-4, 0) for digit in (1, 2, 5)), 1.0]
SHIFTS = np.array([0.0, *(sign * size for size in _SIZES for sign in (-1, 1))])
"""0, and either sign from 0.0001 to 1, three a decade."""


def fitness_based(amounts: Mapping[str, float], terms: Sequence[str]) -> Floats:
    return np.array([amounts.get(term, 0.0) for term in terms], float)


def typical(amounts: Floats, times: Floats) -> float:
    """The median size of those that are not 0, each met so many `times`. It is 1 if all are 0."""
    sizes = abs(amounts[met := (amounts != 0) & (times > 0)])
    if not len(sizes):
        return 1.0
    return float(np.quantile(sizes, 0.5, weights=times[met], method="inverted_cdf"))


def shifts_for(pay: float, shifts: Floats = SHIFTS) -> Floats:
    """The constants to try on a reward that typically pays so much."""
    return np.array([float(f"{shift * pay:.3g}") for shift in shifts])


def shifted(reward: Floats, features: Floats, shifts: Floats = SHIFTS) -> Floats | None:
    """`reward` plus each of `shifts`, unless the terms have no plain way to pay a constant."""
    along = np.zeros(len(reward))
    constant = np.flatnonzero((features == 1).all(axis=0))
    if np.allclose(features.sum(axis=1), 1):
        along[: features.shape[1]] = 1
    elif len(constant):
        along[constant[0]] = 1
    else:
        return None
    return np.array([[float(f"{value:.15g}") for value in reward + s * along] for s in shifts])
