"""The policy that a reward makes optimal, and what that policy is worth in fitness.

Value iteration runs on the true states, each phase as if it lasted for ever. Adding a constant to
the values changes no choice, so it stops once a sweep moves an environment's values alike.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.estimates import Floats
from optreward.domains.ceiling import Solver, TooSlowError, ceiling
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables

SETTLED = 1e-8  # of the largest reward, as is the next
TIED = 1e-5
KEPT = 0.1  # the share of old values in a sweep, so that cycles die out


class Incentive(NamedTuple):
    fitness: float | None
    """Expected, of an agent that follows the policy from birth, choosing evenly among ties."""
    departures: float
    """The share of its choices, over all states, that the other reward would not make."""


def compare(
    tables: Tables, lifetime: Lifetime, reward: Floats, other: Floats, gamma: float
) -> list[Incentive] | None:
    """What `reward` and `other` each make optimal. None if that takes more than a few seconds."""
    try:
        optimal = [_optimal(tables, each, gamma) for each in (reward, other)]
    except TooSlowError:
        return None
    sizes = np.diff(tables.first_state)
    weights = np.repeat(tables.weights / sizes, sizes)
    found = []
    for chosen in optimal:
        policy = chosen / chosen.sum(axis=2, keepdims=True)
        departures = ((policy * ~optimal[1]).sum(axis=2).mean(axis=1) * weights).sum()
        fitness = ceiling(_following(tables, policy), lifetime).value
        found.append(Incentive(fitness, round(float(departures), 6)))
    return found


def _optimal(tables: Tables, reward: Floats, gamma: float) -> NDArray[np.bool_]:
    """Whether each [state, phase, action] is optimal."""
    paid = (tables.features * reward).sum(axis=1)
    solver = Solver(tables, paid / (abs(paid).max() or 1))
    firsts, nothing = tables.first_state[:-1], np.zeros(len(tables.weights))
    optimal = []
    for phase in range(len(tables.phases)):
        values = np.zeros(tables.states)
        while True:
            worth = solver.backup(phase, gamma * values, nothing)
            change = worth.max(axis=0) - values
            span = np.maximum.reduceat(change, firsts) - np.minimum.reduceat(change, firsts)
            if (abs(change) if solver.restarts else span).max() < SETTLED:
                break
            values += (1 - KEPT) * change
        optimal.append((worth > worth.max(axis=0) - TIED).T)
    return np.stack(optimal, axis=1)


def _following(tables: Tables, policy: Floats) -> Tables:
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
