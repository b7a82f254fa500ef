"""A learner in a tabular domain, as a problem."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from optreward.core.dealing import Deal
from optreward.core.estimates import Floats, Integers, Stakes
from optreward.core.kernels import aligned_zeros
from optreward.core.problem import Arrays, Reply, Unit, bin_ends
from optreward.core.vectors import WIDTH
from optreward.domains.fitness import Judge
from optreward.domains.histories import Columns
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables
from optreward.learners import diary, judging
from optreward.learners.interface import Learner
from optreward.learners.lanes import (
    LANES,
    NEVER,
    PACK,
    Jobs,
    Life,
    Memory,
    Results,
    Schedule,
    padded,
)
from optreward.learners.world import World, lay_out
from optreward.rewards.settings import FEATURES, RewardSettings

DIARY_EFFORT, HISTORY_EFFORT = 8, 40  # what each adds to a step


class Rules(NamedTuple):
    """What a spec says, apart from the domain."""

    seed: int
    lifetime: Lifetime
    learner: Learner
    reward: RewardSettings
    judge: Judge | None
    par: Floats  # [environment x turn]
    stakes: Stakes | None  # unknown for a fitness of the user's


@dataclass(frozen=True)
class TabularProblem:
    """A candidate is a value for each term and feature of history, then the learner's settings.

    A detailed unit also gives `counts[..., time bin, event]`, and from the end of life
    `last_state` and `policy[..., observation]`, the greedy action; `pace[..., time bin]` if the
    lifetime has a window; and `weights[..., term]` if the learner adapts its reward.
    """

    rules: Rules
    world: World
    weights: Floats  # [environment]
    phases: Integers
    features: Floats  # [kind, term]
    worth: Floats  # [event]
    site: Integers  # [observation of any environment]
    briefing: tuple[Any, ...]

    @classmethod
    def of(cls, tables: Tables, rules: Rules) -> Self:
        arrays = (tables.weights, tables.phases, tables.features, tables.fitness, tables.site)
        return cls(rules, lay_out(tables), *arrays, rules.learner.briefing(tables))

    @property
    def lanes(self) -> int:
        return min(self.rules.learner.lanes, WIDTH if self._judges_histories else LANES)

    @property
    def own_terms(self) -> int:
        """Those before the features of history."""
        return int(self.features.shape[1])

    @property
    def terms(self) -> int:
        return self.own_terms + len(self.rules.reward.features)

    @property
    def _judges_histories(self) -> bool:
        return bool(self.rules.judge and self.rules.judge.reads_history)

    @property
    def _keeps_diary(self) -> bool:
        return bool(self.rules.reward.features or self.rules.reward.delayed)

    @property
    def _learner_effort(self) -> int:
        return self.rules.learner.effort(self.world, None)

    @property
    def effort(self) -> int:
        """The time of a step, in those of Q-learning without machines."""
        extra = DIARY_EFFORT * self._keeps_diary + HISTORY_EFFORT * self._judges_histories
        return self._learner_effort + extra

    @property
    def steps(self) -> int:
        return self.rules.lifetime.simulated

    @property
    def cost(self) -> int:
        set_up = 2 * self.world.rows * self.world.actions + 4 * self.features.size
        counting = 16 * len(self.bin_ends()) * len(self.worth) * bool(self.rules.judge)
        return self.steps * self.effort + set_up + counting

    def deal(self, purpose: str) -> Deal:
        return Deal(self.rules.seed, purpose, self.weights, stakes=self.rules.stakes)

    def bin_ends(self, detailed: bool = True) -> Integers:
        """The learning steps taken by the end of each time bin."""
        return bin_ends(self.rules.lifetime.steps, detailed, self.rules.lifetime.bins)

    def fitness(self, counts: Integers) -> Floats:
        """Reduce `counts[..., time bin, event]` to the fitness that the domain declares."""
        return np.asarray((counts.sum(axis=-2) * self.worth).sum(axis=-1))

    def blank(self, unit: Unit) -> Arrays:
        shape = (len(unit.candidates), len(unit.lifetimes))
        arrays: Arrays = {"fitness": np.zeros(shape), "steps": np.zeros(shape, np.int64)}
        if unit.detailed:
            arrays["counts"] = np.zeros((*shape, len(self.bin_ends()), len(self.worth)), np.int64)
            arrays["policy"] = np.zeros((*shape, self.world.rows - 1), np.uint8)
            arrays["last_state"] = np.zeros(shape, np.int64)
            if self.rules.lifetime.window:
                arrays["pace"] = np.zeros((*shape, len(self.bin_ends())))
            if self.rules.learner.adapts_reward:
                arrays["weights"] = np.zeros((*shape, self.terms))
        return arrays

    def run(self, unit: Unit, steps: int) -> Reply:
        steps = -(-steps // self.effort)
        if self.rules.judge and self._judges_histories:
            return judging.run(self, self.rules.judge, unit, steps)
        return self._live(unit, steps)[0]

    def history(self, unit: Unit) -> Columns:
        """Of the unit's one lifetime."""
        while (found := self.record(unit, NEVER))[0].arrays is None:
            unit = found[0].continuation
        return next(found[1])

    def record(self, unit: Unit, steps: int) -> tuple[Reply, Iterator[Columns]]:
        """Work on a unit, and at its end give the histories by candidate, and then by lifetime."""
        length, state = unit.state or (self.steps, None)
        # A continuation copies the record, which must not take longer than the steps between two.
        copying = len(unit.candidates) * len(unit.lifetimes) * length * diary.STEP.itemsize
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
        columns = {name: steps[name] for name in diary.STEP.names or ()}
        scored, kind = steps["testing"] == self.rules.lifetime.tested, steps["kind"]
        gained = {"fitness": self.world.gains[kind] * scored, "events": self.world.events[kind]}
        return columns | gained

    def _live(self, unit: Unit, steps: int, recorded: int = 0) -> tuple[Reply, Any]:
        """Also the first so many steps of each [candidate, lifetime], if it reaches its end."""
        rules, lessons = self.rules, self.lessons(unit.candidates)
        counted = rules.judge is not None and not rules.judge.reads_history
        order, life = self._life(unit, binned=unit.detailed or counted)
        jobs, results, size = life.jobs, life.results, len(life.jobs.key)
        own = None
        if recorded or self._keeps_diary or rules.learner.adapts_reward:
            weights, shape = unit.candidates[:, self.own_terms : self.terms], (size, recorded)
            own = diary.blank(rules.reward, weights, self.site, self.world.actions, shape)
        told, lanes = (*self.briefing, *lessons), min(LANES, padded.py_func(size))
        mind = rules.learner.mind(self.world, lanes, jobs.settings, *told)
        parts = (life.memory, results, own.state if own else (), *mind)
        state = tuple(a for part in parts for a in (part if isinstance(part, tuple) else [part]))
        for array, saved in zip(state, unit.state or (), strict=False):
            array[:] = saved  # A copy, since a unit may be run twice.
        actions = (0,) * self.world.actions * rules.learner.unrolls
        taken = rules.learner.kernel(steps, life, own, actions, *told, *mind)
        if life.memory.pack["first_job"][0] < size:
            return Reply(taken, continuation=replace(unit, state=state)), None

        def by_candidate(array: NDArray[Any]) -> NDArray[Any]:
            by_lifetime = array.reshape(len(order), len(unit.candidates), *array.shape[1:])
            return np.ascontiguousarray(by_lifetime[order.argsort()].swapaxes(0, 1))

        fitness = np.where(results.diverged, np.nan, self.fitness(results.counts))
        if counted and rules.judge and len(counts := results.counts[~results.diverged]):
            fitness[~results.diverged] = rules.judge.of_counts(counts, self.bin_ends(), self.worth)
        by_job = {"fitness": fitness, **results._asdict()}
        if results.moved.shape[1]:
            past = (self.own_terms + FEATURES.index(name) for name in rules.reward.features)
            moved = results.moved[:, [*range(self.own_terms), *past]]
            by_job["weights"] = unit.candidates[jobs.candidate, : self.terms] + moved
        arrays = {name: by_candidate(by_job[name]) for name in self.blank(unit)}
        return Reply(taken, arrays), by_candidate(own.steps) if own else None

    def _life(self, unit: Unit, binned: bool) -> tuple[Integers, Life]:
        """Jobs in the order of their lifetimes' environments, so a pack shares tables and draws."""
        rules, lifetime, count = self.rules, self.rules.lifetime, len(unit.candidates)
        deal = self.deal(unit.purpose)
        dealt = deal.environments(unit.lifetimes)
        order = np.argsort(dealt, kind="stable")
        with np.errstate(over="ignore"):
            rewards = self.paid(unit.candidates).astype(np.float32)
        jobs = Jobs(
            key=deal.keys(unit.lifetimes)[order].repeat(count),
            environment=dealt[order].repeat(count),
            candidate=np.tile(np.arange(count), len(order)),
            rewards=rewards,
            terms=unit.candidates[:, : self.own_terms].copy(),
            settings=rules.learner.records(unit.candidates[:, self.terms :]),
        )
        schedule = Schedule(
            lifetime.steps,
            lifetime.episode or NEVER,
            lifetime.tested,
            np.append(self.phases[1:], NEVER),
            self.bin_ends(binned),
            (lifetime.window or 0) * unit.detailed,
            rules.par,
        )
        kinds, size, bins = len(self.features), len(jobs.key), len(schedule.bin_ends)
        memory = Memory(
            aligned_zeros(1, PACK),
            aligned_zeros(LANES * kinds, np.float32),
            aligned_zeros(LANES * kinds, np.int32),
            np.zeros(LANES * schedule.window),
        )
        adapted = (self.own_terms + diary.SURPRISE) * unit.detailed * rules.learner.adapts_reward
        results = Results(
            np.zeros((size, bins, len(self.worth)), np.int64),
            np.zeros(size, np.int64),
            np.zeros(size, np.bool_),
            np.zeros((size, (self.world.rows - 1) * unit.detailed), np.uint8),
            np.zeros(size, np.int64),
            np.zeros((size, bins)),
            np.zeros((size, adapted)),
        )
        return order, Life(self.world, schedule, jobs, memory, results)

    def lessons(self, candidates: Floats) -> tuple[Any, ...]:
        """What else the learner's kernel is given."""
        return ()

    def paid(self, candidates: Floats) -> Floats:
        """What each [candidate, kind] pays. Summed in order: BLAS would vary by machine."""
        shifts = self.rules.learner.records(candidates[:, self.terms :])["reward_shift"]
        paid: Floats = np.zeros((len(candidates), len(self.features))) + shifts[:, None]
        for term, amounts in enumerate(self.features.T):
            paid += candidates[:, term, None] * amounts
        return paid
