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
from optreward.api.spec import Source, resolve
from optreward.api.study import Options, Study
from optreward.core.estimates import Deal, Floats
from optreward.runs import Run
from optreward.searches.exhaustive import Sweep
from optreward.searches.interface import Batch

PURPOSE = "evaluate"  # Not a search's, so that scoring its winner again is independent evidence.


def evaluate(
    spec: Source,
    rewards: Any = None,
    *,
    lifetimes: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Run:
    """Score rewards, each with every combination of the spec's learner settings.

    Args:
        spec: a preset's name, a TOML file, or a mapping shaped like one.
        rewards: one of these, or a list of them: values in the order of the terms; a mapping
            by term; a DataFrame or the `Path` of a CSV file with a column for each term; a
            search's `Run`, for its best. All but the first may carry learner settings.
            By default, the fitness-based reward.
        lifetimes: for each candidate; by default the spec's `search.lifetimes`.
        settings, out, workers, progress: as for `search`.
    """
    options = Options(out, workers, progress)
    settings = dict(settings or {}) | ({} if lifetimes is None else {"search.lifetimes": lifetimes})
    study = Study(resolve(spec, settings))
    space, lifetimes = study.spec.space, study.spec.search.lifetimes
    candidates = gather(study.spec, study.fitness_based if rewards is None else rewards, settings)
    identity = {"rewards' hash": hashlib.sha256(candidates.tobytes()).hexdigest()[:16]}

    planned = len(candidates) * lifetimes
    with study.running("evaluate", planned, options, identity) as (folder, driver):
        folder.write("rewards.csv", pd.DataFrame(space.decode(candidates)).to_csv(index=False))
        driver.meter.begin("evaluating")
        deal = study.problem.deal(PURPOSE)
        if len(candidates) <= MAX_FINALISTS:
            names = list(range(len(candidates)))
            shown = finalists.follow(driver, candidates, PURPOSE, lifetimes)
            estimates = deal.estimate(shown.fitness)
        else:
            sweep = _Leaderboard(candidates, lifetimes, deal)
            driver.drive(sweep, PURPOSE)
            names, estimates = sweep.leaders.tolist(), sweep.scores().estimates
            shown = Finalists(candidates[names], PURPOSE, sweep.fitness, None)
        folder.write_table("candidates", finalists.scored(space, candidates, estimates))
        finalists.write(folder, study, names, shown)
        summary = {"candidates": finalists.described(space, candidates, estimates)}
        return study.finish(folder, driver, summary)


class _Leaderboard(Sweep):
    """A sweep that keeps the lifetimes of its best few candidates."""

    def __init__(self, candidates: Floats, lifetimes: int, deal: Deal) -> None:
        super().__init__(candidates, lifetimes, deal)
        self.seen = 0
        self.leaders = np.zeros(0, np.int64)
        self.means, self.fitness = np.zeros(0), np.zeros((0, lifetimes))

    def tell(self, batch: Batch, fitness: Floats) -> None:
        super().tell(batch, fitness)
        numbers = np.append(self.leaders, self.seen + np.arange(len(fitness)))
        means = np.append(self.means, self.told[-1].mean)
        best = np.argsort(-means, kind="stable")[:MAX_FINALISTS]
        self.leaders, self.means = numbers[best], means[best]
        self.fitness = np.concatenate([self.fitness, fitness])[best]
        self.seen += len(fitness)
