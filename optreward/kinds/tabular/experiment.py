"""A spec whose domain is enumerated, ready for any command."""

import logging
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from optreward.core.arrays import Arrays, Floats
from optreward.core.errors import InputError
from optreward.core.hashes import short_hash
from optreward.core.sketches import Sketch
from optreward.domains import Domain
from optreward.domains.drawing import sketch_state
from optreward.domains.fitness import UserFitness
from optreward.domains.histories import TabularLegend
from optreward.domains.tables import Tables
from optreward.engine.packed_tables import as_simulated
from optreward.engine.worlds.interface import World, Worlds
from optreward.engine.worlds.tabular import TabularWorld
from optreward.estimation.intervals import FitnessBounds
from optreward.formulas import trees
from optreward.formulas.printer import text_of
from optreward.formulas.vocabulary import Vocabulary, input_names
from optreward.interop.imported_domain import Imported, without_folder
from optreward.kinds import learner_specs
from optreward.kinds.forms.interface import Form, TypicalStep
from optreward.kinds.learner_experiment import LearnerExperiment, payer_for_any_learner
from optreward.kinds.tabular import checks, policy_maps, rounding, solution, worlds
from optreward.kinds.tabular.causes import Judge
from optreward.kinds.tabular.enumerations import Enumerations, Functions
from optreward.kinds.tabular.film import TabularFilm
from optreward.kinds.task_machines import warn_of_faults
from optreward.kinds.words import Words
from optreward.machines.conditions import Labels
from optreward.machines.wiring import TASK_EVENTS
from optreward.planning import incentives
from optreward.planning.ceiling import Ceiling, ceiling
from optreward.planning.fitness_bounds import bounds_of
from optreward.rewards import baselines, lowering
from optreward.rewards.formula_space import FormulaSpace
from optreward.rewards.machine_space import MachineSpace
from optreward.rewards.space import Space
from optreward.spec.spec import Spec
from optreward.usercode import loader, user_functions

STEP_BYTES = 120  # of a history, without its events


def _tables_of(world: World) -> Tables:
    assert isinstance(world, TabularWorld)
    return world.tables


