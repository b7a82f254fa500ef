"""`history`: one lifetime again, step by step."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import pandas as pd

from optreward.core.errors import InputError, quote
from optreward.runs import Run
from optreward.searches.interface import MAX_LIFETIMES
from optreward.spec.reading import Source
from optreward.workflows.one_candidate import one_candidate


def history(
    source: Source | Run,
    reward: Any = None,
    *,
    lifetime: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """A row for each step: state, action, reward, fitness, value, TD error, advantage and more.

    Args:
        source: a spec, as for `evaluate`; or the `Run` of a search or an evaluation.
        reward: with a spec, one reward as for `evaluate`. With a run, a candidate: "best",
            "baseline" or a number; by default its first.
        lifetime: its number, as in the run's `lifetimes`, or in those of `evaluate`.
        settings: changes to the spec.
    """
    if not isinstance(lifetime, Integral) or not 0 <= lifetime < MAX_LIFETIMES:
        raise InputError(
            f"lifetime = {quote(lifetime)} is past a limit: it must be a whole number from 0 to "
            f"{MAX_LIFETIMES - 1:,}."
        )
    experiment, candidate, purpose = one_candidate(source, reward, settings, relived=True)
    steps: pd.DataFrame = experiment.history(candidate, purpose, int(lifetime))
    return steps
