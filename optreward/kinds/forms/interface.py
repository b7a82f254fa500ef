"""What a form of rewards provides, and what it asks of an experiment of any kind."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from optreward.core.arrays import Arrays, Floats
from optreward.formulas.trees import Tree
from optreward.formulas.vocabulary import Vocabulary
from optreward.kinds.capabilities import Earnings
from optreward.kinds.interface import ControlSearch, Experiment
from optreward.machines.conditions import Labels
from optreward.machines.machine import Machine
from optreward.rewards import baselines
from optreward.rewards.reward import RewardRows
from optreward.rewards.settings import SHIFT
from optreward.rewards.space import Space
from optreward.spec.spec import Spec


class TaskMachines(NamedTuple):
    tasks: Sequence[Machine]
    """They give fitness, and end episodes."""
    given: Sequence[Machine]
    """The agent learns from these, one for each task."""


class TypicalStep(NamedTuple):
    """What is typical of a step, where it is not 0."""

    pay: float
    """That of the baseline."""
    amounts: Floats  # [term of the domain]


class Form:
    """Its methods are the `RewardExperiment`'s of the same names, and take that experiment."""

    has_formulas: ClassVar[bool] = False
    """Whether the user sees each candidate as a formula."""

    def rows(self, experiment: "RewardExperiment") -> RewardRows:
        raise NotImplementedError

    def baseline(self, experiment: "RewardExperiment") -> Floats:
        raise NotImplementedError

    def as_formula(self, experiment: "RewardExperiment", values: Floats) -> Tree:
        """The reward that has these values for the terms."""
        raise NotImplementedError

    def task_machines(self, experiment: "RewardExperiment") -> TaskMachines | None:
        return None

    def machines_of(self, experiment: "RewardExperiment", candidate: Floats) -> Sequence[Machine]:
        """The machines that a candidate's agents have, with what it pays on their edges."""
        return ()

    def identity(self, experiment: "RewardExperiment") -> dict[str, Any]:
        return {}

    def for_search(self, experiment: "RewardExperiment") -> "RewardExperiment":
        raise NotImplementedError

    def units(self, experiment: "RewardExperiment") -> Floats | None:
        return None

    def shifts(self, experiment: "RewardExperiment") -> Floats:
        return baselines.shifts_for(experiment.sizes().pay, experiment.relative_shifts)

    def plus_constants(self, experiment: "RewardExperiment", constants: Floats) -> Floats:
        return Experiment.plus_constants(experiment, constants)

    def controls(self, experiment: "RewardExperiment", space: Space) -> dict[str, Floats]:
        return Experiment.controls(experiment, space)

    def control_searches(
        self, experiment: "RewardExperiment", purpose: str
    ) -> dict[str, ControlSearch]:
        return Experiment.control_searches(experiment, purpose)

    def as_starts(self, experiment: "RewardExperiment", picks: Mapping[str, Floats]) -> Floats:
        return Experiment.as_starts(experiment, picks)

    def lined_up(
        self, experiment: "RewardExperiment", best: Floats, picks: Mapping[str, Floats]
    ) -> tuple[Experiment, Floats, Floats]:
        return Experiment.lined_up(experiment, best, picks)

    def given_baseline(self, experiment: "RewardExperiment") -> Any:
        return experiment.baseline

    def as_baseline(self, experiment: "RewardExperiment", candidate: Floats) -> Floats:
        return experiment.space.changed(Experiment.as_baseline(experiment, candidate), {SHIFT: 0})

    def earnings(
        self, experiment: "RewardExperiment", candidate: Floats, row: int, detail: Arrays
    ) -> Earnings:
        """By term. What features of history paid is not known."""
        space = experiment.space
        (described,) = space.describe(candidate[None])
        amounts = detail["amounts"]
        counted = [*space.terms[: amounts.shape[2] - 1], SHIFT]
        values = {**described["reward"], SHIFT: described["learner"].get(SHIFT, 0)}
        paid = amounts * [values[term] for term in counted]
        known = dict(zip(counted, paid[row].T, strict=True))
        by_term = {term: known.get(term) for term in values if term != SHIFT or values[term]}
        if any(values[term] for term in values.keys() - counted):
            return Earnings(by_term, None)
        return Earnings(by_term, paid.sum(axis=2))


