"""What becomes of a folder that holds a run with another version of results.

Our own learners' lifetimes are no longer what they were, so such a run cannot go on, and is left
as it is. A trainer's trainings depend on the user's code alone. Its run goes on from them, and what
the earlier release concluded is kept in a subfolder, which opens as a run of its own.
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.runs import upgrades
from optreward.runs.files import PENDING, write_whole
from optreward.runs.records import holds_runs, read_record
from optreward.runs.status import is_finished, mark_unfinished

KEPT = "before-upgrade-"
"""How the name of that subfolder begins. It ends with the earlier version of results."""

_RESULT_FILES = ("*.json", "*.parquet", "spec.toml", "rewards.csv", "report.html")

_MAY_DIFFER = (upgrades.KEY, "search.method", "search.scale")  # Releases have other defaults.

Record = dict[str, Any]


def refuse_other_versions(path: Path, earlier: Record) -> None:
    """`earlier` is the record that the folder holds."""
    for record in _of_other_versions(path, earlier):
        if _outlasts_the_upgrade(record):
            continue
        release = "the optreward that made it"
        with suppress(LookupError, TypeError):
            release += f" ({record['attempts'][-1]['versions']['optreward']})"
        if is_finished(path):
            advice = f"It still opens. To add to it, repeat the command with {release}."
        else:
            advice = f"To finish it, repeat the command with {release}. It then opens here too."
        raise InputError(
            f"--out {path} holds a run of another release, whose lifetimes cannot be mixed with "
            f"today's: its {upgrades.KEY} is {_version(record)}, not {upgrades.RESULTS}. Nothing "
            f"was changed. {advice} To start again, choose another --out."
        )


def keys_to_compare(earlier: Record, record: Record) -> list[str]:
    """Those in which two identities must agree. One release may have keys that another lacks."""
    before = earlier["identity"]
    now = record["identity"]
    keys = list({**now, **before})
    if not (_outlasts_the_upgrade(earlier) and _has_trainer(record)):
        return keys
    return [
        key
        for key in keys
        if key not in _MAY_DIFFER and (key.startswith("learner.") or (key in before and key in now))
    ]


def keep_earlier_results(path: Path, earlier: Record) -> None:
    """Before a run goes on after an upgrade, copy all that it would replace."""
    outdated = next(_of_other_versions(path, earlier), None) if earlier else None
    if outdated is None:
        return
    kept = path / f"{KEPT}{_version(outdated)}"
    if not kept.exists():  # An attempt may have been killed just after making it.
        _copy_results(path, kept)
        logging.getLogger(__name__).warning(
            f"{path} holds a run of an earlier release. It goes on from its trainings, and may "
            f"need some more. Its record and any results stay as they were in {kept}."
        )
    if not holds_runs(earlier):  # A sweep stays finished if one of its runs is refused.
        mark_unfinished(path)


def _copy_results(path: Path, kept: Path) -> None:
    pending = kept.with_name(f".{kept.name}{PENDING}")
    shutil.rmtree(pending, ignore_errors=True)
    pending.mkdir()
    for pattern in _RESULT_FILES:
        for file in filter(Path.is_file, path.glob(pattern)):
            write_whole(pending / file.name, file.read_bytes())
    if (path / "logs").is_dir():
        with suppress(OSError):  # The report's links then lead nowhere.
            (pending / "logs").symlink_to(Path("..", "logs"), target_is_directory=True)
    pending.rename(kept)


def _of_other_versions(path: Path, earlier: Record) -> Iterator[Record]:
    """A sweep or a reproduction has the versions of the runs that it holds."""
    records = _inner_records(path) if holds_runs(earlier) else [earlier]
    return (record for record in records if _version(record) != upgrades.RESULTS)


def _inner_records(path: Path) -> Iterator[Record]:
    for file in sorted([*path.glob("*/run.json"), *path.glob("*/*/run.json")]):
        if KEPT not in file.parent.name:
            with suppress(InputError):
                yield read_record(file.parent)


def _version(record: Record) -> Any:
    """A run that has none, such as an analysis, stores no lifetimes."""
    return record["identity"].get(upgrades.KEY, upgrades.RESULTS)


def _has_trainer(record: Record) -> bool:
    return "trainer" in record.get("spec", {})


def _outlasts_the_upgrade(record: Record) -> bool:
    return _has_trainer(record) and _version(record) in range(upgrades.RESULTS)
