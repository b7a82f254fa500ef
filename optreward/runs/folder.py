"""Claiming a run folder, and writing to it."""

import errno
import functools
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

from optreward.core.devices import CPU
from optreward.core.errors import InputError, Interrupted, RunError, quote
from optreward.core.settings import listed
from optreward.core.version import __version__
from optreward.runs import finishing, other_versions
from optreward.runs.files import PENDING, as_json, as_parquet, write_whole
from optreward.runs.records import FORMAT, read_record
from optreward.runs.requests import TURNS
from optreward.runs.status import LOCK, mark_unfinished

if TYPE_CHECKING:
    import pandas as pd

LOOK = 0.5  # seconds to wait for the lock, which a reader takes for a moment to see if it is held
GROWING = "reward.values", "search.lifetimes", "search.confirm", "search.explain"
"""The keys in which a run may ask for more than the one that its folder holds."""


@functools.cache
def _library_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in ("deap", "numba", "numpy", "scipy")}


class Folder:
    """A run folder that this process holds the lock on."""

    def __init__(self, path: Path, record: dict[str, Any], earlier: dict[str, Any]) -> None:
        self.path = path
        self.record = record
        self.earlier = earlier
        """The record that the folder held before this attempt."""
        self.attempt: dict[str, Any] = {
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {
                "optreward": __version__,
                "python": platform.python_version(),
                **_library_versions(),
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
    if out is None:
        return None
    path = Path(out).expanduser()
    with suppress(OSError):
        if _earlier_record(path, record):
            return path
    return None


@contextmanager
def claim(out: str | Path | None, record: dict[str, Any]) -> Iterator[Folder]:
    """Open a new folder, or one with the same `record["identity"]`, for this writer alone."""
    with _locked(out, record) as path:
        try:
            earlier = _earlier_record(path, record)
            other_versions.keep_earlier_results(path, earlier)
            record = {"format": FORMAT, **record, "attempts": earlier.get("attempts", [])}
            goes_on = earlier.get("cut_short") and not finishing.request(path, record)
            if goes_on or earlier.get("spec", record["spec"]) != record["spec"]:
                mark_unfinished(path)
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
        _earlier_record(
            path, record
        )  # Before the lock file too: a refused folder is left as it was.
        path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(path / LOCK)
        lock.acquire(timeout=LOOK)
    except filelock.Timeout:
        raise InputError(_why_locked(path)) from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise _unwritable(path, error) from error
        raise InputError(f"Cannot use {path}: {error.strerror}. Choose another --out.") from None
    try:
        yield path
    finally:
        lock.release()


def _why_locked(path: Path) -> str:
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
    """Whether a key of a run's identity asks for more than it did, as only some may."""
    if key not in GROWING or now is None:  # A sweep of the ecology has no value for these keys.
        return False
    return before is None or _includes(now, before)


def _includes(now: Any, before: Any) -> bool:
    if isinstance(now, dict) and isinstance(before, dict):
        return all(term in now and _includes(now[term], before[term]) for term in before)
    if isinstance(now, dict):
        return all(_includes(values, before) for values in now.values())
    if isinstance(before, dict):
        return all(_includes(now, values) for values in before.values())
    if isinstance(now, list):
        return set(listed(before)) <= set(now)
    return bool(now >= before)


def _names_in(path: Path) -> list[str]:
    files = (file for file in path.iterdir() if file.suffix != PENDING)
    return sorted(file.name for file in files if file.name not in (LOCK, TURNS))


def holds_other_things(path: Path) -> bool:
    """Whether `claim` will refuse it, whatever the run."""
    if not path.is_dir():
        return path.exists()
    names = _names_in(path)
    return bool(names) and "run.json" not in names


def _earlier_record(path: Path, record: dict[str, Any]) -> dict[str, Any]:
    """The record of the same run that `path` holds, which is empty if it holds nothing."""
    mend = "Nothing was changed. Choose another --out."
    if not path.exists():
        return {}
    if not path.is_dir():
        raise InputError(f"--out {path} is a file, not a folder. {mend}")
    names = _names_in(path)
    if not names:
        return {}
    if "run.json" not in names:
        raise InputError(f"--out {path} holds something other than a run ({names[0]}). {mend}")
    try:
        earlier = read_record(path)
    except InputError as error:
        raise InputError(f"{error} {mend}") from None
    other_versions.refuse_other_versions(path, earlier)
    if difference := _difference(earlier, record):
        raise InputError(f"--out {path} holds another run: {difference} {mend}")
    return earlier


def _difference(earlier: dict[str, Any], record: dict[str, Any]) -> str:
    """The first thing that makes two records those of different runs, in words, or else ""."""
    before = {"command": earlier["command"], "device": CPU, **earlier["identity"]}
    now = {"command": record["command"], "device": CPU, **record["identity"]}
    # These two come first, since the defaults of other keys follow from them.
    for key in ["command", "device", *other_versions.keys_to_compare(earlier, record)]:
        if before.get(key) == now.get(key) or _has_grown(key, before.get(key), now.get(key)):
            continue
        difference = f"its {key} is {quote(before.get(key))}, not {quote(now.get(key))}."
        return f"{difference} That may only grow." if key in GROWING else difference
    return ""
