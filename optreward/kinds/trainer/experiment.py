"""A trainer's spec, ready for `search` and `evaluate`."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from optreward.core.errors import InputError, quote, suggest
from optreward.core.estimates import Floats, Integers
from optreward.core.problem import Needs
from optreward.core.settings import MAX_VALUE
from optreward.execution.interface import Executor
from optreward.execution.progress import LifetimeMeter, Meter
from optreward.kinds.interface import Experiment
from optreward.kinds.trainer import code
from optreward.kinds.trainer.scheduler import TrainerProblem, TrainerScheduler
from optreward.kinds.trainer.settings import Trainer
from optreward.kinds.trainer.space import TrainerSpace
from optreward.planning.ceiling import Ceiling
from optreward.rewards.space import Space
from optreward.runs.folder import Folder
from optreward.runs.run import read_record
from optreward.runs.trainings import Trainings
from optreward.searches.interface import Scores
from optreward.spec.spec import Spec
from optreward.trainers.program import Program

CHOOSING = 100  # lifetimes, where the spec sets no limit

_BEARING = ("trainer.stop_early",)
"""The keys of [trainer] that decide what a lifetime gives. Its code is checked apart."""
_EFFORT = ("search.lifetimes", "search.confirm", "search.explain")


class TrainerExperiment(Experiment):
    rivals = 0
    space: TrainerSpace

    def __init__(self, spec: Spec, space: TrainerSpace, trainer: Trainer) -> None:
        super().__init__(spec, space)
        self.trainer = trainer
        self.needs = Needs(trainer.cores, trainer.gpus, trainer.timeout)
        self.problem: Any = TrainerProblem(spec.seed, spec.sections["lifetime"].steps)
        self.has_baseline = trainer.baseline is not None
        self._named = {key: self._checked(key, x) for key, x in (trainer.baseline or {}).items()}
        self.baseline = np.array([self._named.get(term, 0.0) for term in space.terms])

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
        if type(value) not in (int, float) or not abs(value) <= MAX_VALUE:
            raise InputError(f"trainer.baseline: {key} = {quote(value)} is not a finite number.")
        return value + 0.0

    @cached_property
    def program(self) -> Program:
        return code.program_of(self.trainer, self.space.columns)

    def identity(self) -> dict[str, Any]:
        """Lifetimes are stored by their values, so a run may go on with more of them."""
        return {
            key: value
            for key, value in self.spec.identity().items()
            if key in _BEARING or not (key.startswith("trainer.") or key in _EFFORT)
        }

    def check(self) -> None:
        assert self.program

    def code(self, run: Path | None) -> dict[str, Any]:
        if run and not self.trainer.same_results:
            code.check_unchanged(self.program, run, read_record(run).get("code", {}))
        return {"code": code.state_of(self.program, run)}

    def for_search(self) -> "TrainerExperiment":
        search = self.search
        if search.total_lifetimes or search.budget or not search.frugal:
            return self
        explaining = len(self.space.terms) * min(search.explain, search.confirm)
        total = CHOOSING + (1 + self.has_baseline) * search.confirm + min(explaining, CHOOSING // 9)
        spec = self.spec.changed(search=search.model_copy(update={"total_lifetimes": total}))
        return TrainerExperiment(spec, self.space, self.trainer)

    def meter(self, steps: int, shown: bool) -> Meter:
        return LifetimeMeter(self.spec.title, steps, shown, self.problem.steps)

    def scheduler(self, executor: Executor, folder: Folder, meter: Meter) -> TrainerScheduler:
        store = Trainings(folder.path)
        own = TrainerScheduler(executor, meter, store, self.trainer, self.space, self.program)
        own.read = dict(folder.record["code"]["files"])
        kept = f" {len(store.by_key):,} are stored already." if store.by_key else ""
        meter.say(
            f"This run needs up to {meter.planned // self.problem.steps:,} lifetimes, and trains "
            f"up to {executor.workers:,} at a time.{kept} Their output goes to "
            f"{folder.path / 'logs'}."
        )
        self._scheduler = own
        return own

    def given_baseline(self) -> Any:
        return dict.fromkeys(self.space.terms, 0.0) | (self.trainer.baseline or {})

    def controls(self, space: Space) -> dict[str, Floats]:
        """There are too few lifetimes to tune its learner, so `beside` gives it the winner's."""
        return {"baseline": np.zeros((1, len(space.columns)))} if self.has_baseline else {}

    def beside(self, winner: Floats, controls: Floats) -> Floats:
        own = {
            key: self.space.encode(key, [value])[0]
            for key, value in self._named.items()
            if key in self.space.choices
        }
        return np.tile(self.space.changed(self.as_baseline(winner), own), (len(controls), 1))

    def ceiling(self) -> Ceiling:
        return Ceiling(None, "a trainer's domain cannot be solved from outside")

    def reviewed(self, found: Scores, purpose: str) -> tuple[Scores, Integers]:
        """Those that failed less often come first, and then those that scored more."""
        scheduler, lived = self._scheduler, defaultdict(list)
        for wanted, record in zip(scheduler.asked.values(), scheduler.records(), strict=True):
            if wanted.purpose == purpose:
                lived[wanted.row.tobytes()].append(record["fitness"])
        results = [np.array(lived[row.tobytes()], float) for row in found.candidates]
        failures = np.array([np.isnan(own).sum() for own in results])
        if self.trainer.failed_fitness is not None:
            return found, failures
        partly = [row for row, own in enumerate(results) if 0 < failures[row] < len(own)]
        lowest, deal = scheduler.failed_fitness(), self.deal(purpose)
        for row in partly:
            own = deal.rank(np.nan_to_num(results[row], nan=lowest)[None])
            found.standings.put(np.array([row]), own)
        means = found.standings.merit.mean
        partly.sort(key=lambda row: (failures[row] / len(results[row]), -means[row]))
        ranking = np.append(found.ranking[failures[found.ranking] == 0], partly).astype(np.int64)
        return found._replace(ranking=ranking), failures
