"""Backward induction over a domain's tables, for all its environments at once."""

import numpy as np
from scipy.sparse import csr_array

from optreward.core.arrays import Floats
from optreward.domains.tables import TERMINAL, Tables
from optreward.planning.sweep import sweep

MAX_WORK = 1e9  # outcomes visited: a few seconds
_SWEEP_WORK = 5000  # what a sweep costs besides its outcomes
_SETTLED = 1e-10

Stretch = tuple[int, int]
"""A phase and a number of steps in it."""


class TooSlowError(Exception):
    """A solver has done all the work that it may."""


class Solver:
    """Sweeps over a domain in which each kind of outcome brings `gains[kind]`."""

    def __init__(self, tables: Tables, gains: Floats, patience: float = 1) -> None:
        self.tables = tables
        self.work = 0
        self.most_work = patience * MAX_WORK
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
        self.moves = []
        self.gains = []
        for number in range(len(tables.phases)):
            in_phase = phase == number
            choice = action[in_phase] * tables.states + state[in_phase]
            chance = tables.probability[in_phase]
            self.moves.append(csr_array((chance, (choice, target[in_phase])), shape))
            self.gains.append(np.bincount(choice, chance * gains[tables.kind[in_phase]]))
        self.restarts = tables.ends_early

    def at_start(self, values: Floats) -> Floats:
        """The mean of some values of states over the starts of each [environment, turn]."""
        tables = self.tables
        weighted = tables.start_probability * values[tables.start_state]
        return np.add.reduceat(weighted, tables.first_start[:-1]).reshape(-1, tables.turns)

    def _charge(self, phase: int) -> None:
        self.work += self.moves[phase].nnz + _SWEEP_WORK
        if self.work > self.most_work:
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
        for phase, steps in reversed(stretches):
            values = self._back_through(phase, steps, values, tolerance)
        return self.at_start(values)

    def _back_through(
        self, phase: int, steps_left: int, values: Floats, tolerance: float | None
    ) -> Floats:
        """The values so many steps earlier. Once they rise evenly, whole periods are skipped."""
        firsts = self.tables.first_state
        matrix = self.moves[phase]
        moves = matrix.indptr, matrix.indices, matrix.data
        gains = self.gains[phase]
        compiled_sweep = sweep.typed_for(moves, gains, values, firsts, values, values)
        mark = values
        since_mark = 0
        longest_period = 1
        while steps_left:
            self._charge(phase)
            ended = self.at_start(values) if self.restarts else self.nothing
            later = np.concatenate([values, ended.ravel()])
            values = np.empty(len(values))
            uneven, size, largest = compiled_sweep(moves, gains, later, firsts, mark, values)
            steps_left -= 1
            since_mark += 1
            if tolerance and steps_left:
                size = max(size, largest * since_mark / steps_left)
            if uneven <= (tolerance or _SETTLED) * size:
                periods, steps_left = divmod(steps_left, since_mark)
                values = values + periods * (values - mark)[firsts[self.home]]
            elif since_mark == longest_period:  # Brent's doubling finds a period of any length.
                longest_period *= 2
            else:
                continue
            mark = values
            since_mark = 0
        return values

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
        price = np.zeros(len(self.tables.weights))
        scale = abs(self.gains[phase]).max()
        states = np.arange(self.tables.states)
        while True:
            profit = length = np.zeros(len(states))
            for _ in range(limit):
                worth = self.backup(phase, profit, self.nothing) - price[self.home]
                best = worth.argmax(axis=0)
                before = profit
                profit = worth[best, states]
                length = 1 + self.backup(phase, length, self.nothing, gains=False)[best, states]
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
        self.most_work += self.work  # So that a rate that was just affordable is not wasted.
        starts = profits - profits.cumsum(axis=1)
        ended = starts.ravel()
        states = np.arange(self.tables.states)
        charge = -starts.min(axis=1)
        settled = _SETTLED * abs(self.gains[phase]).max()
        while True:
            stopped = -charge[self.home]
            stops = np.zeros(len(states))  # the chance that the best episode stops
            values = highest = ended[self.next_start]
            for _ in range(limit):
                worth = self.backup(phase, values, ended) - rate[self.home]
                best = worth.argmax(axis=0)
                later = self.backup(phase, stops, self.nothing, gains=False)[best, states]
                before = values
                values = np.maximum(worth[best, states], stopped)
                stops = np.where(values > stopped, later, 1)
                highest = np.maximum(highest, values)
                if abs(values - before).max() <= settled / limit:
                    break
            excess = self.at_start(values) - starts
            chance = self.at_start(stops)
            short = (excess > settled * limit * self.tables.turns) & (chance > 0)
            if not short.any():
                break
            # Newton's step: a higher charge lowers an episode's worth by its chance of stopping.
            charge += (short * excess / np.where(short, chance, 1)).max(axis=1)
        if phase == 0:
            return np.asarray(charge)
        # A later phase may begin in any state, at any age.
        return np.asarray(charge + np.maximum.reduceat(highest, self.tables.first_state[:-1]))
