"""From the rewards that a user gives `evaluate` to checked candidates."""

import glob
import logging
import math
import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.estimates import Floats
from optreward.core.settings import MAX_VALUE, plain
from optreward.kinds.capabilities import AddsConstants, HasMachines
from optreward.kinds.ecology.founders import evolved_rewards
from optreward.kinds.interface import Experiment
from optreward.rewards.given import (
    MAX_REWARDS,
    NAME,
    SUFFIXES,
    Given,
    from_values,
    match_columns,
    read_csv,
)
from optreward.runs import Run
from optreward.runs.run import has_worlds
from optreward.spec.reading import dotted

EVALUATE = "evaluate"
"""The purpose of their lifetimes. It is not a search's, so they are independent evidence."""

_SHAPING = (
    "lifetime.",
    "trainer.function",
    "trainer.command",
    "fitness.",
    "learner.name",
    "evolution.strategies",
    "reward.paid_on",
    "reward.delayed",
)


class Gathered(NamedTuple):
    experiment: Experiment
    """The one given, with a `learner.reward_shift` if any of the rewards needs one."""
    candidates: Floats
    names: list[str]
    """Empty for a reward that has none."""


def gather(experiment: Experiment, rewards: Any, overridden: Collection[str]) -> Gathered:
    """Each reward with each combination of the learner settings that it does not bring itself."""
    if not isinstance(experiment, AddsConstants) or "reward_shift" in experiment.space.choices:
        return _gather(experiment, rewards, overridden)
    found = _gather(experiment.with_shift(), rewards, overridden)
    column = found.experiment.space.columns.index("reward_shift")
    if found.candidates[:, column].any():
        return found
    return Gathered(experiment, np.delete(found.candidates, column, axis=1), found.names)


def _gather(experiment: Experiment, rewards: Any, overridden: Collection[str]) -> Gathered:
    blocks, size, labels = [], 0, list[str]()
    for given in _sources(experiment, rewards, overridden):
        names = list(given.columns)
        where = given.place(0) if len(given.places) == 1 else "The table of rewards"
        places = match_columns(
            list(map(str, names)), experiment.space.terms, [*experiment.space.choices], where
        )
        cells = {key: given.columns[names[place]] for key, place in places.items()}
        nothing = [0] * len(given.places)
        values = np.stack(
            [_numbers(given, term, cells.get(term, nothing)) for term in experiment.space.terms],
            axis=1,
        )
        fixed = {
            key: _settings(experiment, given, key, cells[key])
            for key in cells.keys() & experiment.space.choices
        }
        free = math.prod(
            len(own) for key, own in experiment.space.choices.items() if key not in fixed
        )
        size += len(values) * free
        refuse_past(MAX_REWARDS, size, "The candidates to evaluate", "Give fewer, or use search.")
        blocks.append(experiment.space.with_settings(values, fixed))
        own = cells[NAME] if NAME in cells.keys() - experiment.space.terms else [""] * len(values)
        labels += ["" if pd.isna(name) else str(name) for name in own for _ in range(free)]
    if not size:
        raise InputError("There are no rewards to evaluate. Give at least one, or None.")
    return Gathered(experiment, np.concatenate(blocks), labels)


def _sources(experiment: Experiment, rewards: Any, overridden: Collection[str]) -> Iterator[Given]:
    terms = experiment.space.terms
    if rewards is None and not experiment.has_baseline:
        raise InputError(
            "There is no reward to evaluate: the spec has no baseline. Give one with --reward, "
            "--rewards or --from."
        )
    if rewards is None:
        rewards = experiment.given_baseline()
    if isinstance(rewards, str):
        rewards = Path(rewards) if rewards.lower().endswith(SUFFIXES) else [rewards]
    if isinstance(rewards, Path):
        yield read_csv(rewards, terms, list(experiment.space.choices))
    elif isinstance(rewards, Run) and has_worlds(rewards.record):
        check_terms(experiment, rewards, list(evolved := evolved_rewards(rewards)))
        _warn(rewards, _differences(experiment, rewards, overridden))
        yield from _sources(experiment, evolved, overridden)
    elif isinstance(rewards, Run):
        yield _winner(experiment, rewards, overridden)
    elif isinstance(rewards, pd.DataFrame):
        columns = {str(name): column.tolist() for name, column in rewards.items()}
        if len(columns) < rewards.shape[1]:
            raise InputError("The table of rewards has two columns of one name. Remove one.")
        yield Given(columns, "The table of rewards, row", rewards.index.tolist())
    elif isinstance(rewards, np.ndarray) and rewards.shape[1:] == (len(terms),):
        by_term = dict(zip(terms, rewards.T.tolist(), strict=True))
        yield Given(by_term, "The array of rewards, row", range(len(rewards)))
    elif isinstance(rewards, Mapping) and rewards and _are_named(rewards, experiment):
        for name, reward in rewards.items():
            for given in _sources(experiment, reward, overridden):
                yield given._replace(columns={**given.columns, NAME: [name] * len(given.places)})
    elif hasattr(rewards, "keys") or not hasattr(rewards, "__iter__"):
        yield from_values(rewards, terms)
    elif (items := list(rewards)) and all(isinstance(plain(item), int | float) for item in items):
        yield from_values(items if isinstance(rewards, Iterator) else rewards, terms)
    else:
        for item in items:
            whole = isinstance(item, Path | Run) or getattr(item, "ndim", 1) == 2
            yield from (
                _sources(experiment, item, overridden) if whole else [from_values(item, terms)]
            )


