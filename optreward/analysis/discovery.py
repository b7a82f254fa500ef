"""From the paths that a user names to the logs and worlds that they hold."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from optreward.analysis import csv_logs, repeats, run_logs, treatments
from optreward.analysis.logs import Log, cautions_of
from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.ecology.settings import RULES_HASH, Ecology
from optreward.runs import StoredRun
from optreward.runs.run import has_worlds, holds_runs, read_record

MAX_LOGS = 500_000
SUFFIXES = tuple(f"{text}{zipped}" for text in (".csv", ".tsv") for zipped in ("", ".gz"))

Source = str | os.PathLike[str] | StoredRun
Sources = Source | Iterable[Source]
Strategies = str | Iterable[str] | None
Replicates = int | Iterable[int] | None


class Found(NamedTuple):
    logs: list[Log]
    worlds: pd.DataFrame
    """As `worlds_of` gives them, also those that logged no lineage.

    `is_repeat` marks one that another row holds too. It is not among the logs.
    """
    cautions: list[str]
    """What a reader of their analysis should know. Each has been logged as a warning."""


def paths_of(sources: Sources) -> list[Path]:
    several = isinstance(sources, Iterable) and not isinstance(sources, str | pd.DataFrame)
    listed: list[Any] = list(sources) if several else [sources]  # type: ignore[arg-type]
    if not listed or not all(isinstance(each, str | os.PathLike | StoredRun) for each in listed):
        raise InputError("Name at least one run folder, CSV file, or folder that holds them.")
    return [
        each.folder if isinstance(each, StoredRun) else Path(each).expanduser() for each in listed
    ]


def selection(wanted: Strategies | Replicates) -> list[Any]:
    """Strategies or replicates to keep. None of them keeps all."""
    given = (
        list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    )
    numbers = (int(each) if isinstance(each, Integral) else each for each in given)
    return [each.upper() if isinstance(each, str) else each for each in numbers if each is not None]


def worlds_of(runs: Mapping[Path, dict[str, Any]]) -> pd.DataFrame:
    """From the records of evolve runs, each world's outcome, `treatment`, `seed` and `log`.

    The worlds of one `group` differ in no more than their lengths, so they share a survival curve.
    """
    conditions = [_conditions(record) for record in runs.values()]
    lengths = [
        {"evolution.steps": record["spec"]["evolution"]["steps"]} for record in runs.values()
    ]
    names = _names([own | more for own, more in zip(conditions, lengths, strict=True)], list(runs))
    strategies = {
        name for record in runs.values() for name in record["spec"]["evolution"]["strategies"]
    }
    rows, apart = [], any(own != conditions[0] for own in conditions)
    for (path, record), own, name in zip(runs.items(), conditions, names, strict=True):
        origin = path, record["identity"]["seed"], json.dumps(own, sort_keys=True)
        for world, log in run_logs.of_evolve(path, record):
            log.treatment = (
                f"{name}, {world.strategy}"
                if name and len(strategies) > 1
                else name or world.strategy
            )
            group = f"{path} {world.strategy}" if apart else world.strategy
            rows.append((group, *world, *origin, log.treatment, log))
    origins = ["run", "seed", "conditions", "treatment", "log"]
    return pd.DataFrame(rows, columns=["group", *run_logs.WorldOutcome._fields, *origins])


def find(sources: Sources, strategy: Strategies = None, replicate: Replicates = None) -> Found:
    places, runs, cautions = list(_places(paths_of(sources))), {}, []
    for path in filter(Path.is_dir, places):
        if has_worlds(record := read_record(path)):
            runs[path] = record
        if not (path / "summary.json").is_file():
            cautions.append(
                f"{path} is unfinished. It is taken as last saved, with the living censored."
            )
    sizes = (
        record["spec"]["evolution"] for record in runs.values() if "lineage" in record["tables"]
    )
    most = (
        len(places) - len(runs) + sum(own["replicates"] * len(own["strategies"]) for own in sizes)
    )
    refuse_past(MAX_LOGS, most, "The logs", "Analyse fewer at a time.")
    table, logs = worlds_of(runs), list[Log]()
    for path in places:
        if path not in runs:
            logs.append(run_logs.of_search(path) if path.is_dir() else csv_logs.of_file(path))
        elif "lineage" in runs[path]["tables"]:
            logs += table["log"][table["run"] == path].tolist()
    found = Found(logs, table, cautions)
    if not logs and table.empty:
        raise InputError("No world of these runs has been saved yet. Try again in a moment.")
    found = _only(_only(found, "strategy", selection(strategy)), "replicate", selection(replicate))
    found = _without_repeated_worlds(found)
    cautions += _share_channels(found.logs)
    for log in found.logs:
        if log.genes != (first := found.logs[0]).genes:
            line = f", line {log.layout.header.line}" if isinstance(log, csv_logs.CsvLog) else ""
            raise InputError(
                f"{log.source}{line}: its channels ({', '.join(log.genes)}) differ from those of "
                f"{first.source} ({', '.join(first.genes)}). Analyse them apart."
            )
    found = _without_copies(found)
    for caution in cautions:
        logging.getLogger(__name__).warning("%s", caution)
    cautions += cautions_of(found.logs)
    return found


def _share_channels(logs: list[Log]) -> Iterator[str]:
    """Treatments may differ in their genes. Weights are then tallied only where all have them."""
    if all(log.heredity for log in logs) and len({tuple(log.channels) for log in logs}) > 1:
        every = dict.fromkeys(name for log in logs for name in log.channels)
        common = set(every).intersection(*(log.channels for log in logs))
        for log in logs:
            log.channels = [name for name in every if name in common]
        others = ", ".join(name for name in every if name not in common)
        yield f"Only some worlds have {others}. Tables that pool all worlds leave those out."


def _without_repeated_worlds(found: Found) -> Found:
    logged = set(map(id, found.logs))
    with_lineage = [id(log) in logged for log in found.worlds["log"]]
    worlds = found.worlds.assign(is_repeat=repeats.repeated_worlds(found.worlds, with_lineage))
    again = worlds[worlds["is_repeat"]]
    if len(again):
        found.cautions.append(
            f"{len(again):,} world(s) have the settings and seed of others, the first in "
            f"{again['run'].iloc[0]}. Each world counts once. For more worlds, give each run its "
            "own seed."
        )
    left_out = set(map(id, again["log"]))
    return found._replace(
        logs=[log for log in found.logs if id(log) not in left_out], worlds=worlds
    )


def _without_copies(found: Found) -> Found:
    if copies := repeats.copies(found.logs):
        copy, original = (found.logs[number].name for number in min(copies.items()))
        found.cautions.append(
            f"{len(copies):,} log(s) repeat the lives of others, as {copy} does those of "
            f"{original}. Each world counts once."
        )
    return found._replace(logs=[log for at, log in enumerate(found.logs) if at not in copies])


def _conditions(record: dict[str, Any]) -> dict[str, Any]:
    """Worlds of runs that agree in this are samples of the same thing."""
    domain = {f"domain.{key}": own for key, own in Ecology.of_run(record).as_json().items()}
    identity = record["identity"]  # It tells files by their contents.
    keys = [key for key in identity if key.startswith(("domain.", "learner.", RULES_HASH))]
    return domain | {key: identity[key] for key in keys}


def _names(conditions: list[dict[str, Any]], runs: list[Path]) -> list[str]:
    """Rules that differ only in their code are named by their first run.

    A run without rules does not differ in their settings too.
    """
    ruled = next((own for own in conditions if own["domain.rules"]), {})
    settings = {"domain.rule_settings": ruled.get("domain.rule_settings")}
    shown = [
        own | ({} if own["domain.rules"] else settings) | {RULES_HASH: None} for own in conditions
    ]
    names, firsts = treatments.names_of(shown), dict[str, dict[Any, Path]]()
    for name, own, run in zip(names, conditions, runs, strict=True):
        firsts.setdefault(name, {}).setdefault(own.get(RULES_HASH), run)
    return [
        f"{name}, the rules of {firsts[name][own.get(RULES_HASH)]}".lstrip(", ")
        if len(firsts[name]) > 1
        else name
        for name, own in zip(names, conditions, strict=True)
    ]


def _only(found: Found, key: str, wanted: list[Any]) -> Found:
    if not wanted:
        return found
    present = {*found.worlds[key], *(getattr(log, key) for log in found.logs)} - {None}
    for each in wanted:
        if each not in present:
            known = sorted(present)
            mend = suggest(each, known) if key == "strategy" else f"The last is {max(known)}."
            mend = mend if known else "Only evolve runs have strategies."
            raise InputError(f"There is no world with the {key} {quote(each)}. {mend}")
    logs = [log for log in found.logs if getattr(log, key) in wanted]
    lost = [
        log.source for log in found.logs if not log.strategy and getattr(log, key) not in wanted
    ]
    if lost:
        found.cautions.append(f"--{key} leaves out {quote(lost)}.")
    return found._replace(logs=logs, worlds=found.worlds[found.worlds[key].isin(wanted)])


def _places(paths: list[Path]) -> Iterator[Path]:
    """Each run folder and file, once."""
    seen, warn = set(), logging.getLogger(__name__).warning
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Name a run folder or a CSV file.")
        skipped: list[str] = []
        try:
            places = list(_within(path, skipped, set())) if path.is_dir() else [path]
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
        if not places:
            if run := next(filter(_record, path.resolve().parents[:2]), None):
                raise InputError(f"{path} holds no lineage by itself. Name its run, {run}.")
            raise InputError(
                f"{path} holds no lineage. That comes from evolve, from search with "
                "search.method = 'genetic', or as CSV files in PredPreyGrass's layout or the "
                "ALife format."
            )
        if skipped:
            warn("%s: skipping what holds no lineage: %s.", path, quote(skipped))
        for place in places:
            if place.resolve() in seen:
                warn("%s is named twice, and is read once.", place)
            else:
                seen.add(place.resolve())
                yield place


def _within(folder: Path, skipped: list[str], entered: set[Path]) -> Iterator[Path]:
    entered.add(folder.resolve())
    if record := _record(folder):
        if has_worlds(record) or (folder / "lineage.parquet").is_file():
            yield folder
        if not holds_runs(record):
            return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            yield from () if path.resolve() in entered else _within(path, skipped, entered)
        elif path.name.lower().endswith(SUFFIXES):
            if csv_logs.looks_like_a_log(path):
                yield path
            else:
                skipped.append(path.name)


def _record(folder: Path) -> dict[str, Any] | None:
    """The folder's, if it is one of our runs. Other programs write a run.json too."""
    try:
        return read_record(folder)
    except InputError:
        if (folder / "spec.toml").exists() and (folder / "run.json").exists():
            raise
        return None
