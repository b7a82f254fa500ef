"""The expected fitness of the best policy that knows its environment and the true state.

Backward induction gives V_n(s) = max_a sum_s' p (fitness + V_(n-1)(s')), for all environments at
once. Once V_n - V_m is one constant in each environment, it stays so every n - m steps, and
the rest of a long life follows by multiplication.

Where episodes have a time limit and can also end early, that would need a value for every age too.
The ceiling is then a bound: the best long-run fitness a step times the steps, plus the most by
which a life can be ahead of that rate when it ends. The rate is the price a step at which the best
episode, or round of tasks, just breaks even (Dinkelbach).

Where fitness is the return of an episode, the ceiling is the best one within the time limit.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables
from optreward.planning.solver import Solver, Stretch, TooSlowError


class Ceiling(NamedTuple):
    value: float | None
    reason: str | None = None
    """Why there is no value."""


def ceiling(
    tables: Tables, lifetime: Lifetime, long_run: bool = False, tolerance: float | None = None
) -> Ceiling:
    """With `long_run`, a bound leaves out its allowance for a life's last episode.

    A `tolerance` is a relative error that may be made for the sake of speed.
    """
    if lifetime.tested and tables.ends_early:
        return Ceiling(None, "episodes can end early, so the number of test episodes is not fixed")
    if lifetime.averaged and (tables.phases[1:] < lifetime.steps).any():
        return Ceiling(None, "the domain changes while episodes are being scored")
    solver = Solver(tables, tables.gains)
    whole = list(_stretches(tables, 0, lifetime.steps))
    try:
        if lifetime.per_episode:
            values = _mean_episode(solver, lifetime)
        elif lifetime.episode is None:
            values = solver.solve(whole, tolerance)[:, 0]
        elif tables.ends_early:
            values = np.zeros(len(tables.weights))
            for phase, steps in whole:
                rate, profits = solver.best_rate(phase, lifetime.episode)
                values += steps * rate
                if not long_run:
                    values += solver.most_ahead(phase, lifetime.episode, rate, profits)
        else:
            values = np.zeros(len(tables.weights))
            for stretches, counts in _episodes(tables, lifetime, lifetime.episode).items():
                values += (counts * solver.solve(list(stretches))).sum(axis=1)
    except TooSlowError:
        return Ceiling(None, "dynamic programming would take more than a few seconds")
    return Ceiling(float(f"{(tables.weights * values).sum():.10g}"))


def _mean_episode(solver: Solver, lifetime: Lifetime) -> Floats:
    """By environment. Final tests take the tasks in turn, in the phase that follows learning."""
    if lifetime.averaged:
        return solver.best_return(0, lifetime.limit)[:, 0]
    phase = int(np.searchsorted(solver.tables.phases, lifetime.steps, side="right")) - 1
    turns = np.arange(lifetime.final_tests) % solver.tables.turns
    shares = np.bincount(turns, minlength=solver.tables.turns) / len(turns)
    return np.asarray((solver.best_return(phase, lifetime.limit) * shares).sum(axis=1))


def _stretches(tables: Tables, start: int, stop: int) -> Iterator[Stretch]:
    for phase, (first, last) in enumerate(itertools.pairwise([*tables.phases.tolist(), stop])):
        steps = min(last, stop) - max(first, start)
        if steps > 0:
            yield phase, steps


def _episodes(
    tables: Tables, lifetime: Lifetime, length: int
) -> dict[tuple[Stretch, ...], Integers]:
    """How many scored episodes each turn has in a life, by what they are made of."""
    count = -(-lifetime.steps // length)
    turns = np.arange(tables.turns)
    firsts = [step // length for step in tables.phases.tolist() if step < lifetime.steps]
    changes = sorted({count - 1, count, *firsts, *(first + 1 for first in firsts)})
    episodes: dict[tuple[Stretch, ...], Integers] = defaultdict(lambda: 0 * turns)
    for first, last in itertools.pairwise(changes):
        stop = min((first + 1) * length, lifetime.steps)
        parts = tuple(_stretches(tables, first * length, stop))
        if lifetime.tested:  # A test is whole, and lies in the phase in which its episode ended.
            last_phase, _ = parts[-1]
            parts = ((last_phase, length),)
        episodes[parts] += (turns - first) // tables.turns - (turns - last) // tables.turns
    return episodes
