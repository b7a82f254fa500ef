"""A short timing of a problem's lifetimes, on one worker."""

import itertools
import math
import time
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.guesses import Guess
from optreward.execution import executing
from optreward.execution.dispatcher import Dispatcher, Work
from optreward.execution.interface import Executor
from optreward.problems.digests import MIN_COST
from optreward.problems.interface import Needs, Problem, Reply, Runner, Unit

PURPOSE = "pilot"
CALL = 20_000_000  # tabular steps, which take about a twentieth of a second
ENOUGH = 0.5  # seconds, where every lifetime has all its steps

PACE = Guess(1.1, 0.7, 2.5)
"""A run's time over a pilot's, since it has short units too, and its cores share their caches."""
CARD_PACE = Guess(1.5, 0.5, 10)
"""The same on a card, where a narrow round takes as long as a full one."""


class Pilot(NamedTuple):
    seconds_a_step: Guess
    lived: list[float]
    """For each lifetime that ended, the share of its steps that it took."""


def call(executor: Executor, runner: Runner, unit: Any, steps: int) -> tuple[Reply, float]:
    """A reply, and the seconds that it took."""
    replies: list[Reply] = []
    began = time.perf_counter()
    Dispatcher(executor, lambda: None).run([Work(runner, unit, steps, replies.append)])
    return replies[0], time.perf_counter() - began


def pilot(
    problem: Problem, needs: Needs | None, candidates: Floats, seconds: float, may_end_early: bool
) -> Pilot:
    width = min(len(candidates), problem.lanes)
    length = max(math.ceil(problem.lanes / width), CALL // max(problem.cost, MIN_COST) // width)
    rng = np.random.default_rng(0)
    units = (
        Unit(rng.choice(candidates, width), PURPOSE, range(first, first + length))
        for first in itertools.count(0, length)
    )
    took = 0.0
    steps = 0
    ended: list[float] = []
    with executing(None, 1 if needs is None else needs.cores, needs) as executor:
        unit = next(units)
        call(executor, problem, unit, 1)  # It compiles.
        while not steps or took < (seconds if may_end_early else min(seconds, ENOUGH)):
            reply, spent = call(executor, problem, unit, 2 * CALL)
            took += spent
            steps += reply.steps
            if reply.arrays is not None:
                ended += (reply.arrays["steps"].ravel() / problem.steps).tolist()
            unit = reply.continuation or next(units)
    return Pilot(PACE * (took / steps) * (needs.cores if needs else 1), ended)


def pilot_on_card(problem: Problem, candidates: Floats, lifetimes: int) -> Pilot:
    """With so many lifetimes side by side."""
    width = min(len(candidates), lifetimes)
    unit = Unit(candidates[:width], PURPOSE, range(math.ceil(lifetimes / width)))
    with executing(None, 1) as executor:
        call(executor, problem, unit, 1)  # It compiles, and tries the card.
        reply, took = call(executor, problem, unit, 2 * CALL)
    return Pilot(CARD_PACE * (took / reply.steps), [])
