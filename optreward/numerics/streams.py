"""Addressed randomness: a draw is a hash of (seed, purpose, lifetime number, step, slot).

    key  = mix(hash(seed, purpose) + lifetime * GOLDEN)
    draw = mix(key + (step * SLOTS + slot) * GOLDEN)

`mix` is SplitMix64's finaliser. Nothing has state, so candidates meet the same draws, any
lifetime can be replayed alone, and a slot that goes unused changes no other draw.
"""

import hashlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optreward.numerics.kernels import inlined

SLOTS = 16
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
HALF = np.uint64(32)
LOW_HALF = np.uint64(0xFFFFFFFF)

Bits: TypeAlias = Any
"""A uint64, or a vector of them: a key or a draw."""


@inlined
def mix(bits: Bits) -> Bits:
    """Scramble a uint64 or a vector of them; `mix.py_func` takes numpy arrays."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def draw(key: Bits, step: int, slot: int) -> Bits:
    """64 random bits for a lifetime's key, or for each of a vector of keys."""
    return mix(key + np.uint64(step * SLOTS + slot) * GOLDEN)


@inlined
def uniform(key: Bits, step: int, slot: int) -> Any:
    """A draw as a float64 in [0, 1)."""
    return (draw(key, step, slot) >> np.uint64(11)) * 2.0**-53


@inlined
def below(bits: Bits, count: int) -> Any:
    """A whole number from 0 to `count` - 1, from the high half of a draw."""
    return np.int64((bits >> HALF) * np.uint64(count) >> HALF)


@inlined
def fraction(bits: Bits) -> Any:
    """A float64 in (0, 1), from the low half of a draw."""
    return ((bits & LOW_HALF) + 0.5) * 2.0**-32


def draws(key: ArrayLike, step: ArrayLike, slot: int) -> NDArray[np.uint64]:
    """`draw` outside a kernel, for arrays of keys and steps. It has at least one dimension."""
    place = np.atleast_1d(step).astype(np.uint64) * np.uint64(SLOTS) + np.uint64(slot)
    return np.asarray(mix.py_func(np.asarray(key, np.uint64) + place * GOLDEN))


def keys(seed: int, purpose: str, numbers: ArrayLike) -> NDArray[np.uint64]:
    """The keys of the lifetimes with these numbers."""
    digest = hashlib.sha256(f"{seed}/{purpose}".encode()).digest()
    base = np.uint64(int.from_bytes(digest[:8], "little"))
    return np.asarray(mix.py_func(base + np.asarray(numbers, np.uint64) * GOLDEN))
