"""How many lifetimes to draw, where they are cheap and the user set no number.

There are only two sizes, and the smaller is kept only if it decides everything far beyond the usual
level. Drawing until a difference happened to show would make intervals hold less often.
"""

import numpy as np

from optreward.core.arrays import Integers
from optreward.kinds.interface import Experiment
from optreward.problems.digests import MIN_COST
from optreward.workflows.finalists import Finalists

CHEAP = 10**9  # in steps of Q-learning: two or three seconds on one core
MOST_TIMES = 20
BEYOND_DOUBT = 0.999
PRECISE = 0.2  # an interval's width, over the largest mean or the spread of the means


def is_cheap(experiment: Experiment, lifetimes: int) -> bool:
    """The cost of lifetimes in which a user's own program runs is not known."""
    return not experiment.needs and lifetimes * max(experiment.problem.cost, MIN_COST) <= CHEAP


def affordable(experiment: Experiment, candidates: int, lifetimes: int) -> int:
    """The largest multiple of so many lifetimes that is still cheap, and at least those."""
    multiples = (times * lifetimes for times in range(MOST_TIMES, 1, -1))
    return next((each for each in multiples if is_cheap(experiment, candidates * each)), lifetimes)


def is_enough(scored: Finalists, leader: int, others: Integers) -> bool:
    """Whether every interval is narrow, and the leader's difference from the others is decided."""
    deal = scored.deal
    fitness = scored.fitness
    found = deal.estimate(fitness)
    sound = ~np.isnan(found.mean)
    if not sound.any():
        return True
    scale = max(abs(found.mean[sound]).max(), np.ptp(found.mean[sound]))
    if not (found.high - found.low <= np.minimum(PRECISE * scale, abs(found.mean)))[sound].all():
        return False
    differs = (scored.candidates[others] != scored.candidates[leader]).any(axis=1)
    gaps = deal.gain(fitness[leader] - fitness[others[sound[others] & differs]], BEYOND_DOUBT)
    return bool(((gaps.low > 0) | (gaps.high < 0)).all())
