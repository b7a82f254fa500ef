"""Fitness as a function of the whole history, for a few lifetimes at a time."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from optreward.core.arrays import Arrays
from optreward.domains.fitness import UserFitness
from optreward.domains.histories import Columns
from optreward.problems.interface import Reply, Unit

AT_ONCE = 8  # lifetimes
RECORDED = 2_000_000  # steps at a time, unless one lifetime has more

Recorder = Callable[[Unit, int], tuple[Reply, Iterator[Columns]]]


def run(
    record: Recorder, blank: Arrays, length: int, user_fitness: UserFitness, unit: Unit, steps: int
) -> Reply:
    """`length` is a lifetime's. A state is the blocks done, their results, and the next's state."""
    done, earlier, state = unit.state or (0, blank, None)
    arrays, taken = {name: array.copy() for name, array in earlier.items()}, 0
    size, (height, width) = max(1, min(AT_ONCE, RECORDED // length)), arrays["steps"].shape
    down = min(height, size)
    corners = itertools.product(range(0, height, down), range(0, width, across := size // down))
    for top, left in itertools.islice(corners, done, None):
        if taken >= steps:
            return Reply(taken, continuation=replace(unit, state=(done, arrays, None)))
        rows, columns = slice(top, top + down), slice(left, left + across)
        part = unit.part(np.arange(height)[rows], range(width)[columns])
        reply, histories = record(replace(part, state=state), steps)
        taken, state = taken + reply.steps, None
        if (found := reply.arrays) is None:
            state = done, arrays, reply.continuation.state
            return Reply(taken, continuation=replace(unit, state=state))
        for at, history in zip(np.ndindex(found["fitness"].shape), histories, strict=True):
            if not np.isnan(found["fitness"][at]):
                found["fitness"][at] = user_fitness.of_history(history)
        for name, array in found.items():
            arrays[name][rows, columns] = array
        done += 1
    return Reply(taken, arrays)
