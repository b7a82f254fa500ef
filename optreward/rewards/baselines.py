"""The rewards that a winner has to beat."""

from collections.abc import Mapping, Sequence

import numpy as np

from optreward.core.estimates import Floats

_SIZES = [*(float(f"{digit}e{power}") for power in range(-4, 0) for digit in (1, 2, 5)), 1.0]
SHIFTS = np.array([0.0, *(sign * size for size in _SIZES for sign in (-1, 1))])
"""0, and either sign from 0.0001 to 1, three a decade."""


def fitness_based(amounts: Mapping[str, float], terms: Sequence[str]) -> Floats:
    return np.array([amounts.get(term, 0.0) for term in terms], float)


def shifted(reward: Floats, features: Floats) -> Floats | None:
    """`reward` plus each of `SHIFTS`, unless the terms have no plain way to pay a constant."""
    along, constant = np.zeros(len(reward)), np.flatnonzero((features == 1).all(axis=0))
    if np.allclose(features.sum(axis=1), 1):
        along[: features.shape[1]] = 1
    elif len(constant):
        along[constant[0]] = 1
    else:
        return None
    return np.array([[float(f"{value:.15g}") for value in reward + s * along] for s in SHIFTS])
