"""How a run stands before it is finished.

Its driver keeps that in one small file, which it replaces whole, and removes at the end. Readers
change nothing in the folder, so they never disturb it.
"""

import heapq
import platform
import sys
import time
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.runs import finishing, trainings
from optreward.runs.records import (
    has_worlds,
    holds_runs,
    is_trained_by_hand,
    read_json,
    read_record,
    standing_of,
)

FILE = "status.json"
LOCK = ".lock"
OVERDUE = 600  # seconds without a bulletin, after which a driver on another host is taken as gone
LEADERS = 10
FAILURES = 10  # the latest, that are listed
CARRIED_OVER = {"failed", "failures", "worlds", "ranked"}

Status = dict[str, Any]

UNKNOWN: Status = {
    "finished": False,
    "confirmed": False,
    "writing": False,
    "finishing": False,
    "stage": None,
    "done": None,
    "seconds_left": None,
    "updated": None,
    "leaders": [],
    "failed": 0,
    "failures": [],
}


def is_finished(folder: Path) -> bool:
    return (folder / "summary.json").is_file()


def mark_unfinished(folder: Path) -> None:
    """Remove a result that no longer stands."""
    for outdated in ("summary.json", "report.html"):
        (folder / outdated).unlink(missing_ok=True)


def as_written(folder: Path) -> Status:
    """Empty if there is none, as in the runs of releases up to 0.2."""
    try:
        return dict(read_json(folder / FILE))
    except (InputError, TypeError, ValueError):
        return {}


def status_of(folder: Path, record: dict[str, Any]) -> Status:
    status = {"command": record["command"], "title": record.get("title", "")} | UNKNOWN
    if is_finished(folder):
        return status | _of_a_finished_run(folder, record)
    written = as_written(folder)
    status |= written
    status["writing"] = _is_writing(folder, record, written)
    status["finishing"] = finishing.request(folder, record) is not None
    ranked = status.pop("ranked", 0)
    if "trainer" in record.get("spec", {}) and not status["writing"]:
        status |= _of_stored_trainings(folder, record, status, ranked)
    return status | _of_inner_runs(folder, record, status) if holds_runs(record) else status


def failures_among(records: Iterable[trainings.Record]) -> Status:
    facts = *trainings.CANDIDATE, "failure", "log"
    failed = [record for record in records if record["failure"]]
    latest = [{key: each[key] for key in facts if key in each} for each in failed[-FAILURES:]]
    return {"failed": len(failed), "failures": latest}


def _of_a_finished_run(folder: Path, record: dict[str, Any]) -> Status:
    summary = read_json(folder / "summary.json")
    found: Status = {"finished": True, "confirmed": True, "stage": "finished", "done": 1.0}
    found |= {"seconds_left": 0.0, "writing": _is_writing(folder, record, {})}
    if "best" in summary:
        found["leaders"] = [summary["best"]]
    elif "candidates" in summary:
        sound = [each for each in summary["candidates"] if not each["diverged"]]
        found["leaders"] = heapq.nlargest(LEADERS, sound, key=standing_of)
    if has_worlds(record):
        found["worlds"] = [with_state(world, has_ended=True) for world in summary["replicates"]]
    if "trainer" in record.get("spec", {}):
        found |= failures_among(trainings.latest(trainings.seen(folder)))
    return found


def with_state(world: dict[str, Any], has_ended: bool) -> dict[str, Any]:
    ending = "lasted" if has_ended else "unfinished"
    return world | {"state": "died out" if world["extinct"] else ending}


def _of_stored_trainings(
    folder: Path, record: dict[str, Any], status: Status, ranked: int
) -> Status:
    """They may be newer than the last bulletin, which had `ranked` so many."""
    records = trainings.latest(trainings.seen(folder))
    found = failures_among(records)
    if is_trained_by_hand(record) and (total := record["spec"]["search"].get("total_lifetimes")):
        found["done"] = min(len(records) / total, 1)
    if not status["leaders"] and (leaders := trainings.by_plain_mean(records)[:LEADERS]):
        return found | {"leaders": leaders, "by_plain_mean": True}
    return found | {"unranked": max(len(records) - ranked, 0) if ranked else 0}


def is_writing(folder: Path) -> bool:
    return _is_writing(folder, read_record(folder), as_written(folder))


def _is_writing(folder: Path, record: dict[str, Any], written: Status) -> bool:
    """A lock says so exactly, but on a shared disk it may hold only within one host."""
    attempt = (record.get("attempts") or [{}])[-1]
    is_locked = _is_locked(folder)
    is_here = attempt.get("machine", {}).get("host") == platform.node()
    if is_locked or (is_here and is_locked is not None):
        return bool(is_locked)
    if "seconds" in attempt or not written.get("writing"):
        return False
    return time.time() < datetime.fromisoformat(written["updated"]).timestamp() + OVERDUE


def _is_locked(folder: Path) -> bool | None:
    """None where that cannot be asked. A writer that starts meanwhile waits for this to end."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        with (folder / LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    except OSError:
        return None
    return False


def _of_inner_runs(folder: Path, record: dict[str, Any], own: Status) -> Status:
    """A sweep or a reproduction stands as its latest unfinished run does, but for the totals."""
    pattern = "*/run.json" if record["command"] == "sweep" else "*/*/run.json"
    files = sorted(folder.glob(pattern), key=lambda file: file.stat().st_mtime)
    runs = {file.parent: is_finished(file.parent) for file in files}
    planned = len(record["spec"].get("cases", ())) if record["command"] == "sweep" else 0
    finished = sum(runs.values())
    found: Status = {
        "runs": [
            {"run": run.relative_to(folder).as_posix(), "finished": has_ended}
            for run, has_ended in runs.items()
        ],
        "planned_runs": planned or None,
        "done": min(finished / planned, 1) if planned else None,
    }
    going = [run for run, has_ended in runs.items() if not has_ended]
    if not going:
        return found
    inner = status_of(going[-1], read_record(going[-1]))
    found |= {key: inner[key] for key in inner.keys() - {"command", "title", "done", "finished"}}
    found["writing"] = own["writing"] or inner["writing"]
    found |= {"current": going[-1].relative_to(folder).as_posix(), "seconds_left": None}
    if planned and inner["done"] is not None:
        found["done"] = min((finished + inner["done"]) / planned, 1)
        if inner["seconds_left"] is not None and inner["done"] < 1:
            each = inner["seconds_left"] / (1 - inner["done"])
            found["seconds_left"] = each * planned * (1 - found["done"])
    return found
