"""`solve`: the optimal policy of a tabular domain, by value iteration."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from optreward.core.errors import InputError
from optreward.kinds.capabilities import Enumerated
from optreward.kinds.registry import resolve
from optreward.spec.reader import Source


def solve(spec: Source, *, settings: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """The `value` of each true state, and its optimal `actions`, for fitness at `learner.gamma`.

    A row is an `environment`, a `state` and a `phase`, taken as lasting for ever. With tasks it is
    also a `task`, counted from 1, and a `machine_state`.
    """
    if not isinstance(experiment := resolve(spec, settings), Enumerated):
        raise InputError(f"{experiment.spec.title} is not tabular, so it cannot be solved.")
    return experiment.solve()
