"""A contest as a problem: a candidate is each contender's share of the founders, and a lifetime is
one world. Agents are cloned, so each belongs to the contender of the founder that it descends from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.ecology.genes import GenomePool
from optreward.ecology.layout import CONTENDERS
from optreward.ecology.problem import cost_of
from optreward.ecology.replicates import Replicates
from optreward.ecology.setup import Snapshot, WorldSetup, diverged
from optreward.ecology.world import EcologyWorld
from optreward.estimation.deals import Deal
from optreward.numerics import streams
from optreward.problems.interface import Reply, Unit, bin_ends, reply_to
from optreward.problems.pieces import Piece, Progress, as_one_lifetime, blocks, work_through

STRATEGY = "L"
COUNT_EVERY = 20  # steps

_RANKS, _OFFSET, _PICKS = range(3)  # slots of the stream that deals founders


def with_inherited_rewards(worlds: Replicates) -> Replicates:
    """The same worlds with a gene for each event, so that their agents can be paid differently."""
    ecology = worlds.ecology.model_copy(update={"evolved_rewards": worlds.ecology.event_terms})
    ecology = ecology.rewarded(dict.fromkeys(ecology.terms, 0.0))
    changed = replace(worlds, ecology=ecology)
    if worlds.pool is None:
        return changed
    genomes = worlds.pool.genomes
    given = genomes.shape[1]  # All genes, or all but the action network's.
    added = len(changed.genes.names) - len(worlds.genes.names)
    table = pd.DataFrame(genomes, columns=worlds.genes.names[:given])
    wider = table.reindex(columns=changed.genes.names[: given + added], fill_value=0)
    return replace(changed, pool=worlds.pool._replace(genomes=wider.to_numpy(np.float32)))


@dataclass(frozen=True)
class ContestProblem:
    """A world ends when one contender is left, or none, or at step `steps`.

    Results have `alive[..., time bin, contender]`, which stays as it was when agents were last
    counted, and whether the world was then `extinct`.
    """

    worlds: Replicates
    contenders: Sequence[GenomePool]
    """Their genomes. Where a gene is NaN, a founder keeps the one that it would have had."""
    steps: int

    lanes = 1

    @property
    def cost(self) -> int:
        return cost_of(self.worlds.ecology, self.steps)

    def deal(self, purpose: str) -> Deal:
        return Deal(self.worlds.seed, purpose, np.ones(1))

    def bin_ends(self) -> Integers:
        return bin_ends(self.steps, detailed=True)

    def blank(self, unit: Unit) -> Arrays:
        shape = (len(unit.candidates), len(unit.lifetimes))
        return {
            "alive": np.zeros((*shape, len(self.bin_ends()), len(self.contenders)), np.int32),
            "steps": np.zeros(shape, np.int64),
            "extinct": np.zeros(shape, np.int64),
            "diverged": np.zeros(shape, np.int64),
        }

    def found(self, shares: Floats, purpose: str, lifetime: int) -> tuple[WorldSetup, Integers]:
        """A world, and each founder's contender. The shares are exact on average."""
        setup = self.worlds.setup(STRATEGY, lifetime, purpose)
        founders = np.arange(setup.ecology.agents)
        key = streams.draws(setup.key, 0, CONTENDERS)
        ranks = streams.draws(key, founders, _RANKS).argsort().argsort()
        offset = streams.fraction.py_func(streams.draws(key, 0, _OFFSET))
        sides = shares.cumsum()[:-1].searchsorted((ranks + offset) / len(founders))
        picks = streams.draws(key, founders, _PICKS)
        genomes = np.empty((len(founders), len(setup.genes.names)), np.float32)
        for side, pool in enumerate(self.contenders):
            choices = pool.of(lifetime)
            genomes[sides == side] = choices[picks[sides == side] % np.uint64(len(choices))]
        return replace(setup, given=genomes), sides

    def run(self, unit: Unit, steps: int) -> Reply:
        worlds = blocks(np.arange(len(unit.candidates)), len(unit.lifetimes))
        work = partial(self._run_world, unit)
        return reply_to(unit, work_through(worlds, work, self.blank(unit), steps, unit.state))

    def _run_world(
        self, unit: Unit, piece: Piece, allowance: int, state: tuple[Snapshot, Integers] | None
    ) -> Progress:
        """The state has the world, and `alive[time bin, contender]` so far."""
        ends = self.bin_ends()
        shares = unit.candidates[piece.rows[0]]
        setup, sides = self.found(shares, unit.purpose, unit.lifetimes[piece.columns[0]])
        if state is None:
            world = EcologyWorld(setup)
            alive = np.zeros((len(ends), len(self.contenders)), np.int64)
        else:
            world = EcologyWorld(setup, state[0])
            alive = state[1].copy()

        first_step = world.step
        left = allowance
        while not world.is_extinct:
            time_bin = int(ends.searchsorted(world.step))
            if world.step % COUNT_EVERY == 0 or world.step == ends[time_bin]:
                alive[time_bin:] = self._count(world, sides)
                if np.count_nonzero(alive[time_bin]) == 1 or world.step == self.steps:
                    break
            if left <= 0:
                steps = world.step - first_step
                return Progress(steps, allowance - left, state=(world.snapshot(), alive))
            next_end = int(ends[ends.searchsorted(world.step, "right")])
            next_count = (world.step // COUNT_EVERY + 1) * COUNT_EVERY
            left = world.advance(min(next_end, next_count), left)

        results = {
            "alive": alive,
            "steps": world.step,
            "extinct": world.is_extinct,
            "diverged": diverged(world.snapshot()),
        }
        return Progress(world.step - first_step, allowance - left, as_one_lifetime(results))

    def _count(self, world: EcologyWorld, sides: Integers) -> Integers:
        """Each contender's living agents."""
        agents = world.agents
        founders = agents.extras.deeds["founder"][agents.slots[: agents.census["alive"]]]
        return np.bincount(sides[founders], minlength=len(self.contenders))
