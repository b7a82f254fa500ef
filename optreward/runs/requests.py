"""The trainings that `ask` has handed out, for a trainer that is run by hand.

They are kept in one file, which is replaced whole. `ask` and `tell` hold a lock of their own while
they work, so that any number of processes may call them at once, each in its turn.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import filelock

from optreward.core.errors import InputError
from optreward.runs.files import write_whole
from optreward.runs.records import read_json

ID = "id"
FILE = "asked.json"
TURNS = ".turns"
"""The lock's file."""


@dataclass
class Request:
    id: int
    key: str
    """That of the training. A later request may have the same, if no result came for this one."""
    purpose: str
    lifetime: int
    seed: int
    candidate: dict[str, Any]
    times: int = 1
    """How often it was handed out."""


@dataclass
class Requests:
    trainings: list[Request] = field(default_factory=list)
    trials: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """For each search with a model, the `candidate` and the `first` lifetime of its trials. They
    depend on what had been told when they were proposed, so they cannot be worked out again."""

    @classmethod
    def of(cls, run: Path) -> Self:
        if not (run / FILE).exists():
            return cls()
        stored = read_json(run / FILE)
        return cls([Request(**each) for each in stored["trainings"]], stored["trials"])

    def save(self, run: Path) -> None:
        write_whole(run / FILE, json.dumps(asdict(self)))


@contextmanager
def in_turn(run: Path) -> Iterator[None]:
    """Wait until no other process is asking or telling in this folder."""
    lock = filelock.FileLock(run / TURNS)
    try:
        lock.acquire()
    except OSError as error:
        raise InputError(f"Cannot use {run}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
