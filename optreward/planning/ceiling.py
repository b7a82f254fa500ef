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
from scipy.sparse import csr_array

from optreward.core.arrays import Floats, Integers
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import TERMINAL, Tables
from optreward.planning.sweep import sweep

MAX_WORK = 1e9  # outcomes visited: a few seconds
_SWEEP_WORK = 5000  # what a sweep costs besides its outcomes
_SETTLED = 1e-10

Stretch = tuple[int, int]
"""A phase and a number of steps in it."""


class Ceiling(NamedTuple):
    value: float | None
    reason: str | None = None
    """Why there is no value."""


class TooSlowError(Exception):
    """A solver has done all the work that it may."""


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
            episodes = _episodes(tables, lifetime, lifetime.episode).items()
            values = np.sum([(n * solver.solve(list(own))).sum(1) for own, n in episodes], axis=0)
    except TooSlowError:
        return Ceiling(None, "dynamic programming would take more than a few seconds")
    return Ceiling(float(f"{(tables.weights * values).sum():.10g}"))


def _mean_episode(solver: "Solver", lifetime: Lifetime) -> Floats:
    """By environment. Final tests take the tasks in turn, in the phase that follows learning."""
    if lifetime.averaged:
        return solver.best_return(0, lifetime.limit)[:, 0]
    phase = int(np.searchsorted(solver.tables.phases, lifetime.steps, side="right")) - 1
    turns = np.arange(lifetime.final_tests) % solver.tables.turns
    shares = np.bincount(turns, minlength=solver.tables.turns) / len(turns)
    return np.asarray((solver.best_return(phase, lifetime.limit) * shares).sum(axis=1))


def _stretches(tables: Tables, start: int, stop: int) -> Iterator[Stretch]:
    for phase, (first, last) in enumerate(itertools.pairwise([*tables.phases.tolist(), stop])):
        if (steps := min(last, stop) - max(first, start)) > 0:
            yield phase, steps


