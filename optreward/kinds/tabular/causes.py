"""Judging the rewards of a tabular experiment by the policies that they make optimal."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from optreward.core.estimates import Floats
from optreward.kinds.learning import SHIFT
from optreward.planning import behaviour, causes

if TYPE_CHECKING:
    from optreward.kinds.tabular.shared import Tabular

NEGLIGIBLE = 1e-6  # of the way from random actions to the ceiling
LEARNED_SOMETHING = 0.05  # of the same


class Judge:
    def __init__(self, experiment: "Tabular") -> None:
        self.experiment, self.lifetime = experiment, experiment.lifetime
        self._policies: dict[Any, behaviour.Policy | None] = {}

    @cached_property
    def _random(self) -> float | None:
        return behaviour.at_random(self.experiment.tables, self.lifetime).fitness

    def __call__(self, candidate: Floats, learned: float | None) -> dict[str, Any]:
        experiment = self.experiment
        (described,), top = experiment.space.describe(candidate[None]), experiment.ceiling()
        if experiment.remembers(candidate):
            return {"unsolved": "its reward depends on the agent's past"}
        if top.value is None:
            return {"unsolved": top.reason}
        (tables, paid), gamma = experiment.pay(candidate), described["learner"].get("gamma", 1.0)
        if (key := (paid.tobytes(), gamma)) not in self._policies:
            self._policies[key] = behaviour.optimal(tables, self.lifetime, paid, gamma)
        policy = self._policies[key]
        if policy is None or policy.fitness is None or self._random is None:
            return {"unsolved": "solving it would take more than a few seconds"}
        negligible = abs(policy.fitness) < NEGLIGIBLE * abs(top.value - self._random)
        found: dict[str, Any] = {"optimal_fitness": 0.0 if negligible else policy.fitness}
        found["random_fitness"] = self._random
        if top.value - self._random <= NEGLIGIBLE * abs(top.value):
            return found | {"unsolved": "no policy is fitter than acting at random"}
        learned = policy.fitness if learned is None else learned
        found["cause"] = causes.cause_of(learned, policy.fitness, self._random, top.value)
        if found["cause"] == causes.HARD:
            epsilon = described["learner"].get("epsilon", 0)
            return found | self._held_back(policy, epsilon, learned, self._random, top.value)
        if found["cause"] != causes.MISALIGNED:
            return found
        if gamma not in self._policies:
            self._policies[gamma] = behaviour.fittest(tables, self.lifetime, gamma)
        if (fit := self._policies[gamma]) is None or fit.fitness is None:
            return found
        myopic = causes.falls_short(fit.fitness, self._random, top.value)
        if myopic and not causes.falls_short(
            policy.fitness, min(self._random, fit.fitness), fit.fitness
        ):
            return found | {"temptation": {"way": causes.DISCOUNT, "gamma": gamma}}
        terms, by_term = experiment.pay_by_term(candidate)
        shift = np.full(len(by_term), described["learner"].get(SHIFT, 0.0))
        terms, by_term = [*terms, SHIFT], np.column_stack([by_term, shift])
        episodes, events = (policy.episode(gamma), fit.episode(gamma)), experiment.events()
        happened = tables.events[:, : len(events)].astype(float)
        return found | {
            "temptation": causes.temptation(*episodes, by_term, terms, happened, events)
        }

    def _held_back(
        self, policy: behaviour.Policy, epsilon: float, learned: float, random: float, top: float
    ) -> dict[str, Any]:
        """A sound reward, if its agents lose little beyond what their random actions cost."""
        counted = epsilon and self.lifetime.score == "life"
        if not counted or learned - random < LEARNED_SOMETHING * (top - random):
            return {}
        best = policy.exploring(epsilon).fitness
        if best is None or best <= random or causes.falls_short(learned, random, best):
            return {}
        return {"cause": causes.SOUND, "exploring_fitness": best}
