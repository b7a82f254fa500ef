"""The run folders and files with a lineage, at or below the paths that a user names."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from optreward.analysis import csv_logs
from optreward.core.errors import InputError, quote
from optreward.runs.records import has_worlds, holds_runs, read_record

SUFFIXES = ".csv", ".csv.gz", ".tsv", ".tsv.gz"

warn = logging.getLogger(__name__).warning


def places_of(paths: list[Path]) -> Iterator[Path]:
    """Each run folder and file, once."""
    seen = set()
    for path in paths:
        for place in _places_at(path):
            if place.resolve() in seen:
                warn("%s is named twice, and is read once.", place)
            else:
                seen.add(place.resolve())
                yield place


def _places_at(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a run folder or a CSV file.")
    if not path.is_dir():
        return [path]
    skipped: list[str] = []
    try:
        places = list(_within(path, skipped, entered=set()))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if not places:
        for parent in path.resolve().parents[:2]:
            if _record(parent):
                raise InputError(f"{path} holds no lineage by itself. Name its run, {parent}.")
        raise InputError(
            f"{path} holds no lineage. That comes from evolve, from search with "
            "search.method = 'genetic', or as CSV files in PredPreyGrass's layout or the "
            "ALife format."
        )
    if skipped:
        warn("%s: skipping what holds no lineage: %s.", path, quote(skipped))
    return places


def _within(folder: Path, skipped: list[str], entered: set[Path]) -> Iterator[Path]:
    """Walk a folder. This adds to `skipped` the CSV files that are no logs."""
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
            if path.resolve() not in entered:
                yield from _within(path, skipped, entered)
        elif path.name.lower().endswith(SUFFIXES):
            if csv_logs.looks_like_a_log(path):
                yield path
            else:
                skipped.append(path.name)


def _record(folder: Path) -> dict[str, Any] | None:
    """A folder's record, if it is one of our runs. Other programs write a run.json too."""
    try:
        return read_record(folder)
    except InputError:
        if (folder / "spec.toml").exists() and (folder / "run.json").exists():
            raise
        return None
