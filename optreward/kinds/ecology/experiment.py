"""An ecology's spec, ready for `search`, `evaluate` and `evolve`."""

import hashlib
import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from optreward.core.errors import InputError, quote
from optreward.core.estimates import Floats, Integers
from optreward.ecology.genes import Pool
from optreward.ecology.layout import EVENT_REWARDS
from optreward.ecology.learners import Learner
from optreward.ecology.problem import EcologyProblem
from optreward.ecology.replicates import Replicates
from optreward.ecology.settings import STRATEGIES, Ecology, Evolution
from optreward.ecology.setup import SPECIES
from optreward.kinds.ecology.founders import pool_of
from optreward.kinds.interface import Experiment
from optreward.planning.ceiling import Ceiling
from optreward.rewards.baselines import fitness_based
from optreward.rewards.space import Space
from optreward.spec.spec import Spec

_FITNESS = {
    "births": ("the number of agents born", "births"),
    "survival": ("the number of steps that agents last", "steps"),
    "population": ("the mean number of agents", "agents"),
}

warn = logging.getLogger(__name__).warning


class EcologyExperiment(Experiment):
    environments = {0: "random worlds"}

    def __init__(self, spec: Spec, space: Space) -> None:
        super().__init__(spec, space)
        self.domain: Ecology = spec.sections["domain"]
        self.evolution: Evolution = spec.sections["evolution"]
        self.learner: Learner = spec.sections["learner"]
        self.baseline = fitness_based(self.domain.fitness_reward, space.terms)
        self.parts = Experiment.parts / f"{self.evolution.steps}-steps"
        self.learns = any(STRATEGIES[name].learns for name in self.evolution.strategies)

    @cached_property
    def pool(self) -> Pool | None:
        return pool_of(self.domain, self.learner)

    @cached_property
    def problem(self) -> EcologyProblem:  # type: ignore[override]
        return EcologyProblem(self.spec.seed, self.domain, self.evolution, self.learner, self.pool)

    def worlds(self, **changes: Any) -> Replicates:
        evolution = self.evolution.model_copy(update=changes)
        return Replicates(self.spec.seed, self.domain, evolution, self.learner, self.pool)

    def identity(self) -> dict[str, Any]:
        keys = self.spec.identity()
        if pool := self.pool:
            digest = hashlib.sha256(pool.genomes.tobytes() + pool.edges.tobytes()).hexdigest()[:16]
            keys["domain.founders_from"] = f"{len(pool.genomes):,} genomes with the hash {digest}"
        return keys

    def about(self) -> dict[str, Any]:
        domain, steps = self.domain, self.evolution.steps
        counted, unit = _FITNESS[domain.fitness]
        return {
            "domain": f"Agents look for plants and flee carnivores on a grid of {domain.width} by "
            f"{domain.height} cells. Each learns from an inherited reward, and breeds or dies.",
            "fitness": f"Here a lifetime is one world of up to {steps:,} steps under the strategy "
            f"{self.evolution.strategies[0]}, and its fitness is {counted}.",
            "unit": unit,
        }

    def events(self) -> Sequence[str]:
        return self.domain.events

    def curves(self, counts: Integers) -> tuple[Integers, Floats]:
        return self.problem.bin_ends(), self.problem.fitness(counts[..., None, :])

    def ceiling(self) -> Ceiling:
        return Ceiling(None, "the ecology is not tabular")

    def check(self) -> None:
        ecology, (strategy, *others) = self.domain, self.evolution.strategies
        if others:
            raise InputError(
                f"evolution.strategies = {quote([strategy, *others])} is past the limit of one "
                "strategy for search and evaluate. Run each on its own."
            )
        for key in (*EVENT_REWARDS, "founder_weights"):
            if getattr(ecology, key):
                warn("Each candidate brings its own reward, so domain.%s has no effect.", key)
        self._warn_of_idle_settings()
        if not self.learns:
            warn("Agents do not learn under strategy %s, so no reward has any effect.", strategy)
        elif not ecology.evaluation:
            warn("domain.evaluation is false, so the channels' weights have no effect.")

    def check_worlds(self) -> None:
        for key, values in self.learner.choices().items():
            if len(values) > 1:
                raise InputError(
                    f"learner.{key} = {quote(values)} is a list, which only search and evaluate "
                    "take. Give evolve one value."
                )
        self._warn_of_idle_settings()
        events = any(getattr(self.domain, key) for key in EVENT_REWARDS)
        if not (events or self.domain.evaluation):
            warn("domain.evaluation is false and no event is rewarded, so agents are paid nothing.")
        if events and not self.learns:
            warn("Agents do not learn under these strategies, so event rewards have no effect.")
        if self.evolution.frames and self.evolution.frames_from > self.evolution.steps:
            warn("evolution.frames_from is past evolution.steps, so no frame will be kept.")

    def _warn_of_idle_settings(self) -> None:
        ecology = self.domain
        for key in ecology.model_dump(exclude_defaults=True):
            if key.startswith("alarm_") and not ecology.alarm_calls:
                warn("domain.%s has no effect without domain.alarm_calls = true.", key)
        if not self.learns:
            for key in self.learner.model_dump(exclude_defaults=True, exclude={"name"}):
                warn(
                    "Agents do not learn under these strategies, so learner.%s has no effect.", key
                )
        for each in SPECIES:
            if getattr(ecology, f"{each}_breeds_at") > getattr(ecology, f"{each}_most_energy"):
                warn("No %s can breed: domain.%s_breeds_at is above its most energy.", each, each)
