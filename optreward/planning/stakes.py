"""The range that a lifetime's fitness can take in each environment, whatever the agent does."""

import numpy as np

from optreward.core.estimates import Stakes
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import Tables


def stakes(tables: Tables, lifetime: Lifetime) -> Stakes:
    gains, firsts = tables.gains[tables.kind], tables.first_outcome[: -1 : tables.actions]

    def by_phase(pick: np.ufunc) -> np.ndarray:
        """Of the gains of one step: [environment, phase]."""
        by_state = pick.reduceat(gains, firsts).reshape(tables.states, -1)
        return pick.reduceat(by_state, tables.first_state[:-1])

    steps = np.diff(tables.phases.clip(max=lifetime.steps), append=lifetime.steps)
    least, most = by_phase(np.minimum)[:, steps > 0], by_phase(np.maximum)[:, steps > 0]
    step, steps = (most - least).max(axis=1), steps[steps > 0]
    if lifetime.tested and lifetime.episode:
        tests = lifetime.steps if tables.ends_early else -(-lifetime.steps // lifetime.episode)
        scored = float(tests * lifetime.episode)
        return Stakes(scored * least.min(1, initial=0), scored * most.max(1, initial=0), step)
    return Stakes((least * steps).sum(axis=1), (most * steps).sum(axis=1), step)
