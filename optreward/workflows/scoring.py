"""Opening and closing a run that scores candidates, and keeping it within its budget."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from optreward.core.arrays import Arrays
from optreward.core.errors import InputError, refuse_past
from optreward.estimation.deals import Deal
from optreward.estimation.goals import Results
from optreward.execution.progress import Meter
from optreward.execution.scheduling import Scheduling
from optreward.kinds.capabilities import HasCeiling
from optreward.kinds.interface import Experiment
from optreward.planning.ceiling import Ceiling
from optreward.problems.interface import Problem, Unit
from optreward.reports.run import Run
from optreward.runs.folder import Folder
from optreward.workflows.bulletin import Bulletin
from optreward.workflows.dry_run import Costing
from optreward.workflows.lifecycle import Options, finish, running

MAX_STEPS = 10**16  # a year on 1,000 cores


def allowance(experiment: Experiment) -> int | None:
    """The most lifetimes that the budget and the total allow."""
    search = experiment.search
    limits = search.total_lifetimes, search.budget and search.budget // experiment.problem.steps
    return min((limit for limit in limits if limit is not None), default=None)


@dataclass(frozen=True)
class Scoring:
    experiment: Experiment
    folder: Folder
    scheduler: Scheduling
    meter: Meter
    bulletin: Bulletin

    @property
    def left(self) -> int | None:
        """Of the lifetimes that are allowed."""
        most = allowance(self.experiment)
        return None if most is None else most - self.scheduler.lifetimes - self.scheduler.forgone

    def affords(self, lifetimes: int) -> bool:
        return self.left is None or lifetimes <= self.left

    def score(self, problem: Problem, units: Sequence[Unit]) -> list[Arrays]:
        results = list(self.scheduler.score(problem, units))
        for arrays in results:
            self.scheduler.meet(arrays["fitness"])
        return results

    def results(self, experiment: Experiment, unit: Unit) -> Results:
        """Its fitness, with the measures of any goal."""
        goal = experiment.stated.goal
        (arrays,) = self.score(experiment.problem, [replace(unit, measured=goal is not None)])
        fitness = arrays["fitness"]
        return goal.results(fitness, self.scheduler.measures_of(arrays)) if goal else fitness

    def deal(self, experiment: Experiment, purpose: str) -> Deal:
        """The experiment's, which knows the range of all the fitness that the run has met."""
        return replace(experiment.deal(purpose), met=self.scheduler.met)

    def ceiling(self) -> Ceiling:
        if isinstance(self.experiment, HasCeiling):
            return self.experiment.ceiling()
        return Ceiling(None, "this kind of problem has none")

    def finish(self, summary: Mapping[str, Any]) -> Run:
        top = self.ceiling()
        ending = {"ceiling": top.value, "ceiling_reason": top.reason}
        run = finish(self.folder, {**summary, **ending, **self.scheduler.finish(self.folder)})
        run.given = self.experiment.spec.functions()
        return run


@contextmanager
def scoring(
    command: str,
    experiment: Experiment,
    lifetimes: int,
    fewest: int,
    cost: Costing,
    options: Options,
    identity: Mapping[str, str] = {},
    optional: int = 0,
) -> Iterator[Scoring]:
    """For a run of about so many `lifetimes`, whose rankings each rest on at least `fewest`.

    It may take some `optional` ones besides, as far as its limits allow.
    """
    search = experiment.search
    deal = experiment.deal(command)
    steps = lifetimes * experiment.problem.steps
    mend = "Score fewer candidates, or fewer or shorter lifetimes"
    refuse_past(MAX_STEPS, steps, "The steps of this run", f"{mend}.")
    if (measures := experiment.measures()) is not None:
        experiment.stated.refuse_unknown_measures(measures, "there is")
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
    if search.total_lifetimes is not None:
        mend = "Raise search.total_lifetimes, or score fewer candidates or lifetimes."
        refuse_past(search.total_lifetimes, lifetimes, "The lifetimes of this run", mend)
    environments = zip(experiment.environments.items(), deal.weights.tolist(), strict=True)
    facts = {
        "terms": experiment.space.terms,
        "environments": [{"number": n, "name": name, "weight": w} for (n, name), w in environments],
    }
    if deal.fitness_bounds:  # For the intervals that reports work out.
        facts["stakes"] = [
            [end if math.isfinite(end) else None for end in ends.tolist()]
            for ends in deal.fitness_bounds
        ]
    most = allowance(experiment) or lifetimes + optional
    steps = min(lifetimes + optional, most) * experiment.problem.steps
    with running(command, experiment, facts, steps, cost, options, identity) as going:
        folder, executor, meter, bulletin = going
        scheduler = experiment.scheduler(executor, folder, meter)
        scheduler.stated = experiment.stated
        bulletin.facts = scheduler.failures
        try:
            yield Scoring(experiment, folder, scheduler, meter, bulletin)
        finally:
            scheduler.flush()
