"""What the benchmarks share."""

import time
from collections.abc import Callable, Iterator

Rows = Iterator[tuple[str, str, str]]
"""What was measured, the figure, and its target."""


def rate(work: Callable[[], int], clock: Callable[[], float] = time.perf_counter) -> float:
    """What `work` counts, a second."""
    began = clock()
    return work() / (clock() - began)
