"""Costly lifetimes, each stored the moment that it ends, so that none is trained twice.

A record is a JSON file under `parts/`, named by the hash of its bytes. It is found by its purpose,
its lifetime number and its candidate's values. A lifetime's output and files lie under `logs/`.
"""

import hashlib
import itertools
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from optreward.runs.files import HASH, hashed, is_whole, write_whole

Record = dict[str, Any]


def key_of(purpose: str, lifetime: int, candidate: Mapping[str, Any]) -> str:
    described = json.dumps([purpose, lifetime, candidate], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()


def stored(run: Path) -> list[Record]:
    """A run's records, the earliest first."""
    paths = filter(is_whole, sorted((run / "parts").glob(f"{HASH}.json")))
    records = [json.loads(path.read_bytes()) for path in paths]
    return sorted(records, key=lambda record: record["number"])


class Trainings:
    def __init__(self, run: Path) -> None:
        self.run = run
        for name in ("parts", "logs"):
            (run / name).mkdir(exist_ok=True)
        records = stored(run)
        self._numbers = itertools.count(records[-1]["number"] + 1 if records else 0)
        self.by_key: dict[str, Record] = {record["key"]: record for record in records}

    def forget_failures(self) -> None:
        """Have the failed lifetimes trained again. Their logs stay."""
        self.by_key = {key: record for key, record in self.by_key.items() if not record["failure"]}

    def new_folder(self, purpose: str, lifetime: int, key: str) -> Path:
        """A folder for a lifetime's logs. That of an attempt that was cut short is left alone."""
        stem = f"{purpose}-{lifetime}-{key[:8]}"
        for copy in itertools.count(1):
            path = self.run / "logs" / (stem if copy == 1 else f"{stem}-{copy}")
            with suppress(FileExistsError):
                path.mkdir()
                break
        return path.absolute()

    def add(self, record: Record) -> None:
        ended = datetime.now(UTC).isoformat(timespec="seconds")
        content = json.dumps({**record, "number": next(self._numbers), "ended": ended}).encode()
        write_whole(self.run / "parts" / f"{hashed(content)}.json", content)
        self.by_key[record["key"]] = json.loads(content)
