"""`policy`: what the agent of one lifetime has learned."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optreward.core.errors import RunError
from optreward.execution.scheduler import UNIT_STEPS
from optreward.problems.interface import Unit
from optreward.runs import Run
from optreward.simulators.policy import Policy
from optreward.spec.reader import Source
from optreward.workflows.one_candidate import check_number, one_candidate


def policy(
    source: Source | Run,
    reward: Any = None,
    *,
    lifetime: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> Policy:
    """Live one lifetime, and give its agent's policy. Arguments are `history`'s."""
    check_number(lifetime)
    experiment, candidate, purpose = one_candidate(source, reward, settings, relived=True)
    problem = experiment.training()
    unit = Unit(candidate[None], purpose, range(lifetime, lifetime + 1))
    while (reply := problem.run(unit, 100 * UNIT_STEPS)).arrays is None:
        unit = reply.continuation
    if np.isnan(reply.arrays["fitness"]).any():
        raise RunError("The learner diverged in this lifetime, so it has no policy.")
    return Policy(experiment.trained(candidate, reply.arrays))
