"""Living a finalist's lifetime again, to be watched."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from optreward.core.errors import InputError, refuse_past
from optreward.estimation.deals import typical
from optreward.kinds.capabilities import Film, HasPolicies, Retold
from optreward.reports import lifetime_replays
from optreward.reports.faults import drawing
from optreward.reports.figures import name_of
from optreward.reports.lifetime_replays import Panel
from optreward.reports.links import WINNERS_REPLAY
from optreward.reports.pictures import STILLS
from optreward.runs import StoredRun
from optreward.runs.folder import Folder
from optreward.workflows.finalists import DETAILED_LIFETIMES, Finalists
from optreward.workflows.one_candidate import check_number, key_of, one_candidate

STEPS = 500
MAX_PANELS = 4
STILLS_KEPT = 4
CHEAP_HISTORY = 300_000_000  # bytes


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
        film = experiment.film(candidate, purpose, lifetime)
        history = film.steps
        if history.empty or (start or 0) > history.index[-1]:
            raise InputError(
                f"--start {start or 0:,} is past the limit: that life had {len(history):,} steps."
            )
        name = key if isinstance(key, str) else name_of(run.summary["candidates"], key)
        windows = {}
        if start is not None or len(keys) == 1:
            when = f"from step {start:,}" if start else "early"
            windows[when] = _from(history, start or 0, steps)
        if start is None or len(keys) == 1:
            windows["late"] = _late(history, steps)
        for when, window in windows.items():
            found.append(_panel(name, when, film, window, every, experiment.happenings()))
    return found


def film_the_winner(folder: Folder, finalists: Finalists, is_on_a_cluster: bool) -> None:
    """Write the replay of a typical lifetime, and a few stills of it, where that is cheap.

    It is not on a cluster's driver, which has compiled nothing.
    """
    for name in (WINNERS_REPLAY, f"{STILLS}.json"):  # An earlier attempt may have had another.
        (folder.path / name).unlink(missing_ok=True)
    experiment = finalists.experiment
    if is_on_a_cluster or experiment.needs or not isinstance(experiment, Retold):
        return
    if experiment.history_bytes() > CHEAP_HISTORY:
        return
    page = ""
    stills = []
    with drawing("The winner's replay"):
        fitness = finalists.fitness[:, :DETAILED_LIFETIMES]
        lifetime = typical(fitness, finalists.deal.environments(range(fitness.shape[1])))
        film = experiment.film(finalists.candidates[0], finalists.deal.purpose, lifetime)
        windows = {"early": _from(film.steps, 0, STEPS), "late": _late(film.steps, STEPS)}
        shown = [
            _panel("the winner", when, film, window, 1, experiment.happenings())
            for when, window in windows.items()
        ]
        path = folder.path / WINNERS_REPLAY
        page = lifetime_replays.page(folder.path, folder.record, lifetime, shown, 1, path)
        if not isinstance(experiment, HasPolicies):
            stills = _stills(film, windows["late"])
    if page:
        folder.write(WINNERS_REPLAY, page)
    if stills:
        folder.write_json(STILLS, stills)


def _panel(
    name: str, when: str, film: Film, window: pd.DataFrame, every: int, events: Sequence[str]
) -> Panel:
    episodes = _episodes_ending(film.steps, window)
    return Panel(name, when, window, film.pictures(window[::every]), events, episodes)


def _ends_of(steps: pd.DataFrame) -> "pd.Series[bool]":
    return steps["terminated"] | steps["truncated"]


def _episodes_ending(history: pd.DataFrame, window: pd.DataFrame) -> list[float] | None:
    """The whole fitness of each episode that ends in a window. None if life is unbroken."""
    if not _ends_of(history).iloc[:-1].any():
        return None
    if "copy" in history:
        history = history[history["copy"] == window["copy"].iloc[0]]
    so_far = history["raw_fitness"].astype(float).groupby([history["episode"], history["testing"]])
    lengths = so_far.cumcount()
    # One that the end of life cuts short has not ended by itself, or at the time limit.
    is_whole = history["terminated"] | (history["truncated"] & (lengths == lengths.max()))
    return so_far.cumsum()[window.index[is_whole[window.index]]].tolist()


def _stills(film: Film, window: pd.DataFrame) -> list[dict[str, Any]]:
    """Pictures from the start to the end of the window's last whole episode, or of all of it."""
    ends = window.index[_ends_of(window)]
    if len(ends) > 1:
        window = window.loc[ends[-2] : ends[-1]].iloc[1:]
    elif len(ends):
        window = window.loc[: ends[0]]
    places = np.unique(np.linspace(0, len(window) - 1, STILLS_KEPT).astype(int))
    stills = []
    for place, sketch in zip(places, film.pictures(window.iloc[places]), strict=True):
        if sketch.shapes:
            stills.append(asdict(sketch) | {"title": f"{place + 1:,} of {len(window):,} steps"})
    return stills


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
