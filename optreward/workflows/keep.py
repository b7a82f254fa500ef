"""Keeping what one of the winner's agents has learned."""

import io
from typing import Any

import numpy as np

from optreward.core.hashes import short_hash
from optreward.kinds.capabilities import TrainsPolicies
from optreward.kinds.interface import Experiment
from optreward.problems.interface import Unit
from optreward.runs.run import POLICY
from optreward.workflows.finalists import Finalists
from optreward.workflows.scoring import Scoring


def planned(experiment: Experiment) -> int:
    return int(isinstance(experiment, TrainsPolicies))


def keep_policy(scoring: Scoring, finalists: Finalists) -> dict[str, Any]:
    """Live the winner's median lifetime again. Gives what that adds to the summary."""
    experiment = finalists.experiment
    fitness = finalists.fitness[0]
    if not (isinstance(experiment, TrainsPolicies) and scoring.affords(1)):
        return {}
    lifetime = int(np.argsort(fitness, kind="stable")[len(fitness) // 2])
    winner = finalists.candidates[0]
    # Results of one label have one shape, and that of a network is the candidate's own.
    variant = f" policy {short_hash(winner.tobytes())}"
    unit = Unit(
        winner[None], finalists.deal.purpose, range(lifetime, lifetime + 1), variant=variant
    )
    (results,) = scoring.scheduler.score(experiment.training(), [unit])
    arrays: Any = dict(sorted(experiment.trained(winner, results).items()))
    np.savez(file := io.BytesIO(), **arrays)
    scoring.folder.write(POLICY, file.getvalue())
    kept = {"lifetime": lifetime, "fitness": fitness[lifetime]}
    if len(experiment.environments) > 1:  # Each numbers its observations in its own way.
        (place,) = finalists.deal.environments(unit.lifetimes)
        kept["environment"] = list(experiment.environments)[place]
    return {"kept_policy": kept}
