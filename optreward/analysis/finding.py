"""From the paths that a user names to the logs and worlds that they hold."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from optreward.analysis import csv_logs, run_logs
from optreward.analysis.logs import Log
from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.runs import Run
from optreward.runs.run import read_record

MAX_LOGS = 500_000
SUFFIXES = tuple(f"{text}{zipped}" for text in (".csv", ".tsv") for zipped in ("", ".gz"))

Source = str | os.PathLike[str] | Run
Sources = Source | Iterable[Source]


class Found(NamedTuple):
    logs: list[Log]
    worlds: pd.DataFrame
    """group, strategy, replicate, steps and extinct, also of worlds that logged no lineage."""


def paths_of(sources: Sources) -> list[Path]:
    listed = [sources] if isinstance(sources, str | os.PathLike | Run) else list(sources)
    if not listed:
        raise InputError("Name at least one run folder, CSV file, or folder that holds them.")
    return [each.folder if isinstance(each, Run) else Path(each).expanduser() for each in listed]


def find(sources: Sources, strategy: str | None = None, replicate: int | None = None) -> Found:
    logs: list[Log] = []
    runs: dict[Path, tuple[str, list[run_logs.World]]] = {}
    for path in _places(paths_of(sources)):
        if not path.is_dir():
            logs.append(csv_logs.of_file(path))
        elif (record := read_record(path))["command"] == "search":
            logs.append(run_logs.of_search(path))
        else:
            worlds, own = run_logs.of_evolve(path, record)
            logs += own
            runs[path] = _conditions(record["identity"]), worlds
        refuse_past(MAX_LOGS, len(logs), "The logs", "Analyse fewer at a time.")
    apart = len({conditions for conditions, _ in runs.values()}) > 1
    rows = [
        (f"{path} {world.strategy}" if apart else world.strategy, *world)
        for path, (_, worlds) in runs.items()
        for world in worlds
    ]
    found = Found(logs, pd.DataFrame(rows, columns=["group", *run_logs.World._fields]))
    if not logs and not rows:
        raise InputError("No world of these runs has been saved yet. Try again in a moment.")
    found = _only(_only(found, "strategy", strategy and strategy.upper()), "replicate", replicate)
    for log in found.logs:
        if log.genes != (first := found.logs[0]).genes:
            line = f", line {log.layout.header.line}" if isinstance(log, csv_logs.CsvLog) else ""
            raise InputError(
                f"{log.source}{line}: its channels ({', '.join(log.genes)}) differ from those of "
                f"{first.source} ({', '.join(first.genes)}). Analyse them apart."
            )
    return found


def _conditions(identity: dict[str, Any]) -> str:
    """Worlds of runs that agree in this are samples of the same thing."""
    return json.dumps({k: v for k, v in identity.items() if k.startswith(("domain.", "learner."))})


def _only(found: Found, key: str, wanted: str | int | None) -> Found:
    if wanted is None:
        return found
    present = {*found.worlds[key], *(getattr(log, key) for log in found.logs)} - {None}
    if wanted not in present:
        known = sorted(present)
        mend = suggest(wanted, known) if key == "strategy" else f"The last is {max(known)}."
        mend = mend if known else "Only evolve runs have strategies."
        raise InputError(f"There is no world with the {key} {quote(wanted)}. {mend}")
    logs = [log for log in found.logs if getattr(log, key) == wanted]
    return Found(logs, found.worlds[found.worlds[key] == wanted])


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
            raise InputError(
                f"{path} holds no lineage. That comes from evolve, from search with "
                "search.method = 'genetic', or as CSV files in PredPreyGrass's layout."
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
    if command := _command(folder):
        if command == "evolve" or (folder / "lineage.parquet").is_file():
            yield folder
        if command != "reproduce":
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


def _command(folder: Path) -> str | None:
    """What made the folder, if it is one of our runs. Other programs write a run.json too."""
    try:
        return str(read_record(folder)["command"])
    except InputError:
        if (folder / "spec.toml").exists() and (folder / "run.json").exists():
            raise
        return None
