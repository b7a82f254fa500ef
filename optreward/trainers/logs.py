"""The file that keeps what a lifetime prints."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from optreward.processes.outputs import TAIL_BYTES, last_lines


class TrainingLog:
    """Only the worker writes it, so no trouble with it ever reaches the trainer."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("a+b", buffering=0)
        self._end = b""

    def write(self, output: bytes) -> None:
        self._end = (self._end + output)[-TAIL_BYTES:]
        with suppress(OSError):  # The disk may have room again when there is a result to store.
            self._file.write(output)

    def tail(self) -> str:
        return last_lines(self._end)

    def close(self) -> None:
        """It is put back if the trainer has removed it, or its folder."""
        with self._file, suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as present:
                if not os.path.sameopenfile(present.fileno(), self._file.fileno()):
                    self._file.seek(0)
                    shutil.copyfileobj(self._file, present)
