"""Optuna's set-ups and `bayes`. Each gives the point that it picks after so many trainings."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.landscapes import SEEN
from optreward.core.arrays import Floats
from optreward.kinds.registry import resolve


def bayes(task: Any, trainings: int, seed: int) -> Floats:
    """With a trainer's defaults. It is called in this process, which changes no choice."""
    bounds = {f"x{gene}": [0, 1] for gene in range(task.genes)}
    experiment = resolve(
        {"seed": seed, "trainer": {"function": print}, "reward": {"bounds": bounds}}
    )
    deal = experiment.deal("choose")
    search = experiment.search.begin(experiment.space, deal, trainings)
    while batches := list(search.ask()):
        for batch in batches:
            seeds = (deal.keys(batch.lifetimes) >> np.uint64(33)).tolist()
            fitness = [[task.train(point, each) for each in seeds] for point in batch.candidates]
            search.tell(batch, np.array(fitness))
    found = search.scores()
    return np.asarray(found.candidates[found.ranking[0]])


def _optuna(sampler: str, each: int, pruned: bool, task: Any, trainings: int, seed: int) -> Floats:
    """Trials of several lifetimes share their seeds. A trial of one gets a new seed."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    shared = SEEN * rng.integers(2**28, size=SEEN) + rng.permutation(SEEN)
    study = optuna.create_study(
        direction="maximize",
        sampler=getattr(optuna.samplers, sampler)(seed=seed),
        pruner=optuna.pruners.WilcoxonPruner(p_threshold=0.25) if pruned else None,
    )
    while trainings >= each:
        trial = study.ask()
        results = list[float]()
        point = np.array([trial.suggest_float(f"x{gene}", 0, 1) for gene in range(task.genes)])
        for step in rng.permutation(each).tolist():
            results.append(
                task.train(point, int(shared[step] if each > 1 else rng.integers(2**31)))
            )
            trial.report(results[-1], step)
            if pruned and trial.should_prune():
                break
        trainings -= len(results)
        trial.set_user_attr("whole", len(results) == each)
        study.tell(trial, float(np.mean(results)))  # As the pruner's manual advises.
    best: Any = max((t for t in study.trials if t.user_attrs["whole"]), key=lambda t: t.value or 0)
    return np.array([best.params[f"x{gene}"] for gene in range(task.genes)])


SEARCHERS: dict[str, Callable[[Any, int, int], Floats]] = {
    "bayes": bayes,
    "TPE, one seed": partial(_optuna, "TPESampler", 1, False),
    "TPE, three seeds": partial(_optuna, "TPESampler", 3, False),
    "TPE, Wilcoxon": partial(_optuna, "TPESampler", SEEN, True),
    "GPSampler": partial(_optuna, "GPSampler", 1, False),
}
