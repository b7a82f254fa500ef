"""The exact solution of a tabular domain, as a DataFrame in its own words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.arrays import Integers
from optreward.domains.product import Product
from optreward.domains.tables import Tables
from optreward.planning import incentives


def frame(base: Tables, tables: Tables, actions: Sequence[str], gamma: float) -> pd.DataFrame:
    """A row for each state and phase. `base` is the domain alone, and `tables` has any tasks."""
    optimal, values = incentives.solve_patiently(tables, gamma)
    state, phase = np.indices(values.shape).reshape(2, -1)
    patterns, pattern = np.unique(optimal.reshape(-1, len(actions)), axis=0, return_inverse=True)
    chosen = [tuple(actions[at] for at in np.flatnonzero(each).tolist()) for each in patterns]
    columns = {
        "environment": np.repeat(list(base.environments), np.diff(tables.first_state))[state],
        **_named_states(base, tables, state),
        "phase": phase,
        "value": values.ravel(),
        "actions": [chosen[at] for at in pattern.tolist()],
    }
    return pd.DataFrame(columns)


def _named_states(base: Tables, tables: Tables, states: Integers) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if isinstance(tables, Product):
        states, mode = np.divmod(states, len(tables.modes))
        task_state = tables.modes[mode, 0]
        columns["task"] = tables.wiring.task[task_state] + 1
        columns["machine_state"] = tables.wiring.number[task_state]
    columns["state"] = [base.keys[state] for state in states.tolist()]
    return columns
