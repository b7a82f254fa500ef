"""Judging the rewards of a tabular experiment by the policies that they make optimal."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from optreward.core.arrays import Floats
from optreward.domains import Domain
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables
from optreward.planning import behaviour, causes
from optreward.planning.behaviour import SolvedPolicy
from optreward.planning.ceiling import Ceiling, ceiling
from optreward.rewards.settings import SHIFT
from optreward.rewards.space import Space

NEGLIGIBLE = 1e-6  # of the way from the floor to the ceiling
LEARNED_SOMETHING = 0.05  # of the same
AS_GOOD = 1e-3  # of the ceiling, by which a constant action may miss it and count as optimal
TOO_SLOW = "solving it would take more than a few seconds"


class Solvable(Protocol):
    """What a `Judge` asks of a tabular experiment."""

    domain: Domain
    lifetime: Lifetime
    space: Space

    @property
    def tables(self) -> Tables: ...

    def events(self) -> Sequence[str]: ...

    def ceiling(self) -> Ceiling: ...

    def remembers(self, candidate: Floats) -> bool: ...

    def pay(self, candidate: Floats) -> tuple[Tables, Floats]: ...

    def pay_by_term(self, candidate: Floats) -> tuple[list[str], Floats]: ...


class Scale(NamedTuple):
    """What needs no learning, and what is possible."""

    floor: float
    floor_policy: SolvedPolicy
    top: float
    facts: dict[str, Any]
    """For each diagnosis."""


class Judge:
    def __init__(self, experiment: Solvable, means: Floats) -> None:
        """`means` are the fitness of each candidate's agents."""
        self.experiment = experiment
        self.lifetime = experiment.lifetime
        self.means = means
        self._policies: dict[Any, SolvedPolicy | None] = {}

    def __call__(self, row: int, candidate: Floats, trailed: int | None) -> dict[str, Any]:
        experiment = self.experiment
        if experiment.remembers(candidate):
            return {"unsolved": "its reward depends on the agent's past"}
        if experiment.ceiling().value is None:
            return {"unsolved": experiment.ceiling().reason}
        settings = experiment.space.describe(candidate[None])[0]["learner"]
        tables, paid = experiment.pay(candidate)
        gamma = settings.get("gamma", 1.0)
        key = id(tables), paid.tobytes(), gamma
        if key not in self._policies:
            self._policies[key] = behaviour.optimal(tables, self.lifetime, paid, gamma)
        policy = self._policies[key]
        if policy is None or policy.fitness is None or (scale := self._scale) is None:
            return {"unsolved": TOO_SLOW}
        optimal = policy.fitness
        negligible = NEGLIGIBLE * abs(scale.top - scale.floor)
        found = {"optimal_fitness": 0.0 if abs(optimal) < negligible else optimal, **scale.facts}
        if scale.top - scale.floor <= NEGLIGIBLE * abs(scale.top):
            return found | {"unsolved": "no policy is fitter than acting at random"}

        learned = optimal if np.isnan(self.means[row]) else float(self.means[row])
        epsilon = 0 if self.lifetime.final_tests else settings.get("epsilon", 0)
        found["cause"] = causes.cause_of(learned, optimal, scale.floor, scale.top)
        if learned > optimal + negligible:
            found["exceeded_by"] = _exceeded_by(policy, epsilon, learned, optimal)
        if found["cause"] == causes.MISALIGNED:
            return found | self._temptation(candidate, settings, policy, scale)
        if found["cause"] == causes.SOUND:
            return found
        if (exploring := _held_back(policy, epsilon, learned, scale)) is not None:
            return found | {"cause": causes.SOUND, "exploring_fitness": exploring}
        if trailed is not None and causes.falls_short(learned, scale.floor, self.means[trailed]):
            return found | {"cause": causes.HARD, "compared_with": trailed}
        return found

    @cached_property
    def _scale(self) -> Scale | None:
        """None if it takes too long. A constant action that is optimal is no floor."""
        tables = self.experiment.tables
        top = self.experiment.ceiling().value
        floor_policy = behaviour.at_random(tables, self.lifetime)
        if top is None or (random := floor_policy.fitness) is None:
            return None
        floor = random
        constants = {}
        for number, action in enumerate(self.experiment.domain.actions):
            policy = behaviour.always(tables, self.lifetime, number)
            if policy.fitness is None:
                return None
            constants[action] = policy.fitness
            if policy.fitness > floor and not self._is_optimal(policy.fitness, random, top):
                floor = policy.fitness
                floor_policy = policy
        action = max(constants, key=constants.__getitem__)
        best = 0.0 if abs(constants[action]) < NEGLIGIBLE * abs(top - floor) else constants[action]
        facts = {"random_fitness": random, "constant_action": action, "constant_fitness": best}
        return Scale(floor, floor_policy, top, facts | {"floor": floor})

    def _is_optimal(self, fitness: float, random: float, top: float) -> bool:
        if causes.falls_short(fitness, random, top):
            return False
        best = top if self._long_run is None else self._long_run
        return best - fitness <= AS_GOOD * abs(best)

    @cached_property
    def _long_run(self) -> float | None:
        """The ceiling as the fitness of a policy is worked out: without an unfinished episode."""
        return ceiling(self.experiment.tables, self.lifetime, long_run=True).value

    def _temptation(
        self, candidate: Floats, settings: dict[str, Any], policy: SolvedPolicy, scale: Scale
    ) -> dict[str, Any]:
        experiment = self.experiment
        gamma = settings.get("gamma", 1.0)
        tables, _ = experiment.pay(candidate)
        key = id(tables), gamma
        if key not in self._policies:
            self._policies[key] = behaviour.fittest(tables, self.lifetime, gamma)
        fit = self._policies[key]
        if fit is None or fit.fitness is None or policy.fitness is None:
            return {}
        myopic = causes.falls_short(fit.fitness, scale.floor, scale.top)
        floor = min(scale.floor, fit.fitness)
        if myopic and not causes.falls_short(policy.fitness, floor, fit.fitness):
            return {"temptation": {"way": causes.DISCOUNT, "gamma": gamma}}
        terms, by_term = experiment.pay_by_term(candidate)
        shift = np.full(len(by_term), settings.get(SHIFT, 0.0))
        terms = [*terms, SHIFT]
        by_term = np.column_stack([by_term, shift])
        episodes = (policy.episode(gamma), fit.episode(gamma))
        events = experiment.events()
        happened = tables.events[:, : len(events)].astype(float)
        return {"temptation": causes.temptation(*episodes, by_term, terms, happened, events)}


def _held_back(policy: SolvedPolicy, epsilon: float, learned: float, scale: Scale) -> float | None:
    """The policy's fitness with the agents' random actions, if they lose little beyond that."""
    floor = scale.floor_policy.exploring(epsilon).fitness if epsilon else None
    if floor is None or learned - floor < LEARNED_SOMETHING * (scale.top - scale.floor):
        return None
    best = policy.exploring(epsilon).fitness
    return (
        None if best is None or best <= floor or causes.falls_short(learned, floor, best) else best
    )


def _exceeded_by(policy: SolvedPolicy, epsilon: float, learned: float, optimal: float) -> str:
    """Why agents are fitter than the policy that their reward makes optimal."""
    exploring = policy.exploring(epsilon).fitness if epsilon else None
    if exploring is not None and not causes.falls_short(exploring, optimal, learned):
        return causes.EXPLORING
    if policy.best_tie is not None and not causes.falls_short(policy.best_tie, optimal, learned):
        return causes.TIES
    return causes.UNLEARNED
