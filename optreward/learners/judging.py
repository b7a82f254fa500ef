"""Fitness as a function of the whole history, for a few lifetimes at a time."""

import itertools
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from optreward.core.problem import Reply, Unit
from optreward.core.vectors import WIDTH
from optreward.domains.fitness import Judge

if TYPE_CHECKING:
    from optreward.learners.problem import TabularProblem

RECORDED = 2_000_000  # steps at a time, unless one lifetime has more


def run(problem: "TabularProblem", judge: Judge, unit: Unit, steps: int) -> Reply:
    """Its state is the blocks finished, their results, and the state of the next one."""
    done, earlier, state = unit.state or (0, problem.blank(unit), None)
    arrays, taken = {name: array.copy() for name, array in earlier.items()}, 0
    size, (height, width) = max(1, min(WIDTH, RECORDED // problem.steps)), arrays["steps"].shape
    down = min(height, size)
    corners = itertools.product(range(0, height, down), range(0, width, across := size // down))
    for top, left in itertools.islice(corners, done, None):
        if taken >= steps:
            return Reply(taken, continuation=replace(unit, state=(done, arrays, None)))
        rows, columns = slice(top, top + down), slice(left, left + across)
        part = unit.part(np.arange(height)[rows], range(width)[columns])
        reply, histories = problem.record(replace(part, state=state), steps)
        taken, state = taken + reply.steps, None
        if (found := reply.arrays) is None:
            state = done, arrays, reply.continuation.state
            return Reply(taken, continuation=replace(unit, state=state))
        for at, history in zip(np.ndindex(found["fitness"].shape), histories, strict=True):
            if not np.isnan(found["fitness"][at]):
                found["fitness"][at] = judge.of_history(history)
        for name, array in found.items():
            arrays[name][rows, columns] = array
        done += 1
    return Reply(taken, arrays)
