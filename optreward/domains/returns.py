"""The score "episodes": the mean height of the learning curve of returns.

A time bin's height is the mean return of the episodes that begin and end in it. Every bin counts
alike, so a stage of life gains no weight by having short episodes. An episode that a bin's end cuts
counts for nothing, which favours no length: however many fit in a bin, they are exchangeable, so
under a fixed policy their mean is unbiased for the first one's return.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats, Integers


def mean(episodes: Integers, returns: Floats) -> Floats:
    """Fitness, from the episodes of each [..., time bin] and the sum of their returns."""
    return np.asarray((returns / episodes.clip(1)).mean(axis=-1))


def gained(episodes: Integers, returns: Floats) -> Floats:
    """What each [..., time bin] adds to that."""
    return np.asarray(returns / episodes.clip(1) / episodes.shape[-1])


def shares(last: NDArray[np.bool_], terminated: NDArray[Any], limit: int, ends: Integers) -> Floats:
    """How much of each step's gain is fitness. `last` marks the steps that end episodes."""
    stops = np.flatnonzero(last) + 1
    lengths = np.diff(stops, prepend=0)
    bins = np.searchsorted(ends, stops)
    whole = terminated[stops - 1] | (lengths == limit)
    scored = whole & (np.searchsorted(ends, stops - lengths + 1) == bins)
    episodes = np.bincount(bins[scored], minlength=len(ends))
    return np.repeat(scored / np.maximum(episodes[bins], 1) / len(ends), lengths)
