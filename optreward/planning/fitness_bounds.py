"""The range of a lifetime's fitness in each environment, whatever the agent does.

The most that one step can gain, times the steps, is far too much where gains need preparing or
luck. For any *potential* h of the states, a life's fitness is the sum of gain + h(next) - h(now)
over its steps, give or take the span of h at each restart. Each of those summands is expected to be
at most some *rate*, and luck moves it within some *swing*. So by Azuma and Hoeffding, a life passes

    steps * rate + restarts * span + swing * sqrt(steps * log(1 / chance) / 2)

with at most that chance. A few sweeps of value iteration give an h for which this is tight.

Where fitness is the return of an episode, its ends are those of the best and the worst path.
"""

from typing import NamedTuple

import numpy as np

from optreward.core.arrays import Floats, Integers
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import TERMINAL, Tables
from optreward.estimation.intervals import FitnessBounds
from optreward.planning.solver import Solver

CHANCE = 1e-7  # that a lifetime lies outside: one of the most that a candidate may live
MAX_SWEEPS = 400
MAX_WORK = 1e8  # outcomes visited
_SWEEP_WORK = 2000  # what a sweep costs besides its outcomes
SETTLED = 0.1  # of the rate, by which states may still differ in it


def bounds_of(tables: Tables, lifetime: Lifetime) -> FitnessBounds:
    most = _most_in_episode if lifetime.per_episode else _most
    low = 0 - most(tables, lifetime, -tables.gains)  # Unlike a minus sign, this gives no -0.
    high = most(tables, lifetime, tables.gains)
    return FitnessBounds(low, high)


def _most_in_episode(tables: Tables, lifetime: Lifetime, gains: Floats) -> Floats:
    """The most of these gains, by kind, along any path that ends or reaches the time limit."""
    by_outcome = gains[tables.kind]
    firsts = tables.first_outcome[: -1 : tables.actions * len(tables.phases)]
    values = np.zeros(tables.states)
    sweeps = int(np.clip(MAX_WORK / (len(by_outcome) + _SWEEP_WORK), 1, lifetime.limit))
    for _ in range(sweeps):
        later = np.where(tables.successor == TERMINAL, 0, values[tables.successor])
        before = values
        values = np.maximum.reduceat(by_outcome + later, firsts)
        if (values == before).all():
            break
    # No sweep that is left out would raise a value by more than the last one did.
    values = values + (lifetime.limit - sweeps) * max((values - before).max(), 0)
    return np.maximum.reduceat(values[tables.start_state], tables.first_start[: -1 : tables.turns])


class _Growth(NamedTuple):
    """How fast fitness can be gained, as arrays [environment, phase]."""

    rate: Floats
    span: Floats
    swing: Floats


def _most(tables: Tables, lifetime: Lifetime, gains: Floats) -> Floats:
    """The most of these gains, by kind, that a life can add up in each environment."""
    steps = np.diff(tables.phases.clip(max=lifetime.steps), append=lifetime.steps)
    steps = steps[steps > 0].astype(float)
    by_state = np.maximum.reduceat(gains[tables.kind], tables.first_outcome[: -1 : tables.actions])
    best = np.maximum.reduceat(by_state.reshape(tables.states, -1), tables.first_state[:-1])
    best = best[:, : len(steps)]
    growths = [_Growth(best, 0 * best, 0 * best)]
    if best.max() > 0:
        solver = Solver(tables, gains, patience=np.inf)
        by_phase = [_growth(solver, gains, phase) for phase in range(len(steps))]
        growths.append(_Growth(*np.stack(by_phase, axis=-1)))
    return np.asarray(
        np.min([_bound(tables, lifetime, steps, growth) for growth in growths], axis=0)
    )


def _bound(tables: Tables, lifetime: Lifetime, steps: Floats, growth: _Growth) -> Floats:
    if lifetime.tested and lifetime.episode:  # Tests may fall in any phase, and may end early.
        tests = lifetime.steps if tables.ends_early else -(-lifetime.steps // lifetime.episode)
        steps = np.array([float(tests * lifetime.episode)])
        growth = _Growth(*(column.max(axis=1, initial=0, keepdims=True) for column in growth))
    restarts = 1 + (np.ceil(steps / lifetime.episode) if lifetime.episode else 0)
    by_chance = np.sqrt((steps * growth.swing**2).sum(axis=1) * np.log(1 / CHANCE) / 2)
    return np.asarray((steps * growth.rate + restarts * growth.span).sum(axis=1) + by_chance)


def _growth(solver: Solver, gains: Floats, phase: int) -> tuple[Floats, Floats, Floats]:
    """A phase's rate, span and swing, by environment."""
    tables = solver.tables
    firsts = tables.first_state[:-1]
    potential = np.zeros(tables.states)
    sweeps = int(np.clip(MAX_WORK / len(tables.kind), 1, MAX_SWEEPS))
    for sweep in range(1, sweeps + 1):
        ended = np.maximum.reduceat(potential[tables.start_state], tables.first_start[:-1])
        rise = solver.backup(phase, potential, ended).max(axis=0) - potential
        rate = np.maximum.reduceat(rise, firsts)
        slowest = np.minimum.reduceat(rise, firsts)
        if sweep == sweeps or (rate - slowest).max() <= SETTLED * abs(rate).max():
            break
        potential += 0.75 * rise  # Whole steps would never settle where the best path is a cycle.

    state, phases = np.divmod(tables.choices() // tables.actions, len(tables.phases))
    after = np.where(
        tables.successor == TERMINAL, ended[solver.next_start[state]], potential[tables.successor]
    )
    worth = (gains[tables.kind] + after) * (phases == phase)
    swing = _spans(worth, tables.first_outcome[:-1]).reshape(tables.states, -1).max(axis=1)
    return rate, _spans(potential, firsts), np.maximum.reduceat(swing, firsts)


def _spans(values: Floats, firsts: Integers) -> Floats:
    return np.asarray(np.maximum.reduceat(values, firsts) - np.minimum.reduceat(values, firsts))