class RewardExperiment(Experiment):
    """An experiment whose rewards may have any `form`.

    A kind's subclass answers the first group of methods, about its domain. The rest ask the form.
    """

    relative_shifts: ClassVar[Floats] = baselines.SHIFTS
    """The constants that the control `shifted` tries, for a baseline that pays about 1."""

    def __init__(self, spec: Spec, space: Space, form: Form) -> None:
        super().__init__(spec, space)
        self.form = form

    def with_rewards(self, spec: Spec, space: Space, form: Form | None = None) -> Self:
        """The same domain, which is not worked out again, with other candidates."""
        raise NotImplementedError

    def inputs(self) -> Vocabulary:
        """What a formula may read here, apart from its constants."""
        raise NotImplementedError

    def samples(self) -> Floats:
        """The domain's inputs [input, step], in some steps that can happen."""
        raise NotImplementedError

    def domain_terms(self) -> Sequence[str]:
        """Those that a sum weighs."""
        raise NotImplementedError

    def usual_weights(self) -> Floats:
        """Their weights in the reward that is to be beaten."""
        raise NotImplementedError

    def sizes(self) -> TypicalStep:
        raise NotImplementedError

    def paying_constants(self, weights: Floats, constants: Floats) -> Floats | None:
        """Weights [constant, term] that pay each constant more on every step, if there are any."""
        return None

    def label_sets(self) -> Collection[Labels]:
        """Those that a step can make true, if the domain has tasks."""
        raise NotImplementedError

    def limited(self, times: int = 1) -> Spec:
        """Its spec, with so many times the usual limit on lifetimes if it needs one."""
        return self.spec

    def with_shift(self) -> Self:
        """The same, in which a candidate has a constant to add to every step's reward."""
        learner = self.spec.sections["learner"]
        learner = learner.model_copy(update={SHIFT: learner.reward_shift or [0.0]})
        spec = self.spec.changed(learner=learner)
        return self.with_rewards(spec, self.space.with_learner(learner))

    @property
    def has_formulas(self) -> bool:  # type: ignore[override]
        return self.form.has_formulas

    @property
    def baseline(self) -> Floats:  # type: ignore[override]
        return self.form.baseline(self)

    @property
    def task_machines(self) -> TaskMachines | None:
        return self.form.task_machines(self)

    def machines(self, candidates: Mapping[Any, Floats]) -> dict[Any, Sequence[Machine]]:
        if self.task_machines is None:
            return {}
        named = {name: self.form.machines_of(self, row) for name, row in candidates.items()}
        return {"tasks": self.task_machines.tasks, "given": self.task_machines.given, **named}

    def for_search(self) -> "RewardExperiment":
        return self.form.for_search(self)

    def units(self) -> Floats | None:
        return self.form.units(self)

    @property
    def shifts(self) -> Floats:
        return self.form.shifts(self)

    def plus_constants(self, constants: Floats) -> Floats:
        return self.form.plus_constants(self, constants)

    def controls(self, space: Space) -> dict[str, Floats]:
        return self.form.controls(self, space)

    def control_searches(self, purpose: str) -> dict[str, ControlSearch]:
        return self.form.control_searches(self, purpose)

    def as_starts(self, picks: Mapping[str, Floats]) -> Floats:
        return self.form.as_starts(self, picks)

    def lined_up(
        self, best: Floats, picks: Mapping[str, Floats]
    ) -> tuple[Experiment, Floats, Floats]:
        return self.form.lined_up(self, best, picks)

    def given_baseline(self) -> Any:
        return self.form.given_baseline(self)

    def as_baseline(self, candidate: Floats) -> Floats:
        return self.form.as_baseline(self, candidate)

    def usual_candidate(self) -> Floats:
        """The baseline, with the first combination of the learner's settings."""
        return self.as_baseline(self.space.with_settings(self.baseline[None])[0])


def first_settings(rows: Floats, rewards: int) -> Floats:
    """Of so many rewards with every combination of settings, those with the first."""
    return np.array(rows[:: len(rows) // rewards])
