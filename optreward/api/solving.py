"""`solve`: the optimal policy of a tabular domain, by value iteration."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from optreward.api.machine_study import MachineStudy
from optreward.api.sources import Source
from optreward.api.spec import resolve
from optreward.api.studies import study_of
from optreward.api.tabular_study import TabularStudy
from optreward.core.errors import InputError
from optreward.domains import incentives


def solve(spec: Source, *, settings: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """The `value` of each true state, and its optimal `actions`, for fitness at `learner.gamma`.

    A row is an `environment`, a `state` and a `phase`, taken as lasting for ever. With tasks it is
    also a `task`, counted from 1, and a `machine_state`.
    """
    study = study_of(resolve(spec, settings))
    if not isinstance(study, TabularStudy):
        raise InputError("The ecology is not tabular, so it cannot be solved.")
    tables, actions = study.tables, study.spec.domain.actions
    optimal, values = incentives.solve_patiently(tables, study.usual("gamma", 1.0))
    state, phase = np.indices(values.shape).reshape(2, -1)
    environment = np.repeat(list(tables.environments), np.diff(tables.first_state))[state]
    keys, machines = tables.keys, {}
    if isinstance(study, MachineStudy):
        state, mode = np.divmod(state, len(study.tables.modes))
        keys, wiring, own = study.base.keys, study.tables.wiring, study.tables.modes[mode, 0]
        machines = {"task": wiring.task[own] + 1, "machine_state": wiring.number[own]}
    patterns, pattern = np.unique(optimal.reshape(-1, len(actions)), axis=0, return_inverse=True)
    chosen = [tuple(actions[at] for at in np.flatnonzero(each).tolist()) for each in patterns]
    return pd.DataFrame(
        {
            "environment": environment,
            **machines,
            "state": [keys[at] for at in state.tolist()],
            "phase": phase,
            "value": values.ravel(),
            "actions": [chosen[at] for at in pattern.tolist()],
        }
    )
