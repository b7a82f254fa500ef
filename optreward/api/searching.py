"""`search`: choose on one set of lifetimes, then confirm and explain on another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from optreward.api import finalists
from optreward.api.choosing import DIVERGED, Choice, Chooser
from optreward.api.driver import Driver
from optreward.api.explaining import Explainer, overstatement
from optreward.api.finalists import Finalists
from optreward.api.running import Options
from optreward.api.sources import Source
from optreward.api.spec import resolve
from optreward.api.studies import study_of
from optreward.api.study import Study
from optreward.core.errors import RunError
from optreward.runs import Run

CONFIRM = "confirm"


def search(
    spec: Source,
    *,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Run:
    """Find the best reward, score it and the baselines on fresh lifetimes, and explain it.

    Args:
        spec: a preset's name, a TOML file, or a mapping shaped like one.
        settings: changes to the spec, such as `{"learner.alpha": [0.1, 0.3]}`.
        out: the run's folder, which resumes if it holds the same run. By default a new one
            under `runs/`.
        workers: the most cores to use; by default all that the process, or the cluster, has.
        ray: "local" for a private Ray, or "auto" or "host:port" to join a cluster. By default
            the work runs on threads.
        progress: show progress on stderr.
    """
    options = Options(out, workers, ray, progress)
    study = study_of(resolve(spec, settings)).with_controls()
    explainer = Explainer(study)
    chooser = Chooser(study, explainer.planned)

    with study.running("search", chooser.planned, options, explainer.identity()) as (
        folder,
        driver,
    ):
        driver.meter.planned += explainer.planned * study.problem.steps
        driver.meter.begin("choosing")
        choice = chooser.choose(folder, driver)
        driver.meter.begin("confirming")
        settled, carried = study.settled(choice.candidates[0])
        if settled is not study:  # Its terms are the winner's own, so it has no rivals.
            study, explainer, driver.problem = settled, Explainer(settled), settled.problem
            baselines = {name: carried(row) for name, row in choice.baselines.items()}
            winners = carried(choice.candidates[0])[None]
            choice = choice._replace(candidates=winners, baselines=baselines)
            folder.record["terms"] = study.spec.space.terms
            folder.write_json("run", folder.record)
        winner, confirmed = _confirm(study, driver, choice)
        names = ["best", *choice.baselines]
        finalists.write(folder, study, names, confirmed)

        driver.meter.begin("explaining")
        fresh = study.deal(CONFIRM)
        standings = fresh.rank(confirmed.fitness)
        rows = finalists.described(study.spec.space, confirmed.candidates, standings)
        merit = standings.merit.rows()[0]
        gains = fresh.gain(confirmed.fitness[:1] - confirmed.fitness[1:]).rows()
        summary = {
            "best": None,
            "shifted": None,
            **dict(zip(names, rows, strict=True)),
            "gain_over": dict(zip(names[1:], gains, strict=True)),
            "searched": choice.searched,
            "skipped": choice.skipped,
            "diverged": choice.diverged + winner,
            "audit": choice.audit and choice.audit._asdict(),
            "explanation": {
                "overstatement": overstatement(choice.merits.rows()[winner], merit),
                **explainer.explain(driver, confirmed, choice.candidates[winner + 1 :]),
            },
        }
        return study.finish(folder, driver, summary)


def _confirm(study: Study, driver: Driver, choice: Choice) -> tuple[int, Finalists]:
    """The place of the first candidate that does not diverge on fresh lifetimes, and the scores."""
    lifetimes = study.spec.search.confirm
    for place, candidate in enumerate(choice.candidates):
        chosen = np.array([candidate, *choice.baselines.values()])
        if not study.affords(driver, len(chosen) * lifetimes):
            break
        confirmed = finalists.follow(driver, chosen, CONFIRM, lifetimes)
        if not np.isnan(confirmed.fitness[0]).any():
            return place, confirmed
    raise RunError(f"The winner diverged on fresh lifetimes: {DIVERGED}")
