"""Keeping learned numbers from becoming denormal, which slows some processors tenfold."""

import numpy as np

from optreward.numerics.kernels import inlined
from optreward.numerics.portable import Real
from optreward.numerics.vectors import magnitude, where

TINY = np.float32(1e-30)


@inlined
def flushed(value: Real, least: Real) -> Real:
    """The value, or 0 if it is nearer to 0 than `least`."""
    return where(magnitude(value) < least, 0, value)
