"""The expected fitness of the best policy that knows its environment and the true state.

Backward induction gives V_n(s) = max_a sum_s' p (fitness + V_(n-1)(s')), for all environments at
once. Once V_n - V_m is one constant in each environment, it stays so every n - m steps, and
the rest of a long life follows by multiplication.

Where episodes can end early, the ceiling is the best long-run fitness a step, times the
steps. That rate is the price a step at which the best episode just breaks even (Dinkelbach).
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from optreward.core.estimates import Floats
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import TERMINAL, Tables

MAX_WORK = 4e8  # outcomes visited: a few seconds
_SWEEP_WORK = 5000  # what a sweep costs besides its outcomes
_SETTLED = 1e-10

Stretch = tuple[int, int]
"""A phase and a number of steps in it."""


class Ceiling(NamedTuple):
    value: float | None
    reason: str | None = None
    """Why there is no value."""


class TooSlowError(Exception):
    """A solver has done `MAX_WORK`."""


def ceiling(tables: Tables, lifetime: Lifetime) -> Ceiling:
    solver = Solver(tables, (tables.events * tables.fitness).sum(axis=1))
    whole = list(_stretches(tables, 0, lifetime.steps))
    try:
        if lifetime.episode is None:
            values = solver.solve(whole)
        elif tables.ends_early:
            rates = [steps * solver.best_rate(phase, lifetime.episode) for phase, steps in whole]
            values = np.sum(rates, axis=0)
        else:
            episodes = _episodes(tables, lifetime, lifetime.episode)
            values = np.sum(
                [n * solver.solve(list(parts)) for parts, n in episodes.items()], axis=0
            )
    except TooSlowError:
        return Ceiling(None, "dynamic programming would take more than a few seconds")
    return Ceiling(float(f"{(tables.weights * values).sum():.10g}"))


def _stretches(tables: Tables, start: int, stop: int) -> Iterator[Stretch]:
    for phase, (first, last) in enumerate(itertools.pairwise([*tables.phases.tolist(), stop])):
        if (steps := min(last, stop) - max(first, start)) > 0:
            yield phase, steps


def _episodes(tables: Tables, lifetime: Lifetime, length: int) -> Counter[tuple[Stretch, ...]]:
    """The scored episodes of a life, by what they are made of."""
    count = -(-lifetime.steps // length)
    turns = [step // length for step in tables.phases.tolist() if step < lifetime.steps]
    changes = sorted({count - 1, count, *turns, *(turn + 1 for turn in turns)})
    episodes: Counter[tuple[Stretch, ...]] = Counter()
    for first, last in itertools.pairwise(changes):
        stop = min((first + 1) * length, lifetime.steps)
        parts = tuple(_stretches(tables, first * length, stop))
        episodes[((parts[-1][0], length),) if lifetime.tested else parts] += last - first
    return episodes


class Solver:
    """Sweeps over a domain in which each kind of outcome brings `gains[kind]`."""

    def __init__(self, tables: Tables, gains: Floats) -> None:
        self.tables = tables
        self.work = 0
        self.home = np.repeat(np.arange(len(tables.weights)), np.diff(tables.first_state))
        state, phase, action = np.unravel_index(
            tables.choices(), (tables.states, len(tables.phases), tables.actions)
        )
        # After the states come the values of having ended an episode, one an environment.
        ended = tables.states + self.home[state]
        target = np.where(tables.successor == TERMINAL, ended, tables.successor)
        gain = gains[tables.kind]
        columns = (action * tables.states + state, target, tables.probability, gain)
        self.outcomes = [[each[phase == p] for each in columns] for p in range(len(tables.phases))]
        self.restarts = tables.ends_early

    def at_start(self, values: Floats) -> Floats:
        tables = self.tables
        weighted = tables.start_probability * values[tables.start_state]
        return np.add.reduceat(weighted, tables.first_start[:-1])

    def backup(self, phase: int, values: Floats, ended: Floats, gains: bool = True) -> Floats:
        """The worth of each [action, state], given that of what follows."""
        choice, target, probability, gain = self.outcomes[phase]
        self.work += len(choice) + _SWEEP_WORK
        if self.work > MAX_WORK:
            raise TooSlowError
        later = np.concatenate([values, ended])[target]
        worth = np.bincount(choice, probability * (gain + later if gains else later))
        return np.asarray(worth, float).reshape(self.tables.actions, -1)

    def solve(self, stretches: list[Stretch]) -> Floats:
        """The best fitness over these stretches, for each environment."""
        values = np.zeros(self.tables.states)
        firsts = self.tables.first_state[:-1]
        for phase, left in reversed(stretches):
            mark, since, patience = values, 0, 1
            while left:
                ended = self.at_start(values) if self.restarts else np.zeros(0)
                values = self.backup(phase, values, ended).max(axis=0)
                left, since = left - 1, since + 1
                gained = values - mark
                rate = gained[firsts][self.home]
                if np.abs(gained - rate).max() <= _SETTLED * np.abs(gained).max():
                    values, left = values + left // since * rate, left % since
                    mark, since = values, 0
                elif since == patience:  # Brent's doubling finds a period of any length.
                    mark, since, patience = values, 0, 2 * patience
        return self.at_start(values)

    def best_rate(self, phase: int, limit: int) -> Floats:
        """The best fitness a step over episodes of at most `limit` steps, by environment."""
        price = nothing = np.zeros(len(self.tables.weights))
        states = np.arange(self.tables.states)
        while True:
            profit = length = np.zeros(len(states))
            for _ in range(limit):
                worth = self.backup(phase, profit, nothing) - price[self.home]
                best = worth.argmax(axis=0)
                profit = worth[best, states]
                length = 1 + self.backup(phase, length, nothing, gains=False)[best, states]
            rise = self.at_start(profit) / self.at_start(length)
            price = price + rise
            if np.abs(rise).max() <= _SETTLED * np.abs(self.tables.fitness).max():
                return price
