"""Problems whose workers boil many lifetimes down to a few numbers.

Storing and averaging one lifetime costs the driver about a two-thousandth of what living it costs
a worker, which a large cluster would notice. With a *digest* the driver handles only rows, each of
which stands for many lifetimes.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.core.devices import Width
from optreward.core.hashes import short_hash
from optreward.estimation.deals import Deal
from optreward.estimation.samples import Samples
from optreward.problems.interface import Problem, Reply, Unit, width_of

MIN_COST = 2000  # of a lifetime, so that the shortest do not fill a worker's memory


@dataclass(frozen=True)
class Digest:
    """A unit has rows for candidates, and one lifetime. It gives `fitness[row, 0, field]`."""

    problem: Problem

    fields: ClassVar[int]

    @property
    def each(self) -> int:
        """The lifetimes for which a row is expected to stand."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        """What its results are stored under, which must tell apart all that they depend on."""
        raise NotImplementedError

    @property
    def is_optional(self) -> bool:
        """Whether whoever asked for it would as soon be told each lifetime's fitness."""
        return False

    def lifetimes_in(self, results: Floats) -> int:
        return len(results) * self.each

    def ends_in(self, results: Floats) -> Floats:
        """Numbers among which are the least and the most fitness that its lifetimes met."""
        raise NotImplementedError

    def run(self, unit: Unit, steps: int) -> Reply:
        raise NotImplementedError

    @property
    def lanes(self) -> int:
        return 1

    @property
    def width(self) -> Width | None:
        width = width_of(self.problem)
        return width and Width(-(-width.fewest // self.each), max(1, width.most // self.each))

    @property
    def steps(self) -> int:
        return self.problem.steps * self.each

    @property
    def cost(self) -> int:
        return max(self.problem.cost, MIN_COST) * self.each

    def deal(self, purpose: str) -> Deal:
        return self.problem.deal(purpose)

    def prepare(self, scratch: Path) -> Any:
        return self.problem.prepare(scratch) if hasattr(self.problem, "prepare") else None

    def unit(self, rows: Floats) -> Unit:
        return Unit(rows, self.name, range(1))

    def blank(self, unit: Unit) -> Arrays:
        shape = len(unit.candidates), 1
        return {"fitness": np.zeros((*shape, self.fields)), "steps": np.zeros(shape, np.int64)}


@dataclass(frozen=True)
class Averaged(Digest):
    """A row is a candidate, and gives the fields of its `Samples` over some `lifetimes`."""

    dealt: Deal
    lifetimes: range
    keeps_lifetimes: bool = False
    """Whether each lifetime is stored, in place of the rows, for a run that is given more."""

    fields = len(Samples._fields)

    @property
    def each(self) -> int:
        return len(self.lifetimes)

    @property
    def name(self) -> str:
        ends = short_hash(np.array(self.dealt.fitness_bounds or ()).tobytes())
        return f"{self.dealt.purpose}, estimated over {self.lifetimes} within {ends}"

    @property
    def is_optional(self) -> bool:
        return self.keeps_lifetimes

    def ends_in(self, results: Floats) -> Floats:
        return Samples(*results[:, 0].T).ends

    def run(self, unit: Unit, steps: int) -> Reply:
        inner = replace(unit, purpose=self.dealt.purpose, lifetimes=self.lifetimes)
        reply = self.problem.run(inner, steps)
        if reply.arrays is None:
            return reply
        samples = self.dealt.samples(reply.arrays["fitness"], self.lifetimes.start)
        spent = reply.arrays["steps"].sum(axis=1, keepdims=True)
        arrays = {"fitness": np.stack(samples, -1)[:, None], "steps": spent}
        to_store = (inner, reply.arrays) if self.keeps_lifetimes else None
        return Reply(reply.steps, arrays, to_store=to_store)
