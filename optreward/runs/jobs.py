"""The folders of trainings that run as jobs of a batch system, and so outlive their driver.

Each lies under `jobs/`, with the name of the training's folder under `logs/`. It is removed once
the training is stored.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from optreward.runs import seals

JOBS = "jobs"
SEAL = "seal"
ALIVE = "alive"
BEAT = 2  # seconds
RESULTS = "*_result.pkl"


def folder_of(logs: Path) -> Path:
    return logs.parent.parent / JOBS / logs.name


def make(logs: Path) -> Path:
    folder = folder_of(logs)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SEAL).write_text(seals.seal(str(folder.resolve())))
    return folder


def is_ours(folder: Path) -> bool:
    """A job's result is a pickle, which is read only where this user made the job."""
    with suppress(OSError, ValueError):
        return seals.is_sealed(str(folder.resolve()), (folder / SEAL).read_text())
    return False


def outstanding(run: Path) -> list[Path]:
    return sorted(filter(is_ours, (run / JOBS).glob("*")))


def has_ended(folder: Path) -> bool:
    return any(folder.glob(RESULTS))


def beat(folder: Path) -> None:
    """A job does this every `BEAT` seconds."""
    with suppress(OSError):
        (folder / ALIVE).touch()


def period(run: Path) -> tuple[int, int] | None:
    """In the disk's nanoseconds, from the first outstanding job to the last sign of one."""
    folders = outstanding(run)
    signs = [
        path for folder in folders for path in (folder / SEAL, folder / ALIVE) if path.exists()
    ]
    with suppress(OSError, ValueError):
        times = [path.stat().st_mtime_ns for path in signs]
        return min(times), max(times) + BEAT * 10**9
    return None


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.parent.rmdir()
