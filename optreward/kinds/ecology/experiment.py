"""An ecology's spec, ready for `search`, `evaluate` and `evolve`."""

import hashlib
import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from optreward.core.arrays import Floats, Integers
from optreward.core.errors import InputError, quote
from optreward.ecology import meanings
from optreward.ecology.genes import GenomePool
from optreward.ecology.keys import EVENT_TERMS
from optreward.ecology.learners import EcologyLearner
from optreward.ecology.problem import EcologyProblem
from optreward.ecology.replicates import Replicates
from optreward.ecology.rules.compiled_rules import CompiledRules
from optreward.ecology.rules.trial import try_out
from optreward.ecology.settings import RULES_HASH, STRATEGIES, Ecology, Evolution
from optreward.ecology.setup import SPECIES, WorldSetup
from optreward.kinds.ecology.founders import pool_of
from optreward.kinds.interface import Experiment
from optreward.kinds.words import Words, explained
from optreward.planning.ceiling import Ceiling
from optreward.rewards.baselines import fitness_based
from optreward.rewards.space import Space
from optreward.spec.spec import Spec
from optreward.usercode.dependencies import UserCode

_FITNESS = {
    "births": ("the number of agents born", "births"),
    "survival": ("the number of steps that agents last", "steps"),
    "population": ("the mean number of agents", "agents"),
}

warn = logging.getLogger(__name__).warning


