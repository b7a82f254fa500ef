"""Running a unit whose candidates cannot all share the lanes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from optreward.core.estimates import Integers
from optreward.core.problem import Arrays, Reply, Unit


def run_in_groups(
    run: Callable[[Unit, int], Reply],
    groups: Sequence[Integers],
    blank: Arrays,
    unit: Unit,
    steps: int,
    effort: int,
) -> Reply:
    """Each group is some rows. A state is the groups done, their results, and the next's state."""
    done, earlier, state = progress_of(unit, blank)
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


def progress_of(unit: Unit, blank: Arrays) -> tuple[int, Arrays, object]:
    """A state from release 0.1.0 may hold fewer results, and its work then starts again."""
    resumable = unit.state and unit.state[1].keys() == blank.keys()
    return unit.state if resumable else (0, blank, None)
