"""A domain that is stepped, whose rewards are formulas."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.engine.cpu.networks.formula_rows import sources_in
from optreward.engine.simulated_problem import SimulatedFormulas
from optreward.formulas.evaluator import Payer
from optreward.kinds.formulas import PaidByFormula
from optreward.kinds.simulated.experiment import Simulation
from optreward.rewards.formula_space import FormulaSpace
from optreward.spec.spec import Spec


class SimulationOfFormulas(PaidByFormula, Simulation):
    sums: Simulation

    def __init__(self, spec: Spec, space: FormulaSpace, sums: Simulation) -> None:
        super().__init__(spec, space, sums.world, sums.worth, np.zeros(len(space.terms)))
        self.sums = sums

    def paid_by(self, spec: Spec, space: FormulaSpace) -> "SimulationOfFormulas":
        return SimulationOfFormulas(spec, space, self.sums)

    @cached_property
    def problem(self) -> SimulatedFormulas:  # type: ignore[override]
        plain = Simulation.problem.func(self)  # type: ignore[attr-defined]
        sources = sources_in(self.world.dynamics.row, list(self.world.inputs().values()))
        shared = {own.name: getattr(plain, own.name) for own in fields(plain)}
        return SimulatedFormulas(**shared, layout=self.space.layout, sources=sources)

    def samples(self) -> Floats:
        """An input that chance never moves, such as a rare event, is raised in one of them."""
        samples = np.array([env.inputs() for env, _ in self.at_random()]).T
        for at in np.flatnonzero(np.ptp(samples, axis=1) == 0):
            samples[at, at % samples.shape[1]] += 1
        return samples

    def judge(
        self, candidates: Floats, detail: Arrays, means: Floats, trailed: Sequence[int | None]
    ) -> list[dict[str, Any]]:
        reason = "what a formula would pay for other agents' steps is not known in a simulator"
        return [{"unsolved": reason} for _ in candidates]

    def as_gymnasium(self, candidate: Floats, environment: int, render_mode: str | None) -> Any:
        payer = Payer(self.for_any_learner(candidate), self.vocabulary().domain)
        env = super().as_gymnasium(candidate, environment, render_mode)
        env.pay_by(payer, list(self.world.inputs().values()))
        return env
