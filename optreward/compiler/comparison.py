"""Comparing what Python and compiled code make of the same state, in one call of a method.

Both use the same sine, exponential and logarithm. Powers, sums of arrays and single precision may
still round another way. Since each call starts from one state, such differences cannot pile up.
"""

import sys
from collections.abc import Callable, Collection, Iterator
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.compiler.stops import Line

TOLERANCE = 1e-5
"""Relative, and absolute below 1. It leaves single precision two of its seven digits to lose."""


class Difference(NamedTuple):
    name: str
    in_python: Any
    compiled: Any
    read: Callable[[], Any]
    """Gives the number that Python's array now has there."""


def _columns(name: str, one: NDArray[Any], other: NDArray[Any]) -> Iterator[tuple[str, Any, Any]]:
    if one.dtype.names is None:
        yield name, one, other
    for field in one.dtype.names or ():
        yield from _columns(f"{name}.{field}", one[field], other[field])


def difference(name: str, in_python: NDArray[Any], compiled: NDArray[Any]) -> Difference | None:
    """The first difference between two arrays, which may hold records."""
    if in_python.tobytes() == compiled.tobytes():
        return None
    for column, one, other in _columns(name, in_python, compiled):
        if one.dtype.kind == "f":
            same = np.isclose(one, other, TOLERANCE, TOLERANCE, equal_nan=True)
        else:
            same = one == other
        if not same.all():
            at = tuple(np.argwhere(~same)[0])
            return Difference(column, one[at].item(), other[at].item(), lambda: one[at].tobytes())  # noqa: B023
    return None


def line_that_sets(
    read: Callable[[], Any], run: Callable[[], Any], files: Collection[str]
) -> Line | None:
    """The last of the user's lines in `run` that changes what `read` gives."""
    value = read()
    current = None
    found = None

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal value, current, found
        if frame.f_code.co_filename not in files:
            return None
        if current is not None and read() != value:
            found = current
        value = read()
        caller = frame.f_back if event == "return" else frame
        current = None
        if caller is not None and caller.f_code.co_filename in files:
            current = caller.f_code.co_filename, caller.f_lineno
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        run()
    finally:
        sys.settrace(before)
    return found