def _episodes(
    tables: Tables, lifetime: Lifetime, length: int
) -> dict[tuple[Stretch, ...], Integers]:
    """How many scored episodes each turn has in a life, by what they are made of."""
    count, turns = -(-lifetime.steps // length), np.arange(tables.turns)
    firsts = [step // length for step in tables.phases.tolist() if step < lifetime.steps]
    changes = sorted({count - 1, count, *firsts, *(first + 1 for first in firsts)})
    episodes: dict[tuple[Stretch, ...], Integers] = defaultdict(lambda: 0 * turns)
    for first, last in itertools.pairwise(changes):
        stop = min((first + 1) * length, lifetime.steps)
        parts = tuple(_stretches(tables, first * length, stop))
        own = (turns - first) // tables.turns - (turns - last) // tables.turns
        episodes[((parts[-1][0], length),) if lifetime.tested else parts] += own
    return episodes


class Solver:
    """Sweeps over a domain in which each kind of outcome brings `gains[kind]`."""

    def __init__(self, tables: Tables, gains: Floats, patience: float = 1) -> None:
        self.tables = tables
        self.work, self.most = 0, patience * MAX_WORK
        self.home = np.repeat(np.arange(len(tables.weights)), np.diff(tables.first_state))
        state, phase, action = np.unravel_index(
            tables.choices(), (tables.states, len(tables.phases), tables.actions)
        )
        turn = 0 if tables.turn is None else (tables.turn + 1) % tables.turns
        self.next_start = self.home * tables.turns + turn
        """For each state, the place of the [environment, turn] that follows its episode."""
        # After the states come the values of having ended an episode, by the turn that is next.
        ended = tables.states + self.next_start[state]
        target = np.where(tables.successor == TERMINAL, ended, tables.successor)
        self.nothing = np.zeros(len(tables.first_start) - 1)
        shape = tables.actions * tables.states, tables.states + len(self.nothing)
        self.moves, self.gains = [], []
        for own in (phase == each for each in range(len(tables.phases))):
            choice, chance = action[own] * tables.states + state[own], tables.probability[own]
            self.moves.append(csr_array((chance, (choice, target[own])), shape))
            self.gains.append(np.bincount(choice, chance * gains[tables.kind[own]]))
        self.restarts = tables.ends_early

    def at_start(self, values: Floats) -> Floats:
        """[environment, turn]."""
        tables = self.tables
        weighted = tables.start_probability * values[tables.start_state]
        return np.add.reduceat(weighted, tables.first_start[:-1]).reshape(-1, tables.turns)

    def _charge(self, phase: int) -> None:
        self.work += self.moves[phase].nnz + _SWEEP_WORK
        if self.work > self.most:
            raise TooSlowError

    def backup(self, phase: int, values: Floats, ended: Floats, gains: bool = True) -> Floats:
        """The worth of each [action, state], given that of what follows."""
        self._charge(phase)
        worth = self.moves[phase] @ np.append(values, ended)
        if gains:
            worth += self.gains[phase]
        return np.asarray(worth).reshape(self.tables.actions, -1)

    def solve(self, stretches: list[Stretch], tolerance: float | None = None) -> Floats:
        """The best fitness over these stretches, by [environment, first turn]."""
        values = np.zeros(self.tables.states)
        firsts = self.tables.first_state
        for phase, left in reversed(stretches):
            matrix, gains = self.moves[phase], self.gains[phase]
            moves = matrix.indptr, matrix.indices, matrix.data
            compiled = sweep.typed_for(moves, gains, values, firsts, values, values)
            mark, since, patience = values, 0, 1
            while left:
                ended = self.at_start(values) if self.restarts else self.nothing
                self._charge(phase)
                later, values = np.concatenate([values, ended.ravel()]), np.empty(len(values))
                uneven, size, largest = compiled(moves, gains, later, firsts, mark, values)
                left, since = left - 1, since + 1
                if tolerance and left:
                    size = max(size, largest * since / left)
                if uneven <= (tolerance or _SETTLED) * size:
                    rate = (values - mark)[firsts[self.home]]
                    values, left = values + left // since * rate, left % since
                    mark, since = values, 0
                elif since == patience:  # Brent's doubling finds a period of any length.
                    mark, since, patience = values, 0, 2 * patience
        return self.at_start(values)

    def best_return(self, phase: int, limit: int) -> Floats:
        """Of one episode of at most `limit` steps, by [environment, turn]."""
        if not self.restarts:
            return self.solve([(phase, limit)])
        values = np.zeros(self.tables.states)
        settled = _SETTLED * abs(self.gains[phase]).max() / limit
        for _ in range(limit):
            before = values
            values = self.backup(phase, values, self.nothing).max(axis=0)
            if abs(values - before).max() <= settled:
                break  # More time would change nothing.
        return self.at_start(values)

    def best_rate(self, phase: int, limit: int) -> tuple[Floats, Floats]:
        """The best fitness a step over episodes of at most `limit` steps, by environment.

        Also how far above that rate the best episode of each [environment, turn] is.
        """
        price, nothing = np.zeros(len(self.tables.weights)), self.nothing
        scale = abs(self.gains[phase]).max()
        states = np.arange(self.tables.states)
        while True:
            profit = length = np.zeros(len(states))
            for _ in range(limit):
                worth = self.backup(phase, profit, nothing) - price[self.home]
                best = worth.argmax(axis=0)
                before, profit = profit, worth[best, states]
                length = 1 + self.backup(phase, length, nothing, gains=False)[best, states]
                if abs(profit - before).max() <= _SETTLED * scale / limit:
                    break  # More time would change nothing.
            rise = self.at_start(profit).sum(axis=1) / self.at_start(length).sum(axis=1)
            price = price + rise
            if np.abs(rise).max() <= _SETTLED * scale:
                return np.asarray(price), self.at_start(profit)

    def most_ahead(self, phase: int, limit: int, rate: Floats, profits: Floats) -> Floats:
        """The most by which a stretch of life in this phase can gain more than `rate` a step.

        It may stop at any step. Each turn's start has a worth, from the `profits` of the turns
        before it. The answer is the least charge for stopping at which no episode gains on those.
        """
        self.most += self.work  # So that a rate that was just affordable does not go to waste.
        starts = profits - profits.cumsum(axis=1)
        ended, states = starts.ravel(), np.arange(self.tables.states)
        charge, settled = -starts.min(axis=1), _SETTLED * abs(self.gains[phase]).max()
        while True:
            stopped, stops = -charge[self.home], np.zeros(len(states))
            values = highest = ended[self.next_start]
            for _ in range(limit):
                worth = self.backup(phase, values, ended) - rate[self.home]
                best = worth.argmax(axis=0)
                later = self.backup(phase, stops, self.nothing, gains=False)[best, states]
                before, values = values, np.maximum(worth[best, states], stopped)
                stops, highest = np.where(values > stopped, later, 1), np.maximum(highest, values)
                if abs(values - before).max() <= settled / limit:
                    break
            excess, chance = self.at_start(values) - starts, self.at_start(stops)
            short = (excess > settled * limit * self.tables.turns) & (chance > 0)
            if not short.any():
                break
            # Newton's step: a higher charge lowers an episode's worth by its chance of stopping.
            charge += (short * excess / np.where(short, chance, 1)).max(axis=1)
        if phase == 0:
            return np.asarray(charge)
        # A later phase may begin in any state, at any age.
        return np.asarray(charge + np.maximum.reduceat(highest, self.tables.first_state[:-1]))