class EcologyExperiment(Experiment):
    environments = {0: "random worlds"}

    def __init__(self, spec: Spec, space: Space, rules: CompiledRules | None) -> None:
        super().__init__(spec, space)
        self.rules = rules
        self.domain: Ecology = spec.sections["domain"]
        if rules:  # Workers get the compiled rules, and need no class.
            self.domain = self.domain.model_copy(update={"rules": rules.name})
        self.evolution: Evolution = spec.sections["evolution"]
        self.learner: EcologyLearner = spec.sections["learner"]
        self.baseline = fitness_based(self.domain.fitness_reward, space.terms)
        self.parts = Experiment.parts / f"{self.evolution.steps}-steps"
        self.learns = any(STRATEGIES[name].learns for name in self.evolution.strategies)

    @cached_property
    def pool(self) -> GenomePool | None:
        return pool_of(self.domain, self.learner)

    @cached_property
    def problem(self) -> EcologyProblem:  # type: ignore[override]
        return EcologyProblem(
            self.spec.seed, self.domain, self.evolution, self.learner, self.pool, self.rules
        )

    def worlds(self, **changes: Any) -> Replicates:
        evolution = self.evolution.model_copy(update=changes)
        return Replicates(
            self.spec.seed, self.domain, evolution, self.learner, self.pool, self.rules
        )

    def identity(self) -> dict[str, Any]:
        keys = self.spec.identity()
        foods = list(self.domain.all_foods)
        if len(foods) > 2:  # The plant is always first.
            keys["order of foods"] = foods
        if self.rules:
            keys |= {"domain.rules": self.rules.name, RULES_HASH: self.rules.source}
        pool = self.pool
        if pool:
            digest = hashlib.sha256(pool.genomes.tobytes() + pool.edges.tobytes()).hexdigest()[:16]
            keys["domain.founders_from"] = f"{len(pool.genomes):,} genomes with the hash {digest}"
        return keys

    def recorded(self) -> dict[str, Any]:
        return {"additions": self.domain.added._asdict()} if self.rules else {}

    def stored_in(self, run: Path) -> str:
        return "worlds"

    def user_code(self) -> UserCode | None:
        return self.rules.provenance.user_code() if self.rules else None

    def about(self) -> dict[str, Any]:
        domain = self.domain
        steps = self.evolution.steps
        counted, unit = _FITNESS[domain.fitness]
        described = (
            f"Agents look for plants and flee carnivores on a grid of {domain.width} by "
            f"{domain.height} cells. Each learns from an inherited reward, and breeds or dies."
        )
        if domain.foods:
            described += f" The foods are {', '.join(domain.all_foods)}."
        if self.rules:
            described += f" The rules {self.rules.name} apply too."
        return {
            "domain": described,
            "fitness": f"Here a lifetime is one world of up to {steps:,} steps under the strategy "
            f"{self.evolution.strategies[0]}, and its fitness is {counted}.",
            "unit": unit,
        }

    def words(self) -> Words:
        """A term is an event's reward, or the weight with which a channel's rise is paid."""
        domain = self.domain
        added = domain.added
        words = explained(
            self.rules.title if self.rules else "",
            self.rules.meanings if self.rules else {},
            meanings.of_channels(domain) | meanings.of_events(domain) | meanings.COUNTS,
            channels=domain.channels,
            events=dict.fromkeys([*domain.event_terms, *added.events, *domain.events]),
            genes=added.genes,
        )
        words["genes"] = words.get("genes", {}) | meanings.of_genes(domain, words["events"])
        return words

    def events(self) -> Sequence[str]:
        return self.domain.events

    def measures(self) -> Sequence[str]:
        return self.events()

    def curves(self, counts: Integers) -> tuple[Integers, Floats]:
        return self.problem.bin_ends(), self.problem.fitness(counts[..., None, :])

    def ceiling(self) -> Ceiling:
        return Ceiling(None, "the ecology is not tabular")

    def for_search(self) -> Experiment:
        if not self.learns:
            raise InputError(
                f"Agents do not learn under the strategy {self.evolution.strategies[0]}, so no "
                "reward is better than another. Search with evolution.strategies = 'ERL' or 'L'."
            )
        return self

    def check(self) -> None:
        strategy, *others = self.evolution.strategies
        if others:
            raise InputError(
                f"evolution.strategies = {quote([strategy, *others])} is past the limit of one "
                "strategy for search and evaluate. Run each on its own."
            )
        self._warn_of_unpaid_rewards("candidate")
        self._warn_of_idle_settings()
        if not self.learns:
            warn("Agents do not learn under strategy %s, so no reward has any effect.", strategy)
        self._try_rules()

    def check_worlds(self, paid: bool = True) -> None:
        """The checks for `evolve`, or for a contest, whose agents the spec does not pay."""
        for key, values in self.learner.choices().items():
            if len(values) > 1:
                raise InputError(
                    f"learner.{key} = {quote(values)} is a list, which only search and evaluate "
                    "take. Give evolve one value."
                )
        self._warn_of_idle_settings()
        pays_events = any(self.domain.fixed_rewards.values()) or self.domain.evolved_rewards
        if not paid:
            self._warn_of_unpaid_rewards("contender")
        elif not (pays_events or self.domain.evaluation):
            warn("domain.evaluation is false and no event is rewarded, so agents are paid nothing.")
        if any(self.domain.fixed_rewards.values()) and not self.learns:
            warn("Agents do not learn under these strategies, so event rewards have no effect.")
        if self.evolution.frames and self.evolution.frames_from > self.evolution.steps:
            warn("evolution.frames_from is past evolution.steps, so no frame will be kept.")
        self._try_rules()

    def _warn_of_unpaid_rewards(self, bringer: str) -> None:
        ecology = self.domain
        keys = [f"{term}_reward" for term in EVENT_TERMS if ecology.fixed_rewards[term]]
        if any(ecology.event_rewards.values()):
            keys.append("event_rewards")
        if ecology.given_weights.keys() - ecology.added.genes:
            keys.append("founder_weights")
        for key in keys:
            warn("Each %s brings its own reward, so domain.%s has no effect.", bringer, key)
        if self.learns and not ecology.evaluation:
            warn("domain.evaluation is false, so the channels' weights have no effect.")

    def _try_rules(self) -> None:
        """Try a user's rules in a world of the run's kind, before any work."""
        if self.rules:
            setup = WorldSetup(
                ecology=self.domain,
                strategy=self.evolution.strategies[0],
                learner=type(self.learner),
                learner_settings={
                    name: values[0] for name, values in self.learner.choices().items()
                },
                key=0,
                rules=self.rules,
            )
            try_out(setup)

    def _warn_of_idle_settings(self) -> None:
        ecology = self.domain
        if not ecology.season and any(food.peak for food in ecology.foods.values()):
            warn("A food's peak has no effect without domain.season.")
        if ecology.evolved_rewards and not self.learns:
            warn("Agents do not learn under these strategies, so evolved rewards only drift.")
        for key in ecology.model_dump(exclude_defaults=True):
            if key.startswith("alarm_") and not ecology.alarm_calls:
                warn("domain.%s has no effect without domain.alarm_calls = true.", key)
        if not self.learns:
            for key in self.learner.model_dump(exclude_defaults=True, exclude={"name"}):
                warn(
                    "Agents do not learn under these strategies, so learner.%s has no effect.", key
                )
        for species in SPECIES:
            if getattr(ecology, f"{species}_breeds_at") > getattr(
                ecology, f"{species}_most_energy"
            ):
                warn(
                    "No %s can breed: domain.%s_breeds_at is above its most energy.",
                    species,
                    species,
                )
