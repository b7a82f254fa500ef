"""The study of a tabular domain."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optreward.api.spec import TabularSpec
from optreward.api.study import Study
from optreward.core.errors import InputError
from optreward.core.estimates import Floats
from optreward.core.problem import Arrays, Counting
from optreward.domains import catalogue, incentives
from optreward.domains.ceiling import Ceiling, ceiling
from optreward.domains.drawing import draw_policy
from optreward.domains.enumeration import enumerate_domain
from optreward.domains.tables import TERMINAL
from optreward.learners.problem import TabularProblem
from optreward.rewards import baselines


class TabularStudy(Study):
    spec: TabularSpec

    def __init__(self, spec: TabularSpec) -> None:
        self.tables = tables = enumerate_domain(spec.domain, spec.reward.paid_on == "departure")
        problem = TabularProblem.of(tables, spec.lifetime, type(spec.learner), spec.top.seed)
        super().__init__(spec, problem, dict(zip(tables.environments, tables.names, strict=True)))

    def identity(self) -> dict[str, Any]:
        keys = self.spec.identity()
        if file := catalogue.source_file(self.spec.domain.name):
            keys["domain.name"] = f"{file.name}:{type(self.spec.domain).__name__}"
            source = file.read_bytes().replace(b"\r\n", b"\n")
            keys["domain file's hash"] = hashlib.sha256(source).hexdigest()[:16]
        keys["domain tables' hash"] = self.tables.digest()
        return {**keys, "kernel version": self.spec.learner.kernel.version}

    def check(self) -> None:
        if self.spec.search.budget and self.spec.lifetime.tested and self.tables.ends_early:
            raise InputError(
                "search.budget cannot be kept when test episodes follow episodes that end "
                "early, since their number is not known. Remove it, or use lifetime.score = 'life'."
            )
        warn, steps = logging.getLogger(__name__).warning, self.spec.lifetime.steps
        for term, amounts in zip(self.spec.space.terms, self.tables.features.T, strict=True):
            if not amounts.any():
                warn("No step pays the term %r, so its value has no effect.", term)
        if (start := self.tables.phases[-1]) >= steps:
            warn("The domain changes at step %d, but a life ends after %d steps.", start, steps)

    def ceiling(self) -> Ceiling:
        return ceiling(self.tables, self.spec.lifetime)

    def shifts(self) -> Floats:
        return baselines.shifted(self.fitness_based, self.tables.features)

    def elsewhere(self) -> Counting | None:
        unused = [n for n in range(self.tables.all_environments) if n not in self.environments]
        domain = self.spec.domain.model_copy(update={"environments": unused})
        return TabularStudy(replace(self.spec, domain=domain)).problem if unused else None

    def incentives(self, candidate: Floats) -> dict[str, Any] | None:
        (winner,) = self.spec.space.describe(candidate[None])
        gamma = winner["learner"].get("gamma", 1.0)
        reward = np.array(list(winner["reward"].values()))
        both = incentives.compare(
            self.tables, self.spec.lifetime, reward, self.fitness_based, gamma
        )
        if both is None:
            return None
        best, baseline = both
        return {"best": best.fitness, "baseline": baseline.fitness, "departures": best.departures}

    def policies(
        self, names: Sequence[Any], candidates: Floats, purpose: str, detail: Arrays
    ) -> list[dict[str, Any]]:
        """Each finalist's, in the lifetime in which the first one has its median fitness."""
        fitness, spec = detail["fitness"], self.spec
        lifetime = int(np.argsort(fitness[0], kind="stable")[fitness.shape[1] // 2])
        dealt = int(self.problem.deal(purpose).environments(range(lifetime + 1))[-1])
        drawings = []
        for row, candidate in enumerate(spec.space.describe(candidates)):
            policy = detail["policy"][row, lifetime]
            epsilon = candidate["learner"].get("epsilon", 0.0)
            origin = TERMINAL if spec.lifetime.episode else detail["last_state"][row, lifetime]
            drawing = draw_policy(spec.domain, self.tables, dealt, policy, epsilon, origin)
            if drawing and not np.isnan(reached := fitness[row, lifetime]):
                drawings.append(
                    {"candidate": names[row], "lifetime": lifetime, "fitness": reached, **drawing}
                )
        return drawings
