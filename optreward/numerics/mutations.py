"""What a mutation adds, for the ecology's genes and for the imaginary ones that test them."""

import math

import numpy as np

from optreward.numerics import portable
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import fraction


@inlined
def student(bits: np.uint64, degrees: float) -> float:
    """A draw as Student's t, by Bailey's polar method. With 0 degrees of freedom, as a normal."""
    log_uniform = portable.log(fraction(bits))
    if degrees:
        square = degrees * (portable.exp(-2 / degrees * log_uniform) - 1)
    else:
        square = -2 * log_uniform
    return float(math.sqrt(square) * portable.cos(portable.angle(bits)))
