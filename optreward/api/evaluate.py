"""`evaluate`: score given rewards, all on the same lifetimes."""

import hashlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.arrays import Floats
from optreward.estimation.goals import Results, fitness_of
from optreward.kinds.registry import resolve
from optreward.reports.diagnoses import sentence
from optreward.reports.exports import csv_text
from optreward.reports.run import Run
from optreward.rewards.given import NAME
from optreward.searches.exhaustive import Survey
from optreward.spec.reader import Source
from optreward.workflows import costs, diagnose, enough, finalists, leaders
from optreward.workflows.finalists import DETAILED_LIFETIMES, MAX_FINALISTS, Finalists
from optreward.workflows.given import EVALUATE, gather
from optreward.workflows.lifecycle import Options, with_device
from optreward.workflows.scoring import Scoring, scoring


def evaluate(
    spec: Source,
    rewards: Any = None,
    *,
    lifetimes: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    device: str | None = None,
    progress: bool = False,
) -> Run:
    """Score and diagnose rewards, each with every combination of the spec's learner settings.

    Args:
        spec: as for `search`.
        rewards: one of these, or a list of them: values in the order of the terms; a mapping
            by term; a DataFrame or the `Path` of a CSV file with a column for each term; a
            search's `Run`, for its best; an `evolve` run, for what evolved in each world that
            lasted. All but the first may carry learner settings and a `name`, and may leave out
            terms that are 0. A mapping of such rewards names them by its keys. In place
            of values, a reward may have a `formula`, and a mapping may name formulas as text.
            By default, the fitness-based reward.
        lifetimes: for each candidate; by default the spec's `search.lifetimes`. If neither is
            given, more are drawn where they are cheap and needed.
        settings, out, workers, ray, device, progress: as for `search`.
    """
    options = Options(out, workers, ray, progress)
    settings = with_device(settings, device)
    settings |= {} if lifetimes is None else {"search.lifetimes": lifetimes}
    experiment, candidates, labels = gather(resolve(spec, settings), rewards, settings)
    space = experiment.space
    lifetimes = experiment.search.lifetimes
    identity = {"rewards' hash": hashlib.sha256(candidates.tobytes()).hexdigest()[:16]}

    planned = len(candidates) * lifetimes
    cost = partial(costs.of_an_evaluation, experiment, candidates)
    with scoring("evaluate", experiment, planned, lifetimes, cost, options, identity) as run:
        named = {NAME: labels} if any(labels) else {}
        if not (run.folder.path / "rewards.csv").exists():  # It may be the user's own input.
            run.folder.write(
                "rewards.csv", csv_text(pd.DataFrame(named | space.decode(candidates)).fillna(0))
            )
        run.meter.begin("evaluating")
        diagnoses: list[Any] = [None] * len(candidates)
        diagnosed = diagnose.is_affordable(len(candidates), lifetimes)
        if diagnosed or experiment.may_fail:
            run.bulletin.follow(lambda: leaders.of_the_round(run, EVALUATE))
            every = finalists.follow(run, experiment, candidates, EVALUATE, lifetimes)
            run.bulletin.settle(run.bulletin.leaders)
            if diagnosed and "search.lifetimes" in experiment.spec.automatic:
                every = _topped_up(run, every)
            standings = every.standings()
            rows = every.described()
            detail = every.detail
            names, shown = every.best_few(standings)
            diagnoses = diagnose.diagnose(every, standings.fitness.mean) if diagnosed else diagnoses
        else:
            survey = Survey(candidates, lifetimes, experiment.deal(EVALUATE), MAX_FINALISTS)
            run.bulletin.follow(lambda: leaders.of_search(run, survey))
            standings = run.scheduler.drive(experiment.problem, survey, EVALUATE).standings
            rows = finalists.described(space, candidates, standings)
            _, names, results = map(list, zip(*survey.leaders, strict=True))
            detail = None
            shown = _leaders(run, candidates[names], np.array(results))
            for name, leader in zip(names, shown.described(), strict=True):
                rows[name]["measures"] = leader["measures"]
        run.folder.write_table("candidates", finalists.scored(space, candidates, standings, detail))
        finalists.write(run.folder, names, shown)
        for row, label, diagnosis in zip(rows, labels, diagnoses, strict=True):
            if label:
                row[NAME] = label
            row["diagnosis"] = diagnosis
        if diagnosed:
            for number, row in enumerate(rows):
                row["diagnosis"]["sentence"] = sentence(rows, number, run.ceiling().value)
        return run.finish({"candidates": rows})


def _leaders(run: Scoring, candidates: Floats, results: Results) -> Finalists:
    deal = run.deal(run.experiment, EVALUATE)
    measures = {name: results[name] for name in (deal.goal.measures if deal.goal else ())}
    met = run.scheduler.met_measures
    return Finalists(run.experiment, candidates, deal, fitness_of(results), None, measures, met)


def _topped_up(run: Scoring, every: Finalists) -> Finalists:
    """With more lifetimes if they are cheap and needed, but no more than can be diagnosed."""
    count, lifetimes = every.fitness.shape
    leader = next(iter(every.deal.rank(every.fitness).order()), 0)
    wanted = enough.affordable(every.experiment, count, lifetimes)
    if wanted == lifetimes or enough.is_enough(every, leader, np.arange(count)):
        return every
    detailed = DETAILED_LIFETIMES * min(count, MAX_FINALISTS) // count
    allowed = wanted if run.left is None else lifetimes + run.left // count
    return finalists.extended(run, every, min(wanted, detailed, allowed) // lifetimes * lifetimes)
