"""Living a finalist's lifetime again, to be watched."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.errors import InputError, refuse_past
from optreward.estimation.deals import typical
from optreward.reports.figures import name_of
from optreward.reports.lifetime_replays import Panel
from optreward.runs import StoredRun
from optreward.workflows.one_candidate import check_number, key_of, one_candidate

STEPS = 500
MAX_PANELS = 4


def chosen(
    run: StoredRun, candidates: Sequence[Any], lifetime: int | None
) -> tuple[list[Any], int]:
    """The candidates' keys in the run, and the lifetime. By default the best, in a typical one."""
    refuse_past(MAX_PANELS, len(candidates), "The candidates of a replay", "Give fewer.")
    keys = [key_of(run, name) for name in candidates or [run.best]]
    if lifetime is not None:
        check_number(lifetime)
        return keys, lifetime
    table = run.lifetimes
    scored = [table[table["candidate"] == key] for key in keys if key in run.finalists.index]
    if not scored:
        return keys, 0
    fitness = np.array([rows["fitness"] for rows in scored])
    return keys, typical(fitness, scored[0]["environment"].to_numpy())


def panels(
    run: StoredRun,
    keys: Sequence[Any],
    lifetime: int,
    settings: Mapping[str, Any],
    start: int | None,
    steps: int,
    every: int,
) -> list[Panel]:
    """One candidate is shown early beside late, and several are all shown late or from `start`."""
    found = []
    for key in keys:
        experiment, candidate, purpose = one_candidate(
            run, key, settings, relived=True, lifetime=lifetime
        )
        history = experiment.history(candidate, purpose, lifetime)
        if history.empty or (start or 0) > history.index[-1]:
            raise InputError(
                f"--start {start or 0:,} is past the limit: that life had {len(history):,} steps."
            )
        name = key if isinstance(key, str) else name_of(run.summary["candidates"], key)
        windows = {}
        if start is not None or len(keys) == 1:
            when = f"from step {start:,}" if start else "early"
            windows[f"{name}, {when}"] = _from(history, start or 0, steps)
        if start is None or len(keys) == 1:
            windows[f"{name}, late"] = _late(history, steps)
        found += [
            Panel(title, window, experiment.film(window[::every]), experiment.happenings())
            for title, window in windows.items()
        ]
    return found


def _from(history: pd.DataFrame, start: int, steps: int) -> pd.DataFrame:
    """Where an agent acts in several copies of its environment, one of them is followed."""
    rest: pd.DataFrame = history.loc[start:]
    if "copy" in rest:
        rest = rest[rest["copy"] == rest["copy"].iloc[0]]
    return rest.head(steps)


def _late(history: pd.DataFrame, steps: int) -> pd.DataFrame:
    """Any tests after learning, and otherwise the last steps."""
    if "copy" not in history:
        return history.tail(steps)
    last_copy: pd.DataFrame = history[history["copy"] == history["copy"].iloc[-1]]
    return last_copy.head(steps) if last_copy["testing"].all() else last_copy.tail(steps)
