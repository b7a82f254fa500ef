"""A learner in a tabular domain, as a problem."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.domains import returns
from optreward.domains.histories import Columns
from optreward.domains.tables import Tables
from optreward.engine import history_fitness
from optreward.engine.cpu.networks.table_dynamics import Approximating
from optreward.engine.cpu.tables.backend import Cpu
from optreward.engine.interface import STEP, Backend, Payment, Rules, Work
from optreward.estimation.deals import Deal
from optreward.problems.interface import Reply, Unit
from optreward.rewards.settings import FEATURES

RECORDING_EFFORT = 40  # what a fitness of the history adds to a step


class TabularProblem:
    """A candidate is a value for each term and feature of history, then the learner's settings.

    A detailed unit also gives `counts[..., time bin, event]`; `scored` and `amounts`, as
    `Diagnosed` describes them; from the end of life
    `last_state` and `policy[..., observation]`, the greedy action; `pace[..., time bin]` if the
    lifetime has a window; `episodes[..., time bin]` and their `episode_fitness` if it averages
    returns; and `weights[..., term]` if the learner adapts its reward.
    """

    def __init__(self, tables: Tables, rules: Rules) -> None:
        self.rules, self.weights, self.worth = rules, tables.weights, tables.fitness
        self.features, self.events, self.gains = tables.features, tables.events, tables.gains
        self.observations = max(map(len, tables.observations))
        self.own_terms: int = tables.features.shape[1]
        """Those before the features of history."""
        self.backend: Backend = (Approximating if rules.learner.approximates else Cpu)(
            tables, rules
        )
        self.steps, self.lanes = rules.lifetime.simulated, self.backend.lanes
        self.effort = self.backend.effort
        if rules.user_fitness and rules.user_fitness.reads_history:
            self.lanes = min(self.lanes, history_fitness.AT_ONCE)
            self.effort += RECORDING_EFFORT
        self.cost = self.steps * self.effort + 4 * tables.features.size
        self.cost += 2 * (self.observations + 1) * tables.actions
        if rules.user_fitness or rules.lifetime.averaged:
            self.cost += 16 * len(self.bin_ends()) * len(self.worth)

    @property
    def terms(self) -> int:
        return self.own_terms + len(self.rules.reward.features)

    def deal(self, purpose: str) -> Deal:
        return Deal(self.rules.seed, purpose, self.weights, stakes=self.rules.stakes)

    def bin_ends(self, detailed: bool = True) -> Integers:
        """The learning steps taken by the end of each time bin."""
        return self.rules.lifetime.bin_ends(detailed)

    def fitness(self, counts: Integers) -> Floats:
        """Reduce `counts[..., time bin, event]` to the fitness that the domain declares."""
        return np.asarray((counts.sum(axis=-2) * self.worth).sum(axis=-1))

    def blank(self, unit: Unit) -> Arrays:
        shape = (len(unit.candidates), len(unit.lifetimes))
        arrays: Arrays = {"fitness": np.zeros(shape), "steps": np.zeros(shape, np.int64)}
        if unit.detailed:
            arrays["counts"] = np.zeros((*shape, len(self.bin_ends()), len(self.worth)), np.int64)
            arrays["scored"] = np.zeros((*shape, len(self.worth)))
            arrays["amounts"] = np.zeros((*shape, self.own_terms + 1))
            arrays["policy"] = np.zeros((*shape, self.observations), np.uint8)
            arrays["last_state"] = np.zeros(shape, np.int64)
            if self.rules.lifetime.window:
                arrays["pace"] = np.zeros((*shape, len(self.bin_ends())))
            if self.rules.lifetime.averaged:
                arrays["episodes"] = np.zeros((*shape, len(self.bin_ends())), np.int64)
                arrays["episode_fitness"] = np.zeros((*shape, len(self.bin_ends())))
            if self.rules.learner.adapts_reward:
                arrays["weights"] = np.zeros((*shape, self.terms))
        return arrays

    def run(self, unit: Unit, steps: int) -> Reply:
        steps = -(-steps // self.effort)
        if (user_fitness := self.rules.user_fitness) and user_fitness.reads_history:
            return history_fitness.run(
                self.record, self.blank(unit), self.steps, user_fitness, unit, steps
            )
        return self._live(unit, steps)[0]

    def history(self, unit: Unit) -> Columns:
        """Of the unit's one lifetime."""
        while (found := self.record(unit, 1 << 62))[0].arrays is None:
            unit = found[0].continuation
        return next(found[1])

    def record(self, unit: Unit, steps: int) -> tuple[Reply, Iterator[Columns]]:
        """Work on a unit, and at its end give the histories by candidate, and then by lifetime."""
        length, state = unit.state or (self.steps, None)
        # A continuation copies the record, which must not take longer than the steps between two.
        copying = len(unit.candidates) * len(unit.lifetimes) * length * STEP.itemsize
        copying //= 2 * self.effort
        reply, recorded = self._live(replace(unit, state=state), max(steps, copying), length)
        if reply.arrays is None:
            state = length, reply.continuation.state
            return Reply(reply.steps, continuation=replace(unit, state=state)), iter(())
        if (lived := reply.arrays["steps"]).max() > length:  # Tests after short episodes.
            return Reply(0, continuation=replace(unit, state=(int(lived.max()), None))), iter(())
        dealt = self.deal(unit.purpose).environments(unit.lifetimes)
        return reply, (
            self._columns(recorded[at][: lived[at]]) | {"environment": dealt[at[1]]}
            for at in np.ndindex(lived.shape)
        )

    def _columns(self, steps: NDArray[np.void]) -> Columns:
        columns = {name: steps[name] for name in STEP.names or ()}
        lifetime = self.rules.lifetime
        kind = steps["kind"]
        if lifetime.averaged:
            terminated = steps["next_state"] < 0
            shares = returns.shares(steps["last"], terminated, lifetime.limit, self.bin_ends())
        else:
            shares = lifetime.shares(steps["testing"])
        gained = {
            "fitness": self.gains[kind] * shares,
            "raw_fitness": self.gains[kind],
            "events": self.events[kind],
        }
        return columns | gained

    def _live(self, unit: Unit, steps: int, recorded: int = 0) -> tuple[Reply, Any]:
        """Also the first so many steps of each [candidate, lifetime], if it reaches its end."""
        user_fitness, deal, candidates = (
            self.rules.user_fitness,
            self.deal(unit.purpose),
            unit.candidates,
        )
        counted = user_fitness is not None and not user_fitness.reads_history
        work = Work(
            keys=deal.keys(unit.lifetimes),
            environments=deal.environments(unit.lifetimes),
            payment=self.payment(candidates, unit.detailed),
            terms=candidates[:, : self.own_terms],
            settings=self.settings(candidates),
            pays=self.pays(candidates) if self.rules.learner.reads_machines else None,
            bin_ends=self.bin_ends(unit.detailed or counted),
            detailed=unit.detailed,
            recorded=recorded,
        )
        taken, found, state = self.backend.live(work, steps, unit.state)
        if found is None:
            return Reply(taken, continuation=replace(unit, state=state)), None
        sound, lifetime = ~found["diverged"], self.rules.lifetime
        scored = found["tested" if lifetime.final_tests else "counts"]
        if lifetime.averaged:
            fitness = returns.mean(found["episodes"], found["episode_fitness"])
        else:
            fitness = self.fitness(scored)
        found["fitness"] = np.where(sound, fitness, np.nan)
        if user_fitness and counted and sound.any():
            ends = lifetime.scored_ends()
            found["fitness"][sound] = user_fitness.of_counts(scored[sound], ends, self.worth)
        if unit.detailed:
            times = found["times"] / max(1, lifetime.final_tests)
            amounts = self.amounts(times, candidates, found)
            found["amounts"] = np.dstack([amounts, times.sum(axis=-1)])
            found["scored"] = scored.sum(axis=-2).astype(float)
        if found["moved"].size:
            past = (self.own_terms + FEATURES.index(name) for name in self.rules.reward.features)
            moved = found["moved"][..., [*range(self.own_terms), *past]]
            found["weights"] = candidates[:, None, : self.terms] + moved
        return Reply(taken, {name: found[name] for name in self.blank(unit)}), found.get("record")

    def amounts(self, times: Floats, candidates: Floats, found: Arrays) -> Floats:
        """Each term's sum [..., term] over so many `times[..., kind]`."""
        return np.stack([(times * own).sum(axis=-1) for own in self.features.T], axis=-1)

    def settings(self, candidates: Floats) -> NDArray[np.void]:
        return self.rules.learner.records(candidates[:, self.terms :])

    def pays(self, candidates: Floats) -> Floats:
        """[candidate, situation, machine state], where there are machines."""
        raise NotImplementedError

    def payment(self, candidates: Floats, detailed: bool) -> Payment:
        weights = zip(self.rules.reward.features, candidates.T[self.own_terms :], strict=False)
        return Payment(self.paid(candidates), dict(weights))

    def paid(self, candidates: Floats) -> Floats:
        """What each [candidate, kind] pays. Summed in order: BLAS would vary by machine."""
        shifts = self.settings(candidates)["reward_shift"]
        paid: Floats = np.zeros((len(candidates), len(self.features))) + shifts[:, None]
        for term, amounts in enumerate(self.features.T):
            paid += candidates[:, term, None] * amounts
        return paid
