"""Checking stored results that depend on a user's function, by computing a few again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.errors import InputError
from optreward.core.problem import Problem, Unit

RECOMPUTED = 8  # stored results of each purpose
RECOMPUTED_STEPS = 200_000_000  # or as many as take so long, but at least one


def check_recalled(
    name: str, problem: Problem, unit: Unit, fitness: NDArray[Any], known: NDArray[np.bool_]
) -> None:
    """Live a few of the `known` cells of a unit again, from the least fit to the fittest."""
    cells = np.argwhere(known)
    _, different = np.unique(fitness[known].reshape(len(cells), -1)[:, 0], return_index=True)
    count = min(RECOMPUTED, max(1, RECOMPUTED_STEPS // problem.cost))
    spread = different[::-1][np.linspace(0, len(different) - 1, count).astype(int)]
    for row, column in cells[list(dict.fromkeys([*spread, *range(len(cells))[:count]]))[:count]]:
        part = unit.part(np.array([row]), range(column, column + 1))
        while (reply := problem.run(part, RECOMPUTED_STEPS)).arrays is None:
            part = reply.continuation
        now, then = np.ravel(reply.arrays["fitness"])[0], np.ravel(fitness[row, column])[0]
        if not np.isclose(now, then, rtol=1e-12, atol=0, equal_nan=True):
            raise InputError(
                f"A lifetime that --out holds had the fitness {then:.12g}, and now has {now:.12g}. "
                f"So {name}, or something that it uses, has changed or is random. The stored "
                "results were left as they are. Choose another --out."
            )
