"""The study of a tabular domain."""

import logging
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from optreward.api.spec import TabularSpec
from optreward.api.study import Study
from optreward.core import user_code
from optreward.core.errors import InputError
from optreward.core.estimates import Floats
from optreward.core.problem import Arrays, Unit
from optreward.domains import incentives, pace
from optreward.domains.ceiling import Ceiling, ceiling
from optreward.domains.drawing import draw_policy
from optreward.domains.enumeration import enumerate_domain
from optreward.domains.histories import Columns, Legend, check_length
from optreward.domains.stakes import stakes
from optreward.domains.tables import TERMINAL, Tables
from optreward.learners.machine_problems import MixedMachines
from optreward.learners.problem import Rules, TabularProblem
from optreward.learners.world import as_simulated
from optreward.rewards import baselines
from optreward.rewards.space import Space

ROUNDING = 0.01  # of a probability, beyond which a change is worth a warning


class TabularStudy(Study):
    spec: TabularSpec
    problem: TabularProblem | MixedMachines

    def __init__(self, spec: TabularSpec, base: Tables | None = None) -> None:
        self.spec = spec
        with user_code.importable(spec.neighbours):
            self.base = self.tables = base or self._enumerate()
        """The domain alone, and what agents live in."""
        self.judge = spec.fitness.judge(self.legend)
        names = dict(zip(self.base.environments, self.base.names, strict=True))
        super().__init__(spec, self._problem(), names)

    def _enumerate(self) -> Tables:
        return enumerate_domain(self.spec.domain, self.spec.reward.paid_on == "departure")

    def _problem(self) -> TabularProblem | MixedMachines:
        return TabularProblem.of(self.tables, self.rules)

    @cached_property
    def rules(self) -> Rules:
        spec = self.spec
        reward = spec.reward.model_copy(update={"machines": None})  # Those may not pickle.
        known = None if self.judge else stakes(self.tables, spec.lifetime)
        learner, judge = spec.learner, self.judge
        return Rules(spec.top.seed, spec.lifetime, learner, reward, judge, self.par, known)

    def legend(self, with_states: bool = True) -> Legend:
        states = self.base.keys if with_states else ()
        return Legend(list(self.base.environments), states, self.spec.domain.actions, self.events)

    def history(self, candidate: Floats, purpose: str, lifetime: int) -> Columns:
        check_length(self.problem.steps)
        return self.problem.history(Unit(candidate[None], purpose, range(lifetime, lifetime + 1)))

    def usual(self, key: str, default: float) -> float:
        """The first of a learner setting's values."""
        return float(self.spec.space.choices.get(key, [default])[0])

    @cached_property
    def par(self) -> Floats:
        life = self.spec.lifetime
        if not life.window or not life.episode:
            return np.zeros(0)
        par = pace.par(self.tables, life.episode, self.usual("gamma", 1), self.usual("epsilon", 0))
        for at in np.flatnonzero(par <= 0)[:1].tolist():
            place, task = divmod(at, self.tables.turns)
            raise InputError(
                "lifetime.window divides by the optimal policy's fitness a step, which must be "
                f"above 0. In environment {list(self.tables.environments)[place]}, "
                f"task {task + 1}, it is {par[at]:.3g}. Remove the window."
            )
        return par

    def identity(self) -> dict[str, Any]:
        keys = self.spec.identity()
        for key in self.spec.domain.paths:  # What they hold is in the tables' hash.
            del keys[f"domain.{key}"]
        if self.spec.neighbours:  # What they do is in the tables' hash too.
            keys["domain.name"] = user_code.identity(self.spec.domain.name)
        else:  # Without the folder of a module that registers a Gymnasium environment.
            keys["domain.name"] = re.sub(r"(?<=:).*[/\\](?=.*:)", "", self.spec.domain.name)
        if self.judge:
            keys[self.judge.key] = self.judge.function.identity
        keys["domain tables' hash"] = self.base.digest()
        return {**keys, "kernel version": self.spec.learner.kernel.version}

    @property
    def user_function(self) -> user_code.Function | None:
        return self.judge.function if self.judge else None

    def check(self) -> None:
        if self.spec.search.budget and self.spec.lifetime.tested and self.tables.ends_early:
            raise InputError(
                "search.budget cannot be kept when test episodes follow episodes that end "
                "early, since their number is not known. Remove it, or use lifetime.score = 'life'."
            )
        episodic = self.spec.lifetime.episode or self.tables.ends_early
        if self.spec.reward.delayed and not episodic:
            raise InputError(
                "reward.delayed pays when an episode ends, and here none does. Set "
                "lifetime.episode, say to 200."
            )
        if self.judge and self.judge.reads_history:
            usual = self.spec.space.with_settings(self.fitness_based[None])[0]
            history = self.history(usual, "check", 0)
            with self.judge.function.watched():
                self.judge.of_history(history)
        elif self.judge:
            with self.judge.function.watched():
                self.judge.check(self.problem.bin_ends(), self.tables.fitness)
        warn, steps = logging.getLogger(__name__).warning, self.spec.lifetime.steps
        for term, amounts in zip(self.spec.space.terms, self.tables.features.T, strict=False):
            if not amounts.any():
                warn("No step pays the term %r, so its value has no effect.", term)
        if self.spec.learner.adapts_reward and abs(self.fitness_based).max() > 1:
            warn("This learner clips rewards to +-1, which flattens the fitness-based one.")
        if self._misrounded:
            warn(
                "An outcome's probability of %.4g is simulated as %.4g, since probabilities are "
                "rounded to multiples of 2^-24 (6e-08). The ceiling uses the rounded ones too.",
                *self._misrounded,
            )
        if (start := self.tables.phases[-1]) >= steps:
            warn("The domain changes at step %d, but a life ends after %d steps.", start, steps)

    def ceiling(self) -> Ceiling:
        if self.judge:
            return Ceiling(None, "fitness is your own function, not a sum")
        tables = self.tables
        if self._misrounded:
            tables = replace(tables, probability=as_simulated(tables))
        return ceiling(tables, self.spec.lifetime)

    @cached_property
    def _misrounded(self) -> tuple[float, float] | None:
        """The largest probability that rounding changes noticeably, and what it becomes."""
        given, rounded = self.base.probability, as_simulated(self.base)
        changed = given * (abs(rounded - given) > ROUNDING * given)
        at = changed.argmax()
        return (given[at], rounded[at]) if changed[at] else None

    def with_controls(self) -> Study:
        if baselines.shifted(self.fitness_based, self.tables.features) is not None:
            return self
        return TabularStudy(self.spec.with_shift(), self.base)

    def baselines(self, space: Space) -> dict[str, Floats]:
        rewards = baselines.shifted(self.fitness_based, self.tables.features)
        shifts = np.zeros(len(baselines.SHIFTS))
        if rewards is None:
            rewards, shifts = np.tile(self.fitness_based, (len(shifts), 1)), baselines.SHIFTS
        rows = space.with_settings(rewards, _shifted_by(space, shifts))
        plain = space.with_settings(rewards[:1], _shifted_by(space, shifts[:1]))
        return {"shifted": rows, "baseline": plain}

    def as_baseline(self, candidate: Floats) -> Floats:
        row = super().as_baseline(candidate)
        row[[name == "reward_shift" for name in self.spec.space.columns]] = 0
        return row

    def elsewhere(self) -> Study | None:
        unused = [n for n in range(self.tables.all_environments) if n not in self.environments]
        if not unused:
            return None
        domain = self.spec.domain.model_copy(update={"environments": unused})
        try:
            return self._like(replace(self.spec, domain=domain))
        except InputError as error:
            warn = logging.getLogger(__name__).warning
            warn("The winner will not be tried outside domain.environments. %s", error)
            return None

    def _like(self, spec: Any) -> Study:
        return TabularStudy(spec)

    def pay(self, candidate: Floats) -> tuple[Tables, Floats]:
        """The tables that a candidate's agents live in, and what it pays for each kind."""
        assert isinstance(self.problem, TabularProblem)
        return self.tables, self.problem.paid(candidate[None])[0]

    def observations(self, environment: int) -> Sequence[Hashable]:
        """What those agents can see."""
        return self.base.observations[environment]

    def incentives(self, candidate: Floats) -> dict[str, Any] | None:
        usual = self.pay(self.as_baseline(candidate))[1]
        return self._contrast(*self.pay(candidate), candidate, usual)

    def _contrast(
        self, tables: Tables, paid: Floats, candidate: Floats, usual: Floats
    ) -> dict[str, Any] | None:
        if self.judge or self.spec.reward.features:
            return None
        gamma = self.spec.space.describe(candidate[None])[0]["learner"].get("gamma", 1.0)
        if not (both := incentives.compare(tables, self.spec.lifetime, paid, usual, gamma)):
            return None
        best, baseline = both
        return {"best": best.fitness, "baseline": baseline.fitness, "departures": best.departures}

    def _drawn_on(self, candidate: Floats, environment: int) -> tuple[Tables, Callable[[Any], Any]]:
        """The tables that a candidate's agents lived in, and where their observations are drawn."""
        return self.tables, self.spec.domain.place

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
            tables, placing = self._drawn_on(candidates[row], dealt)
            with user_code.importable(spec.neighbours):
                drawing = draw_policy(spec.domain, tables, dealt, policy, epsilon, origin, placing)
            if drawing and not np.isnan(reached := fitness[row, lifetime]):
                drawings.append(
                    {"candidate": names[row], "lifetime": lifetime, "fitness": reached, **drawing}
                )
        return drawings


def _shifted_by(space: Space, shifts: Floats) -> dict[str, list[float]]:
    return {"reward_shift": shifts.tolist()} if "reward_shift" in space.choices else {}
