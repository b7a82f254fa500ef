"""The `random` that a user's methods get, in Python and in compiled code.

Each call of a method has a stream of its own, addressed by the episode or the agent, and the
step. So candidates meet the same chances, however many numbers they have drawn before.
"""

import functools
from typing import Any, NoReturn

import numpy as np
from numba import types
from numba.extending import intrinsic, models, overload, overload_method, register_model
from numpy.typing import NDArray

from optreward.compiler.memory import array_at
from optreward.numerics import portable
from optreward.numerics.kernels import shared
from optreward.numerics.streams import GOLDEN, below, draw, mix

MAX_CHOICES = 1 << 32
METHODS = "random", "uniform", "normal", "integers", "choice", "shuffle"


class Random:
    """Some methods of NumPy's `Generator`, for one number at a time."""

    def __init__(self, stream: NDArray[np.uint64]) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"`random` has no `{name}`. It has {', '.join(METHODS)}")

    def random(self) -> Any:
        """From 0 up to 1."""
        return float(_bits(self) >> np.uint64(11)) * 2.0**-53

    def uniform(self, low: float = 0.0, high: float = 1.0) -> Any:
        return low + (high - low) * self.random()

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> Any:
        return loc + scale * _normal(_bits(self))

    def integers(self, low: int, high: int | None = None) -> Any:
        """From `low` up to but without `high`, or from 0 up to but without `low`."""
        first, count = (0, low) if high is None else (low, high - low)
        if not 0 < count < MAX_CHOICES or count % 1:
            raise ValueError("integers() needs whole numbers, with from 1 to 2^32 - 1 between them")
        return first + _below(_bits(self), count)

    def choice(self, options: Any) -> Any:
        return options[self.integers(len(options))]

    def shuffle(self, array: Any) -> None:
        """Put the numbers of a flat array in a random order."""
        if array.ndim != 1:
            raise ValueError("shuffle() needs a flat array")
        for at in range(1, len(array)):
            other = self.integers(at + 1)
            array[at], array[other] = array[other], array[at]


@shared
def start(stream: NDArray[np.uint64], key: np.uint64, turn: int) -> None:
    """A stream is one number. `turn` is 0 before an episode's first step, and counts from there."""
    stream[0] = draw(np.uint64(key), turn, 0)


@shared
def _advanced(stream: NDArray[np.uint64]) -> Any:
    stream[0] += GOLDEN
    return mix(stream[0])


_normal = shared(portable.normal.py_func)
_below = shared(below.py_func)


def _bits(random: Random) -> Any:
    return np.uint64(_advanced(random.stream))


class _RandomType(types.Type):  # type: ignore[misc]
    """Numba's type for a `Random`, which in compiled code is the address of its stream."""


RANDOM = _RandomType("Random")
register_model(_RandomType)(models.OpaqueModel)


@intrinsic
def as_random(typing: Any, address: Any) -> Any:
    return RANDOM(types.voidptr), lambda context, builder, signature, given: given[0]


@intrinsic
def _address(typing: Any, random: Any) -> Any:
    return types.voidptr(RANDOM), lambda context, builder, signature, given: given[0]


def _compiled_bits(random: Any) -> Any:
    return _advanced(array_at(_address(random), 0, 1, np.uint64))


def always(implementation: Any) -> Any:
    """What Numba's `overload` takes, for a function that suits all types."""
    return functools.wraps(implementation)(lambda *given, **named: implementation)


overload(_bits)(always(_compiled_bits))
for _name in METHODS:
    overload_method(_RandomType, _name)(always(getattr(Random, _name)))
