"""A time limit for episodes that have none, which leaves room to do the task."""

from optreward.domains.tables import Tables
from optreward.planning.solver import Solver, TooSlowError

LIMITS = (100, 200, 500, 1000, 2000, 5000, 10_000)
USUAL_LIMIT = 1000  # as most of Gymnasium's environments for control have
CLOSE = 0.05  # of the best return


def time_limit(tables: Tables) -> int:
    """The least limit in half of which the best return is close to what more time would give.

    The other half is for exploring. Where the best return never settles, no limit is better than
    another, and it is the usual one.
    """
    solver = Solver(tables, tables.gains)
    try:
        unhurried = solver.best_return(0, LIMITS[-1]).mean()
        for limit in LIMITS:
            if abs(solver.best_return(0, limit // 2).mean() - unhurried) <= CLOSE * abs(unhurried):
                return limit
    except TooSlowError:
        pass
    return USUAL_LIMIT
