"""Names for the types of arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


Arrays = dict[str, NDArray[Any]]
"""Results by name, each indexed [candidate, lifetime, ...]. `fitness` is NaN where the learner
diverged, and `steps` counts the steps simulated. A detailed unit has more."""
