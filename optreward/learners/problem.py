"""A learner in a tabular domain, as a problem."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from optreward.core import streams
from optreward.core.estimates import Deal, Floats, Integers
from optreward.core.kernels import aligned_zeros
from optreward.core.problem import Arrays, Reply, Unit, bin_ends
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables
from optreward.learners.interface import Learner
from optreward.learners.lanes import LANES, NEVER, PACK, Jobs, Memory, Results, Schedule, padded
from optreward.learners.world import World, lay_out


@dataclass(frozen=True)
class TabularProblem:
    """A candidate is a value for each term, then each of the learner's settings.

    A detailed unit also gives `counts[..., time bin, event]`, and from the end of life
    `last_state` and `policy[..., observation]`, the greedy action; and `pace[..., time bin]`
    if the lifetime has a window.
    """

    seed: int
    lifetime: Lifetime
    learner: type[Learner]
    world: World
    weights: Floats  # [environment]
    phases: Integers
    features: Floats  # [kind, term]
    worth: Floats  # [event]
    par: Floats  # [environment x turn]

    @classmethod
    def of(
        cls, tables: Tables, lifetime: Lifetime, learner: type[Learner], seed: int, par: Floats
    ) -> Self:
        arrays = (tables.weights, tables.phases, tables.features, tables.fitness, par)
        return cls(seed, lifetime, learner, lay_out(tables), *arrays)

    @property
    def lanes(self) -> int:
        return self.learner.lanes

    @property
    def terms(self) -> int:
        return int(self.features.shape[1])

    @property
    def effort(self) -> int:
        """The time of a step, in those of Q-learning without machines."""
        return 1

    @property
    def steps(self) -> int:
        return self.lifetime.simulated

    @property
    def cost(self) -> int:
        set_up = 2 * self.world.rows * self.world.actions + 4 * self.features.size
        return self.steps * self.effort + set_up

    def deal(self, purpose: str) -> Deal:
        return Deal(self.seed, purpose, self.weights)

    def bin_ends(self, detailed: bool = True) -> Integers:
        """The learning steps taken by the end of each time bin."""
        return bin_ends(self.lifetime.steps, detailed, self.lifetime.bins)

    def fitness(self, counts: Integers) -> Floats:
        """Reduce `counts[..., time bin, event]` to fitness."""
        return np.asarray((counts.sum(axis=-2) * self.worth).sum(axis=-1))

    def blank(self, unit: Unit) -> Arrays:
        shape = (len(unit.candidates), len(unit.lifetimes))
        arrays: Arrays = {"fitness": np.zeros(shape), "steps": np.zeros(shape, np.int64)}
        if unit.detailed:
            arrays["counts"] = np.zeros((*shape, len(self.bin_ends()), len(self.worth)), np.int64)
            arrays["policy"] = np.zeros((*shape, self.world.rows - 1), np.uint8)
            arrays["last_state"] = np.zeros(shape, np.int64)
            if self.lifetime.window:
                arrays["pace"] = np.zeros((*shape, len(self.bin_ends())))
        return arrays

    def run(self, unit: Unit, steps: int) -> Reply:
        order, jobs = self._jobs(unit)
        schedule = Schedule(
            self.lifetime.steps,
            self.lifetime.episode or NEVER,
            self.lifetime.tested,
            np.append(self.phases[1:], NEVER),
            self.bin_ends(unit.detailed),
            (self.lifetime.window or 0) * unit.detailed,
            self.par,
        )
        kinds = len(self.features)
        memory = Memory(
            aligned_zeros(1, PACK),
            aligned_zeros(LANES * kinds, np.float32),
            aligned_zeros(LANES * kinds, np.int32),
            np.zeros(LANES * schedule.window),
        )
        size = len(jobs.key)
        results = Results(
            np.zeros((size, len(schedule.bin_ends), len(self.worth)), np.int64),
            np.zeros(size, np.int64),
            np.zeros(size, np.bool_),
            np.zeros((size, (self.world.rows - 1) * unit.detailed), np.uint8),
            np.zeros(size, np.int64),
            np.zeros((size, len(schedule.bin_ends))),
        )
        lessons = self.lessons(unit.candidates)
        mind = self.learner.mind(self.world, min(LANES, padded.py_func(size)), *lessons)
        state = (*memory, *results, *mind)
        for array, saved in zip(state, unit.state or (), strict=False):
            array[:] = saved  # A copy, since a unit may be run twice.
        actions, steps = (0,) * self.world.actions, -(-steps // self.effort)
        taken = self.learner.kernel(
            self.world, schedule, jobs, memory, results, steps, actions, *lessons, *mind
        )
        if memory.pack["first_job"][0] < size:
            return Reply(taken, continuation=replace(unit, state=state))

        fitness = np.where(results.diverged, np.nan, self.fitness(results.counts))
        by_job = {"fitness": fitness, **results._asdict()}
        arrays = self.blank(unit)
        for name, array in arrays.items():
            by_lifetime = array.swapaxes(0, 1)
            by_lifetime[order] = by_job[name].reshape(by_lifetime.shape)
        return Reply(taken, arrays)

    def _jobs(self, unit: Unit) -> tuple[Integers, Jobs]:
        """Jobs in the order of their lifetimes' environments, so a pack shares tables and draws."""
        dealt = self.deal(unit.purpose).environments(unit.lifetimes)
        order = np.argsort(dealt, kind="stable")
        count, terms = len(unit.candidates), self.terms
        return order, Jobs(
            key=streams.keys(self.seed, unit.purpose, order + unit.lifetimes.start).repeat(count),
            environment=dealt[order].repeat(count),
            candidate=np.tile(np.arange(count), len(order)),
            rewards=self.rewards(unit.candidates),
            settings=unit.candidates[:, terms:].copy(),
        )

    def lessons(self, candidates: Floats) -> tuple[Any, ...]:
        """What else the learner's kernel is given."""
        return ()

    def rewards(self, candidates: Floats) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            return self.paid(candidates).astype(np.float32)

    def paid(self, candidates: Floats) -> Floats:
        """What each [candidate, kind] pays. Summed in order: BLAS would vary by machine."""
        paid = np.zeros((len(candidates), len(self.features)))
        for term, amounts in enumerate(self.features.T):
            paid += candidates[:, term, None] * amounts
        return paid
