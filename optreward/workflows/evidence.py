"""The earlier trainings that `search.evidence` names, as candidates of today's search."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.hashes import short_hash
from optreward.core.settings import MAX_VALUE
from optreward.estimation.goals import FITNESS, PREFIX
from optreward.estimation.samples import MAX_AMOUNT
from optreward.formulas.printer import text_of
from optreward.kinds.capabilities import TakesEvidence
from optreward.kinds.interface import Experiment
from optreward.rewards.box import Box
from optreward.rewards.formula_space import FORMULA, FormulaSpace
from optreward.rewards.space import Evidence, Space
from optreward.runs.records import read_record
from optreward.runs.trainings import Record, stored
from optreward.workflows.result_tables import ResultTable, read_results

KEY = "search.evidence"
MAX_EVIDENCE = 10_000

warn = logging.getLogger(__name__).warning


def set_evidence(experiment: Experiment, out: str | Path | None) -> dict[str, str]:
    """Give it to the experiment. Gives what stands for it in the run's identity."""
    sources = getattr(experiment.search, "evidence", None)
    if not sources:
        return {}
    if not isinstance(experiment, TakesEvidence):
        raise InputError(
            f"{KEY} is for a trainer's costly trainings. To try some rewards first, use "
            "search.start."
        )
    if out is not None and str(Path(out).expanduser().resolve()) in sources:
        raise InputError(f"{KEY} names {out}, which is also --out. Choose another --out.")
    wanted = experiment.stated.goal.measures if experiment.stated.goal else ()
    parts = [_usable(experiment, _read(experiment, Path(each), wanted), each) for each in sources]
    table = np.vstack(
        [
            np.column_stack([part.candidates, part.fitness, *part.measures.values()])
            for part in parts
        ]
    )
    # A training counts once, though two sources may both hold it.
    table = np.array(list({row.tobytes(): row for row in table}.values()))
    refuse_past(MAX_EVIDENCE, len(table), f"The trainings in {KEY}", "Give the latest or the best.")
    width = parts[0].candidates.shape[1]
    measures = dict(zip(wanted, table[:, width + 1 :].T, strict=True))
    digest = short_hash(table.tobytes())
    experiment.take_evidence(Evidence(table[:, :width].copy(), table[:, width], measures), digest)
    return {KEY: f"{len(table):,} trainings with the hash {digest}"}


def _read(experiment: Experiment, path: Path, wanted: Sequence[str]) -> Evidence:
    space = experiment.space
    if path.is_dir():
        table = _of_a_run(experiment, path)
    elif path.exists():
        table = read_results(path, [FITNESS], KEY, space.terms)
    else:
        raise InputError(f"{KEY}: there is no run or file {path}.")
    if not len(table):
        raise InputError(f"{KEY}: {path} holds no trainings of such rewards as are searched.")
    measures = table.measures(wanted, apart_from=space.columns)
    for name in wanted:
        if name not in measures:
            warn("%s has no measure %s, so it says nothing about that.", path, quote(name))
    unknown = np.full(len(table), np.nan)
    fitness = table.numbers(FITNESS)
    fitness[~(abs(fitness) < MAX_AMOUNT)] = np.nan
    if np.isnan(fitness).any() and not path.is_dir():
        first = table.place(int(np.isnan(fitness).argmax()))
        warn("%s has no fitness, so it and any like it count as trainings that failed.", first)
    amounts = {name: measures.get(name, unknown) for name in wanted}
    return Evidence(_candidates(space, table), fitness, amounts)


def _candidates(space: Space, table: ResultTable) -> Floats:
    """What the search holds at one value may be left out."""
    held = {
        space.terms[term]: low
        for group, (low, high) in zip(space.groups, space.bounds, strict=True)
        for term in group
        if low == high
    }
    held |= {key: values[0] for key, values in space.choices.items() if len(values) == 1}
    table.require(
        [name for name in (*space.terms, *space.choices) if name not in held], ", which is searched"
    )
    rewards = np.zeros((len(table), len(space.terms)))
    for column, term in zip(rewards.T, space.terms, strict=True):
        column[:] = table.numbers(term) + 0.0 if table.has(term) else held[term]
        if not (abs(column) <= MAX_VALUE).all():
            row = int(np.argmin(abs(column) <= MAX_VALUE))
            raise InputError(
                f"{table.place(row)}: {term} = {quote(table.cells(term)[row])} is not a number. "
                "Give each term's value, with 0 for one that was not paid."
            )
    fixed = {key: _settings(space, table, key) for key in space.choices if table.has(key)}
    return space.with_settings(rewards, fixed)


def _settings(space: Space, table: ResultTable, key: str) -> list[Any]:
    cells = table.cells(key) if key in space.meanings else table.numbers(key).tolist()
    values = []
    for row, cell in enumerate(cells):
        try:
            values.append(space.checked(key, cell))
        except InputError as error:
            raise InputError(f"{table.place(row)}: {error}") from None
    return values


def _usable(experiment: Experiment, evidence: Evidence, source: str) -> Evidence:
    if np.isnan(evidence.fitness).all():
        raise InputError(f"{KEY}: no training in {source} has a fitness. Fill that column in.")
    box = Box(experiment.space, "linear")
    placed = box.can_place(evidence.candidates)
    why = "differ in a term or a setting that this search holds at one value"
    if not placed.any():
        raise InputError(f"{KEY}: all the trainings in {source} {why}. Search that too.")
    if not placed.all():
        warn("%d of the trainings in %s %s, and are left out.", (~placed).sum(), source, why)
    if not box.holds(evidence.candidates[placed]).any():
        warn(
            "Every training in %s lies outside the ranges that are searched. Check its signs and "
            "units against the baseline's.",
            source,
        )
    measures = {name: amounts[placed] for name, amounts in evidence.measures.items()}
    return Evidence(evidence.candidates[placed], evidence.fitness[placed], measures)


def _of_a_run(experiment: Experiment, path: Path) -> ResultTable:
    """It need not be finished. A failure counts only for a candidate that never succeeded."""
    spec = read_record(path).get("spec", {})
    if "trainer" not in spec:
        raise InputError(f"{KEY}: {path} is not a trainer's run. Give it to search.start instead.")
    steps = experiment.problem.steps
    if spec["lifetime"]["steps"] != steps:
        warn("%s has lifetime.steps = %d, not %d.", path, spec["lifetime"]["steps"], steps)
    records = [record for record in stored(path) if not record["stopped"]]
    succeeded = {_name(record) for record in records if not record["failure"]}
    records = [each for each in records if not each["failure"] or _name(each) not in succeeded]
    space = experiment.space
    formula = text_of(space.formulas.searched) if isinstance(space, FormulaSpace) else None
    alike = [record for record in records if _has_the_form(record, space, formula)]
    if alike and len(alike) < len(records):
        warn(
            "%d of the trainings in %s have other terms or another formula, and are left out.",
            len(records) - len(alike),
            path,
        )
    rows = [
        {PREFIX + name: amount for name, amount in record["numbers"].items()}
        | dict.fromkeys(space.terms, 0.0)
        | record["reward"]
        | record["learner"]
        | {FITNESS: record[FITNESS]}
        for record in alike
    ]
    table = read_results(rows, [FITNESS], KEY)
    table.source = str(path)
    return table


def _name(record: Record) -> str:
    return repr([record.get(key) for key in (FORMULA, "reward", "learner")])


def _has_the_form(record: Mapping[str, Any], space: Space, formula: str | None) -> bool:
    paid = {term for term, weight in record["reward"].items() if weight}
    return record.get(FORMULA) == formula and paid <= set(space.terms)
