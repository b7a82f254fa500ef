"""A trainer's spec, ready for `search` and `evaluate`."""

import copy
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, suggest
from optreward.estimation.goals import Goal
from optreward.execution.gpus import usable_gpus
from optreward.execution.interface import Executor
from optreward.execution.progress import LifetimeMeter, Meter
from optreward.formulas.printer import text_of
from optreward.formulas.vocabulary import OF_AGENT, Vocabulary
from optreward.interop.given_reward import vocabulary_of
from optreward.kinds.forms.formulas import FormulaForm, formula_space
from optreward.kinds.forms.interface import Form, RewardExperiment
from optreward.kinds.interface import ControlSearch
from optreward.kinds.trainer import code, controls, names
from optreward.kinds.trainer.by_hand import ByHandScheduler, Desk
from optreward.kinds.trainer.forms import TrainerFormulas, TrainerSums
from optreward.kinds.trainer.inherited import Inheritance
from optreward.kinds.trainer.launcher import Launcher
from optreward.kinds.trainer.ranges import checked_weight
from optreward.kinds.trainer.roster import ProblemOfSpace, Roster
from optreward.kinds.trainer.scheduler import TrainerScheduler
from optreward.kinds.trainer.settings import Trainer
from optreward.kinds.trainer.space import TrainerFormulaSpace, TrainerSpace
from optreward.kinds.words import Words, explained
from optreward.numerics import streams
from optreward.planning.ceiling import Ceiling
from optreward.problems.interface import Needs
from optreward.rewards.formula_space import FORMULA, FormulaSpace
from optreward.rewards.space import Evidence, Space
from optreward.runs import jobs
from optreward.runs.folder import Folder
from optreward.runs.trainings import Record, Trainings, seen, stored
from optreward.searches.refine import Refine
from optreward.searches.trials import TrialMethod
from optreward.spec.spec import Spec
from optreward.trainers.program import TrainerProgram
from optreward.usercode.dependencies import UserCode
from optreward.usercode.loader import IN_PYTHON, name_of

CHOOSING = 100  # lifetimes, where the spec sets no limit
EXPLAINING = CHOOSING // 9  # the most, unless the spec asks for an explanation
PARTS = 8  # of a formula, for which an explanation plans
SAMPLES = 256  # made-up steps, on which `program` compares formulas

HANDED_OUT = 4  # trainings at a time, by a method that has no batch
CONFIRMING = 1 / 5, 5
"""The share of a small total that confirms the finalists, and the fewest lifetimes for each."""
FRONT = 4  # candidates of a front, for which the usual total has room

_CHANGE_RESULTS = ("trainer.stop_early", "trainer.external")
_MAY_CHANGE = (
    *("search.lifetimes", "search.confirm", "search.explain"),
    *("fitness.subject_to", "fitness.trade_off", "reward.spread"),
)


