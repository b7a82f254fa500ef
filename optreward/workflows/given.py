"""From the rewards that a user gives `evaluate` to checked candidates."""

import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.settings import MAX_VALUE, plain
from optreward.formulas.parser import read
from optreward.formulas.trees import CONSTANT, Tree
from optreward.kinds.capabilities import AddsConstants
from optreward.kinds.ecology.founders import evolved_rewards
from optreward.kinds.forms.formulas import FormulaForm, formula_space, listing
from optreward.kinds.forms.interface import RewardExperiment
from optreward.kinds.forms.resolver import as_formulas
from optreward.kinds.interface import Experiment
from optreward.rewards.formula_space import FORMULA
from optreward.rewards.given import (
    MAX_REWARDS,
    NAME,
    SUFFIXES,
    Given,
    from_values,
    is_formula,
    match_columns,
    read_csv,
)
from optreward.rewards.settings import SHIFT
from optreward.runs import StoredRun
from optreward.runs.records import has_worlds
from optreward.workflows.earlier import check_terms, differences, warn_of, winner_of

EVALUATE = "evaluate"
"""The purpose of their lifetimes. It is not a search's, so they are independent evidence."""

MAX_FORMULAS = 100_000


class Candidates(NamedTuple):
    experiment: Experiment
    """The one given, with any formulas, and a `learner.reward_shift` if any reward needs one."""
    candidates: Floats
    names: list[str]
    """Empty for a reward that has none."""


class _Block(NamedTuple):
    """The checked rewards of one source."""

    given: Given
    values: Floats  # [reward, term]
    fixed: dict[str, list[Any]]
    names: Sequence[Any]
    formulas: Sequence[Any] | None
    unvalued: Collection[str]
    """The terms that it leaves out."""


def gather(experiment: Experiment, rewards: Any, overridden: Collection[str]) -> Candidates:
    """Each reward with each combination of the learner settings that it does not bring itself."""
    wider = experiment
    if isinstance(experiment, AddsConstants) and SHIFT not in experiment.space.choices:
        wider = experiment.with_shift()
    blocks = []
    size = 0
    for given in _sources(wider, rewards, overridden):
        blocks.append(_checked(wider, given))
        size += len(given.places) * _free(wider, blocks[-1])
        refuse_past(MAX_REWARDS, size, "The candidates to evaluate", "Give fewer, or use search.")
    if not size:
        raise InputError("There are no rewards to evaluate. Give at least one, or None.")
    if any(any(block.fixed.get(SHIFT, ())) for block in blocks):
        experiment = wider
    if any(block.formulas for block in blocks):
        experiment, blocks = _with_formulas(experiment, blocks)
    elif experiment.has_formulas:
        for block in blocks:
            if block.unvalued:
                _check_constants(block, [], sorted(block.unvalued))
    space = experiment.space
    rows = []
    labels = list[str]()
    for block in blocks:
        fixed = {key: values for key, values in block.fixed.items() if key in space.columns}
        rows.append(space.with_settings(block.values, fixed))
        free = _free(experiment, block)
        labels += ["" if pd.isna(name) else str(name) for name in block.names for _ in range(free)]
    return Candidates(experiment, np.concatenate(rows), labels)


def _free(experiment: Experiment, block: _Block) -> int:
    choices = experiment.space.choices
    return math.prod(len(values) for key, values in choices.items() if key not in block.fixed)


def _checked(experiment: Experiment, given: Given) -> _Block:
    space = experiment.space
    names = list(given.columns)
    count = len(given.places)
    where = given.place(0) if count == 1 else "The table of rewards"
    if experiment.has_formulas and FORMULA not in map(str.lower, map(str, names)):
        _refuse_weights(experiment, names, where)
    places = match_columns(list(map(str, names)), space.terms, [*space.choices], where)
    cells = {key: given.columns[names[place]] for key, place in places.items()}
    values = np.zeros((count, len(space.terms)))
    for at, term in enumerate(space.terms):
        values[:, at] = _numbers(given, term, cells[term]) if term in cells else 0
    fixed = {
        key: _settings(experiment, given, key, cells[key]) for key in cells.keys() & space.choices
    }
    texts = {key: cells[key] for key in (NAME, FORMULA) if key in cells.keys() - space.terms}
    if FORMULA in texts and not experiment.has_formulas:
        weighted = np.flatnonzero(values.any(axis=1)).tolist()
        if both := [row for row in weighted if not _is_blank(texts[FORMULA][row])]:
            _refuse_formulas(experiment, given, {row: texts[FORMULA][row] for row in both})
            logging.getLogger(__name__).warning(
                "%s has values for the terms, so the column %r is taken for notes.", where, FORMULA
            )
            del texts[FORMULA]
    _refuse_untold(experiment, given, {**dict(zip(space.terms, values.T, strict=True)), **fixed})
    return _Block(
        given,
        values,
        fixed,
        texts.get(NAME, [""] * count),
        texts.get(FORMULA),
        set(space.terms) - cells.keys(),
    )


def _refuse_formulas(experiment: Experiment, given: Given, cells: Mapping[int, Any]) -> None:
    """Of the rows that have values for the terms. Text that is no formula is only a note."""
    for row, text in cells.items():
        try:
            read(str(text), formula_space(as_formulas(experiment)).formulas.vocabulary, "")
        except InputError:
            continue
        raise InputError(
            f"{given.place(row)} has both a formula and values for the terms. Give one or the "
            f"other. If the column {FORMULA!r} only holds notes, rename it."
        )


