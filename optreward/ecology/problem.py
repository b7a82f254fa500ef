"""The ecology as a problem: a candidate is the founders' reward, and a lifetime is one world."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.ecology.genes import GenomePool
from optreward.ecology.learners import EcologyLearner
from optreward.ecology.rules.compiled_rules import CompiledRules
from optreward.ecology.settings import Ecology, Evolution
from optreward.ecology.setup import Snapshot, WorldSetup, diverged
from optreward.ecology.world import TURN_COST, EcologyWorld
from optreward.estimation.deals import Deal
from optreward.estimation.intervals import FitnessBounds
from optreward.numerics import streams
from optreward.problems.interface import Reply, Unit, bin_ends, reply_to
from optreward.problems.pieces import Piece, Progress, as_one_lifetime, blocks, work_through

CELLS_A_CREATURE = 25  # in a thriving world, roughly
SET_UP_STEPS = 100  # Making a world takes about as long as so many of its steps.


def cost_of(ecology: Ecology, steps: int) -> int:
    """The time that a world takes, in steps of a tabular learner."""
    return (steps + SET_UP_STEPS) * TURN_COST * (1 + ecology.open_cells // CELLS_A_CREATURE)


@dataclass(frozen=True)
class EcologyProblem:
    """A candidate is a weight for each channel, the event rewards, then the learner's settings.

    A detailed unit also gives `counts[..., time bin, event]`, for `Ecology.events`, and their sums
    over life as `scored`.
    """

    seed: int
    ecology: Ecology
    evolution: Evolution
    learner: EcologyLearner
    pool: GenomePool | None
    rules: CompiledRules | None = None

    lanes = 1

    @property
    def steps(self) -> int:
        return self.evolution.steps

    @property
    def cost(self) -> int:
        return cost_of(self.ecology, self.steps)

    def deal(self, purpose: str) -> Deal:
        most = self.steps if self.ecology.fitness == "survival" else np.inf
        return Deal(self.seed, purpose, np.ones(1), fitness_bounds=FitnessBounds.between(0, most))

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
        if unit.detailed or unit.measured:
            arrays["scored"] = np.zeros((*shape, len(Ecology.events)))
        if unit.detailed:
            arrays["counts"] = np.zeros((*shape, len(self.bin_ends()), len(Ecology.events)), int)
        return arrays

    def setup(self, candidate: Floats, purpose: str, lifetime: int) -> WorldSetup:
        terms = self.ecology.terms
        values = candidate.tolist()
        reward = dict(zip(terms, values[: len(terms)], strict=True))
        learner_settings = dict(zip(self.learner.choices(), values[len(terms) :], strict=True))
        (key,) = streams.keys(self.seed, purpose, [lifetime]).tolist()
        (strategy,) = self.evolution.strategies
        return WorldSetup(
            ecology=self.ecology.rewarded(reward),
            strategy=strategy,
            learner=type(self.learner),
            learner_settings=learner_settings,
            key=key,
            pool=None if self.pool is None else self.pool.of(lifetime),
            rules=self.rules,
        )

    def run(self, unit: Unit, steps: int) -> Reply:
        worlds = blocks(np.arange(len(unit.candidates)), len(unit.lifetimes))
        work = partial(self._run_world, unit)
        return reply_to(unit, work_through(worlds, work, self.blank(unit), steps, unit.state))

    def _run_world(
        self, unit: Unit, piece: Piece, allowance: int, state: tuple[Snapshot, Integers] | None
    ) -> Progress:
        """The state has the world, and `totals[time bin, event]` up to the end of each bin."""
        ends = self.bin_ends(unit.detailed)
        candidate = unit.candidates[piece.rows[0]]
        setup = self.setup(candidate, unit.purpose, unit.lifetimes[piece.columns[0]])
        if state is None:
            world = EcologyWorld(setup)
            totals = np.zeros((len(ends), len(Ecology.events)), int)
        else:
            world = EcologyWorld(setup, state[0])
            totals = state[1].copy()

        first_step = world.step
        census = world.agents.census
        left = allowance
        while left > 0 and not world.has_ended(self.steps):
            time_bin = int(np.searchsorted(ends, world.step, "right"))
            left = world.advance(int(ends[time_bin]), left)
            totals[time_bin:] = world.step, census["births"], census["steps"]
        steps = world.step - first_step
        if not world.has_ended(self.steps):
            return Progress(steps, allowance - left, state=(world.snapshot(), totals))

        counts = np.diff(totals, axis=0, prepend=0)
        fitness = np.nan if diverged(world.snapshot()) else self.fitness(counts)
        results = {"fitness": fitness, "steps": world.step, "counts": counts, "scored": totals[-1]}
        return Progress(steps, allowance - left, as_one_lifetime(results))
