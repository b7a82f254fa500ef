"""Addressed randomness: a draw is a hash of (seed, purpose, lifetime number, step, slot).

    key  = mix(hash(seed, purpose) + lifetime * GOLDEN)
    draw = mix(key + (step * SLOTS + slot) * GOLDEN)

`mix` is SplitMix64's finaliser. Nothing has state, so candidates meet the same luck, any
lifetime can be replayed alone, and a slot that goes unused changes no other draw.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optreward.core.kernels import inlined

SLOTS = 16
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def mix(bits: Any) -> Any:
    """Scramble a uint64 or a vector of them; `mix.py_func` takes numpy arrays."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def draw(key: Any, step: int, slot: int) -> Any:
    """64 random bits for a lifetime's key, or for each of a vector of keys."""
    return mix(key + np.uint64(step * SLOTS + slot) * GOLDEN)


@inlined
def uniform(key: Any, step: int, slot: int) -> Any:
    """A draw as a float64 in [0, 1)."""
    return (draw(key, step, slot) >> np.uint64(11)) * 2.0**-53


def keys(seed: int, purpose: str, numbers: ArrayLike) -> NDArray[np.uint64]:
    """The keys of the lifetimes with these numbers."""
    digest = hashlib.sha256(f"{seed}/{purpose}".encode()).digest()
    base = np.uint64(int.from_bytes(digest[:8], "little"))
    return np.asarray(mix.py_func(base + np.asarray(numbers, np.uint64) * GOLDEN))
