"""`search`: choose on one set of lifetimes, then confirm on another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from optreward.api import finalists
from optreward.api.spec import Source, resolve
from optreward.api.study import Options, Study
from optreward.core.errors import RunError
from optreward.rewards import baselines
from optreward.runs import Run
from optreward.searches.exhaustive import Sweep

CHOOSE, CONFIRM = "choose", "confirm"
DIVERGED = "its values overflowed. Use smaller rewards or q_init, or a gamma below 1."


def search(
    spec: Source,
    *,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Run:
    """Find the best reward, and score it and the baselines on fresh lifetimes.

    Args:
        spec: a preset's name, a TOML file, or a mapping shaped like one.
        settings: changes to the spec, such as `{"learner.alpha": [0.1, 0.3]}`.
        out: the run's folder, which resumes if it holds the same run. By default a new one
            under `runs/`.
        workers: threads; by default one for each core that the process may use.
        progress: show progress on stderr.
    """
    options = Options(out, workers, progress)
    study = Study(resolve(spec, settings))
    space, method = study.spec.space, study.spec.search
    deal = study.problem.deal(CHOOSE)
    shifts = baselines.shifted(study.fitness_based, study.tables.features)
    rivals = Sweep(space.with_settings(shifts), method.lifetimes, deal)
    names = ["best", "shifted", "baseline"] if len(shifts) > 1 else ["best", "baseline"]
    chooser = method.start(space, deal)
    planned = chooser.planned + rivals.planned + len(names) * method.confirm

    with study.running("search", planned, options) as (folder, driver):
        driver.meter.begin("choosing")
        driver.drive(chooser, CHOOSE)
        driver.drive(rivals, CHOOSE)
        tried, plain = chooser.scores(), rivals.scores()
        table = finalists.scored(space, tried.candidates, tried.estimates)
        folder.write_table("candidates", table)
        if not len(tried.ranking):
            raise RunError(f"The learner diverged under every candidate: {DIVERGED}")

        unshifted = plain.ranking[plain.ranking < space.combinations]
        picks = {
            "shifted": plain.candidates[next(iter(plain.ranking), 0)],
            "baseline": plain.candidates[next(iter(unshifted), 0)],
        }
        driver.meter.begin("confirming")
        for failed, winner in enumerate(tried.ranking):
            picks["best"] = tried.candidates[winner]
            chosen = np.array([picks[name] for name in names])
            confirmed = finalists.follow(driver, chosen, CONFIRM, method.confirm)
            if not np.isnan(confirmed.fitness[0]).any():
                break
            planned += len(names) * method.confirm
            affordable = planned * study.spec.lifetime.simulated <= (method.budget or np.inf)
            if not affordable or failed + 1 == len(tried.ranking):
                raise RunError(f"The winner diverged on fresh lifetimes: {DIVERGED}")
        finalists.write(folder, study, names, confirmed)

        fresh = study.problem.deal(CONFIRM)
        rows = finalists.described(space, chosen, fresh.estimate(confirmed.fitness))
        gains = fresh.estimate(confirmed.fitness[:1] - confirmed.fitness[1:]).rows()
        summary = {
            "best": None,
            "shifted": None,
            **dict(zip(names, rows, strict=True)),
            "gain_over": dict(zip(names[1:], gains, strict=True)),
            "searched": len(tried.candidates),
            "diverged": int(np.isnan(tried.estimates.mean).sum()) + failed,
        }
        return study.finish(folder, driver, summary)
