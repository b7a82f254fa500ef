"""`history`: one lifetime again, step by step."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from optreward.runs import StoredRun
from optreward.spec.reader import Source
from optreward.workflows.one_candidate import check_number, one_candidate


def history(
    source: Source | StoredRun,
    reward: Any = None,
    *,
    lifetime: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """A row for each step: state, action, reward, fitness, value, TD error, advantage and more.

    Args:
        source: a spec, as for `evaluate`; or the `Run` of a search or an evaluation.
        reward: with a spec, one reward as for `evaluate`. With a run, a candidate: "best",
            "baseline", a number, or an entry of its summary such as `run.best`. By default it is
            the first.
        lifetime: its number, as in the run's `lifetimes`, or in those of `evaluate`.
        settings: changes to the spec.
    """
    check_number(lifetime)
    experiment, candidate, purpose = one_candidate(
        source, reward, settings, relived=True, lifetime=int(lifetime)
    )
    steps: pd.DataFrame = experiment.history(candidate, purpose, int(lifetime))
    return steps
