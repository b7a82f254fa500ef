"""Opening and closing a run that scores candidates, and keeping it within its budget."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from optreward.core.errors import InputError, refuse_past
from optreward.execution.progress import Meter
from optreward.execution.scheduler import Scheduler
from optreward.kinds.capabilities import CallsUserCode, HasCeiling
from optreward.kinds.interface import Experiment
from optreward.planning.ceiling import Ceiling
from optreward.runs import Run
from optreward.runs.folder import Folder
from optreward.runs.parts import Parts
from optreward.workflows.running import Options, finish, running

MAX_STEPS = 10**16  # a year on 1,000 cores


def allowance(experiment: Experiment) -> int | None:
    """The lifetimes that the budget pays for."""
    return experiment.search.budget and experiment.search.budget // experiment.problem.steps


@dataclass(frozen=True)
class Scoring:
    experiment: Experiment
    folder: Folder
    scheduler: Scheduler
    meter: Meter

    @property
    def left(self) -> int | None:
        """Of the lifetimes that the budget pays for."""
        most = allowance(self.experiment)
        return None if most is None else most - self.scheduler.lifetimes

    def affords(self, lifetimes: int) -> bool:
        return self.left is None or lifetimes <= self.left

    def finish(self, summary: Mapping[str, Any]) -> Run:
        top = Ceiling(None, "this kind of problem has none")
        if isinstance(self.experiment, HasCeiling):
            top = self.experiment.ceiling()
        self.scheduler.parts.flush()
        ending = {"ceiling": top.value, "ceiling_reason": top.reason, "steps": self.scheduler.steps}
        return finish(self.folder, {**summary, **ending})


@contextmanager
def scoring(
    command: str,
    experiment: Experiment,
    lifetimes: int,
    fewest: int,
    options: Options,
    identity: Mapping[str, str] = {},
) -> Iterator[Scoring]:
    """For a run of about so many `lifetimes`, whose rankings each rest on at least `fewest`."""
    search, deal = experiment.search, experiment.deal(command)
    steps, mend = (
        lifetimes * experiment.problem.steps,
        "Score fewer candidates, or fewer or shorter lifetimes",
    )
    refuse_past(MAX_STEPS, steps, "The steps of this run", f"{mend}.")
    experiment.check()
    if search.rank_by == "worst-environment" and fewest < deal.round:
        raise InputError(
            f"{fewest:,} lifetimes cannot find the worst of {len(deal.weights):,} environments: it "
            f"takes {deal.round:,} to meet them all. Raise search.lifetimes and search.confirm to "
            "several times that."
        )
    if search.budget is not None:
        refuse_past(
            search.budget, steps, "The steps of this run", f"{mend}, or raise search.budget."
        )
    function = experiment.user_function() if isinstance(experiment, CallsUserCode) else None
    environments = zip(experiment.environments.items(), deal.weights.tolist(), strict=True)
    facts = {
        "files": function.files() if function else {},
        "terms": experiment.space.terms,
        "environments": [{"number": n, "name": name, "weight": w} for (n, name), w in environments],
    }
    with running(command, experiment, facts, steps, options, identity) as (folder, executor, meter):
        parts = Parts(folder.path / experiment.parts)
        scheduler = Scheduler(executor, parts, meter, function.name if function else "")
        try:
            yield Scoring(experiment, folder, scheduler, meter)
        finally:
            parts.flush()
