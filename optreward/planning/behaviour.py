"""What a perfect learner would do under a reward, and how that departs from the fittest policy."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from optreward.core.arrays import Floats
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import TERMINAL, Tables
from optreward.planning.ceiling import TooSlowError, ceiling
from optreward.planning.incentives import as_learned, following, solve

HORIZON = 1000  # steps of an episode that are followed
MAX_WORK = 2e8  # outcomes visited in following it
FINE, ROUGH = 1e-6, 3e-3  # the relative error of a fitness. Random walks are slow to settle.


class Episode(NamedTuple):
    """The expected first episode of a policy, in the last phase."""

    steps: float
    times: Floats  # [kind] of each outcome
    discounted: Floats  # [kind] the same, with later steps counting less
    endings: Floats  # [kind] the chance that it terminates by each


class Policy:
    """One that sees the true state, and chooses evenly among equally good actions."""

    def __init__(
        self, tables: Tables, lifetime: Lifetime, chosen: Floats, tolerance: float = FINE
    ) -> None:
        self.tolerance = tolerance
        self._domain, self._chances = tables, chosen / chosen.sum(axis=2, keepdims=True)
        self.tables, self.lifetime = following(tables, self._chances), lifetime

    def exploring(self, epsilon: float) -> "Policy":
        """The same, but for a random action with this chance."""
        chances = (1 - epsilon) * self._chances + epsilon / self._domain.actions
        return Policy(self._domain, self.lifetime, chances, ROUGH)

    @cached_property
    def fitness(self) -> float | None:
        """Expected, from birth."""
        return ceiling(self.tables, self.lifetime, long_run=True, tolerance=self.tolerance).value

    @cached_property
    def best_tie(self) -> float | None:
        """The fitness that it would have if it chose the fittest of its equally good actions."""
        tables, taken = self._domain, self._chances > 0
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
        tables, phases = self.tables, len(self.tables.phases)
        last = int(np.searchsorted(tables.phases, self.lifetime.steps)) - 1
        state, phase = np.divmod(tables.choices(), phases)
        chance, ends = tables.probability * (phase == last), tables.successor == TERMINAL
        shape = tables.states, tables.states
        moves = csr_array((chance * ~ends, (tables.successor.clip(0), state)), shape)
        weights = np.repeat(tables.weights / tables.turns, tables.turns)
        starts = tables.start_probability * np.repeat(weights, np.diff(tables.first_start))
        now = np.bincount(tables.start_state, starts, tables.states)
        visits, discounted = np.zeros((2, tables.states))
        limit = min(self.lifetime.episode or self.lifetime.steps, HORIZON, MAX_WORK / len(chance))
        for age in range(max(1, int(limit))):
            visits, discounted, now = visits + now, discounted + gamma**age * now, moves @ now

        def by_kind(flow: Floats) -> Floats:
            return np.bincount(tables.kind, flow * chance, len(tables.events)).astype(float)

        flows = visits[state], discounted[state], visits[state] * ends
        return Episode(float(visits.sum()), *map(by_kind, flows))


def optimal(tables: Tables, lifetime: Lifetime, paid: Floats, gamma: float) -> Policy | None:
    """For a pay by kind. None if solving takes more than a few seconds."""
    try:
        return Policy(
            tables, lifetime, solve(as_learned(tables), paid, gamma).optimal.astype(float)
        )
    except TooSlowError:
        return None


def fittest(tables: Tables, lifetime: Lifetime, gamma: float) -> Policy | None:
    """The optimal one for fitness itself, at this discount."""
    return optimal(replace(tables, pauses=None), lifetime, tables.gains, gamma)


def at_random(tables: Tables, lifetime: Lifetime) -> Policy:
    return Policy(
        tables, lifetime, np.ones((tables.states, len(tables.phases), tables.actions)), ROUGH
    )


def always(tables: Tables, lifetime: Lifetime, action: int) -> Policy:
    chosen = np.zeros((tables.states, len(tables.phases), tables.actions))
    chosen[..., action] = 1
    return Policy(tables, lifetime, chosen)
