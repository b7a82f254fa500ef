"""A run's record, run.json, and what it says of the run."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.runs import upgrades

FORMAT = 1


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


def read_record(folder: Path) -> dict[str, Any]:
    """A folder's run.json."""
    path = folder / "run.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no run.json.")
    record = read_json(path)
    stored_format = record.get("format") if isinstance(record, dict) else None
    if type(stored_format) is int and stored_format > FORMAT:
        raise InputError(
            f"{folder} has format {stored_format}, and this optreward reads {FORMAT}. "
            "Upgrade optreward."
        )
    is_ours = (
        stored_format == FORMAT and "command" in record and isinstance(record.get("identity"), dict)
    )
    if not is_ours:
        raise InputError(f"{path} was not written by optreward.")
    return upgrades.with_version(record)


def is_trained_by_hand(record: dict[str, Any]) -> bool:
    return bool(record.get("spec", {}).get("trainer", {}).get("external"))


def has_worlds(record: dict[str, Any]) -> bool:
    """Whether a run keeps tables for each world, as `evolve` does."""
    return "tables" in record


def holds_runs(record: dict[str, Any]) -> bool:
    """Whether a run's subfolders are runs too."""
    return record["command"] in ("reproduce", "sweep")


def holder_of(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    """The folder and record of the sweep or the reproduction that a run is a part of, if any."""
    for home in folder.absolute().parents[:2]:
        with suppress(InputError):
            record = read_record(home)
            if holds_runs(record):
                return home, record
    return None


def merit_of(candidate: dict[str, Any]) -> float:
    """The number by which a summary's candidate is ranked, unless it diverged."""
    if "merit" in candidate:
        return float(candidate["merit"]["value"])
    return float(candidate["fitness"]["mean"])


def standing_of(candidate: dict[str, Any]) -> tuple[bool, float]:
    """One that keeps the limits is ahead of any that does not."""
    return candidate.get("feasible", True), merit_of(candidate)
