"""Finding the sets of labels that a stepped domain gives, which cannot be listed."""

from collections.abc import Mapping
from contextlib import closing

import numpy as np

from optreward.machines.conditions import Labels
from optreward.machines.label_bits import labels_of
from optreward.machines.machine import Machine
from optreward.simulators.dynamics import CALL, FAILED, FUNCTION, Dynamics
from optreward.simulators.machine_dynamics import MachineDynamics
from optreward.simulators.trial import wander

STEPS = 2000
"""No time limit cuts these short, since a search of structures depends on what they meet."""

_ENDLESS = Machine([(0, 0, "True", 0)])


def labels_met(domain: Dynamics, sources: Mapping[str, int], limit: int | None) -> set[Labels]:
    """The sets that random actions meet, in episodes of up to `limit` steps."""
    dynamics = MachineDynamics(domain, [_ENDLESS], [_ENDLESS], label_sources=sources)
    rows = np.zeros(1, dynamics.row)
    with closing(dynamics.open(rows, None)) as session:
        function = FUNCTION(session.address)

        def ask(request: int, key: int, age: int) -> int:
            status: int = function(request, 0, key, age, 0, session.shared, rows.ctypes.data)
            if status == FAILED:
                session.explain(np.array([(request, 0, key, age)], CALL)[0])
            return status

        steps = wander(dynamics.spaces, rows, ask, STEPS, limit)
        met = {int(rows["progress"]["labels"][0]) for _ in steps}
    return {labels_of(bits) for bits in met}
