"""From the paths that a user names to the logs and worlds that they hold."""

import itertools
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
from optreward.analysis.places import places_of
from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.ecology.settings import RULES_HASH, Ecology
from optreward.runs import StoredRun
from optreward.runs.records import has_worlds, read_record
from optreward.runs.status import is_finished

MAX_LOGS = 500_000

Source = str | os.PathLike[str] | StoredRun
Sources = Source | Iterable[Source]
Strategies = str | Iterable[str] | None
Replicates = int | Iterable[int] | None


class FoundLogs(NamedTuple):
    logs: list[Log]
    worlds: pd.DataFrame
    """The table that `worlds_of` gives, which also has the worlds that logged no lineage.

    `is_repeat` marks one that another row holds too. It is not among the logs.
    """
    cautions: list[str]
    """What a reader of their analysis should know. Each has been logged as a warning."""


def paths_of(sources: Sources) -> list[Path]:
    several = isinstance(sources, Iterable) and not isinstance(sources, str | pd.DataFrame)
    listed: list[Any] = list(sources) if several else [sources]  # type: ignore[arg-type]
    if not listed or not all(
        isinstance(source, str | os.PathLike | StoredRun) for source in listed
    ):
        raise InputError("Name at least one run folder, CSV file, or folder that holds them.")
    return [
        source.folder if isinstance(source, StoredRun) else Path(source).expanduser()
        for source in listed
    ]


def selection(wanted: Strategies | Replicates) -> list[Any]:
    """The strategies or replicates to keep, as a list. An empty one keeps all."""
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    given: list[Any] = list(wanted) if several else [wanted]  # type: ignore[arg-type]
    kept: list[Any] = []
    for item in given:
        if isinstance(item, str):
            kept.append(item.upper())
        elif isinstance(item, Integral):
            kept.append(int(item))
        elif item is not None:
            kept.append(item)
    return kept


def worlds_of(runs: Mapping[Path, dict[str, Any]]) -> pd.DataFrame:
    """From the records of evolve runs, each world's outcome, `treatment`, `seed` and `log`.

    The worlds of one `group` differ in no more than their lengths, so they share a survival curve.
    """
    evolutions = {path: record["spec"]["evolution"] for path, record in runs.items()}
    conditions = {path: _conditions(record) for path, record in runs.items()}
    names = _names(
        {path: conditions[path] | {"evolution.steps": evolutions[path]["steps"]} for path in runs}
    )
    strategies = {name for evolution in evolutions.values() for name in evolution["strategies"]}
    are_alike = all(one == other for one, other in itertools.pairwise(conditions.values()))
    rows = []
    for path, record in runs.items():
        origin = path, record["identity"]["seed"], json.dumps(conditions[path], sort_keys=True)
        for world, log in run_logs.of_evolve(path, record):
            if not names[path]:
                log.treatment = world.strategy
            elif len(strategies) > 1:
                log.treatment = f"{names[path]}, {world.strategy}"
            else:
                log.treatment = names[path]
            group = world.strategy if are_alike else f"{path} {world.strategy}"
            rows.append((group, *world, *origin, log.treatment, log))
    origins = ["run", "seed", "conditions", "treatment", "log"]
    return pd.DataFrame(rows, columns=["group", *run_logs.WorldOutcome._fields, *origins])


def find(sources: Sources, strategy: Strategies = None, replicate: Replicates = None) -> FoundLogs:
    found = _everything(list(places_of(paths_of(sources))))
    found = _only(found, "strategy", selection(strategy))
    found = _only(found, "replicate", selection(replicate))
    found = _without_repeated_worlds(found)
    found.cautions.extend(_share_channels(found.logs))
    _check_same_genes(found.logs)
    found = _without_copies(found)
    for caution in found.cautions:
        logging.getLogger(__name__).warning("%s", caution)
    found.cautions.extend(cautions_of(found.logs))
    return found


def _everything(places: list[Path]) -> FoundLogs:
    """The logs and worlds of some run folders and files."""
    evolve_runs = {}
    cautions = []
    for folder in filter(Path.is_dir, places):
        record = read_record(folder)
        if has_worlds(record):
            evolve_runs[folder] = record
        if not is_finished(folder):
            cautions.append(
                f"{folder} is unfinished. It is taken as last saved, with the living censored."
            )
    count = len(places) - len(evolve_runs) + sum(map(_logged_worlds, evolve_runs.values()))
    refuse_past(MAX_LOGS, count, "The logs", "Analyse fewer at a time.")
    worlds = worlds_of(evolve_runs)
    logs: list[Log] = []
    for path in places:
        if path not in evolve_runs:
            logs.append(run_logs.of_search(path) if path.is_dir() else csv_logs.of_file(path))
        elif _logged_worlds(evolve_runs[path]):
            logs += worlds["log"][worlds["run"] == path].tolist()
    if not logs and worlds.empty:
        raise InputError("No world of these runs has been saved yet. Try again in a moment.")
    return FoundLogs(logs, worlds, cautions)


