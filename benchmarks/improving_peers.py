"""Optuna's samplers on a reward to improve: on a log scale, and started from the baseline."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

SPREAD = 10
SAMPLERS = ("TPE", "CMA", "GPSampler")
CONSTRAINED = ("TPE", "GPSampler")


def _sampler(name: str, task: Any, seed: int, limited: bool) -> Any:
    from optuna import samplers

    if name == "CMA":
        start = {term: abs(weight) for term, weight in task.baseline.items()}
        return samplers.CmaEsSampler(x0=start, seed=seed)
    kind = samplers.TPESampler if name == "TPE" else samplers.GPSampler
    constraints = (lambda trial: [trial.user_attrs["excess"]]) if limited else None
    return kind(seed=seed, constraints_func=constraints)


def picks(
    name: str, task: Any, budgets: Sequence[int], seed: int, limited: bool
) -> list[Mapping[str, float]]:
    """The best trial after each number of trainings, of those that kept any limit."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    study = optuna.create_study(direction="maximize", sampler=_sampler(name, task, seed, limited))
    study.enqueue_trial({term: abs(weight) for term, weight in task.baseline.items()})
    tried = []
    for _ in range(max(budgets)):
        trial = study.ask()
        reward = {}
        for term, weight in task.baseline.items():
            size = trial.suggest_float(term, abs(weight) / SPREAD, abs(weight) * SPREAD, log=True)
            reward[term] = size if weight > 0 else -size
        result = task.train(reward, int(rng.integers(2**31)))
        excess = result["energy"] - task.limit if limited else 0.0
        trial.set_user_attr("excess", excess)
        study.tell(trial, result["fitness"])
        tried.append(((-max(excess, 0), result["fitness"]), reward))
    return [max(tried[:budget], key=lambda each: each[0])[1] for budget in budgets]
