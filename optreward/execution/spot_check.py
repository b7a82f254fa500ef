"""Checking stored results that depend on a user's code, by computing a few again."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.errors import InputError
from optreward.core.settings import distinct
from optreward.problems.interface import Problem, Unit

RECOMPUTED = 8  # stored results of each purpose
RECOMPUTED_STEPS = 200_000_000  # or as many as take so long
CHEAP = 2_000_000_000  # steps, or some seconds. A lifetime that costs no more is always checked.


class Relived(NamedTuple):
    name: str
    """What messages call the code."""
    at_least: int = 0
    """The lifetimes to check, however long they take."""


def fitness_of(problem: Problem, unit: Unit) -> float:
    """That of a unit's first lifetime, which is lived in this thread."""
    reply = problem.run(unit, RECOMPUTED_STEPS)
    while reply.arrays is None:
        reply = problem.run(reply.continuation, RECOMPUTED_STEPS)
    return float(np.ravel(reply.arrays["fitness"])[0])


def is_same_fitness(now: float, then: float) -> bool:
    return bool(np.isclose(now, then, rtol=1e-12, atol=0, equal_nan=True))


def check_recalled(
    relived: Relived, problem: Problem, unit: Unit, fitness: NDArray[Any], known: NDArray[np.bool_]
) -> None:
    """Live a few of the `known` cells of a unit again, from the least fit to the fittest."""
    cells = np.argwhere(known)
    _, different = np.unique(fitness[known].reshape(len(cells), -1)[:, 0], return_index=True)
    least = 1 if problem.cost <= CHEAP else relived.at_least
    count = min(RECOMPUTED, max(least, RECOMPUTED_STEPS // problem.cost))
    spread = different[::-1][np.linspace(0, len(different) - 1, count).astype(int)]
    # Where few scores differ, the first cells make up the number.
    chosen = distinct([*spread, *range(min(count, len(cells)))])[:count]
    for row, column in cells[chosen]:
        now = fitness_of(problem, unit.part(np.array([row]), range(column, column + 1)))
        then = np.ravel(fitness[row, column])[0]
        if not is_same_fitness(now, then):
            raise InputError(
                f"A lifetime that --out holds had the fitness {then:.12g}, and now has {now:.12g}. "
                f"So {relived.name}, or something that it uses, has changed or is random. The "
                "stored results were left as they are. Choose another --out, or to keep them all "
                "the same, add --set same_results=true."
            )
