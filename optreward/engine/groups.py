"""Running a unit whose candidates cannot all share the lanes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from optreward.core.arrays import Arrays, Integers
from optreward.problems.interface import Reply, Unit


def run_in_groups(
    run: Callable[[Unit, int], Reply],
    groups: Sequence[Integers],
    blank: Arrays,
    unit: Unit,
    steps: int,
    effort: int,
) -> Reply:
    """Each group is some rows. A state is the groups done, their results, and the next's state."""
    done, earlier, state = unit.state or (0, blank, None)
    arrays, taken = {name: array.copy() for name, array in earlier.items()}, 0
    for rows in groups[done:]:
        reply = run(replace(unit, candidates=unit.candidates[rows], state=state), steps)
        taken, state = taken + reply.steps, None
        steps = max(1, steps - reply.steps * effort)
        if reply.arrays is None:
            state = done, arrays, reply.continuation.state
            return Reply(taken, continuation=replace(unit, state=state))
        for name in arrays.keys() & reply.arrays.keys():
            array = reply.arrays[name]
            arrays[name][np.ix_(rows, *map(np.arange, array.shape[1:]))] = array
        done += 1
    return Reply(taken, arrays)
