"""Costly lifetimes, each stored the moment that it ends, so that none is trained twice.

A record is a JSON file under `parts/`, named by the hash of its bytes. It is found by its purpose,
its lifetime number and its candidate's values. A lifetime's output and files lie under `logs/`.
"""

import hashlib
import itertools
import json
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from optreward.runs.files import HASH, hashed, is_whole, write_whole

Record = dict[str, Any]

CANDIDATE = "formula", "reward", "learner"


def key_of(purpose: str, lifetime: int, candidate: Mapping[str, Any]) -> str:
    described = json.dumps([purpose, lifetime, candidate], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()


def stem_of(purpose: str, lifetime: int, key: str) -> str:
    """How the name of each folder for a training's logs begins."""
    return f"{purpose}-{lifetime}-{key[:8]}"


def stored(run: Path) -> list[Record]:
    """A run's records, the earliest first."""
    paths = filter(is_whole, sorted((run / "parts").glob(f"{HASH}.json")))
    return _in_order(path.read_bytes() for path in paths)


def seen(run: Path) -> list[Record]:
    """The same for a reader, who leaves a damaged one where it is."""
    contents = {path.stem: path.read_bytes() for path in (run / "parts").glob(f"{HASH}.json")}
    return _in_order(content for name, content in contents.items() if hashed(content) == name)


def latest(records: Iterable[Record]) -> list[Record]:
    """Each training once. A failure that was tried again, or told again, has its last record."""
    return list({record["key"]: record for record in records}.values())


def by_plain_mean(records: Iterable[Record]) -> list[dict[str, Any]]:
    """The candidates of some trainings as a summary holds them, the fittest first."""
    by_candidate: dict[str, list[float]] = defaultdict(list)
    for record in records:
        if not record["failure"]:
            candidate = {key: record[key] for key in CANDIDATE if key in record}
            by_candidate[json.dumps(candidate)].append(record["fitness"])
    unknown = dict.fromkeys(["sd", "low", "high"])
    rows = [
        json.loads(text) | {"fitness": {"mean": statistics.mean(each), "n": len(each), **unknown}}
        for text, each in by_candidate.items()
    ]
    return sorted(rows, key=lambda row: -row["fitness"]["mean"])


def _in_order(contents: Iterable[bytes]) -> list[Record]:
    return sorted(map(json.loads, contents), key=lambda record: record["number"])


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
        stem = stem_of(purpose, lifetime, key)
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
