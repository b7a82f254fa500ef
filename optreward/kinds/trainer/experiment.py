"""A trainer's spec, ready for `search` and `evaluate`."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import MAX_VALUE
from optreward.execution.gpus import usable_gpus
from optreward.execution.interface import Executor
from optreward.execution.progress import LifetimeMeter, Meter
from optreward.kinds.interface import Contest, Experiment
from optreward.kinds.trainer import code
from optreward.kinds.trainer.attempts import TrainerProblem
from optreward.kinds.trainer.inherited import Inheritance
from optreward.kinds.trainer.launcher import Launcher
from optreward.kinds.trainer.scheduler import TrainerScheduler
from optreward.kinds.trainer.settings import Trainer
from optreward.kinds.trainer.space import TrainerSpace
from optreward.planning.ceiling import Ceiling
from optreward.problems.interface import Needs
from optreward.rewards.settings import RewardSettings
from optreward.runs.folder import Folder
from optreward.runs.trainings import Record, Trainings, stored
from optreward.searches.interface import Search
from optreward.spec.spec import Spec
from optreward.trainers.program import Program
from optreward.usercode.dependencies import UserCode
from optreward.usercode.loader import IN_PYTHON, name_of

CHOOSING = 100  # lifetimes, where the spec sets no limit
FIRST_LOOK = 8  # lifetimes at the baseline's learner settings, from which a search starts

_EFFORT = ("search.lifetimes", "search.confirm", "search.explain")


class TrainerExperiment(Experiment):
    rivals = 0
    may_fail = True
    enough_to_choose = CHOOSING
    space: TrainerSpace

    def __init__(self, spec: Spec, space: TrainerSpace, trainer: Trainer) -> None:
        super().__init__(spec, space)
        self.trainer = trainer
        self.needs = Needs(trainer.cores, trainer.gpus, trainer.timeout)
        self.problem: Any = TrainerProblem(spec.seed, spec.sections["lifetime"].steps)
        self.has_baseline = trainer.baseline is not None
        given = trainer.baseline or {}
        self._baseline_values = {key: self._checked(key, value) for key, value in given.items()}
        self.baseline = np.array([self._baseline_values.get(term, 0.0) for term in space.terms])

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
        return float(value) + 0.0  # The sum turns -0.0 into 0.0.

    @cached_property
    def program(self) -> Program:
        return code.program_of(self.trainer, self.space.columns)

    def identity(self) -> dict[str, Any]:
        """Lifetimes are stored by their values, so a run may go on with more of them.

        Of [trainer], only the code, which is checked apart, and early stopping change a result.
        """
        return {
            key: value
            for key, value in self.spec.identity().items()
            if key == "trainer.stop_early" or not (key.startswith("trainer.") or key in _EFFORT)
        }

    def about(self) -> dict[str, Any]:
        if self.trainer.command:
            name = " ".join(self.trainer.command)
        else:
            name = Path(name_of(self.trainer.function)).name.removesuffix(IN_PYTHON)
        return {
            "domain": f"Each lifetime is one call of your own trainer, {name}.",
            "fitness": "Fitness is the number that your trainer gives.",
        }

    def user_code(self) -> UserCode:
        return self._user_code

    @cached_property
    def _user_code(self) -> UserCode:
        return code.user_code_of(self.program, self.trainer)

    def stored_in(self, run: Path) -> str:
        """A trainer that has only failed may be mended freely."""
        trained = sum(not record["failure"] for record in stored(run))
        return f"{trained:,} training(s)" if trained else ""

    def for_search(self) -> "TrainerExperiment":
        search = self.search
        if search.total_lifetimes or search.budget or not search.frugal:
            return self
        explaining = len(self.space.terms) * min(search.explain, search.confirm)
        if "search.explain" in self.spec.automatic:
            explaining = min(explaining, CHOOSING // 9)
        finalists = 2 if self.has_baseline else 1
        total = CHOOSING + finalists * search.confirm + explaining
        spec = self.spec.changed(search=search.model_copy(update={"total_lifetimes": total}))
        return TrainerExperiment(spec, self.space, self.trainer)

    def meter(self, steps: int, shown: bool) -> Meter:
        return LifetimeMeter(self.spec.title, steps, shown, self.problem.steps)

    def scheduler(self, executor: Executor, folder: Folder, meter: Meter) -> TrainerScheduler:
        store = Trainings(folder.path)
        launcher = Launcher(executor, meter, store, self.trainer, self.program, self.problem.steps)
        inheritance = Inheritance.of(stored(folder.path), self.space)
        scheduler = TrainerScheduler(launcher, self.problem, self.space, inheritance)
        if not self.trainer.gpus and usable_gpus():
            meter.say("The trainer sees no GPU, since trainer.gpus is 0. Set that to give it one.")
        if store.by_key:
            meter.say(_news_of_reuse(list(store.by_key.values())))
        meter.say(
            f"This run needs up to {meter.planned // self.problem.steps:,} lifetimes, and trains "
            f"up to {executor.workers:,} at a time. Their output goes to "
            f"{folder.path / 'logs'}."
        )
        return scheduler

    def given_baseline(self) -> Any:
        return dict.fromkeys(self.space.terms, 0.0) | (self.trainer.baseline or {})

    def contests(self, purpose: str) -> dict[str, Contest]:
        """The baseline gets its own search of the learner settings that it does not name."""
        if not self.has_baseline:
            return {}
        values = dict(zip(self.space.terms, self.baseline.tolist(), strict=True))
        bounds = {term: [value, value] for term, value in values.items()}
        fixed = RewardSettings.parse("reward", {"values": values, "bounds": bounds})
        choices = self.space.choices
        named = {key: [value] for key, value in self._baseline_values.items() if key in choices}
        space = self.space.with_reward(fixed).listing(choices | named)
        space.starts = space.starts[:0]
        free_settings = sum(len(listed) > 1 for listed in space.choices.values())
        if not free_settings:
            return {"baseline": Contest(self.problem, None, space.grid()[0])}

        def begin(allowance: int | None, _: Mapping[str, Floats]) -> Search:
            return self.search.begin(space, self.deal(purpose), allowance)

        # Each of the two searches gets a share for each number that it tunes.
        shares = max(2, 12 * free_settings / (2 * free_settings + len(self.space.terms)))
        first_look = FIRST_LOOK if self.search.method == "bayes" else None
        return {"baseline": Contest(self.problem, begin, shares=shares, first_look=first_look)}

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
