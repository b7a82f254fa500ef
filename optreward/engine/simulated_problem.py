"""A learner with networks or tiles in a domain that is stepped, as a problem."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.domains.fitness import UserFitness
from optreward.domains.histories import Columns
from optreward.domains.lifetime import Lifetime
from optreward.engine.cpu.networks import agents
from optreward.engine.cpu.networks.formula_rows import Sources
from optreward.engine.network_settings import Approximate
from optreward.estimation.deals import Deal
from optreward.formulas.instructions import code_of
from optreward.formulas.registers import MAX_PARTS
from optreward.formulas.rows import Layout
from optreward.problems.interface import Reply, Unit, bin_ends
from optreward.simulators.dynamics import Dynamics

SET_UP = 200_000  # tabular steps that a lifetime takes to begin
LEARNED = "weights_", "biases_", "tile_weights", "running_"
"""How the names begin of a policy's arrays that change in a lifetime."""


@dataclass(frozen=True)
class SimulatedProblem:
    """A candidate is a value for each term, and then the learner's settings.

    A detailed unit also gives `counts[..., time bin, column]` of the steps of learning: the sum of
    each term, the count of each event, the episodes that ended, and their fitness. It gives
    `scored` and `amounts` too, as `Diagnosed` describes them.
    """

    seed: int
    dynamics: Dynamics
    terms: int
    worth: Floats  # [term or event]
    lifetime: Lifetime
    learner: Approximate
    delayed: bool
    user_fitness: UserFitness | None
    keeps_policy: bool = False
    """If so, a unit has one candidate, and also gives the arrays that its agents have learned."""

    lanes = 1

    @property
    def steps(self) -> int:
        return self.lifetime.simulated

    @cached_property
    def cost(self) -> int:
        """It also refuses settings that cannot be run."""
        plans = (self._plan(own, np.zeros(0), 0) for own in self.learner.largest())
        return SET_UP + self.steps * max(agents.Agent(plan).effort for plan in plans)

    def deal(self, purpose: str) -> Deal:
        return Deal(self.seed, purpose, np.ones(1))

    def bin_ends(self) -> Integers:
        return bin_ends(self.lifetime.steps, True, self.lifetime.bins)

    def fitness(self, counts: Floats) -> Floats:
        """Reduce `counts[..., time bin, column]` to the fitness that the domain declares."""
        return np.asarray((counts[..., : len(self.worth)].sum(axis=-2) * self.worth).sum(axis=-1))

    def _plan(self, settings: Mapping[str, Any], values: Floats, key: int) -> agents.Plan:
        lifetime, user_fitness = self.lifetime, self.user_fitness
        return agents.Plan(
            self.dynamics,
            self.learner,
            settings,
            key,
            lifetime.steps,
            lifetime.episode,
            lifetime.final_tests,
            self.delayed,
            np.pad(values, (0, len(self.worth) - len(values))),
            self.worth,
            self.bin_ends(),
            recorded=user_fitness is not None and user_fitness.reads_history,
        )

    def plan(self, candidate: Floats, purpose: str, lifetime: int) -> agents.Plan:
        (settings,) = self.learner.records(candidate[None, self.terms :])
        (key,) = self.deal(purpose).keys(range(lifetime, lifetime + 1)).tolist()
        return self._plan(self.learner.decoded(settings), candidate[: self.terms], key)

    def unborn_policy(self, candidate: Floats) -> Arrays:
        return agents.Agent(self.plan(candidate, "", 0)).policy()

    def blank(self, unit: Unit) -> Arrays:
        shape = (len(unit.candidates), len(unit.lifetimes))
        arrays: Arrays = {"fitness": np.zeros(shape), "steps": np.zeros(shape, np.int64)}
        if unit.detailed:
            arrays["counts"] = np.zeros((*shape, len(self.bin_ends()), len(self.worth) + 2))
            arrays["scored"] = np.zeros((*shape, len(self.worth) + 2))
            arrays["amounts"] = np.zeros((*shape, self.amounts + 1))
        if self.keeps_policy:
            for name, own in self.unborn_policy(unit.candidates[0]).items():
                if name.startswith(LEARNED):
                    arrays[name] = np.zeros((*shape, *own.shape), own.dtype)
        return arrays

    def run(self, unit: Unit, steps: int) -> Reply:
        def plan(row: int, column: int) -> agents.Plan:
            return self.plan(unit.candidates[row], unit.purpose, unit.lifetimes[column])

        taken, arrays, state = agents.live(plan, self._results, self.blank(unit), steps, unit.state)
        return Reply(taken, arrays, None if arrays else replace(unit, state=state))

    def _results(self, agent: agents.Agent) -> dict[str, Any]:
        counts, user_fitness = agent.life.tallies[:-1], self.user_fitness
        scored = agent.tested()[None] if self.lifetime.final_tests else counts
        if agent.diverged:
            fitness: Any = np.nan
        elif user_fitness is None:
            fitness = self.fitness(scored)
        elif user_fitness.reads_history:
            fitness = user_fitness.of_history(self.history(agent))
        else:
            ends, worth = self.lifetime.scored_ends(), np.pad(self.worth, (0, 2))
            (fitness,) = user_fitness.of_counts(scored[None], ends, worth)
        sums, tests = scored.sum(axis=0), self.lifetime.final_tests
        steps = agent.clock["tested"] / tests if tests else agent.clock["step"]
        found = {"fitness": fitness, "counts": counts, "scored": sums}
        found["amounts"] = np.append(self._amounts(agent, sums), steps)
        return found | (agent.policy() if self.keeps_policy else {})

    @property
    def amounts(self) -> int:
        """How many `_amounts` gives."""
        return self.terms

    def _amounts(self, agent: agents.Agent, sums: Floats) -> Floats:
        return sums[: self.terms]

    def relive(self, candidate: Floats, purpose: str, lifetime: int) -> agents.Agent:
        """Live and record one lifetime, here and now."""
        agent = agents.Agent(self.plan(candidate, purpose, lifetime)._replace(recorded=True))
        agent.live(np.inf, None)
        return agent

    def history(self, agent: agents.Agent) -> Columns:
        """Of a recorded lifetime. `before` and `after` are a copy's row about each step."""
        notes, (before, after) = agent.life.notes[: agent.steps], agent.snapshots[: agent.steps].T
        testing = np.arange(agent.steps) >= self.lifetime.steps
        gains = (after["amounts"] * self.worth).sum(axis=1)
        columns = {name: notes[name] for name in notes.dtype.names or ()}
        columns |= {
            "testing": testing,
            "raw_fitness": gains,
            "fitness": gains * self.lifetime.shares(testing),
        }
        return columns | {"before": before, "after": after}


@dataclass(frozen=True, kw_only=True)
class SimulatedFormulas(SimulatedProblem):
    """Its candidates are rows of a `Layout`, and `amounts` what each part of a formula paid."""

    layout: Layout
    sources: Sources

    def plan(self, candidate: Floats, purpose: str, lifetime: int) -> agents.Plan:
        ((_, tree, constants),) = self.layout.groups(candidate[None])
        code = code_of(tree, self.layout.vocabulary.domain, constants, 1, tallies=True)
        row = np.append(np.zeros(self.terms), candidate[len(self.layout.vocabulary.constants) :])
        return super().plan(row, purpose, lifetime)._replace(formula=(code, self.sources))

    @property
    def amounts(self) -> int:
        return MAX_PARTS

    def _amounts(self, agent: agents.Agent, sums: Floats) -> Floats:
        return agent.earned()
