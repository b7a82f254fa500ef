"""The arrays that change as a lifetime goes on, which are all that it needs to resume."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from optreward.core.errors import refuse_past
from optreward.numerics.kernels import aligned_zeros

MAX_BYTES = 2_000_000_000


class Allocator:
    """Called with a shape and a type, it gives a new array and keeps hold of it."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[np.uint8]] = []
        self.size = 0

    def __call__(self, shape: Any, dtype: DTypeLike, value: float = 0) -> NDArray[Any]:
        size = math.prod(map(int, np.atleast_1d(shape))) * np.dtype(dtype).itemsize
        self.size += size
        refuse_past(
            MAX_BYTES,
            self.size,
            "The bytes that one lifetime needs",
            "Use a smaller rollout, replay buffer, network or state, or a shorter history.",
        )
        self.arrays.append(aligned_zeros(size, np.uint8))
        array = self.arrays[-1].view(dtype).reshape(shape)
        if value:
            array[:] = value
        return array
