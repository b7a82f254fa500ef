"""A trainer's failures in words: what they share, what was done about them, and how they count."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from optreward.analysis.failures import FailureCondition, independent, meets, shared_values
from optreward.reports import facts, wording
from optreward.runs import StoredRun

FEWEST_CANDIDATES = 3  # whose failures make a pattern, unless one fails again


def failure_findings(run: StoredRun) -> list[str]:
    table = run.trainings
    failures = int((table["failure"] != "").sum())
    if not failures:
        return []
    if "retries" not in run.summary:  # It was stored by a release that tried nothing again.
        table = table.assign(retry=0, counted=True)
    opening = f"Of {wording.count(len(table), 'training')}, {failures:,} failed."
    return [f"{opening} {_pattern(run, table)}", *_treatment(run, table), *_finalists(run)]


def _pattern(run: StoredRun, table: pd.DataFrame) -> str:
    values = table[facts.searched_columns(run)]
    if len(values.drop_duplicates()) == 1:
        return "There was no other candidate with which to compare that."
    failed = (table["failure"] != "").to_numpy()
    sentences: list[str] = []
    rest = np.ones(len(table), bool)
    while conditions := _shared(table[rest], values[rest]):
        inside = rest & meets(values, conditions)
        rest &= ~inside
        shared = " and ".join(
            _in_words(condition, values[condition.column]) for condition in conditions
        )
        failures_there = int(failed[inside].sum())
        if failures_there == failed.sum():
            among = "All"
        elif sentences:
            among = "Of the rest,"
        else:
            among = "Of these,"
        sentences.append(
            f"{among} {failures_there:,} had {shared}, which is more than chance explains: "
            f"{failed[inside].mean():.0%} of the trainings there failed, against "
            f"{failed[rest].mean():.0%} elsewhere."
        )
    if sentences:
        return " ".join(sentences)
    if run.summary["failed"]:
        return "No value of a term or setting was shown to go with them."
    return "No value of a term or setting goes with them, so they look like chance."


def _shared(table: pd.DataFrame, values: pd.DataFrame) -> list[FailureCondition]:
    """What the failures have in common. Retries are not tested, since failures bring them about."""
    failed = (table["failure"] != "").to_numpy()
    first = (table["retry"] == 0).to_numpy()
    tested = first & ~table["stopped"].to_numpy()
    tested[tested] = independent(table["seed"][tested], failed[tested])
    conditions = shared_values(values[tested], failed[tested])
    there = failed & meets(values, conditions)
    # A lost node can end many lifetimes of the one or two candidates that were training.
    widespread = len(values[there].drop_duplicates()) >= FEWEST_CANDIDATES
    lasting = (there & (table["counted"].to_numpy() | ~first)).any()
    return conditions if widespread or lasting else []


def _in_words(condition: FailureCondition, column: pd.Series) -> str:
    name = condition.column
    if condition.word is not None:
        return f"{name} = {condition.word}"
    values = column.to_numpy(float)
    held = np.unique(values[(condition.low <= values) & (values <= condition.high)])
    if len(held) == 1:
        return f"{name} = {wording.value(held[0])}"
    low = wording.value(_rounded_down(held[0], values))
    high = wording.value(0 - _rounded_down(-held[-1], -values))
    if held[-1] == values.max():
        return f"{name} at {low} or above"
    if held[0] == values.min():
        return f"{name} at {high} or below"
    return f"{name} from {low} to {high}"


def _rounded_down(edge: float, values: np.ndarray) -> float:
    """An edge, rounded down to as few digits as leave every lower value below it."""
    below = values[values < edge].max(initial=-np.inf)
    for digits in range(2, 7):
        unit = 10.0 ** (np.floor(np.log10(abs(edge) or 1)) + 1 - digits)
        rounded = np.floor(edge / unit + 1e-9) * unit
        if rounded > below + 1e-9 * unit:
            return float(rounded)
    return edge


def _treatment(run: StoredRun, table: pd.DataFrame) -> Iterator[str]:
    """What was tried again, and what the failures that remained count as."""
    summary = run.summary
    if summary.get("retries"):
        note = (
            f"Trying again took {wording.count(summary['retries'], 'training')}, on top of the "
            f"run's {wording.count(summary['lifetimes'], 'lifetime')}."
        )
        replacing = table[table["counted"] & (table["retry"] > 0) & (table["failure"] == "")]
        if len(replacing):
            note += (
                f" In {wording.count(len(replacing), 'lifetime')} the failure was taken for "
                "chance, so the fitness is that of a retry that finished."
            )
        yield note
    if not summary["failed"]:
        return
    stated = run.record["spec"]["trainer"]["failed_fitness"] is not None
    note = f"In the end, {wording.count(summary['failed'], 'lifetime')} counted as failed."
    if summary["failed_fitness"] is None:
        note += (
            " To give such a lifetime a fitness, resume with --set trainer.failed_fitness=VALUE."
        )
    else:
        why = "as trainer.failed_fitness says" if stated else _lowest(run)
        note += f" Each counts as a fitness of {wording.number(summary['failed_fitness'])}, {why}."
    if facts.is_search(run) and not stated:
        note += " While choosing, a candidate with such a failure ranked behind all without one."
    yield f"{note} To train them afresh, resume with --set trainer.retry_failed=true."


def _lowest(run: StoredRun) -> str:
    least, _ = run.record["spec"].get("fitness", {}).get("range") or (None, None)
    if least == run.summary["failed_fitness"]:
        return "the lowest that fitness.range allows"
    return "the lowest that was seen"


def _finalists(run: StoredRun) -> Iterator[str]:
    stated = run.record["spec"]["trainer"]["failed_fitness"] is not None
    for name, row in run.finalists[run.finalists["failed"] > 0].iterrows():
        who = name.capitalize() if isinstance(name, str) else f"Candidate {name!s}"
        lived = wording.count(int(row["n"]), "lifetime")
        note = f"{who} failed in {int(row['failed'])} of its {lived}"
        if pd.isna(row["mean"]):
            note += ", so no fitness is given for it"
        elif not stated:
            note += ", so its fitness depends on what a failure is worth"
        lifetimes = run.lifetimes[run.lifetimes["candidate"] == name]
        finished = lifetimes["fitness"][~lifetimes["failed"]]
        if len(finished):
            note += f". Those that finished scored {wording.number(finished.mean())} on average"
        yield f"{note}."
