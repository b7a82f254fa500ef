"""`search`: choose on one set of lifetimes, then confirm and explain on another."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from optreward.kinds.interface import Experiment
from optreward.kinds.registry import resolve
from optreward.kinds.search_defaults import for_search
from optreward.reports.run import Run
from optreward.spec.reader import Source
from optreward.workflows import costs, explain, keep, watch
from optreward.workflows.budget import planned
from optreward.workflows.choose import choose
from optreward.workflows.confirm import confirm
from optreward.workflows.evidence import set_evidence
from optreward.workflows.finishing import heeding_finish
from optreward.workflows.lifecycle import Options, with_device
from optreward.workflows.scoring import scoring
from optreward.workflows.starts import set_starts


def search(
    spec: Source,
    *,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    ray: str | None = None,
    device: str | None = None,
    progress: bool = False,
) -> Run:
    """Find the best reward, score it and the baselines on fresh lifetimes, and explain it.

    Args:
        spec: a preset's name, a TOML file, a mapping shaped like one, `gymnasium:ID`, or the class
            of a domain or a simulator.
        settings: changes to the spec, such as `{"learner.alpha": [0.1, 0.3]}`.
        out: the run's folder, which resumes if it holds the same run. By default a new one
            under `runs/`.
        workers: the most cores to use; by default all that the process, or the cluster, has.
        ray: "local" for a private Ray, or "auto" or "host:port" to join a cluster. By default
            the work runs on threads.
        device: "cuda" for an NVIDIA GPU. By default the spec's, which is "cpu".
        progress: show progress on stderr.
    """
    options = Options(out, workers, ray, progress)
    experiment = for_search(resolve(spec, with_device(settings, device)))
    return searched(experiment, options)


def searched(experiment: Experiment, options: Options) -> Run:
    identity = set_starts(experiment, options.out) | set_evidence(experiment, options.out)
    keeping = keep.planned(experiment)
    budget = planned(experiment, lambda room: keeping + explain.planned(experiment, room))
    fewest = min(experiment.search.lifetimes, experiment.search.confirm)
    cost = partial(costs.of_a_search, experiment, budget)
    with (
        scoring(
            "search", experiment, budget.needed, fewest, cost, options, identity, budget.optional
        ) as run,
        heeding_finish(run, options),
    ):
        choice = choose(run, budget)
        confirmed = confirm(run, budget, choice, lambda scored: explain.needed(scored, budget))
        kept = keep.keep_policy(run, confirmed.finalists)
        explanation = explain.explain(run, confirmed)
        watch.film_the_winner(run.folder, confirmed.finalists, options.ray is not None)
        return run.finish({**confirmed.summary, **kept, "explanation": explanation})