def _refuse_untold(experiment: Experiment, given: Given, columns: Mapping[str, Any]) -> None:
    for name, usual in experiment.space.untold.items():
        for row, value in enumerate(columns.get(name, ())):
            if value != usual:
                raise InputError(
                    f"{given.place(row)}: {name} = {plain(value)!r} would have no effect, since "
                    f"trainer.command has no {{{name}}}. Add that to an argument, or give the "
                    f"spec's {name} = {usual!r}."
                )


def _is_blank(cell: Any) -> bool:
    return pd.isna(cell) is True or not str(cell).strip()


def _refuse_weights(experiment: Experiment, names: Collection[str], where: str) -> None:
    assert isinstance(experiment, RewardExperiment) and isinstance(experiment.form, FormulaForm)
    if weighted := set(names) & set(experiment.form.short.space.terms) - set(
        experiment.space.terms
    ):
        raise InputError(
            f"{where}: this spec's rewards are formulas, so {min(weighted)!r} takes no weight. "
            "Give values for its reward.constants, or write the sum as a formula."
        )


def _with_formulas(plain: Experiment, blocks: list[_Block]) -> tuple[Experiment, list[_Block]]:
    """If any reward is a formula, all become formulas."""
    mend = "Give fewer, or write one with reward.constants."
    refuse_past(MAX_FORMULAS, sum(len(block.values) for block in blocks), "The formulas", mend)
    experiment = as_formulas(plain)
    assert isinstance(plain, RewardExperiment)
    formulas = formula_space(experiment).formulas
    vocabulary = formulas.vocabulary
    found = []

    def tree_of(block: _Block, row: int) -> Tree:
        text = block.formulas[row] if block.formulas else None
        values = block.values[row]
        blank = _is_blank(text)
        if blank and experiment is plain and experiment.spec.sections["reward"].formula:
            return formulas.searched
        if blank and experiment is not plain and (values.any() or not block.formulas):
            return plain.form.as_formula(plain, values)
        return read("" if blank else str(text), vocabulary, f"{block.given.place(row)}, formula")

    for block in blocks:
        trees = [tree_of(block, row) for row in range(len(block.values))]
        used = {name for tree in trees for name in tree.leaves(CONSTANT)}
        if unvalued := sorted(used.intersection(block.unvalued)):
            _check_constants(block, trees, unvalued)
        values = block.values[:, : len(experiment.space.terms)]
        found.append(block._replace(values=values, fixed=block.fixed | {FORMULA: trees}))
    return listing(experiment, [tree for block in found for tree in block.fixed[FORMULA]]), found


def _check_constants(block: _Block, trees: list[Tree], unvalued: list[str]) -> None:
    """Constants of the spec's formula are terms, so they may be left out, as any term may."""
    for row, text in enumerate(block.formulas or ()):
        missing = [name for name in unvalued if name in trees[row].leaves(CONSTANT)]
        if missing and not _is_blank(text):
            raise InputError(
                f"{block.given.place(row)} gives no value for {', '.join(missing)}, which its "
                "formula uses. Write the number into the formula, or give it in a column, or as in "
                f'--reward "{missing[0]}=0.5,formula={text}".'
            )
    logging.getLogger(__name__).warning(
        "%s gives no value for %s, so 0 is used.", block.given.place(0), ", ".join(unvalued)
    )


def _sources(experiment: Experiment, rewards: Any, overridden: Collection[str]) -> Iterator[Given]:
    terms = experiment.space.terms
    if rewards is None and not (experiment.has_baseline or experiment.has_formulas):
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
    elif isinstance(rewards, StoredRun) and has_worlds(rewards.record):
        check_terms(experiment, rewards, list(evolved := evolved_rewards(rewards)))
        warn_of(rewards, differences(experiment, rewards, overridden))
        yield from _sources(experiment, evolved, overridden)
    elif isinstance(rewards, StoredRun):
        yield winner_of(experiment, rewards, overridden)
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
            reward = {FORMULA: reward} if isinstance(reward, str) else reward
            for given in _sources(experiment, reward, overridden):
                yield given._replace(columns={**given.columns, NAME: [name] * len(given.places)})
    elif hasattr(rewards, "keys") or not hasattr(rewards, "__iter__"):
        yield from_values(rewards, terms)
    elif (items := list(rewards)) and all(isinstance(plain(item), int | float) for item in items):
        yield from_values(items if isinstance(rewards, Iterator) else rewards, terms)
    else:
        for item in items:
            whole = isinstance(item, Path | StoredRun) or getattr(item, "ndim", 1) == 2
            yield from (
                _sources(experiment, item, overridden) if whole else [from_values(item, terms)]
            )


def _are_named(rewards: Mapping[Any, Any], experiment: Experiment) -> bool:
    """Whether a mapping holds whole rewards, and not the values of terms and settings."""
    known = {*experiment.space.choices, NAME, FORMULA}
    return all(
        isinstance(value, Mapping | StoredRun | pd.Series)
        or (name not in experiment.space.columns and isinstance(plain(value), list))
        or (name not in known and is_formula(value))
        or (
            name not in {*known, *experiment.space.terms}
            and isinstance(value, str)
            and any(map(is_formula, rewards.values()))
        )
        for name, value in rewards.items()
    )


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
