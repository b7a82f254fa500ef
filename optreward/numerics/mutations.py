"""What a mutation adds, for the ecology's genes and for the imaginary ones that test them."""

import math
from typing import Any

from optreward.numerics import portable
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import HALF, fraction, normal


@inlined
def student(bits: Any, degrees: float) -> Any:
    """A draw as Student's t, by Bailey's polar method. With 0 degrees of freedom, as a normal."""
    if not degrees:
        return normal(bits)
    radius = math.sqrt(degrees * (portable.exp(-2 / degrees * portable.log(fraction(bits))) - 1))
    return radius * portable.cos((bits >> HALF) * (2 * math.pi * 2.0**-32))