class Tabular(LearnerExperiment):
    def __init__(self, spec: Spec, space: Space, form: Form, enumerations: Enumerations) -> None:
        super().__init__(spec, space, form)
        self.enumerations = enumerations
        self.domain: Domain = spec.sections["domain"]
        self.neighbours = enumerations.neighbours

    def with_rewards(self, spec: Spec, space: Space, form: Form | None = None) -> Self:
        return type(self)(spec, space, form or self.form, self.enumerations)

    def in_domain(self, domain: Domain) -> Self:
        enumerations = Enumerations(domain, self.neighbours, self.enumerations.on_departure)
        return type(self)(self.spec.changed(domain=domain), self.space, self.form, enumerations)

    # The domain's tables, and the worlds that are made of them.

    @cached_property
    def _functions(self) -> Functions:
        return self.task_machines and worlds.functions_of(self.task_machines)

    @cached_property
    def base(self) -> Tables:
        """The domain alone."""
        return self.enumerations.tables(self._functions, with_variables=self.has_formulas)

    @cached_property
    def _variables_left(self) -> Floats:
        """[state, variable], if any formula reads the state that a step left."""
        if isinstance(self.space, FormulaSpace) and self.space.inputs_read_before():
            return self.enumerations.variables_by_state(self._functions)
        return np.zeros((0, 0))

    @cached_property
    def worlds(self) -> Worlds:
        tables = self.base
        space = self.space
        if isinstance(space, FormulaSpace):
            tables = worlds.for_formulas(tables, space, self._functions, self._variables_left)
            inputs = space.formulas.vocabulary.domain
            values = worlds.input_values(tables, self._functions)
        elif self.task_machines:
            inputs = worlds.MACHINE_INPUTS
            values = np.zeros((len(inputs), len(tables.events)))
        else:
            inputs = input_names({"term": self.domain.terms})
            values = tables.features.T
        if self.task_machines is None:
            return worlds.without_machines(tables, inputs, values)
        blueprint = space.blueprint if isinstance(space, MachineSpace) else None
        return worlds.with_machines(tables, inputs, values, self.task_machines, blueprint)

    @property
    def tables(self) -> Tables:
        """What fitness is gained in: the domain, or its cross product with its tasks."""
        return _tables_of(self.worlds.of_tasks or self.worlds.usual)

    @cached_property
    def environments(self) -> dict[int, str]:  # type: ignore[override]
        return dict(zip(self.base.environments, self.base.names, strict=True))

    def events(self) -> Sequence[str]:
        return [*self.domain.events, *TASK_EVENTS] if self.task_machines else self.domain.events

    # What the form of the rewards asks of the domain.

    def inputs(self) -> Vocabulary:
        tasks = self.enumerations.tables(self._functions, True) if self.task_machines else None
        lacking = self.learner.lacking()
        return worlds.vocabulary_of(self.domain, self.enumerations.variables, lacking, tasks)

    def samples(self) -> Floats:
        values = worlds.input_values(self.base, self._functions)
        if self.task_machines is None:
            return values
        crossed = worlds.with_machines(
            self.base, self.inputs().domain, values, self.task_machines, None
        )
        return crossed.usual.columns.values

    def domain_terms(self) -> Sequence[str]:
        return self.domain.terms

    def usual_weights(self) -> Floats:
        weights = baselines.fitness_based(self.domain.fitness_reward, self.domain.terms)
        if self.learner.adapts_reward:  # It clips rewards to +-1, which would flatten this one.
            return weights / max(1, abs(weights).max(initial=0))
        return weights

    def sizes(self) -> TypicalStep:
        return self._sizes

    @cached_property
    def _sizes(self) -> TypicalStep:
        """Each kind of outcome counts as often as it follows, over all states and actions."""
        tables = self.base
        times = np.bincount(tables.kind, tables.probability, len(tables.features)).astype(float)
        paid = (tables.features * self.usual_weights()).sum(axis=1)
        amounts = [baselines.typical(term, times) for term in tables.features.T]
        return TypicalStep(baselines.typical(paid, times), np.array(amounts))

    def paying_constants(self, weights: Floats, constants: Floats) -> Floats | None:
        return baselines.shifted(weights, self.base.features, constants)

    def label_sets(self) -> Collection[Labels]:
        return self.base.labels

    # Fitness, and what a run stores about the domain.

    @cached_property
    def user_fitness(self) -> UserFitness | None:
        found: UserFitness | None = self.spec.sections["fitness"].function(
            self.legend, self.neighbours
        )
        return found

    def user_function(self) -> user_functions.UserFunction | None:
        return self.user_fitness.function if self.user_fitness else None

    def fitness_bounds(self) -> FitnessBounds | None:
        return None if self.user_fitness else bounds_of(self.tables, self.lifetime)

    def usual(self, key: str, default: float) -> float:
        """The first of a learner setting's values."""
        return float(self.space.choices.get(key, [default])[0])

    @cached_property
    def par(self) -> Floats:
        gamma = self.usual("gamma", 1)
        epsilon = self.usual("epsilon", 0)
        return checks.checked_par(self.tables, self.lifetime, gamma, epsilon, self.environments)

    def identity(self) -> dict[str, Any]:
        keys = super().identity()
        for key in self.domain.paths:  # What they hold is in the tables' hash.
            del keys[f"domain.{key}"]
        if self.neighbours:  # So is what they do.
            keys["domain.name"] = loader.identity(self.domain.name)
        else:
            keys["domain.name"] = without_folder(self.domain.name)
        keys["domain tables' hash"] = self.base.digest()
        if self._variables_left.size:  # The tables lack a state that is only ever left.
            keys["variables' hash"] = short_hash(self._variables_left.tobytes())
        return keys

    def about(self) -> dict[str, Any]:
        domain = self.domain
        states = self.base.states // len(self.environments)
        sizes = f"It has {len(domain.actions)} actions and {states:,} states"
        if len(self.environments) > 1:
            sizes += f" in each of {len(self.environments):,} environments, on average"
        if domain.tasks:
            weights = {"what the tasks pay": 1.0}
            unit = ""
        elif isinstance(domain, Imported):
            weights = {"the environment's own reward": 1.0}
            unit = domain.fitness_unit
        else:
            weights = dict(domain.fitness)
            unit = domain.fitness_unit
        told = learner_specs.about(
            self.spec, f"{learner_specs.description(domain)} {sizes}.", weights, unit
        )
        return told | {"labels": dict(domain.label_meanings)} | self.about_inputs()

    def words(self) -> Words:
        domain = self.domain
        owner = f"Domain {type(domain).__name__}"
        variables = self.enumerations.variables if self.has_formulas else ()
        return self.explained(
            owner, domain.meanings, domain.label_meanings, self.events(), variables
        )

    def check(self) -> None:
        checks.check_episodes(self.spec, self.tables)
        self._try_user_fitness()
        if not (self.has_formulas or self.task_machines):
            checks.warn_of_idle_terms(self.domain.terms, self.tables)
        if self.learner.adapts_reward and abs(self.baseline).max() > 1:
            checks.warn("This learner clips rewards to +-1, which flattens the fitness-based one.")
        checks.check_rounding(self._misrounded, self.tables, self.lifetime)
        checks.warn_of_late_phases(self.tables, self.lifetime)
        if self.task_machines:
            label_sets = set(self.base.labels)
            warn_of_faults(self.spec, self.task_machines, lambda each: each.faults(label_sets))

    def _try_user_fitness(self) -> None:
        fitness = self.user_fitness
        if fitness and fitness.reads_history:
            usual = self.space.with_settings(self.baseline[None])[0]
            history = self.steps_of(usual, "check", 0)
            with fitness.function.watched():
                fitness.of_history(history)
        elif fitness:
            with fitness.function.watched():
                fitness.check(self.lifetime.scored_ends(), self.tables.fitness)

    def elsewhere(self) -> Self | None:
        return self._elsewhere

    @cached_property
    def _elsewhere(self) -> Self | None:
        unused = [n for n in range(self.base.all_environments) if n not in self.environments]
        if not unused:
            return None
        other = self.in_domain(self.domain.model_copy(update={"environments": unused}))
        try:
            other.problem.check()
        except InputError as error:
            logging.getLogger(__name__).warning(
                "The winner will not be tried outside domain.environments. %s", error
            )
            return None
        return other

    # Exact solutions.

    def solve(self) -> pd.DataFrame:
        gamma = self.usual("gamma", 1.0)
        return solution.frame(self.base, self.tables, self.domain.actions, gamma)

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
    def _misrounded(self) -> rounding.Misrounded | None:
        return rounding.largest_change(self.base)

    def remembers(self, candidate: Floats) -> bool:
        """Whether its reward depends on more than the step."""
        return self.lowered(candidate).rest is not None

    def pay(self, candidate: Floats) -> tuple[Tables, Floats]:
        """The tables that a candidate's agents live in, and what it pays for each kind."""
        world, table, _ = self.lowered(candidate)
        return _tables_of(world), table

    def pay_by_term(self, candidate: Floats) -> tuple[list[str], Floats]:
        """The terms, or the parts of a formula, and what each pays [kind, term]."""
        world = self.lowered(candidate).world
        if not isinstance(self.space, FormulaSpace):
            amounts = _tables_of(world).amounts()
            terms = amounts.shape[1]
            return self.space.terms[:terms], amounts * candidate[:terms]
        parts = trees.parts_of(trees.tidied(self.space.layout.bound(candidate)))
        paid = [lowering.tabulated(part, {}, 1, world.columns)[0] for part in parts]
        return list(map(text_of, parts)), np.column_stack(paid)

    def judge(
        self, candidates: Floats, detail: Arrays, means: Floats, trailed: Sequence[int | None]
    ) -> list[dict[str, Any]]:
        return list(map(Judge(self, means), range(len(candidates)), candidates, trailed))

    def incentives(self, candidate: Floats) -> dict[str, Any] | None:
        """The policy that a candidate makes optimal, beside that of the baseline."""
        if self.user_fitness or self.reward.features or self.remembers(candidate):
            return None
        tables, paid = self.pay(self.space.changed(candidate, {"shaping": False}))
        usual = tables.gains if self.task_machines else self.pay(self.as_baseline(candidate))[1]
        gamma = self.space.describe(candidate[None])[0]["learner"].get("gamma", 1.0)
        if not (both := incentives.compare(tables, self.lifetime, paid, usual, gamma)):
            return None
        best, baseline = both
        return {"best": best.fitness, "baseline": baseline.fitness, "departures": best.departures}

    # One agent's life.

    def policies(
        self, names: Sequence[Any], candidates: Floats, purpose: str, detail: Arrays
    ) -> list[dict[str, Any]]:
        described = self.space.describe(candidates)
        finalists = [
            policy_maps.Finalist(name, self.pay(row)[0], told["learner"].get("epsilon", 0.0))
            for name, row, told in zip(names, candidates, described, strict=False)
        ]
        dealt = self.problem.deal(purpose).environments(range(detail["fitness"].shape[1]))
        with loader.importable(self.neighbours):
            return policy_maps.drawn(
                self.domain, self.base, self.lifetime, finalists, dealt, detail
            )

    def legend(self, with_states: bool = True) -> TabularLegend:
        states = self.base.keys if with_states else ()
        return TabularLegend(list(self.environments), states, self.domain.actions, self.events())

    def history(self, candidate: Floats, purpose: str, lifetime: int) -> pd.DataFrame:
        return self.legend().frame(self.steps_of(candidate, purpose, lifetime))

    def happenings(self) -> Sequence[str]:
        return self.events()

    def history_bytes(self) -> int:
        return self.problem.steps * (STEP_BYTES + 8 * len(self.events()))

    def film(self, candidate: Floats, purpose: str, lifetime: int) -> TabularFilm:
        steps = self.history(candidate, purpose, lifetime)
        environment = self.base.environments[steps.attrs["environment"]]
        tasks = self.task_machines.tasks if self.task_machines else ()
        return TabularFilm(steps, self.domain, environment, tasks, self.neighbours)

    def _sketch(self, environment: Any, state: Hashable) -> Sketch:
        with loader.importable(self.neighbours):
            return sketch_state(self.domain, environment, state)

    def as_gymnasium(self, candidate: Floats, environment: int, render_mode: str | None) -> Any:
        from optreward.interop.table_env import TableEnv  # Gymnasium is slow to import.

        lowered = self.lowered(candidate)
        tables = _tables_of(lowered.world)
        key = list(self.base.environments.values())[environment]
        modes = tables.states // self.base.states

        def sketch(state: int) -> Sketch:
            return self._sketch(key, self.base.keys[state // modes])

        return TableEnv(
            tables,
            environment,
            lowered.table,
            payer_for_any_learner(lowered),
            self.reward.delayed,
            self.lifetime,
            policy_maps.observations(self.base, tables, environment),
            self.domain.actions,
            self.events(),
            sketch if render_mode else None,
            render_mode,
            inputs=lowered.world.columns.values,
        )
