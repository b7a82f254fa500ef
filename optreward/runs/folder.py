"""Claiming a run folder, and writing to it."""

import errno
import itertools
import os
import platform
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
import pyarrow as pa

import optreward
from optreward.core.errors import InputError, Interrupted, RunError, quote
from optreward.core.settings import listed
from optreward.runs.files import PENDING, as_json, as_parquet, write_whole
from optreward.runs.run import FORMAT, read_record

if TYPE_CHECKING:
    import pandas as pd

LOCK = ".lock"
GROWING = "reward.values", "search.lifetimes", "search.confirm", "search.explain"
"""The keys in which a run may ask for more than the one that its folder holds."""


class Folder:
    """A run folder that this process holds the lock on."""

    def __init__(self, path: Path, record: dict[str, Any], earlier: dict[str, Any]) -> None:
        self.path, self.record = path, record
        self.earlier = earlier
        """The record that the folder held before this attempt."""
        self.attempt: dict[str, Any] = {
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {
                "optreward": optreward.__version__,
                "python": platform.python_version(),
                **{name: metadata.version(name) for name in ("deap", "numba", "numpy", "scipy")},
            },
            "machine": {
                "host": platform.node(),
                "system": f"{platform.system()} {platform.release()} {platform.machine()}",
                "cores": os.cpu_count(),
            },
        }
        record["attempts"].append(self.attempt)

    def note(self, **facts: Any) -> None:
        """Add to run.json."""
        self.record.update(facts)
        self.write_json("run", self.record)

    def write(self, name: str, content: str | bytes) -> None:
        write_whole(self.path / name, content)

    def write_json(self, name: str, value: Any) -> None:
        self.write(f"{name}.json", as_json(value))

    def write_table(self, name: str, columns: "Mapping[str, Any] | pd.DataFrame") -> None:
        table = pa.table({str(key): column for key, column in columns.items()})
        self.write(f"{name}.parquet", as_parquet(table))


def check(out: str | Path | None, record: dict[str, Any]) -> Path | None:
    """Refuse early what `claim` would, before anything slow. Gives a folder that is to resume."""
    if out is not None:
        with suppress(OSError):
            return path if _check(path := Path(out).expanduser(), record) else None
    return None


@contextmanager
def claim(out: str | Path | None, record: dict[str, Any]) -> Iterator[Folder]:
    """Open a new folder, or one with the same `record["identity"]`, for this writer alone."""
    with _locked(out, record) as path:
        try:
            earlier = _check(path, record)
            record = {"format": FORMAT, **record, "attempts": earlier.get("attempts", [])}
            if earlier.get("spec", record["spec"]) != record["spec"]:
                for outdated in ("summary.json", "report.html"):
                    (path / outdated).unlink(missing_ok=True)
            folder = Folder(path, record, earlier)
            folder.write_json("run", record)
            began = time.monotonic()
            try:
                yield folder
            finally:
                folder.attempt["seconds"] = round(time.monotonic() - began, 3)
                with suppress(OSError):
                    folder.write_json("run", record)
        except KeyboardInterrupt:
            raise Interrupted(path) from None
        except OSError as error:
            raise _unwritable(path, error) from error
        except RunError as error:
            error.folder = path if error.resumes else None  # The outermost run has the last word.
            raise


def _unwritable(path: Path, error: OSError) -> RunError:
    failure = RunError(f"Cannot write in {path}: {error.strerror or error}.", resumes=True)
    failure.folder = path
    return failure


@contextmanager
def _locked(out: str | Path | None, record: dict[str, Any]) -> Iterator[Path]:
    path = Path("runs") if out is None else Path(out).expanduser()
    try:
        if out is None:
            path = _new_folder(path, record["title"])
        _check(path, record)  # Before the lock file too: a refused folder is left as it was.
        path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(path / LOCK)
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(_held(path)) from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise _unwritable(path, error) from error
        raise InputError(f"Cannot use {path}: {error.strerror}. Choose another --out.") from None
    try:
        yield path
    finally:
        lock.release()


def _held(path: Path) -> str:
    """Without `flock`, a lock is a file that names its process and host, and outlasts a kill."""
    with suppress(OSError, ValueError):
        process, host, *_ = (path / LOCK).read_text(encoding="utf-8").split()
        return (
            f"{path} is locked by process {process} on {host}. This disk has no flock, so a run "
            "that was killed leaves its lock behind. If that process is gone, delete "
            f"{path / LOCK} and run the command again."
        )
    return f"Another process is writing to {path}. Wait for it, or choose another --out."


def _new_folder(parent: Path, title: str) -> Path:
    parent.mkdir(exist_ok=True)
    stem = re.sub(r"[^\w.]+", "-", title)[:60].strip("-.") + f"-{datetime.now():%Y%m%d-%H%M%S}"
    for copy in itertools.count(1):
        path = parent / (stem if copy == 1 else f"{stem}-{copy}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _has_grown(key: str, before: Any, now: Any) -> bool:
    """A sweep of the ecology, say, has no value for a key that its runs lack."""
    return key in GROWING and now is not None and (before is None or _includes(now, before))


def _includes(now: Any, before: Any) -> bool:
    if isinstance(now, dict) and isinstance(before, dict):
        return all(term in now and _includes(now[term], before[term]) for term in before)
    if isinstance(now, dict):
        return all(_includes(own, before) for own in now.values())
    if isinstance(before, dict):
        return all(_includes(now, own) for own in before.values())
    if isinstance(now, list):
        return set(listed(before)) <= set(now)
    return bool(now >= before)


def _check(path: Path, record: dict[str, Any]) -> dict[str, Any]:
    """The record of the same run that `path` holds, which is empty if it holds nothing."""
    mend = "Nothing was changed. Choose another --out."
    if not path.exists():
        return {}
    if not path.is_dir():
        raise InputError(f"--out {path} is a file, not a folder. {mend}")
    names = sorted(p.name for p in path.iterdir() if p.name != LOCK and p.suffix != PENDING)
    if not names:
        return {}
    if "run.json" not in names:
        raise InputError(f"--out {path} holds something other than a run ({names[0]}). {mend}")
    try:
        earlier = read_record(path)
    except InputError as error:
        raise InputError(f"{error} {mend}") from None
    before, now = ({"command": each["command"], **each["identity"]} for each in (earlier, record))
    for key in {**now, **before}:
        if before.get(key) != now.get(key) and not _has_grown(key, before.get(key), now.get(key)):
            raise InputError(
                f"--out {path} holds another run: its {key} is {quote(before.get(key))}, "
                f"not {quote(now.get(key))}.{' That may only grow.' * (key in GROWING)} {mend}"
            )
    return earlier
