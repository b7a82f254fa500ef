"""What a perfect learner would do under a reward, and how that departs from the fittest policy."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from optreward.core.arrays import Floats
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import TERMINAL, Tables
from optreward.planning.ceiling import ceiling
from optreward.planning.incentives import as_learned, following, solve
from optreward.planning.solver import TooSlowError

HORIZON = 1000  # steps of an episode that are followed
MAX_WORK = 2e8  # outcomes visited in following it
FINE, ROUGH = 1e-6, 3e-3  # the relative error of a fitness. Random walks are slow to settle.


class Episode(NamedTuple):
    """The expected first episode of a policy, in the last phase."""

    steps: float
    times: Floats  # [kind] of each outcome
    discounted: Floats  # [kind] the same, with later steps counting less
    endings: Floats  # [kind] the chance that it terminates by each


class SolvedPolicy:
    """A policy that sees the true state, and chooses evenly among equally good actions."""

    def __init__(
        self, tables: Tables, lifetime: Lifetime, chosen: Floats, tolerance: float = FINE
    ) -> None:
        self.tolerance = tolerance
        self.lifetime = lifetime
        self._domain = tables
        self._chances = chosen / chosen.sum(axis=2, keepdims=True)
        self.tables = following(tables, self._chances)

    def exploring(self, epsilon: float) -> "SolvedPolicy":
        """The same, but for a random action with this chance."""
        chances = (1 - epsilon) * self._chances + epsilon / self._domain.actions
        return SolvedPolicy(self._domain, self.lifetime, chances, ROUGH)

    @cached_property
    def fitness(self) -> float | None:
        """Expected, from birth."""
        return ceiling(self.tables, self.lifetime, long_run=True, tolerance=self.tolerance).value

    @cached_property
    def best_tie(self) -> float | None:
        """The fitness that it would have if it chose the fittest of its equally good actions."""
        tables = self._domain
        taken = self._chances > 0
        # Each action that it never takes becomes a copy of one that it does take.
        choices = np.arange(taken.size).reshape(taken.shape)
        any_taken = np.take_along_axis(choices, taken.argmax(axis=2, keepdims=True), axis=2)
        copied = np.where(taken, choices, any_taken).ravel()
        sizes = np.diff(tables.first_outcome)[copied]
        first = np.append(0, sizes.cumsum())
        kept = np.repeat(tables.first_outcome[copied] - first[:-1], sizes) + np.arange(first[-1])
        tied = replace(
            tables,
            first_outcome=first,
            probability=tables.probability[kept],
            successor=tables.successor[kept],
            kind=tables.kind[kept],
        )
        return ceiling(tied, self.lifetime, long_run=True, tolerance=ROUGH).value

    def episode(self, gamma: float) -> Episode:
        tables = self.tables
        last = int(np.searchsorted(tables.phases, self.lifetime.steps)) - 1
        state, phase = np.divmod(tables.choices(), len(tables.phases))
        chance = np.where(phase == last, tables.probability, 0)
        ends = tables.successor == TERMINAL
        shape = tables.states, tables.states
        moves = csr_array((chance * ~ends, (tables.successor.clip(0), state)), shape)
        weights = np.repeat(tables.weights / tables.turns, tables.turns)
        starts = tables.start_probability * np.repeat(weights, np.diff(tables.first_start))
        now = np.bincount(tables.start_state, starts, tables.states)
        visits = np.zeros(tables.states)
        discounted = np.zeros(tables.states)
        limit = min(self.lifetime.episode or self.lifetime.steps, HORIZON, MAX_WORK / len(chance))
        for age in range(max(1, int(limit))):
            visits += now
            discounted += gamma**age * now
            now = moves @ now

        def by_kind(flow: Floats) -> Floats:
            return np.bincount(tables.kind, flow * chance, len(tables.events)).astype(float)

        return Episode(
            steps=float(visits.sum()),
            times=by_kind(visits[state]),
            discounted=by_kind(discounted[state]),
            endings=by_kind(visits[state] * ends),
        )


def optimal(tables: Tables, lifetime: Lifetime, paid: Floats, gamma: float) -> SolvedPolicy | None:
    """The optimal policy for a pay by kind. None if solving takes over a few seconds."""
    try:
        solution = solve(as_learned(tables), paid, gamma)
    except TooSlowError:
        return None
    return SolvedPolicy(tables, lifetime, solution.optimal.astype(float))


def fittest(tables: Tables, lifetime: Lifetime, gamma: float) -> SolvedPolicy | None:
    """The optimal policy for fitness itself, at this discount."""
    return optimal(replace(tables, pauses=None), lifetime, tables.gains, gamma)


def at_random(tables: Tables, lifetime: Lifetime) -> SolvedPolicy:
    chosen = np.ones((tables.states, len(tables.phases), tables.actions))
    return SolvedPolicy(tables, lifetime, chosen, ROUGH)


def always(tables: Tables, lifetime: Lifetime, action: int) -> SolvedPolicy:
    chosen = np.zeros((tables.states, len(tables.phases), tables.actions))
    chosen[..., action] = 1
    return SolvedPolicy(tables, lifetime, chosen)
