"""A contest as a problem: a candidate is each contender's share of the founders, and a lifetime is
one world. Agents are cloned, so each belongs to the contender of the founder that it descends from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.ecology.genes import Pool
from optreward.ecology.layout import CONTENDERS
from optreward.ecology.problem import cost_of
from optreward.ecology.replicates import Replicates
from optreward.ecology.setup import Setup, diverged
from optreward.ecology.world import World
from optreward.estimation.deals import Deal
from optreward.numerics import streams
from optreward.problems.interface import Reply, Unit, bin_ends

STRATEGY = "L"
COUNT_EVERY = 20  # steps


def with_inherited_rewards(worlds: Replicates) -> Replicates:
    """So that agents of one world can be paid differently for an event."""
    ecology = worlds.ecology
    changed = ecology.model_copy(update={"evolved_rewards": ecology.event_terms})
    changed = changed.rewarded(dict.fromkeys(ecology.terms, 0.0))
    pool = worlds.pool
    if pool:
        names = worlds.genes.names[: pool.genomes.shape[1]]
        wider = replace(worlds, ecology=changed).genes.names
        table = pd.DataFrame(pool.genomes, columns=names)
        columns = wider[: len(names) + len(wider) - len(worlds.genes.names)]
        pool = pool._replace(
            genomes=table.reindex(columns=columns, fill_value=0).to_numpy(np.float32)
        )
    return replace(worlds, ecology=changed, pool=pool)


@dataclass(frozen=True)
class ContestProblem:
    """A world ends when one contender is left, or none, or at step `steps`.

    Results have `alive[..., time bin, contender]`, which stays as it was when agents were last
    counted, and whether the world was then `extinct`.
    """

    worlds: Replicates
    contenders: Sequence[Pool]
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
        alive = np.zeros((*shape, len(self.bin_ends()), len(self.contenders)), np.int32)
        counts = {name: np.zeros(shape, np.int64) for name in ("steps", "extinct", "diverged")}
        return {"alive": alive, **counts}

    def found(self, shares: Floats, purpose: str, lifetime: int) -> tuple[Setup, Integers]:
        """A world, and each founder's contender. The shares are exact on average."""
        setup = self.worlds.setup(STRATEGY, lifetime, purpose)
        count, key = setup.ecology.agents, streams.draws(setup.key, 0, CONTENDERS)
        ranks = streams.draws(key, np.arange(count), 0).argsort().argsort()
        offset = streams.fraction.py_func(streams.draws(key, 0, 1))
        sides = shares.cumsum()[:-1].searchsorted((ranks + offset) / count)
        picks = streams.draws(key, np.arange(count), 2)
        genomes = np.empty((count, len(setup.genes.names)), np.float32)
        for side, pool in enumerate(self.contenders):
            own = pool.of(lifetime)
            genomes[sides == side] = own[picks[sides == side] % np.uint64(len(own))]
        return replace(setup, given=genomes), sides

    def run(self, unit: Unit, steps: int) -> Reply:
        first, snapshot, so_far = unit.state or (0, None, self.blank(unit))
        arrays, taken = (
            {name: own.copy() for name, own in so_far.items()},
            0,
        )  # It may be run twice.
        for job in range(first, arrays["steps"].size):
            cell = divmod(job, len(unit.lifetimes))
            setup, sides = self.found(
                unit.candidates[cell[0]], unit.purpose, unit.lifetimes[cell[1]]
            )
            world = World(setup, snapshot if job == first else None)
            began, alive = world.step, arrays["alive"][cell]
            steps, has_ended = self._follow(world, sides, alive, steps)
            taken += world.step - began
            if not has_ended:
                return Reply(
                    taken, continuation=replace(unit, state=(job, world.snapshot(), arrays))
                )
            arrays["steps"][cell], arrays["extinct"][cell] = world.step, not world.census["alive"]
            arrays["diverged"][cell] = diverged(world.snapshot())
        return Reply(taken, arrays)

    def _follow(self, world: World, sides: Integers, alive: Any, steps: int) -> tuple[int, bool]:
        """Gives the allowance left, and whether the world has ended."""
        ends, agents = self.bin_ends(), world.both[0]
        while world.census["alive"]:
            now = int(ends.searchsorted(world.step))
            if world.step % COUNT_EVERY == 0 or world.step == ends[now]:
                founders = agents.extras.deeds["founder"][agents.slots[: world.census["alive"]]]
                alive[now:] = np.bincount(sides[founders], minlength=len(self.contenders))
                if np.count_nonzero(alive[now]) == 1 or world.step == self.steps:
                    break
            if steps <= 0:
                return steps, False
            end = ends[ends.searchsorted(world.step, "right")]
            steps = world.advance(
                int(min(end, (world.step // COUNT_EVERY + 1) * COUNT_EVERY)), steps
            )
        return steps, True
