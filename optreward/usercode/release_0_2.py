"""What the trainings that release 0.2.0 stored depend on.

It wrote no file of dependencies. Its run.json has `code`: the trainer's name or hash, and the
hashes of its files at the start of the last attempt. Each training has the hashes of those that it
`read`.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

SECOND = 1_000_000_000  # nanoseconds

_ENVIRONMENT = "the environment "
"""How the hashes of registered Gymnasium environments were named, among those of files."""


def dependencies_of(run: Path) -> dict[str, Any] | None:
    """The fields of its `Dependencies`. None unless that release stored all of its trainings."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if not (run / "parts").is_dir():
            return None
        # Once a later release has taken the folder over, the earlier record lies in a subfolder.
        records = _parsed([run / "run.json", *sorted(run.glob("*/run.json"))])
        record = next((each for each in records if "code" in each), None)
        if record is None:
            return None
        hashes: dict[str, str] = {}
        for training in _parsed(sorted(run.glob("parts/*.json"))):
            read = training["read"]
            if not training["failure"]:
                hashes |= read
        hashes |= record["code"]["files"]
        environments = {name: hashes[name] for name in hashes if name.startswith(_ENVIRONMENT)}
        return {
            "home": record["spec"]["trainer"]["folder"],
            "definitions": {"the trainer": record["code"]["program"], **environments},
            "files": {name: hashes[name] for name in hashes if name not in environments},
            "periods": _periods(run, record["attempts"]),
        }
    return None


def _parsed(paths: list[Path]) -> Iterator[Any]:
    for path in paths:
        with suppress(OSError, ValueError):  # A damaged one is trained again.
            yield json.loads(path.read_bytes())


def _periods(run: Path, attempts: list[dict[str, Any]]) -> list[list[int]]:
    """When trainings ran. An attempt's start was rounded down to a second."""
    traces = [*run.glob("parts/*.json"), *run.glob("logs/*"), *run.glob("logs/*/*.log")]
    times = [path.stat().st_mtime_ns for path in traces]
    starts = [
        int(datetime.fromisoformat(each["started"]).timestamp()) * SECOND for each in attempts
    ]
    periods = []
    for number, attempt in enumerate(attempts):
        began = starts[number]
        is_last = number == len(attempts) - 1
        earlier = times if is_last else [time for time in times if time < starts[number + 1]]
        ended = max([began, *earlier]) + 1
        if "seconds" in attempt:
            ended = min(ended, began + int((attempt["seconds"] + 1) * SECOND))
        else:  # It was killed, and its trainings may have gone on a little after their last trace.
            ended += SECOND
        periods.append([began, ended])
    return periods
