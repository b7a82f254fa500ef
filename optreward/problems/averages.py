"""A problem whose workers average the lifetimes themselves.

Storing and averaging one lifetime costs the driver about a two-thousandth of what living it costs
a worker, which a large cluster would notice. Here the driver handles only a row a candidate.
"""

from dataclasses import dataclass, replace

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.core.hashes import short_hash
from optreward.estimation.deals import Deal
from optreward.estimation.samples import Samples
from optreward.problems.interface import Problem, Reply, Unit

MIN_COST = 2000  # of a lifetime, so that the shortest do not fill a worker's memory


@dataclass(frozen=True)
class Averaged:
    """Its one lifetime stands for some that were `dealt`, and gives the fields of `Samples`."""

    problem: Problem
    dealt: Deal
    lifetimes: range

    lanes = 1

    @property
    def steps(self) -> int:
        return self.problem.steps * len(self.lifetimes)

    @property
    def cost(self) -> int:
        return max(self.problem.cost, MIN_COST) * len(self.lifetimes)

    def deal(self, purpose: str) -> Deal:
        return self.problem.deal(purpose)

    def unit(self, candidates: Floats) -> Unit:
        """Its name has the range of fitness, which the stored results depend on."""
        ends = short_hash(np.array(self.dealt.fitness_bounds or ()).tobytes())
        purpose = f"{self.dealt.purpose}, estimated over {self.lifetimes} within {ends}"
        return Unit(candidates, purpose, range(1))

    def blank(self, unit: Unit) -> Arrays:
        shape = (len(unit.candidates), 1)
        fields = len(Samples._fields)
        return {"fitness": np.zeros((*shape, fields)), "steps": np.zeros(shape, np.int64)}

    def run(self, unit: Unit, steps: int) -> Reply:
        inner = replace(unit, purpose=self.dealt.purpose, lifetimes=self.lifetimes)
        reply = self.problem.run(inner, steps)
        if reply.arrays is None:
            return reply
        samples = self.dealt.samples(reply.arrays["fitness"], self.lifetimes.start)
        spent = reply.arrays["steps"].sum(axis=1, keepdims=True)
        return Reply(reply.steps, {"fitness": np.stack(samples, -1)[:, None], "steps": spent})
