"""The part of a model that lets two weights matter only through their ratio or their product.

A *ridge* is a pair of coordinates and a sign. It adds a function of their difference or their sum,
which changes within `LENGTH`. That function is a sum of a few sines and cosines with Gaussian
weights, so the evidence for each of many ridges has a closed form, and Gibbs's rule draws one.
"""

from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Flags, Floats, Integers

LENGTH = 0.2
VARIANCE = 1.0
CHANCE = 0.3  # that there is a ridge, before any result
MOST_COMPARED = 200  # at a time
FREQUENCIES = 1.5 * np.arange(1, 9)
_POWERS = np.exp(-0.5 * (FREQUENCIES * LENGTH) ** 2)
AMPLITUDES = np.tile(np.sqrt(VARIANCE * _POWERS / _POWERS.sum()), 2)


class Ridge(NamedTuple):
    first: int
    second: int
    sign: int
    """The function is one of `first + sign * second`."""

    def covariance(self, these: Floats, those: Floats) -> Floats:
        ridges = np.array([self])
        return np.asarray(_waves(ridges, these)[0] @ _waves(ridges, those)[0].T)


def possible_ridges(words: Flags) -> Integers:
    """A row of `Ridge`'s fields for each."""
    (numbers,) = np.nonzero(~words)
    pairs = numbers[np.transpose(np.triu_indices(len(numbers), 1))]
    return np.vstack([np.pad(pairs, ((0, 0), (0, 1)), constant_values=sign) for sign in (-1, 1)])


def _waves(ridges: Integers, points: Floats) -> Floats:
    """[ridge, point, wave]."""
    first, second, sign = ridges.T
    angles = (points.T[first] + sign[:, None] * points.T[second])[..., None] * FREQUENCIES
    return np.asarray(np.concatenate([np.sin(angles), np.cos(angles)], axis=-1) * AMPLITUDES)


def drawn_ridge(
    possible: Integers,
    current: Ridge | None,
    points: Floats,
    values: Floats,
    root: Floats,
    rng: np.random.Generator,
) -> Ridge | None:
    """`root` is the Cholesky factor of the values' covariance without any ridge."""
    from scipy.linalg import solve_triangular

    compared = possible[rng.permutation(len(possible))[:MOST_COMPARED]]
    if current:
        compared = np.vstack([current, compared[(compared != current).any(axis=1)]])
    waves = _waves(compared, points).transpose(1, 0, 2)
    columns = np.column_stack([values, waves.reshape(len(values), -1)])
    whitened = solve_triangular(root, columns, lower=True, check_finite=False)
    white_waves = whitened[:, 1:].reshape(waves.shape).transpose(1, 2, 0)
    precisions = white_waves @ white_waves.transpose(0, 2, 1) + np.eye(len(AMPLITUDES))
    projections = white_waves @ whitened[:, :1]
    explained = (projections * np.linalg.solve(precisions, projections)).sum(axis=(1, 2))
    log_odds = (explained - np.linalg.slogdet(precisions)[1]) / 2
    log_odds += np.log(CHANCE / (1 - CHANCE) / len(possible))
    drawn = int((np.append(0, log_odds) + rng.gumbel(size=1 + len(compared))).argmax())
    return Ridge(*compared[drawn - 1].tolist()) if drawn else None
