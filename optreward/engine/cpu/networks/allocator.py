"""The arrays that change as a lifetime goes on, which are all that it needs to resume."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from optreward.core.errors import refuse_past
from optreward.numerics.kernels import aligned_zeros

MAX_BYTES = 2_000_000_000


class Allocator:
    """A source of new arrays, which keeps hold of the bytes of each."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[np.uint8]] = []
        self.size = 0

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        size = math.prod(map(int, np.atleast_1d(shape))) * np.dtype(dtype).itemsize
        self.size += size
        refuse_past(
            MAX_BYTES,
            self.size,
            "The bytes that one lifetime needs",
            "Use a smaller rollout, replay buffer, network or state, or a shorter history.",
        )
        self.arrays.append(aligned_zeros(size, np.uint8))
        return self.arrays[-1].view(dtype).reshape(shape)

    def record(self, dtype: np.dtype[np.void], values: Mapping[str, Any]) -> NDArray[np.void]:
        """An array of one record, whose fields start as the values of the same names, or as 0."""
        array = self.zeros(1, dtype)
        for name in values.keys() & (dtype.names or ()):
            array[name] = values[name]
        return array
