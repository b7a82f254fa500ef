"""`tell`: the results of trainings that `ask` gave."""

import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from optreward.core.errors import InputError, quote
from optreward.estimation.goals import FITNESS
from optreward.estimation.intervals import NOTHING_MET
from optreward.estimation.settings import FitnessSettings
from optreward.runs import StoredRun, status, upgrades
from optreward.runs.records import is_trained_by_hand, read_record
from optreward.runs.requests import ID, Request, Requests, in_turn
from optreward.runs.trainings import Record, Trainings
from optreward.trainers.life import TrainingOutcome, outcome_of
from optreward.workflows.result_tables import ResultTable, read_results

SEED = "seed"
NO_FITNESS = "it was told without a fitness"
ROUNDED = 1e-3  # the share by which a spreadsheet may have changed a number that it was given

warn = logging.getLogger(__name__).warning


def tell(run: StoredRun | str | Path, results: Any, *, correct: bool = False) -> int:
    """Store results, and give the number that were new. If any row is wrong, none is stored.

    Args:
        run: the folder that `ask` was given as `out`.
        results: a DataFrame, a list of mappings or the path of a CSV file, with the columns `id`
            and `fitness`. An empty fitness is a failure. Further columns of numbers are measures.
        correct: replace what was told before under the same ids. Otherwise other numbers for an id
            are refused.
    """
    folder = run.folder if isinstance(run, StoredRun) else Path(run).expanduser()
    record = read_record(folder)
    if not is_trained_by_hand(record):
        raise InputError(f"{folder} was not made by `ask`, so it takes no results.")
    stated = FitnessSettings.parse("fitness", record["spec"]["fitness"])
    table = read_results(results, [ID, FITNESS], "the results")
    with in_turn(folder):
        requests = _requests(table, Requests.of(folder).trainings)
        outcomes = _outcomes(table, requests, stated)
        store = Trainings(folder)
        is_finished = status.is_finished(folder)
        records = _new_records(table, requests, outcomes, store, is_finished, correct)
        if correct and records:
            status.mark_unfinished(folder)
        for new in records:
            store.add(new)
    if is_finished and records and not correct:
        warn("The run is finished, so they are only kept. A higher total may put them to use.")
    _warn_of_missing_measures(records, stated)
    if failed := [new[ID] for new in records if new["failure"]]:
        warn(
            "%d training(s) count as failed, the first with the id %d, since they have no fitness. "
            "If one has merely not ended, tell it again when it has.",
            len(failed),
            failed[0],
        )
    return len(records)


def _warn_of_missing_measures(records: list[Record], stated: FitnessSettings) -> None:
    for name in stated.goal.measures if stated.goal else ():
        if ids := [
            each[ID] for each in records if not each["failure"] and name not in each["numbers"]
        ]:
            warn("%d training(s) have no %s, the first with the id %d.", len(ids), name, ids[0])


def _requests(table: ResultTable, handed_out: list[Request]) -> list[Request]:
    """The one that each row answers. Its seed shows that the row is not another run's."""
    by_id = {float(request.id): request for request in handed_out}
    requests = []
    for row, number in enumerate(table.numbers(ID).tolist()):
        if number not in by_id:
            raise InputError(
                f"{table.place(row)}: this run has given no training with the id "
                f"{quote(table.cells(ID)[row])}. Its ids go from 1 to {len(handed_out):,}. Nothing "
                "was stored."
            )
        requests.append(by_id[number])
    if table.has(SEED):
        for row, (request, seed) in enumerate(zip(requests, table.numbers(SEED), strict=True)):
            if abs(seed - request.seed) > 10 * ROUNDED * request.seed:
                raise InputError(
                    f"{table.place(row)}: the training with the id {request.id} has the seed "
                    f"{request.seed}, not {seed:.0f}. If the row does belong to this run, remove "
                    "the column seed. Nothing was stored."
                )
    return requests


def _outcomes(
    table: ResultTable, requests: list[Request], stated: FitnessSettings
) -> list[TrainingOutcome]:
    fitness = table.numbers(FITNESS)
    stated.refuse_outside(NOTHING_MET.including(fitness[np.isfinite(fitness)]))
    wanted = stated.goal.measures if stated.goal else ()
    given = [{**each.candidate["reward"], **each.candidate["learner"]} for each in requests]
    asked = {name for values in given for name in values}
    overwritten = {name for name in asked & set(wanted) if _was_overwritten(table, name, given)}
    measures = table.measures(wanted, apart_from={ID, SEED, "formula", *asked} - overwritten)
    for name in wanted if np.isfinite(fitness).any() else ():
        if name not in measures:
            raise InputError(
                f"{table.source} has no measure {quote(name)}, which [fitness] names. Add that "
                f"column. Its other columns of numbers are: {', '.join(measures) or 'none'}."
            )
    outcomes = []
    for row, score in enumerate(fitness.tolist()):
        if math.isnan(score):
            outcomes.append(TrainingOutcome(failure=NO_FITNESS))
        else:
            numbers = {name: amounts[row] for name, amounts in measures.items()}
            outcomes.append(outcome_of({**numbers, FITNESS: score}))
    return outcomes


def _was_overwritten(table: ResultTable, name: str, given: list[dict[str, Any]]) -> bool:
    """Whether a column that `ask` gave holds something else now: the measure of that name."""
    if not table.has(name):
        return False
    asked = np.array([values.get(name, np.nan) for values in given], float)
    return not np.allclose(table.numbers(name), asked, rtol=10 * ROUNDED, atol=0, equal_nan=True)


def _new_records(
    table: ResultTable,
    requests: list[Request],
    outcomes: list[TrainingOutcome],
    store: Trainings,
    is_finished: bool,
    correct: bool,
) -> list[Record]:
    """A training counts with the first result that has a fitness. Any other is only kept."""
    counting = dict(store.by_key)
    by_id = {record[ID]: record for record in counting.values()}
    records = []
    for row, (request, outcome) in enumerate(zip(requests, outcomes, strict=True)):
        before = by_id.get(request.id)
        earlier = counting.get(request.key)
        mends = earlier and earlier["failure"] and not outcome.failure
        counts = not earlier or (mends and not is_finished)
        if before and (outcome.failure or not before["failure"]):
            difference = _difference(before, outcome)
            if not difference:
                continue
            if not correct:
                raise InputError(
                    f"{table.place(row)}: the training with the id {request.id} was told before, "
                    f"with {difference}. Remove the row, or add --correct to replace what was "
                    "told. Nothing was stored."
                )
            counts = before is earlier
        record = {
            "key": request.key if counts else f"{request.key} again as {request.id}",
            ID: request.id,
            "purpose": request.purpose,
            "lifetime": request.lifetime,
            SEED: request.seed,
            **request.candidate,
            **asdict(outcome),
            "log": "",
            upgrades.KEY: upgrades.RESULTS,
        }
        counting[record["key"]] = by_id[request.id] = record
        records.append(record)
    return records


def _difference(before: Record, outcome: TrainingOutcome) -> str:
    """In words. A file may be told again as it grows, so a number that it lacks is none."""
    if outcome.fitness is None:
        return ""
    then = {**before["numbers"], FITNESS: before[FITNESS]}
    for name, amount in {FITNESS: outcome.fitness, **outcome.numbers}.items():
        if name not in then:
            return f"no {name}"
        if not math.isclose(then[name], amount, rel_tol=ROUNDED):
            return f"the {name} {then[name]!r} and not {amount!r}"
    return ""