def _are_named(rewards: Mapping[Any, Any], experiment: Experiment) -> bool:
    """Whether a mapping holds whole rewards, and not the values of terms and settings."""
    return all(
        isinstance(value, Mapping | Run | pd.Series)
        or (name not in experiment.space.columns and isinstance(plain(value), list))
        for name, value in rewards.items()
    )


def check_terms(experiment: Experiment, run: Run, terms: Collection[Any]) -> None:
    if set(terms) != set(experiment.space.terms):
        raise InputError(
            f"{run.folder} has the terms {', '.join(terms)}, but this domain has "
            f"{', '.join(experiment.space.terms)}."
        )


def _differences(experiment: Experiment, run: Run, overridden: Collection[str]) -> list[str]:
    """Where a run's reward is about to be scored in other conditions than it was found in."""
    then, now = dotted(run.record["spec"]), dotted(experiment.spec.resolved())
    return [
        f"{key} was {then.get(key)!r} there, and is {now[key]!r} here"
        for key in now
        if key.startswith(_SHAPING) and then.get(key) != now[key] and key not in overridden
    ]


def _warn(run: Run, notes: list[str]) -> None:
    if notes:
        logging.getLogger(__name__).warning("%s: %s.", run.folder.name, "; ".join(notes))


def _winner(experiment: Experiment, run: Run, overridden: Collection[str]) -> Given:
    """A search's best, with its learner settings but for those that `settings` name."""
    best = run.summary.get("best")
    if best is None:
        raise InputError(f"{run.folder} is not a search, so it has no best reward.")
    if run.has("machines"):
        ours = experiment.machines({})["given"] if isinstance(experiment, HasMachines) else []
        theirs = [[edge[:3] for edge in own["edges"]] for own in run.document("machines")["best"]]
        if theirs != [[list(edge[:3]) for edge in own.edges] for own in ours]:
            raise InputError(
                f"The best of {run.folder} has other machines than this spec. Add --set "
                + shlex.quote(f"reward.machines={glob.escape(str(run.folder))}/best-*.txt")
            )
    check_terms(experiment, run, best["reward"])
    same_learner = (
        run.record["spec"].get("learner", {}).get("name", "") == experiment.space.learner.name
    )
    kept = {
        key: value
        for key, value in best["learner"].items()
        if (same_learner or key == "reward_shift")
        and key in experiment.space.choices
        and f"learner.{key}" not in overridden
    }
    notes = _differences(experiment, run, overridden)
    if unlisted := [
        f"learner.{key} = {value!r}"
        for key, value in kept.items()
        if experiment.space.checked(key, value) not in experiment.space.choices[key]
    ]:
        notes.append(f"its best has {' and '.join(unlisted)}, which is used; --set changes it")
    _warn(run, notes)
    return from_values({**best["reward"], **kept}, experiment.space.terms)


def _numbers(given: Given, term: str, cells: Any) -> Floats:
    numbers = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            numbers[row] = math.nan if isinstance(cell, str) and "_" in cell else float(cell)
        except (TypeError, ValueError, OverflowError):
            numbers[row] = math.nan
    if len(bad := np.flatnonzero(~(np.abs(numbers) <= MAX_VALUE))):
        reason = f"is past the limit of +-{MAX_VALUE:g}"
        reason = reason if np.isfinite(numbers[bad[0]]) else "is not a finite number"
        raise InputError(
            f"{given.place(bad[0])}: {term} = {quote(cells[bad[0]])} {reason}. "
            "Write a number such as -0.05."
        )
    return numbers + 0.0


def _settings(experiment: Experiment, given: Given, key: str, cells: Any) -> list[Any]:
    checked: dict[Any, Any] = {}
    for row, cell in enumerate(cells):
        try:
            if (name := repr(cell)) not in checked:
                checked[name] = experiment.space.checked(key, plain(cell))
        except InputError as error:
            raise InputError(f"{given.place(row)}: {error}") from None
    return [checked[repr(cell)] for cell in cells]
