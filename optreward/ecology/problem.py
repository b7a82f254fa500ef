"""The ecology as a problem: a candidate is the founders' reward, and a lifetime is one world."""

from dataclasses import dataclass, replace

import numpy as np

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.ecology.genes import Pool
from optreward.ecology.learners import Learner
from optreward.ecology.rules.compiled_rules import CompiledRules
from optreward.ecology.settings import Ecology, Evolution
from optreward.ecology.setup import Setup, diverged
from optreward.ecology.world import TURN_COST, World
from optreward.estimation.deals import Deal
from optreward.estimation.intervals import Stakes
from optreward.numerics import streams
from optreward.problems.interface import Reply, Unit, bin_ends

CELLS_A_CREATURE = 25  # in a thriving world, roughly


def cost_of(ecology: Ecology, steps: int) -> int:
    """The time that a world takes, in steps of a tabular learner."""
    return (steps + 100) * TURN_COST * (1 + ecology.open_cells // CELLS_A_CREATURE)


@dataclass(frozen=True)
class EcologyProblem:
    """A candidate is a weight for each channel, the event rewards, then the learner's settings.

    A detailed unit also gives `counts[..., time bin, event]`, for `Ecology.events`.
    """

    seed: int
    ecology: Ecology
    evolution: Evolution
    learner: Learner
    pool: Pool | None
    program: CompiledRules | None = None

    lanes = 1

    @property
    def steps(self) -> int:
        return self.evolution.steps

    @property
    def cost(self) -> int:
        return cost_of(self.ecology, self.steps)

    def deal(self, purpose: str) -> Deal:
        most = self.steps if self.ecology.fitness == "survival" else np.inf
        return Deal(self.seed, purpose, np.ones(1), stakes=Stakes.between(0, most))

    def bin_ends(self, detailed: bool = True) -> Integers:
        return bin_ends(self.steps, detailed)

    def fitness(self, counts: Integers) -> Floats:
        """Reduce `counts[..., time bin, event]` to fitness."""
        survival, births, agent_steps = np.moveaxis(counts.sum(axis=-2).astype(float), -1, 0)
        kinds = {"survival": survival, "births": births, "population": agent_steps / self.steps}
        return np.asarray(kinds[self.ecology.fitness])

    def blank(self, unit: Unit) -> Arrays:
        shape = (len(unit.candidates), len(unit.lifetimes))
        arrays: Arrays = {"fitness": np.zeros(shape), "steps": np.zeros(shape, np.int64)}
        if unit.detailed:
            arrays["counts"] = np.zeros((*shape, len(self.bin_ends()), len(Ecology.events)), int)
        return arrays

    def setup(self, candidate: Floats, purpose: str, lifetime: int) -> Setup:
        columns = [*self.ecology.terms, *self.learner.choices()]
        values = dict(zip(columns, candidate.tolist(), strict=True))
        ecology = self.ecology.rewarded({term: values.pop(term) for term in self.ecology.terms})
        (key,) = streams.keys(self.seed, purpose, [lifetime]).tolist()
        (strategy,) = self.evolution.strategies
        genomes = None if self.pool is None else self.pool.of(lifetime)
        return Setup(ecology, strategy, type(self.learner), values, key, genomes, self.program)

    def run(self, unit: Unit, steps: int) -> Reply:
        ends, shape = self.bin_ends(unit.detailed), (len(unit.candidates), len(unit.lifetimes))
        fresh = 0, None, np.zeros((*shape, len(ends), len(Ecology.events)), int), np.zeros(shape)
        first, snapshot, so_far, overflows = unit.state or fresh
        so_far, overflows, taken = so_far.copy(), overflows.copy(), 0  # A unit may be run twice.
        for job in range(first, overflows.size):
            row, column = divmod(job, shape[1])
            setup = self.setup(unit.candidates[row], unit.purpose, unit.lifetimes[column])
            world = World(setup, snapshot if job == first else None)
            taken -= world.step
            while steps > 0 and not world.has_ended(self.steps):
                now = int(np.searchsorted(ends, world.step, "right"))
                steps = world.advance(int(ends[now]), steps)
                so_far[row, column, now:] = world.step, *world.census[["births", "steps"]]
            taken += world.step
            if not world.has_ended(self.steps):
                state = (job, world.snapshot(), so_far, overflows)
                return Reply(taken, continuation=replace(unit, state=state))
            overflows[row, column] = diverged(world.snapshot())

        counts = np.diff(so_far, axis=2, prepend=0)
        fitness = np.where(overflows, np.nan, self.fitness(counts))
        arrays = {"fitness": fitness, "steps": so_far[..., -1, 0], "counts": counts}
        return Reply(taken, {name: arrays[name] for name in self.blank(unit)})
