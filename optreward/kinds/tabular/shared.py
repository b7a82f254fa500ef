"""What tabular experiments have in common, whether terms or machines pay the agent."""

import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.core.errors import InputError
from optreward.core.sketches import Sketch
from optreward.domains import Domain
from optreward.domains.drawing import draw_policy, sketch_state
from optreward.domains.fitness import UserFitness
from optreward.domains.histories import Columns, Legend, check_length
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import TERMINAL, Tables
from optreward.engine.interface import Rules
from optreward.engine.learner import Learner
from optreward.engine.machine_problems import MixedMachines
from optreward.engine.packed_tables import as_simulated
from optreward.engine.problem import TabularProblem
from optreward.estimation.deals import typical
from optreward.formulas.evaluator import Payer
from optreward.formulas.trees import AGENT, Tree, weighted_sum
from optreward.interop.imported_domain import Imported, without_folder
from optreward.kinds import learning
from optreward.kinds.capabilities import Earnings
from optreward.kinds.interface import Experiment
from optreward.kinds.tabular import rounding
from optreward.kinds.tabular.causes import Judge
from optreward.planning import incentives, pace
from optreward.planning.ceiling import Ceiling, ceiling
from optreward.planning.stakes import stakes
from optreward.problems.interface import Unit
from optreward.rewards.settings import RewardSettings
from optreward.rewards.space import Space
from optreward.spec.spec import Spec
from optreward.usercode import loader, user_functions

warn = logging.getLogger(__name__).warning


