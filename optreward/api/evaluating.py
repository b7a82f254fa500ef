"""`evaluate`: score given rewards, all on the same lifetimes."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optreward.api import finalists
from optreward.api.candidates import gather
from optreward.api.finalists import MAX_FINALISTS, Finalists
from optreward.api.running import Options
from optreward.api.sources import Source, dotted
from optreward.api.spec import resolve
from optreward.api.studies import study_of
from optreward.runs import Run
from optreward.searches.exhaustive import Survey

PURPOSE = "evaluate"  # Not a search's, so that scoring its winner again is independent evidence.


def evaluate(
    spec: Source,
    rewards: Any = None,
    *,
    lifetimes: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Run:
    """Score rewards, each with every combination of the spec's learner settings.

    Args:
        spec: a preset's name, a TOML file, or a mapping shaped like one.
        rewards: one of these, or a list of them: values in the order of the terms; a mapping
            by term; a DataFrame or the `Path` of a CSV file with a column for each term; a
            search's `Run`, for its best; an `evolve` run, for what evolved in each world that
            lasted. All but the first may carry learner settings.
            By default, the fitness-based reward.
        lifetimes: for each candidate; by default the spec's `search.lifetimes`.
        settings, out, workers, ray, progress: as for `search`.
    """
    options = Options(out, workers, ray, progress)
    settings = dotted(settings) | ({} if lifetimes is None else {"search.lifetimes": lifetimes})
    study = study_of(resolve(spec, settings))
    space, lifetimes = study.spec.space, study.spec.search.lifetimes
    candidates = gather(study.spec, study.fitness_based if rewards is None else rewards, settings)
    identity = {"rewards' hash": hashlib.sha256(candidates.tobytes()).hexdigest()[:16]}

    planned = len(candidates) * lifetimes
    with study.running("evaluate", planned, options, identity) as (folder, driver):
        folder.write("rewards.csv", pd.DataFrame(space.decode(candidates)).to_csv(index=False))
        driver.meter.begin("evaluating")
        deal = study.deal(PURPOSE)
        if len(candidates) <= MAX_FINALISTS:
            names = list(range(len(candidates)))
            shown = finalists.follow(driver, candidates, PURPOSE, lifetimes)
            standings = deal.rank(shown.fitness)
        else:
            survey = Survey(candidates, lifetimes, deal, MAX_FINALISTS)
            standings = driver.drive(survey, PURPOSE).standings
            _, names, fitness = map(list, zip(*survey.leaders, strict=True))
            shown = Finalists(candidates[names], PURPOSE, np.array(fitness), None)
        scored = space, candidates, standings
        folder.write_table("candidates", finalists.scored(*scored))
        finalists.write(folder, study, names, shown)
        summary = {"candidates": finalists.described(*scored)}
        return study.finish(folder, driver, summary)
