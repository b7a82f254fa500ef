"""Refusing to live a run's lifetime again where it would not go as it did."""

from typing import Any

import numpy as np

from optreward.core.errors import InputError
from optreward.execution.spot_check import is_same_fitness
from optreward.kinds.learner_experiment import LearnerExperiment
from optreward.problems.interface import Unit, run_whole
from optreward.runs import StoredRun, upgrades
from optreward.workflows.staleness import changes_since

_GO_ON = "To go on with today's, give its spec.toml and the reward in place of the run."
_SIMULATOR = "simulator's hash"


def check_same_domain(run: StoredRun, experiment: LearnerExperiment) -> None:
    now = experiment.identity()
    then = run.record["identity"]
    keys = {
        "domain tables' hash": "domain has",
        "domain.tasks": "tasks have",
        "formulas' inputs": "names that formulas read have",
    }
    if then[upgrades.KEY] == upgrades.RESULTS:  # It also hashes some of our own code.
        keys[_SIMULATOR] = "domain has"
    if "variables' hash" in now:
        keys["variables' hash"] = "domain's variables have"
    for key, what in keys.items():
        if now.get(key) != then.get(key):
            raise InputError(f"The {what} changed since {run.folder} was made. {_GO_ON}")
    if changes := changes_since(run.folder, experiment):
        raise InputError(f"Since {run.folder} was made, {changes}. {_GO_ON}")


def may_have_another_simulator(run: StoredRun, experiment: LearnerExperiment) -> bool:
    return bool(experiment.identity().get(_SIMULATOR) != run.record["identity"].get(_SIMULATOR))


def check_same_lifetime(
    run: StoredRun, name: Any, experiment: LearnerExperiment, unit: Unit
) -> None:
    """Under another version of results, compare a lifetime with all that its run stored of it.

    `name` is that of the unit's one candidate. Of a lifetime that the run never lived, its first
    stands in.
    """
    identity = run.record["identity"]
    if identity[upgrades.KEY] == upgrades.RESULTS:
        return
    if not upgrades.has_same_lifetimes(identity):
        raise InputError(f"The {upgrades.KEY} has changed since {run.folder} was made. {_GO_ON}")
    stored = run.lifetimes[run.lifetimes["candidate"] == name].set_index("lifetime")["fitness"]
    if stored.empty:
        return
    number = unit.lifetimes[0] if unit.lifetimes[0] in stored.index else 0
    detailed = Unit(unit.candidates, unit.purpose, range(number, number + 1), detailed=True)
    results = run_whole(experiment.problem, detailed)

    agreements = []
    fitness = run.record["spec"]["fitness"]
    if not (fitness.get("counts") or fitness.get("history")):  # Such a function is not run again.
        agreements.append(is_same_fitness(results["fitness"][0, 0], stored[number]))
    events = run.events
    events = events[(events["candidate"] == name) & (events["lifetime"] == number)]
    if len(events):
        counted = list(experiment.events())
        counts = results["counts"][0, 0, :, : len(counted)]
        then = events[counted].to_numpy()
        agreements.append(counts.shape == then.shape and np.allclose(counts, then, 1e-12, 0))
    if not (agreements and all(agreements)):
        raise InputError(
            f"The lifetimes of {run.folder} now go another way than under the release that made "
            f"it, or its code has changed. {_GO_ON}"
        )