def _logged_worlds(record: dict[str, Any]) -> int:
    """The number of an evolve run's worlds that log their lineage."""
    if "lineage" not in record["tables"]:
        return 0
    evolution = record["spec"]["evolution"]
    return int(evolution["replicates"] * len(evolution["strategies"]))


def _check_same_genes(logs: list[Log]) -> None:
    for log in logs[1:]:
        if log.genes != logs[0].genes:
            line = f", line {log.layout.header.line}" if isinstance(log, csv_logs.CsvLog) else ""
            raise InputError(
                f"{log.source}{line}: its channels ({', '.join(log.genes)}) differ from those of "
                f"{logs[0].source} ({', '.join(logs[0].genes)}). Analyse them apart."
            )


def _share_channels(logs: list[Log]) -> Iterator[str]:
    """Treatments may differ in their genes. Weights are then tallied only where all have them."""
    if all(log.heredity for log in logs) and len({tuple(log.channels) for log in logs}) > 1:
        every = dict.fromkeys(name for log in logs for name in log.channels)
        common = set(every).intersection(*(log.channels for log in logs))
        for log in logs:
            log.channels = [name for name in every if name in common]
        others = ", ".join(name for name in every if name not in common)
        yield f"Only some worlds have {others}. Tables that pool all worlds leave those out."


def _without_repeated_worlds(found: FoundLogs) -> FoundLogs:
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


def _without_copies(found: FoundLogs) -> FoundLogs:
    if copies := repeats.copies(found.logs):
        copy, original = (found.logs[number].name for number in min(copies.items()))
        found.cautions.append(
            f"{len(copies):,} log(s) repeat the lives of others, as {copy} does those of "
            f"{original}. Each world counts once."
        )
    return found._replace(logs=[log for place, log in enumerate(found.logs) if place not in copies])


def _conditions(record: dict[str, Any]) -> dict[str, Any]:
    """The settings in which runs must agree, for their worlds to be samples of the same thing."""
    domain = {f"domain.{key}": value for key, value in Ecology.of_run(record).as_json().items()}
    identity = record["identity"]  # It tells files by their contents.
    keys = [key for key in identity if key.startswith(("domain.", "learner.", RULES_HASH))]
    return domain | {key: identity[key] for key in keys}


def _names(conditions: dict[Path, dict[str, Any]]) -> dict[Path, str]:
    """Each run's treatment: the settings in which it differs from the others.

    Rules that differ only in their code are named by their first run. A run without rules does
    not differ in their settings too.
    """
    with_rules = next((keys for keys in conditions.values() if keys["domain.rules"]), {})
    shown = []
    for keys in conditions.values():
        compared = keys | {RULES_HASH: None}
        if not keys["domain.rules"]:
            compared["domain.rule_settings"] = with_rules.get("domain.rule_settings")
        shown.append(compared)
    names = dict(zip(conditions, treatments.names_of(shown), strict=True))

    first_runs: dict[str, dict[str | None, Path]] = {}  # by name, and by the hash of the rules
    for run, name in names.items():
        first_runs.setdefault(name, {}).setdefault(conditions[run].get(RULES_HASH), run)
    for run, name in names.items():
        if len(first_runs[name]) > 1:
            first = first_runs[name][conditions[run].get(RULES_HASH)]
            names[run] = f"{name}, the rules of {first}".lstrip(", ")
    return names


def _only(found: FoundLogs, key: str, wanted: list[Any]) -> FoundLogs:
    if not wanted:
        return found
    present = {*found.worlds[key], *(getattr(log, key) for log in found.logs)} - {None}
    for item in wanted:
        if item in present:
            continue
        if not present:
            mend = "Only evolve runs have strategies."
        elif key == "strategy":
            mend = suggest(item, sorted(present))
        else:
            mend = f"The last is {max(present)}."
        raise InputError(f"There is no world with the {key} {quote(item)}. {mend}")
    logs = [log for log in found.logs if getattr(log, key) in wanted]
    lost = [
        log.source for log in found.logs if not log.strategy and getattr(log, key) not in wanted
    ]
    if lost:
        found.cautions.append(f"--{key} leaves out {quote(lost)}.")
    return found._replace(logs=logs, worlds=found.worlds[found.worlds[key].isin(wanted)])
