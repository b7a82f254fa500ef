"""The policy that a reward makes optimal, and what that policy is worth in fitness.

Value iteration runs on the true states, each phase as if it lasted for ever. Adding a constant to
the values changes no choice, so it stops once a sweep moves an environment's values alike.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.core.errors import InputError
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import TERMINAL, Tables
from optreward.planning.ceiling import ceiling
from optreward.planning.solver import Solver, TooSlowError

SETTLED = 1e-8  # of the largest reward, as is the next
TIED = 1e-5
FAINTEST = 1e-20  # of the values that are told apart where episodes end
PATIENCE = 20  # times the usual work, where the policy itself is asked for
KEPT = 0.1  # the share of old values in a sweep, so that cycles die out


class Incentive(NamedTuple):
    fitness: float | None
    """Expected, of an agent that follows the policy from birth, choosing evenly among ties."""
    departures: float
    """The share of its choices, over all states, that the other reward would not make."""


class Solution(NamedTuple):
    optimal: NDArray[np.bool_]  # [state, phase, action]
    values: Floats  # [state, phase]


def compare(
    tables: Tables, lifetime: Lifetime, reward: Floats, other: Floats, gamma: float
) -> list[Incentive] | None:
    """What two pays by kind each make optimal. None if that takes more than a few seconds."""
    try:
        optimal = [solve(as_learned(tables), reward, gamma).optimal]
        optimal.append(solve(tables, other, gamma).optimal)
    except TooSlowError:
        return None
    sizes = np.diff(tables.first_state)
    weights = np.repeat(tables.weights / sizes, sizes)
    found = []
    for chosen in optimal:
        policy = chosen / chosen.sum(axis=2, keepdims=True)
        departures = ((policy * ~optimal[1]).sum(axis=2).mean(axis=1) * weights).sum()
        fitness = ceiling(following(tables, policy), lifetime, long_run=True).value
        found.append(Incentive(fitness, round(float(departures), 6)))
    return found


def as_learned(tables: Tables) -> Tables:
    """A learner's return ends at a pause too."""
    if tables.pauses is None:
        return tables
    paused = tables.pauses[tables.kind]
    return replace(tables, successor=np.where(paused, TERMINAL, tables.successor))


def solve(tables: Tables, paid: Floats, gamma: float, patience: float = 1) -> Solution:
    """Value iteration. Tolerances are relative, as a distant goal may be worth very little."""
    scale = abs(paid).max() or 1
    solver = Solver(tables, paid / scale, patience)
    firsts = tables.first_state[:-1]
    kept = 0 if solver.restarts and gamma < 1 else KEPT
    tied = min(TIED, 10 * SETTLED / (1 - gamma)) if gamma < 1 else TIED  # Above the values' error.
    optimal = []
    found = []
    for phase in range(len(tables.phases)):
        values = np.zeros(tables.states)
        while True:
            worth = solver.backup(phase, gamma * values, solver.nothing)
            best = worth.max(axis=0)
            change = best - values
            if solver.restarts:
                size = np.minimum(abs(best), 1) + FAINTEST / SETTLED
                settled = (abs(change) < SETTLED * size).all()
            else:
                span = np.maximum.reduceat(change, firsts) - np.minimum.reduceat(change, firsts)
                size = np.ones(1)
                settled = span.max() < SETTLED
            if settled:
                break
            values += (1 - kept) * change
        optimal.append((worth > best - tied * size).T)
        if gamma < 1:  # All later sweeps would move the values alike.
            found.append(scale * (values + change / (1 - gamma)))
        else:
            found.append(scale * best)
    return Solution(np.stack(optimal, axis=1), np.stack(found, axis=1))


def solve_patiently(tables: Tables, gamma: float) -> Solution:
    """The optimal policy for fitness itself, with far more work allowed than usual."""
    try:
        return solve(tables, tables.gains, gamma, PATIENCE)
    except TooSlowError:
        raise InputError(
            "The optimal policy is past the limit of about a minute's value iteration. Lower "
            "learner.gamma, or use fewer environments."
        ) from None


def following(tables: Tables, policy: Floats) -> Tables:
    """The same domain with one action: to follow `policy[state, phase, action]`."""
    probability = tables.probability * policy.ravel()[tables.choices()]
    kept = probability > 0
    first = np.append(0, kept.cumsum())[tables.first_outcome[:: tables.actions]]
    return replace(
        tables,
        actions=1,
        first_outcome=first,
        probability=probability[kept],
        successor=tables.successor[kept],
        kind=tables.kind[kept],
    )