class Tabular(Experiment):
    problem: TabularProblem | MixedMachines

    def __init__(self, spec: Spec, space: Space, neighbours: loader.Neighbours | None) -> None:
        """`neighbours` are what a user's domain may import."""
        super().__init__(spec, space)
        self.neighbours = neighbours
        self.domain: Domain = spec.sections["domain"]
        self.lifetime: Lifetime = spec.sections["lifetime"]
        self.learner: Learner = spec.sections["learner"]
        self.reward: RewardSettings = spec.sections["reward"]

    def with_space(self, spec: Spec, space: Space) -> Self:
        """The same domain, which is not enumerated again."""
        other = type(self)(spec, space, self.neighbours)
        vars(other).update({key: own for key, own in vars(self).items() if key == "base"})
        return other

    def in_domain(self, domain: Domain) -> Self:
        return type(self)(self.spec.changed(domain=domain), self.space, self.neighbours)

    def limited(self) -> Self:
        spec = learning.limited(self.spec)
        return self if spec is self.spec else self.with_space(spec, self.space)

    def enumerate(self) -> Tables:
        raise NotImplementedError

    def pay(self, candidate: Floats) -> tuple[Tables, Floats]:
        """The tables that a candidate's agents live in, and what it pays for each kind."""
        raise NotImplementedError

    def pay_by_term(self, candidate: Floats) -> tuple[list[str], Floats]:
        """The terms, and what each pays [kind, term]."""
        amounts = self.pay(candidate)[0].amounts()
        return self.space.terms[: amounts.shape[1]], amounts * candidate[: amounts.shape[1]]

    def weighted_terms(self) -> list[str]:
        """Those that multiply the tables' features."""
        return self.space.terms

    def _features(self, candidate: Floats) -> dict[str, float]:
        (described,) = self.space.describe(candidate[None])
        return {name: described["reward"][name] for name in self.reward.features}

    def remembers(self, candidate: Floats) -> bool:
        """Whether its reward depends on more than the step."""
        return any(self._features(candidate).values())

    def past_pay(self, candidate: Floats) -> Payer | None:
        """What an environment is to add to the table of pay."""
        past = self._features(candidate)
        if past.get("surprise"):
            raise InputError(
                "The feature 'surprise' is a learner's own TD error, which an environment cannot "
                "know. Give it the weight 0."
            )
        weights = {Tree(AGENT, (), name): weight for name, weight in past.items()}
        return Payer(weighted_sum(weights), []) if any(past.values()) else None

    @cached_property
    def base(self) -> Tables:
        """The domain alone."""
        with loader.importable(self.neighbours):
            return self.enumerate()

    @property
    def tables(self) -> Tables:
        """What agents live in."""
        return self.base

    @cached_property
    def environments(self) -> dict[int, str]:  # type: ignore[override]
        return dict(zip(self.base.environments, self.base.names, strict=True))

    @cached_property
    def user_fitness(self) -> UserFitness | None:
        user_fitness: UserFitness | None = self.spec.sections["fitness"].function(
            self.legend, self.neighbours
        )
        return user_fitness

    @cached_property
    def rules(self) -> Rules:
        reward = self.reward.model_copy(update={"machines": None})  # Those may not pickle.
        known = None if self.user_fitness else stakes(self.tables, self.lifetime)
        return Rules(
            self.spec.seed, self.lifetime, self.learner, reward, self.user_fitness, self.par, known
        )

    def identity(self) -> dict[str, Any]:
        keys = self.spec.identity()
        for key in self.domain.paths:  # What they hold is in the tables' hash.
            del keys[f"domain.{key}"]
        if self.neighbours:  # So is what they do.
            keys["domain.name"] = loader.identity(self.domain.name)
        else:
            keys["domain.name"] = without_folder(self.domain.name)
        if self.user_fitness:
            keys[self.user_fitness.key] = self.user_fitness.function.identity
        return {**keys, "domain tables' hash": self.base.digest()}

    def user_function(self) -> user_functions.Function | None:
        return self.user_fitness.function if self.user_fitness else None

    def about(self) -> dict[str, Any]:
        domain, states = self.domain, self.base.states // len(self.environments)
        sizes = f"It has {len(domain.actions)} actions and {states:,} states"
        if len(self.environments) > 1:
            sizes += f" in each of {len(self.environments):,} environments, on average"
        weights = {"what the tasks pay": 1} if domain.tasks else domain.fitness
        if isinstance(domain, Imported) and not domain.tasks:
            weights = {"the environment's own reward": 1}
        unit = "" if domain.tasks else domain.fitness_unit
        told = learning.about(self.spec, f"{learning.description(domain)} {sizes}.", weights, unit)
        return told | {"labels": dict(domain.label_meanings)}

    def events(self) -> Sequence[str]:
        return self.domain.events

    def curves(self, counts: Integers) -> tuple[Integers, Floats]:
        return self.problem.bin_ends(), self.problem.fitness(counts[..., None, :])

    def observations(self, environment: int) -> Sequence[Hashable]:
        """What agents can see."""
        return self.base.observations[environment]

    def legend(self, with_states: bool = True) -> Legend:
        states = self.base.keys if with_states else ()
        return Legend(list(self.environments), states, self.domain.actions, self.events())

    def history(self, candidate: Floats, purpose: str, lifetime: int) -> pd.DataFrame:
        return self.legend().frame(self._steps(candidate, purpose, lifetime))

    def _steps(self, candidate: Floats, purpose: str, lifetime: int) -> Columns:
        check_length(self.problem.steps)
        return self.problem.history(Unit(candidate[None], purpose, range(lifetime, lifetime + 1)))

    def solve(self) -> pd.DataFrame:
        tables, actions = self.tables, self.domain.actions
        optimal, values = incentives.solve_patiently(tables, self.usual("gamma", 1.0))
        state, phase = np.indices(values.shape).reshape(2, -1)
        patterns, pattern = np.unique(
            optimal.reshape(-1, len(actions)), axis=0, return_inverse=True
        )
        chosen = [tuple(actions[at] for at in np.flatnonzero(each).tolist()) for each in patterns]
        columns = {
            "environment": np.repeat(list(self.environments), np.diff(tables.first_state))[state],
            **self.states(state),
            "phase": phase,
            "value": values.ravel(),
            "actions": [chosen[at] for at in pattern.tolist()],
        }
        return pd.DataFrame(columns)

    def states(self, numbers: Integers) -> dict[str, Any]:
        """The columns that name some of the tables' states."""
        return {"state": [self.base.keys[at] for at in numbers.tolist()]}

    def happenings(self) -> Sequence[str]:
        return self.events()

    def film(self, steps: pd.DataFrame) -> Iterator[Sketch]:
        key = self.base.environments[steps.attrs["environment"]]
        return (self._sketch(key, state) for state in steps["state"])

    def _sketch(self, environment: Any, state: Hashable) -> Sketch:
        with loader.importable(self.neighbours):
            return sketch_state(self.domain, environment, state)

    def as_gymnasium(self, candidate: Floats, environment: int, render_mode: str | None) -> Any:
        from optreward.interop.table_env import Exported

        past, (tables, paid) = self.past_pay(candidate), self.pay(candidate)
        names = self.observations(environment), self.domain.actions, self.events()
        key, modes = (
            list(self.base.environments.values())[environment],
            tables.states // self.base.states,
        )

        def sketch(state: int) -> Sketch:
            return self._sketch(key, self.base.keys[state // modes])

        paying = paid, past, self.reward.delayed
        return Exported(
            tables,
            environment,
            *paying,
            self.lifetime,
            *names,
            sketch if render_mode else None,
            render_mode,
        )

    def elsewhere(self) -> Self | None:
        return self._elsewhere

    @cached_property
    def _elsewhere(self) -> Self | None:
        if not (
            unused := [n for n in range(self.base.all_environments) if n not in self.environments]
        ):
            return None
        other = self.in_domain(self.domain.model_copy(update={"environments": unused}))
        try:
            return other if other.problem else None
        except InputError as error:
            warn("The winner will not be tried outside domain.environments. %s", error)
            return None

    def usual(self, key: str, default: float) -> float:
        """The first of a learner setting's values."""
        return float(self.space.choices.get(key, [default])[0])

    @cached_property
    def par(self) -> Floats:
        life = self.lifetime
        if not life.window or not life.episode:
            return np.zeros(0)
        par = pace.par(self.tables, life.episode, self.usual("gamma", 1), self.usual("epsilon", 0))
        if (par <= 0).any():
            at = int(np.argmax(par <= 0))
            place, task = divmod(at, self.tables.turns)
            raise InputError(
                "lifetime.window divides by the optimal policy's fitness a step, which must be "
                f"above 0. In environment {list(self.tables.environments)[place]}, "
                f"task {task + 1}, it is {par[at]:.3g}. Remove the window."
            )
        return par

    def check(self) -> None:
        if self.search.budget and self.lifetime.tested and self.tables.ends_early:
            raise InputError(
                "search.budget cannot be kept when test episodes follow episodes that end "
                "early, since their number is not known. Remove it, or use lifetime.score = 'life'."
            )
        episodic = self.lifetime.episode or self.tables.ends_early
        if self.reward.delayed and not episodic:
            raise InputError(
                "reward.delayed pays when an episode ends, and here none does. Set "
                "lifetime.episode, say to 200."
            )
        if self.user_fitness and self.user_fitness.reads_history:
            usual = self.space.with_settings(self.baseline[None])[0]
            history = self._steps(usual, "check", 0)
            with self.user_fitness.function.watched():
                self.user_fitness.of_history(history)
        elif self.user_fitness:
            with self.user_fitness.function.watched():
                self.user_fitness.check(self.lifetime.scored_ends(), self.tables.fitness)
        steps = self.lifetime.steps
        for term, amounts in zip(self.weighted_terms(), self.tables.features.T, strict=False):
            if not amounts.any():
                warn("No step pays the term %r, so its value has no effect.", term)
        if self.learner.adapts_reward and abs(self.baseline).max() > 1:
            warn("This learner clips rewards to +-1, which flattens the fitness-based one.")
        if self._misrounded and rounding.matters(
            self.tables, as_simulated(self.tables), self.lifetime
        ):
            given, rounded = self._misrounded
            raise InputError(
                f"An outcome's probability of {given:.4g} would be simulated as {rounded:.4g}, "
                "since probabilities are rounded to multiples of 2^-24 (6e-08), and that changes "
                "what an action is worth. Make the outcome likelier and its stakes smaller, or "
                "reach it in two steps that are each likelier."
            )
        if self._misrounded:
            warn(
                "An outcome's probability of %.4g is simulated as %.4g, since probabilities are "
                "rounded to multiples of 2^-24 (6e-08). The ceiling uses the rounded ones too.",
                *self._misrounded,
            )
        if (start := self.tables.phases[-1]) >= steps:
            warn("The domain changes at step %d, but a life ends after %d steps.", start, steps)

    def judge(
        self, candidates: Floats, detail: Arrays, means: Floats, trailed: Sequence[int | None]
    ) -> list[dict[str, Any]]:
        return list(map(Judge(self, means), range(len(candidates)), candidates, trailed))

    def earnings(self, candidate: Floats, row: int, detail: Arrays) -> Earnings:
        return learning.earnings(self.space, candidate, row, detail)

    def ceiling(self) -> Ceiling:
        return self._ceiling

    @cached_property
    def _ceiling(self) -> Ceiling:
        if self.user_fitness:
            return Ceiling(None, "fitness is your own function, not a sum")
        tables = self.tables
        if self._misrounded:
            tables = replace(tables, probability=as_simulated(tables))
        return ceiling(tables, self.lifetime)

    @cached_property
    def _misrounded(self) -> tuple[float, float] | None:
        """The largest probability that rounding changes noticeably, and what it becomes."""
        given, rounded = self.base.probability, as_simulated(self.base)
        changed = given * (abs(rounded - given) > rounding.NOTICEABLE * given)
        at = changed.argmax()
        return (given[at], rounded[at]) if changed[at] else None

    def incentives(self, candidate: Floats) -> dict[str, Any] | None:
        return self.compared(candidate, self.pay(self.as_baseline(candidate))[1])

    def compared(self, candidate: Floats, usual: Floats) -> dict[str, Any] | None:
        """The policy that a candidate makes optimal, beside that of the `usual` pay by kind."""
        if self.user_fitness or self.reward.features:
            return None
        if self.remembers(candidate):
            return None
        tables, paid = self.pay(candidate)
        gamma = self.space.describe(candidate[None])[0]["learner"].get("gamma", 1.0)
        if not (both := incentives.compare(tables, self.lifetime, paid, usual, gamma)):
            return None
        best, baseline = both
        return {"best": best.fitness, "baseline": baseline.fitness, "departures": best.departures}

    def drawn_on(self, candidate: Floats, environment: int) -> tuple[Tables, Callable[[Any], Any]]:
        """The tables that a candidate's agents lived in, and where their observations are drawn."""
        return self.tables, self.domain.place

    def policies(
        self, names: Sequence[Any], candidates: Floats, purpose: str, detail: Arrays
    ) -> list[dict[str, Any]]:
        """Each finalist's, in one lifetime that is typical of them all."""
        fitness = detail["fitness"]
        environments = self.problem.deal(purpose).environments(range(fitness.shape[1]))
        dealt = int(environments[lifetime := typical(fitness, environments)])
        drawings = []
        for row, candidate in enumerate(self.space.describe(candidates)):
            policy = detail["policy"][row, lifetime]
            epsilon = candidate["learner"].get("epsilon", 0.0)
            origin = TERMINAL if self.lifetime.episode else detail["last_state"][row, lifetime]
            tables, placing = self.drawn_on(candidates[row], dealt)
            with loader.importable(self.neighbours):
                drawing = draw_policy(self.domain, tables, dealt, policy, epsilon, origin, placing)
            if drawing and not np.isnan(reached := fitness[row, lifetime]):
                drawings.append(
                    {"candidate": names[row], "lifetime": lifetime, "fitness": reached, **drawing}
                )
        return drawings