class TrainerExperiment(RewardExperiment):
    rivals = 0
    may_fail = True

    def __init__(
        self, spec: Spec, space: TrainerSpace, trainer: Trainer, baseline: Mapping[str, Any]
    ) -> None:
        """It starts with weighted sums. `baseline` has values for the columns of their space."""
        super().__init__(spec, space, TrainerSums())
        self.trainer = trainer
        self.needs = Needs(trainer.cores, trainer.gpus, trainer.timeout, True, trainer.slurm)
        self.has_baseline = trainer.baseline is not None
        self.enough_to_choose = 2 * CHOOSING if self.search.needs_formulas else CHOOSING
        self._sums = space
        self._weighted = space.terms
        """The terms or constants that a command may be told."""
        self._seed = spec.seed
        self._handing_out: int | None = None
        self._baseline_values = {key: self._checked(key, value) for key, value in baseline.items()}

    def with_rewards(self, spec: Spec, space: Space, form: Form | None = None) -> Self:
        other = copy.copy(self)
        other.spec = spec
        other.search = spec.sections["search"]
        other.space = space
        if isinstance(space, FormulaSpace) and not isinstance(space, TrainerFormulaSpace):
            other.space = TrainerFormulaSpace(self._sums, space.formulas, space.reward)
        if isinstance(form, FormulaForm):
            names.require_formula_placeholder(self.trainer)
            other.form = TrainerFormulas(form.short)
        return other

    def with_constants(self, space: TrainerFormulaSpace) -> Self:
        """The same with `reward.formula`, whose constants the baseline may name."""
        other = self.with_rewards(self.spec, space)
        other._weighted = space.terms
        given = self.trainer.baseline or {}
        if not space.terms or any(name in self._sums.terms for name in given):
            return other
        other._baseline_values = {key: other._checked(key, value) for key, value in given.items()}
        baseline = other.form.as_formula(other, other.baseline)
        return other.with_rewards(self.spec, space.with_formulas(baseline=baseline))

    def with_shift(self) -> Self:
        """A trainer's learner has no such setting. A formula can add a constant."""
        return self

    @property
    def problem(self) -> Any:  # type: ignore[override]
        return ProblemOfSpace(self._seed, self.spec.sections["lifetime"].steps, self.space)

    @property
    def baseline(self) -> Floats:  # type: ignore[override]
        return np.array([self._baseline_values.get(term, 0.0) for term in self.space.terms])

    @property
    def baseline_settings(self) -> dict[str, Any]:
        """The learner's settings that the baseline names."""
        values = self._baseline_values
        return {key: values[key] for key in self.space.choices if key in values}

    @property
    def shifts(self) -> Floats:
        return np.zeros(1)

    def domain_terms(self) -> Sequence[str]:
        return list(dict.fromkeys([*self._sums.terms, *self.trainer.terms]))

    def inputs(self) -> Vocabulary:
        names.refuse_same_spellings(self.domain_terms())
        return vocabulary_of(self.domain_terms())

    def samples(self) -> Floats:
        """No step is seen here. A term is taken to pay about 1 at its largest given weight."""
        terms = self.domain_terms()
        weights = np.array([[abs(self._baseline_values.get(term, 0.0))] for term in terms])
        for group, bounds in zip(self._sums.groups, self._sums.bounds, strict=True):
            weights[group] = np.maximum(weights[group], np.abs(bounds).max())
        amounts = np.random.default_rng(0).uniform(-1, 1, (len(terms), SAMPLES))
        return amounts / np.where(weights > 0, weights, 1).reshape(-1, 1)

    def _checked(self, key: str, value: Any) -> Any:
        """One of the baseline's values."""
        if key not in self.space.columns:
            raise InputError(
                f"trainer.baseline: {quote(key)} is no term or learner setting. "
                f"{suggest(key, self.space.columns)} To hold a term at one value in the search, "
                f"add reward.values.{key} = 0."
            )
        if key in self.space.choices:
            return self.space.checked(key, value)
        return checked_weight(key, value)

    def take_evidence(self, evidence: Evidence, digest: str) -> None:
        """A run with the same seed would otherwise confirm on the trainings that chose."""
        self.space.evidence = evidence
        self._seed = int(streams.keys(self.spec.seed, f"evidence {digest}", [0])[0]) >> 1

    def hand_out(self, most: int | None) -> None:
        self._handing_out = most or getattr(self.search, "batch", HANDED_OUT)

    def measures(self) -> None:
        return None

    def check(self) -> None:
        if self.trainer.external and not self._handing_out:
            raise InputError(
                "With trainer.external, optreward has nothing to train with. Get the trainings "
                "from `optreward ask`, and give their results to `optreward tell`."
            )
        if self._handing_out and not self.trainer.external:
            raise InputError(
                "`ask` is for a trainer that you run by hand. Write trainer.external = true in "
                "place of trainer.function or trainer.command, or use `search`."
            )

    @cached_property
    def program(self) -> TrainerProgram:
        program = code.program_of(self.trainer, self._weighted, self._sums.choices)
        program.terms = self.domain_terms()
        return program

    def identity(self) -> dict[str, Any]:
        """Lifetimes are stored by their values, so a run may go on with more of them.

        Of [trainer], only the code, which is checked apart, and early stopping change a result.
        """
        keys = {
            key: value
            for key, value in self.spec.identity().items()
            if key in _CHANGE_RESULTS or not (key.startswith("trainer.") or key in _MAY_CHANGE)
        }
        return keys | self.form.identity(self)

    def about(self) -> dict[str, Any]:
        if self.trainer.command:
            name = " ".join(self.trainer.command)
        elif self.trainer.external:
            name = "which you ran yourself"
        else:
            name = Path(name_of(self.trainer.function)).name.removesuffix(IN_PYTHON)
        about: dict[str, Any] = {
            "domain": f"Each lifetime is one call of your own trainer, {name}.",
            "fitness": "Fitness is the number that your trainer gives.",
        }
        if tag := (self.trainer.tensorboard or {}).get("fitness"):
            about["fitness"] = f"Fitness is the mean of the last few points of {tag}."
        if self.has_formulas:
            about["inputs"] = [name for name in self.inputs().domain if name in OF_AGENT]
        return about

    def words(self) -> Words:
        """Any name that has a meaning and is no term or constant is taken for a measure's."""
        meanings = self.trainer.meanings
        terms = list(dict.fromkeys([*self.domain_terms(), *self.space.terms]))
        measures = [name for name in meanings if name not in terms]
        return explained("[trainer]", meanings, terms=terms, measures=measures)

    def user_code(self) -> UserCode | None:
        return None if self.trainer.external else self._user_code

    @cached_property
    def _user_code(self) -> UserCode:
        return code.user_code_of(self.program, self.trainer)

    def stored_in(self, run: Path) -> str:
        """A trainer that has only failed may be mended freely."""
        trained = sum(not record["failure"] for record in seen(run))
        trained += len(jobs.outstanding(run))
        return f"{trained:,} training(s)" if trained else ""

    def limited(self, times: int = 1) -> Spec:
        """Its own limits suit trainings, whatever the form asks for."""
        search = self.search
        if search.budget or not search.frugal:
            return self.spec
        goal = self.stated.goal or Goal()
        finalists = 1 + len(controls.spaces(self)) + bool(goal.limits)
        if goal.trade_off:
            finalists += FRONT
        if search.total_lifetimes:
            return self._with_a_share_to_confirm(search.total_lifetimes, finalists)
        variations = len(self.space.terms)
        most = EXPLAINING
        if self.has_formulas:
            variations += PARTS
            most += 3 * PARTS
        explaining = variations * min(search.explain, search.confirm)
        if "search.explain" in self.spec.automatic:
            explaining = min(explaining, most)
        total = (self.enough_to_choose or 0) + finalists * search.confirm + explaining
        return self.spec.changed(search=search.model_copy(update={"total_lifetimes": total}))

    def _with_a_share_to_confirm(self, total: int, finalists: int) -> Spec:
        """Many terms, or a goal, need most of a small total for choosing."""
        search = self.search
        is_short = total < CHOOSING + finalists * search.confirm
        is_demanding = isinstance(search, Refine) or self.stated.goal
        if not (is_short and is_demanding and "search.confirm" in self.spec.automatic):
            return self.spec
        share, fewest = CONFIRMING
        confirm = min(max(int(total * share) // finalists, fewest), search.confirm)
        return self.spec.changed(search=search.model_copy(update={"confirm": confirm}))

    def meter(self, steps: int, shown: bool) -> Meter:
        return LifetimeMeter(self.spec.title, steps, shown, self.problem.steps)

    def scheduler(self, executor: Executor, folder: Folder, meter: Meter) -> TrainerScheduler:
        store = Trainings(folder.path)
        space = self.space
        if isinstance(space, TrainerFormulaSpace):
            space = Roster(space)
        if self._handing_out:
            desk = Desk(executor, meter, store, self.trainer, self._handing_out, self.problem.steps)
            return ByHandScheduler(desk, self.problem, space, Inheritance())
        inheritance = Inheritance()
        if space is self.space:
            inheritance = Inheritance.of(stored(folder.path), space)
        launcher = Launcher(executor, meter, store, self.trainer, self.program, self.problem.steps)
        if not folder.attempt.get("finishing"):
            self._announce(executor, store, meter)
        return TrainerScheduler(launcher, self.problem, space, inheritance)

    def _announce(self, executor: Executor, store: Trainings, meter: Meter) -> None:
        if not self.trainer.gpus and self.trainer.slurm is None and usable_gpus():
            meter.say("The trainer sees no GPU, since trainer.gpus is 0. Set that to give it one.")
        if store.by_key:
            meter.say(_news_of_reuse(list(store.by_key.values())))
        at_once = f", and trains up to {executor.workers:,} at a time" if executor.workers else ""
        meter.say(
            f"This run needs up to {meter.planned // self.problem.steps:,} lifetimes{at_once}. "
            f"Their output goes to {store.run / 'logs'}."
        )
        search = self.search
        if isinstance(search, TrialMethod) and executor.workers > max(1, search.lag) * search.batch:
            meter.say(
                "A search keeps them all busy only if search.batch x search.lag is at least "
                f"{executor.workers:,}."
            )

    def given_baseline(self) -> Any:
        """A formula that needs no values is what there is to evaluate, as in any other spec."""
        given = self.trainer.baseline or {}
        if not self.has_formulas or any(name in given for name in self.space.terms):
            return dict.fromkeys(self.space.terms, 0.0) | given
        has_whole_formula = self.spec.sections["reward"].formula and not self.space.terms
        if has_whole_formula or not self.has_baseline:
            return super().given_baseline()
        settings = {key: given[key] for key in self.baseline_settings}
        return {FORMULA: text_of(formula_space(self).formulas.baseline), **settings}

    def control_searches(self, purpose: str) -> dict[str, ControlSearch]:
        return controls.searches(self, self.baseline_settings, purpose)

    def ceiling(self) -> Ceiling:
        return Ceiling(None, "a trainer's domain cannot be solved from outside")


def _news_of_reuse(records: list[Record]) -> str:
    return (
        f"The folder holds {len(records):,} training(s) that ended {_period_of(records)}. They are "
        "reused, and not trained again."
    )


def _period_of(records: list[Record]) -> str:
    """Release 0.2.0 did not store when a training ended."""
    times = [datetime.fromisoformat(record["ended"]) for record in records if "ended" in record]
    if not times:
        return "before the upgrade"
    first = f"{min(times).astimezone():%Y-%m-%d %H:%M}"
    last = f"{max(times).astimezone():%Y-%m-%d %H:%M}"
    if len(times) < len(records):
        return f"by {last}"
    return f"at {first}" if first == last else f"between {first} and {last}"
