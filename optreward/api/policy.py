"""`policy`: what the agent of one lifetime has learned."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optreward.core.devices import living_again
from optreward.core.errors import RunError
from optreward.problems.interface import Unit, run_whole
from optreward.runs import StoredRun
from optreward.simulators.policy import Policy
from optreward.spec.reader import Source
from optreward.workflows.one_candidate import check_number, one_candidate


def policy(
    source: Source | StoredRun,
    reward: Any = None,
    *,
    lifetime: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> Policy:
    """Live one lifetime, and give its agent's policy. Arguments are `history`'s."""
    check_number(lifetime)
    experiment, candidate, purpose = one_candidate(
        source, reward, settings, relived=True, lifetime=int(lifetime)
    )
    unit = Unit(candidate[None], purpose, range(lifetime, lifetime + 1))
    with living_again():
        results = run_whole(experiment.training(), unit)
    if np.isnan(results["fitness"]).any():
        raise RunError("The learner diverged in this lifetime, so it has no policy.")
    return Policy(experiment.trained(candidate, results))
