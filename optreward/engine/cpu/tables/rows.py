"""One row of one agent's table: `count` numbers, `stride` apart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.engine.cpu.tables.lanes import PICK_BITS
from optreward.numerics.kernels import inlined

Table = NDArray[np.float32]

TINY = np.float32(1e-30)  # Smaller values become 0: denormal ones slow some processors tenfold.


@inlined
def flushed(value: Any, below: Any = TINY) -> Any:
    return np.float32(0) if abs(value) < below else value


@inlined
def most(table: Table, first: int, stride: int, count: int) -> Any:
    best = table[np.uint64(first)]
    for at in range(1, count):
        value = table[np.uint64(first + at * stride)]
        best = value if value > best else best
    return best


@inlined
def greedy(table: Table, first: int, stride: int, count: int, tie_bits: int) -> Any:
    """The place of the largest. `tie_bits` choose among equals."""
    best, ties, chosen = most(table, first, stride, count), 0, 0
    for at in range(count):
        ties += table[np.uint64(first + at * stride)] == best
    skip = (tie_bits * ties) >> PICK_BITS
    for at in range(count):
        tied = table[np.uint64(first + at * stride)] == best
        chosen = at if tied & (skip == 0) else chosen
        skip -= tied
    return chosen


@inlined
def sample(chances: Any, first: int, count: int, luck: float) -> Any:
    """The place at which the running sum of the chances passes `luck`."""
    chosen, until = 0, 0.0
    for at in range(count - 1):
        until += chances[np.uint64(first + at)]
        chosen += until <= luck
    return chosen
