"""The study of the ecology."""

import hashlib
import logging
from typing import Any

from optreward.api.founders import pool_of
from optreward.api.spec import EcologySpec
from optreward.api.study import Study
from optreward.core.errors import InputError, quote
from optreward.domains.ceiling import Ceiling
from optreward.ecology.genes import Pool
from optreward.ecology.kernel import advance
from optreward.ecology.layout import EVENT_REWARDS
from optreward.ecology.problem import EcologyProblem
from optreward.ecology.settings import STRATEGIES
from optreward.ecology.setup import SPECIES


def identity_of(spec: EcologySpec, pool: Pool | None) -> dict[str, Any]:
    keys = spec.identity()
    if pool is not None:
        digest = hashlib.sha256(pool.genomes.tobytes() + pool.edges.tobytes()).hexdigest()[:16]
        keys["domain.founders_from"] = f"{len(pool.genomes):,} genomes with the hash {digest}"
    return {**keys, "kernel version": advance.version}


def warn_of_idle_settings(spec: EcologySpec) -> None:
    warn, ecology = logging.getLogger(__name__).warning, spec.domain
    for key in () if ecology.alarm_calls else ecology.model_dump(exclude_defaults=True):
        if key.startswith("alarm_"):
            warn("domain.%s has no effect without domain.alarm_calls = true.", key)
    if not any(STRATEGIES[name].learns for name in spec.evolution.strategies):
        for key in spec.learner.model_dump(exclude_defaults=True, exclude={"name"}):
            warn("Agents do not learn under these strategies, so learner.%s has no effect.", key)
    for species in SPECIES:
        if getattr(ecology, f"{species}_breeds_at") > getattr(ecology, f"{species}_most_energy"):
            warn("No %s can breed: domain.%s_breeds_at is above its most energy.", species, species)


class EcologyStudy(Study):
    spec: EcologySpec

    def __init__(self, spec: EcologySpec) -> None:
        self.pool = pool_of(spec)
        problem = EcologyProblem(
            spec.top.seed, spec.domain, spec.evolution, spec.learner, self.pool
        )
        super().__init__(spec, problem, {0: "random worlds"})
        self.parts = Study.parts / f"{spec.evolution.steps}-steps"

    def identity(self) -> dict[str, Any]:
        return identity_of(self.spec, self.pool)

    def check(self) -> None:
        ecology, (strategy, *others) = self.spec.domain, self.spec.evolution.strategies
        if others:
            raise InputError(
                f"evolution.strategies = {quote([strategy, *others])} is past the limit of one "
                "strategy for search and evaluate. Run each on its own."
            )
        warn = logging.getLogger(__name__).warning
        for key in (*EVENT_REWARDS, "founder_weights"):
            if getattr(ecology, key):
                warn("Each candidate brings its own reward, so domain.%s has no effect.", key)
        warn_of_idle_settings(self.spec)
        if not STRATEGIES[strategy].learns:
            warn("Agents do not learn under strategy %s, so no reward has any effect.", strategy)
        elif not ecology.evaluation:
            warn("domain.evaluation is false, so the channels' weights have no effect.")

    def ceiling(self) -> Ceiling:
        return Ceiling(None, "the ecology is not tabular")
